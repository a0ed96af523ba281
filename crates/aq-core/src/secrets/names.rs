//! What names a credential, and what only stands in for one.

/// How the name of a credential ends, in lower case and without separators.
#[rustfmt::skip]
const CREDENTIAL_ENDINGS: [&str; 17] = [
    "authorization", "cookie", "credential", "credentials", "dsn", "key", "passphrase", "passwd",
    "keypass", "masterauth", "requirepass", "storepass", "password", "secret", "serviceaccount", "token", "webhookurl",
];

/// These end too many ordinary words (`bypass`, `compat`), so they count only as a word of their own.
const CREDENTIAL_WORDS: [&str; 6] = ["pass", "pat", "pw", "pwd", "psk", "auth"];

/// Names that end like a credential's and are none.
#[rustfmt::skip]
const HARMLESS_ENDINGS: [&str; 15] = [
    "cachekey", "envkey", "foreignkey", "hotkey", "mainkey", "partitionkey", "primarykey", "pubkey",
    "publickey", "publickeytoken", "publishablekey", "routingkey", "sessionkey", "sitekey", "sortkey",
];

/// Words that say which of several credentials is meant, as in `DB_PASSWORD_PROD`.
#[rustfmt::skip]
const QUALIFIERS: [&str; 17] = [
    "b64", "base", "base64", "dev", "live", "local", "new", "old", "prod", "production", "stage",
    "staging", "test", "value", "data", "confirm", "confirmation",
];

/// Words that people put in values that are not real.
#[rustfmt::skip]
const PLACEHOLDER_WORDS: [&str; 17] = [
    "example", "placeholder", "changeme", "change-me", "change_me", "replace_me", "replace-me",
    "replace_with", "replace-with", "your-", "your_", "redacted", "xxxxx", "*****", "...", "…", "[masked:",
];

/// The words before `key` that make it a secret, and not a cache's or a table's.
#[rustfmt::skip]
const KINDS_OF_KEY: [&str; 15] = [
    "access", "account", "api", "app", "auth", "client", "encryption", "license", "master", "private", "secret",
    "service", "shared", "signing", "subscription",
];

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    /// People make it up, so it may be anything.
    Password,
    /// A token, a secret or an API's key.
    Secret,
    /// It is as often something else's, such as a cache's key. Only a random value is masked, and none blocks.
    Key,
}

impl Label {
    pub(super) fn of(name: &str) -> Option<Self> {
        if !names_credential(name) {
            return None;
        }
        let joined = stem(name).concat();
        let ends_with_any =
            |endings: &[&str]| endings.iter().any(|ending| joined.ends_with(ending));
        let is_secret_key = |kind: &str| KINDS_OF_KEY.iter().any(|known| kind.ends_with(known));
        Some(
            if ends_with_any(&[
                "password",
                "passwd",
                "passphrase",
                "pass",
                "pw",
                "pwd",
                "psk",
                "masterauth",
            ]) {
                Self::Password
            } else if ends_with_any(&["secret", "token", "credential", "credentials"])
                || joined.strip_suffix("key").is_some_and(is_secret_key)
            {
                Self::Secret
            } else {
                Self::Key
            },
        )
    }

    pub(super) fn kind(self) -> &'static str {
        match self {
            Self::Password => "password",
            Self::Secret | Self::Key => "secret",
        }
    }
}

/// Whether a variable or a key of this name holds a credential: `DB_PASSWORD`, `apiKey`, `smtp.pass`.
pub fn names_credential(name: &str) -> bool {
    // The shell's own variable for the working directory.
    if name == "PWD" {
        return false;
    }
    let words = stem(name);
    let joined = words.concat();
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| joined.ends_with(ending));
    let ends_with_word = match words.as_slice() {
        // Alone, `auth` names a mode or a section.
        [only] if only == "auth" => false,
        [.., last] => CREDENTIAL_WORDS.contains(&last.as_str()),
        [] => false,
    };
    (ends_with_word || ends_with_any(&CREDENTIAL_ENDINGS)) && !ends_with_any(&HARMLESS_ENDINGS)
}

/// Whether `value` stands in for a credential: `${TOKEN}`, `<password>`, `your-key-here`.
pub fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    is_template(value)
        || value.starts_with("***")
        || lower.ends_with("_here")
        || lower.ends_with("-here")
        || PLACEHOLDER_WORDS.iter().any(|word| lower.contains(word))
}

/// Whether a program fills `value` in. A password may well start with `$` or `(`, so the form must be whole.
fn is_template(value: &str) -> bool {
    const WHOLE: [(&str, &str); 7] = [
        ("<", ">"),
        ("{", "}"),
        ("[", "]"),
        ("(", ")"),
        ("%", "%"),
        ("%(", ")s"),
        ("__", "__"),
    ];
    const ANYWHERE: [(&str, &str); 5] = [
        ("${", "}"),
        ("{{", "}}"),
        ("$(", ")"),
        ("#{", "}"),
        ("<%", "%>"),
    ];
    let is_whole = |(open, close): &(&str, &str)| value.starts_with(open) && value.ends_with(close);
    let is_inside = |(open, close): &(&str, &str)| {
        // A value that ends at its first space has only the start of `{{ name }}`.
        value.starts_with(open) && value.len() <= open.len() + 1
            || value
                .split_once(open)
                .is_some_and(|(_, rest)| rest.contains(close))
    };
    // A slot has a name or a number in it, and a password in brackets has both.
    let is_slot = !value.contains(|c: char| c.is_ascii_digit())
        || !value.contains(char::is_alphabetic)
        || names_credential(value);
    is_slot && WHOLE.iter().any(is_whole) || ANYWHERE.iter().any(is_inside) || is_variable(value)
}

/// `$DB_PASSWORD`, `$password`, `$dbPass` or `$env:TOKEN`, and not `$ecret99x`.
fn is_variable(value: &str) -> bool {
    let Some(name) = value.strip_prefix('$') else {
        return false;
    };
    let name = name.trim_start_matches("env:").trim_start_matches('$');
    let is_name = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let has_digit = name.bytes().any(|byte| byte.is_ascii_digit());
    let is_upper_case = !name.bytes().any(|byte| byte.is_ascii_lowercase());
    is_name && (is_upper_case || !has_digit || names_credential(name))
}

/// The words of `name`, without those at its end that only say which of several is meant.
fn stem(name: &str) -> Vec<String> {
    let mut words = words(name.trim_end_matches(|c: char| c.is_ascii_digit()));
    while words
        .last()
        .is_some_and(|word| QUALIFIERS.contains(&word.as_str()))
    {
        words.pop();
    }
    words
}

/// The words of `snake_case`, `kebab-case`, `dotted.names` and `camelCase`, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_ascii_alphanumeric() {
            let starts_word = !previous.is_ascii_alphanumeric()
                || previous.is_ascii_lowercase() && letter.is_ascii_uppercase();
            match words.last_mut() {
                Some(word) if !starts_word => word.push(letter.to_ascii_lowercase()),
                _ => words.push(letter.to_ascii_lowercase().into()),
            }
        }
        previous = letter;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_by_its_last_word() {
        for name in [
            "DB_PASSWORD",
            "apiKey",
            "smtp.pass",
            "GITHUB_PAT",
            "SECRET_KEY_BASE",
            "PGPASSWORD",
            "API_KEY_2",
            "_auth_token",
        ] {
            assert!(names_credential(name), "{name}");
        }
        for name in [
            "APP_NAME",
            "PWD",
            "OLDPWD",
            "bypass",
            "COMPAT",
            "auth",
            "publicKey",
            "PASSWORD_FILE",
            "MAX_TOKENS",
            "",
        ] {
            assert!(!names_credential(name), "{name}");
        }
    }

    #[test]
    fn a_password_that_starts_like_a_template_is_no_placeholder() {
        for value in [
            "${TOKEN}",
            "Bearer ${TOKEN}",
            "$DB_PASSWORD",
            "$password",
            "<password>",
            "{{ vault }}",
            "%s%",
            "key_here",
        ] {
            assert!(is_placeholder(value), "{value}");
        }
        for value in [
            "$uperS3cret!9",
            "$ecret99x",
            "(Xy7kLm9",
            "<3cats4ever",
            "Xy7{kLm9",
            "%Winter24",
        ] {
            assert!(!is_placeholder(value), "{value}");
        }
    }
}
