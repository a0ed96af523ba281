//! aq in OpenClaw: a plugin in the host's state folder, and its entry in the config.

mod added;
mod advice;
mod cli;
mod config;
mod doctor;
mod needs;
mod plugin;

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use optimizer_gate::Host;

use self::added::AddedKeys;
use self::config::Config;
pub(in crate::hosts) use self::doctor::doctor;
use self::needs::Needs;
use crate::Context;
use crate::hosts::openclaw::hook::HELPER;
use crate::setup::{Changes, Installation};

/// Where the plugin goes, in the host's state folder.
const PLUGIN_FOLDER: &str = "extensions/aq";

/// Where the host keeps what aq changes.
struct HostFiles {
    config: PathBuf,
    plugin: PathBuf,
}

pub(in crate::hosts) fn install(
    installation: &Installation<'_>,
    changes: &mut Changes,
) -> Result<()> {
    let HostFiles { config, plugin } = HostFiles::of(installation)?;
    let earlier = AddedKeys::read(changes, &plugin.join(added::FILE_NAME))?
        .unwrap_or(AddedKeys::new(Vec::new()));
    let without_aq = earlier.subtract_from(Config(changes.value(&config)?));
    let needs = Needs::of(
        installation.context,
        without_aq,
        &installation.program,
        installation.only.as_deref(),
    )?;

    for edit in earlier
        .edits
        .iter()
        .rev()
        .filter(|edit| !needs.edits.contains(edit))
    {
        edit.take_back(changes, &config)?;
    }
    for edit in &needs.edits {
        edit.make(changes, &config)?;
    }
    for (name, text) in plugin::files() {
        changes.write(&plugin.join(name), &text)?;
    }
    if needs.wants_helper() {
        changes.copy_program(&plugin.join(HELPER))?;
    } else {
        changes.delete(&plugin.join(HELPER))?;
    }
    for line in advice::after_install(installation.context, &needs) {
        changes.note(line);
    }
    let added = serde_json::to_string_pretty(&AddedKeys::new(needs.edits))?;
    changes.write(&plugin.join(added::FILE_NAME), &(added + "\n"))
}

pub(in crate::hosts) fn uninstall(
    installation: &Installation<'_>,
    changes: &mut Changes,
) -> Result<()> {
    let HostFiles { config, plugin } = HostFiles::of(installation)?;
    let has_key = |changes: &mut Changes, key: &str| {
        anyhow::Ok(!Config(changes.value(&config)?).get(key).is_null())
    };
    match AddedKeys::read(changes, &plugin.join(added::FILE_NAME))? {
        Some(added) => {
            for edit in added.edits.iter().rev() {
                edit.take_back(changes, &config)?;
            }
            if has_key(changes, "plugins.entries.aq")? {
                changes.note("What you set yourself in plugins.entries.aq is still there.");
            }
            changes.note("Restart the gateway (`openclaw gateway restart`) to unload the plugin.");
        }
        // The folder was removed by hand, and with it the record of which other keys were aq's.
        None if has_key(changes, "plugins.entries.aq.config.aqPath")? => {
            changes.remove(&config, "plugins.entries.aq")?;
            changes.note(
                "aq's record of its edits is gone, so plugins.allow and tools may still name it.",
            );
        }
        None => {}
    }
    let mut names = plugin::files()
        .map(|(name, _)| name)
        .chain([HELPER, added::FILE_NAME]);
    names.try_for_each(|name| changes.delete(&plugin.join(name)))
}

pub(in crate::hosts) fn is_installed(context: &Context) -> bool {
    plugin_folder(context).is_some_and(|plugin| plugin.join(added::FILE_NAME).exists())
}

fn plugin_folder(context: &Context) -> Option<PathBuf> {
    let state = Host::OpenClaw.folder(&context.env)?;
    Some(context.cwd.join(state).join(PLUGIN_FOLDER))
}

impl HostFiles {
    fn of(installation: &Installation<'_>) -> Result<Self> {
        let context = installation.context;
        let config = installation.target.files(&context.env).pop();
        let places = config.zip(plugin_folder(context));
        let (config, plugin) = places.context("HOME is not set; set it, or OPENCLAW_STATE_DIR")?;
        Ok(Self { config, plugin })
    }
}
