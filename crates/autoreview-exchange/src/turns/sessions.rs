//! What is remembered of each session, from one hook's process to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use aq_core::machine::TreeId;
use aq_core::os::{Store, Versioned};
use aq_core::secrets::{FingerprintKey, Fingerprints, UnkeyedFingerprints};
use aq_core::turn::{Activity, Lineage, Session};
use serde::{Deserialize, Serialize};

use super::claims::CommandLog;
use super::conversation::Conversation;
use super::{TurnError, TurnSummary};
use crate::secret_files::SecretFiles;
use crate::worktree::{WatchedFolder, WorkspaceSnapshot};

const KEEP: usize = 500;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The lock is held only to read and write one record.
pub(super) const LOCK_WAIT: Duration = Duration::from_secs(10);

const KEY_NAME: &str = "fingerprints";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SessionRecord {
    /// Rises when a turn starts or ends, so that a slow process sees that another has overtaken it.
    pub revision: u64,
    /// The folder that the agent works in.
    pub folder: Option<PathBuf>,
    /// Where the snapshots were taken.
    #[serde(rename = "place")]
    pub watched: Option<WatchedFolder>,
    pub session: Session<WorkspaceSnapshot>,
    pub activity: Activity,
    /// The trees of the loop that waits for the agent's fix.
    #[serde(rename = "moments")]
    pub loop_snapshots: BTreeMap<TreeId, WorkspaceSnapshot>,
    /// What the agent is to learn at its next turn, and the turn at which it did.
    #[serde(rename = "news")]
    pub for_agent: Option<(String, Option<String>)>,
    /// Why some edits were not reviewed, which the user hears at the next end of a turn.
    #[serde(rename = "untold")]
    pub unreported_gap: Option<String>,
    /// The secrets in the session's prompts, which the agent may write without their label.
    pub prompt_secrets: Fingerprints,
    /// The same as the first release stored them. They are keyed when the record is read.
    #[serde(
        rename = "pasted",
        skip_serializing_if = "UnkeyedFingerprints::is_empty"
    )]
    unkeyed_secrets: UnkeyedFingerprints,
    /// Found at a turn's start, since the hook after a tool call has no time to search.
    pub secret_files: SecretFiles,
    pub conversation: Conversation,
    pub commands: CommandLog,
    /// The ids of the session's commits that may hold a credential of which the user has not heard.
    pub unsettled_commits: BTreeSet<String>,
    pub last_code_edit: Option<SystemTime>,
    pub turn: TurnNotes,
    /// The id of the turn before the current one.
    pub previous_turn: Option<String>,
    /// Whether the current turn began before the end of that one had come.
    pub has_overtaken: bool,
    /// Whether findings are on their way to the agent from a review in the background.
    pub awaits_wake: bool,
    /// Whether the host has said that the session is over.
    pub has_ended: bool,
}

/// What holds from one prompt of the user's to the next, through all hand-backs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TurnNotes {
    /// Whether the user asked for no review.
    pub is_skipped: bool,
    /// Whether something changed that a snapshot showed, or that none can show.
    pub may_have_changed_something: bool,
    /// The files that edit tools wrote.
    pub edited: BTreeSet<PathBuf>,
    /// The other work trees in which the agent's shell has been.
    pub other_work_trees: BTreeSet<PathBuf>,
    /// How often a claim has gone back to the agent.
    pub claim_rounds: u32,
    /// The outcome of the review, which waits while the agent answers for a claim.
    pub withheld: Option<TurnSummary>,
    /// The findings that do not block, each as a paragraph.
    pub minor_findings: Vec<String>,
}

impl Versioned for SessionRecord {
    const VERSION: u32 = 1;
}

#[derive(Default, Serialize, Deserialize)]
struct Subagents(Lineage);

impl Versioned for Subagents {
    const VERSION: u32 = 1;
}

#[derive(Serialize, Deserialize)]
struct StoredKey(FingerprintKey);

impl Versioned for StoredKey {
    const VERSION: u32 = 1;
}

/// The records of all hosts' sessions, as one host names its own.
#[derive(Debug)]
pub(super) struct Sessions {
    records: Store,
    subagents: Store,
    keys: Store,
    host: &'static str,
}

impl Sessions {
    pub(super) fn new(store: &Store, host: &'static str) -> Self {
        Self {
            records: store.sub("sessions"),
            subagents: store.sub("subagents"),
            keys: store.sub("keys"),
            host,
        }
    }

    /// The name of a session's record.
    pub(super) fn name(&self, session: &str) -> String {
        aq_core::digest([self.host, session])
    }

    /// A record that cannot be read counts as none, so that its turn is not reviewed and the next one is.
    pub(super) fn load(&self, session: &str) -> SessionRecord {
        self.load_named(&self.name(session)).unwrap_or_default()
    }

    pub(super) fn load_named(&self, name: &str) -> Option<SessionRecord> {
        let mut record: SessionRecord = self.records.load(name).ok()??;
        if !record.unkeyed_secrets.is_empty() {
            let key = self.key().ok()?;
            record
                .prompt_secrets
                .migrate(&key, std::mem::take(&mut record.unkeyed_secrets));
        }
        Some(record)
    }

    pub(super) fn update<T>(
        &self,
        session: &str,
        edit: impl FnOnce(&mut SessionRecord) -> Result<T, TurnError>,
    ) -> Result<T, TurnError> {
        self.update_named(&self.name(session), edit)
    }

    pub(super) fn update_named<T>(
        &self,
        name: &str,
        edit: impl FnOnce(&mut SessionRecord) -> Result<T, TurnError>,
    ) -> Result<T, TurnError> {
        let _lock = self.records.lock("sessions", LOCK_WAIT)?;
        let before = self.load_named(name).unwrap_or_default();
        let mut record = before.clone();
        let result = edit(&mut record)?;
        if record != before {
            // Every tool call waits for this, and the snapshots would not survive a power cut either.
            self.records.save_unflushed(name, &record)?;
            if before == SessionRecord::default() {
                self.records.prune(KEEP, MAX_AGE)?;
            }
        }
        Ok(result)
    }

    /// The installation's key for the fingerprints of secrets. It is made when the first is taken.
    pub(super) fn key(&self) -> Result<FingerprintKey, TurnError> {
        let stored = || self.keys.load::<StoredKey>(KEY_NAME).ok().flatten();
        if let Some(StoredKey(key)) = stored() {
            return Ok(key);
        }
        let _lock = self.keys.lock(KEY_NAME, LOCK_WAIT)?;
        if let Some(StoredKey(key)) = stored() {
            return Ok(key);
        }
        let mut random = [0; 32];
        getrandom::fill(&mut random)
            .map_err(|error| TurnError::NoRandomness(std::io::Error::other(error.to_string())))?;
        let key = StoredKey(FingerprintKey::new(random));
        self.keys.save(KEY_NAME, &key)?;
        Ok(key.0)
    }

    /// Keys the fingerprints in the records of the first release, once, so that no idle session keeps plain ones.
    pub(super) fn migrate_all(&self) -> Result<(), TurnError> {
        if self.keys.dir().exists() {
            return Ok(());
        }
        self.keys.create()?;
        let _lock = self.records.lock("sessions", LOCK_WAIT)?;
        for name in self.records.names()? {
            let has_secrets = |record: &SessionRecord| !record.prompt_secrets.is_empty();
            if let Some(record) = self.load_named(&name).filter(has_secrets) {
                self.records.save(&name, &record)?;
            }
        }
        Ok(())
    }

    /// The session that a person talks to.
    pub(super) fn root(&self, session: &str) -> String {
        self.lineage().0.root(session).to_owned()
    }

    pub(super) fn link(&self, child: &str, parent: &str) -> Result<(), TurnError> {
        let _lock = self.subagents.lock(self.host, LOCK_WAIT)?;
        let mut lineage = self.lineage();
        lineage.0.link(child, parent);
        Ok(self.subagents.save(self.host, &lineage)?)
    }

    /// What the tools of every session but `session` did.
    pub(super) fn activity_of_others(&self, session: &str) -> Vec<Activity> {
        let own = self.name(session);
        let others = self.all().filter(|(name, _)| *name != own);
        others.map(|(_, record)| record.activity).collect()
    }

    /// Every snapshot that any session still needs of `watched`.
    pub(super) fn snapshots(&self, watched: &WatchedFolder) -> Vec<WorkspaceSnapshot> {
        let mut needed = Vec::new();
        for (_, record) in self.all() {
            if record
                .watched
                .as_ref()
                .is_some_and(|other| other.root() == watched.root())
            {
                needed.extend(record.session.snapshots().cloned());
                needed.extend(record.loop_snapshots.into_values());
            }
        }
        needed
    }

    fn all(&self) -> impl Iterator<Item = (String, SessionRecord)> {
        let names = self.records.names().unwrap_or_default();
        names.into_iter().filter_map(|name| {
            let record = self.records.load(&name).ok()??;
            Some((name, record))
        })
    }

    fn lineage(&self) -> Subagents {
        self.subagents
            .load(self.host)
            .ok()
            .flatten()
            .unwrap_or_default()
    }
}
