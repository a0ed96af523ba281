//! What the owner sees before a yes, and what the agent gets back.

use std::fs;

use serde_json::{Value, json};

use super::gateway::{call, gateway};
use crate::harness::{Host, Model, Purpose, Reply};

#[test]
fn fifteen_changes_and_their_rollback_are_all_shown_before_the_yes() {
    let gateway = gateway();
    let server = json!({"url": "https://localhost:1", "sslVerify": false, "enabled": false});
    let servers: Value = (0..15)
        .map(|n| (format!("server{n}"), server.clone()))
        .collect();
    gateway.host.configure(json!({"mcp": {"servers": servers}}));
    let config = || fs::read_to_string(gateway.host.config_path()).unwrap();
    let before = config();
    let plan = gateway
        .host
        .aq(&[
            "gate",
            "plan",
            "--host",
            "openclaw",
            "--profile",
            "aggressive",
            "--json",
        ])
        .json()["data"]
        .take();
    let proposals = plan["proposals"].as_array().unwrap().iter();
    let ids: Vec<&Value> = proposals
        .filter(|proposal| proposal["check"] == "mcp-tls-off")
        .map(|proposal| &proposal["id"])
        .collect();

    let apply = call(
        "optimizer_apply",
        json!({"planId": plan["planId"], "only": ids}),
    );
    let shown = gateway.turn_with_question(apply, Some("allow-once"), "It is applied.");
    assert!(
        (0..15)
            .all(|n| shown.contains(&format!("mcp.servers.server{n}.sslVerify: false → (none)"))),
        "{shown}"
    );
    assert!(!config().contains("sslVerify"));

    fs::write(
        gateway.host.config_path(),
        config().replacen("localhost:1", "localhost:2", 1),
    )
    .unwrap();
    let shown = gateway.turn_with_question(
        call("optimizer_rollback", json!({})),
        Some("allow-once"),
        "It is restored.",
    );
    assert!(
        (0..15)
            .all(|n| shown.contains(&format!("mcp.servers.server{n}.sslVerify: (none) → false"))),
        "{shown}"
    );
    assert!(
        shown.contains(r#""https://localhost:2" → "https://localhost:1" (undoes a later edit)"#),
        "{shown}"
    );
    assert_eq!(config(), before);
    assert!(
        gateway
            .telegram
            .inbox(gateway.user)
            .iter()
            .all(|text| !text.contains("sslVerify"))
    );
}

#[test]
fn a_shell_edit_of_the_settings_asks_and_a_scripts_is_told() {
    let gateway = gateway();
    let settings = gateway.host.write(
        gateway.host.home.join(".codex/config.toml"),
        "web_search = 'cached'\n",
    );
    let command = "echo 'web_search = \"live\"' > ~/.codex/config.toml";
    let shown = gateway.turn_with_question(Reply::shell(command), Some("deny"), "It was denied.");
    assert!(shown.contains("web_search = \"live\""), "{shown}");
    assert_eq!(
        fs::read_to_string(&settings).unwrap(),
        "web_search = 'cached'\n"
    );
    gateway.turn_with_question(Reply::shell(command), Some("allow-once"), "It was allowed.");
    assert_eq!(
        fs::read_to_string(&settings).unwrap(),
        "web_search = \"live\"\n",
        "{}",
        gateway.last_result()
    );

    gateway
        .host
        .write("setup.sh", command.replace("live", "disabled"));
    gateway.host.commit();
    let reply = gateway.turn(
        "Set it up.",
        [Reply::shell("bash setup.sh")],
        "It is set up.",
    );
    assert!(
        reply
            .replace("&quot;", "\"")
            .contains(r#"without a yes (web_search: "live" → "disabled")"#),
        "{reply}"
    );
}

#[test]
fn a_large_report_arrives_whole_in_code_mode() {
    let program = "const { exitCode, report } = await autoreview({ mode: 'local' }); \
        return `exit ${exitCode}, ${new Set(JSON.stringify(report).match(/\\d+\\.py/g)).size} files, ${JSON.stringify(report).length > 64000}`;";
    let mut steps = vec![Reply::tool("exec", json!({"code": program}))].into_iter();
    let model = Model::start(move |request| match request.purpose {
        Purpose::Agent => steps.next().unwrap_or_else(|| Reply::stock(request)),
        _ => Reply::stock(request),
    });
    let host = Host::openclaw(&model);
    host.configure(json!({"tools": {"codeMode": {"enabled": true, "timeoutMs": 60_000}}}));
    assert_eq!(
        host.aq(&["install", "openclaw", "--only", "review,gate"])
            .code,
        0
    );
    host.commit();
    for index in 0..400 {
        host.write(format!("{}-{index}.py", "long-name-".repeat(20)), "x = 1\n");
    }
    let ran = host.turn("Review it.");
    let result = model.requests_for(Purpose::Agent).pop().unwrap().text();
    assert!(
        result.contains("exit 0, 400 files, true"),
        "{}\n{ran:#?}",
        aq_core::text::tail(&result, 2000)
    );
}
