//! The edits that aq made to OpenClaw's config, kept so that it can take back these and no others.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::Config;
use crate::setup::Changes;

/// Its name in the plugin's folder, with which it is backed up and rolled back.
pub(super) const FILE_NAME: &str = "installed.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct AddedKeys {
    version: u32,
    pub edits: Vec<Edit>,
}

/// One edit, at a dotted path.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Edit {
    /// `before` is null if there was no such key.
    Set {
        path: String,
        value: Value,
        before: Value,
    },
    Add {
        path: String,
        item: String,
    },
}

impl AddedKeys {
    pub(super) fn new(edits: Vec<Edit>) -> Self {
        Self {
            version: VERSION,
            edits,
        }
    }

    pub(super) fn read(changes: &mut Changes, file: &Path) -> Result<Option<Self>> {
        let Some(bytes) = changes.bytes(file)? else {
            return Ok(None);
        };
        let damaged = || {
            format!(
                "{} is damaged; move it away to start afresh",
                file.display()
            )
        };
        let added: Value = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(
            added["version"] == VERSION,
            "{} is of a version that this aq cannot read; upgrade aq",
            file.display()
        );
        serde_json::from_value(added).with_context(damaged)
    }

    /// `config` without these edits, but with all that the user has changed since.
    pub(super) fn subtract_from(&self, mut config: Config) -> Config {
        for edit in &self.edits {
            let is_in_force = edit.is_in(&config);
            match (edit, slot(&mut config, edit.path())) {
                (Edit::Set { before, .. }, slot) if is_in_force => *slot = before.clone(),
                (Edit::Add { item, .. }, slot @ Value::Array(_)) => {
                    let others: Vec<Value> = slot
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter(|other| *other != item)
                        .cloned()
                        .collect();
                    *slot = if others.is_empty() {
                        Value::Null
                    } else {
                        others.into()
                    };
                }
                _ => {}
            }
        }
        config
    }
}

impl Edit {
    pub(super) fn path(&self) -> &str {
        let (Self::Set { path, .. } | Self::Add { path, .. }) = self;
        path
    }

    /// Makes it in memory.
    pub(super) fn preview(&self, config: &mut Config) {
        match (self, slot(config, self.path())) {
            (Self::Set { value, .. }, slot) => *slot = value.clone(),
            (Self::Add { item, .. }, Value::Array(items)) => items.push(item.clone().into()),
            (Self::Add { item, .. }, slot) => *slot = vec![item.clone()].into(),
        }
    }

    pub(super) fn make(&self, changes: &mut Changes, file: &Path) -> Result<()> {
        match self {
            Self::Set { path, value, .. } => changes.set(file, &**path, value.clone()),
            Self::Add { path, item } => changes.append(file, &**path, &**item),
        }
    }

    /// Takes it back, unless the user has since put something of their own in its place.
    pub(super) fn take_back(&self, changes: &mut Changes, file: &Path) -> Result<()> {
        let config = Config(changes.value(file)?);
        match self {
            _ if !self.is_in(&config) => Ok(()),
            // To the host, an empty allow-list allows everything.
            Self::Add { path, .. } if path.ends_with(".allow") && config.list(path).len() == 1 => {
                Ok(())
            }
            Self::Set {
                path,
                before: Value::Null,
                ..
            } => changes.remove(file, &**path),
            Self::Set { path, before, .. } => changes.set(file, &**path, before.clone()),
            Self::Add { path, item } => changes.remove_item(file, &**path, &**item),
        }
    }

    fn is_in(&self, config: &Config) -> bool {
        match self {
            Self::Set { path, value, .. } => config.get(path) == value,
            Self::Add { path, item } => config.list(path).contains(&&**item),
        }
    }
}

/// The place at a dotted path. What is in the way and no object gives way, which the real edit then refuses.
fn slot<'a>(config: &'a mut Config, path: &str) -> &'a mut Value {
    path.split('.').fold(&mut config.0, |value, key| {
        if !value.is_object() {
            *value = Value::Null;
        }
        &mut value[key]
    })
}
