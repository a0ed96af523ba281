use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use serde_json::{Value, json};

use crate::measure::{Target, baseline_program};
use crate::scratch::Scratch;

const CALLS_PER_TURN: usize = 8;
const JQ: &str = "`jq -c .type`";

pub(crate) fn run(scale: usize) {
    coding_session(scale);
    chat(scale);
}

fn coding_session(scale: usize) {
    let (megabytes, compactions) = (100 * scale, 50 * scale);
    let scratch = Scratch::new();
    let mut session = TranscriptFile::create(&scratch);
    let mut turns = 0..;
    for compaction in 1..=compactions {
        while session.bytes < compaction * megabytes * 1_000_000 / compactions {
            session.turn(turns.next().unwrap());
        }
        session.compact(turns.start);
    }
    session.file.flush().unwrap();

    let audit =
        |flags: &[&str]| scratch.aq_command(&[&["compact-audit", "s.jsonl"], flags].concat());
    let size = format!("{megabytes} MB with {compactions} compactions");
    // Only the JSON has every compaction in it, so it is the slowest form.
    for (command, flags, limit) in [
        ("compact-audit", &[][..], 0.25),
        ("compact-audit --json", &["--json"], 0.5),
    ] {
        let subject = &format!("`{command}`, {size}");
        Target {
            subject,
            baseline: JQ,
            limit,
            exit: 1,
        }
        .measure(|| audit(flags), || jq(&scratch));
    }
    Target {
        subject: &format!("`compact-audit --recall`, {size}"),
        baseline: "Its audit",
        limit: 1.0,
        exit: 0,
    }
    .measure(
        || {
            audit(&[
                "--recall",
                &format!("which port does the {} worker listen on", word(7)),
            ])
        },
        || audit(&["--min-score", "0"]),
    );
}

/// Every byte of a chat is someone's words, which cost far more to read than tool output.
fn chat(scale: usize) {
    const COMMON: [&str; 10] = [
        "the", "a", "to", "we", "should", "use", "never", "please", "fix", "port",
    ];
    let messages = 20_000 * scale;
    let scratch = Scratch::new();
    let mut session = TranscriptFile::create(&scratch);
    let mut seed = 1_usize;
    let mut next_word = || {
        seed = seed * 48_271 % 2_147_483_647;
        let pick = seed % 4000;
        if pick < 1000 {
            COMMON[pick % 10].to_owned()
        } else {
            word(pick)
        }
    };
    for n in 0..messages {
        let mut sentence = || Vec::from_iter((0..12).map(|_| next_word())).join(" ") + ". ";
        let text: String = (0..8).map(|_| sentence()).collect();
        session.record(["user", "assistant"][n % 2], text.into(), json!({}));
    }
    session.compact(10);
    session.file.flush().unwrap();
    Target {
        subject: &format!("`compact-audit`, a chat of {messages} messages with no tool output"),
        baseline: JQ,
        limit: 3.0,
        exit: 1,
    }
    .measure(
        || scratch.aq_command(&["compact-audit", "s.jsonl"]),
        || jq(&scratch),
    );
}

fn jq(scratch: &Scratch) -> Command {
    let mut jq = scratch.command(baseline_program("jq"));
    jq.args(["-c", ".type", "s.jsonl"]);
    jq
}

/// A transcript of Claude Code. As in real ones, nearly all of it is tool output; no two turns say the same.
struct TranscriptFile {
    file: BufWriter<File>,
    bytes: usize,
    records: usize,
}

impl TranscriptFile {
    fn create(scratch: &Scratch) -> Self {
        let file = File::create(scratch.project.join("s.jsonl")).unwrap();
        Self {
            file: BufWriter::new(file),
            bytes: 0,
            records: 0,
        }
    }

    fn turn(&mut self, n: usize) {
        let (name, port) = (word(n), 2000 + n % 50_000);
        let request = format!(
            "Make the {name} worker retry its {} jobs. Never change {name}_schema.sql.",
            word(n + 7)
        );
        self.record("user", request.into(), json!({}));
        for step in 0..CALLS_PER_TURN {
            let (id, path) = (
                format!("call_{n}_{step}"),
                format!("/project/src/{name}/{}.rs", word(n + step)),
            );
            let (tool, input) = match step % 4 {
                0 => (
                    "Edit",
                    json!({"file_path": path, "old_string": "once()", "new_string": "retry()"}),
                ),
                1 => ("Bash", json!({"command": format!("cargo test {name}")})),
                _ => ("Read", json!({"file_path": path})),
            };
            let remark = json!({"type": "text", "text": format!("Now let me look at how {} is called.", word(n + step))});
            self.record(
                "assistant",
                json!([remark, {"type": "tool_use", "id": id, "name": tool, "input": input}]),
                json!({}),
            );
            let lines = (0..60)
                .map(|line| format!("{line}\tlet {} = queue.get(\"{name}\");\n", word(n + line)));
            let output: String = lines.collect();
            let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": step == 1});
            self.record(
                "user",
                json!([result]),
                json!({"toolUseResult": {"stdout": output}}),
            );
        }
        let answer = format!(
            "The {name} worker now retries, and listens on port {port}. The root cause was a stale {} lock.\n\n\
             Next steps:\n- Document the {} timeout\n- Remove the {} fallback",
            word(n + 1),
            word(n + 2),
            word(n + 3)
        );
        self.record(
            "assistant",
            json!([{"type": "text", "text": answer}]),
            json!({}),
        );
    }

    fn compact(&mut self, turns: usize) {
        let points = (turns.saturating_sub(100)..turns)
            .map(|n| format!("- The {} worker retries its jobs now\n", word(n)));
        self.record(
            "user",
            points.collect::<String>().into(),
            json!({"isCompactSummary": true}),
        );
    }

    fn record(&mut self, kind: &str, content: Value, mut record: Value) {
        let id = |n: usize| format!("00000000-0000-4000-8000-{n:012}");
        record["parentUuid"] = id(self.records).into();
        self.records += 1;
        record["uuid"] = id(self.records).into();
        record["sessionId"] = id(0).into();
        record["cwd"] = "/project".into();
        record["timestamp"] = "2026-03-07T09:00:00.000Z".into();
        record["type"] = kind.into();
        record["message"] = json!({"role": kind, "content": content});
        let line = format!("{record}\n");
        self.file.write_all(line.as_bytes()).unwrap();
        self.bytes += line.len();
    }
}

/// One of 10,000 words.
fn word(n: usize) -> String {
    let syllables = ["ba", "co", "di", "fe", "gu", "la", "mo", "ni", "pe", "ru"];
    [1, 10, 100, 1000]
        .map(|place| syllables[n / place % 10])
        .concat()
}
