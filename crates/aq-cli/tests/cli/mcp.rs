//! `aq mcp`, spoken to line by line. `tests/hosts/mcp.rs` has the official client.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::compact_audit::{keep, transcript};
use crate::scratch::Scratch;

const CONFIG: &str = "{ agents: { defaults: { heartbeat: { every: '1m' } } } }\n";

/// A client of protocol 2026-07-28, in which every request stands by itself.
struct Client {
    server: Child,
    lines: Lines<BufReader<ChildStdout>>,
    name: &'static str,
    capabilities: Value,
    last_id: u32,
}

impl Client {
    fn start(scratch: &Scratch) -> Self {
        let mut server = scratch
            .aq_command(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        Self {
            server,
            lines,
            name: "tests",
            capabilities: json!({"elicitation": {"form": {}}}),
            last_id: 0,
        }
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn send(&mut self, method: &str, mut params: Value) -> u32 {
        self.last_id += 1;
        for (key, value) in [
            ("protocolVersion", json!("2026-07-28")),
            ("clientInfo", json!({"name": self.name, "version": "1"})),
            ("clientCapabilities", self.capabilities.clone()),
        ] {
            params["_meta"][format!("io.modelcontextprotocol/{key}")] = value;
        }
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let mut messages = self
            .lines
            .by_ref()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let response = messages.find(|message| message["id"] == id).unwrap();
        response.get("result").unwrap_or(&response).clone()
    }

    /// Whether the result is an error, and the result.
    fn call(&mut self, name: &str, arguments: Value) -> (bool, Value) {
        let result = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        (
            result["isError"]
                .as_bool()
                .unwrap_or_else(|| panic!("{result}")),
            result["structuredContent"].clone(),
        )
    }

    /// Plans, asks to apply, and gives the call that answers with `response`.
    fn answer_to_apply(&mut self, response: Value) -> Value {
        let plan = self.call("optimizer_plan", json!({})).1["data"]["planId"].clone();
        let mut call = json!({"name": "optimizer_apply", "arguments": {"planId": plan}});
        let asked = self.request("tools/call", call.clone());
        assert_eq!(asked["resultType"], "input_required", "{asked}");
        call["requestState"] = asked["requestState"].clone();
        call["inputResponses"] = json!({"approve": response});
        call
    }

    fn gate_error(&mut self, call: &Value) -> Value {
        self.request("tools/call", call.clone())["structuredContent"]["data"]["error"].clone()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait();
    }
}

fn with_config() -> (Scratch, PathBuf) {
    let scratch = Scratch::new();
    let config = scratch.write(scratch.home.join(".openclaw/openclaw.json"), CONFIG);
    (scratch, config)
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn only_an_explicit_yes_changes_the_config() {
    let (scratch, config) = with_config();
    let mut client = Client::start(&scratch);
    for response in [
        json!({"action": "accept"}),
        json!({"action": "accept", "content": {"approve": false}}),
        json!({"action": "accept", "content": {"approve": "true"}}),
        json!({"action": "decline", "content": {"approve": true}}),
        json!({"action": "cancel"}),
        json!("yes"),
    ] {
        let call = client.answer_to_apply(response);
        assert_eq!(client.gate_error(&call), "approval-denied", "{call}");
    }
    assert_eq!(fs::read_to_string(&config).unwrap(), CONFIG);

    let call = client.answer_to_apply(yes());
    assert_eq!(client.gate_error(&call), Value::Null);
    assert!(fs::read_to_string(&config).unwrap().contains("30m"));
}

#[test]
fn a_yes_holds_once_and_only_for_the_change_that_was_shown() {
    let (scratch, config) = with_config();
    let mut client = Client::start(&scratch);

    let mut unasked = client.answer_to_apply(yes());
    unasked["requestState"] = "made up".into();
    assert_eq!(client.gate_error(&unasked), "approval-denied");

    let mut narrowed = client.answer_to_apply(yes());
    let plan = client.call("optimizer_plan", json!({})).1;
    narrowed["arguments"]["only"] = json!([plan["data"]["proposals"][0]["id"]]);
    assert_eq!(client.gate_error(&narrowed), "approval-denied");

    let call = client.answer_to_apply(yes());
    assert_eq!(client.gate_error(&call), Value::Null);
    fs::write(&config, CONFIG).unwrap();
    assert_eq!(client.gate_error(&call), "approval-denied");
    assert_eq!(fs::read_to_string(&config).unwrap(), CONFIG);
}

#[test]
fn a_client_that_cannot_show_a_form_gets_the_command_for_a_person() {
    let (scratch, config) = with_config();
    let mut client = Client::start(&scratch);
    let plan = client.call("optimizer_plan", json!({})).1["data"]["planId"].clone();
    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        client.capabilities = capabilities;
        let (is_error, result) = client.call("optimizer_apply", json!({"planId": plan}));
        assert!(
            is_error && result["exitCode"] == 9 && result["data"]["error"] == "approval-required",
            "{result}"
        );
        assert!(
            result["data"]["command"]
                .as_str()
                .unwrap()
                .starts_with("aq gate apply ")
        );
    }
    assert_eq!(fs::read_to_string(&config).unwrap(), CONFIG);
}

#[test]
fn the_gate_means_the_config_of_the_host_that_calls() {
    let (scratch, _) = with_config();
    scratch.write(scratch.home.join(".claude/settings.json"), "{}");
    let mut client = Client::start(&scratch);
    for (name, host) in [("tests", "openclaw"), ("claude-code", "claude-code")] {
        client.name = name;
        assert_eq!(
            client.call("optimizer_plan", json!({})).1["data"]["host"],
            host
        );
    }
}

#[test]
fn wrong_input_is_explained_to_the_agent() {
    let scratch = Scratch::repo(&[]);
    scratch.write("a.txt", "new\n");
    scratch.write("../outside.md", "Not the repository's.");
    let mut client = Client::start(&scratch);
    for (name, arguments, cause) in [
        ("optimizer_apply", json!({}), "missing field `planId`"),
        (
            "optimizer_rollback",
            json!({"list": true, "backupId": "a"}),
            "not both",
        ),
        (
            "autoreview",
            json!({"engine": "command"}),
            "unknown field `engine`",
        ),
        ("autoreview", json!({"passes": 0}), "nonzero"),
        (
            "autoreview",
            json!({"promptFiles": ["../outside.md"]}),
            "outside",
        ),
        (
            "compact_audit",
            json!({"path": "a.txt"}),
            "not a transcript",
        ),
    ] {
        let (is_error, result) = client.call(name, arguments);
        assert!(is_error && result.to_string().contains(cause), "{result}");
    }
    assert_eq!(
        client.request("tools/call", json!({"name": "approve"}))["error"]["code"],
        -32602
    );
}

#[test]
fn a_guard_that_is_off_has_no_tools_and_broken_settings_are_named() {
    let scratch = Scratch::new();
    let mut client = Client::start(&scratch);
    scratch.settings("guards = ['compaction']");
    let tools = client.request("tools/list", json!({}))["tools"].clone();
    assert!(
        tools[0]["name"] == "compact_audit"
            && tools[1]["name"] == "compact_recall"
            && tools[2].is_null(),
        "{tools}"
    );
    assert_eq!(
        client.call("optimizer_audit", json!({})).1["error"],
        "unavailable"
    );

    scratch.settings("guards = 7");
    assert_eq!(
        client.call("compact_audit", json!({})).1["error"],
        "settings"
    );
}

#[test]
fn an_agent_gets_the_note_of_its_own_folder_and_never_a_newer_one_of_another() {
    let scratch = Scratch::new();
    let mut client = Client::start(&scratch);
    keep(
        &scratch,
        ".pi/agent/sessions/other/shop.jsonl",
        transcript("shop-chinese.jsonl"),
        0,
    );
    let (is_error, result) = client.call("compact_audit", json!({}));
    assert!(is_error && result["error"] == "not-checked", "{result}");

    let own = String::from_utf8(transcript("homelab-telegram.jsonl")).unwrap();
    let own = own.replace("/home/user/workspace", scratch.project.to_str().unwrap());
    keep(&scratch, ".pi/agent/sessions/own/lab.jsonl", own, 1);
    let (_, result) = client.call("compact_audit", json!({}));
    assert!(
        result["note"]
            .as_str()
            .unwrap()
            .contains("Do NOT touch CT 101"),
        "{result}"
    );
    assert!(!result.to_string().contains("mount.nfs"), "{result}");

    let (_, result) = client.call(
        "compact_audit",
        json!({"session": "shop", "summary": "Nothing."}),
    );
    assert!(
        result["score"].as_u64().unwrap() < 70 && result["note"].as_str().unwrap().contains("订单"),
        "{result}"
    );
}

#[test]
fn of_two_sessions_in_one_folder_recall_searches_the_one_that_calls() {
    let scratch = Scratch::new();
    let mut client = Client::start(&scratch);
    for (id, days) in [("older", 1), ("newer", 0)] {
        let said = format!("The mascot is {id}.");
        let claude = json!({"type": "user", "uuid": format!("call-{id}"), "cwd": scratch.project, "message": {"content": said}});
        keep(
            &scratch,
            &format!(".claude/projects/shop/{id}.jsonl"),
            claude.to_string(),
            days,
        );
        let codex =
            json!({"type": "event_msg", "payload": {"type": "user_message", "message": said}});
        keep(
            &scratch,
            &format!(".codex/sessions/rollout-{id}.jsonl"),
            codex.to_string(),
            days,
        );
    }
    for meta in [
        json!({"claudecode/toolUseId": "call-older"}),
        json!({"threadId": "older"}),
    ] {
        let call =
            json!({"name": "compact_recall", "arguments": {"query": "mascot"}, "_meta": meta});
        let result = client.request("tools/call", call)["structuredContent"].take();
        assert!(
            result["passages"]
                .as_str()
                .unwrap()
                .ends_with("> The mascot is older.\n"),
            "{result}"
        );
    }
}

#[test]
fn a_review_that_nobody_made_is_an_error_and_not_a_pass() {
    let scratch = Scratch::repo(&[]);
    scratch.write("a.txt", "new\n");
    let (is_error, result) = Client::start(&scratch).call("autoreview", json!({}));
    assert!(
        is_error && result["status"] == "reviewer_unavailable" && result["exitCode"] == 2,
        "{result}"
    );
}

#[test]
fn a_reviewer_ends_when_its_call_is_cancelled_or_the_client_goes_away() {
    let stops: [fn(&mut Client, u32); 3] = [
        |client, id| {
            client.write(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
            assert!(client.request("tools/list", json!({}))["tools"].is_array());
        },
        |client, _| drop(client.server.stdin.take()),
        |client, _| {
            kill(
                Pid::from_raw(client.server.id().try_into().unwrap()),
                Signal::SIGTERM,
            )
            .unwrap();
        },
    ];
    for stop in stops {
        let scratch = Scratch::repo(&[]);
        scratch.write("a.txt", "new\n");
        scratch.reviewer("echo $$ > ~/starting; mv ~/starting ~/pid; exec sleep 600");
        let mut client = Client::start(&scratch);
        let id = client.send("tools/call", json!({"name": "autoreview"}));
        eventually(|| scratch.home.join("pid").exists());
        let pid = fs::read_to_string(scratch.home.join("pid"))
            .unwrap()
            .trim()
            .parse()
            .unwrap();

        stop(&mut client, id);
        // Where nothing reaps orphans, an ended process stays in the table without its command line.
        let is_zombie =
            || fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.is_empty());
        eventually(|| is_zombie() || kill(Pid::from_raw(pid), None).is_err());
    }
}

/// The form for a rollback to a file that lacks `lines`, or else the call's result.
fn asked_to_undo(lines: impl Iterator<Item = String>) -> Value {
    let (scratch, config) = with_config();
    let mut client = Client::start(&scratch);
    let apply = client.answer_to_apply(yes());
    assert_eq!(client.gate_error(&apply), Value::Null);
    let text = fs::read_to_string(&config).unwrap();
    scratch.write(
        &config,
        text.replacen('{', &format!("{{\n{}", lines.collect::<String>()), 1),
    );
    client.request(
        "tools/call",
        json!({"name": "optimizer_rollback", "arguments": {}}),
    )
}

#[test]
fn a_form_names_every_change_or_is_not_shown() {
    let asked = asked_to_undo((0..150).map(|n| format!("key{n}:{}{n},\n", " ".repeat(80))));
    let message = asked["inputRequests"]["approve"]["params"]["message"]
        .as_str()
        .unwrap();
    assert!(
        (0..150).all(|n| message.contains(&format!("key{n}: {n} → (none) (undoes a later edit)"))),
        "{message}"
    );

    let refused = asked_to_undo((0..1000).map(|n| format!("// a note of mine, number {n}\n")));
    let data = &refused["structuredContent"]["data"];
    assert_eq!(data["error"], "approval-required");
    assert!(
        data["command"]
            .as_str()
            .unwrap()
            .starts_with("aq gate rollback --to ")
    );
}

#[test]
fn a_result_too_large_for_claude_code_names_a_file_with_all_of_it() {
    let scratch = Scratch::new();
    let rules: Vec<String> = (0..400).map(|n| format!("Write(folder-{n}/**)")).collect();
    scratch.write(
        ".claude/settings.json",
        json!({"permissions": {"deny": rules}}).to_string(),
    );
    let mut client = Client::start(&scratch);
    let whole = client.call("optimizer_audit", json!({})).1;
    client.name = "claude-code";
    let (is_error, result) = client.call("optimizer_audit", json!({}));
    assert!(!is_error && result.to_string().len() <= 100_000);
    let shown = result["data"]["results"].as_array().unwrap().len();
    assert!(shown > 100 && result["partial"]["leftOut"]["data.results"] == 400 - shown);
    let file = fs::read_to_string(result["partial"]["file"].as_str().unwrap()).unwrap();
    assert!(file.lines().all(|line| line.len() < 2000));
    assert_eq!(serde_json::from_str::<Value>(&file).unwrap()["data"], whole);
}
