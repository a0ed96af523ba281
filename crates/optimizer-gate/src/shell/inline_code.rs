//! Finds the files that a few lines of Python, JavaScript or Ruby write, as in `python -c` or a here-document.
//!
//! It knows the calls that write, and works out a path from its string literals and the variables before it.

use std::collections::HashMap;

use super::words::UNKNOWN;

/// The functions that change the file in their first argument.
#[rustfmt::skip]
const WRITES_FIRST: [&str; 15] = [
    "File.delete", "File.write",
    "appendFile", "appendFileSync", "createWriteStream", "os.remove", "os.rename", "os.replace", "os.unlink",
    "renameSync", "rmSync", "shutil.move", "unlinkSync", "writeFile", "writeFileSync",
];

/// The functions that change the file in their second argument.
#[rustfmt::skip]
const WRITES_SECOND: [&str; 8] = [
    "copyFileSync", "os.rename", "os.replace", "renameSync", "shutil.copy", "shutil.copy2", "shutil.copyfile", "shutil.move",
];

/// The methods of Python's `Path` that change its file.
const WRITING_METHODS: [&str; 5] = [
    ".write_text(",
    ".write_bytes(",
    ".unlink(",
    ".open('w",
    ".open(\"w",
];

/// How the home folder is asked for.
#[rustfmt::skip]
const HOME: [&str; 8] = [
    "Path.home()", "os.homedir()", "require('os').homedir()", "require(\"os\").homedir()", "process.env.HOME",
    "os.environ['HOME']", "os.environ[\"HOME\"]", "$HOME",
];

/// The names that build a path and add nothing to it.
#[rustfmt::skip]
const NEUTRAL: [&str; 12] = [
    "Path", "abspath", "expanduser", "f", "join", "os", "path", "pathlib", "r", "resolve", "str", "with",
];

/// A longer statement is data, and no path.
const MAX_STATEMENT_BYTES: usize = 2000;

struct Code<'a> {
    home: &'a str,
    variables: HashMap<&'a str, String>,
}

pub(super) fn written_paths(code: &str, home: &str) -> Vec<String> {
    let mut known = Code {
        home,
        variables: HashMap::new(),
    };
    let mut paths = Vec::new();
    for statement in code.split(['\n', ';']).map(str::trim) {
        let statement = &statement[..statement.floor_char_boundary(MAX_STATEMENT_BYTES)];
        if !statement.starts_with(['#', '/']) {
            paths.extend(
                written_expressions(statement)
                    .into_iter()
                    .map(|expression| known.evaluate(expression)),
            );
            known.note_assignment(statement);
        }
    }
    paths
}

fn written_expressions(statement: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for (at, _) in statement.match_indices('(') {
        let is_call_of = |name: &&str| statement[..at].ends_with(name);
        let arguments = || arguments(&statement[at + 1..]).into_iter();

        if WRITES_FIRST.iter().any(is_call_of)
            || is_call_of(&"open") && arguments().nth(1).is_some_and(is_writing_mode)
        {
            found.extend(arguments().next());
        }
        if WRITES_SECOND.iter().any(is_call_of) {
            found.extend(arguments().nth(1));
        }
    }
    found.extend(
        WRITING_METHODS
            .iter()
            .filter_map(|method| Some(statement.split_once(method)?.0)),
    );
    found
}

fn is_writing_mode(argument: &str) -> bool {
    let argument = argument.trim().trim_start_matches("mode=");
    argument
        .strip_prefix(['"', '\''])
        .is_some_and(|mode| mode.contains(['w', 'a', 'x', '+']))
}

/// The arguments of the call whose opening bracket comes right before `text`.
fn arguments(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (at, c) in text.char_indices() {
        match c {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth > 0 => depth -= 1,
            ',' | ')' if depth == 0 => {
                found.push(&text[start..at]);
                start = at + 1;
                if c == ')' {
                    break;
                }
            }
            _ => {}
        }
    }
    found
}

impl<'a> Code<'a> {
    fn note_assignment(&mut self, statement: &'a str) {
        let Some((target, expression)) = statement.split_once('=') else {
            return;
        };
        let name = target.trim().rsplit(' ').next().unwrap_or_default();
        if !name.is_empty() && name.chars().all(is_name_char) {
            let value = self.evaluate(expression);
            self.variables.insert(name, value);
        }
    }

    /// The literals and the known variables of `expression`, joined as the parts of a path.
    fn evaluate(&self, expression: &str) -> String {
        let expression = HOME
            .iter()
            .fold(expression.to_owned(), |text, home| text.replace(home, "~"));
        let mut parts: Vec<&str> = Vec::new();
        let mut rest = expression.as_str();
        while let Some(first) = rest.chars().next() {
            let mut length = first.len_utf8();
            if "'\"`".contains(first) {
                let literal = rest[1..].split(first).next().unwrap_or_default();
                parts.push(literal);
                length = rest.len().min(literal.len() + 2);
            } else if first == '~' {
                parts.push("~");
            } else if is_name_char(first) {
                length = rest.find(|c| !is_name_char(c)).unwrap_or(rest.len());
                let (name, after) = rest.split_at(length);
                let is_module = after.starts_with(['.', '(']) && NEUTRAL.contains(&name);
                match self.variables.get(name).filter(|_| !is_module) {
                    Some(value) => parts.push(value),
                    None if NEUTRAL.contains(&name) => {}
                    None => return UNKNOWN.into(),
                }
            }
            rest = &rest[length..];
        }
        let path = parts.join("/").replace("${~}", "~").replace("{~}", "~");
        match path.strip_prefix('~') {
            _ if path.contains(['{', '$']) || path.len() > MAX_STATEMENT_BYTES => UNKNOWN.into(),
            Some(rest) => format!("{}{rest}", self.home),
            None => path,
        }
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
