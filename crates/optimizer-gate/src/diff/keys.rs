//! What a change does to a config's values, as `key: old → new`.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use crate::document::{Document, KeyPath, Kind, Node};

/// Parts of the names of keys that decide who reaches the agent and what it may do.
#[rustfmt::skip]
const SENSITIVE: [&str; 22] = [
    "allow", "approval", "auth", "bind", "command", "dangerous", "deny", "elevated", "env", "exec", "hook",
    "mcp", "network", "password", "permission", "plugin", "policy", "sandbox", "tailscale", "token", "url",
    "workspaceonly",
];

/// One value that a change adds, replaces or removes. All of its text is masked and printable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct KeyChange {
    /// The file that holds it.
    pub file: PathBuf,
    /// The key, with dots. `[]` at its end stands for one item of a list.
    pub key: String,
    /// The value before, as JSON, if there was one.
    pub old: Option<String>,
    /// The value afterwards, as JSON, if there is one.
    pub new: Option<String>,
    /// Whether a rollback takes back an edit that was made after the change that it undoes.
    pub undoes_later_edit: bool,
    #[serde(skip)]
    pub(crate) path: KeyPath,
}

/// A difference between two documents. Its values are not masked.
#[derive(Clone, PartialEq)]
pub(crate) struct Difference {
    pub path: KeyPath,
    /// Whether the values are items of the list at `path`.
    pub is_item: bool,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl KeyChange {
    pub(crate) fn is_sensitive(&self) -> bool {
        let key = self.key.to_lowercase();
        SENSITIVE.iter().any(|part| key.contains(part))
    }
}

impl fmt::Display for KeyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let old = self.old.as_deref().unwrap_or("(none)");
        let new = self.new.as_deref().unwrap_or("(none)");
        write!(f, "{}: {old} → {new}", self.key)?;
        if self.undoes_later_edit {
            f.write_str(" (undoes a later edit)")?;
        }
        Ok(())
    }
}

/// The values that differ, down to single keys and items. `None` is a file that does not exist.
pub(crate) fn differences(before: Option<&Document>, after: Option<&Document>) -> Vec<Difference> {
    let mut found = Vec::new();
    let old = before.map(|document| &*document.root);
    let new = after.map(|document| &*document.root);
    compare(&mut Vec::new(), old, new, &mut found);
    found
}

fn compare(
    keys: &mut Vec<String>,
    old: Option<&Node>,
    new: Option<&Node>,
    found: &mut Vec<Difference>,
) {
    if old
        .zip(new)
        .is_some_and(|(old, new)| old.means_the_same(new))
    {
        return;
    }
    let known_before = found.len();
    let all_are = |kind: fn(&Node) -> bool| old.into_iter().chain(new).all(kind);
    if all_are(Node::is_table) {
        let mut seen = HashSet::new();
        for (key, _) in old.into_iter().chain(new).flat_map(Node::children) {
            if seen.insert(key.clone()) {
                let old = old.and_then(|table| table.child(&key));
                let new = new.and_then(|table| table.child(&key));
                keys.push(key);
                compare(keys, old, new, found);
                keys.pop();
            }
        }
        if old.is_some() && new.is_some() || keys.is_empty() {
            return;
        }
    }
    if found.len() > known_before {
        return;
    }
    let old_value = old.map(Node::to_value);
    let new_value = new.map(Node::to_value);
    if old_value == new_value {
        return;
    }
    let path: KeyPath = keys.iter().collect();
    if all_are(Node::is_list) {
        found.extend(changed_items(&path, old_value.as_ref(), new_value.as_ref()));
    }
    // What is left is a plain value, an empty object or list, or a list in another order.
    if found.len() == known_before {
        found.push(Difference {
            path,
            is_item: false,
            old: old_value,
            new: new_value,
        });
    }
}

/// The items that only one of two lists has. It gives none if the others have changed places, since order can matter.
fn changed_items(path: &KeyPath, old: Option<&Value>, new: Option<&Value>) -> Vec<Difference> {
    let [old, new] = [old, new].map(|list| {
        list.and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice)
    });
    let in_old: HashSet<&Value> = old.iter().collect();
    let in_new: HashSet<&Value> = new.iter().collect();
    let (kept, removed): (Vec<_>, Vec<_>) = old.iter().partition(|item| in_new.contains(item));
    let (still_there, added): (Vec<_>, Vec<_>) = new.iter().partition(|item| in_old.contains(item));
    if kept != still_there {
        return Vec::new();
    }
    let item = |old: Option<&Value>, new: Option<&Value>| Difference {
        path: path.clone(),
        is_item: true,
        old: old.cloned(),
        new: new.cloned(),
    };
    let removed = removed.into_iter().map(|value| item(Some(value), None));
    let added = added.into_iter().map(|value| item(None, Some(value)));
    removed.chain(added).collect()
}

/// Whether a comment of `before` has a word that `after` has in no comment and no key.
pub(super) fn loses_comments(before: &Document, after: Option<&Document>) -> bool {
    let (mut lost, keys) = words_outside_values(before);
    lost.retain(|word| !keys.contains(word));
    let kept = after
        .map(|after| words_outside_values(after).0)
        .unwrap_or_default();
    !lost.is_subset(&kept)
}

/// The words of a document's comments and keys together, and the words of its keys alone.
fn words_outside_values(document: &Document) -> (BTreeSet<String>, BTreeSet<String>) {
    let mut values = Vec::new();
    let mut keys = BTreeSet::new();
    let mut open = vec![&*document.root];
    while let Some(node) = open.pop() {
        if let Kind::Scalar(_) = node.kind {
            values.push(node.span.clone());
        }
        for (key, child) in node.children() {
            if node.is_table() {
                keys.extend(words(&key));
            }
            open.push(child);
        }
    }
    values.sort_by_key(|span| span.start);
    let text = document.text();
    let mut outside = BTreeSet::new();
    let mut start = 0;
    for span in values {
        outside.extend(words(text.get(start..span.start).unwrap_or_default()));
        start = span.end;
    }
    outside.extend(words(&text[start..]));
    (outside, keys)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
}
