//! aq in OpenClaw: a plugin in the host's state folder, and its entry in the config.

mod advice;
mod config;
mod doctor;
mod ledger;
mod needs;
mod plugin;
mod witness;

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use optimizer_gate::Host;

use self::config::Config;
pub(super) use self::doctor::doctor;
use self::ledger::Ledger;
use self::needs::Needs;
use super::{Changes, Job};
use crate::hosts::openclaw::HELPER;

/// Where the host keeps what aq changes.
struct Places {
    config: PathBuf,
    plugin: PathBuf,
}

pub(super) fn install(job: &Job<'_>, changes: &mut Changes) -> Result<()> {
    let Places {
        config: file,
        plugin,
    } = Places::of(job)?;
    let earlier =
        Ledger::read(changes, &plugin.join(ledger::FILE_NAME))?.unwrap_or(Ledger::new(Vec::new()));
    let without_aq = earlier.subtract_from(Config(changes.value(&file)?));
    let needs = Needs::of(job.context, without_aq, &job.program, job.only.as_deref())?;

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
    for line in advice::after_install(job.context, &needs) {
        changes.note(line);
    }
    let ledger = serde_json::to_string_pretty(&Ledger::new(needs.edits))?;
    changes.write(&plugin.join(ledger::FILE_NAME), &(ledger + "\n"))
}

pub(super) fn uninstall(job: &Job<'_>, changes: &mut Changes) -> Result<()> {
    let Places {
        config: file,
        plugin,
    } = Places::of(job)?;
    let has_entry = |changes: &mut Changes| {
        anyhow::Ok(
            !Config(changes.value(&file)?)
                .get("plugins.entries.aq")
                .is_null(),
        )
    };
    match Ledger::read(changes, &plugin.join(ledger::FILE_NAME))? {
        Some(ledger) => {
            for edit in ledger.edits.iter().rev() {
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
        .chain([HELPER, ledger::FILE_NAME]);
    names.try_for_each(|name| changes.delete(&plugin.join(name)))
}

impl Places {
    fn of(job: &Job<'_>) -> Result<Self> {
        let env = &job.context.env;
        let places = job.target.files(env).pop().zip(Host::OpenClaw.folder(env));
        let (config, state) = places.context("HOME is not set; set it, or OPENCLAW_STATE_DIR")?;
        Ok(Self {
            config,
            plugin: job.context.cwd.join(state).join("extensions/aq"),
        })
    }
}
