//! Follows a session event by event, and knows at each point what a summary would owe.

use aq_core::secrets::Masker;

use super::agent::{self, Place};
use super::fact::{Fact, Reading};
use super::facts::Facts;
use super::work::{Ran, Work};
use super::{Kind, Voice, user};
use crate::transcript::{Entry, Event};
use crate::words::{self, Cue, Cues, Vocabulary};

/// How many facts of each kind, and how many standing rules, are carried past a compaction to be audited at the
/// next. Without a bound, the cost would grow with the square of the session's length.
const CARRIED_PER_KIND: usize = 50;
const CARRIED_RULES: usize = 200;
const MAX_LISTED_TASKS: usize = 100;

pub(crate) struct Ledger<'a> {
    reading: Reading<'a>,
    facts: Facts,
    work: Work<'a>,
    /// The open steps of the agent's plan, and its open tasks by id, each with its line.
    plan: (usize, &'a [String]),
    tasks: Vec<(&'a str, usize, &'a str)>,
    /// What the agent offered to do, until the user answers.
    offer: Option<Fact>,
    last_remark: Option<&'a str>,
    turn: u32,
    /// The turn of the user's last message that asked for something.
    newest_turn: u32,
    epoch: u32,
    omitted: usize,
}

/// A fact as it stands now.
pub(crate) struct Owed<'a> {
    pub fact: &'a Fact,
    pub importance: f32,
    pub is_newest: bool,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(masker: &'a Masker, cwd: Option<&'a str>) -> Self {
        Self {
            reading: Reading::new(masker, cwd),
            facts: Facts::default(),
            work: Work::default(),
            plan: (0, &[]),
            tasks: Vec::new(),
            offer: None,
            last_remark: None,
            turn: 0,
            newest_turn: 0,
            epoch: 0,
            omitted: 0,
        }
    }

    /// Takes in `entry`, which `later` follow.
    pub(crate) fn read(&mut self, entry: &'a Entry, later: &[Entry]) {
        self.reading.line = entry.line;
        match &entry.event {
            Event::User(message) => self.read_user(message),
            Event::Agent(message) => {
                let ends_turn = later.first().is_none_or(|next| {
                    matches!(
                        next.event,
                        Event::User(_) | Event::Compaction(_) | Event::Agent(_)
                    )
                });
                self.read_agent(message, ends_turn);
            }
            Event::Call(id, action) => self.work.call(*id, entry.line, action),
            Event::Success(id) => {
                let facts = self.work.success(&mut self.reading, *id);
                self.add(facts);
            }
            Event::Failure(id, output) => self.work.failure(&mut self.reading, *id, output),
            Event::Plan(steps) => self.plan = (entry.line, steps),
            Event::TaskOpened { id, text } => {
                self.tasks
                    .drain(..self.tasks.len().saturating_sub(MAX_LISTED_TASKS));
                self.tasks.push((id, entry.line, text));
            }
            Event::TaskClosed { id } => self.tasks.retain(|(open, ..)| open != id),
            Event::Compaction(_) => {
                self.settle();
                self.epoch += 1;
                let (turn, epoch) = (self.turn, self.epoch);
                self.omitted += self
                    .facts
                    .keep_best(CARRIED_PER_KIND, CARRIED_RULES, |fact| {
                        faded(fact, turn, epoch)
                    });
            }
        }
    }

    /// Calls `judge` with what a summary written now would owe.
    pub(crate) fn with_owed<T>(
        &mut self,
        judge: impl FnOnce(&[Owed<'_>], &mut Vocabulary) -> T,
    ) -> T {
        self.settle();
        let steps = self
            .plan
            .1
            .iter()
            .take(MAX_LISTED_TASKS)
            .map(|step| (self.plan.0, step.as_str()));
        let mut open: Vec<Fact> = Vec::new();
        for (line, text) in steps.chain(self.tasks.iter().map(|&(_, line, text)| (line, text))) {
            self.reading.line = line;
            let text = self.reading.clean(text);
            open.push(
                self.reading
                    .fact(Voice::Agent, &text)
                    .rated(Kind::Pending, 1.0),
            );
        }
        open.extend(
            self.offer
                .clone()
                .map(|offer| offer.rated(Kind::Pending, 0.5)),
        );
        let said = self.facts.iter().map(|fact| {
            let is_newest = fact.voice == Voice::User && fact.turn == self.newest_turn;
            let boost = if is_newest && fact.kind == Kind::Request {
                2.0
            } else {
                1.0
            };
            Owed {
                fact,
                importance: boost * faded(fact, self.turn, self.epoch),
                is_newest,
            }
        });
        let open = open.iter().filter(|fact| !fact.words.is_empty());
        let owed: Vec<_> = said
            .chain(open.map(|fact| Owed {
                fact,
                importance: fact.importance,
                is_newest: false,
            }))
            .collect();
        judge(&owed, &mut self.reading.vocabulary)
    }

    /// How many facts were not carried past earlier compactions.
    pub(crate) fn omitted(&self) -> usize {
        self.omitted
    }

    /// Where the work stood: the agent's last words and its last commands.
    pub(crate) fn progress(&self) -> Vec<String> {
        let lines = words::lines(self.last_remark.unwrap_or_default())
            .filter(|line| line.shape != words::Shape::Quoted);
        let said = lines
            .take(3)
            .map(|line| format!("said: {}", self.reading.clean(line.text)));
        let ran = self.work.recent.iter().map(|Ran { command, worked }| {
            format!(
                "{}: {}",
                if *worked { "ran" } else { "ran, and it failed" },
                self.reading.clean(command)
            )
        });
        said.chain(ran).collect()
    }

    fn read_user(&mut self, message: &str) {
        self.settle();
        let facts = user::facts(&mut self.reading, message);
        let opening = Cues::of(words::pieces(message, 40).next().unwrap_or_default());
        let accepted = self.offer.take().filter(|_| opening.has(Cue::Assent));
        self.add(
            accepted
                .filter(|offer| words::substance(&offer.words) >= 2.0)
                .map(|offer| offer.rated(Kind::Decision, 0.4)),
        );
        if facts.is_empty() {
            return;
        }
        self.turn += 1;
        if facts.iter().any(|fact| fact.kind == Kind::Request) {
            self.newest_turn = self.turn;
        }
        for report in facts.iter().filter(|fact| {
            fact.cues.has(Cue::Done) && fact.kind != Kind::Pending && !fact.cues.has(Cue::Negate)
        }) {
            self.facts
                .finish(|task| !report.text.ends_with('?') && is_finished(task, &report.words));
        }
        self.add(facts);
    }

    fn read_agent(&mut self, message: &'a str, ends_turn: bool) {
        self.last_remark = Some(message);
        let message = &*words::tidy(message);
        self.work.explain(&mut self.reading, message);
        let said = agent::read(
            &mut self.reading,
            message,
            Place {
                ends_turn,
                has_open_tasks: self.facts.has_open_tasks(),
            },
        );
        if !said.finished.is_empty() {
            self.facts
                .finish(|task| said.finished.iter().any(|report| is_finished(task, report)));
        }
        self.offer = said.offer;
        self.add(said.facts);
    }

    fn settle(&mut self) {
        let explained = self.work.settle(&mut self.reading);
        self.add(explained);
    }

    fn add(&mut self, facts: impl IntoIterator<Item = Fact>) {
        for fact in facts {
            self.facts.add(
                &mut self.reading.vocabulary,
                Fact {
                    turn: self.turn,
                    epoch: self.epoch,
                    ..fact
                },
            );
        }
    }
}

fn is_finished(task: &Fact, report: &[words::Word]) -> bool {
    words::share(&task.words, report) >= 0.55
}

/// The importance of `fact` at a later turn. Rules do not fade. Requests do, since most were met long ago.
fn faded(fact: &Fact, turn: u32, epoch: u32) -> f32 {
    if fact.standing {
        return fact.importance;
    }
    let lasts = fact.voice == Voice::User && fact.kind != Kind::Request;
    let (floor, per_compaction) = if lasts { (0.8, 0.8_f32) } else { (0.4, 0.5) };
    let recency = floor + (1.0 - floor) / (1.0 + (turn - fact.turn) as f32 / 5.0);
    fact.importance * recency * per_compaction.powi((epoch - fact.epoch).min(4) as i32)
}
