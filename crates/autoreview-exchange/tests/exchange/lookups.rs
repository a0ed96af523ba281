//! A model may ask for reads and searches, within limits, and gets nothing that it must not see.

use aq_core::model::Request;
use aq_core::os::Store;
use autoreview_exchange::{Cache, Change, Options, Report, Review, Status};
use serde_json::{Value, json};

use crate::project::{Project, token};
use crate::scripted::{Scripted, answer, claim, with};

fn read(path: &str, first: u32, last: u32) -> Value {
    json!({"kind": "read", "path": path, "first_line": first, "last_line": last, "pattern": null})
}

fn search(pattern: &str, glob: Option<&str>) -> Value {
    json!({"kind": "search", "path": glob, "first_line": null, "last_line": null, "pattern": pattern})
}

fn has_results(request: &Request) -> bool {
    request.prompt.contains("<<<lookup ")
}

fn edited(files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    project.write("a.py", "x = 1\n");
    project
}

/// A model that asks once for `lookups`, and then finds nothing.
fn asking(lookups: Vec<Value>) -> Scripted<'static> {
    Scripted::new(move |request| {
        let asked = if has_results(request) {
            Vec::new()
        } else {
            lookups.clone()
        };
        Ok(with(answer(request, &[]), "lookups", asked).to_string())
    })
}

async fn review(change: &Change, model: &Scripted<'_>, options: Options) -> Report {
    Review::new(change, options).run(model).await
}

/// The result of each of `lookups`, without the line that repeats the question.
async fn results(project: &Project, lookups: Vec<Value>) -> Vec<String> {
    let model = asking(lookups);
    let report = review(&project.change().await, &model, Options::default()).await;
    let [first, second] = &model.requests()[..] else {
        panic!("{report:?}")
    };
    assert_eq!(
        (report.review_status, &first.system),
        (Status::ScopedClean, &second.system)
    );
    let blocks = second
        .prompt
        .strip_prefix(&first.prompt)
        .unwrap()
        .split("<<<lookup ")
        .skip(1);
    let body = |block: &str| {
        let lines = block
            .lines()
            .skip(2)
            .take_while(|line| !line.ends_with(">>>"));
        lines.collect::<Vec<_>>().join("\n")
    };
    blocks.map(body).collect()
}

#[tokio::test]
async fn reads_and_searches_are_answered_and_say_when_there_is_more() {
    let long: String = (1..=200).map(|n| format!("row {n}\n")).collect();
    let project = edited(&[("docs/rows.txt", &long), ("b.py", "row = 7\n")]);
    let utf16: Vec<u8> = "\u{feff}wide row 7\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    project.write("c.ps1", utf16);
    let lookups = vec![
        read("./docs/rows.txt", 199, 999),
        search(r"row.* 7$", None),
        search("row", Some("*.py")),
        read("docs/rows.txt", 1, 200),
        search("row", Some("docs")),
    ];
    let results = results(&project, lookups).await;
    assert_eq!(
        results[..3],
        [
            " 199  row 199\n 200  row 200",
            "b.py:1: row = 7\nc.ps1:1: wide row 7\ndocs/rows.txt:7: row 7",
            "b.py:1: row = 7"
        ]
    );
    assert!(results[3].ends_with(" 150  row 150\n(there is more: the file has 200 lines)"));
    assert!(results[4].ends_with(":40: row 40\n(there are more; narrow the pattern or the path)"));
}

#[tokio::test]
async fn withheld_files_are_neither_read_nor_searched() {
    let project = edited(&[
        (".gitignore", "notes.txt\n"),
        (".gitattributes", "*.enc filter=crypt\n"),
        ("review-rules.md", "---\nignore: ['vendor/**']\n---\n"),
        ("tls.pem", "private\n"),
        ("a.enc", "private\n"),
        ("vendor/a.py", "private\n"),
    ]);
    project.write("notes.txt", "private\n");
    project.write("../outside.txt", "private\n");
    std::os::unix::fs::symlink("../outside.txt", project.root.join("link")).unwrap();
    let outside = project.home.join("outside.txt");
    let paths = [
        "tls.pem",
        "a.enc",
        "vendor/a.py",
        "notes.txt",
        "../outside.txt",
        "link",
        ".git/config",
        outside.to_str().unwrap(),
    ];
    let lookups = paths
        .iter()
        .map(|path| read(path, 1, 9))
        .chain([search("priv.te", None)]);
    let mut results = results(&project, lookups.collect()).await;
    assert_eq!(
        results.pop().unwrap(),
        "(no match in the files that you may read)"
    );
    assert_eq!(
        results,
        ["error: there is no such file that you may read"; 8]
    );
}

#[tokio::test]
async fn a_search_cannot_spell_out_a_masked_value() {
    let project = edited(&[("deploy.sh", &format!("export GH={}\n", token()))]);
    let results = results(
        &project,
        vec![search("GH=", None), search(&token()[..6], None)],
    )
    .await;
    assert_eq!(
        results,
        [
            "deploy.sh:1: export GH=[masked:github-token]",
            "(no match in the files that you may read)"
        ]
    );
}

#[tokio::test]
async fn a_bad_look_up_gets_a_short_error() {
    let project = edited(&[("b.txt", &"a".repeat(100_000))]);
    let lookups = vec![
        search("(", None),
        search("(a{100}){1000}", None),
        search("", None),
        search("a", Some("[")),
        read("b.txt", 9, 2),
        search("(a+)+b", None),
    ];
    let expected = [
        "error: the pattern is not valid: unclosed group",
        "error: the pattern is too complex",
        "error: a search needs a pattern of 1 to 1000 bytes",
        "error: the path is not a valid glob",
        "error: there are no such lines; the file has 1",
        "(no match in the files that you may read)",
    ];
    assert_eq!(results(&project, lookups).await, expected);
}

#[tokio::test]
async fn look_ups_end_at_their_limits_and_an_answer_that_still_asks_is_no_pass() {
    let wide = format!("{}\n", "w ".repeat(190)).repeat(150);
    let project = edited(&[("wide.txt", &wide)]);
    let change = project.change().await;
    for (per_round, lines, calls, made) in [(1, 1, 4, 3), (10, 1, 3, 16), (3, 150, 2, 2)] {
        let model = Scripted::new(|request| {
            let first = request.prompt.matches("<<<lookup ").count() as u32 + 1;
            let asked: Vec<Value> = (first..first + per_round)
                .map(|line| read("wide.txt", line, line + lines))
                .collect();
            Ok(with(answer(request, &[]), "lookups", asked).to_string())
        });
        let report = review(&change, &model, Options::default()).await;
        let requests = model.requests();
        assert_eq!(
            (report.review_status, requests.len(), report.lookups.len()),
            (Status::Incomplete, calls, made)
        );
        let last = &requests[calls - 1].prompt;
        assert!(
            last.contains("No more look-ups") && last.len() <= requests[0].prompt.len() + 60_000
        );
    }
}

#[tokio::test]
async fn a_cached_verdict_holds_only_while_what_was_looked_up_is_the_same() {
    let project = Project::new(&[("rate.txt", "1\n")]);
    let calls = async || {
        project.write("a.py", "x = 1\n");
        let model = asking(vec![read("rate.txt", 1, 1)]);
        let cache = Some(Cache::new(Store::new(project.home.join("answers")), "test"));
        let report = review(
            &project.change().await,
            &model,
            Options {
                cache,
                ..Options::default()
            },
        )
        .await;
        assert_eq!(report.review_status, Status::ScopedClean);
        model.requests().len()
    };
    assert_eq!([calls().await, calls().await], [2, 0]);
    project.write("rate.txt", "2\n");
    project.git(&["commit", "--quiet", "--all", "--message", "Rate"]);
    assert_eq!(calls().await, 1);
}

#[tokio::test]
async fn a_verification_may_look_things_up_too() {
    let project = edited(&[("rate.txt", "x is meant to be 1\n")]);
    let model = Scripted::new(|request| {
        let id = request
            .prompt
            .lines()
            .find_map(|line| line.strip_prefix("finding_id: "));
        let answer = match id {
            None => answer(request, &[claim("a.py", 1, "x = 1")]),
            Some(id) if request.prompt.contains("meant to be") => {
                json!({"verdicts": [{"id": id, "holds": false, "reason": "It is meant."}]})
            }
            Some(_) => json!({"lookups": [read("rate.txt", 1, 1)]}),
        };
        Ok(answer.to_string())
    });
    let report = review(
        &project.change().await,
        &model,
        Options {
            verify: true,
            ..Options::default()
        },
    )
    .await;
    assert_eq!(
        (report.review_status, model.requests().len()),
        (Status::Filtered, 3)
    );
}

#[tokio::test]
async fn with_a_patch_or_without_context_nothing_is_looked_up_and_asking_is_no_pass() {
    let project = edited(&[("rate.txt", "private\n")]);
    let patch = Change::from_patch(b"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\n").unwrap();
    for (change, context) in [(patch, true), (project.change().await, false)] {
        let model = asking(vec![read("rate.txt", 1, 1)]);
        let report = review(
            &change,
            &model,
            Options {
                context,
                ..Options::default()
            },
        )
        .await;
        assert_eq!(
            (report.review_status, model.requests().len()),
            (Status::Incomplete, 1)
        );
        assert!(!model.requests()[0].system.contains("lookups"));
    }
}
