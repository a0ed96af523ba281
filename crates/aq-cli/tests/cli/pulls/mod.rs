//! `aq review --post`, against stand-ins that refuse what the real forges refuse.

mod forge;
mod github;
mod gitlab;
mod job;
mod setup;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Value, json};

use self::forge::{BOT, Fault, Kind, TOKEN, Thread, refuse};
use self::job::{APP, BUG, Job, app, claim};

/// Makes a module of tests for each forge from functions that take a job.
macro_rules! on_both_forges {
    ($($test:ident),* $(,)?) => {
        mod on_github {
            $(#[tokio::test] async fn $test() { super::$test(super::Job::new(super::Kind::Github).await) })*
        }
        mod on_gitlab {
            $(#[tokio::test] async fn $test() { super::$test(super::Job::new(super::Kind::Gitlab).await) })*
        }
    };
}

on_both_forges![
    a_finding_is_posted_once_and_resolved_when_it_is_fixed,
    each_kind_of_line_gets_its_comment_and_the_rest_the_summary,
    a_thread_is_resolved_only_if_its_code_was_read_again,
    what_a_person_resolved_is_not_raised_again_and_still_blocks,
    a_finding_that_returns_after_its_fix_is_raised_again,
    a_copy_of_the_mark_by_another_author_counts_for_nothing,
    foreign_text_stays_text,
    a_refused_line_goes_to_the_summary,
    a_post_with_an_unknown_outcome_is_made_exactly_once,
    a_rate_limit_is_waited_out_unless_it_is_long,
    many_long_findings_fit_the_limits,
    a_token_that_cannot_write_keeps_the_verdict,
    the_job_of_an_older_push_posts_nothing,
    a_review_that_cannot_start_takes_back_the_old_verdict,
];

fn wrong_total() -> Value {
    claim(APP, BUG, "Wrong total")
}

fn push_the_bug(job: &mut Job) {
    job.push(&[(APP, &app(BUG))]);
}

fn a_finding_is_posted_once_and_resolved_when_it_is_fixed(mut job: Job) {
    push_the_bug(&mut job);
    let ran = job.run(&[wrong_total()]);
    assert_eq!(
        (ran.code, job.threads()),
        (1, vec!["app.py:+12".into()]),
        "{ran:#?}"
    );
    insta::allow_duplicates! {
        insta::assert_snapshot!(job.summary(), @r"
        ## aq review: failed

        findings: 1 blocking finding; 1 of 1 file reviewed by command; 1 call, 0 tokens

        ## Findings with a comment

        - P1: Wrong total (app.py:15)
        ");
    }

    // The model says the same in other words, and then of the line above.
    let mut reworded = claim(APP, BUG, "Off by one");
    reworded["category"] = "regression".into();
    for again in [
        wrong_total(),
        reworded,
        claim(APP, "def total(xs):", "Wrong total"),
    ] {
        job.push(&[("notes.txt", &again.to_string().len().to_string())]);
        assert_eq!(job.run(&[again]).code, 1);
        assert_eq!(job.threads(), ["app.py:+12"]);
        assert_eq!(job.forge.state().notes.len(), 1);
    }

    job.push(&[(APP, &app("return sum(xs, 0)"))]);
    assert_eq!(job.run(&[]).code, 0);
    assert_eq!(job.threads(), ["app.py:+12 resolved"]);
    assert!(job.summary().starts_with("## aq review: passed"));
}

fn each_kind_of_line_gets_its_comment_and_the_rest_the_summary(mut job: Job) {
    job.push(&[
        (APP, &app(BUG)),
        ("old.py", ""),
        ("new.py", "run()\nstop()\nrest()\n"),
        ("a b.py", "x = 1\n"),
    ]);
    let claims = [
        claim("a b.py", "x = 1", "On a new file"),
        claim(APP, "N8 = 8", "On an unchanged line"),
        claim(APP, "def total(xs):\n    return sum(xs) + 1", "On a range"),
        claim(APP, "import re", "On the base's own line"),
        claim("new.py", "guard()", "On a removed line"),
    ];
    for _ in 0..2 {
        let ran = job.run(&claims);
        assert_eq!(
            job.threads(),
            ["a b.py:+1", "app.py:+9", "app.py:+12", "new.py:-1"],
            "{ran:#?}"
        );
    }
    assert!(
        job.summary()
            .contains("### P1: On the base's own line\n\nIn app.py:2")
    );
}

fn a_thread_is_resolved_only_if_its_code_was_read_again(mut job: Job) {
    push_the_bug(&mut job);
    job.run(&[wrong_total()]);
    job.push(&[
        (APP, &app(BUG).replace("N6 = 6", "N6 = 60")),
        ("b.py", "y = 2\n"),
    ]);
    let misquoted = [claim(APP, "return sum(ys) + 2", "Wrong total")];
    for (claims, flags) in [
        (&[][..], &["--commit", "HEAD", "--engine", "offline"][..]),
        (&[], &["--commit", "HEAD", "--engine", "codex"]),
        (&[], &["--commit", "HEAD", "--", "b.py"]),
        (&misquoted, &["--commit", "HEAD"]),
        (&[], &["--commit", "topic"]),
    ] {
        job.run_with(claims, flags);
        assert_eq!(job.threads(), ["app.py:+12"], "{flags:?}");
    }
    assert!(
        job.summary()
            .contains("lacks all or part of 1 file of this pull request: app.py")
    );

    job.push(&[(APP, &app("return sum(xs)"))]);
    job.run(&[]);
    assert_eq!(job.threads(), ["app.py:+12 resolved"]);
}

fn what_a_person_resolved_is_not_raised_again_and_still_blocks(mut job: Job) {
    push_the_bug(&mut job);
    job.run(&[wrong_total()]);
    // The token may be that person's own.
    for person in ["maintainer", BOT] {
        job.forge.state().threads[0].resolved_by = Some(person.into());
        assert_eq!(job.run(&[wrong_total()]).code, 1);
        assert_eq!(job.threads(), ["app.py:+12 resolved"]);
        assert!(
            job.summary()
                .contains("Its thread is resolved, and the finding stands")
        );
    }
}

fn a_finding_that_returns_after_its_fix_is_raised_again(mut job: Job) {
    push_the_bug(&mut job);
    job.run(&[wrong_total()]);
    job.push(&[(APP, &app("return sum(xs, 0)"))]);
    for _ in 0..2 {
        job.run(&[]);
    }
    push_the_bug(&mut job);
    for _ in 0..2 {
        job.run(&[wrong_total()]);
        assert_eq!(job.threads(), ["app.py:+12 resolved", "app.py:+12"]);
    }
}

fn a_copy_of_the_mark_by_another_author_counts_for_nothing(mut job: Job) {
    push_the_bug(&mut job);
    job.run(&[wrong_total()]);
    let (summary, thread) = {
        let state = &mut *job.forge.state();
        let summary = ("stranger".to_owned(), state.notes[0].1.clone());
        let thread = Thread {
            author: "stranger".into(),
            ..state.threads[0].clone()
        };
        state.notes = vec![summary.clone(); 3];
        state.threads = vec![thread.clone(); 3];
        (summary, thread)
    };
    for _ in 0..2 {
        job.run(&[wrong_total()]);
        assert_eq!(job.threads(), [thread.place.as_str()]);
    }
    job.push(&[(APP, &app("return sum(xs, 0)"))]);
    job.run(&[]);
    assert!(job.summary().starts_with("## aq review: passed"));
    let state = job.forge.state();
    assert!(state.notes[..3].iter().all(|note| *note == summary));
    assert!(state.threads[..3].iter().all(|it| it.resolved_by.is_none()));
}

fn foreign_text_stays_text(mut job: Job) {
    let live = format!(
        "/merge\n@team #12 !34 ![x](https://a.example/i.png) <img src=x> www.a.example\n```suggestion\n/close\n``` {TOKEN}"
    );
    let path = "--> @team <b>.py";
    job.push(&[
        (path, "x = 1\n"),
        (APP, &format!("{}```\n/approve\n", app(BUG))),
    ]);
    let claims = [(path, "x = 1"), (APP, "```\n/approve")].map(|(path, excerpt)| {
        let mut claim = claim(path, excerpt, &live);
        claim["body"] = json!(live);
        claim
    });
    // First in the summary, and then as comments.
    let mut bodies = Vec::new();
    for refuses in [true, false] {
        job.forge.state().refuses_every_line = refuses;
        job.run(&claims);
        bodies.push(job.summary());
    }
    let threads = job.forge.state().threads.clone();
    assert_eq!(threads.len(), 2);
    for thread in threads {
        let (mark, body) = thread.body.split_once('\n').unwrap();
        assert_eq!(mark.matches(['>', '@']).count(), 1, "{mark}");
        bodies.push(body.to_owned());
    }
    for body in bodies {
        assert!(!body.contains(TOKEN) && !body.contains("\n/"), "{body}");
        let mut shown = String::new();
        for event in Parser::new(&body) {
            match event {
                Event::Html(_)
                | Event::InlineHtml(_)
                | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                    panic!("{event:?} in {body}")
                }
                Event::Text(text) => shown += &text,
                _ => {}
            }
        }
        for linked in ["@team", "#12", "!34", "https://", "www."] {
            assert!(!shown.contains(linked), "{linked} in {shown}");
        }
    }
}

fn a_refused_line_goes_to_the_summary(mut job: Job) {
    push_the_bug(&mut job);
    job.forge.state().refuses_every_line = true;
    assert_eq!(job.run(&[wrong_total()]).code, 1);
    assert_eq!(job.threads(), [""; 0]);
    assert!(job.summary().contains("The sum is off."));
}

fn a_post_with_an_unknown_outcome_is_made_exactly_once(mut job: Job) {
    push_the_bug(&mut job);
    for fault in [
        Fault::After(refuse(502, "Bad Gateway")),
        Fault::Instead(refuse(502, "Bad Gateway")),
        Fault::After(refuse(422, "Line could not be resolved")),
    ] {
        {
            let mut state = job.forge.state();
            state.threads.clear();
            state.notes.clear();
            state.faults.push_back(fault);
        }
        job.run(&[wrong_total()]);
        assert_eq!(job.threads(), ["app.py:+12"]);
        assert_eq!(job.forge.state().notes.len(), 1);
    }
}

fn a_rate_limit_is_waited_out_unless_it_is_long(mut job: Job) {
    push_the_bug(&mut job);
    let limit = |status, seconds| {
        Fault::Instead(refuse(status, "Slow down").insert_header("retry-after", seconds))
    };
    job.forge.state().faults.push_back(limit(429, "3600"));
    let ran = job.run(&[wrong_total()]);
    assert!(
        ran.code == 1 && ran.stderr.contains("was not posted"),
        "{ran:#?}"
    );
    assert_eq!(job.threads(), [""; 0]);

    job.forge
        .state()
        .faults
        .extend([limit(403, "1"), limit(429, "0")]);
    job.run(&[wrong_total()]);
    assert_eq!(job.threads(), ["app.py:+12"]);
}

fn many_long_findings_fit_the_limits(mut job: Job) {
    let lines: Vec<String> = (0..70).map(|n| format!("value_{n} = load({n})")).collect();
    job.push(&[("b.py", &(lines.join("\n") + "\n"))]);
    let long = |(index, line): (usize, &String)| {
        let mut claim = claim("b.py", line, "Unchecked");
        claim["body"] = "@".repeat(if index == 0 { 9000 } else { 900 }).into();
        claim
    };
    let claims = Vec::from_iter(lines.iter().enumerate().map(long));
    job.forge.state().refuses_every_line = true;
    job.run(&claims);
    assert!(job.summary().contains("more did not fit here"));

    job.forge.state().refuses_every_line = false;
    let ran = job.run(&claims);
    assert_eq!(job.threads().len(), 50, "{}", ran.stderr);
    assert!(job.summary().contains("more did not fit here"));
}

fn a_token_that_cannot_write_keeps_the_verdict(mut job: Job) {
    push_the_bug(&mut job);
    job.forge.state().is_read_only = true;
    let variable = format!("{}_TOKEN", job.forge_name().to_uppercase());
    for (token, why) in [
        (TOKEN, "answered 403"),
        ("a-jobs-own-token", "answered 401"),
        ("", "is not set"),
    ] {
        job.scratch.set(&variable, token);
        let ran = job.run(&[wrong_total()]);
        assert!(
            ran.stdout.contains("Wrong total") && ran.stderr.contains(why),
            "{ran:#?}"
        );
        assert_eq!([ran.code, job.run(&[]).code], [1, 0]);
    }
}

fn the_job_of_an_older_push_posts_nothing(mut job: Job) {
    push_the_bug(&mut job);
    job.forge.state().heads.insert(0, "newer".into());
    let ran = job.run(&[wrong_total()]);
    assert!(
        ran.code == 1 && ran.stderr.contains("a newer commit"),
        "{ran:#?}"
    );
    assert!(job.forge.state().notes.is_empty());
}

fn a_review_that_cannot_start_takes_back_the_old_verdict(mut job: Job) {
    push_the_bug(&mut job);
    job.run(&[wrong_total()]);
    assert_eq!(job.run_with(&[], &["--commit", "missing"]).code, 2);
    assert!(job.summary().starts_with("## aq review: not checked"));
    assert_eq!(job.threads(), ["app.py:+12"]);
}

#[tokio::test]
async fn a_token_that_cannot_resolve_folds_the_comment() {
    let mut job = Job::new(Kind::Github).await;
    job.forge.state().cannot_resolve = true;
    push_the_bug(&mut job);
    job.run(&[wrong_total()]);
    job.push(&[(APP, &app("return sum(xs, 0)"))]);
    job.run(&[]);
    assert_eq!(job.threads(), ["app.py:+12 folded"]);
}

#[tokio::test]
async fn the_token_goes_to_no_other_server() {
    let (mut job, other) = (Job::new(Kind::Github).await, Job::new(Kind::Github).await);
    let elsewhere = other.forge.server.uri();
    job.scratch
        .set("GITHUB_GRAPHQL_URL", format!("{elsewhere}/api/graphql"));
    push_the_bug(&mut job);
    let moved = refuse(307, "Moved").insert_header("location", elsewhere);
    job.forge.state().faults.push_back(Fault::Instead(moved));
    let ran = job.run(&[wrong_total()]);
    assert!(ran.stderr.contains("answered 307"), "{ran:#?}");
    assert!(
        other
            .forge
            .server
            .received_requests()
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test]
async fn the_code_quality_report_has_the_findings_and_what_was_not_checked() {
    let mut job = Job::new(Kind::Gitlab).await;
    push_the_bug(&mut job);
    let flags = ["--commit", "HEAD", "--format", "gitlab"];
    assert_eq!(job.run_with(&[], &flags).json(), json!([]));
    let ran = job.run_with(&[wrong_total(), claim(APP, "not there", "Made up")], &flags);
    insta::with_settings!({filters => [(r#""[0-9a-f]{12}""#, "ID")]}, {
        insta::assert_snapshot!(ran.stdout, @r#"
        [
          {
            "check_name": "aq/bug",
            "description": "Wrong total: The sum is off.",
            "fingerprint": ID,
            "severity": "critical",
            "location": {
              "path": "app.py",
              "lines": {
                "begin": 15
              }
            }
          },
          {
            "check_name": "aq/not-checked",
            "description": "Not checked: 1 blocking finding could not be tied to the code; read the rejected findings, or run again",
            "fingerprint": ID,
            "severity": "major",
            "location": {
              "path": "app.py",
              "lines": {
                "begin": 1
              }
            }
          }
        ]
        "#);
    });
}
