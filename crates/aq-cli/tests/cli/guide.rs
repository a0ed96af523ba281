//! The guide shows what aq really prints. `UPDATE_DOCS=1` renews its blocks.

use std::fs;

use regex::{Captures, Regex};
use serde_json::json;

use crate::fix::critic::decide;
use crate::hook::model::{Model, Purpose, Reply, Request};
use crate::hook::session::{BUG, CLAUDE_CODE, FIX, Session, project, reviewer};

const GUIDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/guide.md");

fn reviewer_and_fixer(request: &Request) -> Reply {
    match request.purpose {
        Purpose::Decide => decide("fix"),
        Purpose::Fix => Reply::structured(json!({
            "summary": "Divided by the parts.",
            "edits": [{"file_path": "split.py", "old": BUG, "new": FIX}],
            "disputed": [],
        })),
        _ => reviewer(request),
    }
}

/// The text of each `console` and `text` block of the guide, in order.
fn follow_the_guide() -> Vec<String> {
    let model = Model::start(reviewer_and_fixer);
    let scratch = project(&model);
    let run = |line: &str| {
        let args: Vec<&str> = line.split(' ').skip(1).collect();
        format!("$ {line}\n{}", scratch.aq(&args).stdout)
    };
    scratch.write("split.py", BUG);
    let mut blocks = Vec::from(["aq review", "aq review --fix", "aq review undo"].map(run));

    scratch.git(&["checkout", "."]);
    assert_eq!(scratch.aq(&["install", CLAUDE_CODE]).code, 0);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Split the bill.");
    session.edit("split.py", BUG);
    let sent_back = session.stop("Done.").for_user;
    session.edit("split.py", FIX);
    let approved = session.stop_again("Done.").for_user;
    blocks.push(format!("{sent_back}\n{approved}\n"));

    session.prompt("Round each share.");
    session.edit("split.py", "share = round(total / parts)\n");
    session.ran("pytest -q", 1, "1 failed, 7 passed in 0.31s");
    blocks.push(session.stop("Done. All tests pass.").for_user + "\n");
    session.stop_again("One test fails.");
    blocks.push(run("aq status"));

    let (root, home) = (
        scratch.root.to_str().unwrap(),
        scratch.home.to_str().unwrap(),
    );
    let varying = [
        (r"aq log [0-9a-f]{8}", "aq log …"),
        (r"places/\S+/replaced", "places/…/replaced"),
    ];
    let steady = |block: String| {
        let block = block.replace(home, "~").replace(root, "~");
        varying.iter().fold(block, |block, (pattern, shown)| {
            let pattern = Regex::new(pattern).unwrap();
            pattern.replace_all(&block, *shown).into_owned()
        })
    };
    blocks.into_iter().map(steady).collect()
}

#[test]
fn the_guide_shows_real_output() {
    let guide = fs::read_to_string(GUIDE).unwrap();
    let mut blocks = follow_the_guide().into_iter();
    let fenced = Regex::new(r"(?s)```(console|text)\n.*?```").unwrap();
    let renewed = fenced.replace_all(&guide, |block: &Captures| {
        format!("```{}\n{}```", &block[1], blocks.next().unwrap())
    });
    assert_eq!(blocks.next(), None);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(GUIDE, &*renewed).unwrap();
    } else {
        assert_eq!(guide, renewed);
    }
}

#[test]
fn the_readme_quotes_the_guide() {
    let readme = fs::read_to_string(GUIDE.replace("docs/guide.md", "README.md")).unwrap();
    let line = readme.lines().find(|line| line.starts_with("aq: "));
    assert!(fs::read_to_string(GUIDE).unwrap().contains(line.unwrap()));
}
