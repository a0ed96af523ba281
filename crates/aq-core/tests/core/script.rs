//! Plays a machine's surroundings by hand.

use std::time::Duration;

use aq_core::finding::{Category, CodeLocation, Finding, Priority, Side, Source};
use aq_core::machine::{
    Action, CheckResult, CheckStatus, Config, Decision, Event, Fix, Inspection, Machine, Outcome,
    Review, Step, TreeId,
};
use aq_core::model::Usage;
use aq_core::rules::Rules;

pub(crate) fn finding(id: &str, line: u32) -> Finding {
    Finding {
        id: id.into(),
        title: format!("defect {id}"),
        body: "It goes wrong.".into(),
        priority: Priority::P1,
        confidence: 0.5,
        category: Category::Bug,
        code_location: CodeLocation {
            file_path: "a.py".into(),
            line,
        },
        excerpt: "n = 1".into(),
        source: Source::Model,
        check: None,
        side: Side::Current,
    }
}

pub(crate) fn tree(name: &str) -> Inspection {
    Inspection::new(TreeId(name.into()), vec!["a.py".into()])
}

pub(crate) fn checked(name: &str, status: CheckStatus) -> Inspection {
    Inspection {
        checks: vec![CheckResult {
            run: "make test".into(),
            status,
            output: "boom".into(),
        }],
        ..tree(name)
    }
}

pub(crate) struct Script(pub Machine);

impl Script {
    pub(crate) fn new() -> Self {
        Self::with(Config::default(), "")
    }

    pub(crate) fn with(config: Config, rules: &str) -> Self {
        Self(Machine::new(config, &Rules::parse(rules).unwrap()))
    }

    #[track_caller]
    pub(crate) fn send(&mut self, event: Event) -> &mut Self {
        let step = self.0.step().clone();
        assert!(
            self.0.advance(event, Duration::from_secs(1)).is_ok(),
            "the step is {step:?}"
        );
        self
    }

    #[track_caller]
    pub(crate) fn see(&mut self, inspection: Inspection) -> &mut Self {
        self.send(Event::Inspected(inspection))
    }

    /// A complete review that raises `found`, each on the line of its iteration, and closes `fixed`.
    #[track_caller]
    pub(crate) fn review(&mut self, found: &[&str], fixed: &[&str]) -> &mut Self {
        let line = self.0.iterations() + 1;
        self.review_with(|review| {
            review.findings = found.iter().map(|id| finding(id, line)).collect();
            review.fixed = fixed.iter().map(|id| id.to_string()).collect();
        })
    }

    #[track_caller]
    pub(crate) fn review_with(&mut self, shape: impl FnOnce(&mut Review)) -> &mut Self {
        let Step::Review(task) = self.0.step() else {
            panic!("the step is {:?}", self.0.step())
        };
        let mut review = Review {
            usage: Usage::call(100, 10),
            ..Review::clean(task.tree.clone())
        };
        shape(&mut review);
        self.send(Event::Reviewed(review))
    }

    #[track_caller]
    pub(crate) fn decide(&mut self, action: Action) -> &mut Self {
        let decision = Decision {
            action,
            reason: "so be it".into(),
            focus: None,
            model: None,
        };
        self.send(Event::Decided(Ok(decision), Usage::call(10, 1)))
    }

    /// The gatekeeper chooses a fix, which leaves this tree.
    #[track_caller]
    pub(crate) fn fix(&mut self, leaves: Inspection) -> &mut Self {
        let fix = Fix {
            patch: format!("+{}", leaves.tree.0),
            usage: Usage::call(100, 10),
            ..Fix::default()
        };
        self.decide(Action::Fix).send(Event::Fixed(fix)).see(leaves)
    }

    #[track_caller]
    pub(crate) fn confirm(&mut self, name: &str) -> &mut Self {
        self.send(Event::Confirmed(TreeId(name.into())))
    }

    /// Asserts the outcome, and gives the reason.
    #[track_caller]
    pub(crate) fn ends(&self, outcome: Outcome) -> &str {
        let Some(ending) = self.0.ending() else {
            panic!("the step is {:?}", self.0.step())
        };
        assert_eq!(ending.outcome, outcome, "{}", ending.reason);
        &ending.reason
    }

    pub(crate) fn open(&self) -> Vec<String> {
        self.0
            .open()
            .into_iter()
            .map(|open| open.finding.id)
            .collect()
    }
}
