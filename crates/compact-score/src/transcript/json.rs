//! JSON values that are skipped over when a record is parsed, and decoded only if they are needed.
//!
//! Nearly all of a transcript's bytes are tool output that no signal comes from.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// A field of any type, which may be absent.
#[derive(Clone, Copy, Default)]
pub(super) struct Lazy<'a>(&'a str);

impl<'a> Lazy<'a> {
    fn new(json: &'a str) -> Self {
        Self(if json == "null" { "" } else { json })
    }

    /// The value as it is written. Empty if it is absent or null.
    pub(super) fn source(self) -> &'a str {
        self.0
    }

    /// A string that has no escapes, such as a type or an id. Empty for any other type.
    pub(super) fn name(self) -> &'a str {
        self.source()
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .unwrap_or_default()
    }

    pub(super) fn is_true(self) -> bool {
        self.source() == "true"
    }

    pub(super) fn is_set(self) -> bool {
        !self.0.is_empty()
    }

    /// The value as a `T`, if it is one.
    pub(super) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        if !self.is_set() {
            return None;
        }
        serde_json::from_str(self.0).ok()
    }

    /// A string, or the text blocks of a list. Empty for any other type.
    pub(super) fn text(self) -> Cow<'a, str> {
        self.parse::<Content<'a>>()
            .map(Content::into_text)
            .unwrap_or_default()
    }

    /// [`text`](Self::text), unless it is empty.
    pub(super) fn string(self) -> Option<String> {
        Some(self.text().into_owned()).filter(|text| !text.is_empty())
    }

    /// The `kind` of an object that says who sent a message.
    pub(super) fn sender(self) -> Option<&'a str> {
        #[derive(Deserialize)]
        struct Sender<'a> {
            kind: &'a str,
        }
        self.parse::<Sender<'a>>().map(|sender| sender.kind)
    }

    pub(super) fn time(self) -> Option<jiff::Timestamp> {
        self.name().parse().ok()
    }

    /// This field if it is set, or else `other`.
    pub(super) fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }
}

/// Asks `serde_json` for a value's text in the way that [`RawValue`] does.
///
/// `RawValue` itself checks that text a second time, which doubles the cost of reading a transcript.
impl<'de: 'a, 'a> Deserialize<'de> for Lazy<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct("$serde_json::private::RawValue", LazyVisitor)
    }
}

struct LazyVisitor;

impl<'de> Visitor<'de> for LazyVisitor {
    type Value = Lazy<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    /// The text comes as the value of a map's only entry, once `serde_json` has checked it.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entry = map.next_entry::<IgnoredAny, &str>()?;
        Ok(entry.map_or_else(Lazy::default, |(_, json)| Lazy::new(json)))
    }

    /// The name that is asked for is not public. A `serde_json` that changed it would come here, and only be slower.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<Self::Value, D::Error> {
        <&RawValue>::deserialize(value).map(|raw| Lazy::new(raw.get()))
    }
}

/// The text in the JSON of a string, or of a list of blocks.
pub(crate) fn text_of(json: &str) -> String {
    let content = serde_json::from_str::<Content<'_>>(json).unwrap_or_default();
    content.into_text().into_owned()
}

/// What a message holds.
pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

/// A part of a message, with the fields that any of the hosts gives it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Lazy<'a>,
    pub text: Lazy<'a>,
    pub id: Lazy<'a>,
    pub name: Lazy<'a>,
    pub input: Lazy<'a>,
    pub arguments: Lazy<'a>,
    pub tool_use_id: Lazy<'a>,
    pub content: Lazy<'a>,
    pub is_error: Lazy<'a>,
}

impl<'a> Content<'a> {
    pub(super) fn blocks(&self) -> &[Block<'a>] {
        match self {
            Self::Text(_) => &[],
            Self::Blocks(blocks) => blocks,
        }
    }

    /// The blocks whose type is `kind`.
    pub(super) fn blocks_of(&self, kind: &str) -> impl Iterator<Item = &Block<'a>> {
        self.blocks()
            .iter()
            .filter(move |block| block.kind.name() == kind)
    }

    /// The string, or each text block.
    pub(super) fn texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let whole = match self {
            Self::Text(text) => Some(Cow::Borrowed(&**text)),
            Self::Blocks(_) => None,
        };
        let blocks = self.blocks().iter().map(|block| block.text.text());
        whole
            .into_iter()
            .chain(blocks)
            .filter(|text| !text.trim().is_empty())
    }

    /// The string, or the text blocks with a line end between them.
    pub(super) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Blocks(_) => self.texts().collect::<Vec<_>>().join("\n").into(),
        }
    }

    fn into_text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text,
            Self::Blocks(_) => self.text().into_owned().into(),
        }
    }
}

impl Default for Content<'_> {
    fn default() -> Self {
        Self::Blocks(Vec::new())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of blocks")
    }

    fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Content::default())
    }

    /// Asks for bytes, because JavaScript hosts cut strings inside surrogate pairs and `str` refuses those.
    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_borrowed_bytes<E: de::Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Content::Text(lossy(bytes)))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Content::Text(lossy(bytes).into_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(blocks)).map(Content::Blocks)
    }
}

/// Like [`String::from_utf8_lossy`], which is several times slower.
pub(super) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lazy_value_is_its_text_and_is_still_checked() {
        let values: Vec<Lazy<'_>> = serde_json::from_str(r#"[ "a\n" , {"b": [1]}, null]"#).unwrap();
        let sources = Vec::from_iter(values.into_iter().map(Lazy::source));
        assert_eq!(sources, [r#""a\n""#, r#"{"b": [1]}"#, ""]);
        for broken in [r#"["\x"]"#, r#"[{"b": [1}]"#, "[\"\t\"]"] {
            assert!(
                serde_json::from_str::<Vec<Lazy<'_>>>(broken).is_err(),
                "{broken}"
            );
        }
    }
}
