use std::time::Duration;

use aq_core::finding::Source;
use aq_core::machine::CheckStatus::{Failed, FailedBefore, NotRun, Passed, TimedOut};
use aq_core::machine::{
    Action, Config, Decision, Dispute, Event, Fix, Inspection, OutOfTurn, Outcome, Skip, Step,
    TakenStep, TreeId,
};
use aq_core::model::Usage;
use aq_core::rules::Rules;
use aq_core::summary::summary;

use crate::script::{Script, checked, finding, tree};

fn after_turn(rules: Option<&str>) -> Script {
    let skip = Skip::after_turn(rules.map(|rules| Rules::parse(rules).unwrap()).as_ref());
    Script::with(
        Config {
            skip,
            ..Config::default()
        },
        rules.unwrap_or_default(),
    )
}

const SKIP_DOCS: &str = "---\nminIterations: 2\n---\n## Skip rules\nDocs-only changes.\n";

#[test]
fn no_edits_cost_no_call_and_no_summary() {
    let mut script = after_turn(Some(SKIP_DOCS));
    script
        .see(Inspection::new(TreeId("t".into()), vec![]))
        .ends(Outcome::Skipped);
    assert_eq!((script.0.usage().calls, summary(&script.0)), (0, None));
}

#[test]
fn a_clean_change_costs_one_call() {
    let mut script = after_turn(Some("## Reviewer instructions\nLook hard.\n"));
    script
        .see(tree("t"))
        .review(&[], &[])
        .confirm("t")
        .ends(Outcome::Approved);
    assert_eq!(script.0.usage().calls, 1);
}

#[test]
fn a_bug_is_fixed_in_four_calls_and_the_second_review_reads_only_the_fix() {
    let mut script = Script::new();
    script.see(tree("t1")).review(&["a"], &[]).fix(tree("t2"));
    let Step::Review(task) = script.0.step() else {
        panic!()
    };
    assert_eq!(
        (task.since.clone(), task.open.len(), task.repeat),
        (Some(TreeId("t1".into())), 1, false)
    );
    script.review(&[], &["a"]).confirm("t2");
    let expected = "approved after 2 reviews: 1 found, 1 fixed (4 calls, 341 tokens)\n  fixed: P1 a.py:1 defect a [a]";
    assert_eq!(summary(&script.0).unwrap(), expected);
}

#[test]
fn silence_does_not_close_a_finding() {
    let mut script = Script::new();
    script
        .see(tree("t1"))
        .review(&["a"], &[])
        .fix(tree("t2"))
        .review(&[], &[]);
    script
        .fix(tree("t3"))
        .review(&[], &["never shown"])
        .ends(Outcome::Stuck);
    assert_eq!(script.open(), ["a"]);
}

#[test]
fn a_finding_that_is_closed_and_raised_in_one_review_stays_open() {
    let mut script = Script::new();
    script
        .see(tree("t1"))
        .review(&["a"], &[])
        .fix(tree("t2"))
        .review(&["a"], &["a"]);
    assert_eq!(script.open(), ["a"]);
}

#[test]
fn new_findings_for_ever_stop_early_and_name_the_region() {
    let mut script = Script::with(
        Config {
            max_iterations: 20,
            ..Config::default()
        },
        "",
    );
    script
        .see(tree("t1"))
        .review(&["a"], &[])
        .fix(tree("t2"))
        .review(&["b"], &["a"]);
    let reason = script
        .fix(tree("t3"))
        .review(&["c"], &["b"])
        .ends(Outcome::Stuck);
    assert_eq!(
        reason,
        "two fixes in a row left as much blocking as before, at a.py:1-3"
    );
}

#[test]
fn a_tree_that_recurs_stops_the_loop_with_both_demands_open() {
    let mut script = Script::new();
    script
        .see(tree("n=1"))
        .review(&["a"], &[])
        .fix(tree("n=2"))
        .review(&["b"], &["a"]);
    script.fix(tree("n=1")).ends(Outcome::Stuck);
    assert_eq!(
        (script.open(), script.0.is_reviewed()),
        (vec!["a".into(), "b".into()], true)
    );
}

#[test]
fn fixes_that_change_nothing_cost_no_review() {
    let mut script = Script::new();
    script
        .see(tree("t"))
        .review(&["a"], &[])
        .fix(tree("t"))
        .fix(tree("t"))
        .ends(Outcome::Stuck);
    assert_eq!(script.0.iterations(), 1);
}

#[test]
fn fixes_that_outgrow_the_change_are_reviewed_and_then_stop() {
    let mut script = Script::new();
    script
        .see(Inspection {
            changed_lines: 3,
            ..tree("t1")
        })
        .review(&["a", "b"], &[]);
    script
        .fix(Inspection {
            changed_lines: 203,
            fixed_lines: 200,
            ..tree("t2")
        })
        .review(&[], &["a"]);
    assert!(
        script
            .ends(Outcome::Stuck)
            .starts_with("the fixes (200 lines) have outgrown the change (3 lines)")
    );
}

#[test]
fn the_rules_can_lower_the_cap_and_not_raise_it() {
    let cap = |rules| {
        Script::with(Config::default(), rules)
            .0
            .config()
            .max_iterations
    };
    assert_eq!(
        [
            cap(""),
            cap("---\nmaxIterations: 2\n---"),
            cap("---\nmaxIterations: 9\n---")
        ],
        [4, 2, 4]
    );
    let mut script = Script::with(Config::default(), "---\nmaxIterations: 2\n---");
    script
        .see(tree("t1"))
        .review(&["a", "b"], &[])
        .fix(tree("t2"))
        .review(&[], &["a"]);
    script.ends(Outcome::MaxIterations);
}

#[test]
fn the_minimum_repeats_the_whole_review_past_the_cache_and_yields_to_the_cap() {
    let mut script = Script::with(
        Config {
            max_iterations: 2,
            ..Config::default()
        },
        "---\nminIterations: 5\n---",
    );
    script.see(tree("t")).review(&[], &[]);
    assert!(matches!(script.0.step(), Step::Review(task) if task.repeat && task.since.is_none()));
    script.review(&[], &[]).confirm("t").ends(Outcome::Approved);
    assert!(
        matches!(&script.0.history()[0], TakenStep::Note { text } if text.contains("5 reviews"))
    );
}

#[test]
fn a_tree_that_changed_during_the_review_is_reviewed_again() {
    let mut script = Script::new();
    script
        .see(tree("t1"))
        .review(&[], &[])
        .confirm("t2")
        .see(tree("t2"))
        .review(&[], &[])
        .confirm("t2");
    script.ends(Outcome::Approved);
    let mut script = Script::with(
        Config {
            max_iterations: 1,
            ..Config::default()
        },
        "",
    );
    script
        .see(tree("t1"))
        .review(&[], &[])
        .confirm("t2")
        .see(tree("t2"))
        .ends(Outcome::MaxIterations);
    assert!(summary(&script.0).unwrap().starts_with("not reviewed"));
}

#[test]
fn a_gatekeeper_that_fails_or_approves_a_finding_is_overruled() {
    let approve = Decision {
        action: Action::Approve,
        reason: "fine".into(),
        focus: None,
        model: None,
    };
    let answers =
        [Ok(approve), Err("429".into())].map(|answer| Event::Decided(answer, Usage::default()));
    for event in answers.into_iter().chain([Event::TimedOut]) {
        let mut script = Script::new();
        script.see(tree("t")).review(&["a"], &[]).send(event);
        assert!(matches!(script.0.step(), Step::Fix(_)));
        assert!(matches!(
            script.0.history().last(),
            Some(TakenStep::Decide {
                overruled: true,
                ..
            })
        ));
    }
}

#[test]
fn the_gatekeeper_gets_only_a_listed_model() {
    for (asked, granted) in [("big", Some("big")), ("other", None)] {
        let mut script = Script::with(
            Config {
                allowed_models: vec!["big".into()],
                ..Config::default()
            },
            "",
        );
        let (focus, model) = (Some("locks".into()), Some(asked.into()));
        let decision = Decision {
            action: Action::Fix,
            reason: String::new(),
            focus,
            model,
        };
        script
            .see(tree("t"))
            .review(&["a"], &[])
            .send(Event::Decided(Ok(decision), Usage::default()));
        let Step::Fix(task) = script.0.step() else {
            panic!()
        };
        assert_eq!(
            (task.model.as_deref(), task.focus.as_deref()),
            (granted, Some("locks"))
        );
    }
}

#[test]
fn a_second_opinion_is_allowed_once_for_a_tree() {
    let mut script = Script::new();
    script
        .see(tree("t"))
        .review(&["a"], &[])
        .decide(Action::Review)
        .review(&[], &[]);
    assert_eq!(
        script.0.step(),
        &Step::Decide(vec![Action::Fix, Action::Stop])
    );
    assert!(
        script
            .decide(Action::Stop)
            .ends(Outcome::Stopped)
            .ends_with("so be it")
    );
}

#[test]
fn prose_rules_skip_a_turn_whatever_the_minimum_and_never_a_persons_review() {
    after_turn(Some(SKIP_DOCS))
        .see(tree("t"))
        .decide(Action::Approve)
        .ends(Outcome::Skipped);
    assert!(matches!(
        Script::with(Config::default(), SKIP_DOCS)
            .see(tree("t"))
            .0
            .step(),
        Step::Review(_)
    ));
}

#[test]
fn nothing_is_skipped_over_a_built_in_finding_an_unmet_check_or_a_lowered_bar() {
    let docs = Inspection {
        paths: vec!["README.md".into()],
        ..tree("t")
    };
    after_turn(None).see(docs.clone()).ends(Outcome::Skipped);
    for rules in [None, Some(SKIP_DOCS)] {
        for inspection in [
            Inspection {
                findings: vec![finding("key", 1)],
                ..docs.clone()
            },
            Inspection {
                checks: checked("t", Failed).checks,
                ..docs.clone()
            },
            Inspection {
                checks: checked("t", NotRun).checks,
                ..docs.clone()
            },
            Inspection {
                lowers_the_bar: true,
                ..docs.clone()
            },
        ] {
            assert!(matches!(
                after_turn(rules).see(inspection).0.step(),
                Step::Review(_)
            ));
        }
    }
}

#[test]
fn a_change_with_nothing_to_read_does_not_pass_while_a_check_is_unmet() {
    for status in [FailedBefore, NotRun, TimedOut] {
        let mut script = after_turn(Some(SKIP_DOCS));
        script.see(Inspection {
            paths: vec![],
            ..checked("t", status)
        });
        assert!(script.ends(Outcome::Stopped).contains("make test"));
    }
}

#[test]
fn only_its_author_may_erase_a_change() {
    let erased = || Inspection::new(TreeId("t0".into()), vec![]);
    assert_eq!(
        Script::new()
            .see(tree("t1"))
            .review(&["a"], &[])
            .fix(erased())
            .0
            .step(),
        &Step::TakeBack
    );
    let mut script = Script::with(
        Config {
            hands_back: true,
            ..Config::default()
        },
        "",
    );
    script
        .see(tree("t1"))
        .review(&["a"], &[])
        .fix(erased())
        .review(&[], &["a"])
        .ends(Outcome::Skipped);
}

#[test]
fn a_fix_that_breaks_a_check_is_taken_back_and_the_next_is_told() {
    let mut script = Script::new();
    script
        .see(checked("t1", Passed))
        .review(&["a"], &[])
        .fix(checked("t2", Failed));
    script
        .send(Event::TakenBack)
        .see(checked("t1", Passed))
        .decide(Action::Fix);
    let Step::Fix(task) = script.0.step() else {
        panic!()
    };
    let last_problem = task.last_problem.as_deref().unwrap();
    assert!(
        ["make test", "boom", "+t2"]
            .iter()
            .all(|part| last_problem.contains(part)),
        "{last_problem}"
    );
}

#[test]
fn a_fix_after_which_a_passing_check_hangs_or_fails_as_of_old_is_taken_back() {
    for status in [TimedOut, FailedBefore] {
        let mut script = Script::new();
        script
            .see(checked("t1", Passed))
            .review(&["a"], &[])
            .fix(checked("t2", status));
        assert_eq!(script.0.step(), &Step::TakeBack);
    }
}

#[test]
fn the_agents_own_edits_are_never_taken_back() {
    let mut script = Script::with(
        Config {
            hands_back: true,
            ..Config::default()
        },
        "",
    );
    script
        .see(checked("t1", Passed))
        .review(&["a"], &[])
        .fix(checked("t2", Failed))
        .review(&[], &["a"]);
    assert!(
        matches!(script.decide(Action::Fix).0.step(), Step::Fix(task) if task.checks.len() == 1)
    );
}

#[test]
fn a_check_that_failed_before_or_was_not_run_is_reported_and_not_fixed() {
    for status in [FailedBefore, NotRun, TimedOut] {
        let mut script = Script::new();
        script
            .see(checked("t1", status))
            .review(&["a"], &[])
            .decide(Action::Fix);
        assert!(matches!(script.0.step(), Step::Fix(task) if task.checks.is_empty()));
        script
            .send(Event::Fixed(Fix::default()))
            .see(checked("t2", status))
            .review(&[], &["a"]);
        assert!(script.ends(Outcome::Stopped).contains("make test"));
        assert_eq!(script.0.to_carry(), None);
    }
}

#[test]
fn no_model_can_close_a_weakened_test() {
    let weakened = vec![aq_core::finding::Finding {
        source: Source::Builtin,
        ..finding("skip", 9)
    }];
    let mut script = Script::new();
    script.see(tree("t1")).review(&["a"], &[]).fix(Inspection {
        weakened,
        ..tree("t2")
    });
    script.review(&[], &["a", "skip"]);
    assert_eq!(script.open(), ["skip"]);
    script
        .fix(tree("t3"))
        .review(&[], &[])
        .confirm("t3")
        .ends(Outcome::Approved);
}

#[test]
fn a_dispute_is_judged_by_a_fresh_review_of_the_same_tree() {
    let disputed = vec![Dispute {
        id: "a".into(),
        reason: "line 2 guards it".into(),
    }];
    let mut script = Script::new();
    script
        .see(tree("t"))
        .review(&["a"], &[])
        .decide(Action::Fix);
    script
        .send(Event::Fixed(Fix {
            disputed,
            ..Fix::default()
        }))
        .see(tree("t"));
    let Step::Review(task) = script.0.step() else {
        panic!()
    };
    assert_eq!(
        (task.open[0].dispute.as_deref(), task.repeat),
        (Some("line 2 guards it"), true)
    );
    script
        .review_with(|review| review.withdrawn = vec!["a".into()])
        .confirm("t")
        .ends(Outcome::Approved);
}

#[test]
fn a_person_can_dismiss_a_finding_between_steps() {
    let mut script = Script::new();
    script.see(tree("t")).review(&["a"], &[]).fix(Inspection {
        dismissed: ["a".into()].into(),
        ..tree("t")
    });
    script.confirm("t").ends(Outcome::Approved);
}

#[test]
fn findings_in_files_that_are_off_limits_go_to_no_fixer() {
    let mut script = Script::new();
    script
        .see(Inspection {
            off_limits: ["a.py".into()].into(),
            ..tree("t")
        })
        .review(&["a"], &[]);
    script.ends(Outcome::Stopped);
}

#[test]
fn an_incomplete_review_is_an_error_that_keeps_its_findings_and_closes_none() {
    let mut script = Script::new();
    script
        .see(tree("t1"))
        .review(&["a"], &[])
        .fix(tree("t2"))
        .review_with(|review| {
            (review.findings, review.fixed) = (vec![finding("b", 2)], vec!["a".into()]);
            review.incomplete = Some("pass 2 got a 429".into());
        });
    assert_eq!(
        (script.ends(Outcome::Error), script.open()),
        ("pass 2 got a 429", vec!["a".into(), "b".into()])
    );
}

#[test]
fn an_objection_without_a_finding_is_no_approval() {
    let mut script = Script::new();
    script
        .see(tree("t"))
        .review_with(|review| review.objection = Some("it is wrong".into()));
    script.ends(Outcome::Stopped);
    assert_eq!(script.0.to_carry(), Some(vec![]));
}

#[test]
fn time_runs_out_between_steps_but_a_broken_fix_is_still_taken_back() {
    let mut script = Script::new();
    script
        .see(checked("t1", Passed))
        .review(&["a"], &[])
        .decide(Action::Fix)
        .send(Event::Fixed(Fix::default()));
    let late = script.0.advance(
        Event::Inspected(checked("t2", Failed)),
        Duration::from_secs(600),
    );
    assert_eq!(late, Ok(&Step::TakeBack));
    assert!(
        script
            .send(Event::TakenBack)
            .ends(Outcome::Timeout)
            .contains("loopTimeoutSeconds")
    );
}

#[test]
fn an_event_out_of_turn_changes_nothing() {
    let mut script = Script::new();
    let before = script.0.clone();
    assert_eq!(
        script.0.advance(Event::TakenBack, Duration::MAX),
        Err(OutOfTurn)
    );
    assert_eq!(script.0, before);
}

#[test]
fn after_an_objection_that_names_no_place_the_whole_change_is_read_again() {
    let mut script = Script::new();
    script
        .see(checked("t1", Failed))
        .review_with(|review| review.objection = Some("No.".into()));
    script.fix(checked("t2", Passed));
    assert!(matches!(script.0.step(), Step::Review(task) if task.since.is_none()));
}

#[test]
fn a_hosts_deadline_holds_until_it_gives_another() {
    let mut script = Script::new();
    script.0.allow(Duration::from_secs(2));
    assert_eq!(
        script.see(tree("t")).0.time_for_step(),
        Some(Duration::from_secs(1))
    );
    let mut renewed = Script(script.0.clone());
    assert!(
        script
            .review(&["a"], &[])
            .ends(Outcome::Timeout)
            .contains("the host")
    );
    renewed.0.allow(Duration::MAX);
    assert_eq!(
        renewed.review(&["a"], &[]).0.time_for_step(),
        Some(Duration::from_secs(180))
    );
}
