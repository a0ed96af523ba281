//! How the engine and its models are chosen, and what ends a call.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::scratch::Scratch;

/// A `command` engine that finds nothing, says it spent 100 tokens, and keeps each request in `~/asked`.
pub(crate) const CONTENT: &str = r#"request=$(cat); printf '%s\n' "$request" >> "$HOME/asked"
id=$(printf '%s' "$request" | sed 's/.*pass_id: \([0-9a-f]*\).*/\1/')
echo '{"pass_id": "'$id'", "review_completion": "complete", "findings": [], "overall_correctness": "patch is correct",'
echo '"usage": {"input_tokens": 90, "output_tokens": 10}}'"#;

/// An engine that never answers, with a child that holds the FIFO `~/alive` open for as long as it lives.
pub(crate) const HANGING: &str = r#"(echo started; exec sleep 600) > "$HOME/alive" & wait"#;

/// A repository with one uncommitted edit.
pub(crate) fn edited() -> Scratch {
    let scratch = Scratch::repo(&[("a.py", "x = 1\n")]);
    scratch.write("a.py", "x = 2\n");
    scratch
}

pub(crate) fn with_command(script: &str, settings: &str) -> Scratch {
    let scratch = edited();
    scratch.program("reviewer", script);
    scratch.settings(&format!("command = [\"reviewer\"]\n{settings}"));
    scratch
}

pub(crate) fn asked(scratch: &Scratch) -> Vec<Value> {
    let lines = fs::read_to_string(scratch.home.join("asked")).unwrap_or_default();
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Runs aq until `~/alive` has a writer, interrupts it, and returns its report once that writer is gone.
pub(crate) fn interrupt(scratch: &Scratch, args: &[&str]) -> Value {
    let alive = scratch.home.join("alive");
    assert!(
        Command::new("mkfifo")
            .arg(&alive)
            .status()
            .unwrap()
            .success()
    );
    let aq = scratch
        .aq_command(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let id = aq.id().to_string();
    let mut signal = scratch.command("/bin/sh");
    let watcher = std::thread::spawn(move || {
        let mut pipe = fs::File::open(alive).unwrap();
        pipe.read_exact(&mut [0; 8]).unwrap();
        assert!(
            signal
                .args(["-c", "kill -INT $0", &id])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(pipe.read(&mut [0]).unwrap(), 0);
    });
    let deadline = Instant::now() + Duration::from_secs(120);
    while !watcher.is_finished() {
        assert!(
            Instant::now() < deadline,
            "the process never started, or outlived aq"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
    watcher.join().unwrap();
    let output = aq.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A reply in both APIs that finds nothing.
fn finds_nothing(request: &Request) -> Value {
    let body = String::from_utf8_lossy(&request.body);
    let after_label = body.rsplit("pass_id: ").next().unwrap();
    let id: String = after_label
        .chars()
        .take_while(char::is_ascii_hexdigit)
        .collect();
    let text = json!({
        "pass_id": id, "review_completion": "complete", "findings": [], "overall_correctness": "patch is correct",
    });
    json!({
        "stop_reason": "end_turn", "content": [{"type": "text", "text": text.to_string()}],
        "choices": [{"finish_reason": "stop", "message": {"content": text.to_string()}}],
    })
}

/// A server for both APIs that finds nothing.
pub(crate) async fn server() -> MockServer {
    let answer =
        |request: &Request| ResponseTemplate::new(200).set_body_json(finds_nothing(request));
    let server = MockServer::builder().start().await;
    Mock::given(any()).respond_with(answer).mount(&server).await;
    server
}

pub(crate) async fn models_asked_of(server: &MockServer) -> Vec<Value> {
    let requests = server.received_requests().await.unwrap();
    requests
        .iter()
        .map(|request| request.body_json::<Value>().unwrap()["model"].clone())
        .collect()
}

#[test]
fn with_no_engine_the_checks_still_run_and_the_report_says_how_to_set_one_up() {
    let scratch = edited();
    scratch.write("b.py", "def f():\n    # ... rest of the code unchanged\n");
    let ran = scratch.aq(&["review", "--json"]);
    assert_eq!(
        (ran.code, ran.json()["findings"].as_array().unwrap().len()),
        (2, 1),
        "{ran:#?}"
    );
    assert!(
        ran.stdout
            .contains("set ANTHROPIC_API_KEY, or OPENAI_BASE_URL"),
        "{ran:#?}"
    );
    for (engine, advice) in [
        ("anthropic", "set ANTHROPIC_API_KEY"),
        ("codex", "install codex"),
        ("command", "set `command`"),
    ] {
        let ran = scratch.aq(&["review", "--engine", engine]);
        assert!(ran.code == 2 && ran.stdout.contains(advice), "{ran:#?}");
    }
}

#[tokio::test]
async fn auto_takes_the_first_engine_that_is_set_up_and_says_who_pays() {
    let (mut scratch, server) = (edited(), server().await);
    let announced = |scratch: &Scratch, more: &[&str]| {
        let stderr = scratch.aq(&[&["review"], more].concat()).stderr;
        stderr
            .lines()
            .next()
            .unwrap()
            .replace(&server.address().to_string(), "SERVER")
    };
    for agent in ["openclaw", "codex"] {
        scratch.program(agent, "exit 1");
        assert_eq!(
            announced(&scratch, &[]),
            format!("reviewing with {agent}, billed to the account that {agent} uses")
        );
    }
    scratch.program("claude", "exit 1");
    assert!(announced(&scratch, &[]).starts_with("reviewing with claude (sonnet)"));
    scratch.set("OPENAI_BASE_URL", server.uri());
    assert_eq!(
        announced(&scratch, &[]),
        "reviewing with openai, at SERVER, with no key"
    );
    scratch
        .set("ANTHROPIC_BASE_URL", server.uri())
        .set("TEAM_LOGIN", "key");
    scratch.settings("anthropicApiKeyEnv = \"TEAM_LOGIN\"");
    assert_eq!(
        announced(&scratch, &[]),
        "reviewing with anthropic (claude-sonnet-4-6), billed to the key in TEAM_LOGIN at SERVER"
    );
    assert!(
        announced(&scratch, &["--model", "gpt-5"]).starts_with("reviewing with openai (gpt-5)")
    );
    scratch.settings("anthropicApiKeyEnv = \"TEAM_LOGIN\"\ncommand = \"exit 1\"");
    assert!(announced(&scratch, &[]).starts_with("reviewing with command"));
    assert_eq!(
        models_asked_of(&server).await,
        [json!(null), json!("claude-sonnet-4-6"), json!("gpt-5")]
    );
}

#[test]
fn an_openai_key_without_a_model_is_passed_over() {
    let mut scratch = edited();
    scratch.set("OPENAI_API_KEY", "key");
    assert!(
        scratch
            .aq(&["review", "--dry-run"])
            .stdout
            .contains("OPENAI_API_KEY is set but no model is")
    );
    scratch.program("codex", "exit 1");
    assert!(
        scratch
            .aq(&["review", "--dry-run"])
            .stdout
            .contains("codex")
    );
}

#[tokio::test]
async fn a_broken_or_failing_engine_is_never_swapped_for_another() {
    let (mut scratch, server) = (
        with_command("echo 'out of credit' >&2; exit 9", ""),
        server().await,
    );
    scratch.set("OPENAI_BASE_URL", server.uri());
    let report = scratch.aq(&["review", "--json"]).json();
    assert_eq!(report["review_status"], "reviewer_unavailable");
    assert_eq!(
        (&report["engine"], &report["failure"]["exit_code"]),
        (&json!("command"), &json!(9))
    );

    scratch.settings("command = [\"misspelt\"]");
    assert!(
        scratch
            .aq(&["review"])
            .stdout
            .contains("`misspelt` is neither")
    );
    scratch.settings("");
    scratch
        .set("ANTHROPIC_API_KEY", "key")
        .set("ANTHROPIC_BASE_URL", "no address");
    assert!(
        scratch
            .aq(&["review"])
            .stdout
            .contains("check ANTHROPIC_BASE_URL")
    );
    assert!(models_asked_of(&server).await.is_empty());
}

#[test]
fn an_agent_inside_the_repository_never_runs() {
    let mut scratch = edited();
    let planted = scratch.project.join("claude");
    fs::rename(scratch.program("claude", "touch \"$HOME/ran\""), planted).unwrap();
    let path = format!(".:{}:{}", scratch.project.display(), scratch.bin.display());
    scratch.set("PATH", path);
    for engine in ["auto", "claude"] {
        let ran = scratch.aq(&["review", "--engine", engine]);
        assert!(
            ran.code == 2 && ran.stdout.contains("lies inside the repository"),
            "{ran:#?}"
        );
    }
    assert!(!scratch.home.join("ran").exists());
}

#[test]
fn the_flag_comes_before_the_environment_and_that_before_the_file() {
    let mut scratch = with_command(CONTENT, "engine = \"offline\"\nmodel = \"from-file\"");
    assert_eq!(
        scratch.aq(&["review", "--json"]).json()["review_status"],
        "checks-only"
    );
    scratch.set("AQ_ENGINE", "command").aq(&["review"]);
    scratch.set("AQ_MODEL", "from-variable").aq(&["review"]);
    scratch.set("AQ_ENGINE", "misspelt").aq(&[
        "review",
        "--engine",
        "command",
        "--model",
        "from-flag",
    ]);
    let models: Vec<_> = asked(&scratch)
        .iter()
        .map(|request| request["model"].clone())
        .collect();
    assert_eq!(models, ["from-file", "from-variable", "from-flag"]);
    assert!(
        scratch
            .aq(&["review"])
            .stderr
            .contains("there is no engine `misspelt`")
    );
}

#[test]
fn a_forbidden_explicit_model_is_refused_before_any_call() {
    let scratch = with_command(CONTENT, "allowedModels = [\"small\"]");
    let ran = scratch.aq(&["review", "--model", "large"]);
    assert!(
        ran.code == 2
            && ran
                .stderr
                .contains("large is not in `allowedModels`; choose from small"),
        "{ran:#?}"
    );
    scratch.settings("command = [\"reviewer\"]\nallowedModels = []");
    assert!(
        scratch
            .aq(&["review"])
            .stderr
            .contains("`allowedModels` is empty")
    );
    assert!(asked(&scratch).is_empty());
}

#[tokio::test]
async fn a_forbidden_default_is_replaced_on_the_record() {
    let (mut scratch, server) = (edited(), server().await);
    scratch
        .set("ANTHROPIC_BASE_URL", server.uri())
        .set("ANTHROPIC_API_KEY", "key")
        .set("OPENAI_BASE_URL", server.uri());
    scratch.settings("allowedModels = [\"gpt-5\", \"claude-opus-5-6\"]");
    for (engine, note) in [
        (
            "anthropic",
            "the reviewer is claude-opus-5-6 instead of claude-sonnet-4-6",
        ),
        (
            "openai",
            "the reviewer is gpt-5 instead of the engine's own model",
        ),
    ] {
        let ran = scratch.aq(&["review", "--json", "--engine", engine]);
        assert!(
            ran.code == 0 && ran.json()["notes"].to_string().contains(note),
            "{ran:#?}"
        );
    }
    assert_eq!(models_asked_of(&server).await, ["claude-opus-5-6", "gpt-5"]);
}

#[tokio::test]
async fn a_thinking_level_that_the_engine_lacks_is_refused_before_any_call() {
    let (mut scratch, server) = (edited(), server().await);
    scratch
        .set("ANTHROPIC_BASE_URL", server.uri())
        .set("ANTHROPIC_API_KEY", "key");
    let ran = scratch.aq(&["review", "--thinking", "hard"]);
    assert!(
        ran.code == 2 && ran.stderr.contains("choose from low, medium, high"),
        "{ran:#?}"
    );
    assert!(models_asked_of(&server).await.is_empty());
}

#[tokio::test]
async fn one_endpoints_answers_do_not_stand_for_anothers() {
    let (mut scratch, first, second) = (edited(), server().await, server().await);
    for server in [&first, &second, &first] {
        let report = scratch
            .set("OPENAI_BASE_URL", server.uri())
            .aq(&["review", "--json"])
            .json();
        assert_eq!(
            (&report["review_status"], &report["isolation"]),
            (&json!("scoped-clean"), &json!("api"))
        );
    }
    assert_eq!(
        [
            models_asked_of(&first).await.len(),
            models_asked_of(&second).await.len()
        ],
        [1, 1]
    );
}

#[test]
fn an_edited_command_is_asked_again() {
    let scratch = with_command(CONTENT, "");
    let calls = || scratch.aq(&["review", "--json"]).json()["usage"]["calls"].clone();
    assert_eq!([calls(), calls()], [1, 0]);
    scratch.program("reviewer", &format!("# now with another model\n{CONTENT}"));
    assert_eq!(calls(), 1);
}

#[tokio::test]
async fn a_model_on_this_machine_is_not_reached_through_a_proxy() {
    let (mut scratch, model, proxy) = (edited(), server().await, server().await);
    scratch
        .set("OPENAI_BASE_URL", model.uri())
        .set("HTTP_PROXY", proxy.uri());
    assert_eq!(scratch.aq(&["review"]).code, 0);
    assert_eq!(
        [
            models_asked_of(&model).await.len(),
            models_asked_of(&proxy).await.len()
        ],
        [1, 0]
    );
}

/// [`CONTENT`], at 9,000 tokens a call.
fn costly() -> String {
    CONTENT.replace(r#""output_tokens": 10"#, r#""output_tokens": 8910"#)
}

#[test]
fn past_the_daily_cap_nothing_is_called_and_nothing_passes() {
    let scratch = with_command(&costly(), "maxTokensPerDay = 15000");
    let review = || scratch.aq(&["review", "--no-cache"]);
    assert_eq!([review().code, review().code], [0, 0]);
    let ran = review();
    assert!(
        ran.code == 2 && ran.stdout.contains("18000 tokens were spent today"),
        "{ran:#?}"
    );
    assert_eq!(asked(&scratch).len(), 2);
}

#[test]
fn the_daily_cap_holds_between_the_calls_of_one_run() {
    let scratch = with_command(
        &costly().replace("'$id'", "another"),
        "maxTokensPerDay = 9500",
    );
    let ran = scratch.aq(&["review"]);
    assert!(
        ran.code == 2 && ran.stdout.contains("9000 tokens were spent today"),
        "{ran:#?}"
    );
    assert_eq!(asked(&scratch).len(), 1, "the repair must not be tried");
}

#[test]
fn a_call_under_way_counts_against_the_cap_of_another_process_and_after_a_kill() {
    // The first call starts a second aq, and then kills its own.
    let script = format!(
        r#"cat >> "$HOME/asked"; cd "$PROJECT"; {} review > "$HOME/second"; kill -KILL $PPID"#,
        env!("CARGO_BIN_EXE_aq")
    );
    let mut scratch = with_command(&script, "maxTokensPerDay = 30000");
    let project = scratch.project.clone();
    scratch.set("PROJECT", project);
    scratch.write("a.py", "total = 1\n".repeat(4000));
    assert_eq!(scratch.aq(&["review"]).code, -1);
    let second = fs::read_to_string(scratch.home.join("second")).unwrap();
    for said in [second, scratch.aq(&["review"]).stdout] {
        assert!(said.contains("the next call needs about"), "{said}");
    }
    assert_eq!(asked(&scratch).len(), 1);
}

/// Three files, of which no two fit one request of 30,000 bytes.
fn write_three_passes(scratch: &Scratch) {
    for name in ["b.py", "c.py", "d.py"] {
        let lines = (0..600).map(|line| format!("total_{line} = add({line})\n"));
        scratch.write(name, lines.collect::<String>());
    }
}

#[test]
fn the_settings_bound_the_size_of_a_request_and_how_many_run_at_once() {
    let alone = format!("mkdir ~/busy || exit 1\n{CONTENT}\nsleep 0.1; rm -r ~/busy");
    let scratch = with_command(&alone, "maxPromptBytes = 30000\nmaxConcurrency = 1");
    write_three_passes(&scratch);
    let ran = scratch.aq(&["review"]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    assert!(asked(&scratch).len() > 1);
}

#[tokio::test]
async fn a_server_with_a_small_window_passes_nothing_and_is_not_asked_on() {
    let (mut scratch, server) = (edited(), MockServer::builder().start().await);
    let cut = |request: &Request| {
        let mut reply = finds_nothing(request);
        reply["usage"] = json!({"prompt_tokens": 1500});
        ResponseTemplate::new(200).set_body_json(reply)
    };
    Mock::given(any()).respond_with(cut).mount(&server).await;
    scratch.set("OPENAI_BASE_URL", server.uri());
    write_three_passes(&scratch);
    for _ in 0..2 {
        let ran = scratch.aq(&["review", "--max-prompt-bytes", "30000"]);
        assert!(
            ran.code == 2 && ran.stdout.contains("OLLAMA_CONTEXT_LENGTH"),
            "{ran:#?}"
        );
    }
    assert!(!scratch.home.join(".local/state/aq/answers").exists());
    let sent = server.received_requests().await.unwrap();
    let first_passes = sent
        .iter()
        .filter(|request| request.body.len() == sent[0].body.len());
    assert_eq!(first_passes.count(), 2);
}

#[tokio::test]
async fn a_default_model_that_is_gone_names_its_setting() {
    let (mut scratch, server) = (edited(), MockServer::builder().start().await);
    let gone = json!({"error": {"type": "not_found_error", "message": "model: claude-sonnet-4-6"}});
    let response = ResponseTemplate::new(404).set_body_json(gone);
    Mock::given(any())
        .respond_with(response)
        .mount(&server)
        .await;
    scratch
        .set("ANTHROPIC_BASE_URL", server.uri())
        .set("ANTHROPIC_API_KEY", "key");
    let ran = scratch.aq(&["review", "--json"]);
    assert!(
        ran.stdout.contains("set `defaultReviewerModel`"),
        "{ran:#?}"
    );
}

#[tokio::test]
async fn a_socks_proxy_is_used() {
    let (mut scratch, model) = (edited(), server().await);
    let (proxy, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), *model.address());
    scratch
        .set("OPENAI_BASE_URL", "http://models.invalid/v1")
        .set(
            "ALL_PROXY",
            format!("socks5h://{}", proxy.local_addr().unwrap()),
        );
    std::thread::spawn(move || {
        let (mut client, _) = proxy.accept()?;
        // The greeting, and then the request to connect.
        for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            assert_ne!(client.read(&mut [0; 512])?, 0);
            client.write_all(reply)?;
        }
        let mut server = TcpStream::connect(address)?;
        let (mut to_client, mut from_server) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from_server, &mut to_client));
        io::copy(&mut client, &mut server)
    });
    let ran = scratch.aq(&["review"]);
    assert_eq!(ran.code, 0, "{ran:#?}");
}

#[tokio::test]
async fn an_answer_that_is_cut_off_counts_against_the_day() {
    let (mut scratch, server) = (edited(), MockServer::builder().start().await);
    let cut = json!({"choices": [{"finish_reason": "length"}], "usage": {"prompt_tokens": 5, "completion_tokens": 9000}});
    Mock::given(any())
        .respond_with(ResponseTemplate::new(200).set_body_json(cut))
        .mount(&server)
        .await;
    scratch
        .set("OPENAI_BASE_URL", server.uri())
        .settings("maxTokensPerDay = 9000");
    assert_eq!(
        scratch.aq(&["review", "--json"]).json()["usage"]["output_tokens"],
        9000
    );
    assert!(
        scratch
            .aq(&["review"])
            .stdout
            .contains("9005 tokens were spent today")
    );
}

#[test]
fn a_deadline_is_not_checked() {
    let ran =
        with_command("sleep 600", "").aq(&["review", "--json", "--engine-timeout-seconds", "1"]);
    assert_eq!(
        (ran.code, &ran.json()["failure"]["reason"]),
        (2, &json!("timeout"))
    );
}

#[test]
fn ctrl_c_ends_the_engines_whole_group_and_removes_its_folder() {
    let scratch = with_command(HANGING, "");
    assert_eq!(
        interrupt(&scratch, &["review", "--json"])["review_status"],
        "error"
    );
    assert_eq!(fs::read_dir(scratch.root.join("tmp")).unwrap().count(), 0);
}
