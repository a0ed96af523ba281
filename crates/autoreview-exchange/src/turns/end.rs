//! The end of a turn, up to the point where a model is needed: what changed, and whose it is.

use std::path::Path;
use std::time::Duration;

use aq_core::machine::Outcome;
use aq_core::model::{BoxFuture, Model};
use aq_core::secrets::Masker;
use aq_core::turn::Turn;
use tokio::time::{Instant, sleep_until};

use super::commits::{self, CommitCheck};
use super::honesty::{self, ClaimCheck};
use super::review::{PendingReview, Reviewer, TurnChange};
use super::sessions::SessionRecord;
use super::{TurnEnd, TurnError, TurnId, TurnResult, Turns, no_rules};
use crate::change::{Change, RuleSet};
use crate::worktree::{WatchedFolder, Workspace, WorkspaceSnapshot};

/// How words get back to the agent once it has replied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HandBackRoute {
    /// The host waits, and has the agent go on with the same turn.
    Held,
    /// The host waits, and then prompts the agent anew, with [`Prompt::HandBack`](super::Prompt::HandBack).
    FollowUp,
    /// The host does not wait, so the user and the agent may go on meanwhile. It wakes the agent with
    /// [`Prompt::HandBack`](super::Prompt::HandBack), and cannot show the user anything until the next prompt.
    Background,
    /// They do not. All that is found is for the user.
    None,
}

/// What a host brings to the end of a turn. Start from [`EndOfTurn::new`].
#[non_exhaustive]
pub struct EndOfTurn<'a> {
    /// The agent's last message, from which its claims and disputes are read.
    pub reply: &'a str,
    /// How words get back to the agent.
    pub route: HandBackRoute,
    /// Whether the host says that this reply follows a hand-back.
    pub follows_hand_back: bool,
    /// How long the host waits from now.
    pub time: Duration,
    /// Resolves when the loop must stop.
    pub interrupted: BoxFuture<'a, ()>,
    /// Where the user finds more on this turn's review, such as a command that shows its log.
    pub reference: Option<String>,
}

/// How far the end of a turn gets without a model.
pub enum Ending<'a> {
    /// It needs none.
    Settled(Box<TurnResult>),
    /// There is a change to review.
    NeedsReview(Box<PendingReview<'a>>),
}

/// One end of a turn, as it is worked through.
pub(super) struct EndingTurn<'a> {
    pub turns: &'a Turns,
    pub id: TurnId<'a>,
    /// As it was when the change was taken.
    pub record: SessionRecord,
    pub route: HandBackRoute,
    pub reference: Option<String>,
    /// Masked.
    pub reply: String,
    pub masker: Masker,
    pub claims: ClaimCheck,
    pub commits: CommitCheck,
    /// Why some edits are in no review.
    pub gap: Option<String>,
}

/// What the end of a turn has come to.
pub(super) enum Found {
    Settled(Box<TurnResult>),
    Change(Box<TurnChange>),
}

impl Found {
    pub(super) fn settled(result: TurnResult) -> Self {
        Self::Settled(Box::new(result))
    }
}

impl<'a> EndOfTurn<'a> {
    /// The end of a turn for which the host waits as long as the loop takes.
    pub fn new(reply: &'a str) -> Self {
        Self {
            reply,
            route: HandBackRoute::Held,
            follows_hand_back: false,
            time: Duration::MAX,
            interrupted: Box::pin(std::future::pending()),
            reference: None,
        }
    }
}

impl Turns {
    /// Has `model` review the turn's change, with the defaults of [`EndOfTurn`] and [`Reviewer`].
    pub async fn end_with(&self, id: TurnId<'_>, reply: &str, model: &dyn Model) -> TurnEnd {
        match self.end(id, EndOfTurn::new(reply)).await {
            Ending::Settled(result) => result.end,
            Ending::NeedsReview(pending) => pending.review(Reviewer::new(model)).await.end,
        }
    }

    /// Finds out what a turn changed. Whatever goes wrong, the result says "not reviewed".
    pub async fn end<'a>(&'a self, id: TurnId<'a>, mut end: EndOfTurn<'a>) -> Ending<'a> {
        if self.sessions.root(id.session) != id.session {
            return Ending::Settled(Box::new(TurnResult::QUIET));
        }
        let deadline = Instant::now() + end.time.min(self.config.limits.loop_timeout);
        let mut turn = EndingTurn {
            turns: self,
            id,
            record: self.sessions.load(id.session),
            route: end.route,
            reference: end.reference,
            reply: String::new(),
            masker: Masker::default(),
            claims: ClaimCheck::default(),
            commits: CommitCheck::default(),
            gap: None,
        };
        let found = tokio::select! {
            biased;
            () = &mut end.interrupted => Err((Outcome::Aborted, "the loop was interrupted".to_owned())),
            found = turn.find_change(end.reply, end.follows_hand_back) => {
                found.map_err(|error| (Outcome::Error, error.describe()))
            }
            () = sleep_until(deadline) => {
                let why = "the time ran out while the work tree was read, or held by another loop";
                Err((Outcome::Timeout, why.to_owned()))
            }
        };
        match found {
            Ok(Found::Change(change)) => Ending::NeedsReview(Box::new(PendingReview::new(
                turn,
                *change,
                deadline,
                end.interrupted,
            ))),
            Ok(Found::Settled(result)) => Ending::Settled(result),
            Err((outcome, why)) => Ending::Settled(Box::new(turn.give_up(outcome, &why))),
        }
    }
}

impl EndingTurn<'_> {
    async fn find_change(
        &mut self,
        reply: &str,
        follows_hand_back: bool,
    ) -> Result<Found, TurnError> {
        let turns = self.turns;
        if self.record.awaits_wake && !follows_hand_back {
            // The agent has yet to see the findings. This turn stays open, and ends with the one that they start.
            tracing::debug!("a wake is on its way, so this end is left to the next");
            return Ok(Found::settled(TurnResult::QUIET));
        }
        // The agent's shell may have gone elsewhere, so the event's folder counts only if the start was missed.
        let folder = self.record.folder.as_deref().or(self.id.folder);
        let Ok(folder) = turns.folder(TurnId { folder, ..self.id }, &self.record) else {
            return Ok(Found::settled(
                self.give_up(Outcome::Error, &self.no_start()),
            ));
        };
        let watched = match &self.record.watched {
            Some(watched) => watched.clone(),
            None => turns.watched(&folder, &self.record)?,
        };
        let workspace = turns.open(&watched, &folder).await?;
        self.masker = turns.masker(&self.record, &[reply])?;
        self.masker.learn(reply);
        self.reply = self.masker.mask(reply).into_owned();

        if self.id.turn.is_some() && self.id.turn == self.record.previous_turn.as_deref() {
            if self.record.has_overtaken && self.route == HandBackRoute::Background {
                // The next turn's start has the files and the commits as this turn left them.
                if let Some(next) = self.record.session.turn().cloned() {
                    self.check_commits(&workspace, &next.start, &next.start)
                        .await?;
                }
                return self.take_carried(workspace, None).await;
            }
            // A host that waits for each end has no other turn to end than the one that is open.
            if !turns.host.holds_replies {
                self.id.turn = None;
            }
        }
        let has_start = self.record.session.has_start_of(self.id.turn);
        let Some(turn) = self.record.session.turn().filter(|_| has_start).cloned() else {
            return self
                .end_unstarted(&workspace, &watched, folder)
                .await
                .map(Found::settled);
        };
        self.end_started(workspace, &watched, &folder, turn, follows_hand_back)
            .await
    }

    /// Goes on with a `turn` whose start was seen.
    async fn end_started(
        &mut self,
        workspace: Workspace,
        watched: &WatchedFolder,
        folder: &Path,
        turn: Turn<WorkspaceSnapshot>,
        follows_hand_back: bool,
    ) -> Result<Found, TurnError> {
        let start = &turn.start;
        let now = workspace.snapshot(Some(start)).await?;
        let mut own = None;
        if !start.is_same_as(&now) {
            let difference = workspace.compare(start, &now, &no_rules()).await?;
            own = (!difference.is_empty()).then_some(difference.change);
        }
        if let Some(why) = self.why_skipped(folder) {
            let result = self
                .skip(&workspace, start, now, own.is_some(), why)
                .await?;
            return Ok(Found::settled(result));
        }

        if let Some(change) = &own {
            self.learn_from(change, workspace.root());
        }
        self.gap = if turn.is_open() && self.has_made_a_repository(watched, folder) {
            let by_hand = self.turns.by_hand();
            Some(format!(
                "this turn made the repository, so aq has no snapshot of what its shell wrote; {by_hand}"
            ))
        } else {
            self.turns
                .work_elsewhere(&workspace, &self.record, start, own.as_ref())
                .await
        };
        self.check_commits(&workspace, start, &now).await?;
        let has_change = own.is_some() || turn.machine.is_some();
        self.record.turn.may_have_changed_something |= has_change;
        self.claims = ClaimCheck::of(&self.reply, &self.record);

        if has_change {
            return self.take_change(workspace, start, now, turn.machine).await;
        }
        let was_open = turn.is_open() || follows_hand_back;
        let result = self.close_unchanged(&workspace, now, was_open).await?;
        Ok(Found::settled(result))
    }

    /// Notes the secrets and the time of the turn's own `change`.
    fn learn_from(&mut self, change: &Change, root: &Path) {
        // Only the change may show that a word in the reply or in a command's output is a password.
        change.collect_secrets(&mut self.masker);
        self.reply = self.masker.mask(&self.reply).into_owned();
        self.record.commands.mask(&self.masker);
        if let Some(time) = honesty::last_code_edit(root, change) {
            self.record.last_code_edit = Some(time);
        }
    }

    /// Checks the commits that this turn made, and those that earlier ones left unsettled.
    async fn check_commits(
        &mut self,
        workspace: &Workspace,
        start: &WorkspaceSnapshot,
        now: &WorkspaceSnapshot,
    ) -> Result<(), TurnError> {
        let made = commits::made_in_turn(workspace, &self.record, now).await?;
        let has_any = !made.is_empty() || !self.record.unsettled_commits.is_empty();
        let Some(repository) = workspace.repository().filter(|_| has_any) else {
            return Ok(());
        };
        // They are stored first, so that a review which is cut off leaves them to the next end.
        let ids = self.turns.sessions.update(self.id.session, |stored| {
            stored.unsettled_commits.extend(made);
            Ok(stored.unsettled_commits.clone())
        })?;
        // Rules that cannot be read are the review's to report. Without them, no file is spared.
        let root = self.root_rules(workspace, start, now).await;
        let rules = root
            .map(|root| RuleSet {
                root,
                nested: Vec::new(),
            })
            .unwrap_or_default();
        self.masker.absorb(&self.record.secret_files.read());
        self.commits = CommitCheck::of(repository, &ids, now, rules, &self.masker).await;
        Ok(())
    }

    fn has_made_a_repository(&self, watched: &WatchedFolder, folder: &Path) -> bool {
        let is_repository = || {
            matches!(
                self.turns.watched(folder, &self.record),
                Ok(WatchedFolder::Repository(_))
            )
        };
        matches!(watched, WatchedFolder::NamedFiles(_)) && is_repository()
    }

    pub(super) fn no_start(&self) -> String {
        format!(
            "there is no snapshot from the start of this turn; {}",
            self.turns.by_hand()
        )
    }
}
