//! Turns a word of a script into the arguments that a program would get.

use glob::Pattern;
use tree_sitter::Node;

use super::walk::Shell;

/// Stands for a part of a word that only running the script would tell.
pub(super) const UNKNOWN: char = '\u{fffd}';

/// The most arguments that one word becomes.
const MAX_EXPANSION: usize = 1000;
/// How many of a wildcard's files are looked at, and how many are kept whatever their names.
const MAX_MATCHES: usize = 10_000;
const ALWAYS_KEPT: usize = 20;
/// A longer word is data, such as a message, and no path.
const MAX_PATH_BYTES: usize = 4096;

/// A word, both as plain text and as a pattern in which only the wildcards outside quotes are special.
#[derive(Default)]
struct Word {
    text: String,
    pattern: String,
    has_wildcard: bool,
    has_braces: bool,
}

impl Word {
    fn push_quoted(&mut self, text: &str) {
        self.text += text;
        self.pattern += &Pattern::escape(text);
    }

    fn push_bare(&mut self, text: &str) {
        self.text += text;
        self.pattern += text;
        self.has_wildcard |= text.contains(['*', '?', '[']);
        self.has_braces |= text.contains('{');
    }
}

impl Shell<'_> {
    /// The word without its quotes, and with `~` and the variables filled in.
    pub(super) fn text(&self, node: Node<'_>, script: &str) -> String {
        self.word(node, script).text
    }

    /// As [`text`](Self::text), with braces and wildcards expanded too.
    pub(super) fn expand(&self, node: Node<'_>, script: &str) -> Vec<String> {
        let word = self.word(node, script);
        let choices = |text: String| {
            if word.has_braces {
                expand_braces(text)
            } else {
                vec![text]
            }
        };
        if word.text.len() > MAX_PATH_BYTES {
            return vec![word.text];
        }
        let mut arguments = Vec::new();
        for (text, pattern) in choices(word.text).into_iter().zip(choices(word.pattern)) {
            let matches = if word.has_wildcard {
                self.matches(&pattern)
            } else {
                Vec::new()
            };
            arguments.extend(if matches.is_empty() {
                vec![text]
            } else {
                matches
            });
        }
        arguments
    }

    /// The files that `pattern` names. Of many, it gives the first and those that are named like settings.
    pub(super) fn matches(&self, pattern: &str) -> Vec<String> {
        // A shell takes `**` for `*`, and so never walks a whole tree.
        let mut pattern = pattern.replace("**", "*");
        if !pattern.starts_with('/') {
            let Some(cwd) = self.scope.cwd.as_ref().and_then(|cwd| cwd.to_str()) else {
                return Vec::new();
            };
            pattern = format!("{}/{pattern}", Pattern::escape(cwd));
        }
        // A wildcard matches no leading dot. The crate's option for that also skips what `.*` asks for.
        let is_visible = |path: &String| {
            let mut parts = path.rsplit('/').zip(pattern.rsplit('/'));
            parts.all(|(name, wanted)| !name.starts_with('.') || !wanted.starts_with(['*', '?']))
        };
        let found = glob::glob(&pattern)
            .into_iter()
            .flatten()
            .flatten()
            .take(MAX_MATCHES);
        let found = found
            .filter_map(|path| path.into_os_string().into_string().ok())
            .filter(is_visible);
        let wanted = found
            .enumerate()
            .filter(|(index, path)| *index < ALWAYS_KEPT || is_named_like_settings(path));
        wanted.map(|(_, path)| path).take(MAX_EXPANSION).collect()
    }

    fn word(&self, node: Node<'_>, script: &str) -> Word {
        let mut word = Word::default();
        self.push_part(&mut word, node, script);
        word
    }

    fn push_part(&self, word: &mut Word, node: Node<'_>, script: &str) {
        let source = &script[node.byte_range()];
        match node.kind() {
            "command_name" | "concatenation" => {
                for part in node.children(&mut node.walk()) {
                    self.push_part(word, part, script);
                }
            }
            "word" | "number" => self.push_unquoted(word, source),
            "raw_string" => word.push_quoted(source.trim_matches('\'')),
            "ansi_c_string" if !source.contains('\\') => {
                word.push_quoted(source[1..].trim_matches('\''));
            }
            "string" => {
                let mut start = node.start_byte() + 1;
                for part in node
                    .named_children(&mut node.walk())
                    .filter(|part| part.kind() != "string_content")
                {
                    // The grammar counts the spaces before an expansion as a part of it.
                    let part_start = part.end_byte() - script[part.byte_range()].trim_start().len();
                    word.push_quoted(&unescape(script.get(start..part_start).unwrap_or_default()));
                    self.push_part(word, part, script);
                    start = part.end_byte();
                }
                word.push_quoted(&unescape(
                    script.get(start..node.end_byte() - 1).unwrap_or_default(),
                ));
            }
            _ => word.push_quoted(
                &self
                    .substitute(source.trim_start())
                    .unwrap_or(UNKNOWN.into()),
            ),
        }
    }

    fn push_unquoted(&self, word: &mut Word, mut source: &str) {
        // `of=~/file` is expanded too, since it looks like an assignment.
        let (prefix, rest) = source.split_at(source.find("=~").map_or(0, |at| at + 1));
        if word.text.is_empty() && (rest == "~" || rest.starts_with("~/")) {
            word.push_quoted(prefix);
            word.push_quoted(&self.variable("HOME").unwrap_or(UNKNOWN.into()));
            source = &rest[1..];
        }
        let mut parts = source.split('\\');
        word.push_bare(parts.next().unwrap_or_default());
        for part in parts {
            let (escaped, rest) = part.split_at(part.ceil_char_boundary(1));
            word.push_quoted(escaped);
            word.push_bare(rest);
        }
    }

    /// The value of `$NAME`, `${NAME}` or `${NAME:-default}`, or of the two commands that say where the script is.
    fn substitute(&self, source: &str) -> Option<String> {
        match source {
            "$(pwd)" | "`pwd`" => return self.variable("PWD"),
            "$(git rev-parse --show-toplevel)" => {
                return Some(
                    aq_core::os::work_tree_root(self.scope.cwd.as_ref()?)?
                        .to_str()?
                        .to_owned(),
                );
            }
            _ => {}
        }
        let inner = source.strip_prefix('$')?;
        let inner = inner
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .unwrap_or(inner);
        let Some((name, default)) = inner.split_once(":-") else {
            return self.variable(inner);
        };
        self.variable(name).or_else(|| {
            let home = self.variable("HOME")?;
            let default = default
                .replacen("$HOME", &home, 1)
                .replacen("${HOME}", &home, 1)
                .replacen('~', &home, 1);
            (!default.contains(['$', '`', '"', '\''])).then_some(default)
        })
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let value = match self.scope.variables.get(name) {
            Some(value) => value,
            None if name == "PWD" => self.scope.cwd.as_ref()?.to_str()?,
            None if name == "CLAUDE_PROJECT_DIR" => self.env.get(name).or(self.start.to_str())?,
            None => self.env.get(name)?,
        };
        (value.len() <= MAX_PATH_BYTES).then(|| value.to_owned())
    }
}

/// Following each of a thousand files to where it really is would be felt before every `rm build/*`.
fn is_named_like_settings(path: &str) -> bool {
    const WORDS: [&str; 8] = [
        "approvals",
        "claude",
        "codex",
        "config",
        "hooks",
        "openclaw",
        "rules",
        "settings",
    ];
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with('.') || WORDS.iter().any(|word| name.contains(word))
}

/// The text between double quotes, where a backslash escapes only these characters.
fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|next| c == '\\' && "\"\\$`".contains(*next));
        plain.push(escaped.unwrap_or(c));
    }
    plain
}

/// `a{,.bak}` is `a` and `a.bak`.
fn expand_braces(word: String) -> Vec<String> {
    let mut done = Vec::new();
    let mut open = vec![word];
    while let Some(word) = open.pop().filter(|_| done.len() < MAX_EXPANSION) {
        let group = word
            .split_once('{')
            .and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        match group.filter(|(_, (choices, _))| choices.contains(',')) {
            Some((before, (choices, after))) => open.extend(
                choices
                    .rsplit(',')
                    .map(|choice| [before, choice, after].concat()),
            ),
            None => done.push(word),
        }
    }
    done
}
