//! Keeps a config's secrets out of findings, plans and diffs.
//!
//! A config says what a value is by where it stands, so this masks more than a search of free text can.

use std::borrow::Cow;
use std::sync::LazyLock;

use aq_core::os::Env;
use aq_core::secrets::{self, Masker, names_credential};
use aq_core::text;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::document::{Document, Node};

/// The most characters of a string that are shown.
pub(crate) const MAX_VALUE_CHARS: usize = 300;

const MASK: &str = "[masked:secret]";

/// The objects in which any value may be a credential, whatever its name.
const SECRET_HOLDERS: [&str; 6] = [
    "env",
    "vars",
    "headers",
    "http_headers",
    "query_params",
    "set",
];

/// Each finds a label and its value, or a value alone where its place says enough.
static LABELLED: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        // In any of the formats, also in a comment or in a file that was cut short.
        r#"([A-Za-z0-9_-]+)["']?[ \t]*[:=][ \t\r\n]*(?:"((?:[^"\\\n]|\\.)+)|'((?:[^'\\\n]|\\.)+))"#,
        // In a URL.
        r#"[?&]([A-Za-z0-9_-]+)=([^&"' \t\r\n]+)|(://)[^:/@"' \t\r\n]*:([^/"' \t\r\n]+)@"#,
        // A variable or a header in a command line, which may itself be in a string.
        r#"([A-Z][A-Z0-9_]*)=(?:\\"([^$"\\\n][^"\\\n]*)|([A-Za-z0-9][A-Za-z0-9_+/=.-]*))"#,
        r#"(?i-u:(?:-(?:auth|key|token|secret)[a-z-]*|authorization|cookie): *(?:[a-z]+ )?)([A-Za-z0-9][A-Za-z0-9_+/=.~:-]{7,})"#,
        // A password in a command line, even one that looks like a name.
        r#"(?:sshpass -p ?\\?["']?|curl (?:[ -~]*? )?(?:-u ?|--user[ =])\\?["']?[A-Za-z0-9_.@-]+:)([^$*"'\\) \t\r\n][^"'\\) \t\r\n]*)"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

#[derive(Clone, Default)]
pub(crate) struct Redactor(Masker);

impl Redactor {
    pub(crate) fn new(env: &Env) -> Self {
        Self(env.masker())
    }

    /// Remembers the secrets of a file, so that they are masked wherever they recur.
    pub(crate) fn learn(&mut self, document: &Document) {
        self.learn_text(document.text());
        self.learn_node(document, &document.root, false);
    }

    /// Like [`learn`](Self::learn), for a text that need not parse.
    pub(crate) fn learn_text(&mut self, text: &str) {
        self.learn_words(text);
        if text.contains("\\\"") {
            self.learn_words(&text.replace("\\\"", "\""));
        }
    }

    fn learn_words(&mut self, text: &str) {
        secrets_in(text).for_each(|(value, kind)| self.0.add(value, kind));
    }

    /// `text` without secrets. It keeps its number of lines, and is copied only if it has a secret.
    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        for pattern in LABELLED.iter() {
            let mut masked = String::new();
            let mut done = 0;
            for secret in pattern
                .captures_iter(&text)
                .filter_map(|found| secret_in(&found))
            {
                masked.extend([&text[done..secret.start()], MASK]);
                done = secret.end();
            }
            if done > 0 {
                text = (masked + &text[done..]).into();
            }
        }
        match self.0.mask(&text) {
            Cow::Owned(masked) => masked.into(),
            Cow::Borrowed(_) => text,
        }
    }

    /// `text` as one masked line of at most `max` characters.
    pub(crate) fn line(&self, text: &str, max: usize) -> String {
        text::clip(&text::one_line(&self.mask(text)), max).into_owned()
    }

    /// The value of the key `name`, without secrets.
    pub(crate) fn value(&self, name: &str, value: &Value) -> Value {
        match value {
            Value::String(text) if names_credential(name) && !is_reference(text) => MASK.into(),
            Value::String(text) => self.line(text, MAX_VALUE_CHARS).into(),
            Value::Array(items) => items.iter().map(|item| self.value(name, item)).collect(),
            Value::Object(entries) => entries
                .iter()
                .map(|(key, value)| (self.line(key, 300), self.value(key, value)))
                .collect(),
            other => other.clone(),
        }
    }

    fn learn_node(&mut self, document: &Document, node: &Node, is_secret: bool) {
        if let Some(value) = node.scalar().and_then(Value::as_str) {
            let written = document.text()[node.span.clone()].trim_matches(['"', '\'']);
            url_keys(value)
                .chain(generated_words(value))
                .for_each(|key| self.0.add(key, "secret"));
            // A secret that is spelled with escapes cannot be found in the file, so its whole string is masked.
            let mut is_respelled = false;
            if written != value {
                self.learn_words(value);
                let mut found = secrets_in(value)
                    .map(|(secret, _)| secret)
                    .chain(url_keys(value));
                is_respelled = found.any(|secret| !written.contains(secret));
            }
            // By line, so that masking joins none.
            let lines = written
                .lines()
                .chain(value.lines())
                .filter(|_| is_secret || is_respelled);
            for line in lines.map(str::trim) {
                let is_setting =
                    line.starts_with(['/', '~']) || line.len() < 8 && line.parse::<u32>().is_ok();
                if is_respelled || !is_setting && !is_reference(line) {
                    self.0.add(line, "secret");
                }
            }
        }
        // `{source, provider, id}` only says where a secret is kept.
        let is_secret = is_secret && node.child("source").is_none();
        let mut flag = "";
        for (key, child) in node.children() {
            let follows_flag = node.is_list() && flag.starts_with('-') && names_credential(flag);
            let holds_secrets = child.is_table() && SECRET_HOLDERS.contains(&key.as_str());
            flag = child.scalar().and_then(Value::as_str).unwrap_or_default();
            if let Some((_, value)) = flag
                .split_once('=')
                .filter(|(name, value)| names_credential(name) && !is_reference(value))
            {
                self.0
                    .add(value.lines().next().unwrap_or_default(), "secret");
            }
            self.learn_node(
                document,
                child,
                is_secret || follows_flag || holds_secrets || names_credential(&key),
            );
        }
    }
}

/// Whether `value` only names a variable, as `${TOKEN}` and `Bearer ${TOKEN}` do.
pub(crate) fn is_reference(value: &str) -> bool {
    let name = value
        .trim_start_matches("Bearer ")
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| {
        name.trim_end_matches(":-")
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b == b'_')
    })
}

/// The secrets in `text`, each with its kind.
pub(crate) fn secrets_in(text: &str) -> impl Iterator<Item = (&str, &'static str)> {
    let labelled = LABELLED
        .iter()
        .flat_map(move |pattern| pattern.captures_iter(text));
    let known = secrets::find(text)
        .into_iter()
        .map(|secret| (&text[secret.range], secret.kind));
    known.chain(labelled.filter_map(|found| Some((secret_in(&found)?.as_str(), "secret"))))
}

fn secret_in<'a>(assignment: &Captures<'a>) -> Option<regex::Match<'a>> {
    let mut parts = assignment.iter().skip(1).flatten();
    let name = parts.next()?;
    let Some(value) = parts.next() else {
        return Some(name);
    };
    ((name.as_str() == "://" || names_credential(name.as_str())) && !is_reference(value.as_str()))
        .then_some(value)
}

/// The parts of the URLs in `text` that are no words. Some services take such an address in place of a key.
fn url_keys(text: &str) -> impl Iterator<Item = &str> {
    let is_opaque = |run: &str| {
        run.len() >= 24 || run.len() >= 12 && run.contains(|c: char| c.is_ascii_digit())
    };
    let paths = text
        .split_whitespace()
        .filter_map(|word| Some(word.split_once("://")?.1.split_once('/')?.1));
    paths
        .flat_map(|path| path.split(|c: char| !c.is_ascii_alphanumeric() && !"-_%".contains(c)))
        .filter(move |part| part.len() >= 16 && part.split(['-', '_']).any(is_opaque))
}

/// The words of `text` that look generated. In a config such a word is a credential more often than not, whatever
/// its key is called, and masking a digest or an id costs little.
fn generated_words(text: &str) -> impl Iterator<Item = &str> {
    const MIN_RUN: usize = 20;
    let is_generated = |run: &str| {
        run.len() >= MIN_RUN
            && run.bytes().filter(u8::is_ascii_digit).count() >= 2
            && run.contains(char::is_alphabetic)
    };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    words.filter(move |word| word.split(['-', '_']).any(is_generated))
}
