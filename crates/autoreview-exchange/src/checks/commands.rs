//! The commands that the rules say must pass.

use std::path::Path;
use std::time::Duration;

use aq_core::finding::{Category, Finding, Priority, Source};
pub use aq_core::machine::CheckStatus;
use aq_core::os::{Env, Process, ProcessError};
use aq_core::rules::Check;
use aq_core::secrets::Masker;
use aq_core::text;
use serde::{Deserialize, Serialize};

use crate::change::anchor::Anchor;
use crate::change::{Change, Skip};

/// How much of the end of a failing command's output is kept.
const OUTPUT_TAIL: usize = 8 * 1024;

/// What became of one of the rules' `checks`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRun {
    /// The command.
    pub run: String,
    /// How it ended.
    pub status: CheckStatus,
    /// The end of what it printed if it failed, masked; or why it did not run.
    pub output: String,
}

impl Change {
    /// The rules' `checks` whose `paths` this change touches.
    pub fn due_checks(&self) -> Vec<&Check> {
        let files = self
            .files
            .iter()
            .filter(|file| !matches!(file.skip, Some(Skip::Excluded | Skip::NewlyIgnored)));
        let touched = files.flat_map(|file| [&file.path, file.old_path()]);
        let checks = self.rules().root.rules.checks.iter();
        checks
            .filter(|check| touched.clone().any(|path| check.paths.selects(path)))
            .collect()
    }
}

impl CheckRun {
    /// Runs `check` in the work tree at `root`, without the credentials in `env`.
    /// The command is the repository's: the caller must have a person's consent to it.
    pub async fn execute(check: &Check, root: &Path, env: &Env, masker: &Masker) -> Self {
        // One stream keeps the order in which it printed, and of stderr only the end is held in memory.
        let line = format!("exec >&2\n{}", check.run);
        let process = Process::shell(
            &line,
            env.without_credentials(),
            Duration::from_secs(check.timeout_seconds),
        );
        let (status, output) = match process.cwd(root).dying_with_parent().run(b"").await {
            Ok(output) if output.status.success() => (CheckStatus::Passed, String::new()),
            Ok(output) => {
                let printed = String::from_utf8_lossy(&output.stderr);
                let mut masker = masker.clone();
                masker.absorb(&env.masker());
                masker.learn(&printed);
                let masked = masker.mask(&printed);
                let tail = text::tail(&masked, OUTPUT_TAIL);
                (
                    CheckStatus::Failed,
                    format!("{}\n({})", text::printable(tail.trim_end()), output.status)
                        .trim_start()
                        .to_owned(),
                )
            }
            Err(ProcessError::Timeout { after, .. }) => (
                CheckStatus::TimedOut,
                format!(
                    "it was ended after {} s; raise its timeoutSeconds",
                    after.as_secs()
                ),
            ),
            Err(error) => (CheckStatus::NotRun, error.to_string()),
        };
        Self {
            run: check.run.clone(),
            status,
            output,
        }
    }

    /// A check that was not run, and why.
    pub fn unrun(check: &Check, status: CheckStatus, reason: &str) -> Self {
        Self {
            run: check.run.clone(),
            status,
            output: reason.to_owned(),
        }
    }

    /// The blocking finding of a check that failed. It stands at the line of the rules that asks for it.
    pub(crate) fn finding(&self, change: &Change) -> Option<Finding> {
        let rules = &change.rules().root;
        (self.status == CheckStatus::Failed).then(|| {
            let mut place = Anchor::whole_file(&rules.path, "check", &self.run);
            if let Some((number, line)) = (1..)
                .zip(rules.rules.source.lines())
                .find(|(_, line)| line.contains(&self.run))
            {
                (place.location.line, place.excerpt) = (number, line.to_owned());
            }
            let title = format!("The check `{}` failed", self.run);
            super::finding(
                place,
                Source::Check,
                Priority::P0,
                Category::Regression,
                &title,
                &self.output,
            )
        })
    }
}
