//! Makes an edit in a document's text, and checks that the result means what the edit does.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::{Map, Value};

use super::render::{Fragment, Style};
use super::{Document, DocumentError, Edit, Format, KeyPath, Kind, Layout, Node};

/// Replaces a range of the text.
pub(super) struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

type Edited = Result<Document, DocumentError>;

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
        let paths: Vec<&[String]> = edits
            .iter()
            .flat_map(Edit::paths)
            .map(KeyPath::keys)
            .collect();
        let mut expected = edited_part(&self.root, &paths);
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
                    && is_rest_in(&self.root, Some(&edited.root), &paths)
                    && is_rest_in(&edited.root, Some(&self.root), &paths)
                    && meaning(edited_part(&edited.root, &paths)) == meaning(expected) =>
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

/// The values that `paths` lead to, in the tables on the way. The rest of a large file need not be copied.
fn edited_part(node: &Node, paths: &[&[String]]) -> Value {
    match &node.kind {
        Kind::Table(entries) if paths.iter().all(|path| !path.is_empty()) => {
            let parts = entries.iter().filter_map(|(key, child)| {
                let below = paths_below(key, paths);
                (!below.is_empty()).then(|| (key, edited_part(child, &below)))
            });
            parts.collect()
        }
        _ => node.to_value(),
    }
}

/// Whether all of `node` that is not in its [`edited_part`] is in `other` too.
fn is_rest_in(node: &Node, other: Option<&Node>, paths: &[&[String]]) -> bool {
    match &node.kind {
        Kind::Table(entries) if paths.iter().all(|path| !path.is_empty()) => {
            entries.iter().all(|(key, child)| {
                let theirs = other.and_then(|other| other.child(key));
                match &paths_below(key, paths)[..] {
                    [] => theirs.is_some_and(|theirs| theirs.means_the_same(child)),
                    below => is_rest_in(child, theirs, below),
                }
            })
        }
        _ => true,
    }
}

fn paths_below<'a>(key: &str, paths: &[&'a [String]]) -> Vec<&'a [String]> {
    let split = paths.iter().filter_map(|path| path.split_first());
    split
        .filter(|(first, _)| *first == key)
        .map(|(_, rest)| rest)
        .collect()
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
