use crate::measure::{Target, large_repo, source_path};
use crate::scratch::Scratch;

pub(crate) fn run(scale: usize) {
    let files = 20_000 * scale;
    let scratch = large_repo(files);
    scratch.reviewer("");
    few_files_of_many(&scratch, files);
    if scale == 1 {
        four_slow_passes();
        one_path_beside_untracked_files();
    }
}

fn few_files_of_many(scratch: &Scratch, files: usize) {
    let shell = |line: &str| {
        let mut shell = scratch.command("sh");
        shell.args(["-c", line]);
        shell
    };
    let status = ("`git status`", "git status", 8.0);
    let status_and_grep = (
        "`git status` and `git grep`",
        "git status; git grep -lw step_7_7",
        2.5,
    );
    let mut round = 0;
    for (what, function, flags, (baseline, line, limit)) in [
        ("no context", "step", &["--no-context"][..], status),
        ("with context", "step", &[], status_and_grep),
        (
            "with context, a function called `get`",
            "get",
            &[],
            status_and_grep,
        ),
    ] {
        let subject = format!("review, 10 of {files} files changed, instant model, {what}");
        let review = || {
            // New content every time, or the cache would answer.
            round += 1;
            for index in 0..10 {
                let code =
                    format!("def {function}(value):\n    return step_{index}_1(value) + {round}\n");
                scratch.write(source_path(index * 1999), code);
            }
            scratch.aq_command(&[&["review"], flags].concat())
        };
        Target {
            subject: &subject,
            baseline,
            limit,
            exit: 0,
        }
        .measure(review, || shell(line));
    }
}

fn one_path_beside_untracked_files() {
    let scratch = Scratch::repo(&[]);
    scratch.write("app.py", "total = 1\n");
    for index in 0..20_000 {
        scratch.write(
            format!("data/{}/{index}.json", index % 200),
            format!("[{index}]\n"),
        );
    }
    Target {
        subject: "review of one path beside 20000 untracked files, offline",
        baseline: "`git status -uall`",
        limit: 15.0,
        exit: 0,
    }
    .measure(
        || scratch.aq_command(&["review", "--engine", "offline", "--", "app.py"]),
        || {
            let mut git = scratch.command("git");
            git.args(["status", "--porcelain", "-uall"]);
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
