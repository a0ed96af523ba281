//! What is remembered of each session, from one hook's process to the next.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use aq_core::machine::TreeId;
use aq_core::os::{Store, Versioned};
use aq_core::turn::{Activity, Lineage, Pasted, Session, Span};
use autoreview_exchange::worktree::{WatchedFolder, WorkspaceSnapshot};
use serde::{Deserialize, Serialize};

use crate::terminal;

const KEEP: usize = 500;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The lock is held only to read and write one record.
const LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// Rises when a turn starts or ends, so that a slow process sees that another has overtaken it.
    pub revision: u64,
    /// The folder that the agent works in.
    pub folder: Option<PathBuf>,
    /// Where the moments were taken.
    pub place: Option<WatchedFolder>,
    pub session: Session<WorkspaceSnapshot>,
    pub activity: Activity,
    /// The secrets in the session's requests, which the agent may write without their label.
    #[serde(default)]
    pub pasted: Pasted,
    /// The trees of the loop that waits for the agent's fix.
    pub moments: BTreeMap<TreeId, WorkspaceSnapshot>,
    /// What the agent is to learn at its next turn, and the turn at which it did.
    pub news: Option<(String, Option<String>)>,
    /// Why some edits were not reviewed, which the user has yet to hear.
    pub untold: Option<String>,
}

impl Versioned for Record {
    const VERSION: u32 = 1;
}

/// The change of a turn whose end never came, if it made one.
pub(super) type CutShort = Result<Option<Span<WorkspaceSnapshot>>>;

impl Record {
    pub(super) fn recover(&mut self, cut_short: CutShort) {
        match cut_short {
            Ok(None) => {}
            Ok(Some(change)) => {
                self.session.interrupt(change);
                self.untold = Some(
                    "an earlier turn was cut short; its edits go with the next turn that edits"
                        .into(),
                );
            }
            Err(error) => {
                self.session.drop_carried();
                let error = terminal::describe(&error);
                self.untold = Some(format!(
                    "an earlier turn's edits cannot be told apart ({error}); run `aq review`"
                ));
            }
        }
    }

    /// Makes ready for a turn in `place`. What was carried in another cannot come along.
    pub(super) fn move_to(&mut self, place: &WatchedFolder, folder: PathBuf) {
        if self
            .place
            .replace(place.clone())
            .is_some_and(|left| left != *place)
        {
            self.session.drop_carried();
        }
        self.folder = Some(folder);
        self.moments.clear();
        self.revision += 1;
    }

    /// The news is told once, and again if the host announces the same turn again.
    pub(super) fn take_news(&mut self, turn: Option<&str>) -> Option<String> {
        let (text, _) = self
            .news
            .take()
            .filter(|(_, told_at)| told_at.is_none() || told_at.as_deref() == turn)?;
        self.news = turn.map(|turn| (text.clone(), Some(turn.to_owned())));
        Some(text)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Family(Lineage);

impl Versioned for Family {
    const VERSION: u32 = 1;
}

/// The records of all hosts' sessions, as one host names its own.
pub(super) struct Sessions {
    records: Store,
    families: Store,
    host: &'static str,
}

impl Sessions {
    pub(super) fn new(state: &Store, host: &'static str) -> Self {
        Self {
            records: state.sub("sessions"),
            families: state.sub("subagents"),
            host,
        }
    }

    /// A record that cannot be read counts as none, so that its turn is not reviewed and the next one is.
    pub(super) fn load(&self, session: &str) -> Record {
        self.records
            .load(&self.name(session))
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    pub(super) fn update<T>(
        &self,
        session: &str,
        edit: impl FnOnce(&mut Record) -> Result<T>,
    ) -> Result<T> {
        let _lock = self.records.lock("sessions", LOCK_WAIT)?;
        let before = self.load(session);
        let mut record = before.clone();
        let result = edit(&mut record)?;
        if record != before {
            // Every tool call waits for this, and the snapshots would not survive a power cut either.
            self.records.save_unflushed(&self.name(session), &record)?;
            if before == Record::default() {
                self.records.prune(KEEP, MAX_AGE)?;
            }
        }
        Ok(result)
    }

    /// The session that a person talks to.
    pub(super) fn root(&self, session: &str) -> String {
        self.family().0.root(session).to_owned()
    }

    pub(super) fn link(&self, child: &str, parent: &str) -> Result<()> {
        let _lock = self.families.lock(self.host, LOCK_WAIT)?;
        let mut family = self.family();
        family.0.link(child, parent);
        Ok(self.families.save(self.host, &family)?)
    }

    /// The records of every session but `session`.
    pub(super) fn others(&self, session: &str) -> Vec<Record> {
        let (own, names) = (self.name(session), self.records.names().unwrap_or_default());
        names
            .iter()
            .filter(|name| **name != own)
            .filter_map(|name| self.records.load(name).ok()?)
            .collect()
    }

    /// Every moment that any session still needs of `place`.
    pub(super) fn moments(&self, place: &WatchedFolder) -> Vec<WorkspaceSnapshot> {
        let names = self.records.names().unwrap_or_default();
        let records = names
            .iter()
            .filter_map(|name| self.records.load::<Record>(name).ok()?);
        let here = records.filter(|record| {
            record
                .place
                .as_ref()
                .is_some_and(|it| it.root() == place.root())
        });
        here.flat_map(|it| {
            it.session
                .snapshots()
                .chain(it.moments.values())
                .cloned()
                .collect::<Vec<_>>()
        })
        .collect()
    }

    fn family(&self) -> Family {
        self.families
            .load(self.host)
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    fn name(&self, session: &str) -> String {
        aq_core::digest([self.host, session])
    }
}
