//! Where a session is stored.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use compact_score::{ReadError, Search, SessionStore, StoredSession, Transcript};
use jiff::Timestamp;
use serde::Deserialize;

use super::homes;
use crate::Context;

/// One session that has yet to be read: a file, or a part of OpenClaw's store.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub stored: Option<StoredSession>,
    pub updated: Timestamp,
}

impl Source {
    /// The session that a host keeps in a file of its own.
    pub(crate) fn file(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            stored: None,
            updated: Timestamp::default(),
        }
    }

    /// The session that one of OpenClaw's hooks speaks of. `session_file` is a path on older hosts, and on newer ones
    /// `sqlite:<agent>:<id>:` and the path of an index that the store has replaced.
    pub(crate) fn of_openclaw(
        context: &Context,
        session_file: Option<&str>,
        agent_id: &str,
        session_id: &str,
    ) -> Result<Self> {
        let mut agents = homes::openclaw_agents(context);
        agents.retain(|agent| agent.ends_with(agent_id));
        match session_file {
            Some(file) if file.starts_with("sqlite:") => {
                let index = file.splitn(4, ':').nth(3).map(Path::new);
                if let Some(agent) = index.and_then(|index| index.ancestors().nth(2)) {
                    agents.insert(0, agent.to_owned());
                }
            }
            Some(file) if Path::new(file).is_file() => return Ok(Self::file(Path::new(file))),
            _ => {}
        }
        let places = agents
            .iter()
            .flat_map(|agent| homes::openclaw_places(agent));
        let mut failure = None;
        for source in homes::sessions_in(places) {
            match source {
                Ok(source) if source.is_named(session_id) => return Ok(source),
                Ok(_) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(|| {
            anyhow!(
                "found no session {session_id:?} of OpenClaw's agent {agent_id:?}; check OPENCLAW_STATE_DIR"
            )
        }))
    }

    /// The sessions in a file or under a folder, and what could not be looked into.
    pub(crate) fn under(path: &Path) -> Vec<Result<Self>> {
        if path.is_dir() {
            return Self::in_folder(path);
        }
        Self::in_file(path).map_or_else(
            |error| vec![Err(error)],
            |sources| sources.into_iter().map(Ok).collect(),
        )
    }

    /// The sessions in a file: each one of a store, or else the file itself.
    pub(crate) fn in_file(path: &Path) -> Result<Vec<Self>> {
        let list = || -> Result<_, ReadError> {
            let metadata = fs::metadata(path)?;
            // A pipe can be read only once, so it is not looked into here.
            if !metadata.is_file() || !is_database(path)? {
                let updated = Timestamp::try_from(metadata.modified()?).unwrap_or_default();
                return Ok(vec![Self {
                    updated,
                    ..Self::file(path)
                }]);
            }
            let source = |stored: StoredSession| Self {
                path: path.to_owned(),
                updated: stored.updated,
                stored: Some(stored),
            };
            Ok(SessionStore::open(path)?
                .sessions()?
                .into_iter()
                .map(source)
                .collect())
        };
        list().with_context(|| cannot_read(path))
    }

    /// What may be sessions at any depth under `folder`. Links to folders are not followed.
    fn in_folder(folder: &Path) -> Vec<Result<Self>> {
        let mut found = Vec::new();
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            let entries = fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let mut entries = entries
                .with_context(|| cannot_read(&folder))
                .unwrap_or_else(|error| {
                    found.push(Err(error));
                    Vec::new()
                });
            entries.sort_by_key(fs::DirEntry::file_name);
            for entry in entries {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(entry.path());
                } else if entry.path().is_file() {
                    let sources = Self::under(&entry.path()).into_iter();
                    found.extend(
                        sources.filter(|source| !source.as_ref().is_err_and(is_no_transcript)),
                    );
                }
            }
        }
        found
    }

    pub(crate) fn read(&self) -> Result<Transcript> {
        match &self.stored {
            Some(session) => {
                SessionStore::open(&self.path).and_then(|store| store.transcript(&session.id))
            }
            None => File::open(&self.path)
                .map_err(ReadError::from)
                .and_then(Transcript::read),
        }
        .with_context(|| cannot_read(&self.path))
    }

    /// Like [`read`](Self::read), and keeps the tool output that `search` may want.
    pub(crate) fn read_for(&self, search: &Search) -> Result<Transcript> {
        let read = || match &self.stored {
            Some(session) => search.read_stored(&SessionStore::open(&self.path)?, &session.id),
            None => search.read(File::open(&self.path)?),
        };
        read().with_context(|| cannot_read(&self.path))
    }

    /// Whether `name` is the session's key or id. Hosts put the id into a file's name.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        if let Some(session) = &self.stored {
            return session.is_named(name);
        }
        let id = self.id_in_index(name).unwrap_or_else(|| name.to_owned());
        let file = self.path.file_name().unwrap_or_default().to_string_lossy();
        let stem = file.split(".jsonl").next().unwrap_or_default();
        stem.strip_suffix(&id)
            .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(['-', '_']))
    }

    /// A name for people, in which nothing is masked or escaped yet.
    pub(crate) fn label(&self) -> String {
        match self.session() {
            Some(session) => format!("{session} in {}", self.path.display()),
            None => self.path.display().to_string(),
        }
    }

    /// What `--session` calls it, if it is one of several in its file.
    pub(crate) fn session(&self) -> Option<&str> {
        self.stored.as_ref().map(|session| {
            if session.is_current {
                &*session.key
            } else {
                &*session.id
            }
        })
    }

    /// Older installs of OpenClaw map keys to ids in a file beside the transcripts.
    fn id_in_index(&self, key: &str) -> Option<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct IndexEntry {
            session_id: Option<String>,
        }
        let index = key
            .contains(':')
            .then(|| fs::read(self.path.with_file_name("sessions.json")))?
            .ok()?;
        serde_json::from_slice::<std::collections::HashMap<String, IndexEntry>>(&index)
            .ok()?
            .remove(key)?
            .session_id
    }
}

/// Whether reading failed only because the file is something else, as most files in a folder may be.
pub(crate) fn is_no_transcript(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ReadError::NotATranscript(_)))
}

fn is_database(path: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(16).read_to_end(&mut start)?;
    Ok(start == b"SQLite format 3\0")
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
