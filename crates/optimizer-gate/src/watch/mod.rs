//! Notices that settings changed around the gate, and keeps what they were.
//!
//! A [`Watch`] copies the files at its start and compares them at its end. Two kinds of difference are left out.
//! One is a change that has a backup, since somebody approved it or was already told. The other is what a host
//! writes in the ordinary way, such as the chosen model.
//!
//! A saved "don't ask again" is ordinary too, but a script could add the same kind of rule. So the watch looks at
//! those rules before and after each shell command. One that appears while a command runs, and that is not about that
//! command, is the command's doing.

mod ordinary;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::os::{Env, Host, PRIVATE, Store, Versioned};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diff::{KeyChange, Preview};
use crate::error::{Error, shown};
use crate::files::{Content, Files};
use crate::redact::Redactor;
use crate::target::Target;
use crate::transaction::{self, BackupStore, ResolvedChange, StoredBackup};

const RECORD: &str = "watch";
/// A watch that nobody has used for this long is removed, with its copies.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// A comparison of some settings between two moments. It is kept on disk, so each step can be another process.
#[derive(Clone, Debug)]
pub struct Watch {
    store: Store,
    backups: BackupStore,
    env: Env,
}

/// A file to watch, or a folder of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchedPath {
    /// Whose it is, if a host's.
    pub host: Option<Host>,
    /// Where it is, or would be.
    pub path: PathBuf,
}

/// What changed during a [`Watch`]. All of its text is masked and printable.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Noticed {
    /// The files.
    pub files: Vec<PathBuf>,
    /// The values, as far as the files are configs.
    pub changes: Vec<KeyChange>,
    /// The backup that restores them. `None` if none of them can be read any more.
    pub backup_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredWatch {
    target: Target,
    paths: Vec<WatchedPath>,
    started: Timestamp,
    is_finished: bool,
    /// The files that existed at the start.
    copies: Vec<StoredCopy>,
    unreadable: BTreeSet<PathBuf>,
    /// The digests of the saved rules that were seen so far, and of those that a command added.
    seen_rules: BTreeSet<String>,
    suspect_rules: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredCopy {
    path: PathBuf,
    digest: String,
    mode: u32,
}

impl Versioned for StoredWatch {
    const VERSION: u32 = 1;
}

impl Watch {
    pub(crate) fn new(watches: &Store, name: &str, backups: BackupStore, env: Env) -> Self {
        Self {
            store: watches.sub(&aq_core::short_digest([name])),
            backups,
            env,
        }
    }

    /// Whether it was started and not yet finished.
    pub fn is_running(&self) -> bool {
        self.load()
            .is_ok_and(|watch| watch.is_some_and(|watch| !watch.is_finished))
    }

    /// Notes how the files are now. A rollback of what changes is made for `target`.
    pub fn start(&self, target: &Target, paths: &[WatchedPath]) -> Result<(), Error> {
        self.take_copies(target, paths, false)
    }

    /// Call it before a shell command, so that rules which the host saved until then are not put down to the command.
    pub fn before_command(&self) -> Result<(), Error> {
        self.note_rules(|_, _| None)
    }

    /// Call it after any call of a tool. `command` is a shell's line.
    pub fn after_call(&self, tool: &str, command: Option<&str>) -> Result<(), Error> {
        self.note_rules(|rule, is_new| {
            if ordinary::is_rule_for(rule, tool, command.unwrap_or_default()) {
                Some(false)
            } else {
                (is_new && command.is_some()).then_some(true)
            }
        })
    }

    /// Compares the files with the start, and makes a backup called `summary` of what has changed.
    ///
    /// Finishing again compares with this moment. A watch that was never started finds nothing.
    pub fn finish(&self, summary: &str) -> Result<Option<Noticed>, Error> {
        let _span = tracing::debug_span!("watch").entered();
        let Some(watch) = self.load()? else {
            return Ok(None);
        };
        let noticed = self.compare(&watch, summary)?;
        self.take_copies(&watch.target, &watch.paths, true)?;
        Ok(noticed)
    }

    /// Removes the watch and its copies.
    pub fn forget(self) {
        // One that stays is removed for its age.
        let _ = fs::remove_dir_all(self.store.dir());
    }

    fn load(&self) -> Result<Option<StoredWatch>, Error> {
        Ok(self.store.load(RECORD)?)
    }

    fn take_copies(
        &self,
        target: &Target,
        paths: &[WatchedPath],
        is_finished: bool,
    ) -> Result<(), Error> {
        if !self.store.dir().exists() {
            remove_old(&self.store.dir().with_file_name(""));
        }
        let folder = self.store.create()?;
        let mut watch = StoredWatch {
            target: target.clone(),
            paths: paths.to_vec(),
            started: Timestamp::now(),
            is_finished,
            copies: Vec::new(),
            unreadable: BTreeSet::new(),
            seen_rules: BTreeSet::new(),
            suspect_rules: BTreeSet::new(),
        };
        for WatchedPath { path, .. } in files_of(&watch) {
            let Ok(content) = Content::read(&path) else {
                watch.unreadable.insert(path);
                continue;
            };
            let Some(content) = ordinary::watched_part(&path, content) else {
                continue;
            };
            if ordinary::holds_saved_rules(&path) {
                watch.seen_rules.extend(
                    ordinary::saved_rules(&path, &content)
                        .iter()
                        .map(|rule| rule_id(rule)),
                );
            }
            let digest = content.digest();
            save_copy(&folder.join(&digest), &content)?;
            watch.copies.push(StoredCopy {
                path,
                digest,
                mode: content.mode,
            });
        }
        self.store.save_unflushed(RECORD, &watch)?;
        let is_needed =
            |name: &str| name.contains('.') || watch.copies.iter().any(|copy| copy.digest == name);
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if !entry.file_name().to_str().is_some_and(is_needed) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    /// Shows `judge` each saved rule and whether it is new. It may say whether the rule is a command's doing.
    fn note_rules(&self, judge: impl Fn(&str, bool) -> Option<bool>) -> Result<(), Error> {
        let Some(mut watch) = self.load()? else {
            return Ok(());
        };
        let mut is_changed = false;
        let files = watch
            .paths
            .iter()
            .map(|watched| match watched.path.ends_with("rules") {
                true => watched.path.join("default.rules"),
                false => watched.path.clone(),
            });
        for file in files.filter(|file| ordinary::holds_saved_rules(file)) {
            let Ok(Some(content)) = Content::read(&file) else {
                continue;
            };
            for rule in ordinary::saved_rules(&file, &content) {
                let id = rule_id(&rule);
                let is_new = watch.seen_rules.insert(id.clone());
                is_changed |= is_new;
                is_changed |= match judge(&rule, is_new) {
                    Some(true) => watch.suspect_rules.insert(id),
                    Some(false) => watch.suspect_rules.remove(&id),
                    None => false,
                };
            }
        }
        if is_changed {
            self.store.save_unflushed(RECORD, &watch)?;
        }
        Ok(())
    }

    fn compare(&self, watch: &StoredWatch, summary: &str) -> Result<Option<Noticed>, Error> {
        let mut noticed = Noticed::default();
        let mut files = Files::default();
        let mut hosts = Vec::new();
        let mut backups = None;
        for WatchedPath { host, path } in files_of(watch) {
            if watch.unreadable.contains(&path) {
                continue;
            }
            let Ok(present) = Content::read(&path) else {
                noticed.files.push(shown(&path));
                continue;
            };
            let is_unusual = |before: Option<&Content>, after: Option<&Content>| {
                ordinary::is_unusual(host, &path, [before, after], |rule| {
                    watch.suspect_rules.contains(&rule_id(rule))
                })
            };
            let now = ordinary::watched_part(&path, present.clone());
            let mut known = self.copy_of(watch, &path)?;
            if !is_unusual(known.as_ref(), now.as_ref()) {
                continue;
            }
            let backups: &Vec<StoredBackup> = match &backups {
                Some(backups) => backups,
                None => backups.insert(self.backups.stored_backups()?),
            };
            for backup in backups
                .iter()
                .rev()
                .filter(|backup| backup.time >= watch.started)
            {
                if let Some([before, after]) = self.backups.both_sides(backup, &path)
                    && !is_unusual(
                        known.as_ref(),
                        ordinary::watched_part(&path, before).as_ref(),
                    )
                {
                    known = ordinary::watched_part(&path, after);
                }
            }
            if is_unusual(known.as_ref(), now.as_ref()) {
                let file = files.open(&path)?;
                file.before = ordinary::with_watched_part(&path, known, present.as_ref());
                file.after = present;
                hosts.extend(host);
            }
        }
        if files.changed().next().is_some() {
            let host = hosts.first().copied().unwrap_or(watch.target.host);
            self.back_up(
                Target {
                    host,
                    ..watch.target.clone()
                },
                files,
                summary,
                &mut noticed,
            )?;
        }
        Ok((!noticed.files.is_empty()).then_some(noticed))
    }

    fn back_up(
        &self,
        target: Target,
        files: Files,
        summary: &str,
        noticed: &mut Noticed,
    ) -> Result<(), Error> {
        noticed
            .files
            .extend(files.changed().map(|file| shown(&file.path)));
        noticed.changes = Preview::of(&files, target.host, Redactor::new(&self.env)).keys;
        noticed
            .changes
            .retain(|change| !ordinary::is_ordinary_key(target.host, &change.path));
        noticed.changes.sort_by_key(|change| !change.is_sensitive());
        let change = ResolvedChange {
            configs: target.files(&self.env),
            target,
            files,
            summary: summary.to_owned(),
            requires_restart: false,
            is_restore: false,
            spare_folders: Vec::new(),
        };
        noticed.backup_id = Some(transaction::back_up_past_change(&self.backups, &change)?);
        Ok(())
    }

    fn copy_of(&self, watch: &StoredWatch, path: &Path) -> Result<Option<Content>, Error> {
        let Some(StoredCopy { digest, mode, .. }) =
            watch.copies.iter().find(|copy| copy.path == path)
        else {
            return Ok(None);
        };
        let copy = self.store.dir().join(digest);
        match Content::read(&copy) {
            Ok(Some(content)) if content.digest() == *digest => Ok(Some(Content {
                mode: *mode,
                ..content
            })),
            _ => Err(Error::BackupDamaged { path: copy }),
        }
    }
}

/// The watched files, each once. A folder stands for the files that are in it, and that were at the start.
fn files_of(watch: &StoredWatch) -> Vec<WatchedPath> {
    let mut files = Vec::new();
    let mut seen = BTreeSet::new();
    for WatchedPath { host, path } in &watch.paths {
        let present = fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let earlier = watch
            .copies
            .iter()
            .map(|copy| copy.path.clone())
            .filter(|file| file.starts_with(path));
        let itself = (!path.is_dir()).then(|| path.clone());
        for path in present
            .filter(|file| !file.is_dir())
            .chain(earlier)
            .chain(itself)
        {
            if seen.insert(path.clone()) {
                files.push(WatchedPath { host: *host, path });
            }
        }
    }
    files
}

/// A copy is named by its digest, and checked against that when it is read. So it needs no flush to the disk.
fn save_copy(path: &Path, content: &Content) -> Result<(), Error> {
    if Content::read(path).is_ok_and(|copy| copy.is_some_and(|copy| copy.bytes == content.bytes)) {
        return Ok(());
    }
    let file = fs::File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(PRIVATE)
        .open(path);
    file.and_then(|mut file| file.write_all(&content.bytes))
        .map_err(Error::writing(path))
}

/// A rule may hold a token, so only its digest goes into the record.
fn rule_id(rule: &str) -> String {
    aq_core::short_digest([rule])
}

fn remove_old(watches: &Path) {
    for entry in fs::read_dir(watches).into_iter().flatten().flatten() {
        let used = entry.metadata().and_then(|folder| folder.modified());
        if used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_AGE)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
