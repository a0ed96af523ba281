//! One session's turns, and what each leaves to the next.
//!
//! A turn's change is what differs from the snapshot at its start. If a turn ends unapproved, the next turn's
//! snapshot already has its edits, and they would never be reviewed again. So the session *carries* them: it keeps
//! the unapproved change, its open findings and the request behind it. The next turn that edits is reviewed together
//! with what is carried, and an approval clears both. What the user edits between two turns is in neither change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::machine::Machine;
use crate::text::clip;

const MAX_REQUEST_CHARS: usize = 8_000;

/// A subagent that never reports back is waited for over this many turns.
const PATIENCE_TURNS: u32 = 8;

/// What is remembered of one session. `S` is a snapshot of its files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session<S> {
    turn: Option<Turn<S>>,
    carried: Option<Carried<S>>,
    /// The subagents at work, each with the turns that it has outlived.
    children: BTreeMap<String, u32>,
}

/// The current turn, or the last one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn<S> {
    id: Option<String>,
    phase: Phase,
    /// What the user asked for.
    pub request: String,
    /// The files before the edits that have not been through a loop.
    pub start: S,
    /// The loop that waits for the agent's fix.
    pub machine: Option<Machine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Open,
    Over,
    /// It is over, but its subagents may still edit, so the next turn starts where it ended.
    Outlived,
}

/// A change, as the snapshots on both sides of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span<S> {
    /// The files without the change.
    pub from: S,
    /// The files with it.
    pub to: S,
}

/// What ended unapproved, and is reviewed with the next turn that edits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Carried<S> {
    /// The change.
    pub change: Span<S>,
    /// The findings that were left open.
    pub findings: Vec<Finding>,
    /// What the user had asked for.
    pub request: String,
}

impl<S> Default for Session<S> {
    fn default() -> Self {
        Self {
            turn: None,
            carried: None,
            children: BTreeMap::new(),
        }
    }
}

impl<S> Turn<S> {
    fn new(id: Option<&str>, phase: Phase, request: &str, start: S) -> Self {
        Self {
            id: id.map(str::to_owned),
            phase,
            request: clip(request, MAX_REQUEST_CHARS).into_owned(),
            start,
            machine: None,
        }
    }

    /// The host's id for it.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Sets what the user asked for.
    pub fn set_request(&mut self, request: &str) {
        self.request = clip(request, MAX_REQUEST_CHARS).into_owned();
    }

    /// Whether the agent or its subagents may have edited since [`start`](Self::start).
    pub fn may_have_edits(&self) -> bool {
        self.phase != Phase::Over
    }

    /// Whether the agent is still at it, or was interrupted.
    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }
}

impl<S: Clone> Session<S> {
    /// The current turn, or the last one.
    pub fn turn(&self) -> Option<&Turn<S>> {
        self.turn.as_ref()
    }

    /// As [`turn`](Self::turn), to note a tool call or a waiting loop.
    pub fn turn_mut(&mut self) -> Option<&mut Turn<S>> {
        self.turn.as_mut()
    }

    /// What earlier turns left unapproved.
    pub fn carried(&self) -> Option<&Carried<S>> {
        self.carried.as_ref()
    }

    /// Replaces what is carried with what a review of it has left.
    pub fn set_carried(&mut self, carried: Option<Carried<S>>) {
        self.carried = carried;
    }

    /// Has the last turn go on as `id`, with its request and its waiting loop.
    pub fn reopen(&mut self, id: Option<&str>) {
        if let Some(turn) = &mut self.turn {
            turn.id = id.map(str::to_owned).or(turn.id.take());
            turn.phase = Phase::Open;
        }
    }

    /// Whether the start of the turn `id` is known. If it is not, that turn cannot be reviewed.
    pub fn has_start_of(&self, id: Option<&str>) -> bool {
        self.turn.as_ref().is_some_and(|turn| {
            id.is_none()
                || turn.id.is_none()
                || turn.id.as_deref() == id
                || turn.phase == Phase::Outlived
        })
    }

    /// Begins a turn from the snapshot that is already held, if that is the right one: when the host
    /// announces the same turn again, or subagents may have edited since the last. Otherwise the caller
    /// must take a snapshot and [`start`](Self::start).
    pub fn resume(&mut self, id: Option<&str>, request: &str) -> bool {
        match &mut self.turn {
            Some(turn)
                if id.is_some() && turn.id.as_deref() == id || turn.phase == Phase::Outlived =>
            {
                (turn.id, turn.phase) = (id.map(str::to_owned), Phase::Open);
                turn.request = join(&turn.request, request);
                true
            }
            _ => false,
        }
    }

    /// Begins a turn. A turn that is still open must first be [interrupted](Self::interrupt).
    pub fn start(&mut self, id: Option<&str>, request: &str, snapshot: S) {
        self.turn = Some(Turn::new(id, Phase::Open, request, snapshot));
    }

    /// Carries the open turn, whose end never came. `change` includes what was carried into it.
    pub fn interrupt(&mut self, change: Span<S>) {
        let waiting = self
            .turn
            .as_ref()
            .and_then(|turn| turn.machine.as_ref()?.to_carry());
        let findings = waiting
            .or_else(|| Some(self.carried.as_ref()?.findings.clone()))
            .unwrap_or_default();
        self.carried = Some(Carried {
            findings,
            request: self.request(),
            change: change.clone(),
        });
        self.close(None, change.to);
    }

    /// Ends a turn whose loop is done. `change` includes what was carried into it.
    pub fn finish(&mut self, machine: &Machine, change: Span<S>) {
        let request = self.request();
        self.carried = machine.to_carry().map(|findings| Carried {
            findings,
            request,
            change: change.clone(),
        });
        self.close(None, change.to);
    }

    /// Gives up what was carried, because it can no longer be reviewed. The caller tells the user.
    pub fn drop_carried(&mut self) {
        self.carried = None;
    }

    /// Ends the turn `id` with no loop. Should it go on after all, its edits count from `end`.
    pub fn close(&mut self, id: Option<&str>, end: S) {
        self.children.retain(|_, turns| {
            *turns += 1;
            *turns <= PATIENCE_TURNS
        });
        let phase = if self.children.is_empty() {
            Phase::Over
        } else {
            Phase::Outlived
        };
        let (last_id, request) = self
            .turn
            .take()
            .map(|turn| (turn.id, turn.request))
            .unwrap_or_default();
        self.turn = Some(Turn::new(id.or(last_id.as_deref()), phase, &request, end));
    }

    /// Notes that a subagent is at work.
    pub fn spawned(&mut self, child: &str) {
        self.children.insert(child.to_owned(), 0);
        self.expect_late_edits();
    }

    /// Whether a subagent is at work.
    pub fn has_subagents(&self) -> bool {
        !self.children.is_empty()
    }

    /// Has the next turn start where the last one ended, because a subagent may have edited since.
    pub fn expect_late_edits(&mut self) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.phase == Phase::Over) {
            turn.phase = Phase::Outlived;
        }
    }

    /// Notes that a subagent has finished.
    pub fn returned(&mut self, child: &str) {
        self.children.remove(child);
    }

    /// What the change under review was meant to do: the carried requests, then this turn's.
    pub fn request(&self) -> String {
        let earlier = self.carried.as_ref().map_or("", |carried| &carried.request);
        join(earlier, self.turn.as_ref().map_or("", |turn| &turn.request))
    }

    /// Every snapshot that is still needed.
    pub fn snapshots(&self) -> impl Iterator<Item = &S> {
        let carried = self
            .carried
            .iter()
            .flat_map(|carried| [&carried.change.from, &carried.change.to]);
        self.turn.iter().map(|turn| &turn.start).chain(carried)
    }
}

/// Two requests as one. The later is what counts most, so it is the earlier that is cut.
fn join(earlier: &str, later: &str) -> String {
    const LINK: &str = "\n\nAnd later:\n";
    let later = clip(later, MAX_REQUEST_CHARS);
    let room = MAX_REQUEST_CHARS.saturating_sub(later.chars().count() + LINK.len());
    match clip(earlier, room) {
        earlier if earlier.is_empty() => later.into_owned(),
        earlier if earlier.ends_with(&*later) => earlier.into_owned(),
        earlier => format!("{earlier}{LINK}{later}"),
    }
}
