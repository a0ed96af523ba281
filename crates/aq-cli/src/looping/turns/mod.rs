//! Follows an agent's turns for every host. An adapter only translates its events into these calls.

mod authors;
mod end;
mod review;
mod sessions;
mod survey;
mod verdict;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context as _, Result};
use aq_core::os::Store;
use aq_core::path::relative_to;
use aq_core::turn::{ToolUse, When};
use autoreview_exchange::worktree::{WatchedFolder, Workspace, WorkspaceSnapshot};
use autoreview_exchange::{RuleSet, RulesSource};
use serde_json::Value;

pub(crate) use end::{End, Ended, Fixer};
use sessions::{CutShort, Record, Sessions};
use verdict::Verdict;

use crate::settings::{Guard, Settings};
use crate::{Context, engines};

/// How one host differs from the others.
#[derive(Debug)]
pub(crate) struct Host {
    /// Keeps its sessions apart from other hosts'.
    pub name: &'static str,
    /// Whether a folder without git is watched as a whole. Otherwise only files that edit tools name are.
    pub snapshots_plain_folders: bool,
    /// Whether a file is the agent's memory. The path is from the agent's folder, or absolute if outside it.
    pub is_own_note: fn(&Path) -> bool,
}

/// Where an event comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct At<'a> {
    /// The host's key for the session, which may be a subagent's.
    pub session: &'a str,
    /// The host's id for the turn.
    pub turn: Option<&'a str>,
    /// The folder that the agent works in; `None` for that of the session's last start.
    pub folder: Option<&'a Path>,
}

/// One host's sessions.
pub(crate) struct Turns<'a> {
    context: &'a Context,
    settings: &'a Settings,
    host: &'a Host,
    state: Store,
    sessions: Sessions,
    remarks: Mutex<Vec<String>>,
}

/// Whether turns are reviewed. They never are below aq's own reviewers, fixers and checks.
pub(crate) fn is_on(context: &Context, settings: &Settings) -> bool {
    settings.enabled && settings.guards.contains(&Guard::Loop) && !engines::is_nested(context)
}

impl<'a> Turns<'a> {
    pub(crate) fn new(
        context: &'a Context,
        settings: &'a Settings,
        host: &'a Host,
    ) -> Result<Self> {
        let state = context.state()?;
        let sessions = Sessions::new(&state, host.name);
        Ok(Self {
            context,
            settings,
            host,
            state,
            sessions,
            remarks: Mutex::default(),
        })
    }

    /// Notes the files before a turn, and gives what the agent has yet to learn of its last.
    pub(crate) async fn start(&self, at: At<'_>, request: &str) -> Result<Option<String>> {
        if !is_on(self.context, self.settings) {
            return Ok(None);
        }
        let record = self.sessions.load(at.session);
        let folder = self.folder(at, &record)?;
        if self.sessions.root(at.session) != at.session {
            return self.sessions.update(at.session, |record| {
                *record = Record {
                    folder: Some(folder),
                    ..Record::default()
                };
                Ok(None)
            });
        }
        let request = self.mask(at, request, &record)?;
        let place = self.place(&folder, &record)?;
        // A message in mid-turn comes from wherever the agent's shell is.
        let is_mid_turn = record.session.turn().is_some_and(|turn| turn.is_open())
            && record.session.has_start_of(at.turn);
        let stays = is_mid_turn || record.place.as_ref() == Some(&place);
        if stays && record.session.clone().resume(at.turn, &request) {
            return self.sessions.update(at.session, |record| {
                if record.session.turn().is_none_or(|turn| !turn.is_open()) {
                    record.activity.rest(SystemTime::now());
                }
                record.session.resume(at.turn, &request);
                Ok(record.take_news(at.turn))
            });
        }

        self.begin(at, &request, &record, place, folder).await
    }

    /// Follows an agent that goes to another work tree in mid-turn. The turn begins afresh there.
    pub(crate) async fn moved(&self, at: At<'_>) -> Result<()> {
        let record = self.sessions.load(at.session);
        let Some(turn) = record
            .session
            .turn()
            .filter(|_| is_on(self.context, self.settings))
        else {
            return Ok(());
        };
        let folder = self.folder(at, &record)?;
        let place = self.place(&folder, &record)?;
        if record.place.as_ref() != Some(&place) {
            self.begin(at, &turn.request, &record, place, folder)
                .await?;
        }
        Ok(())
    }

    async fn begin(
        &self,
        at: At<'_>,
        request: &str,
        record: &Record,
        place: WatchedFolder,
        folder: PathBuf,
    ) -> Result<Option<String>> {
        let left = record.place.as_ref().filter(|left| **left != place);
        let mut untold = None;
        if let Some(left) = left
            && self.leaves_edits(record, left, &place).await
        {
            let left = left.root().display();
            untold = Some(format!(
                "the agent has left {left}, and its edits there are not approved; run `aq review` in it"
            ));
        }
        let workspace = self.open(&place, &folder).await?;
        let (mut now, cut_short) = self
            .snapshot(&workspace, Some(record).filter(|_| left.is_none()))
            .await?;
        let news = self.sessions.update(at.session, |record| {
            record.recover(cut_short);
            record.move_to(&place, folder);
            record.untold = untold.or(record.untold.take());
            record.activity.rest(now.time);
            now.unwatch();
            self.watch_rules(&mut now, &place)?;
            record.session.start(at.turn, request, now);
            Ok(record.take_news(at.turn))
        })?;
        // Failing to tidy changes nothing of this turn, and is tried again later.
        let _ = workspace.tidy(|| self.sessions.moments(&place)).await;
        Ok(news)
    }

    /// Notes a tool call. It starts no process, and does not wait for a loop.
    pub(crate) fn tool(&self, at: At<'_>, name: &str, input: &Value, when: When) -> Result<()> {
        if !is_on(self.context, self.settings) {
            return Ok(());
        }
        let mut used = ToolUse::of(name, input, &self.settings.mutating_tools);
        if let ToolUse::Edits(paths) = &mut used {
            let folder = self.folder(at, &self.sessions.load(at.session))?;
            *paths = paths
                .iter()
                .map(|path| self.resolve(&folder, path))
                .collect();
        }
        self.sessions
            .update(&self.sessions.root(at.session), |record| {
                record.activity.note(&used, when, SystemTime::now());
                if let (ToolUse::Edits(paths), Some(place), Some(turn)) =
                    (&used, &record.place, record.session.turn_mut())
                {
                    for path in paths {
                        turn.start
                            .watch(path, when == When::Before, place, &self.state)?;
                    }
                }
                Ok(())
            })
    }

    /// Notes that `parent` started a subagent, whose edits are then the root session's.
    pub(crate) fn spawned(&self, parent: &str, child: &str) -> Result<()> {
        if !is_on(self.context, self.settings) {
            return Ok(());
        }
        self.sessions.link(child, parent)?;
        self.sessions.update(&self.sessions.root(parent), |record| {
            record.session.spawned(child);
            Ok(())
        })
    }

    /// Notes that a subagent has finished.
    pub(crate) fn returned(&self, parent: &str, child: &str) -> Result<()> {
        if !is_on(self.context, self.settings) {
            return Ok(());
        }
        self.sessions.update(&self.sessions.root(parent), |record| {
            record.session.returned(child);
            Ok(())
        })
    }

    /// Puts a remark on the record of the loop that is about to run, or is running.
    pub(crate) fn remark(&self, text: impl Into<String>) {
        self.remarks
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(text.into());
    }

    /// What is stored, and later sent to a model, must not hold a key that the user pasted, now or earlier.
    fn mask(&self, at: At<'_>, request: &str, record: &Record) -> Result<String> {
        let (mut masker, mut pasted) = (self.context.env.masker(), record.pasted.clone());
        masker.learn(request);
        pasted.teach(request, &mut masker);
        pasted.note(request);
        if pasted != record.pasted {
            self.sessions.update(at.session, |record| {
                Ok(std::mem::replace(&mut record.pasted, pasted))
            })?;
        }
        Ok(masker.mask(request).into_owned())
    }

    /// Whether the session has unapproved edits in the place that it `left` for `next`. In doubt, it has.
    async fn leaves_edits(
        &self,
        record: &Record,
        left: &WatchedFolder,
        next: &WatchedFolder,
    ) -> bool {
        let Some(turn) = record
            .session
            .turn()
            .filter(|turn| turn.may_have_edits() && record.session.carried().is_none())
        else {
            return record.session.carried().is_some();
        };
        let look = async {
            let workspace = self
                .open(left, record.folder.as_deref().unwrap_or(left.root()))
                .await?;
            let now = workspace.snapshot(Some(&turn.start)).await?;
            let mut difference = workspace.compare(&turn.start, &now, &no_rules()).await?;
            // A work tree that was made inside the old one is no edit to it.
            difference
                .change
                .files
                .retain(|file| left.root().join(&file.path) != next.root());
            anyhow::Ok(!difference.is_empty())
        };
        look.await.unwrap_or(true)
    }

    /// The files now, and what the record's turn had changed if its end never came.
    async fn snapshot(
        &self,
        workspace: &Workspace,
        record: Option<&Record>,
    ) -> Result<(WorkspaceSnapshot, CutShort)> {
        let turn = record
            .and_then(|record| record.session.turn())
            .filter(|turn| turn.is_open());
        let Some((record, turn)) = record.zip(turn) else {
            return Ok((workspace.snapshot(None).await?, Ok(None)));
        };
        let start = &turn.start;
        let now = workspace.snapshot(Some(start)).await?;
        let change = async {
            let is_unchanged = start.is_same_as(&now)
                || workspace
                    .compare(start, &now, &no_rules())
                    .await?
                    .is_empty();
            if is_unchanged {
                return Ok(None);
            }
            Ok(Some(
                workspace
                    .span(&self.base(workspace, record, start).await?, &now)
                    .await?,
            ))
        };
        let change = change.await;
        Ok((now, change))
    }

    /// The files without the turn's change and what was carried into it.
    async fn base(
        &self,
        workspace: &Workspace,
        record: &Record,
        start: &WorkspaceSnapshot,
    ) -> Result<WorkspaceSnapshot> {
        Ok(match record.session.carried() {
            Some(carried) => workspace.without(start, &carried.change).await?,
            None => start.clone(),
        })
    }

    async fn open(&self, place: &WatchedFolder, folder: &Path) -> Result<Workspace> {
        let (is_own_note, folder) = (self.host.is_own_note, folder.to_owned());
        let workspace = Workspace::open(place.clone(), &self.state, &self.context.env).await?;
        Ok(workspace
            .leaving_out(move |path| is_own_note(path.strip_prefix(&folder).unwrap_or(path))))
    }

    fn folder(&self, at: At<'_>, record: &Record) -> Result<PathBuf> {
        let folder = at
            .folder
            .or(record.folder.as_deref())
            .context("the host did not say where the agent works")?;
        Ok(self.resolve(&self.context.cwd, folder))
    }

    fn place(&self, folder: &Path, record: &Record) -> Result<WatchedFolder> {
        let otherwise = if self.host.snapshots_plain_folders {
            WatchedFolder::Folder
        } else {
            WatchedFolder::NamedFiles
        };
        Ok(
            match (WatchedFolder::around(folder, otherwise)?, &record.place) {
                // An agent that has gone into a subfolder is still at the same work.
                (WatchedFolder::NamedFiles(now), Some(WatchedFolder::NamedFiles(then)))
                    if now.starts_with(then) =>
                {
                    WatchedFolder::NamedFiles(then.clone())
                }
                (place, _) => place,
            },
        )
    }

    /// The canonical form of a path as an agent wrote it, of a file that need not exist.
    fn resolve(&self, folder: &Path, path: &Path) -> PathBuf {
        let under_home = path
            .strip_prefix("~")
            .ok()
            .zip(self.context.home().ok())
            .map(|(rest, home)| home.join(rest));
        let path = under_home.unwrap_or_else(|| folder.join(path));
        let real = path.ancestors().find_map(|known| {
            Some(
                known
                    .canonicalize()
                    .ok()?
                    .join(path.strip_prefix(known).ok()?),
            )
        });
        let real = real.unwrap_or(path);
        relative_to(Path::new("/"), &real).map_or(real, |plain| Path::new("/").join(plain))
    }

    /// The rules file, from the root if it lies below.
    fn rules_path(&self, root: &Path) -> PathBuf {
        let path = root.join(&self.settings.rules_path);
        let absolute =
            || Path::new("/").join(relative_to(Path::new("/"), &path).unwrap_or_default());
        relative_to(root, &path).unwrap_or_else(absolute)
    }

    /// The rules are those at a turn's start, also where no snapshot has them.
    fn watch_rules(&self, start: &mut WorkspaceSnapshot, place: &WatchedFolder) -> Result<()> {
        Ok(start.watch(
            &place.root().join(self.rules_path(place.root())),
            true,
            place,
            &self.state,
        )?)
    }
}

/// For finding out whether anything changed, which broken rules must not prevent.
fn no_rules() -> RulesSource {
    RulesSource::Given(Box::<RuleSet>::default())
}
