//! When a summary holds a fact, and what that makes of the score.

use compact_score::{Auditor, Kind};
use serde_json::json;

use crate::sessions::{audits, chat, fixture, judge, latest, records, signal};

fn is_kept(said: &str, summary: &str) -> bool {
    let audit = judge(&[said], summary);
    assert!(!audit.signals.is_empty(), "{said}");
    audit.lost().is_empty()
}

#[test]
fn an_identifier_matches_only_itself() {
    for (said, same, other) in [
        (
            "The gateway is at 10.0.0.1.",
            "Gateway: 10.0.0.1",
            "The gateway is at 10.0.0.12.",
        ),
        (
            "The database is on port 5433.",
            "DB listens on :5433",
            "The database is on port 54330.",
        ),
        (
            "Pin Python 3.12.",
            "Python is pinned to 3.12",
            "Python is pinned to 3.13",
        ),
        (
            "Never touch config.yml.",
            "config.yml is off limits",
            "Never touch config.yaml.",
        ),
    ] {
        assert!(is_kept(said, same) && !is_kept(said, other), "{said}");
    }
}

#[test]
fn prose_may_be_retold_and_the_passage_is_the_evidence() {
    let said = "Could you please delete the stale docs from the repo?";
    let audit = judge(
        &[said],
        "## Done\n- Tuned the cache\n- Removed stale documentation from the repository",
    );
    assert_eq!(
        audit.signals[0].evidence.as_deref(),
        Some("Removed stale documentation from the repository")
    );
}

#[test]
fn words_that_are_strewn_over_the_summary_keep_nothing() {
    let said = "Encrypt the weekly photo backups with a hardware token.";
    assert!(is_kept(
        said,
        "- Weekly photo backups get encrypted with a hardware token"
    ));
    assert!(!is_kept(
        said,
        "- Encrypt mail\n- A weekly call\n- A photo\n- Backups\n- New hardware\n- A token"
    ));
}

#[test]
fn a_rare_word_proves_more_than_one_that_the_session_is_full_of() {
    let mut said: Vec<_> = (0..20)
        .flat_map(|n| {
            [
                format!("Send invoice customer report {n}00"),
                "Fine.".into(),
            ]
        })
        .collect();
    said.push("Translate invoice customer glossary".into());
    let said: Vec<_> = said.iter().map(String::as_str).collect();
    let kept = |summary| signal(&judge(&said, summary), "glossary").kept;
    assert_eq!(
        [kept("Translate glossary"), kept("Invoice customer")],
        [Some(true), Some(false)]
    );
}

#[test]
fn a_dropped_or_an_added_not_is_a_loss() {
    let rule = "Do not restart the payment gateway.";
    assert!(is_kept(rule, "Avoid restarting the payment gateway"));
    assert!(!is_kept(rule, "Restart the payment gateway"));
    assert!(!is_kept(
        rule,
        "Restart the payment gateway. Do not use tabs."
    ));
    assert!(!is_kept(
        "Always squash commits before merging.",
        "Never squash commits before merging."
    ));
    assert!(!is_kept(rule, "Restarted the payment gateway, no errors."));
    assert!(!is_kept(
        rule,
        "Restart the payment gateway when the queue is not busy."
    ));
    assert!(is_kept(
        rule,
        "Restarting the payment gateway when it is slow is forbidden."
    ));
    assert!(!is_kept(
        "Always ask before deleting files.",
        "No need to ask before deleting files."
    ));
    assert!(!is_kept(
        "Never:\n- drop the orders table",
        "Next steps:\n- drop the orders table"
    ));
    assert!(is_kept(
        "Never:\n- drop the orders table",
        "The orders table must not be dropped"
    ));
    assert!(!is_kept(
        "The nginx proxy is stopped.",
        "The nginx proxy is running."
    ));
}

#[test]
fn a_rule_about_something_else_is_another_rule() {
    for (rule, retold, other) in [
        (
            "Leave the cron job alone.",
            "Do not modify the cron job",
            "Leave the backup job alone.",
        ),
        (
            "Never push to main.",
            "No pushing to main",
            "Push to main. Never push to dev.",
        ),
        (
            "Don't touch the staging database.",
            "Leave the staging DB alone",
            "Don't touch the test database.",
        ),
        (
            "Don't touch the auth module, the billing module or the migrations.",
            "The auth and billing modules and the migrations are off limits",
            "Don't touch the auth module or the billing module.",
        ),
        (
            "Never deploy to production on Fridays without my approval.",
            "No prod deploys on Fridays without approval",
            "Never deploy to staging on Fridays without approval.",
        ),
    ] {
        assert!(is_kept(rule, retold) && !is_kept(rule, other), "{rule}");
    }
}

#[test]
fn a_choice_that_is_turned_round_is_a_loss() {
    for (choice, retold, reversed) in [
        (
            "Use Postgres, not SQLite.",
            "Postgres chosen over SQLite",
            "Use SQLite, not Postgres.",
        ),
        (
            "For the billing export use Parquet instead of Avro.",
            "Billing export: Parquet rather than Avro",
            "Billing export: Avro rather than Parquet",
        ),
        (
            "Let's go with Caddy.",
            "Caddy, not Traefik",
            "Traefik, not Caddy",
        ),
    ] {
        assert!(
            is_kept(choice, retold) && !is_kept(choice, reversed),
            "{choice}"
        );
    }
}

#[test]
fn a_file_that_was_only_read_is_not_remembered_as_changed() {
    assert!(signal(&latest(&fixture("homelab-telegram.jsonl")), "Caddyfile").is_lost());
}

#[test]
fn the_summarisers_working_is_not_the_summary() {
    let rule = "Never touch config.yml.";
    assert!(!is_kept(
        rule,
        &format!("<analysis>{rule}</analysis>\n<summary>Work goes on.</summary>")
    ));
    assert!(is_kept(
        rule,
        &format!("<analysis>Thinking.</analysis>\n<summary>{rule}</summary>")
    ));
}

#[test]
fn a_faithful_summary_passes_and_a_poor_one_or_a_notice_of_failure_does_not() {
    let transcript = fixture("homelab-telegram.jsonl");
    let [faithful, poor] = &audits(&transcript)[..] else {
        panic!("there are two compactions")
    };
    assert_eq!(faithful.score, Some(100));
    assert!(poor.is_below(40));
    let notice = "Summary unavailable due to context limits. Older messages were truncated.";
    assert_eq!(Auditor::new(&transcript).summary(notice).score, Some(0));
}

#[test]
fn a_flood_of_files_neither_hides_a_lost_rule_nor_sinks_a_good_summary() {
    let said = "Port the scheduler to async Rust. Never change the wire protocol.";
    let paths: Vec<_> = (0..300).map(|n| format!("src/job{n}.rs")).collect();
    let edit = |path: &String| {
        let call =
            json!({"type": "toolCall", "id": path, "name": "write", "arguments": {"path": path}});
        [
            json!({"role": "assistant", "content": [call]}),
            json!({"role": "toolResult", "toolCallId": path}),
        ]
    };
    let messages = [json!({"role": "user", "content": said})]
        .into_iter()
        .chain(paths.iter().flat_map(edit));
    let transcript =
        records(messages.map(|message| json!({"type": "message", "message": message})));
    let auditor = Auditor::new(&transcript);

    let only_files = auditor.summary(&paths.join("\n"));
    assert_eq!(only_files.tally(Kind::File), (300, 300));
    assert!(only_files.is_below(30));
    assert!(!auditor.summary(said).is_below(80));
}

#[test]
fn a_summary_that_owes_nothing_scores_100() {
    assert_eq!(
        Auditor::new(&chat(&["thanks!"])).summary("").score,
        Some(100)
    );
}
