//! Lets a later process recognise a secret that no record may hold.
//!
//! A user types a password once, and the agent may write it anywhere for the rest of the session. Each hook is
//! a new process, so what the first learned must be stored, and it must not be readable. A fingerprint is the
//! value's length and a keyed digest. Without the installation's key, a list of likely passwords cannot be
//! tried against it.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::find;
use super::masker::MIN_VALUE_BYTES;
use crate::digest;

/// Each costs a pass over every text, so only this many are kept, the newest.
const MAX_FINGERPRINTS: usize = 64;

/// The secret of one installation, with which its fingerprints are taken.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FingerprintKey(String);

/// Secrets, kept so that a [`Masker`](super::Masker) can recognise them and nobody can read them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprints(Vec<Fingerprint>);

/// Fingerprints as version 1 of a session's record has them, with a plain digest and sum.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnkeyedFingerprints(Vec<Fingerprint>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Fingerprint {
    length: usize,
    /// The sum of the value's bytes, which spares a digest at nearly every place in a text.
    sum: u8,
    digest: String,
}

impl FingerprintKey {
    /// A key made of `random` bytes.
    pub fn new(random: [u8; 32]) -> Self {
        Self(hex::encode(random))
    }

    /// Hides both parts of a `plain` fingerprint.
    fn lock(&self, plain: &Fingerprint) -> Fingerprint {
        let digest = digest([&self.0, &plain.digest]);
        Fingerprint {
            length: plain.length,
            sum: plain.sum ^ self.pad(&digest),
            digest,
        }
    }

    /// The byte that hides the sum of the fingerprint with this keyed digest.
    fn pad(&self, keyed_digest: &str) -> u8 {
        let hex = digest([&self.0, "sum", keyed_digest]);
        u8::from_str_radix(&hex[..2], 16).unwrap_or_default()
    }
}

impl fmt::Debug for FingerprintKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FingerprintKey")
    }
}

impl Fingerprints {
    /// Remembers the secrets in `text`.
    pub fn learn(&mut self, key: &FingerprintKey, text: &str) {
        for secret in find(text) {
            let value = &text[secret.range];
            if value.len() >= MIN_VALUE_BYTES {
                self.push(key.lock(&Fingerprint::of(value)));
            }
        }
    }

    /// Takes over fingerprints that were stored without a key.
    pub fn migrate(&mut self, key: &FingerprintKey, unkeyed: UnkeyedFingerprints) {
        for plain in unkeyed.0 {
            self.push(key.lock(&plain));
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every place in `text` that has one of the secrets.
    pub(super) fn find(&self, key: &FingerprintKey, text: &str) -> Vec<Range<usize>> {
        let bytes = text.as_bytes();
        let mut found = Vec::new();
        for wanted in self
            .0
            .iter()
            .filter(|wanted| (1..=bytes.len()).contains(&wanted.length))
        {
            let wanted_sum = wanted.sum ^ key.pad(&wanted.digest);
            let is_wanted = |value: &str| digest([&key.0, &digest([value])]) == wanted.digest;
            let mut window_sum = sum(&bytes[..wanted.length - 1]);
            for (start, end) in (wanted.length..=bytes.len()).enumerate() {
                window_sum = window_sum.wrapping_add(bytes[end - 1]);
                if window_sum == wanted_sum && text.get(start..end).is_some_and(is_wanted) {
                    found.push(start..end);
                }
                window_sum = window_sum.wrapping_sub(bytes[start]);
            }
        }
        found
    }

    fn push(&mut self, fingerprint: Fingerprint) {
        self.0.retain(|known| *known != fingerprint);
        self.0.push(fingerprint);
        self.0
            .drain(..self.0.len().saturating_sub(MAX_FINGERPRINTS));
    }
}

impl UnkeyedFingerprints {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Fingerprint {
    fn of(value: &str) -> Self {
        Self {
            length: value.len(),
            sum: sum(value.as_bytes()),
            digest: digest([value]),
        }
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::Masker;

    const VALUE: &str = "hV9qL2xTz7wRb4Km";

    fn taken_with(key: &FingerprintKey) -> Fingerprints {
        let mut fingerprints = Fingerprints::default();
        fingerprints.learn(key, &format!("the password is {VALUE}"));
        fingerprints
    }

    #[test]
    fn a_secret_is_recognised_anywhere_in_a_text() {
        let key = FingerprintKey::new([1; 32]);
        let mut masker = Masker::default();
        masker.recognise(&key, &taken_with(&key));
        for text in ["@", "größe x@ and @", "@ü", "", "Vh9qL2xTz7wRb4Km"] {
            let with_value = text.replace('@', VALUE);
            assert_eq!(
                masker.mask(&with_value),
                text.replace('@', "[masked:secret]")
            );
        }
    }

    #[test]
    fn what_is_stored_depends_on_the_key() {
        let [one, other] = [1, 2].map(|byte| taken_with(&FingerprintKey::new([byte; 32])));
        assert_ne!(one.0[0].digest, other.0[0].digest);
        let stored = serde_json::to_string(&one).unwrap();
        assert!(!stored.contains(VALUE) && !stored.contains(&digest([VALUE])));
    }

    #[test]
    fn an_unkeyed_fingerprint_is_keyed_without_its_value() {
        let key = FingerprintKey::new([1; 32]);
        let mut migrated = Fingerprints::default();
        migrated.migrate(&key, UnkeyedFingerprints(vec![Fingerprint::of(VALUE)]));
        assert_eq!(migrated, taken_with(&key));
    }
}
