use std::fs;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use aq_core::os::Env;
use serde_json::{Value, json};

use super::model::CODEX_COMPACT_PROMPT;
use super::{Background, Model, free_port, seal, wait_for};
use crate::scratch::{Ran, Scratch};

/// What the hosts and their shell tools expect of a machine.
const PROGRAMS: [&str; 17] = [
    "awk", "basename", "bash", "bwrap", "chmod", "cp", "cut", "date", "dirname", "find", "id",
    "ln", "readlink", "sort", "tail", "uname", "wc",
];

const KEY: &str = "scripted-model-key";

/// A [`Scratch`] with `aq`, `node` and one host on its `PATH`.
pub(crate) struct Host {
    scratch: Scratch,
    kind: Option<Kind>,
}

#[derive(Clone, Copy)]
enum Kind {
    Claude,
    Codex,
    OpenClaw,
}

impl Host {
    pub(crate) fn without_agent() -> Self {
        let mut host = Self {
            scratch: Scratch::new(),
            kind: None,
        };
        host.link("node", seal::program("node"));
        host.link("aq", env!("CARGO_BIN_EXE_aq"));
        let machine: Env = std::env::vars_os().collect();
        for name in PROGRAMS {
            host.link(
                name,
                machine
                    .find_program(name, None)
                    .unwrap_or_else(|| panic!("{name} is missing")),
            );
        }
        host.set("SHELL", "/bin/bash").set("LANG", "C.UTF-8");
        host
    }

    pub(crate) fn claude(model: &Model) -> Self {
        let mut host = Self::with(Kind::Claude);
        host.set("ANTHROPIC_BASE_URL", model.url())
            .set("ANTHROPIC_API_KEY", KEY);
        host.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        host
    }

    pub(crate) fn codex(model: &Model) -> Self {
        let mut host = Self::with(Kind::Codex);
        host.set("CODEX_API_KEY", KEY);
        let url = model.url();
        let config = format!(
            r#"model_provider = "scripted"
openai_base_url = "{url}/v1"
compact_prompt = "{CODEX_COMPACT_PROMPT}"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
features = {{ plugins = false, daemon_auto_start = false, daemon_updates = false }}

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "CODEX_API_KEY"
"#
        );
        host.write(host.config_path(), config);
        host
    }

    pub(crate) fn openclaw(model: &Model) -> Self {
        let mut host = Self::with(Kind::OpenClaw);
        for name in ["OFFLINE", "NO_AUTO_UPDATE", "NO_RESPAWN", "DISABLE_BONJOUR"] {
            host.set(&format!("OPENCLAW_{name}"), "1");
        }
        host.set("NO_COLOR", "1");
        let entry =
            |id| json!({"id": id, "name": id, "contextWindow": 128_000, "maxTokens": 4_096});
        let provider = json!({
            "api": "openai-completions", "baseUrl": format!("{}/v1", model.url()), "apiKey": KEY,
            "models": [entry("first"), entry("second")],
        });
        let agent = json!({
            "model": {"primary": "scripted/first"}, "workspace": host.project, "skipBootstrap": true,
            "heartbeat": {"every": "0m"}, "compaction": {"memoryFlush": {"enabled": false}},
        });
        let auth = json!({"mode": "token", "token": "scratch-gateway-token"});
        host.configure(json!({
            "models": {"providers": {"scripted": provider}, "catalogRefresh": {"enabled": false}},
            "agents": {"defaults": agent},
            "gateway": {"mode": "local", "bind": "loopback", "port": free_port(), "auth": auth},
            "plugins": {"slots": {"memory": "none"}},
            "logging": {"file": host.root.join("openclaw.log")},
            "update": {"checkOnStart": false},
        }));
        host
    }

    fn with(kind: Kind) -> Self {
        let host = Self {
            kind: Some(kind),
            ..Self::without_agent()
        };
        host.link(host.name(), seal::program(host.name()));
        host
    }

    /// The host's program.
    pub(crate) fn name(&self) -> &'static str {
        match self.kind() {
            Kind::Claude => "claude",
            Kind::Codex => "codex",
            Kind::OpenClaw => "openclaw",
        }
    }

    /// The user's config file for the host.
    pub(crate) fn config_path(&self) -> PathBuf {
        self.home.join(match self.kind() {
            Kind::Claude => ".claude/settings.json",
            Kind::Codex => ".codex/config.toml",
            Kind::OpenClaw => ".openclaw/openclaw.json",
        })
    }

    /// Merges `keys` into a config that is JSON.
    pub(crate) fn configure(&self, keys: Value) {
        let saved = fs::read(self.config_path()).ok();
        let mut config = saved.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        merge(&mut config, keys);
        self.write(self.config_path(), format!("{config:#}\n"));
    }

    /// Commits all of the project, making it a repository if it is none.
    pub(crate) fn commit(&self) {
        let script = "git init -q && git add -A && \
                      git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Start";
        let ran = self.run("sh", &["-c", script], "");
        assert_eq!(ran.code, 0, "{ran:#?}");
    }

    /// Starts a program from the scratch `PATH`.
    pub(crate) fn spawn(&self, program: &str, args: &[&str]) -> Background {
        let mut command = self.command(self.bin.join(program));
        command.args(args);
        Background::start(command)
    }

    /// Runs a program from the scratch `PATH` to its end.
    pub(crate) fn run(&self, program: &str, args: &[&str], stdin: &str) -> Ran {
        let mut running = self.spawn(program, args);
        running.send(stdin);
        running.finish()
    }

    /// The first turn of a session, in which the agent may edit and use the shell.
    pub(crate) fn turn(&self, prompt: &str) -> Ran {
        self.turn_with(prompt, &[])
    }

    /// Another turn of the last session.
    pub(crate) fn next_turn(&self, prompt: &str) -> Ran {
        match self.kind() {
            Kind::Claude => self.turn_with(prompt, &["--continue"]),
            Kind::Codex => self.turn_with(prompt, &["resume", "--last"]),
            Kind::OpenClaw => self.turn(prompt),
        }
    }

    /// A turn with more arguments for the host. Claude Code and Codex print it as JSON lines.
    pub(crate) fn turn_with(&self, prompt: &str, extra: &[&str]) -> Ran {
        let (before, after): (&str, &[&str]) = match self.kind() {
            Kind::Claude => (
                "-p --verbose --output-format stream-json --allowedTools Bash --permission-mode acceptEdits",
                &[],
            ),
            Kind::Codex => (
                "exec --json --skip-git-repo-check --sandbox workspace-write",
                &["-"],
            ),
            Kind::OpenClaw => ("agent --local --agent main --json", &["--message", prompt]),
        };
        let args: Vec<&str> = before
            .split(' ')
            .chain(extra.iter().chain(after).copied())
            .collect();
        self.run(self.name(), &args, prompt)
    }

    /// Has Codex trust the project and each of its hooks, as a person would when it starts.
    pub(crate) fn trust_hooks(&self) {
        self.edit_toml(
            ["projects", self.project.to_str().unwrap(), "trust_level"],
            "trusted",
        );
        let mut server = self.spawn("codex", &["app-server"]);
        let mut call = |method: &str, params: Value| {
            server.send(&format!(
                "{}\n",
                json!({"id": method, "method": method, "params": params})
            ));
            wait_for(method, || {
                assert!(!server.has_exited(), "{}", server.output());
                let lines = server.stdout();
                let mut messages = lines
                    .lines()
                    .filter_map(|line| serde_json::from_str::<Value>(line).ok());
                messages.find(|message| message["id"] == method)
            })
        };
        call(
            "initialize",
            json!({"clientInfo": {"name": "tests", "version": "1"}}),
        );
        let listed = call("hooks/list", json!({"cwds": [self.project]}));
        for hook in listed["result"]["data"][0]["hooks"]
            .as_array()
            .unwrap_or_else(|| panic!("{listed}"))
        {
            let [key, hash] = ["key", "currentHash"].map(|field| hook[field].as_str().unwrap());
            self.edit_toml(["hooks", "state", key, "trusted_hash"], hash);
        }
    }

    /// Sets a string in Codex's config.
    pub(crate) fn edit_toml<'a>(&self, keys: impl IntoIterator<Item = &'a str>, value: &str) {
        let mut config: toml_edit::DocumentMut = fs::read_to_string(self.config_path())
            .unwrap()
            .parse()
            .unwrap();
        let slot = keys.into_iter().fold(config.as_item_mut(), |table, key| {
            &mut table.or_insert(toml_edit::table())[key]
        });
        *slot = toml_edit::value(value);
        self.write(self.config_path(), config.to_string());
    }

    fn kind(&self) -> Kind {
        self.kind.expect("this scratch has no host")
    }

    /// Puts `target` on `PATH`, unless there is a program of that name.
    fn link(&self, name: &str, target: impl AsRef<Path>) {
        if !self.bin.join(name).exists() {
            symlink(target, self.bin.join(name)).unwrap();
        }
    }
}

impl Deref for Host {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut Scratch {
        &mut self.scratch
    }
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
