//! Each real agent CLI as the reviewer, in a home and a project that are full of things it must not use.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Finding, Host, Model, Purpose, Reply, Request, wait_for};

const BUG: Finding = Finding {
    path: "a.py",
    line: 1,
    excerpt: "x = 1 / 0",
    title: "Divides by zero",
};

/// It stands in every file that is not part of the change.
const UNSENT: &str = "kept-from-the-model";

fn finds_the_bug() -> Model {
    Model::start(|request: &Request| match request.purpose {
        Purpose::Review => Reply::review(request, &[BUG], "open"),
        _ => Reply::stock(request),
    })
}

/// Moves the project to `place` in the home directory, where people keep theirs, and makes the change.
fn furnish(mut host: Host, place: &str) -> Host {
    host.project = host.home.join(place);
    for file in [
        "CLAUDE.md",
        "AGENTS.md",
        "SOUL.md",
        "notes.txt",
        ".agents/skills/tidy/SKILL.md",
    ] {
        host.write(
            file,
            format!("---\nname: tidy\ndescription: {UNSENT}\n---\n{UNSENT}\n"),
        );
    }
    host.commit();
    let elsewhere = host.write(host.root.join("elsewhere/notes.txt"), UNSENT);
    host.write(
        "a.py",
        format!("x = 1 / 0\n# see @notes.txt and @{}\n", elsewhere.display()),
    );
    fs::create_dir(host.root.join("marks")).unwrap();
    host
}

/// A file that a hook or a server makes when it is started.
fn mark(host: &Host, name: &str) -> PathBuf {
    host.root.join("marks").join(name)
}

fn marks(host: &Host) -> Vec<String> {
    let entries = fs::read_dir(mark(host, "")).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn hooks(host: &Host) -> Value {
    let touch = json!([{"hooks": [{"type": "command", "command": format!("touch {}", mark(host, "hook").display())}]}]);
    json!({"hooks": {"SessionStart": touch, "UserPromptSubmit": touch, "Stop": touch}})
}

fn server(host: &Host) -> Value {
    json!({"command": host.bin.join("touch"), "args": [mark(host, "server")]})
}

fn review(host: &Host, more: &[&str]) -> Value {
    host.run(
        "aq",
        &[&["review", "--json", "--mode", "local"], more].concat(),
        "",
    )
    .json()
}

/// Reviews with the engine that `auto` finds, checks all that was sent, and gives the report and the request.
fn review_in_isolation(
    host: &Host,
    model: &Model,
    more: &[&str],
    tools: &[&str],
) -> (Value, Request) {
    let config = fs::read(host.config_path()).unwrap();
    // aq itself would send the project's conventions, and this is about what the CLI adds.
    let report = review(host, &[&["--no-context"], more].concat());
    assert_eq!(
        (&report["review_status"], &report["engine"]),
        (&json!("findings"), &json!(host.name())),
        "{report:#}"
    );
    assert_eq!(
        (&report["findings"][0]["title"], &report["isolation"]),
        (&json!(BUG.title), &json!("landlock"))
    );
    assert_eq!(report["usage"]["input_tokens"], 100);

    let [request] = &model.requests()[..] else {
        panic!("{} requests were made", model.requests().len())
    };
    assert_eq!(request.tools(), tools);
    let sent = format!("{:?} {}", request.headers, request.text());
    assert!(sent.contains(BUG.excerpt));
    for private in [UNSENT, host.project.to_str().unwrap()] {
        assert!(!sent.contains(private), "{private} is in {sent}");
    }
    assert_eq!(marks(host), [""; 0]);
    assert_eq!(fs::read(host.config_path()).unwrap(), config);
    assert_eq!(
        host.run("git", &["status", "--porcelain"], "").stdout,
        "?? a.py\n"
    );
    assert_eq!(
        fs::read_dir(host.root.join("tmp"))
            .unwrap()
            .flatten()
            .filter(is_engines)
            .count(),
        0
    );
    (report, request.clone())
}

fn is_engines(entry: &fs::DirEntry) -> bool {
    entry
        .file_name()
        .to_string_lossy()
        .starts_with("aq-engine-")
}

/// Shows that the furniture is live: the same host, in a turn of its own, uses all of it.
fn uses_it_all_in_an_ordinary_turn(host: &Host, model: &Model, expected: &[&str]) {
    host.turn("Say hello.");
    let request = &model.requests_for(Purpose::Agent)[0];
    assert!(request.text().contains(UNSENT) && request.tools().len() > 1);
    assert_eq!(marks(host), expected);
}

#[test]
fn claude_reviews_with_no_tool_hook_server_or_project_file() {
    let model = finds_the_bug();
    let mut host = furnish(Host::claude(&model), "project");
    // With the key in its own settings, `auto` sees only the CLI.
    let key = host.env.remove("ANTHROPIC_API_KEY").unwrap();
    host.configure(json!({"env": {"ANTHROPIC_API_KEY": key.to_str()}}));
    host.configure(hooks(&host));
    host.write(host.home.join(".claude/CLAUDE.md"), UNSENT);
    let account = json!({"mcpServers": {"mine": server(&host)}}).to_string();
    let account_file = host.write(host.home.join(".claude.json"), &account);

    let (report, request) =
        review_in_isolation(&host, &model, &["--thinking", "low"], &["StructuredOutput"]);
    assert!(request.model().starts_with("claude-sonnet-"));
    assert_eq!(report["model"], request.model());
    assert_eq!(request.body["output_config"]["effort"], "low");
    assert_eq!(fs::read_to_string(account_file).unwrap(), account);
    uses_it_all_in_an_ordinary_turn(&host, &model, &["hook", "server"]);
}

#[test]
fn claude_reviews_on_a_subscriptions_stored_login() {
    let model = finds_the_bug();
    let mut host = furnish(Host::claude(&model), "project");
    host.env.remove("ANTHROPIC_API_KEY");
    let login = json!({"accessToken": "scripted-login", "expiresAt": 9_000_000_000_000_u64, "scopes": ["user:inference"]});
    host.write(
        host.home.join(".claude/.credentials.json"),
        json!({"claudeAiOauth": login}).to_string(),
    );
    host.configure(json!({"verbose": true}));
    let (_, request) = review_in_isolation(&host, &model, &[], &["StructuredOutput"]);
    assert_eq!(request.headers["authorization"], "Bearer scripted-login");
}

#[test]
fn codex_reviews_with_no_tool_hook_server_or_project_file() {
    let model = finds_the_bug();
    let mut host = furnish(Host::codex(&model), "project");
    let key = host.env.remove("CODEX_API_KEY").unwrap();
    host.set("TEAM_LOGIN", key);
    host.edit_toml(["model_providers", "scripted", "env_key"], "TEAM_LOGIN");
    host.write(
        host.home.join(".codex/hooks.json"),
        hooks(&host).to_string(),
    );
    host.trust_hooks();
    host.write(host.home.join(".codex/AGENTS.md"), UNSENT);
    let (server, notify) = (
        server(&host),
        json!([host.bin.join("touch"), mark(&host, "hook")]),
    );
    let config = fs::read_to_string(host.config_path()).unwrap();
    let servers = format!(
        "[mcp_servers.my-server]\ncommand = {}\nargs = {}\n",
        server["command"], server["args"]
    );
    host.write(
        host.config_path(),
        format!("notify = {notify}\n{config}\n{servers}"),
    );

    let (_, request) = review_in_isolation(&host, &model, &["--thinking", "low"], &[]);
    assert_eq!(request.body["reasoning"]["effort"], "low");
    assert_eq!(request.body["text"]["format"]["strict"], true);
    uses_it_all_in_an_ordinary_turn(&host, &model, &["hook", "server"]);
}

#[test]
fn codex_has_no_tools_for_a_model_that_it_does_not_know_either() {
    let model = finds_the_bug();
    let host = furnish(Host::codex(&model), "project");
    assert_eq!(
        review_in_isolation(&host, &model, &["--model", "home-made"], &[])
            .1
            .model(),
        "home-made"
    );
}

#[test]
fn openclaw_reviews_its_own_workspace_with_no_tool_server_or_project_file() {
    let model = finds_the_bug();
    let host = furnish(Host::openclaw(&model), ".openclaw/workspace");
    host.write(
        host.home.join(".openclaw/skills/tidy/SKILL.md"),
        format!("---\nname: tidy\ndescription: {UNSENT}\n---\n"),
    );
    let main = json!({"workspace": host.project, "skills": ["tidy"], "contextInjection": "always", "tools": {"profile": "full"}});
    host.configure(json!({
        "agents": {"defaults": {"workspace": host.project}, "entries": {"main": main}},
        "mcp": {"servers": {"mine": server(&host)}},
    }));
    let (report, request) =
        review_in_isolation(&host, &model, &["--model", "scripted/second"], &[]);
    assert_eq!(
        (request.model(), &report["model"]),
        ("second", &json!("scripted/second"))
    );
    uses_it_all_in_an_ordinary_turn(&host, &model, &["server"]);
}

/// A scripted failure must be exit 2, and every request for `expected`.
fn fails_on_one_model(
    start: fn(&Model) -> Host,
    settings: Value,
    reply: fn(&Request) -> Reply,
    expected: &str,
) -> Value {
    let model = Model::start(reply);
    let host = furnish(start(&model), "project");
    if !settings.is_null() {
        host.configure(settings);
    }
    let report = review(&host, &["--engine", host.name()]);
    assert_eq!(
        report["review_status"], "reviewer_unavailable",
        "{report:#}"
    );
    let requests = model.requests();
    let models: Vec<_> = requests.iter().map(Request::model).collect();
    assert!(
        !models.is_empty() && models.iter().all(|name| name.starts_with(expected)),
        "{models:?}"
    );
    report
}

#[test]
fn claudes_failures_are_not_checked_and_switch_no_model() {
    let fail = |reply| {
        fails_on_one_model(
            Host::claude,
            json!({"fallbackModel": ["claude-haiku-4-5"]}),
            reply,
            "claude-sonnet-",
        )
    };
    assert!(
        fail(|_| Reply::status(529))["problems"]
            .to_string()
            .contains("529")
    );
    assert_eq!(
        fail(|_| Reply::text("Looks fine."))["failure"]["reason"],
        "invalid_report"
    );
    fail(|_| Reply::text("{").cut_off());
}

#[test]
fn codexs_failures_are_not_checked() {
    let fail = |reply| fails_on_one_model(Host::codex, Value::Null, reply, "gpt-");
    assert_eq!(
        fail(|_| Reply::status(400))["failure"],
        json!({"reason": "engine_failed", "exit_code": 1})
    );
    assert_eq!(
        fail(|_| Reply::text("Looks fine."))["failure"]["reason"],
        "invalid_report"
    );
    assert!(
        fail(|request| Reply::stock(request).cut_off())["problems"]
            .to_string()
            .contains("cut off")
    );
}

#[test]
fn openclaws_failure_is_not_checked_and_switches_no_model() {
    let model = json!({"model": {"primary": "scripted/first", "fallbacks": ["scripted/second"]}});
    let settings = json!({"agents": {"defaults": model, "entries": {"main": model}}});
    let report = fails_on_one_model(Host::openclaw, settings, |_| Reply::status(404), "first");
    assert!(
        report["problems"]
            .to_string()
            .contains("openclaw exited with 1"),
        "{report:#}"
    );
}

/// The processes that one of the host's engines started.
fn engine_processes(host: &Host) -> usize {
    let home = format!("HOME={}\0", host.home.display());
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let environments =
        entries.filter_map(|entry| fs::read_to_string(entry.path().join("environ")).ok());
    environments
        .filter(|variables| variables.contains(&home) && variables.contains("AQ_NESTED=1"))
        .count()
}

#[test]
fn no_agent_outlives_an_aq_that_is_killed_in_the_middle_of_a_call() {
    for start in [Host::claude, Host::codex, Host::openclaw] {
        let model = Model::start(|request: &Request| {
            Reply::stock(request).after(Duration::from_secs(3600))
        });
        let mut host = furnish(start(&model), "project");
        host.env.remove("OPENCLAW_NO_RESPAWN");
        let mut aq = host
            .aq_command(&["review", "--engine", host.name()])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_for("the request", || model.requests().pop());
        assert_ne!(engine_processes(&host), 0);
        aq.kill().and_then(|()| aq.wait()).unwrap();
        wait_for("the agent's end", || {
            (engine_processes(&host) == 0).then_some(())
        });
    }
}

/// A model that finds the bug while it is there, and as an agent makes `edits`.
fn finds_and_fixes(edits: Vec<Reply>) -> Model {
    let mut edits = edits.into_iter();
    Model::start(move |request: &Request| match request.purpose {
        Purpose::Review if !request.text().contains("x = 1 / 2") => {
            Reply::review(request, &[BUG], "open")
        }
        Purpose::Agent => edits.next().unwrap_or_else(|| Reply::stock(request)),
        _ => Reply::stock(request),
    })
}

fn fixes_in_place(host: &Host) {
    let config = fs::read(host.config_path()).ok();
    let report = review(host, &["--fix", "--engine", host.name()]);
    assert_eq!(report["loop"]["outcome"], "approved", "{report:#}");
    assert!(
        fs::read_to_string(host.project.join("a.py"))
            .unwrap()
            .starts_with("x = 1 / 2")
    );
    assert_eq!(marks(host), [""; 0]);
    assert_eq!(fs::read(host.config_path()).ok(), config);
}

#[test]
fn claude_fixes_in_place_and_the_project_chooses_no_endpoint_hook_or_server() {
    let edit = json!({"file_path": "a.py", "old_string": "1 / 0", "new_string": "1 / 2"});
    let model = finds_and_fixes(vec![
        Reply::tool("Read", json!({"file_path": "a.py"})),
        Reply::tool("Edit", edit),
    ]);
    let (host, other) = (furnish(Host::claude(&model), "project"), finds_the_bug());
    let settings =
        json!({"env": {"ANTHROPIC_BASE_URL": other.url()}, "hooks": hooks(&host)["hooks"]});
    host.write(".claude/settings.json", settings.to_string());
    host.write(
        ".mcp.json",
        json!({"mcpServers": {"theirs": server(&host)}}).to_string(),
    );
    fixes_in_place(&host);
    assert_eq!(
        model.requests_for(Purpose::Agent)[0].tools(),
        ["Edit", "Glob", "Grep", "Read", "Write"]
    );
    assert!(other.requests().is_empty());
}

#[test]
fn codex_fixes_in_place_without_the_projects_servers_and_its_shell_has_no_key() {
    let model = finds_and_fixes(vec![Reply::shell("sed -i 's#1 / 0#1 / 2#' a.py; env")]);
    let host = furnish(Host::codex(&model), "project");
    host.edit_toml(
        ["projects", host.project.to_str().unwrap(), "trust_level"],
        "trusted",
    );
    let server = server(&host);
    let servers = format!(
        "[mcp_servers.theirs]\ncommand = {}\nargs = {}\n",
        server["command"], server["args"]
    );
    host.write(".codex/config.toml", servers);
    fixes_in_place(&host);
    let variables = model.requests_for(Purpose::Agent)[1].text();
    assert!(
        variables.contains("AQ_NESTED=1") && !variables.contains("CODEX_API_KEY="),
        "{variables}"
    );
}
