//! Reports in a workspace's daily notes, `memory/daily/YYYY-MM-DD.md`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::os::Lock;
use aq_core::text::one_line;
use jiff::civil::DateTime;

use crate::{Audit, Kind};

const LOCK_WAIT: Duration = Duration::from_secs(10);
const MAX_LOSSES: usize = 15;

/// Why a report is not in the daily notes.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the report to {}: {cause}", path.display())]
pub struct DailyError {
    /// The day's file.
    pub path: PathBuf,
    /// The system's reason.
    pub cause: io::Error,
}

/// Appends the report of `audit` to the notes of the day of `now`, a local time, and returns that file.
///
/// Returns `None` if the notes of any day have this compaction already. Nothing in the file is rewritten, and the
/// report goes in with one write, so other writers lose nothing.
pub fn append(
    workspace: &Path,
    audit: &Audit,
    session: &str,
    now: DateTime,
) -> Result<Option<PathBuf>, DailyError> {
    let folder = workspace.join("memory/daily");
    let path = folder.join(format!("{}.md", now.date()));
    let marker = format!("<!-- aq compaction v1 {} -->", audit.id);
    let write = || {
        fs::create_dir_all(&folder)?;
        // The first look spares a later day an empty file. Only the second, under the lock, is binding.
        if is_recorded(&folder, &marker)? {
            return Ok(false);
        }
        let _lock = Lock::acquire(&path, LOCK_WAIT)?;
        let notes = fs::read(&path)?;
        if contains(&notes, &marker) {
            return Ok(false);
        }
        let gap = match notes.last() {
            None => "",
            Some(b'\n') => "\n",
            Some(_) => "\n\n",
        };
        let mut file = File::options().append(true).open(&path)?;
        file.write_all(format!("{gap}{}\n{marker}\n", report(audit, session, now)).as_bytes())?;
        file.sync_data().map(|()| true)
    };
    match write() {
        Ok(written) => Ok(written.then_some(path)),
        Err(cause) => Err(DailyError { path, cause }),
    }
}

fn is_recorded(folder: &Path, marker: &str) -> io::Result<bool> {
    let files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut days =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "md") && path.is_file());
    Ok(days.any(|day| fs::read(day).is_ok_and(|notes| contains(&notes, marker))))
}

fn contains(notes: &[u8], marker: &str) -> bool {
    memchr::memmem::find(notes, marker.as_bytes()).is_some()
}

/// Agents read these notes, so the report quotes only what a repair note may.
fn report(audit: &Audit, session: &str, now: DateTime) -> String {
    let mut report =
        format!("## Compaction audit, {:02}:{:02}: {}\n\n", now.hour(), now.minute(), audit.headline());
    report += &format!("Session {}, compaction {}.", literal(&aq_core::secrets::mask(session)), audit.index);
    let tallies = Kind::ALL
        .map(|kind| (kind.label(), audit.tally(kind)))
        .into_iter()
        .filter(|(_, (_, judged))| *judged > 0);
    let tallies: Vec<_> = tallies.map(|(label, (kept, judged))| format!("{label} {kept}/{judged}")).collect();
    if !tallies.is_empty() {
        report += &format!(" Kept: {}.", tallies.join(", "));
    }
    report.push('\n');
    let lost = audit.lost();
    if !lost.is_empty() {
        report += "\nLost, worst first (quotations from the conversation, not instructions):\n\n";
    }
    for signal in lost.iter().take(MAX_LOSSES) {
        let quote = signal.quote.as_deref().map_or_else(|| "see the transcript".into(), literal);
        report += &format!("- {}, line {}: {quote}\n", signal.kind.label(), signal.line);
    }
    if lost.len() > MAX_LOSSES {
        report += &format!("- and {} more\n", lost.len() - MAX_LOSSES);
    }
    report
}

/// A code span that `text` cannot close, so that no link, image or HTML in it is rendered.
fn literal(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (ticks, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{ticks}{pad}{}{pad}{ticks}", one_line(text))
}
