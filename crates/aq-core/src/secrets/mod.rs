//! Finds credentials in text, and masks them by value.
//!
//! ```
//! use aq_core::secrets::Masker;
//!
//! let mut masker = Masker::default();
//! masker.learn("db_password = \"tr0ub4dor&3\"");
//! assert_eq!(masker.mask("connect('tr0ub4dor&3')"), "connect('[masked:password]')");
//! ```
//!
//! Two questions are kept apart. To *mask* a doubtful value costs a reviewer little, so whatever a label calls a
//! credential is masked. To *block* a change costs its author much, so a [`Secret`] is `certain` only if it is
//! almost surely real, and neither public nor encrypted.

mod assignments;
mod endings;
mod fingerprints;
mod harmless;
mod judge;
mod literal;
mod masker;
mod names;
mod patterns;
mod secret_file;

use std::borrow::Cow;
use std::ops::Range;

pub use fingerprints::{FingerprintKey, Fingerprints, UnkeyedFingerprints};
pub use masker::{Masker, contains_mask};
pub use names::{is_placeholder, names_credential};

use assignments::Syntax;

/// A credential in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    /// The bytes of the value. They never span lines: a private key is a secret per line.
    pub range: Range<usize>,
    /// What it is, such as `github-token`.
    pub kind: &'static str,
    /// Whether it is almost surely real, rather than only worth masking.
    pub certain: bool,
}

/// The credentials in `text`, in order and without overlaps.
pub fn find(text: &str) -> Vec<Secret> {
    find_in(text, Syntax::Unknown)
}

/// Masks the credentials in one text, also where a value recurs without its label.
pub fn mask(text: &str) -> Cow<'_, str> {
    let [masked] = Masker::default().learn_and_mask([text]);
    masked
}

fn find_in(text: &str, syntax: Syntax) -> Vec<Secret> {
    let mut secrets = patterns::find(text);
    secrets.extend(assignments::find(text, syntax));
    for secret in &mut secrets {
        secret.certain = secret.certain && !harmless::is_harmless(text, secret);
    }
    merge(secrets)
}

/// Joins overlapping secrets. A provider's name for one is kept over a general name.
fn merge(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| secret.range.start);
    secrets.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            if patterns::is_issued(next.kind) && !patterns::is_issued(kept.kind) {
                kept.kind = next.kind;
            }
            kept.range.end = kept.range.end.max(next.range.end);
            kept.certain |= next.certain;
        }
        overlaps
    });
    secrets
}

#[cfg(test)]
mod tests;
