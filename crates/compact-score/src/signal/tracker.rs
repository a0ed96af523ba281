//! Follows a session event by event, and knows at each point what a summary would owe.

use aq_core::secrets::Masker;

use super::agent::{self, Remark};
use super::fact::{Fact, FactReader};
use super::facts::Facts;
use super::plan::{self, OpenPlan};
use super::preview::Preview;
use super::revision::{self, Revision};
use super::tool_calls::ToolCalls;
use super::user::{self, Occasion, UserMessage};
use super::withdrawal::Opening;
use super::{Kind, Origin, Voice, answer};
use crate::transcript::{Answer, Entry, Event};
use crate::words::{self, Cue, Cues, Mood, Vocabulary};

/// How many facts of each kind, and how many standing rules, are carried past a compaction to be audited at the
/// next. Without a bound, the cost would grow with the square of the session's length.
const CARRIED_PER_KIND: usize = 50;
const CARRIED_RULES: usize = 200;
const MAX_LISTED_TASKS: usize = 100;

pub(crate) struct Tracker<'a> {
    reader: FactReader<'a>,
    facts: Facts,
    tool_calls: ToolCalls<'a>,
    /// The open items of the agent's to-do list, and its open tasks.
    todo_list: Vec<Todo<'a>>,
    tasks: Vec<(&'a str, Todo<'a>)>,
    /// What the agent offered to do, until the user answers.
    offer: Option<Fact>,
    /// The agent's last message.
    last_remark: Option<&'a str>,
    /// That message and its line, while it is the last of a turn and the user has not replied.
    awaiting_reply: Option<(usize, &'a str)>,
    /// The same for a plan that the agent proposed as one.
    proposal: Option<(usize, &'a str)>,
    plan: Option<OpenPlan>,
    last_user_line: usize,
    turn: u32,
    /// The turn of the user's last message that asked for something.
    newest_turn: u32,
    epoch: u32,
    omitted: usize,
}

#[derive(Clone, Copy)]
struct Todo<'a> {
    line: usize,
    text: &'a str,
}

/// A fact as it stands now.
pub(crate) struct OwedFact<'a> {
    pub fact: &'a Fact,
    pub importance: f32,
    pub is_newest: bool,
}

impl<'a> Tracker<'a> {
    pub(crate) fn new(masker: &'a Masker, cwd: Option<&'a str>) -> Self {
        Self {
            reader: FactReader::new(masker, cwd),
            facts: Facts::default(),
            tool_calls: ToolCalls::default(),
            todo_list: Vec::new(),
            tasks: Vec::new(),
            offer: None,
            last_remark: None,
            awaiting_reply: None,
            proposal: None,
            plan: None,
            last_user_line: 0,
            turn: 0,
            newest_turn: 0,
            epoch: 0,
            omitted: 0,
        }
    }

    /// Takes in the next entry.
    pub(crate) fn read(&mut self, entry: &'a Entry, preview: Preview) {
        self.reader.skims = preview.skims;
        let line = entry.line;
        self.reader.line = line;
        match &entry.event {
            Event::User(message) => self.read_user(message, &preview.user),
            Event::Agent(message) => self.read_agent(message, preview.ends_turn, preview.remarks),
            Event::Answer(answer) => self.read_answer(answer),
            Event::ProposedPlan(text) => self.proposal = Some((line, text)),
            Event::AcceptedPlan(text) => {
                self.proposal = None;
                self.accept_plan(line, text);
            }
            Event::Call(id, action) => self.tool_calls.call(*id, line, action),
            Event::Success(id) => {
                let facts = self.tool_calls.success(&mut self.reader, *id);
                self.add(facts);
            }
            Event::Failure(id, _) => self
                .tool_calls
                .failure(&mut self.reader, *id, preview.error),
            Event::TodoList(items) => {
                let items = items.iter().take(MAX_LISTED_TASKS);
                self.todo_list = items.map(|text| Todo { line, text }).collect();
            }
            Event::TaskOpened { id, text } => {
                let excess = self.tasks.len().saturating_sub(MAX_LISTED_TASKS);
                self.tasks.drain(..excess);
                self.tasks.push((id, Todo { line, text }));
            }
            Event::TaskClosed { id } => self.tasks.retain(|(open, ..)| open != id),
            Event::Compaction(_) => self.pass_compaction(),
        }
    }

    /// Carries the facts that matter most past a compaction, and counts the others as omitted.
    fn pass_compaction(&mut self) {
        self.settle();
        self.epoch += 1;
        let importance = |fact: &Fact| faded(fact, self.turn, self.epoch);
        self.omitted += self
            .facts
            .keep_best(CARRIED_PER_KIND, CARRIED_RULES, importance);
    }

    /// Calls `judge` with what a summary written now would owe.
    pub(crate) fn with_owed<T>(
        &mut self,
        judge: impl FnOnce(&[OwedFact<'_>], &mut Vocabulary) -> T,
    ) -> T {
        self.settle();
        let mut open: Vec<Fact> = Vec::new();
        for todo in self
            .todo_list
            .iter()
            .chain(self.tasks.iter().map(|(_, todo)| todo))
        {
            self.reader.line = todo.line;
            let text = self.reader.clean(todo.text);
            let mut fact = self.reader.fact(Voice::Agent, &text);
            fact.origin = Origin::TodoList;
            open.push(fact.rated(Kind::Pending, 1.0));
        }
        if let Some(offer) = &self.offer {
            open.push(offer.clone().rated(Kind::Pending, 0.5));
        }
        let said = self.facts.iter().map(|fact| {
            let is_newest = fact.voice == Voice::User && fact.turn == self.newest_turn;
            let boost = if is_newest && fact.kind == Kind::Request {
                2.0
            } else {
                1.0
            };
            OwedFact {
                fact,
                importance: boost * faded(fact, self.turn, self.epoch),
                is_newest,
            }
        });
        let open = open.iter().filter(|fact| !fact.words.is_empty());
        let owed: Vec<_> = said
            .chain(open.map(|fact| OwedFact {
                fact,
                importance: fact.importance,
                is_newest: false,
            }))
            .collect();
        judge(&owed, &mut self.reader.vocabulary)
    }

    /// How many minor facts were not carried past earlier compactions, or were too far back to be read.
    pub(crate) fn omitted(&self) -> usize {
        self.omitted + self.reader.skimmed
    }

    pub(crate) fn open_plan(&self) -> Option<OpenPlan> {
        self.plan.clone()
    }

    /// Where the work stood: the agent's last words and its last commands.
    pub(crate) fn progress(&self) -> Vec<String> {
        let lines = words::lines(self.last_remark.unwrap_or_default())
            .filter(|line| line.shape != words::Shape::Quoted);
        let said = lines
            .take(3)
            .map(|line| format!("said: {}", self.reader.clean(line.text)));
        let ran = self.tool_calls.recent.iter().map(|run| {
            let label = if run.worked {
                "ran"
            } else {
                "ran, and it failed"
            };
            format!("{label}: {}", self.reader.clean(run.command))
        });
        said.chain(ran).collect()
    }

    fn read_user(&mut self, message: &str, sentences: &UserMessage) {
        self.settle();
        let line = self.reader.line;
        let asked = self.awaiting_reply.take();
        let opening = Opening::of(&mut self.reader, message, self.facts.has_holds());
        self.take_back(&opening, asked.map_or("", |(_, text)| text));
        self.last_user_line = line;
        let proposal = self.proposal.take();
        if opening.is_go_ahead() {
            let in_prose = || asked.filter(|(_, text)| plan::is_proposal(text));
            if let Some((proposed_on, text)) = proposal.or_else(in_prose) {
                self.accept_plan(proposed_on, text);
            }
        }
        self.answer_offer(message);

        let facts = match asked.and_then(|(_, text)| answer::in_prose(text, message)) {
            Some((question, choice)) => vec![answer::fact(&mut self.reader, &question, &choice)],
            None => user::read(&mut self.reader, sentences),
        };
        if facts.is_empty() {
            return;
        }
        self.turn += 1;
        if facts.iter().any(|fact| fact.kind == Kind::Request) {
            self.newest_turn = self.turn;
        }
        if !opening.is_go_ahead() && facts.iter().any(|fact| fact.mood == Mood::Task) {
            self.count_request_since_plan();
        }
        for report in facts.iter().filter(|fact| reports_finished_work(fact)) {
            self.facts.finish(|task| is_finished(task, &report.words));
        }
        self.add(facts);
    }

    /// Retires what a message takes back by how it opens. `asked` is the agent's message that it replies to.
    fn take_back(&mut self, opening: &Opening, asked: &str) {
        if opening.cancels_last_message() {
            self.facts.cancel_message(self.last_user_line);
            self.plan
                .take_if(|plan| plan.accepted_on == self.last_user_line);
        }
        if self.facts.has_holds() {
            let last_line = asked.trim_end().lines().next_back().unwrap_or_default();
            let question = if last_line.ends_with(['?', '？']) {
                last_line
            } else {
                ""
            };
            let proposal = self.reader.vocabulary.words(question);
            self.facts.end_holds(|hold| opening.ends(hold, &proposal));
        }
    }

    /// An offer that the user says yes to is a decision.
    fn answer_offer(&mut self, message: &str) {
        let Some(offer) = self.offer.take() else {
            return;
        };
        let first_words = words::pieces(message, 40).next().unwrap_or_default();
        if Cues::of(first_words).has(Cue::Assent) && words::substance(&offer.words) >= 2.0 {
            self.add([offer.rated(Kind::Decision, 0.4)]);
        }
    }

    fn read_answer(&mut self, answer: &Answer) {
        let mut facts = vec![answer::fact(
            &mut self.reader,
            &answer.question,
            &answer.choice,
        )];
        // An answer in the user's own words can lay down a rule besides.
        let typed = user::facts(&mut self.reader, &answer.choice, Occasion::Ordinary);
        facts.extend(
            typed
                .into_iter()
                .filter(|fact| fact.cues.has(Cue::Forever) && fact.standing),
        );
        self.add(facts);
    }

    /// Opens the plan that stands on `line`, which ends any hold on the work and any earlier plan.
    fn accept_plan(&mut self, line: usize, text: &str) {
        self.close_plan();
        self.facts.end_holds(Fact::holds_up_all_work);
        self.plan = Some(OpenPlan {
            line,
            text: text.into(),
            accepted_on: self.reader.line,
            later_requests: 0,
        });
        let current_line = std::mem::replace(&mut self.reader.line, line);
        let facts = user::facts(&mut self.reader, &words::tidy(text), Occasion::Plan);
        self.reader.line = current_line;
        self.turn += 1;
        self.newest_turn = self.turn;
        self.add(facts);
    }

    fn count_request_since_plan(&mut self) {
        let Some(plan) = &mut self.plan else { return };
        plan.later_requests += 1;
        if plan.is_left_behind() {
            self.close_plan();
        }
    }

    fn close_plan(&mut self) {
        if let Some(plan) = self.plan.take() {
            self.facts.end_plan_rules(plan.line);
        }
    }

    fn read_agent(&mut self, message: &'a str, ends_turn: bool, remarks: Vec<Remark>) {
        self.last_remark = Some(message);
        self.awaiting_reply = ends_turn.then_some((self.reader.line, message));
        if ends_turn && self.plan.is_some() && plan::reports_completion(&words::tidy(message)) {
            self.close_plan();
        }
        self.tool_calls.explain(&mut self.reader, message);
        let report = agent::read(&mut self.reader, remarks, self.facts.has_open_tasks());
        if !report.finished.is_empty() {
            self.facts
                .finish(|task| report.finished.iter().any(|words| is_finished(task, words)));
        }
        self.offer = report.offer;
        self.add(report.facts);
    }

    /// Ends a turn: the errors that the agent explained in it become facts.
    fn settle(&mut self) {
        let explained = self.tool_calls.settle(&mut self.reader);
        self.add(explained);
    }

    fn add(&mut self, facts: impl IntoIterator<Item = Fact>) {
        for fact in facts {
            self.facts.add(
                &mut self.reader.vocabulary,
                Fact {
                    turn: self.turn,
                    epoch: self.epoch,
                    ..fact
                },
            );
        }
    }
}

/// For each of the `quotations`, whether the user's later `message` takes it back or replaces its value.
pub(crate) fn overridden_by<'q>(
    message: &str,
    quotations: impl Iterator<Item = &'q str>,
) -> Vec<bool> {
    let masker = Masker::default();
    let mut reader = FactReader::new(&masker, None);
    let opening = Opening::of(&mut reader, message, true);
    reader.line = 1;
    let later = user::facts(&mut reader, message, Occasion::Ordinary);
    reader.line = 0;
    let is_overridden = |old: &Fact| {
        let overrides = |new| {
            matches!(
                revision::between(old, new),
                Some(Revision::Overturns | Revision::Replaces(_))
            )
        };
        opening.ends(old, &[]) || later.iter().any(overrides)
    };
    quotations
        .map(|text| {
            user::facts(&mut reader, text, Occasion::Acknowledged)
                .iter()
                .any(is_overridden)
        })
        .collect()
}

fn reports_finished_work(fact: &Fact) -> bool {
    fact.cues.has(Cue::Done)
        && !fact.cues.has(Cue::Negate)
        && fact.kind != Kind::Pending
        && !fact.text.ends_with('?')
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
