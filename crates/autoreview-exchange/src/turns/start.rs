//! The start of a turn: a snapshot of the files, and what the user and the agent have yet to hear.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use aq_core::turn::Span;

use super::sessions::{SessionRecord, TurnNotes};
use super::status::FolderRecord;
use super::{TurnError, TurnId, Turns, base_of, commits, no_rules};
use crate::secret_files::SecretFiles;
use crate::worktree::{WatchedFolder, Workspace, WorkspaceSnapshot};

pub(super) const CUT_SHORT: &str =
    "an earlier turn was cut short; its edits go with the next turn that edits";

/// What sets an agent going.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Prompt<'a> {
    /// A person's own words.
    User(&'a str),
    /// Words that no person has just typed, such as a heartbeat's or another agent's. They skip no review, and
    /// what is to be told waits for a person's turn.
    Automatic(&'a str),
    /// The task with this id has ended in the background. The last turn goes on.
    TaskEnded(&'a str),
    /// What was handed back has reached the agent. The last turn goes on, with its count of reviews.
    HandBack,
}

/// What is to be told at the start of a turn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Started {
    /// For the agent's context.
    pub for_agent: Option<String>,
    /// Lines for the user.
    pub for_user: Vec<String>,
}

/// The change of a turn whose end never came, if it made one.
pub(super) type CutShort = Result<Option<Span<WorkspaceSnapshot>>, TurnError>;

impl Turns {
    /// Notes the files before a turn.
    pub async fn start(&self, id: TurnId<'_>, prompt: Prompt<'_>) -> Result<Started, TurnError> {
        self.sessions.migrate_all()?;
        let mut record = self.sessions.load(id.session);
        let folder = self.folder(id, &record)?;
        if self.sessions.root(id.session) != id.session {
            // A subagent's edits are its parent's. Only its folder is needed, to resolve its paths.
            self.sessions.update(id.session, |record| {
                *record = SessionRecord::default();
                record.folder = Some(folder);
                Ok(())
            })?;
            return Ok(Started::default());
        }
        let watched = self.watched(&folder, &record)?;
        let is_new_session = record.watched.is_none();
        let for_user = match prompt {
            Prompt::Automatic(_) => Vec::new(),
            _ => self.take_notices(id, watched.root(), is_new_session)?,
        };
        if is_new_session {
            record = self.sessions.load(id.session);
        }
        let started = match prompt {
            Prompt::User(text) | Prompt::Automatic(text) => {
                self.start_request(id, text, prompt, record, folder).await
            }
            Prompt::TaskEnded(task) => self.go_on(id, Some(task), record, folder).await,
            Prompt::HandBack => self.go_on(id, None, record, folder).await,
        };
        // The notices have been taken, so they go out whatever became of the snapshot. The end reports that.
        if for_user.is_empty() {
            started?;
        }
        let for_agent = match prompt {
            Prompt::User(_) => self.take_news(id)?,
            _ => None,
        };
        Ok(Started {
            for_agent,
            for_user,
        })
    }

    /// Follows an agent that goes to another work tree in mid-turn. The turn begins afresh there.
    pub async fn moved(&self, id: TurnId<'_>) -> Result<(), TurnError> {
        let record = self.sessions.load(id.session);
        let Some(turn) = record.session.turn() else {
            return Ok(());
        };
        let folder = self.folder(id, &record)?;
        if record.watched != Some(self.watched(&folder, &record)?) {
            self.begin(id, &turn.request, &record, folder).await?;
        }
        Ok(())
    }

    /// Notes that a session is over. If the user `goes_on` in a new one, as after clearing the conversation,
    /// that one takes over what is unapproved. Otherwise the next session here is told of it.
    pub fn end_session(&self, session: &str, goes_on: bool) -> Result<(), TurnError> {
        let record = self.sessions.load(session);
        let Some(watched) = &record.watched else {
            return Ok(());
        };
        self.sessions.update(session, |record| {
            record.has_ended = true;
            Ok(())
        })?;
        let is_open = record.session.turn().is_some_and(|turn| turn.is_open());
        let was_editing = is_open && !record.turn.is_skipped && record.may_have_written();
        let name = self.sessions.name(session);
        Ok(FolderRecord::update(
            watched.root(),
            &self.store,
            |folder| {
                if was_editing && !folder.unapproved.contains_key(&name) {
                    folder.set_unapproved(
                        name.clone(),
                        Some("not reviewed: its last turn was cut short".into()),
                    );
                }
                folder.cleared = goes_on.then_some(name);
            },
        )?)
    }

    async fn start_request(
        &self,
        id: TurnId<'_>,
        text: &str,
        prompt: Prompt<'_>,
        mut record: SessionRecord,
        folder: PathBuf,
    ) -> Result<(), TurnError> {
        let watched = self.watched(&folder, &record)?;
        // A message in mid-turn comes from wherever the agent's shell is.
        let is_mid_turn = record.session.turn().is_some_and(|turn| turn.is_open())
            && record.session.has_start_of(id.turn);
        let stays = is_mid_turn || record.watched.as_ref() == Some(&watched);
        let is_resumed = stays && record.session.clone().resume(id.turn, "");
        if !aq_core::secrets::find(text).is_empty() {
            record.prompt_secrets.learn(&self.sessions.key()?, text);
        }

        // The search for secret files runs beside git's work, and the request is masked once both are done.
        let earlier = std::mem::take(&mut record.secret_files);
        let search = tokio::task::spawn_blocking(move || {
            let recent = earlier.if_recent(watched.root());
            recent.unwrap_or_else(|| secret_files_of(&watched))
        });
        let begun = match is_resumed {
            true => Ok(()),
            false => self.begin(id, "", &record, folder).await,
        };
        record.secret_files = search.await.unwrap_or_default();
        let mut masker = self.masker(&record, &[text])?;
        masker.learn(text);
        let request = masker.mask(text);
        self.sessions.update(id.session, |stored| {
            stored.prompt_secrets = record.prompt_secrets;
            stored.secret_files = record.secret_files;
            stored.awaits_wake = false;
            stored.has_ended = false;
            if is_resumed && !is_mid_turn {
                stored.activity.rest(SystemTime::now());
            }
            if is_resumed {
                stored.session.resume(id.turn, &request);
            } else if let Some(turn) = stored.session.turn_mut().filter(|_| begun.is_ok()) {
                turn.set_request(&request);
            }
            let is_same_turn = is_resumed && is_mid_turn;
            if !is_same_turn {
                stored.turn = TurnNotes::default();
                stored.commands.begin_turn();
            }
            if let Prompt::User(_) = prompt {
                stored.turn.is_skipped |= stored.conversation.asks_to_skip(text);
                if !is_same_turn {
                    stored.conversation.add_request(&request);
                }
            }
            Ok(())
        })?;
        begun
    }

    /// Goes on with the last turn, from its start if it is open and else from its end.
    async fn go_on(
        &self,
        id: TurnId<'_>,
        task: Option<&str>,
        record: SessionRecord,
        folder: PathBuf,
    ) -> Result<(), TurnError> {
        if record.session.turn().is_none() {
            return self.begin(id, "", &record, folder).await;
        }
        self.sessions.update(id.session, |record| {
            match task {
                Some(task) => record.end_background_task(task),
                None => record.awaits_wake = false,
            }
            if record.session.turn().is_some_and(|turn| !turn.is_open()) {
                record.activity.rest(SystemTime::now());
                record.revision += 1;
            }
            record.session.reopen(id.turn);
            Ok(())
        })
    }

    async fn begin(
        &self,
        id: TurnId<'_>,
        request: &str,
        record: &SessionRecord,
        folder: PathBuf,
    ) -> Result<(), TurnError> {
        let watched = self.watched(&folder, record)?;
        let left = record.watched.as_ref().filter(|left| **left != watched);
        let mut gap = None;
        if let Some(left) = left
            && self.leaves_edits(record, left, &watched).await
        {
            let (left, by_hand) = (left.root().display(), self.by_hand());
            gap = Some(format!(
                "the agent has left {left}, and its edits there are not approved; {by_hand} in it"
            ));
        }
        let workspace = self.open(&watched, &folder).await?;
        let (mut now, cut_short) =
            snapshot(&workspace, Some(record).filter(|_| left.is_none())).await?;
        let was_cut_short =
            left.is_none() && record.session.turn().is_some_and(|turn| turn.is_open());
        let mut unchecked_commits = Vec::new();
        if was_cut_short {
            // What fails here also fails the comparison of that turn, of which the user is told.
            unchecked_commits = commits::made_in_turn(&workspace, record, &now)
                .await
                .unwrap_or_default();
        }
        self.sessions.update(id.session, |stored| {
            // The end of the last turn may have come in the meantime, and has then dealt with its change.
            if stored.revision == record.revision {
                stored.unsettled_commits.extend(unchecked_commits);
                self.recover(stored, cut_short);
            }
            let last = stored.session.turn();
            stored.previous_turn = last.and_then(|turn| turn.id()).map(str::to_owned);
            stored.has_overtaken = stored.revision == record.revision
                && record.session.turn().is_some_and(|turn| turn.is_open());
            stored.move_to(&watched, folder);
            stored.unreported_gap = gap.or(stored.unreported_gap.take());
            stored.activity.rest(now.time);
            now.unwatch();
            self.watch_rules(&mut now, &watched)?;
            stored.session.start(id.turn, request, now);
            Ok(())
        })?;
        // Failing to tidy changes nothing of this turn, and is tried again later.
        let _ = workspace.tidy(|| self.sessions.snapshots(&watched)).await;
        Ok(())
    }

    /// Carries the change of a turn whose end never came.
    pub(super) fn recover(&self, record: &mut SessionRecord, cut_short: CutShort) {
        match cut_short {
            Ok(None) => record.carry_open_findings(),
            Ok(Some(_)) if record.turn.is_skipped && !record.is_waiting_for_a_fix() => {}
            Ok(Some(change)) => {
                record.session.interrupt(change);
                record.unreported_gap = Some(CUT_SHORT.into());
            }
            Err(error) => {
                record.session.drop_carried();
                let (error, by_hand) = (error.describe(), self.by_hand());
                record.unreported_gap = Some(format!(
                    "an earlier turn's edits cannot be told apart ({error}); {by_hand}"
                ));
            }
        }
    }

    /// Whether the session has unapproved edits in the folder that it `left` for `next`. In doubt, it has.
    async fn leaves_edits(
        &self,
        record: &SessionRecord,
        left: &WatchedFolder,
        next: &WatchedFolder,
    ) -> bool {
        if record.session.carried().is_some() {
            return true;
        }
        let Some(turn) = record.session.turn().filter(|turn| turn.may_have_edits()) else {
            return false;
        };
        let has_changed = async {
            let workspace = self
                .open(left, record.folder.as_deref().unwrap_or(left.root()))
                .await?;
            let now = workspace.snapshot(Some(&turn.start)).await?;
            let mut difference = workspace.compare(&turn.start, &now, &no_rules()).await?;
            // A work tree that was made inside the old one is no edit to it.
            let files = &mut difference.change.files;
            files.retain(|file| left.root().join(&file.path) != next.root());
            Ok::<_, TurnError>(!difference.is_empty())
        };
        has_changed.await.unwrap_or(true)
    }

    /// The lines that wait for the user in `root`. A new session also hears what the others left unapproved.
    fn take_notices(
        &self,
        id: TurnId<'_>,
        root: &Path,
        is_new_session: bool,
    ) -> Result<Vec<String>, TurnError> {
        if FolderRecord::load(root, &self.store) == FolderRecord::default() {
            return Ok(Vec::new());
        }
        let by_hand = self.by_hand();
        let (lines, cleared) = FolderRecord::update(root, &self.store, |folder| {
            let mut lines = std::mem::take(&mut folder.notices);
            let cut_off = "not reviewed: the review of an earlier turn was cut off";
            if folder.notice_dead_reviews(root, &self.store, cut_off) {
                lines.push(format!("aq: {cut_off}; {by_hand}"));
            }
            if !is_new_session {
                return (lines, None);
            }
            let cleared = folder.cleared.take();
            for (name, entry) in std::mem::take(&mut folder.unapproved) {
                let is_taken_over = cleared.as_ref() == Some(&name);
                let next = if is_taken_over {
                    "they go with the next turn that edits"
                } else {
                    &by_hand
                };
                match &entry.why {
                    Some(why) if lines.iter().any(|line| line.contains(why)) => {}
                    Some(why) => lines.push(format!(
                        "aq: an earlier session's edits are not reviewed to the end ({why}); {next}"
                    )),
                    None => drop(folder.unapproved.insert(name, entry.clone())),
                }
                if is_taken_over && entry.why.is_some() {
                    folder
                        .unapproved
                        .insert(self.sessions.name(id.session), entry);
                }
            }
            (lines, cleared)
        })?;
        if let Some(earlier) = cleared.and_then(|name| self.sessions.load_named(&name)) {
            self.sessions.update(id.session, |record| {
                record.take_over(earlier);
                Ok(())
            })?;
        }
        Ok(lines)
    }

    /// What the agent is to learn. It is told once, and again if the host builds the same prompt again.
    fn take_news(&self, id: TurnId<'_>) -> Result<Option<String>, TurnError> {
        self.sessions.update(id.session, |record| {
            let is_due = |(_, told_at): &(String, Option<String>)| {
                told_at.is_none() || told_at.as_deref() == id.turn
            };
            let news = record.for_agent.take().filter(is_due).map(|(text, _)| text);
            if let (Some(text), Some(turn), true) = (&news, id.turn, self.host.holds_replies) {
                record.for_agent = Some((text.clone(), Some(turn.to_owned())));
            }
            Ok(news)
        })
    }
}

impl SessionRecord {
    /// Makes ready for a turn in `watched`. What was carried in another folder cannot come along.
    pub(super) fn move_to(&mut self, watched: &WatchedFolder, folder: PathBuf) {
        let left = self.watched.replace(watched.clone());
        if left.is_some_and(|left| left != *watched) {
            self.session.drop_carried();
        }
        self.folder = Some(folder);
        self.loop_snapshots.clear();
        self.revision += 1;
    }

    pub(super) fn is_waiting_for_a_fix(&self) -> bool {
        self.session
            .turn()
            .is_some_and(|turn| turn.machine.is_some())
    }

    /// Keeps the findings of a waiting loop whose change is carried already, as after a review in the background.
    fn carry_open_findings(&mut self) {
        let waiting = self.session.turn().and_then(|turn| turn.machine.as_ref());
        if let (Some(machine), Some(mut carried)) = (waiting, self.session.carried().cloned()) {
            carried.findings = machine
                .open()
                .into_iter()
                .map(|open| open.finding)
                .collect();
            self.session.set_carried(Some(carried));
        }
    }

    fn may_have_written(&self) -> bool {
        self.turn.may_have_changed_something
            || !self.turn.edited.is_empty()
            || !self.commands.runs().is_empty()
    }

    /// Goes on from a session whose conversation was cleared: with its edits and secrets, and none of its words.
    fn take_over(&mut self, earlier: Self) {
        self.folder = earlier.folder;
        self.watched = earlier.watched;
        self.session = earlier.session;
        self.activity = earlier.activity;
        self.prompt_secrets = earlier.prompt_secrets;
        self.unsettled_commits = earlier.unsettled_commits;
        self.turn = earlier.turn;
    }
}

/// The files now, and what the record's turn had changed if its end never came.
pub(super) async fn snapshot(
    workspace: &Workspace,
    record: Option<&SessionRecord>,
) -> Result<(WorkspaceSnapshot, CutShort), TurnError> {
    let open_turn = record
        .and_then(|record| record.session.turn())
        .filter(|turn| turn.is_open());
    let Some((record, turn)) = record.zip(open_turn) else {
        return Ok((workspace.snapshot(None).await?, Ok(None)));
    };
    let start = &turn.start;
    let now = workspace.snapshot(Some(start)).await?;
    let change = async {
        if start.is_same_as(&now)
            || workspace
                .compare(start, &now, &no_rules())
                .await?
                .is_empty()
        {
            return Ok(None);
        }
        let base = base_of(workspace, record, start).await?;
        Ok(Some(workspace.span(&base, &now).await?))
    };
    let change = change.await;
    Ok((now, change))
}

pub(super) fn secret_files_of(watched: &WatchedFolder) -> SecretFiles {
    match watched {
        WatchedFolder::NamedFiles(folder) => SecretFiles::directly_in(folder),
        WatchedFolder::Repository(root) | WatchedFolder::Folder(root) => SecretFiles::under(root),
    }
}
