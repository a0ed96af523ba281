//! Input past the limits of docs/limits.md, with too little memory to hold much more than they allow.

use std::fs::File;

use serde_json::json;

use crate::scratch::{Ran, Scratch};

const MEMORY_KIB: usize = 1 << 20;
const PATCH: &str = "--- /dev/null\n+++ b/a.rs\n@@ -0,0 +1 @@\n+fn a() {}\n";
const RECORD: &str =
    "{\"type\":\"message\",\"message\":{\"role\":\"user\",\"content\":\"Hello\"}}\n";

impl Scratch {
    /// Runs a line of shell in which `aq` has little memory. Only Linux enforces that.
    fn capped(&self, line: &str) -> Ran {
        let script = format!("ulimit -d {MEMORY_KIB}; aq() {{ \"$0\" \"$@\"; }}; {line}");
        self.command("/bin/sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_aq")])
            .output()
            .unwrap()
            .into()
    }

    #[track_caller]
    fn refuses(&self, line: &str, code: i32, cause: &str) {
        let ran = self.capped(line);
        let said = (ran.stderr + &ran.stdout)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(
            ran.code == code && said.contains(cause),
            "`{line}` gave {}: {said:.2000}",
            ran.code
        );
    }

    /// Writes `start`, and then a hole that makes the file larger than the memory.
    fn sparse(&self, path: &str, start: impl AsRef<[u8]>) {
        File::options()
            .write(true)
            .open(self.write(path, start))
            .unwrap()
            .set_len(2 << 30)
            .unwrap();
    }
}

#[test]
fn a_patch_past_a_limit_is_refused() {
    let scratch = Scratch::repo(&[]);
    scratch.refuses(
        "aq review --engine offline --diff - < /dev/zero",
        2,
        "larger than 256 MiB",
    );
    for (patch, cause) in [
        ("\n".repeat(5_000_001), "over 5000000 lines"),
        (PATCH.repeat(50_001), "over 50,000 files"),
        (PATCH.replace("a.rs", &"a".repeat(4097)), "over 4,096 bytes"),
        (PATCH.replace("a.rs", &"a/".repeat(129)), "128 folders"),
        (
            format!(
                "--- a.rs\n+++ a.rs\n@@ -0,0 +1,60000 @@\n{}",
                "+todo!()\n".repeat(60_000)
            ),
            "larger than 8 MiB",
        ),
    ] {
        scratch.write("change.patch", patch);
        scratch.refuses("aq review --engine offline --diff change.patch", 2, cause);
    }
}

#[test]
fn a_work_tree_past_a_limit_is_not_passed() {
    let scratch = Scratch::repo(&[]);
    scratch.sparse("a.rs", "fn a() {}\n".repeat(1000));
    scratch.refuses("aq review --engine offline", 2, "text of over 8 MiB");
    scratch.refuses(
        "aq review --engine offline --dataset a.rs",
        2,
        "at most 8 MiB",
    );
    scratch.write("a.rs", "\n".repeat(5_000_001));
    scratch.refuses("aq review --engine offline", 2, "over 5000000 lines");
}

#[test]
fn rules_and_settings_past_a_limit_are_refused() {
    let scratch = Scratch::new();
    scratch.write("change.patch", PATCH);
    let review = "aq review --engine offline --diff change.patch --rules";
    let level = |n: usize| format!("k{n}: &a/{n} [{}]\n", format!("*a/{}, ", n - 1).repeat(9));
    for (yaml, cause) in [
        ("#".repeat(128 << 10), "larger than 128 KiB"),
        (
            format!("k0: &a/0 x\n{}", (1..12).map(level).collect::<String>()),
            "aliases expand to over 256 KiB",
        ),
        (
            format!("a: {}{}", "[".repeat(32), "]".repeat(32)),
            "more than 32 deep",
        ),
        (
            format!("ignore: {}", "a".repeat(1025)),
            "longer than 1024 bytes",
        ),
        (
            format!("forbid:\n{}", "- pattern: '\\w{100}'\n".repeat(1000)),
            "too much memory",
        ),
    ] {
        scratch.write("rules.md", format!("---\n{yaml}\n---\n"));
        scratch.refuses(&format!("{review} rules.md"), 2, cause);
    }
    scratch.refuses(&format!("{review} /dev/zero"), 2, "must be a file");
    scratch.refuses(
        "export AQ_CONFIG=/dev/zero; aq review --diff change.patch",
        2,
        "larger than 1 MiB",
    );
}

#[test]
fn a_reviewer_is_neither_asked_nor_believed_past_a_limit() {
    let scratch = Scratch::new();
    scratch.write(
        "change.patch",
        PATCH.replace("fn a() {}", &"a ".repeat(50_000)),
    );
    let review = "aq review --engine command --diff change.patch";
    scratch.reviewer("cat /dev/zero");
    scratch.refuses(
        &format!("{review} --max-prompt-bytes 10000"),
        2,
        "the limit is 8",
    );
    scratch.refuses(review, 2, "more than");

    let claim = json!({
        "title": "A", "body": "B", "priority": "P3", "confidence": 1, "category": "bug",
        "code_location": {"file_path": "a.rs", "line": 1}, "excerpt": "a",
    });
    scratch.reviewer("");
    scratch.write(
        scratch.home.join("claims"),
        vec![claim.to_string(); 501].join(","),
    );
    scratch.refuses(review, 2, "over 500 findings");
}

#[test]
fn an_endless_line_from_a_sandbox_or_a_host_is_refused() {
    let scratch = Scratch::new();
    scratch.reviewer("");
    scratch.program("box", "head -c 17000000 /dev/zero");
    scratch.refuses("aq review --engine command --via box", 2, "over 16 MiB");
    scratch.refuses("aq review --engine host < /dev/zero", 2, "over 16 MiB");
    scratch.refuses("aq hook claude-code < /dev/zero", 0, "larger than 64 MiB");
}

#[test]
fn a_transcript_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    let audit = "aq compact-audit session.jsonl";
    scratch.sparse("session.jsonl", "");
    scratch.refuses(audit, 2, "not a transcript");
    scratch.sparse("session.jsonl", b"\xff\xfe");
    scratch.refuses(audit, 2, "over 256 MiB");
    scratch.write("session.jsonl", zstd_of_gigabytes());
    scratch.refuses(audit, 2, "over 256 MiB");
    scratch.write("session.jsonl", "{}\n".repeat(1000) + RECORD);
    scratch.refuses(audit, 2, "not a transcript");
    scratch.write("session.jsonl", RECORD);
    scratch.refuses(
        &format!("{audit} --summary - < /dev/zero"),
        2,
        "larger than 4 MiB",
    );
}

/// A frame of one record as it is, and then blocks that each repeat a byte 128 Ki times.
fn zstd_of_gigabytes() -> Vec<u8> {
    let block = |size: usize, kind: usize| (size << 3 | kind << 1).to_le_bytes()[..3].to_vec();
    let run = [block(128 << 10, 1), vec![b'a']].concat();
    [
        b"\x28\xb5\x2f\xfd\x00\x38".to_vec(),
        block(RECORD.len(), 0),
        RECORD.into(),
        run.repeat(100_000),
    ]
    .concat()
}

#[test]
fn a_config_past_a_limit_is_not_passed() {
    let scratch = Scratch::new();
    let audit = "aq gate audit --config openclaw.json";
    scratch.sparse("openclaw.json", "{}\n".repeat(5000));
    scratch.refuses(audit, 2, "16 MiB");
    scratch.refuses("aq gate scan openclaw.json", 2, "16 MiB");

    scratch.write("large.json", " ".repeat(2 << 20) + "{}");
    scratch.write("0.json", "{}");
    for n in 1..=10 {
        scratch.write(
            format!("{n}.json"),
            json!({"$include": format!("{}.json", n - 1)}).to_string(),
        );
    }
    for (config, cause) in [
        ("[".repeat(66) + &"]".repeat(66), "64 deep"),
        ("[".repeat(1 << 20), "nesting depth"),
        (
            json!({"$include": "large.json"}).to_string(),
            "larger than 2 MB",
        ),
        (
            json!({"$include": "10.json"}).to_string(),
            "nested too deep",
        ),
        (
            json!({"$include": vec!["0.json"; 1001]}).to_string(),
            "1,000 includes",
        ),
    ] {
        scratch.write("openclaw.json", config);
        scratch.refuses(audit, 1, cause);
    }
}

#[test]
fn a_fix_past_a_limit_is_left_to_the_person() {
    let scratch = Scratch::new();
    for (items, cause) in [(101, "more than 100 edits"), (5001, "more than 5000 items")] {
        scratch.write(
            "settings.json",
            json!({"permissions": {"allow": vec!["Bash"; items]}}).to_string(),
        );
        scratch.refuses(
            "aq gate audit --host claude-code --config settings.json --json",
            1,
            cause,
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_result_that_cannot_be_written_is_no_pass() {
    let scratch = Scratch::repo(&[]);
    scratch.write(scratch.home.join(".codex/config.toml"), "");
    for command in [
        "review --engine offline",
        "gate audit --host codex",
        "gate plan --host codex",
        "log",
    ] {
        scratch.refuses(&format!("aq {command} > /dev/full"), 2, "No space left");
    }
}
