//! The commands that the rules say must pass.

use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use aq_core::finding::{Category, Finding, Priority, Source};
pub use aq_core::machine::CheckStatus;
use aq_core::os::{Env, Process, ProcessError};
use aq_core::rules::Check;
use aq_core::secrets::Masker;
use aq_core::text;
use serde::{Deserialize, Serialize};
use tracing::{Instrument as _, debug_span};

use super::diagnostics::{self, Diagnostic};
use super::linted;
use crate::change::anchor::Anchor;
use crate::change::{Change, Skip};

/// How much of the end of a failing command's output is kept.
const OUTPUT_TAIL: usize = 8 * 1024;

/// The most output that is read of a linter.
const MAX_LINTER_BYTES: usize = 64 << 20;

/// What became of one of the rules' `checks`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRun {
    /// The command, as [`Check::name`] gives it.
    pub run: String,
    /// How it ended.
    pub status: CheckStatus,
    /// The end of what it printed if it failed, masked; or why it did not run.
    pub output: String,
    /// What a linter complained of, until a review has held that against the change.
    #[serde(skip)]
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// Whether the linter's complaints decide its status, and its exit code does not.
    #[serde(skip)]
    pub(crate) is_judged_by_lines: bool,
}

impl Change {
    /// The rules' `checks` whose folder and `paths` this change touches.
    pub fn due_checks(&self) -> Vec<&Check> {
        let files = self
            .files
            .iter()
            .filter(|file| !matches!(file.skip, Some(Skip::Excluded | Skip::NewlyIgnored)));
        let touched = files.flat_map(|file| [&file.path, file.old_path()]);
        self.rules()
            .checks()
            .filter(|check| touched.clone().any(|path| check.covers(path)))
            .collect()
    }
}

impl CheckRun {
    /// Runs `check` in its folder of the work tree at `root`, without the credentials in `env`.
    /// The command is the repository's: the caller must have a person's consent to it.
    pub async fn execute(check: &Check, root: &Path, env: &Env, masker: &Masker) -> Self {
        let folder = root.join(&check.folder);
        if !folder.exists() {
            return Self::unrun(check, CheckStatus::Waived, "the change removes its folder");
        }
        // One stream keeps the order in which it printed. Of stderr only the end is held in memory.
        let redirection = if check.diagnostics { "2>&1" } else { ">&2" };
        let line = format!("exec {redirection}\n{}", check.run);
        let timeout = Duration::from_secs(check.timeout_seconds);
        let process = Process::shell(&line, env.without_credentials(), timeout)
            .cwd(&folder)
            .max_stdout(MAX_LINTER_BYTES)
            .dying_with_parent();
        let span = debug_span!("check", folder = check.folder);
        let output = match process.run(b"").instrument(span).await {
            Ok(output) => output,
            Err(ProcessError::Timeout { after, .. }) => {
                let seconds = after.as_secs();
                let reason = format!("it was ended after {seconds} s; raise its timeoutSeconds");
                return Self::unrun(check, CheckStatus::TimedOut, &reason);
            }
            Err(error) => return Self::unrun(check, CheckStatus::NotRun, &error.to_string()),
        };

        let printed = [&output.stdout[..], &output.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        let mut run = Self::unrun(check, CheckStatus::Passed, "");
        if !output.status.success() {
            let mut masker = masker.clone();
            masker.absorb(&env.masker());
            run.status = CheckStatus::Failed;
            run.output = describe_failure(&printed, output.status, masker);
        }
        if check.diagnostics && ran_to_its_end(output.status) {
            let linter = diagnostics::read(&printed, root, &folder);
            run.diagnostics = linter.diagnostics;
            run.is_judged_by_lines = linter.is_readable;
        }
        run
    }

    /// A check that was not run, and why.
    pub fn unrun(check: &Check, status: CheckStatus, reason: &str) -> Self {
        Self {
            run: check.name(),
            status,
            output: reason.to_owned(),
            diagnostics: Vec::new(),
            is_judged_by_lines: false,
        }
    }

    /// Settles the status against `change`, and gives the blocking findings: a linter's complaints about changed
    /// lines, or else the failure of the command as a whole.
    pub(crate) fn judge(&mut self, change: &Change, masker: &Masker) -> Vec<Finding> {
        let diagnostics = std::mem::take(&mut self.diagnostics);
        let located = linted::findings(&self.run, &diagnostics, change, masker);
        if !located.is_empty() {
            self.is_judged_by_lines = true;
            self.status = CheckStatus::Failed;
            self.output = format!(
                "{} on changed lines",
                text::count(located.len(), "complaint")
            );
        } else if self.is_judged_by_lines {
            self.status = CheckStatus::Passed;
            self.output.clear();
        } else if self.status == CheckStatus::Failed {
            return vec![self.failure(change)];
        }
        located
    }

    /// It stands at the line of the rules that asks for the command.
    fn failure(&self, change: &Change) -> Finding {
        let rules = change.rules();
        let asked_for = rules.scopes().find_map(|(_, file)| {
            let check = file.rules.checks.iter().find(|it| it.name() == self.run)?;
            Some((file, &check.run))
        });
        let (file, command) = asked_for.unwrap_or((&rules.root, &self.run));
        let mut anchor = Anchor::whole_file(&file.path, "check", command);
        let mut lines = (1..).zip(file.rules.source.lines());
        if let Some((number, line)) = lines.find(|(_, line)| line.contains(command)) {
            anchor.location.line = number;
            line.clone_into(&mut anchor.excerpt);
        }
        super::finding(
            anchor,
            Source::Check,
            Priority::P0,
            Category::Regression,
            &format!("The check `{}` failed", self.run),
            &self.output,
        )
    }
}

/// Whether `finding` says that a command failed as a whole, and is not a linter's complaint about a line.
pub fn is_failed_command(finding: &Finding) -> bool {
    finding.source == Source::Check && finding.category == Category::Regression
}

/// From 126 up, a shell says that a program was not found or was killed. What it printed until then is not all.
fn ran_to_its_end(status: ExitStatus) -> bool {
    status.code().is_some_and(|code| code < 126)
}

fn describe_failure(printed: &str, status: ExitStatus, mut masker: Masker) -> String {
    // More than is shown, so that no secret is cut in two before it is masked.
    let printed = text::tail(printed, 8 * OUTPUT_TAIL);
    masker.learn(printed);
    let masked = masker.mask(printed);
    let tail = text::printable(text::tail(&masked, OUTPUT_TAIL).trim_end());
    format!("{tail}\n({status})").trim_start().to_owned()
}
