//! An edit, and what it means apart from any text.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{KeyPath, Node};

/// One change to a document. Making it a second time changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub enum Edit {
    /// Gives a key a value, and creates the objects on the way to it.
    Set(KeyPath, Value),
    /// Removes a key, or the item at an index.
    Remove(KeyPath),
    /// Adds an item to a list that lacks it, and creates the list.
    Append(KeyPath, Value),
    /// Removes every item of a list that equals this one.
    RemoveItem(KeyPath, Value),
    /// Moves a value, with the comments inside it, to a key that is not set. Not for TOML.
    Move(KeyPath, KeyPath),
    /// Turns a key and its value into a comment. Only for JSON5.
    CommentOut(KeyPath),
}

impl Edit {
    /// [`Edit::Set`], from anything that converts.
    pub fn set(path: impl Into<KeyPath>, value: impl Into<Value>) -> Self {
        Self::Set(path.into(), value.into())
    }

    /// The key that it changes; for a move, the old one.
    pub fn path(&self) -> &KeyPath {
        let (Self::Set(path, _)
        | Self::Remove(path)
        | Self::Append(path, _)
        | Self::RemoveItem(path, _)
        | Self::Move(path, _)
        | Self::CommentOut(path)) = self;
        path
    }

    /// Every key that it changes.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &KeyPath> {
        [self.path()]
            .into_iter()
            .chain(if let Self::Move(_, to) = self {
                Some(to)
            } else {
                None
            })
    }

    /// The same edit, for the file that is included `depth` keys down.
    pub(crate) fn below(&self, depth: usize) -> Self {
        let cut = |path: &KeyPath| path.keys().iter().skip(depth).collect();
        match self {
            Self::Set(path, value) => Self::Set(cut(path), value.clone()),
            Self::Remove(path) => Self::Remove(cut(path)),
            Self::Append(path, item) => Self::Append(cut(path), item.clone()),
            Self::RemoveItem(path, item) => Self::RemoveItem(cut(path), item.clone()),
            Self::Move(from, to) => Self::Move(cut(from), cut(to)),
            Self::CommentOut(path) => Self::CommentOut(cut(path)),
        }
    }

    /// Whether `root` already is as the edit would leave it.
    pub(crate) fn is_made_in(&self, root: &Node) -> bool {
        let present = root.find(self.path().keys()).map(Node::to_value);
        match (self, present) {
            (Self::Set(_, value), Some(present)) => present == *value,
            (Self::Append(_, item), Some(Value::Array(items))) => items.contains(item),
            (Self::RemoveItem(_, item), Some(Value::Array(items))) => !items.contains(item),
            (Self::Set(..) | Self::Append(..), _) => false,
            (_, present) => present.is_none(),
        }
    }

    /// What the edit means, apart from any text. `None` if `root` has no place for it.
    pub(crate) fn apply_to(&self, root: &mut Value) -> Option<()> {
        match self {
            Self::Set(path, value) => *slot(root, path.keys())? = value.clone(),
            Self::Remove(path) | Self::CommentOut(path) => drop(take(root, path.keys())),
            Self::Append(path, item) => match slot(root, path.keys())? {
                Value::Array(items) if items.contains(item) => {}
                Value::Array(items) => items.push(item.clone()),
                unset @ Value::Null => *unset = vec![item.clone()].into(),
                _ => return None,
            },
            Self::RemoveItem(path, item) => {
                if let Some(items) = existing(root, path.keys()) {
                    items.as_array_mut()?.retain(|other| other != item);
                }
            }
            Self::Move(from, to) => {
                if let Some(value) = take(root, from.keys()) {
                    *slot(root, to.keys()).filter(|slot| slot.is_null())? = value;
                }
            }
        }
        Some(())
    }
}

fn existing<'a>(root: &'a mut Value, keys: &[String]) -> Option<&'a mut Value> {
    keys.iter().try_fold(root, |value, key| match value {
        Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
        other => other.get_mut(key),
    })
}

/// The value at `keys`, which is created as null.
fn slot<'a>(root: &'a mut Value, keys: &[String]) -> Option<&'a mut Value> {
    keys.iter().try_fold(root, |value, key| {
        if value.is_null() {
            *value = Map::new().into();
        }
        match value {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            other => Some(other.as_object_mut()?.entry(key).or_insert(Value::Null)),
        }
    })
}

fn take(root: &mut Value, keys: &[String]) -> Option<Value> {
    let (key, parent) = keys.split_last()?;
    match existing(root, parent)? {
        Value::Array(items) => key
            .parse()
            .ok()
            .filter(|&index| index < items.len())
            .map(|index| items.remove(index)),
        other => other.as_object_mut()?.shift_remove(key),
    }
}
