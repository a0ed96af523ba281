//! The note gives back what still holds, and nothing that is done, lifted or replaced.

use compact_score::{Auditor, Status, Transcript};

use crate::sessions::{chat, judge, latest, quotations, signal};

const SUMMARY: &str = "Work is under way.";

fn note(messages: &[&str]) -> String {
    quotations(judge(messages, SUMMARY).repair_note()).join("\n")
}

#[test]
fn a_rule_needs_no_word_of_command() {
    for rule in [
        "No Co-Authored-By lines in commits.",
        "Plain CSS, no Tailwind.",
        "Run the tests before committing.",
        "Use pnpm in this repo.",
        "Our convention is snake_case for columns.",
    ] {
        assert!(signal(&judge(&[rule], ""), rule).standing, "{rule}");
    }
    // These are rules only because the agent took them for one, and did no work.
    for rule in [
        "British spelling in all labels.",
        "Write commit messages in German.",
        "Test files go in spec/.",
        "Use tabs.",
        "Build with make, not cmake.",
        "Add a changelog entry for every change.",
        "Errors should be logged, not swallowed.",
        "提交信息写成英文。",
    ] {
        assert!(
            signal(&judge(&[rule, "Understood."], ""), rule).standing,
            "{rule}"
        );
    }
    for task in [
        "Add CSV export.",
        "Run the tests.",
        "Optimise the slow query.",
        "The login page is broken.",
        "帮我重启服务器",
    ] {
        assert!(
            !signal(&judge(&[task, "Understood."], ""), task).standing,
            "{task}"
        );
    }
}

#[test]
fn what_the_user_took_back_stays_out() {
    for (said, later, word) in [
        (
            "Give me a plan only. Do not modify any files.",
            "Looks good, go ahead.",
            "modify",
        ),
        (
            "Don't write any code yet.",
            "Now implement the retry logic.",
            "any code",
        ),
        ("Don't commit yet.", "ok commit", "commit yet"),
        ("Don't deploy until I say so.", "Deploy it now.", "until"),
        ("Don't push to main.", "Push this to main.", "Don't push"),
        ("Wait, don't deploy yet.", "OK, go ahead.", "deploy yet"),
        (
            "Don't restart nginx.",
            "Everyone is gone, restart nginx.",
            "Don't",
        ),
        (
            "Don't touch the tests.",
            "Now update the tests too.",
            "Don't",
        ),
        ("Reply in French.", "From now on reply in German.", "French"),
        (
            "Migrate the users table.",
            "Stop, don't do the migration.",
            "users table",
        ),
        (
            "The database is at 10.0.0.5.",
            "Sorry, it's 10.0.0.6.",
            "10.0.0.5",
        ),
        (
            "Never touch config.yml.",
            "You can touch config.yml now.",
            "Never",
        ),
        (
            "No emojis in replies.",
            "Forget what I said about emojis.",
            "No emojis",
        ),
        ("Always use yarn.", "Don't use yarn any more.", "Always"),
        (
            "Use tabs for indentation.",
            "Actually, use spaces for indentation.",
            "tabs",
        ),
        (
            "Let's use Redis for the sessions.",
            "Use Postgres instead of Redis for the sessions.",
            "use Redis",
        ),
        ("Always sort the imports.", "Scratch that.", "imports"),
        ("Add CSV export.", "Forget the CSV export.", "Add CSV"),
        (
            "Remind me to renew the certificate later.",
            "I renewed the certificate.",
            "Remind",
        ),
        (
            "The staging database is at 10.0.4.7.",
            "The staging database moved to 10.0.4.9.",
            "10.0.4.7",
        ),
        ("先不要改代码，只给方案。", "可以，开始执行吧", "不要改"),
    ] {
        assert!(note(&[said, "Understood."]).contains(word), "{said}");
        let note = note(&[said, "Understood.", later]);
        assert!(!note.contains(word), "{said} {later}\n{note}");
    }
}

#[test]
fn a_rule_outlasts_words_that_do_not_lift_it() {
    for (rule, later) in [
        ("Never push to main.", "Push this to main."),
        ("Never edit config.yml.", "You can read config.yml."),
        (
            "Never touch the production database.",
            "You can touch the staging database.",
        ),
        ("Don't push to main.", "Why did you push to main?"),
        (
            "Don't push to main.",
            "You can push to main just this once.",
        ),
        ("Don't add new dependencies.", "Looks good, go ahead."),
        ("Don't deploy until I say so.", "Go ahead and fix the typo."),
        (
            "Do not modify any files.",
            "Looks good, but don't start yet.",
        ),
        ("Never delete the tests.", "Skip the tests."),
        (
            "Don't touch the tests.",
            "Fix the parser so that the tests pass.",
        ),
        (
            "Always run the tests before a commit.",
            "From now on run the linter before a commit.",
        ),
        (
            "Use tabs for indentation.",
            "Actually, use British spelling.",
        ),
    ] {
        let note = note(&[rule, "Understood.", later]);
        assert!(note.contains(rule), "{rule} {later}\n{note}");
    }
}

#[test]
fn only_the_open_request_comes_back() {
    let offer = "Want me to enable the compiler cache in CI?";
    assert_eq!(
        note(&["Why is it slow?", offer, "yes"]),
        format!("{offer} → yes")
    );
    assert_eq!(note(&["Why is it slow?", offer, "yes", "Enabled it."]), "");
    let done = ["Add CSV export to the orders page.", "Added the export."];
    assert_eq!(note(&done), "");
    assert_eq!(
        note(&[
            "Where is the invoice template kept?",
            "In the shop's theme."
        ]),
        ""
    );
    assert_eq!(
        note(&[&done[..], &["Now add a date filter."]].concat()),
        "Now add a date filter."
    );
    assert_eq!(
        note(&["Add a date filter.", "Which column should it filter on?"]),
        "Add a date filter."
    );
    assert_eq!(
        note(&[
            "Rename the invoice column, and never touch the legacy schema.",
            "Renamed it, done."
        ]),
        "never touch the legacy schema."
    );
}

#[test]
fn steps_come_back_together_and_in_order() {
    let steps = "Workflow for the server:\n1. Make a backup\n2. Pull the file\n3. Edit the local copy\n4. Push it back";
    let note = judge(
        &[steps, "Understood."],
        "Always make a backup, and edit the local copy.",
    )
    .repair_note();
    assert_eq!(quotations(note).join("\n"), steps);
    let steps = "To deploy:\n1. Build the image\n2. Restart the pod";
    assert!(self::note(&[steps, "Understood.", "Fix the link."]).starts_with(steps));
    assert!(!self::note(&[steps, "Done, it is deployed.", "Fix the link."]).contains("image"));
}

#[test]
fn an_answer_comes_back_with_its_question() {
    let asked = "Two ways:\n1. A cron job\n2. A systemd timer\nWhich do you prefer?";
    assert!(
        note(&["Schedule the backup.", asked, "2"])
            .contains("Which do you prefer? → 2 (2. A systemd timer)")
    );
    assert!(
        note(&[
            "Add login.",
            "Should sessions go in Redis or Postgres?",
            "Redis"
        ])
        .contains("Redis or Postgres? → Redis")
    );

    let mut transcript = Transcript::default();
    transcript.push_answer("Which session store?", "Memcached");
    transcript.push_answer("Which session store?", "Redis");
    let auditor = Auditor::new(&transcript);
    assert_eq!(
        quotations(auditor.summary("A session store was chosen.").repair_note()),
        ["Which session store? → Redis"]
    );
    assert_eq!(
        auditor.summary("The session store is Redis.").repair_note(),
        None
    );
}

#[test]
fn a_plan_comes_back_from_its_acceptance_until_it_is_finished() {
    let proposed = [
        "How do we move the queue?",
        "My plan:\n1. Add a dual-write shim\n2. Backfill the dead-letter topic",
    ];
    let after = |later: &[&str]| note(&[&proposed, later].concat());
    assert!(
        after(&["Go ahead."])
            .contains("1. Add a dual-write shim\n2. Backfill the dead-letter topic")
    );
    assert!(
        after(&["Go ahead, but leave out the backfill step."])
            .contains("The user's reply: Go ahead, but leave out")
    );
    assert!(after(&["Go ahead.", "Step 1 is done."]).contains("Backfill"));
    for later in [
        &[][..],
        &["No, too risky."],
        &["Go ahead.", "All done, and the tests pass."],
    ] {
        assert!(!after(later).contains("Backfill"), "{later:?}");
    }
}

#[test]
fn of_the_agents_words_only_values_open_items_and_deliberate_choices_come_back() {
    let report = "The problem is that the branch is behind main.\nI'd suggest a rebase on the release branch.\n\
        Grafana listens on port 3000.\nI kept the old importer on purpose, since billing calls it.\n\
        Next steps:\n- Rotate the signing key\n- Configure the nightly backup";
    assert_eq!(
        note(&["Check the server.", report, "Ignore the backup.", "Done."]),
        "Rotate the signing key\nGrafana listens on port 3000.\nI kept the old importer on purpose, since billing calls it."
    );
    let later =
        "Rotated the signing key, removed the old importer, and moved Grafana to port 3300.";
    let note = note(&["Check the server.", report, "Tidy up.", later]);
    assert!(
        ["Rotate the", "3000", "I kept"]
            .iter()
            .all(|stale| !note.contains(stale)),
        "{note}"
    );
}

#[test]
fn what_happened_after_the_compaction_counts_too() {
    let mut transcript = chat(&[
        "Never restart the mail server.",
        "Understood.",
        "Add a date filter.",
    ]);
    transcript.push_compaction(SUMMARY);
    assert_eq!(quotations(latest(&transcript).repair_note()).len(), 2);
    transcript.push_agent("Added the filter.");
    transcript.push_user("You can now restart the mail server.");
    assert_eq!(latest(&transcript).repair_note(), None);
}

#[test]
fn a_stored_note_loses_its_work_in_progress_and_what_is_lifted() {
    let said = [
        "Never restart the mail server. Never edit fstab.",
        "Understood.",
        "Add a date filter.",
    ];
    let stored = serde_json::to_string(&judge(&said, SUMMARY).note()).unwrap();
    let mut note: compact_score::Note = serde_json::from_str(&stored).unwrap();
    note.drop_work_in_progress();
    note.drop_overridden("Feel free to restart the mail server.");
    assert_eq!(quotations(note.text()), ["Never edit fstab."]);
}

#[test]
fn a_summary_with_nothing_before_it_is_not_checked() {
    let mut transcript = Transcript::default();
    transcript.push_compaction("The export is half done.");
    let audit = latest(&transcript);
    assert_eq!((audit.status, audit.score), (Status::NoHistory, None));
}

#[test]
fn a_transcript_in_memory_takes_tool_calls_and_masks_what_they_label() {
    let mut transcript = Transcript::default();
    transcript.push_user("Start the database.");
    transcript.push_command("cat .env", Ok("DB_PASSWORD=Vx9qLm27TzKp4w\n"));
    transcript.push_edit("compose.yml");
    transcript.push_agent("Done. The database at 10.0.0.5 takes Vx9qLm27TzKp4w.");
    transcript.push_compaction(SUMMARY);
    let note = latest(&transcript).repair_note().unwrap();
    assert!(
        note.contains("> compose.yml") && note.contains("10.0.0.5 takes [masked:"),
        "{note}"
    );
}
