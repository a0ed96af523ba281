use std::borrow::Cow;
use std::ops::Range;

use serde::Serialize;
use serde_json::{Map, Value};

use super::render::{Fragment, Style};
use super::{Document, DocumentError, Format, KeyPath, Kind, Layout, Node};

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

/// Replaces a range of the text.
pub(super) struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

type Edited = Result<Document, DocumentError>;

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

impl Splice {
    pub(super) fn insert(offset: usize, text: impl Into<String>) -> Self {
        Self {
            range: offset..offset,
            text: text.into(),
        }
    }

    pub(super) fn delete(range: Range<usize>) -> Self {
        Self {
            range,
            text: String::new(),
        }
    }
}

impl Document {
    /// The document after `edit`. Every byte outside the edited entry is kept.
    ///
    /// The new text is parsed again, and refused unless it means exactly what the edit does.
    pub fn edit(&self, edit: &Edit) -> Result<Self, DocumentError> {
        self.edit_all(std::slice::from_ref(edit))
    }

    /// The document after all of `edits`, in their order. It is faster than making them one by one.
    pub fn edit_all(&self, edits: &[Edit]) -> Result<Self, DocumentError> {
        if let Some((key, offset)) = self.duplicates.first() {
            let reason = format!("the key `{key}` occurs twice; delete one of them first");
            return Err(self.error(*offset, reason));
        }
        let refusal =
            |path: &KeyPath, reason: String| self.error(self.deepest(path.keys()).1.start, reason);
        let mut expected = self.edited_part(edits);
        for edit in edits {
            if edit.apply_to(&mut expected).is_none() {
                let path = edit.path();
                return Err(refusal(
                    path,
                    format!("a value of another type is in the way of `{path}`"),
                ));
            }
        }
        let meaning = |value| match self.format {
            Format::Toml => without_empty_tables(value),
            Format::Json5 | Format::Json => value,
        };
        match (self.rewrite_all(edits), edits.first()) {
            (Ok(edited), _)
                if edited.duplicates.is_empty()
                    && edited.has_other_parts_of(self, edits)
                    && meaning(edited.edited_part(edits)) == meaning(expected) =>
            {
                Ok(edited)
            }
            (_, first) => {
                let path = first.map(Edit::path).cloned().unwrap_or_default();
                Err(refusal(
                    &path,
                    format!("`{path}` is written in a way that aq cannot edit in place"),
                ))
            }
        }
    }

    /// The values under the top-level keys that `edits` are about. The rest of a large file need not be copied.
    fn edited_part(&self, edits: &[Edit]) -> Value {
        let Kind::Table(entries) = &self.root.kind else {
            return self.value();
        };
        let edited = entries.iter().filter(|(key, _)| is_edited(key, edits));
        edited.map(|(key, node)| (key, node.to_value())).collect()
    }

    /// Whether all but the [`edited_part`](Self::edited_part) is as in `original`.
    fn has_other_parts_of(&self, original: &Self, edits: &[Edit]) -> bool {
        let is_within = |one: &Self, other: &Self| {
            let entries = if one.root.is_table() {
                one.root.children()
            } else {
                Vec::new()
            };
            let mut untouched = entries.iter().filter(|(key, _)| !is_edited(key, edits));
            untouched.all(|(key, node)| {
                other
                    .root
                    .child(key)
                    .is_some_and(|theirs| theirs.means_the_same(node))
            })
        };
        is_within(self, original) && is_within(original, self)
    }

    /// Parsing is what costs time. Edits in separate parts of the text are therefore worked out against one
    /// parse and made together, and the text is parsed again only when an edit meets an earlier one.
    fn rewrite_all(&self, edits: &[Edit]) -> Edited {
        let mut document = Cow::Borrowed(self);
        let mut splices = Vec::new();
        let mut touched: Vec<KeyPath> = Vec::new();
        for edit in edits {
            let is_separate =
                |(part, _): &(KeyPath, _)| touched.iter().all(|other| !other.overlaps(part));
            let mut step = document.single_step(edit).filter(is_separate);
            if step.is_none() && !splices.is_empty() {
                document = Cow::Owned(document.splice(std::mem::take(&mut splices))?);
                touched.clear();
                step = document.single_step(edit);
            }
            match step {
                Some((part, more)) => {
                    touched.push(part);
                    splices.extend(more);
                }
                None => document = Cow::Owned(document.rewrite(edit)?),
            }
        }
        if splices.is_empty() {
            Ok(document.into_owned())
        } else {
            document.splice(splices)
        }
    }

    /// The splices that make `edit` within one pair of brackets, and the path of that object or list.
    fn single_step(&self, edit: &Edit) -> Option<(KeyPath, Vec<Splice>)> {
        let keys = edit.path().keys();
        let (known, node) = self.deepest(keys);
        let exists = known == keys.len();
        let (depth, container) = match exists {
            true => (known.checked_sub(1)?, self.parent(keys)?),
            false => (known, node),
        };
        if container.layout != Layout::Inline {
            return None;
        }
        let splices = match edit {
            Edit::Remove(_) if exists => self.remove_entry(container, node),
            Edit::Set(_, value) if !exists && container.is_table() => {
                self.insert_entry(container, &keys[known..], Fragment::Value(value))
            }
            Edit::Set(_, value) if exists && node.scalar().is_some_and(|old| old != value) => {
                vec![self.replace_value(node, value)]
            }
            _ => return None,
        };
        Some((keys[..depth].iter().collect(), splices))
    }

    fn replace_value(&self, node: &Node, value: &Value) -> Splice {
        let indent = self
            .starts_line(node.start)
            .then(|| self.indent(node.start));
        let text = Style::of(self, node).fragment(Fragment::Value(value), indent);
        Splice {
            range: node.span.clone(),
            text,
        }
    }

    fn rewrite(&self, edit: &Edit) -> Edited {
        let keys = edit.path().keys();
        match (edit, self.root.find(keys)) {
            (Edit::Set(path, value), _) => self.set(path, value),
            (Edit::Append(_, item), Some(list)) if list.is_list() => self.append(keys, list, item),
            (Edit::Append(path, item), _) => self.set(path, &vec![item.clone()].into()),
            (_, None) => Ok(self.clone()),
            (Edit::Remove(_), Some(_)) => self.remove(keys),
            (Edit::RemoveItem(path, item), Some(list)) => {
                let mut equal = list
                    .children()
                    .into_iter()
                    .rev()
                    .filter(|(_, other)| other.to_value() == *item);
                equal.try_fold(self.clone(), |document, (index, _)| {
                    document.remove(path.key(index).keys())
                })
            }
            (Edit::Move(_, to), Some(node)) => {
                let text = Fragment::Text {
                    text: &self.text[node.span.clone()],
                    indent: self.indent(node.start),
                };
                let (known, container) = self.deepest(to.keys());
                if self.format == Format::Toml || !container.is_table() {
                    return Ok(self.clone());
                }
                self.splice(self.insert_entry(container, &to.keys()[known..], text))?
                    .remove(keys)
            }
            (Edit::CommentOut(_), Some(node)) => match self.parent(keys) {
                Some(container) if self.format == Format::Json5 => {
                    self.splice(self.comment_out_entry(container, node))
                }
                _ => Ok(self.clone()),
            },
        }
    }

    fn set(&self, path: &KeyPath, value: &Value) -> Edited {
        let keys = path.keys();
        let (known, node) = self.deepest(keys);
        match (&node.kind, value) {
            (Kind::Table(_), _) if known < keys.len() => self.splice(match node.layout {
                Layout::Inline => self.insert_entry(node, &keys[known..], Fragment::Value(value)),
                _ => vec![self.insert_line(keys, known, value)],
            }),
            _ if known < keys.len() => {
                let nest = |inner, key: &String| Value::from_iter([(key, inner)]);
                self.set(
                    &keys[..known].iter().collect(),
                    &keys[known..].iter().rfold(value.clone(), nest),
                )
            }
            // Key by key, so that the comments inside stay.
            (Kind::Table(old), Value::Object(new)) => {
                let set = |document: Self, (key, value)| document.set(&path.key(key), value);
                let mut gone = old
                    .iter()
                    .map(|(key, _)| key)
                    .filter(|key| !new.contains_key(*key));
                let added = new.iter().try_fold(self.clone(), set)?;
                gone.try_fold(added, |document, key| document.remove(path.key(key).keys()))
            }
            _ if node.to_value() == *value => Ok(self.clone()),
            _ if node.layout != Layout::Inline && known > 0 => self.remove(keys)?.set(path, value),
            _ => self.splice(vec![self.replace_value(node, value)]),
        }
    }

    fn append(&self, keys: &[String], list: &Node, item: &Value) -> Edited {
        if list
            .children()
            .iter()
            .any(|(_, other)| other.to_value() == *item)
        {
            return Ok(self.clone());
        }
        self.splice(match list.layout {
            Layout::Inline => self.insert_entry(list, &[], Fragment::Value(item)),
            _ => vec![self.new_section(("[[", "]]"), keys, item)],
        })
    }

    fn remove(&self, keys: &[String]) -> Edited {
        match self.parent(keys).zip(self.root.find(keys)) {
            Some((container, node)) if container.layout == Layout::Inline => {
                self.splice(self.remove_entry(container, node))
            }
            Some((_, node)) => {
                let edited = self.splice(self.remove_lines(node))?;
                // A file without a final line end does not get one.
                match edited
                    .text
                    .strip_suffix(self.newline())
                    .filter(|_| !self.text.ends_with('\n'))
                {
                    Some(text) => Self::parse(text, self.format),
                    None => Ok(edited),
                }
            }
            None => Err(self.error(0, "the root cannot be removed")),
        }
    }

    fn parent(&self, keys: &[String]) -> Option<&Node> {
        self.root.find(keys.split_last()?.1)
    }

    /// How many of `keys` lead to a value, and that value.
    fn deepest(&self, keys: &[String]) -> (usize, &Node) {
        let found = |depth| Some((depth, self.root.find(&keys[..depth])?));
        (1..=keys.len())
            .map_while(found)
            .last()
            .unwrap_or((0, &self.root))
    }

    fn splice(&self, mut splices: Vec<Splice>) -> Edited {
        splices.sort_by_key(|splice| splice.range.start);
        let mut edited = String::with_capacity(self.text.len());
        let mut done = 0;
        for Splice { range, text } in splices {
            edited.extend([&self.text[done..range.start.max(done)], &text]);
            done = range.end.max(done);
        }
        edited.push_str(&self.text[done..]);
        Self::parse(edited, self.format)
    }
}

fn is_edited(top_level_key: &str, edits: &[Edit]) -> bool {
    let mut paths = edits.iter().flat_map(Edit::paths);
    paths.any(|path| {
        path.keys()
            .first()
            .is_none_or(|first| first == top_level_key)
    })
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

/// In TOML a table that was only implied by its keys goes with the last of them, as does a `[[list]]`.
fn without_empty_tables(value: Value) -> Value {
    let is_empty =
        |value: &Value| *value == Value::Object(Map::new()) || *value == Value::Array(Vec::new());
    match value {
        Value::Object(entries) => {
            let entries = entries
                .into_iter()
                .map(|(key, value)| (key, without_empty_tables(value)));
            entries.filter(|(_, value)| !is_empty(value)).collect()
        }
        other => other,
    }
}
