//! Compares the guarded files at the end of a turn with its start, and tells the user what changed without a yes.
//!
//! A call that the user was asked about gets a watch of its own, from before it to after it. What it changed becomes
//! a backup, and the turn's watch leaves out whatever has a backup.

use aq_core::text::{clip, count};
use optimizer_gate::{Host, Noticed, Target, Watch};
use serde_json::json;

use super::guard::{GuardedFiles, Objection, ToolCall};
use super::{GateError, consent};
use crate::Context;
use crate::history::Run;
use crate::settings::Guard;

/// How many changes the line for the user names. `aq log` has them all.
const MAX_NAMED: usize = 5;

/// The settings, as one of a host's sessions may change them.
pub(crate) struct SettingsWatch<'a> {
    pub context: &'a Context,
    pub host: Host,
    pub session: &'a str,
    /// Whether the gate is on. A turn that began with it is compared even if something has switched it off since.
    pub is_on: bool,
}

impl SettingsWatch<'_> {
    pub(crate) fn start_turn(&self) {
        self.attempt(|| {
            let watch = self.of_turn()?;
            // A turn that was interrupted has no end, so its changes are told at the end of this one.
            if !watch.is_running() {
                watch.start(&self.target(), &GuardedFiles::new(self.context).to_watch())?;
            }
            Ok(())
        });
    }

    /// `asked` is the objection about which the user is asked. The call then runs only with their yes.
    pub(crate) fn before_call(&self, call: ToolCall<'_>, asked: Option<&Objection>) {
        self.attempt(|| {
            if let Some(objection) = asked {
                self.of_call(call)?
                    .start(&self.target(), &objection.paths)?;
            }
            if call.command().is_some() {
                self.of_turn()?.before_command()?;
            }
            Ok(())
        });
    }

    pub(crate) fn after_call(&self, call: ToolCall<'_>) {
        self.attempt(|| {
            let watch = self.of_call(call)?;
            if watch.is_running() {
                watch.finish(&format!(
                    "A call of {} that the user allowed",
                    clip(call.tool, 40)
                ))?;
                watch.forget();
            }
            Ok(self.of_turn()?.after_call(call.tool, call.command())?)
        });
    }

    /// The line for the user, if there is anything to tell.
    pub(crate) fn end_turn(&self) -> Option<String> {
        if !self.is_on && !self.of_turn().is_ok_and(|watch| watch.is_running()) {
            return None;
        }
        let finish = || -> Result<_, GateError> {
            Ok(self
                .of_turn()?
                .finish("A change without a yes, during an agent's turn")?)
        };
        match finish() {
            Ok(noticed) => noticed.map(|noticed| self.tell(&noticed)),
            Err(error) => Some(format!(
                "aq: the settings were not compared with the start of the turn: {error}"
            )),
        }
    }

    /// Removes the session's copies of the settings, unless its last turn is still to be compared.
    pub(crate) fn end_session(&self) {
        if let Some(watch) = self.of_turn().ok().filter(|watch| !watch.is_running()) {
            watch.forget();
        }
    }

    fn tell(&self, noticed: &Noticed) -> String {
        let files: Vec<_> = noticed
            .files
            .iter()
            .map(|file| file.to_string_lossy())
            .collect();
        let summary = format!(
            "{} changed during this turn without a yes",
            files.join(", ")
        );
        let changes: Vec<String> = noticed.changes.iter().map(ToString::to_string).collect();
        let undo = match &noticed.backup_id {
            Some(id) => {
                format!("If you did not want that, `aq gate rollback --to {id}` undoes it.")
            }
            None => "aq cannot read what is there now.".to_owned(),
        };
        let mut run = Run::new(Guard::Gate, &self.context.cwd, "unapproved", &summary);
        run.text = format!("{summary}\n\n{}\n\n{undo}\n", changes.join("\n"));
        run.detail = json!(noticed);
        run.record(self.context);

        let mut named: Vec<_> = changes
            .iter()
            .take(MAX_NAMED)
            .map(|change| clip(change, 200).into_owned())
            .collect();
        if changes.len() > MAX_NAMED {
            named.push(format!(
                "and {}",
                count(changes.len() - MAX_NAMED, "more change")
            ));
        }
        if named.is_empty() {
            format!("aq: {summary}. {undo}")
        } else {
            format!("aq: {summary} ({}). {undo}", named.join("; "))
        }
    }

    /// A step that fails must not hold up the agent. State that cannot be used is told at the turn's end.
    fn attempt(&self, step: impl FnOnce() -> Result<(), GateError>) {
        if self.is_on
            && let Err(error) = step()
        {
            tracing::debug!(%error, "the settings are not watched");
        }
    }

    fn of_turn(&self) -> Result<Watch, GateError> {
        Ok(consent::open(self.context)?.watch(&format!("{} {}", self.host.slug(), self.session)))
    }

    fn of_call(&self, call: ToolCall<'_>) -> Result<Watch, GateError> {
        let subject = call
            .text(&["command", "cmd", "file_path", "path", "input"])
            .unwrap_or_default();
        Ok(
            consent::open(self.context)?.watch(&aq_core::digest([
                self.session,
                call.tool,
                subject,
            ])),
        )
    }

    fn target(&self) -> Target {
        Target::new(self.host, &self.context.cwd)
    }
}
