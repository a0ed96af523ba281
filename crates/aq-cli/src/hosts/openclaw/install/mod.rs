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
    let HostFiles {
        config: file,
        plugin,
    } = HostFiles::of(installation)?;
    let earlier = AddedKeys::read(changes, &plugin.join(added::FILE_NAME))?
        .unwrap_or(AddedKeys::new(Vec::new()));
    let without_aq = earlier.subtract_from(Config(changes.value(&file)?));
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
        edit.take_back(changes, &file)?;
    }
    for edit in &needs.edits {
        edit.make(changes, &file)?;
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
    let HostFiles {
        config: file,
        plugin,
    } = HostFiles::of(installation)?;
    let has_entry = |changes: &mut Changes| {
        anyhow::Ok(
            !Config(changes.value(&file)?)
                .get("plugins.entries.aq")
                .is_null(),
        )
    };
    match AddedKeys::read(changes, &plugin.join(added::FILE_NAME))? {
        Some(added) => {
            for edit in added.edits.iter().rev() {
                edit.take_back(changes, &file)?;
            }
            if has_entry(changes)? {
                changes.note("What you set yourself in plugins.entries.aq is still there.");
            }
            changes.note("Restart the gateway (`openclaw gateway restart`) to unload the plugin.");
        }
        // The folder was removed by hand, and with it the record of which other keys were aq's.
        None if !Config(changes.value(&file)?)
            .get("plugins.entries.aq.config.aqPath")
            .is_null() =>
        {
            changes.remove(&file, "plugins.entries.aq")?;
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

pub(in crate::hosts) fn is_installed(context: &crate::Context) -> bool {
    let state = Host::OpenClaw.folder(&context.env);
    state.is_some_and(|state| {
        context
            .cwd
            .join(state)
            .join(PLUGIN_FOLDER)
            .join(added::FILE_NAME)
            .exists()
    })
}

impl HostFiles {
    fn of(installation: &Installation<'_>) -> Result<Self> {
        let env = &installation.context.env;
        let places = installation
            .target
            .files(env)
            .pop()
            .zip(Host::OpenClaw.folder(env));
        let (config, state) = places.context("HOME is not set; set it, or OPENCLAW_STATE_DIR")?;
        Ok(Self {
            config,
            plugin: installation.context.cwd.join(state).join(PLUGIN_FOLDER),
        })
    }
}
