use crate::measure::{Target, large_repo, source_path};
use crate::scratch::Scratch;

pub(crate) fn run(scale: usize) {
    few_files_of_many(scale);
    if scale == 1 {
        four_slow_passes();
    }
}

fn few_files_of_many(scale: usize) {
    let (changed, files) = (10 * scale, 20_000 * scale);
    let scratch = large_repo(files);
    scratch.reviewer("");
    let mut round = 0;
    let subject = format!("review, {changed} of {files} files changed, instant model");
    Target {
        subject: &subject,
        baseline: "`git status`",
        limit: 8.0,
        exit: 0,
    }
    .measure(
        || {
            // New content every time, or the cache would answer.
            round += 1;
            for index in 0..changed {
                scratch.write(
                    source_path(index * 1999),
                    format!("def step(value):\n    return value + {round}\n"),
                );
            }
            scratch.aq_command(&["review"])
        },
        || {
            let mut git = scratch.command("git");
            git.arg("status");
            git
        },
    );
}

fn four_slow_passes() {
    let scratch = Scratch::repo(&[]);
    scratch.reviewer("sleep 1");
    for file in 0..4 {
        scratch.write(
            format!("part{file}.py"),
            "value = compute(value)\n".repeat(6000),
        );
    }
    assert_eq!(
        scratch.aq(&["review", "--json"]).json()["passes"]["answered"],
        4
    );
    Target {
        subject: "review, 4 passes of 1 s each",
        baseline: "`sleep 1`",
        limit: 2.0,
        exit: 0,
    }
    .measure(
        || scratch.aq_command(&["review", "--no-cache"]),
        || {
            let mut sleep = scratch.command("sleep");
            sleep.arg("1");
            sleep
        },
    );
}
