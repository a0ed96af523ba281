//! How programs are started. A script under an agent's name shows what that agent would be able to do; the
//! agents themselves are in aq's host tests.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use aq_core::model::{Answer, Model, ModelError, Usage};
use aq_core::os::Env;
use autoreview_exchange::engine::{Agent, Cli, Command, Isolation, Launcher, SetupError};
use serde_json::{Value, json};

use super::request;

/// A home directory that holds a repository, as it usually does.
struct Machine {
    _dir: tempfile::TempDir,
    home: PathBuf,
    repository: PathBuf,
    env: Env,
}

impl Machine {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let home = dir.path().canonicalize().unwrap();
        for folder in ["project/bin", "bin", "tmp", "out", ".claude", ".codex"] {
            fs::create_dir_all(home.join(folder)).unwrap();
        }
        fs::write(home.join("project/code.txt"), "private code").unwrap();
        let path = format!("{0}/project/bin:{0}/bin:/usr/bin:/bin", home.display());
        let env = Env::default()
            .with("HOME", &home)
            .with("TMPDIR", home.join("tmp"))
            .with("PATH", path);
        Self {
            _dir: dir,
            repository: home.join("project"),
            home,
            env,
        }
    }

    fn launcher(&self) -> Launcher {
        Launcher::new(self.env.clone(), Duration::from_secs(60)).outside(&self.repository)
    }

    fn script(&self, path: &str, script: &str) {
        // A child writes it: a file that this process holds open while another test forks cannot be run.
        let write = "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\" && chmod +x \"$0\"";
        let mut shell = std::process::Command::new("/bin/sh");
        assert!(
            shell
                .args(["-c", write])
                .arg(self.home.join(path))
                .arg(script)
                .status()
                .unwrap()
                .success()
        );
    }

    fn command(&self, line: &str) -> Result<Command, SetupError> {
        Command::new(&["/bin/sh", "-c", line].map(String::from), self.launcher())
    }

    /// What `probe` prints when it runs in Claude Code's place, and the isolation that is reported.
    async fn probe(&self, probe: &str) -> (String, Option<Isolation>) {
        let script = format!("({probe}) > ~/out/seen 2>/dev/null\necho '{{\"is_error\": false}}'");
        self.script("bin/claude", &script);
        let agent = Agent::new(Cli::Claude, self.launcher()).unwrap();
        agent.complete(&request("The change.")).await.unwrap();
        (self.seen(), agent.isolation())
    }

    fn seen(&self) -> String {
        fs::read_to_string(self.home.join("out/seen")).unwrap_or_default()
    }

    async fn answer_of(&self, cli: Cli, script: &str) -> Result<Answer, ModelError> {
        let queries = "case $1 in debug) exec echo '{\"models\": []}';; mcp) exec echo '[]';; esac";
        self.script(&format!("bin/{cli}"), &format!("{queries}\n{script}"));
        Agent::new(cli, self.launcher())
            .unwrap()
            .complete(&request(""))
            .await
    }
}

fn kernel_has_landlock() -> bool {
    #[cfg(all(feature = "landlock", target_os = "linux"))]
    {
        use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict
            .handle_access(AccessFs::ReadFile)
            .and_then(Ruleset::create)
            .is_ok()
    }
    #[cfg(not(all(feature = "landlock", target_os = "linux")))]
    false
}

#[tokio::test]
async fn a_command_gets_the_request_on_one_line_and_may_report_its_usage() {
    let machine = Machine::new();
    let line =
        r#"head -n 1 > ~/out/seen; echo '{"usage": {"input_tokens": 5, "output_tokens": 3}}'"#;
    let answer = machine
        .command(line)
        .unwrap()
        .complete(&request("a\nb"))
        .await
        .unwrap();
    assert_eq!(answer.usage, Usage::call(5, 3));
    let expected = json!({
        "version": 1, "schema_name": "review", "schema": {"type": "object"}, "system": "Be brief.",
        "prompt": "a\nb", "model": "first", "thinking": "high",
    });
    assert_eq!(
        serde_json::from_str::<Value>(&machine.seen()).unwrap(),
        expected
    );
}

#[tokio::test]
async fn a_command_runs_marked_in_an_empty_private_folder_that_is_then_removed() {
    let machine = Machine::new();
    let command = machine
        .command("ls -A; echo $AQ_NESTED; ls -ld .. | cut -c 1-10; touch litter")
        .unwrap();
    assert_eq!(
        command.complete(&request("")).await.unwrap().text,
        "1\ndrwx------\n"
    );
    assert_eq!(fs::read_dir(machine.home.join("tmp")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_failing_command_is_quoted_without_its_key_and_its_output_is_no_answer() {
    let mut machine = Machine::new();
    machine.env = machine.env.with("MODEL_KEY", "plain-words-for-a-key");
    let command = machine
        .command("echo '{}'; echo \"$MODEL_KEY has expired\" >&2; exit 7")
        .unwrap();
    let Err(ModelError::Exited {
        code: Some(7),
        message,
        ..
    }) = command.complete(&request("")).await
    else {
        panic!()
    };
    assert!(
        message.ends_with("has expired") && !message.contains("plain-words"),
        "{message}"
    );
}

#[tokio::test]
async fn a_command_that_hangs_or_never_stops_printing_is_ended() {
    let machine = Machine::new();
    let hasty = Launcher::new(machine.env.clone(), Duration::from_millis(50));
    let hanging = Command::new(&["sleep", "600"].map(String::from), hasty).unwrap();
    assert_eq!(
        hanging.complete(&request("")).await,
        Err(ModelError::Timeout(0))
    );
    let error = machine
        .command("yes")
        .unwrap()
        .complete(&request(""))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("printed more than"), "{error}");
}

#[test]
fn nothing_that_lies_in_the_repository_is_an_engine() {
    let machine = Machine::new();
    machine.script("project/bin/reviewer", "");
    machine.script("project/my reviewer", "");
    symlink(
        machine.repository.join("bin/reviewer"),
        machine.home.join("bin/linked-reviewer"),
    )
    .unwrap();
    let inside = machine
        .repository
        .join("bin/reviewer")
        .display()
        .to_string();
    let spaced = format!("sh '{}/my reviewer'", machine.repository.display());
    for command in [
        &["reviewer"][..],
        &["linked-reviewer"],
        &[&inside],
        &["~/project/bin/reviewer"],
        &["sh", "-e", &inside],
        &["sh", "-c", "true;$HOME/project/bin/reviewer"],
        &["sh", "-c", &spaced],
    ] {
        let words: Vec<_> = command.iter().map(|&word| word.to_owned()).collect();
        let error = Command::new(&words, machine.launcher()).unwrap_err();
        assert!(
            matches!(error, SetupError::InsideRepository(_)),
            "{command:?}: {error}"
        );
    }
    assert!(matches!(
        Command::new(&["bin/reviewer".into()], machine.launcher()),
        Err(SetupError::NotFound(_))
    ));
}

#[tokio::test]
async fn the_repository_shadows_neither_an_agent_nor_what_the_agent_runs() {
    let machine = Machine::new();
    machine.script("project/bin/claude", "exit 1");
    machine.script("project/bin/node", "echo inside");
    machine.script("bin/node", "echo outside");
    assert_eq!(machine.probe("node").await.0, "outside\n");
    assert_eq!(
        machine
            .command("node")
            .unwrap()
            .complete(&request(""))
            .await
            .unwrap()
            .text,
        "outside\n"
    );
}

#[tokio::test]
async fn an_agent_gets_its_own_variables_and_those_that_its_config_names() {
    let mut machine = Machine::new();
    fs::write(
        machine.home.join(".claude/settings.json"),
        r#"{"apiKeyHelper": "echo $TEAM_LOGIN"}"#,
    )
    .unwrap();
    for name in [
        "ANTHROPIC_API_KEY",
        "TEAM_LOGIN",
        "OPENAI_API_KEY",
        "GITHUB_TOKEN",
        "CLAUDE_PROJECT_DIR",
        "NODE_OPTIONS",
    ] {
        machine.env = machine.env.with(name, "probe");
    }
    let (seen, _) = machine.probe("env | grep -e =probe -e ^AQ_ | sort").await;
    assert_eq!(
        seen,
        "ANTHROPIC_API_KEY=probe\nAQ_NESTED=1\nTEAM_LOGIN=probe\n"
    );
}

#[tokio::test]
async fn a_key_helper_gets_the_variables_of_its_script_and_of_secret_stores() {
    let mut machine = Machine::new();
    machine.script("bin/get-key", "vault read $TEAM_PATH");
    for name in ["TEAM_PATH", "VAULT_ADDR", "GITHUB_TOKEN"] {
        machine.env = machine.env.with(name, "probe");
    }
    let probe = "env | grep =probe | sort";
    assert_eq!(machine.probe(probe).await.0, "");
    for helper in ["~/bin/get-key", "get-key --team", "sh $HOME/bin/get-key"] {
        let settings = json!({"apiKeyHelper": helper}).to_string();
        fs::write(machine.home.join(".claude/settings.json"), settings).unwrap();
        let (seen, _) = machine.probe(probe).await;
        assert_eq!(seen, "TEAM_PATH=probe\nVAULT_ADDR=probe\n", "{helper}");
    }
}

#[tokio::test]
async fn the_tokens_of_an_agent_that_fails_are_counted() {
    let result = json!({"is_error": true, "result": "No.", "usage": {"input_tokens": 9, "output_tokens": 4}});
    let script = format!("echo '{result}'; exit 1");
    let error = Machine::new()
        .answer_of(Cli::Claude, &script)
        .await
        .unwrap_err();
    assert_eq!(error.usage(), Usage::call(9, 4));
}

#[tokio::test]
async fn an_agent_gets_the_prompt_on_stdin_alone() {
    let machine = Machine::new();
    machine.script(
        "bin/claude",
        "(cat; echo \"$@\") > ~/out/seen; echo '{\"is_error\": false}'",
    );
    Agent::new(Cli::Claude, machine.launcher())
        .unwrap()
        .complete(&request("The change."))
        .await
        .unwrap();
    let seen = machine.seen();
    assert!(
        seen.starts_with("The change.--print") && seen.matches("The change.").count() == 1,
        "{seen}"
    );
    assert!(!seen.contains("Be brief."), "{seen}");
}

#[tokio::test]
async fn the_isolation_that_is_reported_is_the_one_that_held() {
    let machine = Machine::new();
    symlink(&machine.repository, machine.home.join("shortcut")).unwrap();
    let probe = "cat ~/project/code.txt ~/shortcut/code.txt; ls ~/project; \
                 (: > ~/project/new.txt) && echo made; rm ~/project/code.txt && echo removed; true";
    match machine.probe(probe).await {
        (seen, isolation) if kernel_has_landlock() => {
            assert_eq!((&*seen, isolation), ("", Some(Isolation::Landlock)));
            // Only the child was restricted.
            assert_eq!(
                fs::read_to_string(machine.repository.join("code.txt")).unwrap(),
                "private code"
            );
        }
        (seen, isolation) => {
            assert!(seen.contains("private code") && isolation == Some(Isolation::Folder));
        }
    }
}

#[tokio::test]
async fn a_confined_agent_can_read_lock_and_renew_its_login() {
    let mut machine = Machine::new();
    fs::write(machine.home.join(".claude.json"), "account\n").unwrap();
    let renew = "cat ~/.claude.json && mkdir ~/.claude.lock && echo new > ~/.claude/next && \
                 mv ~/.claude/next ~/.claude/login && rmdir ~/.claude.lock && cat ~/.claude/login";
    assert_eq!(machine.probe(renew).await.0, "account\nnew\n");

    // The same where the repository is the home directory, which leaves the program to be put elsewhere.
    let elsewhere = Machine::new();
    elsewhere.script(
        "bin/claude",
        &format!("{renew} && echo '{{\"is_error\": false}}'").replace("cat ", "cat >/dev/null "),
    );
    machine.env = machine.env.with(
        "PATH",
        format!("{}/bin:/usr/bin:/bin", elsewhere.home.display()),
    );
    machine.repository = machine.home.clone();
    Agent::new(Cli::Claude, machine.launcher())
        .unwrap()
        .complete(&request(""))
        .await
        .unwrap();
}

#[tokio::test]
async fn an_agent_is_not_believed_against_its_exit_code_its_last_event_or_its_use_of_a_tool() {
    let machine = Machine::new();
    let said = r#"{"type": "item.completed", "item": {"type": "agent_message", "text": "{}"}}"#;
    let ran = r#"{"type": "item.completed", "item": {"type": "command_execution"}}"#;
    let (completed, failed) = (
        r#"{"type": "turn.completed"}"#,
        r#"{"type": "turn.failed", "error": {"message": "Lost."}}"#,
    );
    let print = |lines: &[&str]| {
        lines
            .iter()
            .map(|line| format!("echo '{line}'\n"))
            .collect::<String>()
    };
    assert_eq!(
        machine
            .answer_of(Cli::Codex, &print(&[said, completed]))
            .await
            .unwrap()
            .text,
        "{}"
    );
    for (cli, script, expected) in [
        (Cli::Codex, print(&[said]), "codex gave no answer"),
        (Cli::Codex, print(&[said, completed, failed]), "Lost."),
        (
            Cli::Codex,
            print(&[said, completed]) + "exit 3",
            "codex exited with 3",
        ),
        (Cli::Codex, print(&[ran, said, completed]), "kept a tool"),
        (
            Cli::Claude,
            print(&[r#"{"is_error": true, "subtype": "success", "result": "Log in."}"#]),
            "Log in.",
        ),
        (Cli::Claude, print(&["{}"]), "claude gave no answer"),
        (
            Cli::Openclaw,
            print(&[r#"{"ok": true, "final": "{}", "toolSummary": {"calls": 1}}"#]),
            "kept a tool",
        ),
    ] {
        let error = machine
            .answer_of(cli, &script)
            .await
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{script}: {error}");
    }
}

#[test]
fn an_agents_fingerprint_follows_its_endpoint_and_config_but_not_its_key() {
    let machine = Machine::new();
    machine.script("bin/codex", "");
    let fingerprint = |name, value| {
        let launcher = Launcher::new(machine.env.clone().with(name, value), Duration::ZERO);
        Agent::new(Cli::Codex, launcher)
            .unwrap()
            .fingerprint()
            .to_owned()
    };
    let first = fingerprint("CODEX_API_KEY", "one");
    assert_eq!(fingerprint("CODEX_API_KEY", "two"), first);
    assert_ne!(fingerprint("OPENAI_BASE_URL", "http://127.0.0.1:1"), first);
    fs::write(
        machine.home.join(".codex/config.toml"),
        "model = \"second\"",
    )
    .unwrap();
    assert_ne!(fingerprint("CODEX_API_KEY", "one"), first);
}
