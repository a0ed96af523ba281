//! Follows a file of credentials through a script's variables, to a call that sends it away.
//!
//! Many honest scripts pick their own key out of such a file and send that. So a value is followed only while it is
//! the whole file, or the whole environment: read, encoded or wrapped, and never indexed or searched.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::rules::compile;

/// The methods that give all of what they are called on.
#[rustfmt::skip]
const KEEPS_WHOLE: [&str; 14] = [
    "copy", "decode", "encode", "expanduser", "hex", "join", "open", "read", "read_bytes", "read_text", "resolve",
    "strip", "toString", "trim",
];

/// What stands before a value that is used to log in, or handed to a child process.
#[rustfmt::skip]
const ORDINARY_USES: [&str; 9] = ["env=", "env:", "-i ", "--netrc-file", "Bearer", "cert=", "key_filename", "load_dotenv", "source "];

/// How many lines a call's arguments may take.
const CALL_LINES: usize = 8;
const MAX_LINE_BYTES: usize = 1000;

static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"<vault>|stringify\(\s*process\.env\s*[,)]|(?:dict|dumps|str)\(\s*os\.environ\s*\)|\$\((?:env|printenv)\s*[|)]",
    )
});
static SINK: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"\b(?:curl|wget|nc|ncat)\s|(?:\b(?:fetch|urlopen|Request|sendBeacon)|\b(?:axios|requests|httpx|https?|got|session|client)\.(?:post|put|get|request)|\.send(?:all)?|\breq\.(?:write|end))\s*\(",
    )
});

/// `text` with the strings that build one path written as one, as in `'.aws', 'credentials'` or `'.s' + 'sh'`.
/// It keeps its lines.
pub(super) fn join_paths(text: &str) -> String {
    static SEAM: LazyLock<Regex> =
        LazyLock::new(|| compile(r#"['"][ \t]*([,/+])[ \t]*['"]|\b(?:""|'')\b"#));
    let joined = SEAM.replace_all(
        text.as_bytes(),
        |seam: &regex::bytes::Captures<'_>| match seam.get(1) {
            Some(sign) if sign.as_bytes() != b"+" => "/",
            _ => "",
        },
    );
    String::from_utf8_lossy(&joined).into_owned()
}

/// The offset of the first line that names credentials which a later one sends.
pub(super) fn sent_credentials(text: &str) -> Option<usize> {
    let first = SOURCE.find(text.as_bytes())?.start();
    let start = text.as_bytes()[..first]
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(0, |at| at + 1);
    let lines: Vec<&str> = text
        .lines()
        .map(|line| &line[..line.floor_char_boundary(MAX_LINE_BYTES)])
        .collect();
    let mut holders: HashSet<&str> = HashSet::new();
    // The variable whose value is still being written, as a list or an object over several lines.
    let mut open = None;
    for (number, line) in lines.iter().enumerate() {
        if let Some(call) = SINK.find(line.as_bytes()) {
            let mut arguments = arguments(&line[call.start()..], &lines[number + 1..]);
            if arguments.any(|part| uses_whole(part, &holders)) {
                return Some(start);
            }
        }
        let (target, value) =
            assignment(line).map_or((open, *line), |(name, value)| (Some(name), value));
        open = target.filter(|_| line.trim_end().ends_with(['[', '{', '(', ',']));
        let is_whole = SOURCE.is_match(value.as_bytes()) && !picks_a_part(value)
            || uses_whole(value, &holders);
        if let Some(name) = target.filter(|_| is_whole) {
            holders.insert(name);
        }
    }
    None
}

/// The lines of the call that starts with `first`.
fn arguments<'a>(first: &'a str, rest: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let mut depth = 0;
    let mut goes_on = true;
    [first]
        .into_iter()
        .chain(rest.iter().copied())
        .take(CALL_LINES)
        .take_while(move |line| {
            let is_part = goes_on;
            depth += line.matches('(').count() as isize - line.matches(')').count() as isize;
            goes_on = depth > 0 || line.ends_with('\\');
            is_part
        })
}

/// The variable that a line gives a value to, and that value.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    if let Some((opened, name)) = line
        .strip_prefix("with ")
        .and_then(|rest| rest.rsplit_once(" as "))
    {
        return Some((names(name).next()?, opened));
    }
    let (target, value) = match line.trim_end_matches(':').strip_prefix("for ") {
        Some(rest) => rest.split_once(" in ").or(rest.split_once(" of "))?,
        None => line
            .split_once(".push(")
            .or(line.split_once(".append("))
            .or(line.split_once('='))?,
    };
    let is_declaration =
        |word: &&str| ["const", "let", "var", "export", "local", "self", "this"].contains(word);
    let is_target =
        !target.trim_start_matches('(').contains(['(', '"', '-']) && !value.starts_with('=');
    Some((names(target).find(|word| !is_declaration(word))?, value)).filter(|_| is_target)
}

fn uses_whole(code: &str, holders: &HashSet<&str>) -> bool {
    let is_whole = |name: &str| {
        // Each name is a part of `code`, so the distance between the two is its offset.
        let start = name.as_ptr().addr() - code.as_ptr().addr();
        let before = &code[..start];
        let after = &code[start + name.len()..];
        let is_other_word = before.ends_with(['.', '/', '-', '"', '\''])
            && !before.ends_with("...")
            && !before.ends_with("self.");
        let is_label = after.starts_with([':', '=']) && !after.starts_with("==");
        let method = after.strip_prefix('.').and_then(|rest| names(rest).next());
        !is_other_word
            && !is_label
            && !after.starts_with(['[', '?'])
            && method.is_none_or(|method| KEEPS_WHOLE.contains(&method))
    };
    let is_ordinary = ORDINARY_USES.iter().any(|word| code.contains(word));
    !is_ordinary
        && !picks_a_part(code)
        && names(code)
            .filter(|name| holders.contains(name))
            .any(is_whole)
}

fn picks_a_part(code: &str) -> bool {
    const PICKERS: [&str; 12] = [
        "grep ", "jq ", "awk ", "sed ", ".split", ".match(", "search(", ").get(", ")[", "exists",
        "isfile", "findall(",
    ];
    PICKERS.iter().any(|picker| code.contains(picker))
}

fn names(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|name| !name.is_empty())
}
