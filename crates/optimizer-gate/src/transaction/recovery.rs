//! Brings a change that did not end to an end.

use std::path::PathBuf;

use serde::Serialize;

use super::disk::{self, Stage};
use super::host_lock::HostLock;
use super::ledger::{Entry, Generation, Ledger, State};
use crate::error::shown;
use crate::files::{self, Content};
use crate::outcome::rollback_command;
use crate::{Error, ErrorKind};

/// What became of an interrupted change.
#[derive(Clone, Debug, Serialize)]
pub struct Recovery {
    /// Whether it had been written and verified, and so stands. Otherwise it was undone.
    pub finished: bool,
    /// The change.
    pub summary: String,
    /// Its files.
    pub files: Vec<PathBuf>,
}

impl std::fmt::Display for Recovery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "an interrupted change was {}: {}",
            if self.finished { "finished" } else { "undone" },
            self.summary
        )
    }
}

pub(crate) fn recover(ledger: &Ledger) -> Result<Option<Recovery>, Error> {
    if ledger.journal()?.is_none() {
        return Ok(None);
    }
    match super::lock(ledger).and_then(|_lock| resume(ledger)) {
        Err(error) if error.kind == ErrorKind::Locked => Ok(None),
        settled => settled,
    }
}

/// Recovers, with the gate's own lock held.
pub(super) fn resume(ledger: &Ledger) -> Result<Option<Recovery>, Error> {
    let Some(generation) = ledger.journal()? else {
        return Ok(None);
    };
    let changed = generation.entries.iter().map(|entry| &entry.path);
    let _host = HostLock::take(generation.target.host, &generation.configs, changed)?;
    let finished = ledger.is_kept(&generation)
        && generation
            .entries
            .iter()
            .all(|entry| is(entry, &entry.after));
    if finished {
        close(ledger, &generation);
    } else {
        undo(ledger, &generation, |_| true)?;
    }
    let super::Backup { summary, files, .. } = (&generation).into();
    Ok(Some(Recovery {
        finished,
        summary,
        files,
    }))
}

/// Puts back the files that the change `may_have_touched`, unless one of them has been edited since.
pub(super) fn undo(
    ledger: &Ledger,
    generation: &Generation,
    may_have_touched: impl Fn(&Entry) -> bool,
) -> Result<(), Error> {
    let altered = || {
        generation
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| may_have_touched(entry) && !is(entry, &entry.before))
    };
    let names = |entries: Vec<&Entry>| {
        entries
            .iter()
            .map(|entry| shown(&entry.path))
            .collect::<Vec<_>>()
    };
    let list = |files: &[PathBuf]| {
        files
            .iter()
            .map(|file| file.to_string_lossy())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let copies = ledger.folder(generation);

    let foreign = names(
        altered()
            .map(|(_, entry)| entry)
            .filter(|entry| !is(entry, &entry.after))
            .collect(),
    );
    if !foreign.is_empty() {
        // Until the backup is listed, the journal must stay: it is all that keeps the copies.
        if ledger
            .keep(&Generation {
                interrupted: true,
                ..generation.clone()
            })
            .is_ok()
        {
            close(ledger, generation);
        }
        let message = format!(
            "{} was edited during a change that did not finish, so aq has left it alone. The versions before and \
             after that change are in {}; `{}` restores the first",
            list(&foreign),
            copies.display(),
            rollback_command(&generation.id),
        );
        return Err(Error::new(ErrorKind::Conflict, message)
            .with("inconsistent", foreign)
            .with("backupId", &generation.id));
    }

    // The files that were created go last, since a config may still need them.
    let mut order: Vec<_> = altered().collect();
    order.sort_by_key(|(_, entry)| entry.before.is_none());
    let failures: Vec<Error> = order
        .into_iter()
        .filter_map(|(index, _)| put_back(ledger, generation, index).err())
        .collect();
    let left = names(altered().map(|(_, entry)| entry).collect());
    if !left.is_empty() {
        let cause = failures
            .first()
            .map_or("it changed again", |error| &error.message);
        let message = format!(
            "{} could not be put back ({cause}). The next `aq gate` command tries again; the old content is in {}",
            list(&left),
            copies.display(),
        );
        return Err(Error::new(ErrorKind::RollbackFailed, message).with("inconsistent", left));
    }
    // If it cannot be taken off the list, the journal stays, and the next run comes here again.
    if ledger.forget(generation).is_ok() {
        sweep(generation);
        disk::remove_empty(&generation.folders);
        ledger.close();
    }
    Ok(())
}

/// Removes the temporary files, and then the journal.
pub(super) fn close(ledger: &Ledger, generation: &Generation) {
    sweep(generation);
    ledger.close();
}

fn sweep(generation: &Generation) {
    let configs = generation
        .configs
        .iter()
        .filter_map(|config| files::real_path(config).ok());
    generation
        .entries
        .iter()
        .map(|entry| entry.real.clone())
        .chain(configs)
        .chain(generation.configs.iter().cloned())
        .for_each(|real| disk::sweep(&real));
}

fn put_back(ledger: &Ledger, generation: &Generation, index: usize) -> Result<(), Error> {
    let Entry { real, before, .. } = &generation.entries[index];
    if before.is_some() && state_of(&Stage::Old.beside(real)).as_ref() != Some(before) {
        disk::stage(
            real,
            Stage::Old,
            ledger.content_before(generation, index)?.as_ref(),
        )?;
    }
    disk::swap_in(real, before.as_ref().map(|_| Stage::Old))
}

fn is(entry: &Entry, state: &Option<State>) -> bool {
    state_of(&entry.real).as_ref() == Some(state)
}

/// What is at `path`, which may be nothing, if that can be told.
fn state_of(path: &std::path::Path) -> Option<Option<State>> {
    let content = Content::read(path).ok().filter(|_| !path.is_symlink())?;
    Some(content.as_ref().map(State::from))
}
