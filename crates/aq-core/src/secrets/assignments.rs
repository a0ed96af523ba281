//! Finds the values that a label calls a credential, in code, configs, command lines and sentences.
//!
//! Each name that could be a label is looked at once. What follows it says how the value is written: in quotes,
//! as an element's text, as a YAML block, or bare. A bare value is the hard case, since `password = sunshine` is
//! a secret in a config and a variable in Python. [`Syntax`] decides that where the file's name is known.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::literal::{self, QUOTES};
use super::names::Label;
use super::{Secret, judge};

/// Every label holds one of these.
const KEYWORDS: [&str; 8] = [
    "pass",
    "pw",
    "psk",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
];

/// A longer run of letters is data, and no name.
const MAX_NAME_BYTES: usize = 100;

/// Files in which a bare value is a literal.
#[rustfmt::skip]
const CONFIG_EXTENSIONS: [&str; 18] = [
    "bash", "bat", "cfg", "cmd", "cnf", "conf", "config", "dockerfile", "env", "ini", "mk", "properties",
    "service", "sh", "toml", "yaml", "yml", "zsh",
];

/// What may stand before the name on a line that only sets it.
#[rustfmt::skip]
const LINE_STARTS: [&str; 11] = ["", "-", "+", "#", ";", "*", "export", "set", "ENV", "ARG", "Environment="];

/// What ties a name to a value, the longest first.
const ASSIGNMENTS: [&str; 6] = [":=", "=>", "?=", "<-", "=", ":"];

/// What ties a name to a value only if that is in quotes: a comparison, a default or a setter.
const BEFORE_A_STRING: [&str; 10] = [
    "===", "!==", "==", "!=", "||=", "||", "??", "?:", "or ", "(",
];

/// What kind of text is searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// A config or a shell script.
    Config,
    /// Code, prose or anything else.
    Unknown,
}

/// How a value is written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// It is surely data.
    Literal,
    /// It may be a piece of code.
    Bare,
}

/// A name that may be a label, and its place.
struct Name<'a> {
    text: &'a str,
    range: Range<usize>,
    syntax: Syntax,
}

impl Syntax {
    pub(super) fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        // The second part counts too, for `app.yml.j2` and `.env.example`.
        let mut parts = name.split('.');
        let is_rc_file = name.starts_with('.') && name.ends_with("rc");
        let is_code = [
            ".js", ".cjs", ".mjs", ".ts", ".py", ".rb", ".php", ".go", ".rs",
        ]
        .iter()
        .any(|ending| name.ends_with(ending));
        if !is_code && (is_rc_file || parts.any(|part| CONFIG_EXTENSIONS.contains(&part))) {
            Self::Config
        } else {
            Self::Unknown
        }
    }
}

pub(super) fn find(text: &str, syntax: Syntax) -> Vec<Secret> {
    static SEARCHER: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(KEYWORDS);
        searcher.expect("the keywords are few and short")
    });
    let is_name_part = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let mut secrets: Vec<Secret> = Vec::new();
    let mut done = 0;
    // A search that ignores case cannot use SIMD, and is several times slower than this copy.
    for hit in SEARCHER.find_iter(&text.to_ascii_lowercase()) {
        if hit.start() < done {
            continue;
        }
        let start = done + text[done..hit.start()].trim_end_matches(is_name_part).len();
        done = literal::until(text, hit.end(), |c| !is_name_part(c)).end;
        if done - start <= MAX_NAME_BYTES {
            secrets.extend(
                Name {
                    text,
                    range: start..done,
                    syntax,
                }
                .secrets(),
            );
            done = secrets.last().map_or(done, |last| last.range.end.max(done));
        }
    }
    if syntax == Syntax::Config {
        secrets.extend(kubernetes_secret(text));
    }
    secrets
}

impl Name<'_> {
    fn name(&self) -> &str {
        &self.text[self.range.clone()]
    }

    /// In a sentence, a key's kind is the word before it: "API key".
    fn label(&self) -> Option<Label> {
        if !self.name().eq_ignore_ascii_case("key") {
            return Label::of(self.name());
        }
        let kind = self.line_before().rsplit(' ').nth(1).unwrap_or_default();
        Label::of(&format!("{kind} key")).or(Some(Label::Key))
    }

    fn secrets(&self) -> Vec<Secret> {
        let Some(label) = self.label() else {
            return Vec::new();
        };
        let (form, values) = match self.block() {
            Some(lines) => (Form::Literal, lines),
            None => match self.value(label) {
                Some((form, value)) => (form, vec![value]),
                None => return Vec::new(),
            },
        };
        let secret = |range: Range<usize>| {
            let value = &self.text[range.clone()];
            let is_data = form == Form::Literal || !judge::is_code(value);
            (is_data && judge::may_be_secret(value, label, self.name())).then(|| Secret {
                range,
                kind: label.kind(),
                certain: label != Label::Key && judge::is_surely_real(value),
            })
        };
        values.into_iter().filter_map(secret).collect()
    }

    /// The lines of `name: |` or `name: >-`.
    fn block(&self) -> Option<Vec<Range<usize>>> {
        let rest = self.text[self.range.end..]
            .strip_prefix(": ")?
            .trim_start_matches(' ');
        let rest = rest
            .strip_prefix(['|', '>'])?
            .trim_start_matches(['-', '+', ' ']);
        let indent = self.line_before().len();
        let ends_line = rest.starts_with(['\n', '\r', '#']);
        let mut lines = ends_line.then(|| literal::block(self.text, self.range.end, indent))?;
        lines.retain(|line| !self.text[line.clone()].starts_with("-----"));
        Some(lines)
    }

    fn value(&self, label: Label) -> Option<(Form, Range<usize>)> {
        let literal = |range| (Form::Literal, range);
        let after = self.after_name();
        if let Some(value) = self
            .element_text(after)
            .or_else(|| self.shell_default(after))
        {
            return Some(literal(value));
        }
        if let Some(rest) = self.value_attribute(after) {
            let start = self.position(rest);
            let bare = || literal::rest_of_line(self.text, start);
            return Some(literal(
                literal::quoted(self.text, start).unwrap_or_else(bare),
            ));
        }
        let spaced = after.trim_start_matches([' ', '\t']);
        if let Some(rest) = self.before_a_string(spaced, label) {
            return literal::quoted(self.text, self.position(rest.trim_start())).map(literal);
        }
        if let Some(rest) = assigned(spaced) {
            return self.assigned_value(rest, label);
        }
        let is_spaced = spaced.len() < after.len() && self.position(after) == self.range.end;
        is_spaced.then(|| self.value_after_space(spaced, label))?
    }

    /// What follows the name and whatever closes it: `"key"`, `['key']`, `**Key**`, `key[]`.
    fn after_name(&self) -> &str {
        let mut rest = &self.text[self.range.end..];
        for closer in ["\\", "\"", "'", "`", "**", "[]", "]", "[0]"] {
            rest = rest.strip_prefix(closer).unwrap_or(rest);
        }
        rest
    }

    /// `<password>v</password>`, `<entry name="password">v</entry>` or `<key>password</key><string>v</string>`.
    fn element_text(&self, after: &str) -> Option<Range<usize>> {
        let in_plist = || {
            after
                .strip_prefix("</key>")?
                .trim_start()
                .strip_prefix("<string>")
        };
        let rest = after.strip_prefix('>').or_else(in_plist)?;
        let rest = rest.strip_prefix("<value>").unwrap_or(rest);
        let rest = rest.strip_prefix("<![CDATA[").unwrap_or(rest);
        let value = literal::until(self.text, self.position(rest), |c| c == '<');
        let is_html_label = self.line_before().contains("<label");
        let is_closed = self.text[value.end..].starts_with("</");
        let length = self.text[value.clone()].trim_end_matches("]]>").len();
        (is_closed && !is_html_label).then_some(value.start..value.start + length)
    }

    /// `${PASSWORD:-v}`.
    fn shell_default(&self, after: &str) -> Option<Range<usize>> {
        self.text[..self.range.start]
            .ends_with("${")
            .then_some(())?;
        let rest = after.strip_prefix(':')?.trim_start_matches(['-', '=']);
        let is_error_message = rest.starts_with('?');
        let value = literal::until(self.text, self.position(rest), |c| c == '}');
        (!is_error_message).then_some(value)
    }

    /// What follows `value:` in `name: PASSWORD` above `value: v`, or in `key="password" value="v"`.
    fn value_attribute<'a>(&self, after: &'a str) -> Option<&'a str> {
        let rest = after.trim_start_matches([' ', '\t', '\r', '\n', ',', '"', '\'']);
        rest.get(..5)
            .filter(|word| word.eq_ignore_ascii_case("value") && rest.len() < after.len())?;
        let rest = rest[5..].trim_start_matches(['"', '\'', ' ']);
        Some(rest.strip_prefix([':', '='])?.trim_start_matches(' '))
    }

    /// What follows a comparison, a default, a setter's bracket, or the comma in `define('PASSWORD', 'v')`.
    fn before_a_string<'a>(&self, rest: &'a str, label: Label) -> Option<&'a str> {
        let before = &self.text[..self.range.start];
        let is_first_argument =
            before.ends_with(QUOTES) && before[..before.len() - 1].trim_end().ends_with('(');
        if is_first_argument && let Some(rest) = rest.strip_prefix(',') {
            return Some(rest);
        }
        let rest = rest.strip_prefix(") ").unwrap_or(rest);
        let sign = BEFORE_A_STRING
            .iter()
            .find(|sign| rest.starts_with(**sign))?;
        // `getToken("scope")` names what it asks for, and a parser compares its tokens with words.
        let name = self
            .name()
            .rsplit('.')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let is_setter = ["set", "with", "password"]
            .iter()
            .any(|verb| name.starts_with(verb));
        let counts = match *sign {
            "(" => is_setter,
            _ => label == Label::Password || !name.ends_with("token") || !sign.contains("=="),
        };
        Some(if counts {
            &rest[sign.len()..]
        } else {
            &rest[rest.len()..]
        })
    }

    fn assigned_value(&self, rest: &str, label: Label) -> Option<(Form, Range<usize>)> {
        let text = self.text;
        let rest = rest.strip_prefix("**").unwrap_or(rest);
        let start = self.position(rest.trim_start_matches([' ', '\t']));
        // A long string is often put on a line of its own.
        let unwrapped = text[start..].strip_prefix('(').unwrap_or(&text[start..]);
        let on_next_line =
            !self.text[..start].trim_end().ends_with(':') || unwrapped.len() < text.len() - start;
        let string_start = if on_next_line {
            self.position(unwrapped.trim_start())
        } else {
            start
        };
        if let Some(value) = literal::quoted(text, string_start) {
            return Some((Form::Literal, value));
        }
        if text[start..].starts_with(QUOTES) {
            return None;
        }
        if let Some(value) = literal::groups(text, start).filter(|_| label == Label::Password) {
            return Some((Form::Literal, value));
        }
        Some(self.bare_value(start))
    }

    fn bare_value(&self, start: usize) -> (Form, Range<usize>) {
        let text = self.text;
        let before = self.line_before();
        let is_tight = &text[self.range.end..start] == "=";
        let is_setting = before.trim_end().ends_with(';') && before.contains('=');
        if is_tight && is_setting {
            // A connection string. Its value ends at a semicolon, or with the string around it.
            let quote = QUOTES
                .into_iter()
                .find(|quote| before.matches(*quote).count() % 2 == 1);
            let value = literal::until(text, start, |c| c == ';' || Some(c) == quote);
            let length = text[value].trim_end_matches(['\\', ' ']).len();
            return (Form::Literal, start..start + length);
        }
        if is_tight && before.ends_with(['?', '&']) {
            let word = literal::word(text, start);
            let end = literal::until(&text[..word.end], start, |c| c == '&').end;
            return (Form::Literal, start..end);
        }
        let is_variable = !self.name().contains(|c: char| c.is_ascii_lowercase());
        if self.starts_line() {
            let line = literal::rest_of_line(text, start);
            // In a script, a command may follow the variable.
            let may_be_command = is_tight && is_variable && text[line.clone()].contains(' ');
            if self.syntax == Syntax::Config && !may_be_command {
                return (Form::Literal, line);
            }
        }
        let word = literal::word(text, start);
        let ends_alone = text[word.end..]
            .chars()
            .next()
            .is_none_or(|c| c.is_whitespace() || "\"'`\\".contains(c));
        let is_in_shell = is_tight && (is_variable || self.is_flag()) && ends_alone;
        (
            if is_in_shell {
                Form::Literal
            } else {
                Form::Bare
            },
            word,
        )
    }

    /// `#define PASSWORD "v"`, `--password v`, `requirepass v` or "the password is v".
    fn value_after_space(&self, rest: &str, label: Label) -> Option<(Form, Range<usize>)> {
        let text = self.text;
        let told = ["is: ", "is ", "was ", "to "]
            .iter()
            .find_map(|verb| rest.strip_prefix(verb));
        let start = self.position(told.unwrap_or(rest));
        if let Some(value) = literal::quoted(text, start) {
            // In a sentence, a word in backticks is a name from the code.
            let is_code_span = text[start..].starts_with('`');
            return Some((
                if is_code_span {
                    Form::Bare
                } else {
                    Form::Literal
                },
                value,
            ));
        }
        let word = literal::word(text, start);
        if told.is_some() {
            let groups = literal::groups(text, start)
                .filter(|groups| !judge::is_ordinary_words(&text[groups.clone()]));
            let found = groups.map_or((Form::Bare, word), |groups| (Form::Literal, groups));
            return (label == Label::Password).then_some(found);
        }
        let is_directive = self.starts_line() && literal::rest_of_line(text, start) == word;
        let is_config = self.syntax == Syntax::Config && !self.line_before().contains('#');
        let is_docker = self.line_before().trim() == "ENV";
        let form = if is_config || is_docker {
            Form::Literal
        } else {
            Form::Bare
        };
        let is_argument =
            self.is_flag() && !text[word.clone()].starts_with(['-', '|', '<', '>', '&']);
        (is_argument || is_directive).then_some((form, word))
    }

    fn is_flag(&self) -> bool {
        self.name().starts_with('-')
    }

    fn line_before(&self) -> &str {
        literal::line_before(self.text, self.range.start)
    }

    fn starts_line(&self) -> bool {
        LINE_STARTS.contains(&self.line_before().trim())
    }

    /// Where `rest`, which runs to the end of the text, begins.
    fn position(&self, rest: &str) -> usize {
        self.text.len() - rest.len()
    }
}

/// What follows the sign of an assignment, past a type as in `key: &str = ` or `key string = `.
fn assigned(rest: &str) -> Option<&str> {
    let is_type_part = |c: char| c.is_ascii_alphabetic() || " &".contains(c);
    let typed = rest
        .strip_prefix(": ")
        .or_else(|| rest.strip_prefix("string "));
    let after_type =
        typed.and_then(|rest| rest.trim_start_matches(is_type_part).strip_prefix("= "));
    if rest.starts_with("::") {
        return None;
    }
    after_type.or_else(|| ASSIGNMENTS.iter().find_map(|sign| rest.strip_prefix(sign)))
}

/// Every value of a Kubernetes `Secret` is one, whatever its key.
fn kubernetes_secret(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    let mut start = 0;
    for document in text.split_inclusive("\n---") {
        let is_secret = document
            .lines()
            .any(|line| line.trim_end() == "kind: Secret");
        let sections = ["\ndata:", "\nstringData:"]
            .iter()
            .filter_map(|key| document.find(key));
        for section in sections.filter(|_| is_secret) {
            for line in literal::block(text, start + section + 1, 0) {
                let Some((_, value)) = text[line.clone()].split_once(": ") else {
                    continue;
                };
                let range = line.end - value.len()..line.end;
                let range = literal::quoted(text, range.start).unwrap_or(range);
                if judge::may_be_secret(&text[range.clone()], Label::Secret, "") {
                    secrets.push(Secret {
                        range,
                        kind: "secret",
                        certain: false,
                    });
                }
            }
        }
        start += document.len();
    }
    secrets
}
