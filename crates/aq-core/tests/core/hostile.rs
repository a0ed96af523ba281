//! Whatever the gatekeeper, reviewer, fixer, work tree and clock do, the loop ends within its bounds, and
//! approves only what an independent observer agrees that it may.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aq_core::machine::{
    Action, CheckResult, CheckStatus, Config, Decision, Dispute, Event, Fix, Inspection, Machine,
    Outcome, Review, Skip, Step, TreeId,
};
use aq_core::model::Usage;
use aq_core::rules::Rules;
use aq_core::summary;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::script::finding;

/// A tape of choices. Zero is always the well-behaved one, so failures shrink to their cause.
struct Dice(std::vec::IntoIter<u8>);

impl Dice {
    fn roll(&mut self, sides: u8) -> u8 {
        self.0.next().unwrap_or(0) % sides
    }

    fn one_in(&mut self, sides: u8) -> bool {
        self.roll(sides) == sides - 1
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(self.roll(options.len() as u8))]
    }

    /// Ids from a small pool, so that every party names the others' findings too.
    fn ids(&mut self, each_one_in: u8) -> Vec<String> {
        ["a", "b", "c", "d"]
            .into_iter()
            .filter(|_| self.one_in(each_one_in))
            .map(String::from)
            .collect()
    }

    fn tree(&mut self) -> TreeId {
        TreeId(self.roll(12).to_string())
    }
}

/// What really happened, kept with no help from the machine.
#[derive(Default)]
struct Observer {
    last_seen: Option<Inspection>,
    reviewed: Vec<TreeId>,
    /// Raised by a review, and since then not closed by one, by a person, or taken over by a built-in check.
    open: BTreeSet<String>,
    dismissed: BTreeSet<String>,
    confirmed: Option<TreeId>,
    reviews: u32,
    fixes: u32,
    decisions: u32,
    spent: Duration,
}

fn answer(step: &Step, dice: &mut Dice, files: &mut TreeId) -> Event {
    if dice.one_in(40) {
        return [
            Event::Failed("down".into()),
            Event::TimedOut,
            Event::Aborted,
        ][usize::from(dice.roll(3))]
        .clone();
    }
    if dice.one_in(12) {
        *files = dice.tree();
    }
    let findings = |ids: Vec<String>| ids.iter().map(|id| finding(id, 1)).collect();
    match step {
        Step::Inspect { unfixed } => {
            use CheckStatus::{Failed, FailedBefore, NotRun, Passed, TimedOut};
            let status = dice.pick(&[
                Passed,
                Passed,
                Passed,
                Passed,
                Passed,
                Failed,
                Failed,
                FailedBefore,
                NotRun,
                TimedOut,
            ]);
            let path = dice.pick(&[
                Some("a.py"),
                Some("a.py"),
                Some("a.py"),
                Some("a.py"),
                Some("a.md"),
                None,
            ]);
            Event::Inspected(Inspection {
                fixed_lines: if dice.one_in(20) { 500 } else { 5 },
                checks: vec![CheckResult {
                    run: "test".into(),
                    status,
                    output: String::new(),
                }],
                findings: findings(dice.ids(30)),
                weakened: if unfixed.is_some() {
                    findings(dice.ids(30))
                } else {
                    Vec::new()
                },
                gaps: dice
                    .one_in(30)
                    .then(|| "a file is too large".to_owned())
                    .into_iter()
                    .collect(),
                lowers_the_bar: dice.one_in(10),
                dismissed: dice.ids(30).into_iter().collect(),
                off_limits: dice
                    .one_in(30)
                    .then(|| "a.py".to_owned())
                    .into_iter()
                    .collect(),
                ..Inspection::new(files.clone(), path.into_iter().map(String::from).collect())
            })
        }
        Step::Decide(_) => {
            let action = dice.pick(&[
                Action::Fix,
                Action::Fix,
                Action::Approve,
                Action::Review,
                Action::Stop,
            ]);
            let model = dice
                .pick(&[None, Some("listed"), Some("unlisted")])
                .map(String::from);
            let decision = Decision {
                action,
                reason: "\x1b[2J".into(),
                focus: None,
                model,
            };
            Event::Decided(
                if dice.one_in(8) {
                    Err("garbage".into())
                } else {
                    Ok(decision)
                },
                Usage::call(1, 1),
            )
        }
        Step::Review(task) => Event::Reviewed(Review {
            tree: if dice.one_in(30) {
                dice.tree()
            } else {
                task.tree.clone()
            },
            findings: findings(dice.ids(6)),
            fixed: dice.ids(2),
            withdrawn: dice.ids(3),
            incomplete: dice.one_in(20).then(|| "cut off".into()),
            objection: dice.one_in(20).then(|| "no".into()),
            usage: Usage::call(u64::MAX, 1),
        }),
        Step::Fix(_) => {
            if !dice.one_in(5) {
                *files = dice.tree();
            }
            let reason = dice.roll(3).to_string();
            let disputed = dice
                .ids(4)
                .into_iter()
                .map(|id| Dispute {
                    id,
                    reason: reason.clone(),
                })
                .collect();
            Event::Fixed(Fix {
                disputed,
                refused: dice.one_in(8).then(|| "no".into()),
                ..Fix::default()
            })
        }
        Step::TakeBack => Event::TakenBack,
        Step::Confirm => Event::Confirmed(files.clone()),
        Step::Done(_) => unreachable!(),
    }
}

impl Observer {
    fn watch(&mut self, step: &Step, event: &Event, config: &Config) {
        self.confirmed = None;
        match step {
            Step::Decide(allowed) => {
                assert!(
                    allowed.len() > 1,
                    "the gatekeeper was asked with no choice to make"
                );
                self.decisions += 1;
            }
            Step::Review(task) => {
                assert!(task.model.as_ref().is_none_or(|model| model == "listed"));
                assert!(
                    task.since
                        .as_ref()
                        .is_none_or(|since| self.reviewed.contains(since))
                );
                assert!(task.repeat || self.reviewed.last() != Some(&task.tree));
                self.reviews += 1;
            }
            Step::Fix(task) => {
                assert!(task.model.as_ref().is_none_or(|model| model == "listed"));
                assert!(
                    task.checks
                        .iter()
                        .all(|check| check.status == CheckStatus::Failed)
                );
                assert!(
                    self.reviews < config.max_iterations,
                    "no review could follow this fix"
                );
                self.fixes += 1;
            }
            Step::TakeBack => assert!(!config.hands_back),
            _ => {}
        }
        match (step, event) {
            (_, Event::Inspected(seen)) => {
                for finding in seen.findings.iter().chain(&seen.weakened) {
                    self.open.remove(&finding.id);
                }
                self.dismissed.extend(seen.dismissed.iter().cloned());
                self.last_seen = Some(seen.clone());
            }
            (Step::Review(task), Event::Reviewed(review)) => {
                if review.incomplete.is_none() && review.tree == task.tree {
                    self.reviewed.push(review.tree.clone());
                    let was_shown =
                        |id: &&String| task.open.iter().any(|open| open.finding.id == **id);
                    for id in review
                        .fixed
                        .iter()
                        .chain(&review.withdrawn)
                        .filter(was_shown)
                    {
                        self.open.remove(id);
                    }
                }
                let seen = self.last_seen.as_ref().unwrap();
                let is_built_in = |id: &String| {
                    seen.findings
                        .iter()
                        .chain(&seen.weakened)
                        .any(|f| f.id == *id)
                };
                self.open.extend(
                    review
                        .findings
                        .iter()
                        .map(|f| f.id.clone())
                        .filter(|id| !is_built_in(id)),
                );
            }
            (_, Event::Confirmed(tree)) => self.confirmed = Some(tree.clone()),
            _ => {}
        }
    }

    fn judge(&self, machine: &Machine, rules: &Rules, config: &Config) {
        let outcome = machine.ending().unwrap().outcome;
        assert!(self.reviews <= config.max_iterations && self.fixes < config.max_iterations);
        assert!(self.decisions <= self.reviews + self.fixes + 2);
        if outcome.passes() {
            let seen = self.last_seen.as_ref().unwrap();
            let built_in = seen
                .findings
                .iter()
                .chain(&seen.weakened)
                .map(|finding| &finding.id);
            assert!(
                self.open
                    .iter()
                    .chain(built_in)
                    .all(|id| self.dismissed.contains(id)),
                "a finding is open"
            );
            assert!(
                seen.checks
                    .iter()
                    .all(|check| check.status == CheckStatus::Passed)
            );
            assert!(seen.gaps.is_empty(), "some of the change was not reviewed");
            if outcome == Outcome::Approved {
                assert_eq!(
                    self.confirmed.as_ref(),
                    Some(&seen.tree),
                    "the tree is not the current one"
                );
                assert_eq!(
                    self.reviewed.last(),
                    Some(&seen.tree),
                    "the tree had no complete review"
                );
                assert!(self.reviews >= rules.min_iterations.min(config.max_iterations));
            } else {
                assert!(
                    config.skip != Skip::Never || seen.paths.is_empty(),
                    "a person's review was skipped"
                );
            }
        } else if matches!(outcome, Outcome::Stuck | Outcome::Stopped) {
            let seen = self.last_seen.as_ref().unwrap();
            let had_nothing_to_read = self.fixes == 0 && seen.paths.is_empty();
            assert!(
                had_nothing_to_read || self.reviewed.contains(&seen.tree),
                "the last fix had no review"
            );
        }
        let text = summary::summary(machine).unwrap_or_default() + &summary::transcript(machine);
        assert!(!text.contains('\x1b'));
    }
}

fn play(tape: Vec<u8>) -> Outcome {
    let mut dice = Dice(tape.into_iter());
    let mut config = Config {
        max_iterations: dice.pick(&[4, 4, 1, 2, 3, 8, 20]),
        allowed_models: vec!["listed".into()],
        skip: dice.pick(&[Skip::Never, Skip::Notes, Skip::ByRules]),
        hands_back: dice.one_in(3),
        ..Config::default()
    };
    let (min_iterations, max_iterations) = (
        dice.pick(&[1, 1, 0, 2, 30]),
        dice.pick(&[None, None, Some(3), Some(50)]),
    );
    let rules = Rules {
        min_iterations,
        max_iterations,
        ..Rules::default()
    };
    let mut machine = Machine::new(config.clone(), &rules);
    config.max_iterations = config
        .max_iterations
        .min(max_iterations.unwrap_or(u32::MAX));

    let (mut observer, mut files) = (Observer::default(), TreeId("0".into()));
    // Inspect, decide, review, confirm, and inspect, decide, fix, inspect, take back.
    for _ in 0..9 * config.max_iterations {
        let step = machine.step().clone();
        let is_slow = machine.time_for_step().is_some();
        assert!(
            !is_slow || observer.spent < config.loop_timeout,
            "a step began after the deadline"
        );
        let event = answer(&step, &mut dice, &mut files);
        observer.watch(&step, &event, &config);
        let seconds = if dice.one_in(15) {
            dice.pick(&[200, 599, u64::MAX])
        } else {
            dice.roll(2).into()
        };
        observer.spent = observer.spent.saturating_add(Duration::from_secs(seconds));
        machine
            .advance(event, Duration::from_secs(seconds))
            .unwrap();

        let reloaded: Machine =
            serde_json::from_str(&serde_json::to_string(&machine).unwrap()).unwrap();
        assert_eq!(reloaded, machine);
        machine = reloaded;
        if let Some(ending) = machine.ending() {
            observer.judge(&machine, &rules, &config);
            return ending.outcome;
        }
    }
    panic!("the loop did not end: {machine:#?}");
}

#[test]
fn the_loop_ends_within_its_bounds_and_approval_implies_its_conditions() {
    let cases = ProptestConfig::default().cases.max(4_000);
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let outcomes = std::cell::RefCell::new(BTreeMap::<&str, u32>::new());
    let result = TestRunner::new(config).run(&prop::collection::vec(any::<u8>(), 400), |tape| {
        *outcomes
            .borrow_mut()
            .entry(play(tape).as_str())
            .or_default() += 1;
        Ok(())
    });
    result.unwrap();
    let outcomes = outcomes.into_inner();
    assert!(
        outcomes.len() == 8 && outcomes.values().all(|n| *n >= 50),
        "an outcome is hardly tried: {outcomes:?}"
    );
}
