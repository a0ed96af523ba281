//! Values that look like credentials and may be published: public keys, ciphertext and hashes.
//!
//! They are masked like any other, and do not block. The value's own form is trusted over its label wherever it
//! has one, so a provider's secret token blocks even under the name `PUBLIC_KEY`.

use std::ops::Range;

use super::judge::{contains_any, is_random};
use super::{Secret, literal, names, patterns};
use crate::text::tail;

/// How the keys start that providers give out for browsers and apps.
#[rustfmt::skip]
const PUBLIC_PREFIXES: [&str; 9] = [
    "pk_live_", "pk_test_", "pk.eyJ", "phc_", "sb_publishable_", "pubkey-", "pk_prod_", "appl_", "goog_",
];

/// How ciphertext and password hashes start.
#[rustfmt::skip]
const ENCRYPTED_PREFIXES: [&str; 25] = [
    "ENC[", "ENC(", "{cipher}", "encrypted:", "vault:v", "$ANSIBLE_VAULT", "AQICAH", "U2FsdGVkX1", "EJ[1:", "gAAAAA",
    "$2a$", "$2b$", "$2y$", "$argon2", "$5$", "$6$", "$y$", "$apr1$", "$scrypt$", "$pbkdf2", "pbkdf2", "{SSHA}",
    "{bcrypt}", "SCRAM-SHA-", "sha256:",
];

/// Words of a label that say that its value is public, or is not the secret itself.
#[rustfmt::skip]
const HARMLESS_WORDS: [&str; 14] = [
    "anon", "browser", "ciphertext", "digest", "encrypted", "fingerprint", "hash", "hashed", "public", "publishable",
    "sealed", "search", "sha256", "site",
];

/// The settings that stand beside the `apiKey` of a web app's Firebase or Algolia config.
const WEB_CONFIG_KEYS: [&str; 5] = [
    "authdomain",
    "messagingsenderid",
    "storagebucket",
    "measurementid",
    "indexname",
];

/// What a line says of a Google key that a page or an app ships with.
#[rustfmt::skip]
const GOOGLE_CLIENT_MARKS: [&str; 5] = [
    "firebase", "current_key", "maps.googleapis.com/maps/api/js", "android.geo.api_key", "google.com/maps/embed",
];

/// `"role":"anon"` in base64, at each of its three alignments. It marks Supabase's key for browsers.
const ANONYMOUS_ROLE: [&str; 3] = ["InJvbGUiOiJhbm9uI", "Jyb2xlIjoiYW5vbi", "icm9sZSI6ImFub24i"];

/// How far around a value its config or its encoded data is looked at.
const NEARBY: usize = 600;

pub(super) fn is_harmless(text: &str, secret: &Secret) -> bool {
    let range = &secret.range;
    let value = &text[range.clone()];
    let before = literal::line_before(text, range.start);
    if value.starts_with("AIza") {
        return is_inside_encoded_data(text, range) || is_googles_client_key(text, range, before);
    }
    if value.starts_with("eyJ") && value.contains(".eyJ") {
        return before.ends_with("pk.") || ANONYMOUS_ROLE.iter().any(|role| value.contains(role));
    }
    if patterns::is_issued(secret.kind) {
        return is_inside_encoded_data(text, range);
    }
    is_public_value(value, last_name(before)) || is_in_web_config(text, range, before)
}

/// Whether `value` is public, encrypted or hashed, by its form or by the `name` that it has.
pub(super) fn is_public_value(value: &str, name: &str) -> bool {
    let starts_with_any =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| value.starts_with(prefix));
    let label = names::words(name);
    let says_secret = label
        .iter()
        .any(|word| word == "secret" || word == "password");
    let is_harmless_word = |word: &String| match word.as_str() {
        // `PUBLIC_SITE_PASSWORD` is a mistake, and not a public value.
        "anon" | "browser" | "public" | "search" | "site" => !says_secret,
        word => HARMLESS_WORDS.contains(&word),
    };
    starts_with_any(&PUBLIC_PREFIXES)
        || starts_with_any(&ENCRYPTED_PREFIXES)
        || label.iter().any(is_harmless_word)
        || is_sealed(value)
}

/// The last name on the line before a value.
fn last_name(before: &str) -> &str {
    let is_name_part = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let name = before
        .rsplit(|c| !is_name_part(c))
        .find(|name| !name.is_empty());
    name.unwrap_or_default()
}

/// A Sealed Secret starts with the length of its RSA block, 256 or 512, and is longer than that block.
fn is_sealed(value: &str) -> bool {
    let starts_with_length = matches!(value.as_bytes(), [b'A', b'Q' | b'g', ..]);
    starts_with_length && value.len() >= 340
}

fn is_googles_client_key(text: &str, range: &Range<usize>, before: &str) -> bool {
    let is_in_apple_config = tail(&text[..range.start], 60).contains("<key>API_KEY</key>")
        && after(text, range).contains("GCM_SENDER_ID");
    let is_for_browser = names::words(last_name(before))
        .iter()
        .any(|word| word == "browser");
    contains_any(before, &GOOGLE_CLIENT_MARKS)
        || is_for_browser
        || is_in_apple_config
        || is_in_web_config(text, range, before)
}

/// Whether the value is the `apiKey` of an object that has the other keys of a web app's config.
fn is_in_web_config(text: &str, range: &Range<usize>, before: &str) -> bool {
    let brackets = ['{', '}', '(', ')'];
    let earlier = tail(&text[..range.start], NEARBY).rsplit(brackets).next();
    let later = after(text, range).split(brackets).next();
    let has_web_key = |part: &str| contains_any(part, &WEB_CONFIG_KEYS);
    names::words(last_name(before)) == ["api", "key"]
        && earlier.into_iter().chain(later).any(has_web_key)
}

/// Whether a token's prefix merely occurs in a run of base64.
fn is_inside_encoded_data(text: &str, range: &Range<usize>) -> bool {
    let is_encoded = |c: char| c.is_ascii_alphanumeric() || "+/_-".contains(c);
    let earlier = tail(&text[..range.start], NEARBY)
        .rsplit(|c| !is_encoded(c))
        .next();
    let later = after(text, range).split(|c| !is_encoded(c)).next();
    let around = [earlier.unwrap_or_default(), later.unwrap_or_default()].concat();
    // `ghp_` cannot occur by chance in data that has no underscore, and a URL's path is no such data.
    let is_url_safe = |data: &str| data.contains(['_', '-']);
    let is_same_alphabet =
        !is_url_safe(&text[range.clone()]) || is_url_safe(&around) && !around.contains('/');
    around.len() >= 20 && is_random(&around) && is_same_alphabet
}

fn after<'a>(text: &'a str, range: &Range<usize>) -> &'a str {
    &text[range.end..text.floor_char_boundary(range.end + NEARBY)]
}
