//! Reads a config by key, whether the key is there or not.

use serde_json::Value;

use crate::document::{KeyPath, Kind, Node};

/// A key of a config, which may not be set.
#[derive(Clone)]
pub(crate) struct Setting<'a> {
    pub path: KeyPath,
    pub node: Option<&'a Node>,
    /// The value, or else the nearest one that would hold it.
    pub anchor: &'a Node,
}

/// Objects that override each other key by key, such as an agent and the defaults: the winner first.
#[derive(Clone)]
pub(crate) struct Scope<'a> {
    pub own: Setting<'a>,
    pub inherited: Vec<Setting<'a>>,
}

impl<'a> Setting<'a> {
    pub(crate) fn root(node: &'a Node) -> Self {
        Self {
            path: KeyPath::default(),
            node: Some(node),
            anchor: node,
        }
    }

    pub(crate) fn key(&self, key: &str) -> Self {
        let node = self.node.and_then(|node| node.child(key));
        Self {
            path: self.path.key(key),
            node,
            anchor: node.unwrap_or(self.anchor),
        }
    }

    pub(crate) fn get(&self, dotted: &str) -> Self {
        dotted
            .split('.')
            .fold(self.clone(), |setting, key| setting.key(key))
    }

    /// The values that are set at `pattern`, in which `*` is every key or item.
    pub(crate) fn select(&self, pattern: &str) -> Vec<Self> {
        pattern.split('.').fold(vec![self.clone()], |found, key| {
            let next = found.iter().flat_map(|setting| {
                if key == "*" {
                    setting.children()
                } else {
                    vec![setting.key(key)]
                }
            });
            next.filter(Setting::is_set).collect()
        })
    }

    pub(crate) fn children(&self) -> Vec<Self> {
        let children = self
            .node
            .map(Node::children)
            .unwrap_or_default()
            .into_iter();
        children
            .map(|(key, node)| Self {
                path: self.path.key(key),
                node: Some(node),
                anchor: node,
            })
            .collect()
    }

    /// Every value under this one, at any depth.
    pub(crate) fn descendants(&self) -> Vec<Self> {
        let mut found = Vec::new();
        let mut open = vec![self.clone()];
        while let Some(setting) = open.pop() {
            open.extend(setting.children().into_iter().rev());
            found.push(setting);
        }
        found.split_off(1)
    }

    pub(crate) fn name(&self) -> &str {
        self.path.name()
    }

    pub(crate) fn is_set(&self) -> bool {
        self.node.is_some()
    }

    pub(crate) fn is_table(&self) -> bool {
        self.node.is_some_and(Node::is_table)
    }

    /// Whether it is a list or an object with something in it.
    pub(crate) fn is_filled(&self) -> bool {
        self.node.is_some_and(|node| match &node.kind {
            Kind::List(items) => !items.is_empty(),
            Kind::Table(entries) => !entries.is_empty(),
            Kind::Scalar(_) => false,
        })
    }

    pub(crate) fn str(&self) -> Option<&'a str> {
        self.node?.scalar()?.as_str()
    }

    /// A number, also one that is written as a string, as in an environment.
    pub(crate) fn number(&self) -> Option<f64> {
        self.node?
            .scalar()?
            .as_f64()
            .or_else(|| self.str()?.parse().ok())
    }

    /// Whether it is the string, number or boolean that is spelled `word`.
    pub(crate) fn is(&self, word: &str) -> bool {
        match self.node.and_then(Node::scalar) {
            Some(Value::String(text)) => text == word,
            Some(other) => word.parse::<Value>().is_ok_and(|word| word == *other),
            None => false,
        }
    }

    pub(crate) fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// The strings in a list.
    pub(crate) fn strings(&self) -> Vec<&'a str> {
        match self.node.map(|node| &node.kind) {
            Some(Kind::List(items)) => items
                .iter()
                .filter_map(|item| item.scalar()?.as_str())
                .collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn has(&self, item: &str) -> bool {
        self.strings().contains(&item)
    }

    pub(crate) fn value(&self) -> Value {
        self.node.map_or(Value::Null, Node::to_value)
    }
}

impl<'a> Scope<'a> {
    pub(crate) fn new(own: Setting<'a>, inherited: impl IntoIterator<Item = Setting<'a>>) -> Self {
        Self {
            own,
            inherited: inherited.into_iter().collect(),
        }
    }

    /// The value in effect. If there is none, the key at which it would be set for all.
    pub(crate) fn get(&self, dotted: &str) -> Setting<'a> {
        let base = self.inherited.last().unwrap_or(&self.own);
        self.layers()
            .map(|layer| layer.get(dotted))
            .find(Setting::is_set)
            .unwrap_or_else(|| base.get(dotted))
    }

    pub(crate) fn layers(&self) -> impl Iterator<Item = &Setting<'a>> {
        [&self.own].into_iter().chain(&self.inherited)
    }
}
