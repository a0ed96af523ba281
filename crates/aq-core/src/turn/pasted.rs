use serde::{Deserialize, Serialize};

use crate::secrets::{self, Masker};

/// Each secret costs a pass over the change, so only this many are kept, the newest.
const MAX_SECRETS: usize = 64;

/// The secrets in a session's requests, kept so that they can be recognised and not read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pasted(Vec<Print>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Print {
    length: usize,
    /// The sum of its bytes, which spares a digest at nearly every place in a text.
    sum: u8,
    digest: String,
}

impl Pasted {
    /// Remembers the secrets in `request`.
    pub fn note(&mut self, request: &str) {
        for secret in secrets::find(request) {
            let value = &request[secret.range];
            let print = Print {
                length: value.len(),
                sum: sum(value.as_bytes()),
                digest: crate::digest([value]),
            };
            self.0.retain(|known| *known != print);
            self.0.push(print);
            self.0.drain(..self.0.len().saturating_sub(MAX_SECRETS));
        }
    }

    /// Whether no request had a secret.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Teaches `masker` those that occur in `text`.
    pub fn teach(&self, text: &str, masker: &mut Masker) {
        for value in self.0.iter().filter_map(|print| print.find(text)) {
            masker.add(value, "secret");
        }
    }
}

impl Print {
    fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        let bytes = text.as_bytes();
        let mut window = sum(bytes.get(..self.length)?);
        for (start, end) in (self.length..=bytes.len()).enumerate() {
            let candidate = (window == self.sum).then(|| text.get(start..end)).flatten();
            if candidate.is_some_and(|value| crate::digest([value]) == self.digest) {
                return candidate;
            }
            window = window
                .wrapping_add(*bytes.get(end)?)
                .wrapping_sub(bytes[start]);
        }
        None
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_recognised_anywhere_in_a_text_and_is_not_stored() {
        const VALUE: &str = "hV9qL2xTz7wRb4Km";
        let mut pasted = Pasted::default();
        pasted.note(&format!("the password is {VALUE}"));
        assert!(!serde_json::to_string(&pasted).unwrap().contains(VALUE));
        for text in ["@", "größe -p@", "@ü", "", "Vh9qL2xTz7wRb4Km"] {
            let (mut masker, with_value) = (Masker::default(), text.replace('@', VALUE));
            pasted.teach(&with_value, &mut masker);
            assert_eq!(
                masker.mask(&with_value),
                text.replace('@', "[masked:secret]")
            );
        }
    }
}
