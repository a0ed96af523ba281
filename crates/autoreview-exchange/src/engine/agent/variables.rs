//! The environment of an agent CLI: what its login needs, and nothing else.

use aq_core::os::{Env, read_file_capped};

use super::{Login, Spec};
use crate::engine::{Launcher, NESTED};

/// What a CLI needs to start and to reach the network, beside [`Env::BASIC`] and [`Env::PROXIES`].
const TO_START: &[&str] = &[
    NESTED,
    "SSL_CERT_*",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    // Version managers find the program behind their shim by these.
    "ASDF_*",
    "MISE_DATA_DIR",
    "VOLTA_HOME",
];

/// The settings that name a program which fetches a credential: Claude Code's, then Codex's.
const HELPER_SETTINGS: [&str; 6] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "auth",
    "auth_refresh",
];

/// What the usual secret stores read, when a key helper asks them.
const SECRET_STORES: &[&str] = &[
    "VAULT_*",
    "OP_*",
    "BW_*",
    "BWS_*",
    "DOPPLER_*",
    "INFISICAL_*",
    "PASSWORD_STORE_*",
    "GNUPGHOME",
    "SOPS_*",
    "SSH_AUTH_SOCK",
    "KRB5*",
    "CLOUDSDK_*",
    "DATABRICKS_*",
];

/// A larger helper is a compiled program, and not a script.
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

/// The variables that choose the CLI's account and endpoint. `config` is the text of its config.
pub(super) fn of_login(spec: &Spec, launcher: &Launcher, login: &Login, config: &str) -> Env {
    // A custom provider's key may have any name, which the config then mentions. So does a helper's script.
    let scripts = helper_scripts(launcher, config);
    let texts = scripts.iter().flatten().map(String::as_str).chain([config]);
    let mentioned = texts
        .flat_map(words)
        .filter(|word| word.starts_with(|c: char| c.is_ascii_uppercase()));

    let mut names: Vec<&str> = mentioned.collect();
    names.extend(spec.variables);
    names.extend(login.pass_env.iter().map(String::as_str));
    if scripts.is_some() {
        names.extend(SECRET_STORES);
    }
    launcher.env.only(&names)
}

/// The whole environment of a call.
pub(super) fn environment(spec: &Spec, env: &Env, of_login: &Env) -> Env {
    let basic = env.only(&[Env::BASIC, Env::PROXIES, TO_START].concat());
    let mut env: Env = basic.iter().chain(of_login.iter()).collect();
    for (name, value) in spec.fixed {
        env = env.with(name, value);
    }
    env
}

/// The text of the scripts that `config` names as key helpers. `None` if it has no helper.
fn helper_scripts(launcher: &Launcher, config: &str) -> Option<Vec<String>> {
    let lines: Vec<&str> = config.lines().collect();
    let names_a_helper = |line: &str| words(line).any(|word| HELPER_SETTINGS.contains(&word));
    // In TOML the command follows the table's heading.
    let settings: Vec<String> = (0..lines.len())
        .filter(|&index| names_a_helper(lines[index]))
        .flat_map(|index| lines[index..].iter().take(4))
        .map(|&line| line.to_owned())
        .collect();
    if settings.is_empty() {
        return None;
    }
    let words: Vec<String> = settings
        .iter()
        .flat_map(|line| line.split(['"', '\'', '\\']))
        .map(str::to_owned)
        .collect();
    let on_path = words
        .iter()
        .filter_map(|word| launcher.find(word.split(' ').next()?).ok());
    let scripts = launcher
        .files_named(&words)
        .chain(on_path)
        .filter(|file| !launcher.is_inside(file))
        .filter_map(|file| String::from_utf8(read_file_capped(&file, MAX_SCRIPT_BYTES).ok()?).ok());
    Some(scripts.collect())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}
