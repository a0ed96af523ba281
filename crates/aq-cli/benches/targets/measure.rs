//! Times whole processes, in turns with their baseline, so that both meet the same machine.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

use crate::scratch::Scratch;

/// Rounds go on until this much time is spent, but there are at least three and at most 31.
const BUDGET: Duration = Duration::from_secs(6);

/// One target: `subject` may take at most `limit` times as long as `baseline`.
pub(crate) struct Target<'a> {
    pub subject: &'a str,
    pub baseline: &'a str,
    pub limit: f64,
    /// The exit code that shows that the subject did its work.
    pub exit: i32,
}

impl Target<'_> {
    /// Prints a row of medians. Each closure may prepare a run, untimed, before it gives the command.
    pub(crate) fn measure(
        &self,
        mut subject: impl FnMut() -> Command,
        mut baseline: impl FnMut() -> Command,
    ) {
        let mut round = || (run(subject(), self.exit), run(baseline(), 0));
        round();
        let (start, mut rounds) = (Instant::now(), Vec::new());
        while rounds.len() < 3 || start.elapsed() < BUDGET && rounds.len() < 31 {
            rounds.push(round());
        }
        let ours = median(rounds.iter().map(|(ours, _)| ours.time));
        let theirs = median(rounds.iter().map(|(_, theirs)| theirs.time));
        let peak = rounds
            .iter()
            .map(|(ours, _)| ours.peak_bytes)
            .max()
            .unwrap()
            / 1_000_000;
        let ratio = ours.div_duration_f64(theirs);
        let verdict = if ratio <= self.limit { "" } else { ", missed" };
        let Self {
            subject,
            baseline,
            limit,
            ..
        } = self;
        println!(
            "| {subject} | {ours:.1?} | {baseline} | {theirs:.1?} | {ratio:.2} | {limit}{verdict} | {peak} MB |"
        );
    }
}

pub(crate) fn print_header() {
    println!(
        "| aq | Time | Baseline | Time | Ratio | Target | Peak memory |\n|---|--:|---|--:|--:|--:|--:|"
    );
}

/// A baseline program of the machine's, such as `node` or `jq`.
pub(crate) fn baseline_program(name: &str) -> PathBuf {
    let machine: aq_core::os::Env = std::env::vars_os().collect();
    machine
        .find_program(name, None)
        .unwrap_or_else(|| panic!("install `{name}`, which is a baseline"))
}

/// A committed repository of `count` small source files, of which the `index`th is at [`source_path`].
pub(crate) fn large_repo(count: usize) -> Scratch {
    let scratch = Scratch::repo(&[]);
    for index in 0..count {
        let functions =
            (0..10).map(|n| format!("def step_{index}_{n}(value):\n    return value.get({n})\n\n"));
        scratch.write(source_path(index), functions.collect::<String>());
    }
    scratch.git(&["config", "gc.auto", "0"]);
    scratch.commit();
    scratch.git(&["gc", "--quiet"]);
    // Git rereads the files that are as new as its index.
    std::thread::sleep(Duration::from_secs(1));
    scratch.git(&["update-index", "--refresh", "--force-write-index"]);
    scratch
}

pub(crate) fn source_path(index: usize) -> String {
    format!(
        "src/area{}/part{}/file{index}.py",
        index / 1000,
        index / 50 % 20
    )
}

struct Run {
    time: Duration,
    peak_bytes: u64,
}

fn run(mut command: Command, exit: i32) -> Run {
    let start = Instant::now();
    let used = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
        .wait4()
        .unwrap();
    assert_eq!(used.status.code(), Some(exit), "{command:?}");
    Run {
        time: start.elapsed(),
        peak_bytes: used.rusage.maxrss,
    }
}

fn median(times: impl Iterator<Item = Duration>) -> Duration {
    let mut times: Vec<Duration> = times.collect();
    times.sort();
    times[times.len() / 2]
}
