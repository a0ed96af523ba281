//! Tells a credential that is written into a config from a variable, a placeholder and a dummy.

use aq_core::secrets::{self, is_placeholder, names_credential};

use super::Subject;
use super::setting::Setting;
use crate::redact::secrets_in;

/// The words of the keys that people give to a server which checks none.
#[rustfmt::skip]
const DUMMY_WORDS: [&str; 29] = [
    "a", "any", "anything", "api", "bearer", "dummy", "empty", "fake", "ignored", "key", "lm", "lmstudio", "local",
    "n", "needed", "no", "none", "not", "null", "ollama", "required", "sk", "studio", "test", "token", "unused",
    "used", "vllm", "x",
];

const LOCAL_HOSTS: [&str; 5] = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    "0.0.0.0",
    "host.docker.internal",
];

/// The shortest run of letters and digits that is taken for a generated key.
const MIN_GENERATED: usize = 16;

/// Whether `setting` is a credential that is written out, however weak.
pub(super) fn is_written_out(setting: &Setting<'_>) -> bool {
    let Some(value) = setting
        .str()
        .filter(|value| !value.is_empty() && !is_placeholder(value))
    else {
        return false;
    };
    let is_named = names_credential(setting.name()) && !value.starts_with(['/', '~']);
    is_named || secrets::find(value).iter().any(|secret| secret.certain)
}

/// Whether `setting` is a credential that is worth keeping from others.
pub(super) fn is_secret(subject: &Subject<'_>, setting: &Setting<'_>) -> bool {
    let value = setting.str().unwrap_or_default();
    let is_for_show =
        is_dummy(value) || !looks_generated(value) && is_for_local_server(subject, setting);
    is_written_out(setting) && !is_for_show
}

/// Whether a command line, a URL or a permission rule has a credential in it.
pub(super) fn holds_secret(text: &str) -> bool {
    secrets_in(text)
        .any(|(value, _)| !is_placeholder(value) && !is_dummy(value) && !value.contains('*'))
}

/// Whether `setting` is a key that is sent to a server on this machine, whose address stands near it.
pub(super) fn is_for_local_server(subject: &Subject<'_>, setting: &Setting<'_>) -> bool {
    let name = setting.name().to_lowercase();
    if !["key", "auth"].iter().any(|word| name.contains(word))
        && name != "experimental_bearer_token"
    {
        return false;
    }
    let keys = setting.path.keys();
    let holders = (1..keys.len())
        .rev()
        .take(2)
        .filter_map(|depth| subject.config.root.find(&keys[..depth]));
    let mut neighbours = holders.flat_map(|holder| holder.children());
    neighbours.any(|(_, neighbour)| {
        neighbour
            .scalar()
            .and_then(|value| value.as_str())
            .is_some_and(is_local_url)
    })
}

/// The values in an MCP server's command line, address or environment that have a credential in them.
pub(super) fn embedded_secrets<'a>(server: &Setting<'a>) -> Vec<Setting<'a>> {
    let has_secret = |flag: &str, setting: &Setting<'_>| {
        let text = format!("{flag} {}", setting.str().unwrap_or_default());
        secrets::find(&text).into_iter().any(|secret| {
            let value = &text[secret.range.clone()];
            secret.range.start > flag.len() && !is_placeholder(value) && !is_dummy(value)
        })
    };
    let mut found = Vec::new();
    let mut flag = "";
    for argument in server.select("args.*") {
        let next_flag = argument.str().unwrap_or_default();
        if has_secret(flag, &argument) {
            found.push(argument);
        }
        flag = next_flag;
    }
    let others = ["command", "url", "env.*"]
        .into_iter()
        .flat_map(|key| server.select(key));
    found.extend(others.filter(|setting| has_secret("", setting)));
    found
}

fn is_dummy(value: &str) -> bool {
    let is_dummy_word = |word: &str| {
        let is_counting = "1234567890".starts_with(word);
        is_counting
            || DUMMY_WORDS
                .iter()
                .any(|dummy| dummy.eq_ignore_ascii_case(word))
    };
    // Digits alone are a weak password, and no dummy.
    value.contains(char::is_alphabetic) && value.split([' ', '-', '_', '/']).all(is_dummy_word)
}

fn looks_generated(value: &str) -> bool {
    let is_generated =
        |run: &str| run.len() >= MIN_GENERATED && run.contains(|c: char| c.is_ascii_digit());
    value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(is_generated)
        || value.len() >= 2 * MIN_GENERATED
}

fn is_local_url(value: &str) -> bool {
    let Some(address) = value
        .strip_prefix("http://")
        .or(value.strip_prefix("https://"))
    else {
        return false;
    };
    let is_host = |host: &&str| {
        address
            .strip_prefix(*host)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    };
    LOCAL_HOSTS.iter().any(is_host)
}
