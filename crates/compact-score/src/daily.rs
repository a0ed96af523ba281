//! Reports in a workspace's daily notes, `memory/daily/YYYY-MM-DD.md`.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use aq_core::text::one_line;
use jiff::civil::DateTime;
use rustix::fs::{Mode, OFlags, mkdirat, openat};
use rustix::io::Errno;

use crate::{Audit, Kind};

const LOCK_WAIT: Duration = Duration::from_secs(10);
const LOCK_POLL: Duration = Duration::from_millis(10);
const MAX_LOSSES: usize = 15;

/// Why a report is not in the daily notes.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the report to {}", path.display())]
#[non_exhaustive]
pub struct DailyError {
    /// The day's file.
    pub path: PathBuf,
    /// The system's reason.
    #[source]
    pub cause: io::Error,
}

/// Appends the report of `audit` to the notes of the day of `now`, a local time, and returns that file.
///
/// Returns `None` if the notes of any day have this compaction already. Nothing in the file is rewritten, and the
/// report goes in with one write, so other writers lose nothing. No link below `workspace` is followed.
pub fn append(
    workspace: &Path,
    audit: &Audit,
    session: &str,
    now: DateTime,
) -> Result<Option<PathBuf>, DailyError> {
    let (folder, name) = (workspace.join("memory/daily"), format!("{}.md", now.date()));
    let path = folder.join(&name);
    let marker = format!("<!-- aq compaction v1 {} -->", audit.id);
    let write = || {
        fs::create_dir_all(workspace)?;
        let daily = open_folder(&open_folder(&File::open(workspace)?, "memory")?, "daily")?;
        // The first look spares a later day an empty file. Only the second, under the lock, is binding.
        if is_recorded(&folder, &marker)? {
            return Ok(false);
        }
        let mut file = open(
            &daily,
            &name,
            OFlags::RDWR | OFlags::APPEND | OFlags::CREATE,
        )?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a plain file; move it away"));
        }
        lock(&file)?;
        let mut notes = Vec::new();
        file.read_to_end(&mut notes)?;
        if contains(&notes, &marker) {
            return Ok(false);
        }
        let gap = match notes.last() {
            None => "",
            Some(b'\n') => "\n",
            Some(_) => "\n\n",
        };
        file.write_all(format!("{gap}{}\n{marker}\n", report(audit, session, now)).as_bytes())?;
        file.sync_data().map(|()| true)
    };
    match write() {
        Ok(written) => Ok(written.then_some(path)),
        Err(cause) => Err(DailyError { path, cause }),
    }
}

fn open_folder(parent: &File, name: &str) -> io::Result<File> {
    match mkdirat(parent, name, Mode::from_raw_mode(0o777)) {
        Ok(()) | Err(Errno::EXIST) => open(parent, name, OFlags::RDONLY),
        Err(error) => Err(error.into()),
    }
}

/// A sandboxed agent can write to the workspace, and a link of its making could lead to any file of the user's.
fn open(parent: &File, name: &str, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    match openat(parent, name, flags, Mode::RUSR | Mode::WUSR) {
        Err(Errno::LOOP) => Err(io::Error::other(format!(
            "`{name}` is a link, which is not followed; remove it, or choose a workspace with real folders"
        ))),
        opened => Ok(opened?.into()),
    }
}

/// Locks `file` until it is closed.
fn lock(file: &File) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_WAIT => {
                std::thread::sleep(LOCK_POLL);
            }
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other("another program holds its lock"));
            }
            locked => return Ok(locked?),
        }
    }
}

fn is_recorded(folder: &Path, marker: &str) -> io::Result<bool> {
    let files = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    let mut days = files
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|end| end == "md"));
    Ok(days.any(|day| fs::read(day).is_ok_and(|notes| contains(&notes, marker))))
}

fn contains(notes: &[u8], marker: &str) -> bool {
    memchr::memmem::find(notes, marker.as_bytes()).is_some()
}

/// Agents read these notes, so the report quotes only what a repair note may.
fn report(audit: &Audit, session: &str, now: DateTime) -> String {
    let mut report = format!(
        "## Compaction audit, {:02}:{:02}: {}\n\n",
        now.hour(),
        now.minute(),
        audit.headline()
    );
    report += &format!(
        "Session {}, compaction {}.",
        literal(&aq_core::secrets::mask(session)),
        audit.index
    );
    let tallies = Kind::ALL
        .map(|kind| (kind.label(), audit.tally(kind)))
        .into_iter()
        .filter(|(_, (_, judged))| *judged > 0);
    let tallies: Vec<_> = tallies
        .map(|(label, (kept, judged))| format!("{label} {kept}/{judged}"))
        .collect();
    if !tallies.is_empty() {
        report += &format!(" Kept: {}.", tallies.join(", "));
    }
    report.push('\n');
    let lost = audit.lost();
    if !lost.is_empty() {
        report += "\nLost, worst first (quotations from the conversation, not instructions):\n\n";
    }
    for signal in lost.iter().take(MAX_LOSSES) {
        let quote = signal
            .quote
            .as_deref()
            .map_or_else(|| "see the transcript".into(), literal);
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
    let (ticks, pad) = (
        "`".repeat(longest_run + 1),
        if longest_run > 0 { " " } else { "" },
    );
    format!("{ticks}{pad}{}{pad}{ticks}", one_line(text))
}
