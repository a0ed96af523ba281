//! What `aq doctor` checks, and what it says.

use anyhow::Context as _;
use aq_core::{secrets, text};
use serde::Serialize;

use crate::gating::consent;
use crate::{Context, terminal};

/// One thing that was looked at. Its text is masked and printable.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Check {
    /// `aq`, or a host as the command line names it.
    pub subject: &'static str,
    pub name: &'static str,
    pub status: Status,
    pub message: String,
    /// What to do about it.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Pass,
    Fail,
    NotChecked,
    /// aq is not in this host, and nobody said that it should be.
    NotInstalled,
}

impl Check {
    pub(crate) fn pass(name: &'static str, message: impl Into<String>) -> Self {
        Self {
            subject: "aq",
            name,
            status: Status::Pass,
            message: clean(message),
            fix: None,
        }
    }

    pub(crate) fn fail(
        name: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            status: Status::Fail,
            fix: Some(clean(fix)),
            ..Self::pass(name, message)
        }
    }

    pub(crate) fn not_checked(
        name: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            status: Status::NotChecked,
            ..Self::fail(name, message, fix)
        }
    }
}

/// Checks what aq needs in any host.
pub(crate) fn check_aq(context: &Context) -> Vec<Check> {
    vec![settings(context), state(context), git(context)]
}

fn settings(context: &Context) -> Check {
    let file = context.config_path().ok().filter(|file| file.exists());
    if let Some(named) = context.env.path("AQ_CONFIG").filter(|_| file.is_none()) {
        let message = format!(
            "AQ_CONFIG names {}, which does not exist, so the defaults apply",
            named.display()
        );
        return Check::fail(
            "settings",
            message,
            "create the file, or correct or unset AQ_CONFIG",
        );
    }
    let source = file.map_or("the defaults".to_owned(), |file| file.display().to_string());
    match context.settings() {
        Ok(settings) if !settings.enabled => Check::fail(
            "settings",
            format!("`enabled` is false in {source}, so no hook does anything"),
            "remove that line",
        ),
        Ok(settings)
            if settings
                .workspace_dir
                .as_ref()
                .is_some_and(|dir| dir.is_relative()) =>
        {
            Check::fail(
                "settings",
                format!(
                    "`workspaceDir` is a relative path in {source}, so no daily report is written"
                ),
                "make it start with `/` or `~/`",
            )
        }
        Ok(_) => Check::pass("settings", source),
        Err(error) => Check::fail("settings", terminal::describe(&error), "correct the file"),
    }
}

fn state(context: &Context) -> Check {
    let usable = context.state().and_then(|state| {
        let folder = state.create()?;
        tempfile::tempfile_in(folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(folder.display().to_string())
    });
    match usable.map(|folder| (folder, consent::recover(context))) {
        Ok((folder, Ok(None))) => Check::pass("state", folder),
        Ok((folder, Ok(Some(recovered)))) => Check::pass("state", format!("{folder}; {recovered}")),
        Ok((_, Err(error))) => Check::fail("state", error.to_string(), "run `aq gate audit`"),
        Err(error) => Check::fail(
            "state",
            terminal::describe(&error),
            "set AQ_STATE_DIR to a folder of yours",
        ),
    }
}

fn git(context: &Context) -> Check {
    match context.env.find_program("git", None) {
        Some(git) => Check::pass("git", git.display().to_string()),
        None => Check::fail(
            "git",
            "git is not on PATH, and reviews need it",
            "install git",
        ),
    }
}

fn clean(text: impl Into<String>) -> String {
    text::clip(&text::one_line(&secrets::mask(&text.into())), 1000).into_owned()
}
