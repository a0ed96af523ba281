//! What aq writes and assumes, held against the hosts themselves.

#[path = "../cli/gate/keyboard.rs"]
mod keyboard;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use crate::harness::{Host, Model, Reply, modules};

fn model() -> Model {
    Model::start(Reply::stock)
}

/// Applies the boldest plan, and gives the envelope.
fn fix_all(host: &Host) -> Value {
    let plan = host
        .aq(&["gate", "plan", "--profile", "aggressive", "--json"])
        .json();
    let id = plan["data"]["planId"].as_str().unwrap();
    keyboard::typing("yes\n", host.aq_command(&["gate", "apply", id, "--json"])).json()
}

/// The status and message of one of `aq doctor`'s checks.
fn diagnosis(host: &Host, name: &str) -> String {
    let checks = host.aq(&["doctor", "--json"]).json()["checks"].take();
    let check = checks
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .unwrap();
    format!(
        "{} {}",
        check["status"].as_str().unwrap(),
        check["message"].as_str().unwrap()
    )
}

#[test]
fn openclaw_accepts_every_fix_through_a_link_and_an_include() {
    let host = Host::openclaw(&model());
    let fixture = include_str!("../../../../fixtures/configs/openclaw.json5");
    let text = fixture.replace(
        r#"{ mdns: { mode: "full" } }"#,
        r#"{ $include: "./discovery.json5" }"#,
    );
    let files = [
        ("dotfiles/claw.json5", &*text),
        (
            ".openclaw/discovery.json5",
            "{ mdns: { mode: 'full' } } // mine",
        ),
    ];
    let paths = files.map(|(name, text)| host.write(host.home.join(name), text));
    fs::remove_file(host.config_path()).unwrap();
    std::os::unix::fs::symlink(&paths[0], host.config_path()).unwrap();

    let applied = fix_all(&host);
    let verification = &applied["data"]["verification"];
    assert_eq!(
        [&verification["by"], &verification["issuesAfter"]],
        [&json!("openclaw config validate"), &json!(0)],
        "{applied:#}"
    );
    assert_eq!(
        host.run("openclaw", &["config", "validate", "--json"], "")
            .json()["valid"],
        true
    );
    assert_eq!(
        fs::read_to_string(&paths[1]).unwrap(),
        "{ mdns: {} } // mine"
    );
    assert_eq!(
        keyboard::typing("yes\n", host.aq_command(&["gate", "rollback"])).code,
        0
    );
    assert_eq!(
        paths.map(|path| fs::read_to_string(path).unwrap()),
        files.map(|(_, text)| text)
    );
}

#[test]
fn no_skill_that_ships_with_openclaw_fails_the_scan() {
    let skills = modules("openclaw").join("openclaw/skills");
    assert_eq!(
        fs::read_dir(&skills)
            .unwrap()
            .filter(|entry| entry.as_ref().unwrap().path().is_dir())
            .count(),
        51
    );
    let ran = Host::without_agent().aq(&["gate", "scan", skills.to_str().unwrap(), "--json"]);
    assert!(
        ran.code == 0 && ran.json()["data"]["summary"]["files"] == 77,
        "{ran:#?}"
    );
}

/// The plain schemas among which `schema` offers a choice.
fn variants(schema: &Value) -> Vec<&Value> {
    match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        Some(choices) => choices.iter().flat_map(variants).collect(),
        None => vec![schema],
    }
}

/// The line that the outline must have for the object at `path`.
fn outline(schema: &Value, path: &str) -> String {
    let objects =
        path.split('.')
            .filter(|key| !key.is_empty())
            .fold(vec![schema], |schemas, key| {
                let inner = schemas.into_iter().map(|outer| {
                    if key == "*" {
                        &outer["additionalProperties"]
                    } else {
                        &outer["properties"][key]
                    }
                });
                inner
                    .flat_map(variants)
                    .filter(|inner| inner["type"] == "object")
                    .collect()
            });
    let mut keys = BTreeMap::<&str, BTreeSet<String>>::new();
    for (key, schema) in objects
        .iter()
        .filter_map(|object| object["properties"].as_object())
        .flatten()
    {
        keys.entry(key)
            .or_default()
            .extend(variants(schema).into_iter().flat_map(|variant| {
                let words = variant["enum"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .chain([&variant["const"]])
                    .filter_map(Value::as_str);
                let words: Vec<String> = words.map(str::to_owned).collect();
                if !words.is_empty() && !words.concat().contains([' ', '/']) {
                    return words;
                }
                let types = variant["type"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .chain([&variant["type"]]);
                let form = |kind| match kind {
                    "array" => "#l".to_owned(),
                    "integer" => "#n".to_owned(),
                    "null" => "#0".to_owned(),
                    kind => format!("#{}", &kind[..1]),
                };
                types.filter_map(Value::as_str).map(form).collect()
            }));
    }
    keys.into_iter()
        .fold(path.to_owned(), |line, (key, forms)| {
            format!("{line} {key}={}", Vec::from_iter(forms).join("|"))
        })
}

#[test]
fn the_outline_of_openclaws_schema_is_true() {
    let schema = Host::openclaw(&model())
        .run("openclaw", &["config", "schema"], "")
        .json();
    let lines = include_str!("../../../optimizer-gate/src/audit/openclaw/keys.txt").lines();
    let wrong = lines.filter_map(|line| {
        Some(outline(&schema, line.split(' ').next()?)).filter(|right| right != line)
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(
        wrong.is_empty(),
        "these lines should read:\n{}",
        wrong.join("\n")
    );
}

#[test]
fn claude_code_loads_its_fixed_settings() {
    let model = model();
    let host = Host::claude(&model);
    host.write(
        host.config_path(),
        include_str!("../../../../fixtures/configs/claude-settings.json"),
    );
    // A file that the host rejects is skipped whole, and this hook with it.
    host.configure(
        json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch loaded"}]}]}}),
    );
    assert_eq!(fix_all(&host)["ok"], true);
    host.write(
        ".claude/settings.local.json",
        r#"{"sandbox": {"enabled": false}}"#,
    );
    let ran = host.turn("Hello.");
    assert!(
        ran.code == 0 && host.project.join("loaded").exists(),
        "{ran:#?}"
    );
}

#[test]
fn codex_loads_its_fixed_config() {
    let model = model();
    let host = Host::codex(&model);
    let own = fs::read_to_string(host.config_path()).unwrap();
    let (keys, tables) = include_str!("../../../../fixtures/configs/codex.toml")
        .split_once("\n\n")
        .unwrap();
    host.write(host.config_path(), format!("{keys}\n{own}\n{tables}"));
    assert_eq!(
        fix_all(&host)["data"]["applied"].as_array().unwrap().len(),
        7
    );
    let ran = host.turn("Hello.");
    assert!(
        ran.code == 0 && ran.stdout.contains("turn.completed"),
        "{ran:#?}"
    );
}

#[test]
fn doctor_sees_whether_codex_would_run_the_hooks() {
    let host = Host::codex(&model());
    host.commit();
    assert_eq!(host.aq(&["install", "codex"]).code, 0);
    assert_eq!(
        diagnosis(&host, "trust"),
        "fail Codex loads 0 of aq's 8 hooks"
    );
    host.edit_toml(
        ["projects", host.project.to_str().unwrap(), "trust_level"],
        "trusted",
    );
    assert_eq!(
        diagnosis(&host, "trust"),
        "fail 8 of aq's 8 hooks are untrusted, and Codex skips them"
    );
    host.trust_hooks();
    assert_eq!(host.aq(&["install", "codex", "--only", "gate"]).code, 0);
    assert_eq!(
        diagnosis(&host, "trust"),
        "pass Codex trusts and runs all 8 hooks"
    );
    let server = host
        .run("codex", &["mcp", "get", "aq", "--json"], "")
        .json();
    assert_eq!(
        [&server["enabled"], &server["transport"]["args"]],
        [&json!(true), &json!(["mcp"])]
    );
    let config = fs::read_to_string(host.config_path()).unwrap();
    host.write(
        host.config_path(),
        config.replacen("trusted_hash", "enabled = false\ntrusted_hash", 1),
    );
    assert_eq!(
        diagnosis(&host, "trust"),
        "fail 1 of aq's 8 hooks are disabled"
    );
}

#[test]
fn doctor_sees_whether_claude_code_would_load_the_hooks() {
    let model = model();
    let host = Host::claude(&model);
    assert_eq!(
        host.aq(&[
            "install",
            "claude-code",
            "--scope",
            "user",
            "--only",
            "gate"
        ])
        .code,
        0
    );
    for (keys, is_loaded) in [
        (
            json!({"hooks": {"Unheard": []}, "permissions": {"allow": ["Bash("]}}),
            true,
        ),
        (json!({"cleanupPeriodDays": "x"}), false),
    ] {
        host.configure(keys);
        let ran = host.turn_with("Hello.", &["--include-hook-events"]);
        assert_eq!(
            ran.stdout.contains(r#""hook_event":"UserPromptSubmit""#),
            is_loaded,
            "{ran:#?}"
        );
        assert_eq!(diagnosis(&host, "loaded").starts_with("pass"), is_loaded);
    }
}

#[test]
fn an_install_from_a_second_work_tree_is_where_the_hosts_look() {
    let model = model();
    for mut host in [Host::codex(&model), Host::claude(&model)] {
        host.commit();
        let is_codex = host.name() == "codex";
        if is_codex {
            host.edit_toml(
                ["projects", host.project.to_str().unwrap(), "trust_level"],
                "trusted",
            );
        }
        assert_eq!(
            host.run("git", &["worktree", "add", "--quiet", "../side"], "")
                .code,
            0
        );
        host.project = host.root.join("side");
        assert_eq!(
            host.aq(&["install", if is_codex { "codex" } else { "claude-code" }])
                .code,
            0
        );
        let listed = host.run(host.name(), &["mcp", "get", "aq"], "");
        assert!(
            listed.code == 0 && listed.stdout.contains("bin/aq"),
            "{listed:#?}"
        );
        if is_codex {
            assert!(diagnosis(&host, "trust").contains("8 hooks are untrusted"));
        } else {
            let ran = host.turn_with("Hello.", &["--include-hook-events"]);
            assert!(
                ran.stdout.contains(r#""hook_event":"UserPromptSubmit""#),
                "{ran:#?}"
            );
        }
    }
}

fn audit_finds(host: &Host, slug: &str, check: &str) -> bool {
    let audit = host.aq(&["gate", "audit", "--host", slug, "--json"]).json();
    audit["data"]["results"]
        .as_array()
        .unwrap()
        .iter()
        .any(|finding| finding["check"] == check)
}

#[test]
fn the_audit_calls_a_matcher_dead_just_when_claude_code_does_not_fire_it() {
    let matchers = [
        "Bash",
        "Edit, Bash",
        "^Ba",
        "Bash(.*)",
        "bash",
        "Bash(true:*)",
        "Bash(*)",
        "Shell",
        "Bash.*true",
    ];
    let mut steps = vec![Reply::shell("true")].into_iter();
    let model = Model::start(move |request| steps.next().unwrap_or_else(|| Reply::stock(request)));
    let host = Host::claude(&model);
    let group = |index: usize| json!({"matcher": matchers[index], "hooks": [{"type": "command", "command": format!("touch fired-{index}")}]});
    let set_hooks = |groups: Vec<Value>| {
        host.write(
            ".claude/settings.json",
            json!({"hooks": {"PreToolUse": groups}}).to_string(),
        )
    };
    set_hooks((0..matchers.len()).map(group).collect());
    assert_eq!(host.turn("Run it.").code, 0);
    for (index, matcher) in matchers.iter().enumerate() {
        set_hooks(vec![group(index)]);
        let has_fired = host.project.join(format!("fired-{index}")).exists();
        assert_eq!(
            audit_finds(&host, "claude-code", "cc-hooks-dead"),
            !has_fired,
            "{matcher}"
        );
    }
}

#[test]
fn the_audit_calls_a_config_invalid_just_when_codex_refuses_it() {
    let model = model();
    let host = Host::codex(&model);
    for config in [
        "mcp_servers.a.tools.open.approval_mode = 'approve'",
        "mcp_servers.a = { command = 'a', url = 'http://localhost' }",
        "mcp_servers.a = { url = 'http://localhost', args = [] }",
        "mcp_servers.a = { url = 'http://localhost', bearer_token = 'a' }",
        "mcp_servers.a = { command = 'a', note = 'mine' }",
        "model_providers.a = { name = 'a', wire_api = 'chat' }",
        "model_providers.a.base_url = 'http://localhost'",
        "model_providers.openai.name = 'a'",
        "model_provider = 'gone'",
        "model_provider = 'ollama'",
        "features.model = 'a'",
        "model_context_window = '1'",
        "hooks.Stop = [{ hooks = [{ command = 'a' }] }]",
        "tui.notify = ['a']",
    ] {
        host.write(host.config_path(), config);
        let is_refused = host.run("codex", &["features", "list"], "").code != 0;
        assert_eq!(
            audit_finds(&host, "codex", "config-invalid"),
            is_refused,
            "{config}"
        );
    }
}
