//! Stops a change to a host's settings, or to aq's, until the user has had a say, and tells of one that got past.

use super::Hook;
use super::answer::Answer;
use super::event::{Kind, Tool};
use crate::gating::SettingsWatch;
use crate::gating::guard::{self, ToolCall};
use crate::settings::Guard;

impl Hook<'_> {
    /// The objection to a call that is about to run, if there is one.
    pub(super) fn objection(&self, tool: &Tool, bypasses_permissions: bool) -> Option<Answer> {
        let watch = Some(self.settings_watch()).filter(|watch| watch.is_on)?;
        let objection = guard::objection(&self.context, &self.settings, call_of(tool));
        // In bypass mode, some front ends answer a question themselves.
        let can_ask = self.agent.can_ask() && !bypasses_permissions;
        watch.before_call(call_of(tool), objection.as_ref().filter(|_| can_ask));
        let reason = format!("aq: {}", objection?.reason());
        Some(if can_ask {
            Answer::Ask(reason)
        } else {
            Answer::Deny(reason)
        })
    }

    /// Follows the settings through a turn. At its end there may be a line for the user.
    pub(super) fn watch_settings(&self) -> Option<String> {
        let watch = self.settings_watch();
        match &self.event.kind {
            Kind::AfterTool(tool, _) => watch.after_call(call_of(tool)),
            _ if self.event.subagent.is_some() => {}
            Kind::Prompted { .. } | Kind::Notified { .. } => watch.start_turn(),
            Kind::SessionEnded { .. } => watch.end_session(),
            // The user would not see what a hook in the background says, and the other entry runs too.
            Kind::Stopped(_) if self.stop_entry == super::StopEntry::Background => {}
            Kind::Stopped(_) => return watch.end_turn(),
            _ => {}
        }
        None
    }

    fn settings_watch(&self) -> SettingsWatch<'_> {
        SettingsWatch {
            context: &self.context,
            host: self.agent.host(),
            session: &self.event.session,
            is_on: self.is_on(Guard::Gate),
        }
    }
}

fn call_of(tool: &Tool) -> ToolCall<'_> {
    ToolCall {
        tool: &tool.name,
        input: &tool.input,
        expected_paths: &[],
    }
}
