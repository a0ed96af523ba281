//! Picks the credentials out of a file such as `.env`, which also holds ordinary settings.

use std::collections::HashSet;

use super::assignments::Syntax;
use super::names::{self, Label, names_credential};
use super::{find_in, harmless, judge, literal, patterns};

/// The passwords of every tutorial. They are also ordinary words of the code around them.
#[rustfmt::skip]
const WELL_KNOWN: [&str; 22] = [
    "123456", "12345678", "admin123", "administrator", "database", "default", "development", "docker", "elastic",
    "localhost", "mariadb", "minioadmin", "mongodb", "password", "password123", "postgres", "postgresql",
    "production", "rabbitmq", "secret", "testing", "wordpress",
];

/// Prefixes with which bundlers put a variable into the pages that they build.
const BUNDLED_PREFIXES: [&str; 7] = [
    "NEXT_PUBLIC_",
    "NUXT_PUBLIC_",
    "EXPO_PUBLIC_",
    "PUBLIC_",
    "VITE_",
    "REACT_APP_",
    "GATSBY_",
];

/// A value that is to be masked.
pub(super) struct Value<'a> {
    pub text: &'a str,
    pub kind: &'static str,
    /// Whether it is a credential, and not only something random or public that stands among them.
    pub is_credential: bool,
}

/// The values in `text` that are worth masking, but for those that `published` has too.
pub(super) fn values<'a>(text: &'a str, published: &str) -> Vec<Value<'a>> {
    let settings: Vec<(&str, &str)> = text.lines().filter_map(setting).collect();
    // With `DB_USER=shopdev`, a `DB_PASSWORD=shopdev` is the project's name.
    let ordinary: HashSet<&str> = settings
        .iter()
        .filter(|(name, value)| !is_credentials_name(name) && !judge::is_distinctive(value))
        .map(|(_, value)| *value)
        .chain(
            published
                .lines()
                .filter_map(setting)
                .map(|(_, value)| value),
        )
        .chain(
            find_in(published, Syntax::Config)
                .into_iter()
                .map(|secret| &published[secret.range]),
        )
        .collect();
    let mut values: Vec<Value<'a>> = settings
        .iter()
        .filter_map(|(name, value)| named(name, value))
        .collect();
    values.extend(text.lines().filter_map(unnamed));
    for secret in find_in(text, Syntax::Config) {
        let line = literal::line_before(text, secret.range.start).trim_start_matches("export ");
        let is_public = harmless::is_harmless(text, &secret) || is_bundled(line);
        values.push(Value {
            text: &text[secret.range],
            kind: secret.kind,
            is_credential: !is_public,
        });
    }
    values.retain(|value| !is_well_known(value.text) && !ordinary.contains(value.text));
    // The first entry of a value gives its kind, and a provider's name for it says most.
    values.sort_by_key(|value| !patterns::is_issued(value.kind));
    values
}

pub(super) fn is_well_known(password: &str) -> bool {
    WELL_KNOWN
        .iter()
        .any(|known| known.eq_ignore_ascii_case(password))
}

/// The name and the value on a line of a `.env`, INI, TOML, YAML or JSON file, even if it is commented out.
fn setting(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(['#', ' ', '\t']);
    let line = line.strip_prefix("export ").unwrap_or(line);
    let sign = line.find(['=', ':'])?;
    let name = line[..sign].trim().trim_matches(['"', '\'']);
    let start = line.len() - line[sign + 1..].trim_start().len();
    let value = literal::quoted(line, start).unwrap_or_else(|| literal::rest_of_line(line, start));
    (!name.contains(' ')).then(|| (name, &line[value]))
}

fn named<'a>(name: &str, value: &'a str) -> Option<Value<'a>> {
    let label = Label::of(name).unwrap_or(Label::Secret);
    let is_named = is_credentials_name(name)
        && judge::may_be_secret(value, if label == Label::Key { Label::Secret } else { label }, name)
        // `CACHE_KEY=user-list` is as likely as a secret.
        && (label != Label::Key || judge::is_distinctive(value) && !value.contains(['/', '.']));
    let is_opaque = judge::is_surely_real(value) && !value.contains(['/', '.', '@', ',']);
    let is_public = is_bundled(name) || harmless::is_public_value(value, name);
    (is_named || is_opaque).then_some(Value {
        text: value,
        kind: label.kind(),
        is_credential: is_named && !is_public,
    })
}

/// A line that is all key, as in Rails's `master.key`, or the last field of a line of `.pgpass`.
fn unnamed(line: &str) -> Option<Value<'_>> {
    let line = line.trim();
    let is_pgpass = line
        .split(':')
        .nth(1)
        .is_some_and(|port| port == "*" || port.parse::<u16>().is_ok());
    let in_netrc = || line.split_once(" password ")?.1.split(' ').next();
    let is_all_key =
        judge::is_surely_real(line) && !line.trim_end_matches('=').contains(['=', ':', '-']);
    let text = match line.splitn(5, ':').nth(4).filter(|_| is_pgpass) {
        Some(password) => password,
        None if line.starts_with("machine ") => in_netrc()?,
        None if is_all_key => line,
        None => return None,
    };
    // A certificate's lines look the same as a key's, so only its armour makes a key's a credential.
    let is_credential = !is_all_key || line.len() < 60;
    Some(Value {
        text,
        kind: "secret",
        is_credential,
    })
}

/// In a file of secrets, `TOKEN_FOR_BILLING` and `SESSION_SALT` are credentials as well.
fn is_credentials_name(name: &str) -> bool {
    #[rustfmt::skip]
    const ABOUT_ONE: [&str; 17] = [
        "algorithm", "arn", "dir", "endpoint", "expiry", "field", "file", "header", "id", "issuer", "length", "name",
        "path", "ttl", "type", "uri", "url",
    ];
    let words = names::words(name);
    let has_word = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let says_secret = has_word(&["password", "secret", "token", "salt", "pepper", "mnemonic"]);
    names_credential(name) || says_secret && !has_word(&ABOUT_ONE)
}

fn is_bundled(name: &str) -> bool {
    BUNDLED_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
}
