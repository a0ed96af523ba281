//! Stops an edit of a host's settings, or of aq's, until the user has had a say.

use aq_core::turn::ToolUse;

use super::Hook;
use super::answer::Answer;
use super::event::Tool;
use crate::hosts::edit_guard;
use crate::settings::Guard;

/// The hosts' own edit tools, which are watched whatever `mutatingTools` lists.
const EDIT_TOOLS: [&str; 3] = ["edit", "write", "apply_patch"];

impl Hook<'_> {
    /// The objection to a call that is about to run, if there is one.
    pub(super) fn objection(&self, tool: &Tool, bypasses_permissions: bool) -> Option<Answer> {
        if !self.is_on(Guard::Gate) {
            return None;
        }
        let edit_tools = [
            &EDIT_TOOLS.map(String::from)[..],
            &self.settings.mutating_tools,
        ]
        .concat();
        let ToolUse::Edits(paths) = ToolUse::of(&tool.name, &tool.input, &edit_tools) else {
            return None;
        };
        let reason = paths.iter().find_map(|path| {
            edit_guard::guarded(&self.context, &self.context.cwd, path)
                .map(|guarded| guarded.reason(path))
        })?;
        let reason = format!("aq: {reason}");
        // In bypass mode, some front ends answer a question themselves.
        let can_ask = self.agent.can_ask() && !bypasses_permissions;
        Some(if can_ask {
            Answer::Ask(reason)
        } else {
            Answer::Deny(reason)
        })
    }
}
