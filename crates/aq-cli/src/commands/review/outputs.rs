//! The files that a report is also written to.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use aq_core::os::{PRIVATE, write_atomic};
use autoreview_exchange::{Failure, Report, Status};
use serde_json::json;

use super::args::Flags;
use crate::render::review::Format;
use crate::{Context, Exit};

pub(super) struct Outputs {
    printed: Option<PathBuf>,
    json: Option<PathBuf>,
    status: Option<PathBuf>,
}

impl Outputs {
    /// Finds out, before anything is paid for, that each file can be written. An old status is removed, so
    /// that a run that is killed leaves none to be taken for its own.
    pub(super) fn claim(flags: &Flags, context: &Context) -> Result<Self> {
        // Where the file system ignores case, two spellings are one file.
        let key = |path: &Path| path.to_string_lossy().to_lowercase();
        let inputs = flags
            .inputs()
            .filter_map(|typed| context.cwd.join(typed).canonicalize().ok());
        let mut taken: Vec<String> = inputs.map(|path| key(&path)).collect();
        let mut claim = |typed: &PathBuf| -> Result<PathBuf> {
            let path = probe(&context.cwd.join(typed))
                .with_context(|| format!("cannot write {}", typed.display()))?;
            ensure!(
                !taken.contains(&key(&path)),
                "{} is named twice; give each output a file of its own",
                typed.display()
            );
            taken.push(key(&path));
            Ok(path)
        };
        let [printed, json, status] = [&flags.output, &flags.json_output, &flags.status_output]
            .map(|typed| typed.as_ref().map(&mut claim).transpose());
        let status = status?;
        match status.as_ref().map(fs::remove_file) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
                Err(error).context("cannot remove the old status file")
            }
            _ => Ok(Self {
                printed: printed?,
                json: json?,
                status,
            }),
        }
    }

    /// The status goes last: once it is there, so are the others.
    pub(super) fn write(&self, report: &Report, exit: Exit, format: Format) -> Result<()> {
        let write = |path: &Option<PathBuf>, text: &dyn Fn() -> String| match path {
            Some(path) => write_atomic(path, text().as_bytes(), PRIVATE)
                .with_context(|| format!("cannot write {}", path.display())),
            None => Ok(()),
        };
        write(&self.printed, &|| format.render(report))?;
        write(&self.json, &|| Format::Json.render(report))?;
        write(&self.status, &|| status(report, exit))
    }
}

/// The real path of a file that can be created or replaced.
fn probe(path: &Path) -> Result<PathBuf> {
    let is_special = path.symlink_metadata().is_ok_and(|found| !found.is_file());
    ensure!(
        !is_special,
        "it is a folder, a link or a device; name a plain file"
    );
    let (folder, name) = path
        .parent()
        .zip(path.file_name())
        .context("it names no file")?;
    let folder = folder.canonicalize()?;
    tempfile::tempfile_in(&folder)?;
    Ok(folder.join(name))
}

fn status(report: &Report, exit: Exit) -> String {
    let (reason, reviewer_exit_code) = match report.failure {
        Some(Failure::EngineFailed { exit_code }) => (Some("engine_failed"), exit_code),
        Some(Failure::Timeout) => (Some("engine_failed"), None),
        Some(Failure::InvalidReport) => (Some("invalid_report"), None),
        None => (
            (report.review_status == Status::ReviewerUnavailable).then_some("engine_failed"),
            None,
        ),
    };
    let status = json!({
        "schema_version": 1,
        "status": report.review_status,
        "exit_code": exit.0,
        "engine": report.engine,
        "report_produced": !matches!(report.review_status, Status::ReviewerUnavailable | Status::Error),
        "reason": reason,
        "reviewer_exit_code": reviewer_exit_code,
        "timed_out": report.failure == Some(Failure::Timeout),
        "usage": report.usage,
    });
    format!("{status:#}\n")
}
