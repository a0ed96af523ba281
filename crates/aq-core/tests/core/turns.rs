use aq_core::machine::{Action, Config, Event, Machine, Skip, Step};
use aq_core::rules::Rules;
use aq_core::turn::{Session, Span};

use crate::script::{Script, tree};

fn started() -> Session<u32> {
    let mut session = Session::default();
    session.start(Some("turn 1"), "Add a cache.", 1);
    session
}

#[test]
fn an_unapproved_change_is_carried_with_its_findings_until_a_loop_approves() {
    let (mut session, mut script) = (started(), Script::new());
    script
        .see(tree("t1"))
        .review(&["a"], &[])
        .decide(Action::Fix)
        .send(Event::Failed("429".into()));
    session.finish(&script.0, Span { from: 1, to: 2 });
    session.start(Some("turn 2"), "Thanks.", 2);
    session.close(None, 2);
    session.start(Some("turn 3"), "Log it.", 3);
    let carried = session.carried().unwrap();
    assert_eq!(carried.change, Span { from: 1, to: 2 });
    assert_eq!(session.request(), "Add a cache.\n\nAnd later:\nLog it.");

    let config = Config {
        skip: Skip::ByRules,
        ..Config::default()
    };
    let mut script =
        Script(Machine::new(config, &Rules::default()).carrying(carried.findings.clone()));
    assert!(matches!(script.see(tree("t2")).0.step(), Step::Review(task) if task.open.len() == 1));
    session.finish(
        &script.review(&[], &["a"]).confirm("t2").0,
        Span { from: 1, to: 4 },
    );
    assert_eq!(
        (session.carried(), session.snapshots().collect()),
        (None, vec![&4])
    );
}

#[test]
fn an_interruption_carries_the_findings_that_were_handed_back() {
    let (mut session, mut script) = (started(), Script::new());
    script
        .see(tree("t"))
        .review(&["a"], &[])
        .decide(Action::Fix);
    session.turn_mut().unwrap().machine = Some(script.0);
    assert!(!session.resume(Some("turn 2"), "Never mind."));
    session.interrupt(Span { from: 1, to: 2 });
    assert_eq!(session.carried().unwrap().findings[0].id, "a");
}

#[test]
fn only_a_turn_that_was_seen_to_start_has_a_start() {
    let mut session = started();
    assert!(session.resume(Some("turn 1"), "Add a cache."));
    assert_eq!(
        [Some("turn 1"), None, Some("turn 2")].map(|id| session.has_start_of(id)),
        [true, true, false]
    );
    assert!(!Session::<u32>::default().has_start_of(None));
}

#[test]
fn the_next_turn_starts_where_one_ended_whose_subagent_was_still_at_work() {
    let mut session = started();
    session.spawned("child");
    session.close(None, 2);
    session.returned("child");
    assert!(session.resume(Some("announcement"), ""));
    assert_eq!(
        (session.turn().unwrap().start, session.request()),
        (2, "Add a cache.".into())
    );
    session.close(None, 3);
    assert!(!session.resume(Some("turn 3"), ""));
}

#[test]
fn a_subagent_that_never_returns_is_given_up() {
    let mut session = started();
    session.spawned("lost");
    let waited = (0..100).take_while(|n| {
        session.close(None, *n);
        session.resume(Some(&n.to_string()), "")
    });
    assert_eq!(waited.count(), 8);
}
