//! The fixers that write to the work tree.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use aq_core::drive::{self, Failure, PromptInputs};
use aq_core::fix::{Files, ModelFixer, Rewrite, WriteError, in_place_prompt, read_reply};
use aq_core::lookup::{Lookup, LookupSource};
use aq_core::machine::{Fix, FixTask};
use aq_core::model::{Answer, BoxFuture, Usage};
use aq_core::os::Process;

use super::authorship::InPlaceFix;
use super::inspect::LoopWorkTree;
use super::patch;
use crate::change::tree::Tree;
use crate::change::{Change, ChangeKind, FileChange};
use crate::error::Error;
use crate::git::{nul_terminated, records};
use crate::limits::MAX_FILE_BYTES;
use crate::paths;
use crate::review::Lookups;
use crate::worktree::{Checkpoint, link_above};

/// Who repairs what a review finds.
#[derive(Clone, Copy)]
pub enum Fixer<'a> {
    /// The loop's model proposes edits, which are applied whole or not at all.
    Model,
    /// A program edits the files.
    InPlace(&'a dyn Editor),
    /// The loop pauses, so that the caller can give the findings to the agent that made the change.
    HandBack,
}

/// An agent or a command that edits a work tree in place.
pub trait Editor: Send + Sync {
    /// Runs it once, and gives its last words. Dropping the future must end the run.
    fn edit<'a>(&'a self, job: EditRequest<'a>) -> BoxFuture<'a, Result<Answer, Failure>>;
}

/// What an [`Editor`] is asked to do.
#[derive(Clone, Copy, Debug)]
pub struct EditRequest<'a> {
    /// All that it needs to know, masked.
    pub prompt: &'a str,
    /// The top of the work tree.
    pub folder: &'a Path,
    /// The model that the gatekeeper chose from the allowed ones.
    pub model: Option<&'a str>,
}

/// A command runs at the top of the work tree, reads the prompt on stdin, and says what it did on stdout.
impl Editor for Process {
    fn edit<'a>(&'a self, job: EditRequest<'a>) -> BoxFuture<'a, Result<Answer, Failure>> {
        Box::pin(async move {
            let output = self
                .clone()
                .cwd(job.folder)
                .dying_with_parent()
                .run(job.prompt.as_bytes())
                .await?;
            if !output.status.success() {
                return Err(
                    format!("it ended with {}: {}", output.status, output.complaint()).into(),
                );
            }
            let text = String::from_utf8_lossy(&output.stdout).into_owned();
            Ok(Answer {
                text,
                model: None,
                usage: Usage::default(),
            })
        })
    }
}

/// One of aq's own fixers, behind its checkpoint.
pub(super) struct OnDisk<'a> {
    pub subject: &'a LoopWorkTree<'a>,
    pub checkpoint: &'a Checkpoint<'a>,
}

impl drive::Fixer for OnDisk<'_> {
    fn fix<'a>(
        &'a self,
        task: &'a FixTask,
        inputs: PromptInputs<'a>,
        patch: &'a str,
    ) -> BoxFuture<'a, Result<Fix, Failure>> {
        Box::pin(async move {
            self.checkpoint.begin_fix();
            match self.subject.plan.fixer {
                Fixer::InPlace(editor) => self.edit_in_place(editor, task, inputs, patch).await,
                _ => {
                    ModelFixer {
                        model: self.subject.plan.model,
                        files: self,
                    }
                    .fix(task, inputs, patch)
                    .await
                }
            }
        })
    }
}

impl OnDisk<'_> {
    async fn edit_in_place(
        &self,
        editor: &dyn Editor,
        task: &FixTask,
        inputs: PromptInputs<'_>,
        patch: &str,
    ) -> Result<Fix, Failure> {
        let (subject, prompt) = (self.subject, in_place_prompt(task, inputs, patch));
        let job = EditRequest {
            prompt: &prompt,
            folder: subject.plan.workspace.root(),
            model: task.model.as_deref(),
        };
        subject.note(
            "the fixer edits in place, and the checkpoint does not cover the files that git ignores".into(),
        );
        let before = subject.now().await?;
        let answer = self
            .checkpoint
            .around_fixer(async { editor.edit(job).await })
            .await??;
        subject.memory().last_in_place_fix = Some(InPlaceFix {
            task: task.clone(),
            reply: answer.text.clone(),
        });
        let edits = subject.edits(&before, &subject.now().await?).await?;
        let mut masker = inputs.masker.clone();
        edits.collect_secrets(&mut masker);
        Ok(Fix {
            patch: patch::render(&edits, &masker),
            usage: answer.usage,
            ..read_reply(&answer.text, &masker)
        })
    }

    /// Why a model may neither see nor write `path`, if it may not.
    async fn obstacle(&self, path: &str) -> Result<Option<&'static str>, Error> {
        let plan = &self.subject.plan;
        let root = plan.workspace.root();
        let mut folders = Path::new(path)
            .ancestors()
            .filter(|folder| !folder.as_os_str().is_empty());
        let by_name = [
            (paths::is_secret_file(path), "it is a file of credentials"),
            (
                path.eq_ignore_ascii_case(&plan.change.rules().root.path),
                "a fix may not change the review rules",
            ),
            (plan.off_limits.contains(path), "someone else is editing it"),
            (
                root.join(path).is_symlink() || link_above(root, Path::new(path)).is_some(),
                "it is behind a symbolic link",
            ),
            (
                folders.any(|folder| root.join(folder).join(".git").exists()),
                "it belongs to another repository",
            ),
        ];
        let (None, Some(repository)) = (
            by_name.iter().find(|(applies, _)| *applies),
            &plan.workspace.repository,
        ) else {
            return Ok(by_name
                .iter()
                .find(|(applies, _)| *applies)
                .map(|(_, why)| *why));
        };
        // With `./` before it, a name that starts with a colon is not read as pathspec magic.
        let question = nul_terminated([format!("./{path}")]);
        let (ignored, filter) = tokio::try_join!(
            repository
                .git
                .ask(&["check-ignore", "-z", "--stdin"], &question),
            repository
                .git
                .run(&["check-attr", "-z", "--stdin", "filter"], &question),
        )?;
        Ok(match records(&filter).nth(2) {
            _ if ignored.status.success() => {
                Some("git ignores it, so no review would see the edit")
            }
            Some(b"unspecified" | b"unset") => None,
            _ => Some("it has a git filter, as with LFS or git-crypt"),
        })
    }
}

/// Look-ups are made in the files as they were last inspected, which is what the fixer edits.
impl LookupSource for OnDisk<'_> {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, String> {
        Box::pin(async move {
            let change = self.subject.whole().unwrap_or_default();
            let Some(tree) = Tree::of(&change) else {
                return "error: there is no repository to look in".into();
            };
            let mut masker = self.subject.plan.options.masker.clone();
            change.collect_secrets(&mut masker);
            Lookups {
                tree: &tree,
                masker: &masker,
            }
            .look_up(lookup)
            .await
        })
    }
}

impl Files for OnDisk<'_> {
    fn lookups(&self) -> Option<&dyn LookupSource> {
        self.subject.plan.options.context.then_some(self)
    }

    fn read<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(async move {
            if let Some(why) = self
                .obstacle(path)
                .await
                .map_err(|error| error.to_string())?
            {
                return Err(why.into());
            }
            let file = self.subject.plan.workspace.root().join(path);
            let bytes = match file.symlink_metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                Ok(found) if !found.is_file() => return Err("it is not a regular file".into()),
                Ok(found) if found.len() > MAX_FILE_BYTES => return Err("it is too large".into()),
                Ok(found) if found.permissions().mode() & 0o200 == 0 => {
                    return Err("it is read-only".into());
                }
                _ => fs::read(file).map_err(|error| error.to_string())?,
            };
            String::from_utf8(bytes)
                .map(Some)
                .map_err(|_| "it is not UTF-8, and an edit would change its encoding".into())
        })
    }

    fn write<'a>(&'a self, rewrites: &'a [Rewrite]) -> BoxFuture<'a, Result<String, WriteError>> {
        Box::pin(async move {
            self.checkpoint.write(rewrites)?;
            let mut change = Change::default();
            change.files.extend(rewrites.iter().map(
                |Rewrite {
                     path,
                     before,
                     after,
                 }| {
                    let (old, new) = (before.as_deref().map(str::as_bytes), Some(after.as_bytes()));
                    FileChange::new(path, ChangeKind::of(old, new), old, new)
                },
            ));
            Ok(patch::render(&change, &self.subject.plan.options.masker))
        })
    }
}
