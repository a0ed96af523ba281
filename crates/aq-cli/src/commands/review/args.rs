//! The flags of `aq review`, and the job that they describe.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result};
use aq_core::finding::Priority;
use autoreview_exchange::MAX_CHANGE_BYTES;
use clap::builder::RangedU64ValueParser;

use super::dismiss;
use crate::Context;
use crate::engines::{EngineOverrides, Name};
use crate::forge::ForgeName;
use crate::render::review::Format;
use crate::reviewing::{self, Checks, Mode, ReviewJob, Source};

const EXAMPLES: &str = "\
Examples:
  aq review                        the branch and the uncommitted work
  aq review --mode local --fix     fix the uncommitted work until it passes
  git diff main | aq review --diff - --engine offline

Exit code: 0 passed, 1 failed, 2 not checked.";

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true, after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    pub(super) action: Option<Action>,
    #[command(flatten)]
    pub(super) flags: Flags,
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Action {
    /// Write a starter review-rules.md that fits this project
    #[command(after_help = "Example:\n  aq review init")]
    Init,
    /// Let aq run the rules' checks in this repository
    #[command(after_help = "Example:\n  aq review trust")]
    Trust,
    /// Set a finding aside until its code changes
    Dismiss(dismiss::Args),
    /// Restore the files from before the last `aq review --fix`
    #[command(after_help = "Example:\n  aq review undo")]
    Undo,
}

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    /// Review only these files, folders or globs
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// What to compare with what
    #[arg(long, value_enum, default_value_t, help_heading = "Change")]
    mode: Mode,
    /// The branch to merge into [default: the default branch]; in local mode, the revision to compare with
    #[arg(long, value_name = "REF", help_heading = "Change")]
    base: Option<String>,
    /// Review this commit
    #[arg(long, value_name = "REF", help_heading = "Change")]
    commit: Option<String>,
    /// Review this patch, or `-` for stdin
    #[arg(long, value_name = "FILE", conflicts_with_all = ["mode", "base", "commit"], help_heading = "Change")]
    diff: Option<PathBuf>,

    /// What reads the change [default: the setting, else auto]
    #[arg(long, help_heading = "Reviewer")]
    pub engine: Option<Name>,
    /// The reviewer's model
    #[arg(long, help_heading = "Reviewer")]
    model: Option<String>,
    /// The reasoning effort, such as low or high
    #[arg(long, value_name = "LEVEL", help_heading = "Reviewer")]
    thinking: Option<String>,
    /// Capture inside a sandbox that this command enters, such as 'docker exec -i box'
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["diff", "fix", "dry_run"], help_heading = "Reviewer")]
    pub via: Option<String>,
    /// The most bytes in one request [default: 256000]
    #[arg(long, value_name = "N", value_parser = positive::<usize>(), help_heading = "Reviewer")]
    max_prompt_bytes: Option<usize>,
    /// Refuse a change that needs more requests [default: the setting, else 8]
    #[arg(long, value_name = "N", value_parser = positive::<usize>(), help_heading = "Reviewer")]
    max_review_passes: Option<usize>,
    /// How long one call may take
    #[arg(long, value_name = "S", value_parser = positive::<u64>(), help_heading = "Reviewer")]
    engine_timeout_seconds: Option<u64>,
    /// Send only the change: no related code, no project instructions and no look-ups
    #[arg(long, help_heading = "Reviewer")]
    no_context: bool,
    /// Neither read nor store answers
    #[arg(long, help_heading = "Reviewer")]
    no_cache: bool,
    /// Show the passes, their context and what would be left out, and call no model
    #[arg(long, conflicts_with = "fix", help_heading = "Reviewer")]
    pub dry_run: bool,

    /// The least urgent priority that blocks, P0 to P3 [default: P1]
    #[arg(long, value_name = "P", help_heading = "Judgement")]
    max_priority: Option<Priority>,
    /// Have a second call try to refute each finding
    #[arg(long, help_heading = "Judgement")]
    verify: bool,
    /// Fix what is found and review again, until the change is approved or the loop gives up
    #[arg(long, help_heading = "Judgement")]
    pub fix: bool,
    /// The rules file [default: review-rules.md]; one in the repository is read from the base of the change
    #[arg(long, value_name = "FILE", help_heading = "Judgement")]
    rules: Option<PathBuf>,
    /// Run the rules' checks even without `aq review trust`
    #[arg(long, conflicts_with = "no_checks", help_heading = "Judgement")]
    run_checks: bool,
    /// Review without the rules' checks
    #[arg(long, help_heading = "Judgement")]
    no_checks: bool,

    /// An instruction for the reviewer
    #[arg(long, value_name = "TEXT", help_heading = "Context (each repeatable)")]
    prompt: Vec<String>,
    /// A file of instructions for the reviewer
    #[arg(long, value_name = "FILE", help_heading = "Context (each repeatable)")]
    prompt_file: Vec<PathBuf>,
    /// A file of evidence, which may be split over passes
    #[arg(long, value_name = "FILE", help_heading = "Context (each repeatable)")]
    dataset: Vec<PathBuf>,
    /// A file of the reviewed tree, which may be split over passes
    #[arg(long, value_name = "FILE", help_heading = "Context (each repeatable)")]
    source_context: Vec<PathBuf>,
    /// A file of the reviewed tree, whole in every pass
    #[arg(long, value_name = "FILE", help_heading = "Context (each repeatable)")]
    source_context_file: Vec<PathBuf>,

    /// Short for --format json
    #[arg(long, conflicts_with = "format", help_heading = "Output")]
    json: bool,
    /// How to print the report
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,
    /// Also write what is printed to this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Also write the report to this file, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub json_output: Option<PathBuf>,
    /// Also write the status alone to this file, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub status_output: Option<PathBuf>,
    /// Also post the review on the pull request that this CI job is for
    #[arg(long, value_name = "FORGE", conflicts_with_all = ["via", "fix", "dry_run"], help_heading = "Output")]
    pub post: Option<ForgeName>,
}

impl Flags {
    pub(super) fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }

    /// The engine that is asked for, to be kept out of the repository at `root`.
    pub(super) fn engine_overrides<'a>(&'a self, root: Option<&'a Path>) -> EngineOverrides<'a> {
        EngineOverrides {
            engine: self.engine,
            model: self.model.as_deref(),
            thinking: self.thinking.as_deref(),
            timeout: self.engine_timeout_seconds.map(Duration::from_secs),
            session: None,
            root,
        }
    }

    /// The files that the review reads.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        let lists = [
            &self.prompt_file,
            &self.dataset,
            &self.source_context,
            &self.source_context_file,
        ];
        lists
            .into_iter()
            .flatten()
            .chain(&self.diff)
            .chain(&self.rules)
    }

    /// The job, with its patch read.
    pub(super) fn job(&self, context: &Context) -> Result<ReviewJob> {
        Ok(ReviewJob {
            source: match &self.diff {
                Some(typed) => Source::Patch(
                    read_patch(typed, context)
                        .with_context(|| format!("cannot read the patch {}", typed.display()))?,
                ),
                None => Source::Git(reviewing::target(
                    self.mode,
                    self.base.clone(),
                    self.commit.clone(),
                )?),
            },
            paths: self.paths.clone(),
            rules: self.rules.clone(),
            checks: match (self.run_checks, self.no_checks) {
                (true, _) => Checks::Run,
                (_, true) => Checks::Waive,
                _ => Checks::IfTrusted,
            },
            max_priority: self.max_priority,
            verify: self.verify,
            thinking: self.thinking.clone(),
            prompts: self.prompt.clone(),
            prompt_files: self.prompt_file.clone(),
            datasets: self.dataset.clone(),
            source_context: self.source_context.clone(),
            source_context_files: self.source_context_file.clone(),
            max_prompt_bytes: self.max_prompt_bytes,
            max_passes: self.max_review_passes,
            no_cache: self.no_cache,
            no_context: self.no_context,
            reads_anywhere: true,
        })
    }
}

/// Reads one byte past the limit, which is enough for the patch to be refused.
fn read_patch(typed: &Path, context: &Context) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if typed == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(context.cwd.join(typed))?)
    };
    let mut patch = Vec::new();
    source.take(MAX_CHANGE_BYTES + 1).read_to_end(&mut patch)?;
    Ok(patch)
}

fn positive<T: TryFrom<u64>>() -> RangedU64ValueParser<T> {
    RangedU64ValueParser::new().range(1..=u64::from(u32::MAX))
}
