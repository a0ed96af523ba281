use std::fs::File;
use std::io::{BufWriter, Write};

use serde_json::{Value, json};

use crate::measure::{Target, baseline_program};
use crate::scratch::Scratch;

const CALLS_PER_TURN: usize = 8;

pub(crate) fn run(scale: usize) {
    let (megabytes, compactions) = (100 * scale, 50 * scale);
    let scratch = Scratch::new();
    let mut session = Session {
        file: BufWriter::new(File::create(scratch.project.join("s.jsonl")).unwrap()),
        bytes: 0,
        records: 0,
    };
    let mut turns = 0..;
    for compaction in 1..=compactions {
        while session.bytes < compaction * megabytes * 1_000_000 / compactions {
            session.turn(turns.next().unwrap());
        }
        session.compact(turns.start);
    }
    session.file.flush().unwrap();

    // Only the JSON has every compaction in it, so it is the slowest form.
    let subject = format!("`compact-audit --json`, {megabytes} MB with {compactions} compactions");
    Target {
        subject: &subject,
        baseline: "`jq -c .type`",
        limit: 0.5,
        exit: 1,
    }
    .measure(
        || scratch.aq_command(&["compact-audit", "s.jsonl", "--json"]),
        || {
            let mut jq = scratch.command(baseline_program("jq"));
            jq.args(["-c", ".type", "s.jsonl"]);
            jq
        },
    );
}

/// A transcript of Claude Code. As in real ones, nearly all of it is tool output; no two turns say the same.
struct Session {
    file: BufWriter<File>,
    bytes: usize,
    records: usize,
}

impl Session {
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
