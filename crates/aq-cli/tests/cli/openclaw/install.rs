use std::fs;
use std::path::PathBuf;

use optimizer_gate::{Document, Format};
use serde_json::{Value, json};

use crate::scratch::{Ran, Scratch};

const WITH_PREDECESSORS: &str = r#"{
  // the model that I pay for
  agents: { defaults: { model: { primary: "local/own" }, models: { "local/big": { alias: "big" } } } },
  tools: { deny: ["optimizer_scan"], alsoAllow: ["autoreview"] },
  plugins: {
    allow: ["telegram", "autoquality-claw"],
    entries: {
      "autoquality-claw": {
        enabled: true, /* for now */
        config: { enabled: true, gatekeeperModel: "claude-haiku-4-5", defaultFixerModel: "big", maxIterations: 6 },
      },
      "compact-review": { enabled: true, config: { minScoreToAlert: 80, telegramChatId: 42 } },
      "agent-optimizer": { enabled: true, config: { cliPath: "/opt/optimizer" } },
    },
  },
}
"#;

struct Home(Scratch);

impl Home {
    fn with(config: &str) -> Self {
        let home = Self(Scratch::new());
        home.0.write(home.path("openclaw.json"), config);
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.home.join(".openclaw").join(name)
    }

    fn text(&self) -> String {
        fs::read_to_string(self.path("openclaw.json")).unwrap()
    }

    fn config(&self) -> Value {
        Document::parse(self.text(), Format::Json5).unwrap().value()
    }

    fn run(&self, command: &str, flags: &[&str]) -> String {
        let Ran {
            code,
            stdout,
            stderr,
        } = self.0.aq(&[&[command, "openclaw"], flags].concat());
        assert_eq!(code, 0, "{stdout}{stderr}");
        stdout + &stderr
    }

    fn edit(&self, old: &str, new: &str) {
        assert!(self.text().contains(old), "{}", self.text());
        self.0.write(
            self.path("openclaw.json"),
            self.text().replacen(old, new, 1),
        );
    }

    /// The status and the message of one of doctor's checks.
    fn check(&self, name: &str) -> String {
        let checks = self.0.aq(&["doctor", "openclaw", "--json"]).json()["checks"].take();
        let check = checks
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["name"] == name)
            .unwrap();
        format!("{} {} {}", check["status"], check["message"], check["fix"]).replace('"', "")
    }
}

#[test]
fn install_takes_over_from_the_old_plugins_and_uninstall_gives_every_byte_back() {
    let home = Home::with(WITH_PREDECESSORS);
    let said = home.run("install", &[]);
    for words in [
        "Backup",
        "billed to OpenClaw's account for local/own",
        "live preview",
        "approvers",
        "optimizer_scan",
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
    let (text, config) = (home.text(), home.config());
    assert!(text.contains("// the model that I pay for") && text.contains("/* for now */"));
    let (entries, tools) = (&config["plugins"]["entries"], &config["tools"]);
    for old in ["autoquality-claw", "compact-review", "agent-optimizer"] {
        assert_eq!(entries[old]["enabled"], false);
    }
    assert_eq!(
        entries["aq"]["config"],
        json!({
        "aqPath": fs::canonicalize(env!("CARGO_BIN_EXE_aq")).unwrap(), "gatekeeperModel": "claude-haiku-4-5",
        "defaultFixerModel": "big", "maxIterations": 6, "minScoreToAlert": 80, "telegramChatId": 42,
        })
    );
    let grant = json!({"allowModelOverride": true, "allowedModels": ["anthropic/claude-haiku-4-5", "local/big"]});
    assert_eq!(
        [&entries["aq"]["llm"], &entries["aq"]["subagent"]],
        [&grant; 2]
    );
    assert_eq!(
        config["plugins"]["allow"],
        json!(["telegram", "autoquality-claw", "aq"])
    );
    assert_eq!(
        (&tools["deny"], tools["alsoAllow"].as_array().unwrap().len()),
        (&json!(["optimizer_scan"]), 8)
    );

    assert!(!home.run("install", &[]).contains("Backup"));
    assert_eq!(home.text(), text);
    home.run("uninstall", &[]);
    assert_eq!(home.text(), WITH_PREDECESSORS);
    assert!(!home.path("extensions").exists());
}

#[test]
fn no_allow_list_is_made_and_one_for_tools_is_extended() {
    let home = Home::with("{ plugins: { allow: [] }, tools: { allow: ['read'] } }\n");
    home.run("install", &["--only", "review"]);
    let config = home.config();
    assert_eq!(config["plugins"]["allow"], json!([]));
    assert_eq!(config["tools"], json!({"allow": ["read", "autoreview"]}));
    assert_eq!(config["plugins"]["entries"]["aq"]["hooks"], Value::Null);
}

#[test]
fn only_takes_back_what_the_other_guards_needed() {
    let home = Home::with(WITH_PREDECESSORS);
    home.run("install", &[]);
    let all = home.config();
    assert!(
        !home
            .run("install", &["--only", "compaction"])
            .contains("billed")
    );
    let config = home.config();
    let entries = &config["plugins"]["entries"];
    assert_eq!(entries["aq"]["config"]["guards"], json!(["compaction"]));
    assert_eq!(
        [
            &entries["autoquality-claw"]["enabled"],
            &entries["compact-review"]["enabled"]
        ],
        [true, false]
    );
    assert_eq!(entries["aq"]["llm"], Value::Null);
    assert_eq!(
        config["tools"]["alsoAllow"],
        json!(["autoreview", "compact_audit", "compact_recall"])
    );

    home.run("install", &[]);
    assert_eq!(home.config()["plugins"], all["plugins"]);
}

#[test]
fn what_the_user_changed_since_outlives_a_reinstall_and_an_uninstall() {
    let home = Home::with(WITH_PREDECESSORS);
    home.run("install", &[]);
    home.edit("\"minScoreToAlert\": 80", "\"minScoreToAlert\": 55");
    home.edit("\"telegram\", \"autoquality-claw\",", "");
    home.run("install", &[]);
    assert!(home.run("uninstall", &[]).contains("still there"));
    assert_eq!(
        home.config()["plugins"]["allow"],
        json!(["aq"]),
        "an empty list would let every plugin in"
    );
    assert_eq!(
        home.config()["plugins"]["entries"]["aq"],
        json!({"config": {"minScoreToAlert": 55}})
    );
}

#[test]
fn a_sandbox_gets_the_helper_with_no_bind_and_no_dangerous_switch() {
    let home =
        Home::with("{ agents: { entries: { main: {}, guest: { sandbox: { mode: 'all' } } } } }\n");
    let helper = home.path("extensions/aq/skills/aq/bin/aq");
    home.run("install", &[]);
    assert!(
        home.0
            .command(&helper)
            .arg("--version")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(!home.text().contains("dangerously"));
    let config = home.config();
    assert_eq!(
        config["tools"]["sandbox"],
        json!({"tools": {"alsoAllow": ["autoreview"]}})
    );
    assert_eq!(
        config["plugins"]["entries"]["aq"]["llm"],
        json!({"allowAgentIdOverride": true})
    );
    home.run("uninstall", &[]);
    assert!(!helper.exists());
}

#[test]
fn doctor_calls_no_guard_live_that_it_could_not_ask_about() {
    let home = Home::with("{}\n");
    home.run("install", &["--only", "loop,gate"]);
    assert!(home.check("plugin").starts_with("pass"));
    assert!(
        home.check("loop")
            .starts_with("not-checked openclaw is not on PATH")
    );
    assert!(home.check("compaction").starts_with("not-installed off"));

    home.0
        .program("openclaw", "echo 'OpenClaw 2026.5.17 (abc1234)'");
    assert_eq!(
        home.check("gate"),
        "fail OpenClaw 2026.5.17 is too old: the plugin needs 2026.9.6 or later run `openclaw update`"
    );
}

#[test]
fn doctor_names_what_has_drifted_since_the_install() {
    let home = Home::with("{}\n");
    home.run("install", &[]);
    home.edit("\"aqPath\"", "\"model\": \"local/new\", \"aqPath\"");
    assert!(
        home.check("plugin")
            .contains("plugins.entries.aq.llm.allowedModels")
    );
    home.0.write(home.path("extensions/aq/reply.js"), "");
    assert!(
        home.check("plugin")
            .contains("reply.js is missing, or not this aq's")
    );
    home.run("install", &[]);
    assert!(home.check("plugin").starts_with("pass"));
}
