//! Tells a real value from a placeholder or a piece of code.

/// Words that people put in values that are not real.
const PLACEHOLDER_WORDS: [&str; 13] = [
    "example",
    "placeholder",
    "changeme",
    "change-me",
    "change_me",
    "your-",
    "your_",
    "redacted",
    "xxxxx",
    "*****",
    "...",
    "…",
    "[masked:",
];

/// Words that suggest a made-up value. It is still masked, in case it is not.
const FIXTURE_WORDS: [&str; 9] = [
    "test", "fake", "dummy", "sample", "mock", "secret", "password", "123456", "abcdef",
];

/// What stands beside the word "password" more often than a password does.
const ALGORITHMS: [&str; 7] = ["argon2", "base64", "md5", "pbkdf2", "sha1", "sha2", "sha5"];

pub(super) fn is_placeholder(value: &str) -> bool {
    let is_template = value.starts_with(['$', '<', '{', '%', '[', '('])
        || value.contains("${")
        || value.contains("{{");
    is_template || contains_any(value, &PLACEHOLDER_WORDS)
}

/// Whether a "token" is one that is meant to be published: a .NET assembly's, or a blockchain's address.
/// `before` is the text up to its label.
pub(super) fn is_public(value: &str, before: &str) -> bool {
    let word = before
        .get(before.len().saturating_sub("publickey".len())..)
        .unwrap_or_default();
    word.eq_ignore_ascii_case("publickey") || value.len() == 42 && value.starts_with("0x")
}

/// The stricter test, for a value that merely stands near a label. People make up passwords, and not tokens.
pub(super) fn is_unlike_a_name(value: &str, kind: &str) -> bool {
    let is_path = value.contains('/') && value.contains('.');
    let is_plain = !value.contains(['_', '-', '/', '=']) && !contains_any(value, &ALGORITHMS);
    is_literal(value, kind, false)
        && !is_path
        && (is_random(value) || kind == "password" && is_plain)
}

/// Whether a value after a label such as `token =` is data, rather than a name, a path or a word.
pub(super) fn is_literal(value: &str, kind: &str, quoted: bool) -> bool {
    let is_location = value.contains("://")
        || ["/", "./", "~/", "../"]
            .iter()
            .any(|start| value.starts_with(start));
    if is_location && !is_random(value) {
        return false;
    }
    if quoted && kind.ends_with("password") {
        // An all-lowercase word is as often a field's name or a mode as a password.
        let longest = if value.contains(['_', '-', '.']) {
            15
        } else {
            12
        };
        let is_word = value.len() <= longest
            && value
                .bytes()
                .all(|b| b.is_ascii_lowercase() || b"_-.".contains(&b));
        return !is_word
            && !is_constant_name(value)
            && (has_digit(value) || !contains_any(value, &["passw"]));
    }
    let is_member_access = !quoted && value.contains('.') && !is_random(value);
    let has_letter = value.bytes().any(|b| b.is_ascii_alphabetic());
    let names_a_secret =
        !quoted && contains_any(value, &["passw", "token", "key"]) && !is_random(value);
    (has_digit(value) && has_letter || is_random(value))
        && !is_member_access
        && !names_a_secret
        && !is_constant_name(value)
}

/// Whether a labelled value is so unlike anything a person makes up that adding it should block.
pub(super) fn is_surely_real(value: &str) -> bool {
    is_random(value) && !contains_any(value, &FIXTURE_WORDS)
}

/// Long, and switching between digits, lower and upper case far more often than names do.
fn is_random(value: &str) -> bool {
    let class = |b: u8| (b.is_ascii_digit(), b.is_ascii_uppercase());
    let alphanumeric: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let switches = alphanumeric
        .windows(2)
        .filter(|pair| class(pair[0]) != class(pair[1]))
        .count();
    let needed = if has_digit(value) { 30 } else { 45 };
    alphanumeric.len() >= 14 && switches * 100 >= alphanumeric.len() * needed
}

fn is_constant_name(value: &str) -> bool {
    value.contains('_')
        && value
            .bytes()
            .all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
}

fn has_digit(value: &str) -> bool {
    value.bytes().any(|b| b.is_ascii_digit())
}

fn contains_any(value: &str, words: &[&str]) -> bool {
    let value = value.to_ascii_lowercase();
    words.iter().any(|word| value.contains(word))
}
