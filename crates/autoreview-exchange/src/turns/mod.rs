//! The loop after an agent's turn, for any host.
//!
//! A host tells [`Turns`] of each prompt, tool call and end of a turn. It learns back what to show the user, and
//! what to send back to the agent. Each call may come from a new process, since all that is remembered is in the
//! store. The `turns` example is a whole host.
//!
//! ```no_run
//! use autoreview_exchange::aq_core::model::Model;
//! use autoreview_exchange::aq_core::os::{Env, Store};
//! use autoreview_exchange::turns::{HostProfile, Prompt, TurnEnd, TurnError, TurnId, Turns};
//!
//! async fn one_turn(store: Store, env: Env, model: &dyn Model) -> Result<TurnEnd, TurnError> {
//!     let turns = Turns::new(HostProfile::named("my-host"), store, env);
//!     let turn = TurnId { session: "1", turn: Some("1"), folder: Some("/work/shop".as_ref()) };
//!     turns.start(turn, Prompt::User("Add a total to the cart.")).await?;
//!     // The agent works.
//!     Ok(turns.end_with(turn, "I added it. All tests pass.", model).await)
//! }
//! ```
//!
//! # Carrying a turn
//!
//! A turn's change is the difference between a snapshot at its start and one at its end. A change that ends
//! unapproved is *carried*: the session keeps the two snapshots around it. When a later turn edits, the carried
//! change is taken out of that turn's starting snapshot, which gives a base that has what the user did in between
//! and nothing of the agent's. Both turns are then reviewed as one.
//!
//! A review in the background uses the same means. The turn is closed and its change carried *before* the model
//! is asked, so the next prompt finds nothing half done, and a review that is killed loses nothing.

mod authors;
mod by_hand;
mod claims;
mod commits;
mod conclude;
mod conversation;
mod elsewhere;
mod end;
mod error;
mod evidence;
mod honesty;
mod messages;
mod no_review;
mod pause;
mod review;
mod sessions;
mod settle;
mod start;
mod status;
mod take_change;
mod tools;

use std::path::{Path, PathBuf};

use aq_core::machine;
use aq_core::os::{Env, Store};
use aq_core::path::{expand_home, normalize, relative_to};
use aq_core::secrets::Masker;

pub use by_hand::note_passed_review;
pub use claims::{CommandEnd, CommandLog, FalseClaim};
pub use end::{EndOfTurn, Ending, HandBackRoute};
pub use error::TurnError;
pub use messages::{LogEntry, TurnEnd, TurnResult, TurnSummary};
pub use pause::Pauses;
pub use review::{PendingReview, Reviewer};
pub use start::{Prompt, Started};
pub use status::FolderStatus;
pub use tools::{ToolCall, ToolResult};

use self::sessions::{SessionRecord, Sessions};
use crate::change::{RuleSet, RulesSource};
use crate::worktree::{WatchedFolder, Workspace, WorkspaceSnapshot};

/// How one host differs from the others.
#[derive(Clone, Copy, Debug)]
pub struct HostProfile {
    /// Keeps its sessions apart from other hosts'. It becomes part of a file's name.
    pub name: &'static str,
    /// Whether a folder without git is watched as a whole. Otherwise only files that edit tools name are.
    pub snapshots_plain_folders: bool,
    /// Whether a file is the agent's memory. The path is from the agent's folder, or absolute if outside it.
    pub is_own_note: fn(&Path) -> bool,
    /// Whether the host shows the user a summary that the agent never sees, and may build one prompt twice.
    /// The agent is then told each outcome at its next turn.
    pub holds_replies: bool,
}

/// What the user has chosen.
#[derive(Clone, Debug)]
pub struct TurnsConfig {
    /// The limits of each loop.
    pub limits: machine::Config,
    /// The rules file, from the top of the work tree.
    pub rules_path: PathBuf,
    /// The tools whose input names the files that they edit.
    pub edit_tools: Vec<String>,
    /// The command with which a person reviews by hand what a turn's review could not.
    pub review_command: String,
    /// The command with which a person takes a fixer's edits back, if there is one.
    pub undo_command: Option<String>,
}

/// Which turn an event belongs to.
#[derive(Clone, Copy, Debug)]
pub struct TurnId<'a> {
    /// The host's key for the session, which may be a subagent's.
    pub session: &'a str,
    /// The host's id for the turn.
    pub turn: Option<&'a str>,
    /// The absolute path of the folder that the agent works in; `None` for that of the session's last start.
    pub folder: Option<&'a Path>,
}

/// One host's sessions.
#[derive(Debug)]
pub struct Turns {
    host: HostProfile,
    config: TurnsConfig,
    store: Store,
    env: Env,
    sessions: Sessions,
}

impl HostProfile {
    /// A host with nothing special about it.
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            snapshots_plain_folders: false,
            is_own_note: |_| false,
            holds_replies: false,
        }
    }
}

impl Default for TurnsConfig {
    fn default() -> Self {
        Self {
            limits: machine::Config::default(),
            rules_path: aq_core::rules::FILE_NAME.into(),
            edit_tools: ["edit", "write", "apply_patch"].map(String::from).into(),
            review_command: "aq review".into(),
            undo_command: None,
        }
    }
}

impl Turns {
    /// The sessions of `host`, which are kept in `store`. `env` says where git is, and has credentials to mask.
    pub fn new(host: HostProfile, store: Store, env: Env) -> Self {
        let sessions = Sessions::new(&store, host.name);
        Self {
            host,
            config: TurnsConfig::default(),
            store,
            env,
            sessions,
        }
    }

    /// Replaces the default [`TurnsConfig`].
    #[must_use]
    pub fn with_config(self, config: TurnsConfig) -> Self {
        Self { config, ..self }
    }

    /// All that is known to be secret in a session: the environment's, the secret files' and the prompts'.
    /// Of large secret files, it learns only what it needs to mask `texts`.
    fn masker(&self, record: &SessionRecord, texts: &[&str]) -> Result<Masker, TurnError> {
        let mut masker = record.secret_files.read_for(texts);
        masker.absorb(&self.masker_without_files(record)?);
        Ok(masker)
    }

    /// The secrets of the environment and of the session's prompts.
    fn masker_without_files(&self, record: &SessionRecord) -> Result<Masker, TurnError> {
        let mut masker = self.env.masker();
        if !record.prompt_secrets.is_empty() {
            masker.recognise(&self.sessions.key()?, &record.prompt_secrets);
        }
        Ok(masker)
    }

    async fn open(&self, watched: &WatchedFolder, folder: &Path) -> Result<Workspace, TurnError> {
        let workspace = Workspace::open(watched.clone(), &self.store, &self.env).await?;
        let (is_own_note, folder) = (self.host.is_own_note, folder.to_owned());
        Ok(workspace
            .leaving_out(move |path| is_own_note(path.strip_prefix(&folder).unwrap_or(path))))
    }

    /// The canonical path of the folder that the agent works in.
    fn folder(&self, id: TurnId<'_>, record: &SessionRecord) -> Result<PathBuf, TurnError> {
        let folder = id
            .folder
            .or(record.folder.as_deref())
            .ok_or(TurnError::NoFolder)?;
        Ok(self.resolve(Path::new("/"), folder))
    }

    /// What is watched of an agent's work in `folder`.
    fn watched(&self, folder: &Path, record: &SessionRecord) -> Result<WatchedFolder, TurnError> {
        let outside_git = match self.host.snapshots_plain_folders {
            true => WatchedFolder::Folder,
            false => WatchedFolder::NamedFiles,
        };
        let watched = WatchedFolder::around(folder, outside_git)?;
        Ok(match (&watched, &record.watched) {
            // An agent that has gone into a subfolder is still at the same work.
            (WatchedFolder::NamedFiles(now), Some(before @ WatchedFolder::NamedFiles(then)))
                if now.starts_with(then) =>
            {
                before.clone()
            }
            _ => watched,
        })
    }

    /// The canonical form of a path as an agent wrote it, of a file that need not exist.
    fn resolve(&self, folder: &Path, path: &Path) -> PathBuf {
        let path = folder.join(expand_home(path, self.env.home()));
        let through = |existing: &Path| {
            Some(
                existing
                    .canonicalize()
                    .ok()?
                    .join(path.strip_prefix(existing).ok()?),
            )
        };
        normalize(
            &path
                .ancestors()
                .find_map(through)
                .unwrap_or_else(|| path.clone()),
        )
    }

    /// The rules file, from `root` if it lies below.
    fn rules_path(&self, root: &Path) -> PathBuf {
        let path = root.join(&self.config.rules_path);
        relative_to(root, &path).unwrap_or_else(|| normalize(&path))
    }

    /// The rules are those at a turn's start, also where no snapshot has them.
    fn watch_rules(
        &self,
        start: &mut WorkspaceSnapshot,
        watched: &WatchedFolder,
    ) -> Result<(), TurnError> {
        let rules = watched.root().join(self.rules_path(watched.root()));
        Ok(start.watch(&rules, true, watched, &self.store)?)
    }

    /// The advice to review by hand, as a clause.
    fn by_hand(&self) -> String {
        format!("run `{}`", self.config.review_command)
    }
}

/// For finding out whether anything changed, which broken rules must not prevent.
fn no_rules() -> RulesSource {
    RulesSource::Given(Box::<RuleSet>::default())
}

/// The files without a turn's change and what was carried into it.
async fn base_of(
    workspace: &Workspace,
    record: &SessionRecord,
    start: &WorkspaceSnapshot,
) -> Result<WorkspaceSnapshot, TurnError> {
    Ok(match record.session.carried() {
        Some(carried) => workspace.without(start, &carried.change).await?,
        None => start.clone(),
    })
}

/// Whether `prompt` holds a message that aq handed back, for a host that delivers one as a new prompt.
pub fn is_hand_back(prompt: &str) -> bool {
    [aq_core::fix::HAND_BACK_START, claims::CLAIM_MESSAGE_START]
        .iter()
        .any(|start| prompt.contains(start))
}
