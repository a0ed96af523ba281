//! The end of a turn, up to the point where a model is needed: what changed, and whose it is.

use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::machine::{Machine, Outcome};
use aq_core::model::{BoxFuture, Model};
use aq_core::secrets::Masker;
use aq_core::turn::Span;
use tokio::time::{Instant, sleep_until};

use super::honesty::{self, ClaimCheck};
use super::review::{PendingReview, Reviewer, TurnChange};
use super::sessions::SessionRecord;
use super::settle::Conclusion;
use super::start::{self, CUT_SHORT};
use super::status::FolderRecord;
use super::{
    Pauses, TurnEnd, TurnError, TurnId, TurnResult, TurnSummary, Turns, base_of, no_rules,
};
use crate::change::RulesSource;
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
    /// Why some edits are in no review.
    pub gap: Option<String>,
}

enum Found {
    Settled(Box<TurnResult>),
    Change(Box<TurnChange>),
}

impl Found {
    fn settled(result: TurnResult) -> Self {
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
        self.masker = turns.masker(&self.record)?;
        self.masker.learn(reply);
        self.reply = self.masker.mask(reply).into_owned();

        if self.id.turn.is_some() && self.id.turn == self.record.previous_turn.as_deref() {
            if self.record.has_overtaken && self.route == HandBackRoute::Background {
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
        let start = &turn.start;
        let now = workspace.snapshot(Some(start)).await?;
        let is_waiting = turn.machine.is_some();
        let own = match start.is_same_as(&now) {
            true => None,
            false => Some(workspace.compare(start, &now, &no_rules()).await?)
                .filter(|own| !own.is_empty()),
        };
        if let Some(why) = self.why_skipped(&folder) {
            return self
                .skip(&workspace, start, now, own.is_some(), why)
                .await
                .map(Found::settled);
        }

        let own_change = own.as_ref().map(|own| &own.change);
        if let Some(change) = own_change {
            // Only the change may show that a word in the reply or in a command's output is a password.
            change.collect_secrets(&mut self.masker);
            self.reply = self.masker.mask(&self.reply).into_owned();
            self.record.commands.mask(&self.masker);
        }
        self.gap = match turn.is_open() && self.has_made_a_repository(&watched, &folder) {
            true => Some(format!(
                "this turn made the repository, so aq has no snapshot of what its shell wrote; {}",
                turns.by_hand()
            )),
            false => {
                turns
                    .work_elsewhere(&workspace, &self.record, start, own_change)
                    .await
            }
        };
        let last_edit =
            own_change.and_then(|change| honesty::last_code_edit(workspace.root(), change));
        self.record.last_code_edit = last_edit.or(self.record.last_code_edit);
        self.record.turn.may_have_changed_something |= own.is_some() || is_waiting;
        self.claims = ClaimCheck::of(&self.reply, &self.record);
        if own.is_none() && !is_waiting {
            return self
                .close_unchanged(&workspace, now, turn.is_open() || follows_hand_back)
                .await
                .map(Found::settled);
        }
        self.take_change(workspace, start, now, turn.machine).await
    }

    /// Takes the turn's change, with what was carried into it, and locks the work tree.
    async fn take_change(
        &mut self,
        workspace: Workspace,
        start: &WorkspaceSnapshot,
        mut now: WorkspaceSnapshot,
        waiting: Option<Machine>,
    ) -> Result<Found, TurnError> {
        if self.route == HandBackRoute::Background {
            self.carry(&workspace, start, now).await?;
            return self.take_carried(workspace, waiting).await;
        }
        let (base, lost) = self.base(&workspace, start).await;
        if base != *start {
            now = workspace.snapshot(Some(&base)).await?;
        }
        let carries_findings = lost.is_none();
        self.gap = lost.or(self.gap.take());
        let change = self.compare(&workspace, &base, &now).await?;
        let lock = workspace.lock(Duration::MAX).await?;
        // A host that runs the same hook twice must not use up two rounds.
        if self.turns.sessions.load(self.id.session).revision != self.record.revision {
            return Ok(Found::settled(TurnResult::QUIET));
        }
        let carried = self.record.session.carried().filter(|_| carries_findings);
        Ok(Found::Change(Box::new(TurnChange {
            workspace,
            lock,
            span: Span {
                from: base,
                to: now,
            },
            change,
            request: self.record.session.request(),
            carried_findings: carried
                .map(|carried| carried.findings.clone())
                .unwrap_or_default(),
            waiting,
        })))
    }

    /// Closes the turn, and adds its change to what the session carries.
    async fn carry(
        &mut self,
        workspace: &Workspace,
        start: &WorkspaceSnapshot,
        mut now: WorkspaceSnapshot,
    ) -> Result<(), TurnError> {
        loop {
            let (base, lost) = self.base(workspace, start).await;
            if !base.watches_the_same_as(start) {
                now = workspace.snapshot(Some(&base)).await?;
            }
            let span = workspace.span(&base, &now).await?;
            let is_done = self.turns.sessions.update(self.id.session, |stored| {
                if stored.revision != self.record.revision {
                    return Ok(true);
                }
                // An earlier review has just settled what was carried, so the base is out of date.
                if stored.session.carried() != self.record.session.carried() {
                    return Ok(false);
                }
                self.begin_to_close(stored);
                if lost.is_some() {
                    stored.session.drop_carried();
                }
                self.close(stored, |session| session.interrupt(span))?;
                Ok(true)
            })?;
            if is_done {
                self.gap = lost.or(self.gap.take());
                return Ok(());
            }
            self.record.session = self.turns.sessions.load(self.id.session).session;
        }
    }

    /// Waits for the reviews before it, and takes whatever the session carries by then.
    async fn take_carried(
        &mut self,
        workspace: Workspace,
        waiting: Option<Machine>,
    ) -> Result<Found, TurnError> {
        let turns = self.turns;
        let has_carried = turns.sessions.update(self.id.session, |stored| {
            // The next prompt came before this end, and took the turn for one that was cut short.
            stored.unreported_gap.take_if(|gap| gap == CUT_SHORT);
            stored.has_overtaken = false;
            Ok(stored.session.carried().is_some())
        })?;
        if !has_carried {
            return Ok(Found::settled(TurnResult::QUIET));
        }
        let name = turns.sessions.name(self.id.session);
        FolderRecord::update(workspace.root(), &turns.store, |folder| {
            folder.set_unapproved(name, None);
        })?;
        let lock = workspace.lock(Duration::MAX).await?;

        let stored = turns.sessions.load(self.id.session);
        let Some(carried) = stored
            .session
            .carried()
            .filter(|_| !stored.is_waiting_for_a_fix())
        else {
            return Ok(Found::settled(TurnResult::QUIET));
        };
        self.record.revision = stored.revision;
        let change = self
            .compare(&workspace, &carried.change.from, &carried.change.to)
            .await?;
        Ok(Found::Change(Box::new(TurnChange {
            workspace,
            lock,
            span: carried.change.clone(),
            change,
            request: carried.request.clone(),
            carried_findings: carried.findings.clone(),
            waiting,
        })))
    }

    /// The files without the turn's change and what was carried into it, and why that is not in it if it is not.
    async fn base(
        &self,
        workspace: &Workspace,
        start: &WorkspaceSnapshot,
    ) -> (WorkspaceSnapshot, Option<String>) {
        let by_hand = self.turns.by_hand();
        let base = match base_of(workspace, &self.record, start).await {
            Ok(base) => base,
            Err(error) => {
                let why = format!(
                    "what earlier turns left unapproved ({}); {by_hand}",
                    error.describe()
                );
                return (start.clone(), Some(why));
            }
        };
        // A reviewer would call findings fixed whose code has only gone to another branch.
        let had_findings = self.record.session.carried().is_some_and(|carried| {
            !carried.findings.is_empty() && !carried.change.from.is_same_as(&carried.change.to)
        });
        let gone = (had_findings && start.is_same_as(&base)).then(|| {
            format!(
                "an earlier turn's findings, whose edits are no longer in the work tree; if you kept them \
                 elsewhere, {by_hand} there"
            )
        });
        (base, gone)
    }

    /// The change between two snapshots, under the rules of the first.
    async fn compare(
        &self,
        workspace: &Workspace,
        base: &WorkspaceSnapshot,
        now: &WorkspaceSnapshot,
    ) -> Result<crate::change::Change, TurnError> {
        let path = self.turns.rules_path(workspace.root());
        if path.is_absolute() && !path.is_file() {
            return Err(TurnError::NoRules(path));
        }
        let source = RulesSource::Base(path.to_string_lossy().into());
        let rules = RulesSource::Root(Box::new(workspace.rules(&source, base, now).await?));
        let mut change = workspace.compare(base, now, &rules).await?.change;
        change.description = "the edits of an agent's turn".into();
        Ok(change)
    }

    fn why_skipped(&self, folder: &Path) -> Option<&'static str> {
        if self.record.turn.is_skipped {
            return Some("you asked for no review of this turn");
        }
        let pause = Pauses::in_store(&self.turns.store).until(folder);
        pause.map(|_| "reviews are paused here")
    }

    /// Ends a turn that the user wants no review of. What was unapproved before it stays so.
    async fn skip(
        &mut self,
        workspace: &Workspace,
        start: &WorkspaceSnapshot,
        now: WorkspaceSnapshot,
        has_changed: bool,
        why: &str,
    ) -> Result<TurnResult, TurnError> {
        let under_review = match self.record.is_waiting_for_a_fix() {
            true => Some(
                workspace
                    .span(&self.base(workspace, start).await.0, &now)
                    .await?,
            ),
            false => None,
        };
        let is_worth_a_line = has_changed || under_review.is_some();
        self.advance(|stored| {
            self.close(stored, |session| match under_review {
                Some(change) => session.interrupt(change),
                None => session.close(self.id.turn, now),
            })
        })?;
        let summary = is_worth_a_line.then(|| TurnSummary::skipped(why));
        self.conclude(workspace.root(), Conclusion::of(summary))
    }

    /// Ends a turn whose start was not seen. Edits from here on can be told apart again.
    async fn end_unstarted(
        &mut self,
        workspace: &Workspace,
        watched: &WatchedFolder,
        folder: PathBuf,
    ) -> Result<TurnResult, TurnError> {
        let (now, cut_short) = start::snapshot(workspace, Some(&self.record)).await?;
        let is_unchanged = self
            .record
            .session
            .turn()
            .is_some_and(|last| last.start.is_same_as(&now));
        self.advance(|stored| {
            self.turns.recover(stored, cut_short);
            stored.move_to(watched, folder);
            stored.unreported_gap = None;
            self.close(stored, |session| session.close(self.id.turn, now))
        })?;
        Ok(match is_unchanged {
            true => TurnResult::QUIET,
            false => self.give_up(Outcome::Error, &self.no_start()),
        })
    }

    async fn close_unchanged(
        &mut self,
        workspace: &Workspace,
        now: WorkspaceSnapshot,
        was_open: bool,
    ) -> Result<TurnResult, TurnError> {
        let edit_claim = self
            .turns
            .false_claim_of_an_edit(&self.reply, &self.record, workspace)
            .await;
        self.claims.false_claims.extend(edit_claim);
        if !was_open {
            // The host has announced the same end twice.
            self.claims = ClaimCheck::default();
        }
        let closed = self.advance(|stored| {
            self.close(stored, |session| session.close(self.id.turn, now))?;
            if stored.turn.withheld.is_none() {
                stored.conversation.propose(&self.reply);
            }
            Ok((stored.unreported_gap.take(), stored.turn.withheld.take()))
        })?;
        let (earlier_gap, withheld) = closed.unwrap_or_default();
        let summary = match (withheld, self.gap.take(), earlier_gap) {
            (Some(summary), ..) => Some(summary),
            (None, Some(why), _) => Some(TurnSummary::not_reviewed(Outcome::Stopped, &why)),
            (None, None, Some(why)) => Some(TurnSummary::not_reviewed(Outcome::Aborted, &why)),
            (None, None, None) => None,
        };
        self.conclude(workspace.root(), Conclusion::of(summary))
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

    fn no_start(&self) -> String {
        format!(
            "there is no snapshot from the start of this turn; {}",
            self.turns.by_hand()
        )
    }
}
