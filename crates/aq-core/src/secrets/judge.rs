//! Tells a real value from a word, a placeholder or a piece of code.

use super::names::{self, Label, is_placeholder, names_credential};

/// Words that suggest a made-up value. It is still masked, in case it is not.
const FIXTURE_WORDS: [&str; 9] = [
    "test", "fake", "dummy", "sample", "mock", "secret", "password", "123456", "abcdef",
];

/// What stands beside the word "password" more often than a password does.
const ALGORITHMS: [&str; 7] = ["argon2", "base64", "md5", "pbkdf2", "sha1", "sha2", "sha5"];

/// Values that switch something on or off, or name a type.
#[rustfmt::skip]
const KEYWORDS: [&str; 27] = [
    "any", "bool", "boolean", "bytes", "bytes32", "disabled", "enabled", "false", "float32", "float64", "include",
    "inherit", "int32", "int64", "nil", "none", "null", "omit", "optional", "read", "same-origin", "string", "true",
    "uint32", "uint64", "undefined", "write",
];

/// The endings of most words that say what a password is like: "required", "missing", "optional".
#[rustfmt::skip]
const DESCRIBING_ENDINGS: [&str; 16] = [
    "able", "al", "ant", "ary", "ate", "ed", "ent", "ful", "ible", "ic", "ing", "ive", "less", "ly", "ory", "ous",
];

/// The words that do so without such an ending.
#[rustfmt::skip]
const DESCRIBING_WORDS: [&str; 72] = [
    "above", "ascii", "back", "below", "blank", "bogus", "broken", "chosen", "clear", "cleartext", "common", "complex",
    "correct", "done", "easy", "elsewhere", "empty", "enough", "fake", "fine", "forgotten", "found", "garbage",
    "given", "gone", "good", "here", "hidden", "incomplete", "incorrect", "insecure", "invalid", "kept", "known",
    "long", "longer", "lost", "lowercase", "mine", "obsolete", "okay", "plain", "plaintext", "random", "read",
    "reset", "right", "safe", "same", "secure", "sent", "short", "shorter", "shown", "simple", "something", "stale",
    "stolen", "strong", "taken", "that", "there", "this", "unique", "unknown", "unsafe", "unset", "uppercase",
    "valid", "weak", "written", "wrong",
];

/// Whether `word` in "the password is …" says something about the password, and is not the password itself.
pub(super) fn describes_a_password(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    DESCRIBING_ENDINGS
        .iter()
        .any(|ending| word.ends_with(ending))
        || DESCRIBING_WORDS.contains(&word.as_str())
        || is_keyword(&word)
}

/// Whether a literal under `label`, which is spelled `name`, is worth masking.
pub(super) fn may_be_secret(value: &str, label: Label, name: &str) -> bool {
    let is_long_enough = match label {
        Label::Password => value.len() >= 4,
        Label::Secret => value.len() >= 8 || value.len() >= 6 && !is_ordinary_words(value),
        Label::Key => is_surely_real(value),
    };
    let is_count = label != Label::Password && value.bytes().all(|byte| byte.is_ascii_digit());
    is_long_enough
        && !is_count
        && value.contains(char::is_alphanumeric)
        && !is_keyword(value)
        && !is_placeholder(value)
        && !is_reference(value)
        && !is_address(value)
        && !repeats_label(value, name)
        && !is_message(value)
}

/// Whether a value with no quotes reads as code: a variable, a member, a call or a type.
pub(super) fn is_code(value: &str) -> bool {
    let value = value.trim_start_matches(['&', '*', '@', '!', ':']);
    let is_path_part = |c: char| c.is_alphanumeric() || "_.:$".contains(c);
    let (path, rest) = value.split_at(value.find(|c| !is_path_part(c)).unwrap_or(value.len()));
    let opens_a_list = path.is_empty() && rest.starts_with(['(', '[', '{', '<', '|', '/']);
    let is_path = |part: &str| !part.starts_with(|c: char| c.is_ascii_digit());
    if opens_a_list {
        return !has_digit(value) || value.ends_with([')', ']', '}', '(', '/']);
    }
    if path.is_empty() || !path.split(['.', ':']).all(is_path) || is_random(path) && rest.is_empty()
    {
        return false;
    }
    // A form has the fields `password1` and `password2`.
    let is_field = matches!(path, "password1" | "password2");
    let is_name = is_field
        || !has_digit(path)
        || path.contains(['.', ':', '_'])
        || contains_any(path, &ALGORITHMS);
    let is_call =
        rest.starts_with(['(', '[', '<']) && (is_name || rest.ends_with([')', ']', '(', '>']));
    let goes_on = ["?.", "!.", "!(", "![", "->", ",", ";", ")", "{"]
        .iter()
        .any(|next| rest.starts_with(next));
    // `String?` and `config.password!` are code, and `Sunshine!` is not.
    let is_marked = matches!(rest, "?" | "!")
        && (path.contains('.') || is_keyword(path) || names_credential(path));
    let is_prose = rest.starts_with('-') && is_ordinary_words(value);
    is_call || is_marked || is_prose || is_name && (rest.is_empty() || goes_on)
}

/// The stricter test, for a value that merely stands near a label. People make up passwords, and not tokens.
pub(super) fn is_unlike_a_name(value: &str, kind: &str) -> bool {
    let is_path = value.contains('/') && value.contains('.');
    let is_plain = !value.contains(['_', '-', '/', '=']) && !contains_any(value, &ALGORITHMS);
    let is_made_up = kind == "password"
        && is_plain
        && has_digit(value)
        && value.contains(char::is_alphabetic)
        && !is_code(value)
        && !contains_any(value, &["passw", "token", "key"]);
    !is_path && !is_constant_name(value) && (is_random(value) || is_made_up)
}

/// Whether a labelled value is so unlike anything a person makes up that adding it should block.
pub(super) fn is_surely_real(value: &str) -> bool {
    let is_pattern = value.starts_with('^') || value.contains('\\') || value.contains("a-z");
    is_random(value)
        && value.is_ascii()
        && !value.contains(' ')
        && !is_pattern
        && !contains_any(value, &FIXTURE_WORDS)
}

/// Whether `value` is words as a text or a program has them: `Required`, `storedPass`, `not set`, `api-key`.
pub(super) fn is_ordinary_words(value: &str) -> bool {
    let is_word_part = |c: char| c.is_alphabetic() || " _-.,'".contains(c);
    value.chars().all(is_word_part) && !is_random(value)
}

/// Whether `value` would not occur by chance, even inside a longer word.
pub(super) fn is_distinctive(value: &str) -> bool {
    let is_number = value
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    !is_number && !is_ordinary_words(value) || value.len() >= 24
}

/// Long, and switching between digits, lower and upper case far more often than names do.
pub(super) fn is_random(value: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let alphanumeric: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let switches = alphanumeric
        .windows(2)
        .filter(|pair| class(pair[0]) != class(pair[1]))
        .count();
    let needed_percent = if has_digit(value) { 30 } else { 45 };
    alphanumeric.len() >= 14 && switches * 100 >= alphanumeric.len() * needed_percent
}

fn is_keyword(value: &str) -> bool {
    KEYWORDS
        .iter()
        .any(|keyword| keyword.eq_ignore_ascii_case(value))
}

/// Whether `value` says where the secret is: a variable's name, a YAML tag or alias, or a format's slot.
fn is_reference(value: &str) -> bool {
    let is_tag = value.strip_prefix(['!', '*', '&']).is_some_and(|rest| {
        let name = rest.split(' ').next().unwrap_or_default();
        is_ordinary_words(name)
    });
    let is_slot = value.starts_with("%s") || value.starts_with("{}");
    let is_variable = is_constant_name(value) && (!has_digit(value) || names_credential(value));
    is_tag || is_slot || is_variable
}

/// Whether `value` is a path, a URL or a blockchain's address.
fn is_address(value: &str) -> bool {
    let is_path = ["/", "./", "~/", "../"]
        .iter()
        .any(|start| value.starts_with(start));
    let is_wallet = value.len() == 42 && value.starts_with("0x");
    is_wallet || (is_path || value.contains("://")) && !is_random(value)
}

/// `PASSWORD = "password"` and `apiKey: "x-api-key"` name a field.
fn repeats_label(value: &str, name: &str) -> bool {
    let name = names::words(name);
    let is_of_the_label = |word: &String| {
        name.contains(word) || ["x", "password", "secret", "token", "key"].contains(&word.as_str())
    };
    is_ordinary_words(value) && value.is_ascii() && names::words(value).iter().all(is_of_the_label)
}

/// `"Password is required"` speaks of the secret.
fn is_message(value: &str) -> bool {
    value.starts_with(char::is_uppercase)
        && value.split(' ').count() >= 3
        && contains_any(
            value,
            &["password ", " password", "token ", " token", "api key"],
        )
}

fn is_constant_name(value: &str) -> bool {
    let is_part = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    value.contains('_') && value.bytes().all(is_part)
}

fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

pub(super) fn contains_any(value: &str, words: &[&str]) -> bool {
    let value = value.to_ascii_lowercase();
    words.iter().any(|word| value.contains(word))
}
