use std::fmt;

use serde::{Serialize, Serializer};

/// The keys that lead to a value. A list's items are reached by their index, in digits.
///
/// ```
/// use optimizer_gate::KeyPath;
///
/// let path = KeyPath::from("agents.defaults.models").key("openai/gpt-5.1");
/// assert_eq!(path.keys().len(), 4);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyPath(Vec<String>);

impl KeyPath {
    /// This path and one more key, which may hold dots.
    #[must_use]
    pub fn key(&self, key: impl Into<String>) -> Self {
        self.0.iter().cloned().chain([key.into()]).collect()
    }

    /// The keys, outermost first.
    pub fn keys(&self) -> &[String] {
        &self.0
    }

    /// The innermost key.
    pub(crate) fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// Whether one of the two lies within the other.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|(ours, theirs)| ours == theirs)
    }
}

/// Splits at dots.
impl From<&str> for KeyPath {
    fn from(dotted: &str) -> Self {
        dotted.split('.').filter(|key| !key.is_empty()).collect()
    }
}

impl<K: Into<String>> FromIterator<K> for KeyPath {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        Self(keys.into_iter().map(Into::into).collect())
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// As a list, since a key may hold dots.
impl Serialize for KeyPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}
