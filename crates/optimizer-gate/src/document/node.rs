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
    Table(Entries),
}

/// A table's entries, sorted by key. A large file has many small tables, and a map would take five times the memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entries(Vec<(String, Node)>);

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

    /// Makes null of each key's value that ends before `offset`. The items of a list that goes on stay.
    pub(crate) fn blank_before(&mut self, offset: usize) {
        let Kind::Table(entries) = &mut self.kind else {
            return;
        };
        for (_, child) in entries.iter_mut() {
            if child.layout == Layout::Inline && child.span.end < offset {
                child.kind = Kind::Scalar(Value::Null);
            } else {
                child.blank_before(offset);
            }
        }
    }

    /// Whether the two hold the same values, however they are written.
    pub(crate) fn means_the_same(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Scalar(ours), Kind::Scalar(theirs)) => ours == theirs,
            (Kind::List(ours), Kind::List(theirs)) => {
                ours.len() == theirs.len()
                    && ours
                        .iter()
                        .zip(theirs)
                        .all(|(our, their)| our.means_the_same(their))
            }
            (Kind::Table(Entries(ours)), Kind::Table(Entries(theirs))) => {
                let mut pairs = ours.iter().zip(theirs);
                ours.len() == theirs.len()
                    && pairs.all(|(our, their)| our.0 == their.0 && our.1.means_the_same(&their.1))
            }
            _ => false,
        }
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

impl Entries {
    /// Of entries with the same key the last one stays. `on_repeat` is shown each entry that replaces another.
    pub(crate) fn new(
        mut entries: Vec<(String, Node)>,
        mut on_repeat: impl FnMut(&str, &Node),
    ) -> Self {
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        entries.dedup_by(|later, kept| {
            let is_repeat = later.0 == kept.0;
            if is_repeat {
                on_repeat(&later.0, &later.1);
                std::mem::swap(later, kept);
            }
            is_repeat
        });
        entries.shrink_to_fit();
        Self(entries)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        Some(&self.0[self.position(key)?].1)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let position = self.position(key)?;
        Some(&mut self.0[position].1)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Node> {
        Some(self.0.remove(self.position(key)?).1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &Node)> {
        self.0.iter().map(|(key, node)| (key, node))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&String, &mut Node)> {
        self.0.iter_mut().map(|(key, node)| (&*key, node))
    }

    pub(crate) fn into_vec(self) -> Vec<(String, Node)> {
        self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.0
            .binary_search_by(|(other, _)| other.as_str().cmp(key))
            .ok()
    }
}
