//! What a change does, fit to show: line by line, and key by key.

mod keys;
mod lines;

use std::sync::Arc;

use aq_core::os::Host;
use aq_core::text;
use serde_json::Value;

pub use self::keys::KeyChange;
pub(crate) use self::keys::{Difference, differences};
pub use self::lines::FileDiff;
use crate::document::{Document, Format, KeyPath};
use crate::error::shown;
use crate::files::{Content, FileChange, Files};
use crate::redact::{MAX_VALUE_CHARS, Redactor};

/// Both views of a change.
#[derive(Default)]
pub(crate) struct Preview {
    pub files: Vec<FileDiff>,
    pub keys: Vec<KeyChange>,
    /// Whether something changes that `keys` do not show, such as a comment or a file that is no config.
    pub has_other_changes: bool,
}

/// One side of a file's change.
enum Side {
    Absent,
    Config(Document),
    Text(String),
}

impl Side {
    fn read(content: Option<&Content>, format: Format) -> Self {
        let Some(content) = content else {
            return Self::Absent;
        };
        let text = text::decode(&content.bytes);
        match Document::parse(&*text, format) {
            Ok(document) => Self::Config(document),
            Err(_) => Self::Text(text.into_owned()),
        }
    }

    fn document(&self) -> Option<&Document> {
        match self {
            Self::Config(document) => Some(document),
            Self::Absent | Self::Text(_) => None,
        }
    }

    fn text(&self) -> &str {
        match self {
            Self::Absent => "",
            Self::Config(document) => document.text(),
            Self::Text(text) => text,
        }
    }

    fn into_text(self) -> String {
        match self {
            Self::Absent => String::new(),
            Self::Config(document) => document.into_text(),
            Self::Text(text) => text,
        }
    }

    /// Whether its keys say all that is in it.
    fn is_told_by_keys(&self) -> bool {
        match self {
            Self::Absent => true,
            Self::Config(document) => document.duplicates.is_empty(),
            Self::Text(text) => text.trim().is_empty(),
        }
    }
}

impl Preview {
    /// The changes in `files`. The secrets of all of them are masked, also of those that stay as they are.
    pub(crate) fn of(files: &Files, host: Host, mut redactor: Redactor) -> Self {
        let _span = tracing::debug_span!("preview").entered();
        let mut changed = Vec::new();
        for file in files.iter() {
            let shared = shared_start(file);
            let mut read = |content: &Option<Content>| {
                let mut side = Side::read(content.as_ref(), Format::of(host, &file.path));
                match side.document() {
                    Some(document) => redactor.learn(document),
                    None => redactor.learn_text(side.text()),
                }
                // What both sides start with has no change in it, and in a large file takes most of the memory.
                if let Side::Config(document) = &mut side {
                    Arc::make_mut(&mut document.root).blank_before(shared);
                }
                side
            };
            let before = read(&file.before);
            if file.is_changed() {
                changed.push((file, before, read(&file.after)));
            }
        }
        let mut preview = Self::default();
        for (file, before, after) in changed {
            preview.add_keys(file, &before, &after, host, &redactor);
            // The trees of a large file go before its masked copies are made.
            let texts = [before, after].map(Side::into_text);
            preview.files.push(lines::file_diff(
                file,
                texts.each_ref().map(String::as_str),
                &redactor,
            ));
        }
        preview
    }

    fn add_keys(
        &mut self,
        file: &FileChange,
        before: &Side,
        after: &Side,
        host: Host,
        redactor: &Redactor,
    ) {
        let change = |key: String, old, new| KeyChange {
            file: shown(&file.real),
            key,
            old,
            new,
            undoes_later_edit: false,
            path: KeyPath::default(),
        };
        if let (Some(old), Some(new)) = (&file.before, &file.after)
            && old.mode != new.mode
        {
            let [old, new] = [old, new].map(|content| Some(format!("{:04o}", content.mode)));
            self.keys
                .push(change("file permissions".to_owned(), old, new));
        }
        if !before.is_told_by_keys() || !after.is_told_by_keys() {
            self.has_other_changes = true;
            return;
        }
        let before = before.document();
        let after = after.document();
        self.has_other_changes |= before.is_some_and(|before| keys::loses_comments(before, after));

        let later_edits = match &file.last_written {
            Some(written) => {
                let written = Side::read(Some(written), Format::of(host, &file.path));
                differences(written.document(), before)
            }
            None => Vec::new(),
        };
        for difference in differences(before, after) {
            let Difference {
                path,
                is_item,
                old,
                new,
            } = &difference;
            self.has_other_changes |= old.iter().chain(new).any(is_cut_short);
            let show = |value: &Value| redactor.value(path.name(), value).to_string();
            let key = redactor.line(&path.to_string(), MAX_VALUE_CHARS)
                + if *is_item { "[]" } else { "" };
            self.keys.push(KeyChange {
                undoes_later_edit: later_edits.iter().any(|edit| undoes(&difference, edit)),
                path: path.clone(),
                ..change(key, old.as_ref().map(show), new.as_ref().map(show))
            });
        }
    }
}

/// How many bytes of text both sides of a change start with. A rollback has a third side, and so counts none.
fn shared_start(file: &FileChange) -> usize {
    let (Some(before), Some(after), None) = (&file.before, &file.after, &file.last_written) else {
        return 0;
    };
    let [before, after] = [before, after].map(|content| text::decode(&content.bytes));
    before
        .bytes()
        .zip(after.bytes())
        .take_while(|(old, new)| old == new)
        .count()
}

fn undoes(change: &Difference, edit: &Difference) -> bool {
    let is_about_other_item =
        change.is_item && edit.is_item && (change.old != edit.new || change.new != edit.old);
    change.path.overlaps(&edit.path) && !is_about_other_item
}

/// Whether showing `value` leaves out a part of it.
fn is_cut_short(value: &Value) -> bool {
    match value {
        Value::String(text) => text.chars().count() > MAX_VALUE_CHARS,
        Value::Array(items) => items.iter().any(is_cut_short),
        Value::Object(entries) => entries.values().any(is_cut_short),
        _ => false,
    }
}
