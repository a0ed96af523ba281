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
