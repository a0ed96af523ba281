use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

/// A value, and where it is written.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub layout: Layout,
    /// Where its key starts; for an item of a list, where it does.
    pub start: usize,
    /// The value's own text; for a TOML section, the header's.
    pub span: Range<usize>,
    /// Which of a config's files it comes from.
    pub source: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Scalar(Value),
    List(Vec<Node>),
    Table(BTreeMap<String, Node>),
}

/// How a value is written. JSON knows only the first way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// In one piece.
    Inline,
    /// As the lines under a `[header]`, or at the top of the file.
    Section,
    /// Only as the start of dotted keys.
    Dotted,
    /// Only as the start of headers.
    Implied,
}

impl Node {
    pub(crate) fn new(kind: Kind, span: Range<usize>) -> Self {
        Self {
            kind,
            layout: Layout::Inline,
            start: span.start,
            span,
            source: 0,
        }
    }

    pub(crate) fn child(&self, key: &str) -> Option<&Self> {
        match &self.kind {
            Kind::Scalar(_) => None,
            Kind::List(items) => items.get(key.parse::<usize>().ok()?),
            Kind::Table(entries) => entries.get(key),
        }
    }

    pub(crate) fn find(&self, keys: &[String]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.child(key))
    }

    /// The entries or items with their keys, in the order of the text.
    pub(crate) fn children(&self) -> Vec<(String, &Self)> {
        match &self.kind {
            Kind::Scalar(_) => Vec::new(),
            Kind::List(items) => items
                .iter()
                .enumerate()
                .map(|(at, item)| (at.to_string(), item))
                .collect(),
            Kind::Table(entries) => {
                let mut entries: Vec<_> = entries
                    .iter()
                    .map(|(key, node)| (key.clone(), node))
                    .collect();
                entries.sort_by_key(|(_, node)| (node.source, node.start));
                entries
            }
        }
    }

    pub(crate) fn scalar(&self) -> Option<&Value> {
        if let Kind::Scalar(value) = &self.kind {
            Some(value)
        } else {
            None
        }
    }

    pub(crate) fn is_table(&self) -> bool {
        matches!(self.kind, Kind::Table(_))
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    pub(crate) fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::List(items) => items.iter().map(Self::to_value).collect(),
            Kind::Table(_) => self
                .children()
                .into_iter()
                .map(|(key, node)| (key, node.to_value()))
                .collect(),
        }
    }
}
