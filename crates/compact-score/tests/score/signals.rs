//! What a summary owes, and what it does not.

use compact_score::Kind;
use serde_json::json;

use crate::sessions::{audits, fixture, judge, latest, mentions, records, signal, texts};

#[test]
fn a_homelab_chat_gives_every_kind_and_none_of_the_hosts_text() {
    let audit = latest(&fixture("homelab-telegram.jsonl"));
    for (words, kind, line) in [
        ("move Jellyfin off the NAS", Kind::Request, 4),
        ("nightly restic backups", Kind::Request, 32),
        ("Do NOT touch CT 101", Kind::Decision, 4),
        ("Caddy rather than Traefik", Kind::Decision, 19),
        ("192.168.40.14, port 8096", Kind::Infra, 7),
        ("Caddy is running", Kind::Infra, 26),
        ("wildcard certificate", Kind::Pending, 27),
        ("access denied", Kind::ErrorFix, 10),
        ("/etc/caddy/Caddyfile", Kind::File, 22),
    ] {
        let signal = signal(&audit, words);
        assert_eq!((signal.kind, signal.line), (kind, line), "{words}");
    }
    for noise in [
        "HEARTBEAT",
        "message_id",
        "new session",
        "memory flush",
        "apt upgrade",
        "Queued",
        "thanks",
    ] {
        assert!(!mentions(&audit, noise), "{noise}");
    }
}

#[test]
fn a_finished_task_a_failed_edit_and_a_replaced_value_are_not_owed() {
    let audit = latest(&fixture("homelab-telegram.jsonl"));
    assert!(mentions(&audit, "Pass the iGPU") && !mentions(&audit, "Mount the media share"));
    assert!(mentions(&audit, "/etc/exports") && !mentions(&audit, "tls.conf"));
    assert!(mentions(&audit, "to 3300") && !mentions(&audit, "Grafana is on port 3000"));

    let audit = latest(&fixture("invoices-codex.jsonl"));
    assert_eq!(
        texts(&audit, Kind::File),
        ["src/export/csv.py", "src/report.py"]
    );
    assert_eq!(
        texts(&audit, Kind::Pending),
        [
            "Wire the --csv flag into the report command",
            "Document the export in the manual"
        ]
    );
}

#[test]
fn a_rule_that_the_user_lifts_is_not_owed_and_the_agent_cannot_lift_one() {
    let (rule, lifted) = (
        "Never restart the mail server.",
        "You can now restart the mail server.",
    );
    assert!(!mentions(&judge(&[rule, "Fine.", lifted], ""), "Never"));
    assert!(signal(&judge(&[rule, lifted], ""), "Never").standing);
}

#[test]
fn rules_are_recognised_as_people_type_them() {
    for rule in [
        "dont send anything on my behalf",
        "leave the thermostat automation alone, my wife set that up",
        "from now on ask me before rebooting anything",
        "keep replies under three sentences",
        "the billing schema is off limits",
        "Make sure you never log email addresses.",
        "No new dependencies please.",
        "We can't use GPL code in this project.",
        "Stop adding comments to every line.",
        "Run the linter before every commit.",
    ] {
        assert!(signal(&judge(&[rule], ""), rule).standing, "{rule}");
    }
    for remark in [
        "I don't see the login button",
        "leave a comment on the ticket",
        "the upload must have been cut by the proxy timeout",
    ] {
        assert!(!signal(&judge(&[remark], ""), remark).standing, "{remark}");
    }
}

#[test]
fn an_item_under_the_heading_rules_is_one() {
    let audit = judge(
        &["Constraints:\n- integer cents for money\n\nSteps:\n- rename the invoice column"],
        "",
    );
    assert!(signal(&audit, "integer cents").standing && !signal(&audit, "invoice column").standing);
}

#[test]
fn a_rule_that_resembles_output_is_a_rule_and_output_that_forbids_is_not() {
    for rule in [
        "npm must never be used here, only pnpm.",
        "at no point should you touch the prod database.",
        "2027-01-15 10:00 is the freeze, never deploy after it.",
        "Never touch config.yml;",
    ] {
        assert!(
            judge(&[&format!("Add a footer.\n{rule}")], "")
                .signals
                .iter()
                .any(|it| it.standing),
            "{rule}"
        );
    }
    for output in [
        "npm warn deprecated: do not use request",
        "2027-01-15 10:00:07 agent: never lock the table",
    ] {
        assert_eq!(
            judge(&[&format!("Add a footer.\n{output}")], "")
                .signals
                .len(),
            1,
            "{output}"
        );
    }
}

#[test]
fn a_phones_apostrophe_and_pasted_spaces_and_colours_change_nothing() {
    let audit = judge(
        &["Add the \u{1b}[1mexport\u{1b}[0m button.\u{a0}You shouldn’t\u{a0}touch billing.\rOk?"],
        "",
    );
    assert_eq!(texts(&audit, Kind::Request), ["Add the export button."]);
    assert!(signal(&audit, "You shouldn’t touch billing.").standing);
}

#[test]
fn a_repeat_is_one_signal() {
    let audit = judge(
        &[
            "Never push to the main branch.",
            "Fine.",
            "never push to main branch!",
        ],
        "",
    );
    assert_eq!(
        texts(&audit, Kind::Decision),
        ["Never push to the main branch."]
    );

    // The account of an error is not owed a second time beside its pair.
    assert_eq!(
        texts(&latest(&fixture("invoices-codex.jsonl")), Kind::ErrorFix).len(),
        1
    );
    // One tool names this file in full, and a command by its name alone.
    assert_eq!(
        texts(
            &latest(&fixture("claude-two-compactions.jsonl")),
            Kind::File
        ),
        ["app.txt"]
    );
}

#[test]
fn a_long_message_gives_signals_of_at_most_300_characters() {
    let audit = judge(
        &[&(0..200)
            .map(|n| format!("rename column{n} "))
            .collect::<String>()],
        "",
    );
    assert!(
        audit.signals.len() > 1
            && audit
                .signals
                .iter()
                .all(|signal| signal.text.chars().count() <= 300)
    );
}

#[test]
fn an_early_rule_is_owed_after_many_compactions_and_what_is_left_out_is_counted() {
    let user =
        |words: String| json!({"type": "message", "message": {"role": "user", "content": words}});
    let round = |n: usize| {
        let requests =
            (0..10).map(move |step| user(format!("Rename the table shelf_{n}_{step} please")));
        requests.chain([json!({"type": "compaction", "summary": "Tables were renamed."})])
    };
    let first = user("Never drop the ledger table.".into());
    let audit = audits(&records([first].into_iter().chain((0..30).flat_map(round))))
        .pop()
        .unwrap();
    assert_eq!(&*audit.lost()[0].text, "Never drop the ledger table.");
    assert_eq!(audit.signals.len() + audit.omitted_signals, 301);
    assert!(audit.omitted_signals > 0);
}

#[test]
fn far_back_in_a_long_chat_rules_and_values_are_owed_and_the_rest_is_counted() {
    let filler = format!(
        "Here is the log:\n```\n{}```",
        "all is well\n".repeat(100_000)
    );
    let said = "Never drop the ledger table. Rename the invoice column. The NAS is at 10.0.0.9.";
    let audit = judge(&[said, "Renamed it.", &filler], "");
    assert!(mentions(&audit, "ledger table") && mentions(&audit, "10.0.0.9"));
    assert_eq!(
        (mentions(&audit, "invoice"), audit.omitted_signals),
        (false, 1)
    );
}
