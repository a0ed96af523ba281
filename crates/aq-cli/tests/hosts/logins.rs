//! Each kind of login with the real CLI: which server gets the review, with which credential and model.

use serde_json::{Value, json};

use crate::harness::{Host, Model, Purpose, Reply, Request};

/// A model whose agent edits a file in its first step, and whose reviewer finds nothing.
fn model() -> Model {
    let mut edit = Some(Reply::shell("echo 'y = 2' > b.py"));
    Model::start(move |request: &Request| match request.purpose {
        Purpose::Agent => edit.take().unwrap_or_else(|| Reply::stock(request)),
        _ => Reply::stock(request),
    })
}

fn install(host: &Host) -> String {
    host.commit();
    let is_codex = host.name() == "codex";
    let ran = host.aq(&["install", if is_codex { "codex" } else { "claude-code" }]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    if is_codex {
        host.trust_hooks();
    }
    ran.stdout
}

/// Claude Code with no login yet.
fn claude(model: &Model) -> Host {
    let mut host = Host::claude(model);
    host.env.remove("ANTHROPIC_API_KEY");
    host.set("AWS_EC2_METADATA_DISABLED", "true")
        .set("METADATA_SERVER_DETECTION", "none");
    host
}

fn store_login(host: &Host) {
    let login = json!({"accessToken": "stored", "expiresAt": 9_000_000_000_000_u64, "scopes": ["user:inference"]});
    let file = host.home.join(".claude/.credentials.json");
    host.write(file, json!({"claudeAiOauth": login}).to_string());
}

fn review(host: &Host) -> Value {
    host.commit();
    host.write("a.py", "x = 1\n");
    host.run("aq", &["review", "--json"], "").json()
}

#[track_caller]
fn the_review(model: &Model) -> Request {
    let reviews = model.requests_for(Purpose::Review);
    assert!(!reviews.is_empty(), "no review was asked for");
    reviews[0].clone()
}

fn reviewer_check(host: &Host) -> Value {
    let report = host.run("aq", &["doctor", "--json"], "").json();
    let checks = report["checks"].as_array().unwrap();
    let check = checks.iter().find(|check| check["name"] == "reviewer");
    check.unwrap_or_else(|| panic!("{report:#}")).clone()
}

#[test]
fn a_key_that_was_declined_in_claude_code_is_not_billed() {
    let key = "sk-ant-api03-made-up-for-this-test-0123456789";
    for is_in_settings in [false, true] {
        let model = model();
        let mut host = claude(&model);
        if is_in_settings {
            host.configure(json!({"env": {"ANTHROPIC_API_KEY": key}}));
        } else {
            host.set("ANTHROPIC_API_KEY", key);
        }
        store_login(&host);
        let declined = json!({"customApiKeyResponses": {"approved": [], "rejected": [&key[key.len() - 20..]]}});
        host.write(host.home.join(".claude.json"), declined.to_string());
        assert!(install(&host).contains("billed to Claude Code's stored login"));
        host.turn("Add a file.");
        let headers = the_review(&model).headers;
        assert_eq!(headers["authorization"], "Bearer stored");
        assert!(!headers.contains_key("x-api-key"));
    }
}

#[test]
fn a_projects_key_helper_is_neither_run_nor_replaced_by_the_personal_login() {
    let model = model();
    let host = claude(&model);
    store_login(&host);
    host.write(
        ".claude/settings.json",
        r#"{"apiKeyHelper": "echo work-key"}"#,
    );
    install(&host);
    let ran = host.turn("Add a file.");
    assert_eq!(
        model.requests_for(Purpose::Agent)[0].headers["x-api-key"],
        "work-key"
    );
    assert!(model.requests_for(Purpose::Review).is_empty());
    let is_told = |line: &str| line.contains("not reviewed") && line.contains("apiKeyHelper");
    assert!(ran.stdout.lines().any(is_told), "{ran:#?}");
    assert_eq!(reviewer_check(&host)["status"], "fail");
}

#[test]
fn a_projects_gateway_holds_against_the_users_settings() {
    let (personal, work) = (model(), model());
    let host = claude(&personal);
    let login = |model: &Model, token| json!({"env": {"ANTHROPIC_BASE_URL": model.url(), "ANTHROPIC_AUTH_TOKEN": token}});
    host.configure(login(&personal, "personal"));
    host.write(".claude/settings.json", login(&work, "work").to_string());
    install(&host);
    host.turn("Add a file.");
    assert_eq!(the_review(&work).headers["authorization"], "Bearer work");
    assert!(personal.requests().is_empty());
}

#[test]
fn doctor_names_the_login_that_a_hook_has_when_the_token_is_kept_from_it() {
    let model = model();
    let mut host = claude(&model);
    host.set("CLAUDE_CODE_OAUTH_TOKEN", "from-the-shell");
    assert!(install(&host).contains("Nothing can review yet"));
    assert_eq!(reviewer_check(&host)["status"], "fail");

    // The cure that doctor gives.
    host.configure(json!({"env": {"CLAUDE_CODE_OAUTH_TOKEN": "from-the-settings"}}));
    assert_eq!(reviewer_check(&host)["status"], "pass");
    host.turn("Add a file.");
    assert_eq!(
        the_review(&model).headers["authorization"],
        "Bearer from-the-settings"
    );
}

#[test]
fn doctor_fails_for_a_cli_that_is_not_logged_in() {
    let model = model();
    let mut codex = Host::codex(&model);
    codex.env.remove("CODEX_API_KEY");
    let mut builtin = Host::codex(&model);
    builtin.edit_toml(["model_provider"], "openai");
    builtin.env.remove("CODEX_API_KEY");
    for host in [claude(&model), codex, builtin] {
        install(&host);
        assert_eq!(reviewer_check(&host)["status"], "fail");
    }
}

#[test]
fn the_users_key_helper_gets_its_variables() {
    let model = model();
    let mut host = claude(&model);
    host.program("get-key", "echo $TEAM_PREFIX-$(env | sed -n 's/^Zone=//p')");
    host.set("TEAM_PREFIX", "team").set("Zone", "7");
    host.configure(json!({"apiKeyHelper": "get-key"}));
    host.write(
        host.home.join(".config/aq/config.toml"),
        "passEnv = ['Zone']",
    );
    assert_eq!(review(&host)["review_status"], "scoped-clean");
    assert_eq!(the_review(&model).headers["x-api-key"], "team-7");
}

/// Claude Code on a cloud, with a pinned deployment and a stray key for another server.
fn review_on_cloud(cloud: &str, variables: &[(&str, &str)]) -> Request {
    let (model, stray) = (model(), model());
    let mut host = claude(&stray);
    host.set("ANTHROPIC_API_KEY", "stray-key")
        .set("ANTHROPIC_DEFAULT_SONNET_MODEL", "team-sonnet")
        .set(&format!("CLAUDE_CODE_USE_{cloud}"), "1")
        .set(&format!("ANTHROPIC_{cloud}_BASE_URL"), model.url());
    for (name, value) in variables {
        host.set(name, value);
    }
    assert_eq!(review(&host)["engine"], "claude");
    assert!(stray.requests().is_empty());
    the_review(&model)
}

#[test]
fn claude_on_bedrock_uses_the_pinned_deployment() {
    let variables = [
        ("AWS_BEARER_TOKEN_BEDROCK", "aws-token"),
        ("AWS_REGION", "us-east-1"),
    ];
    let request = review_on_cloud("BEDROCK", &variables);
    assert_eq!(
        request.path,
        "/model/team-sonnet/invoke-with-response-stream"
    );
    assert_eq!(request.headers["authorization"], "Bearer aws-token");
}

#[test]
fn claude_on_vertex_uses_the_pinned_deployment() {
    let variables = [
        ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "shop"),
        ("CLOUD_ML_REGION", "global"),
    ];
    assert_eq!(
        review_on_cloud("VERTEX", &variables).path,
        "/projects/shop/locations/global/publishers/anthropic/models/team-sonnet:streamRawPredict"
    );
}

#[test]
fn claude_on_foundry_uses_the_pinned_deployment_and_the_azure_login() {
    let (model, stray) = (model(), model());
    let mut host = claude(&stray);
    // Azure's SDK asks the `az` program, which finds its login through this variable.
    let token =
        r#"{"accessToken": "%s", "expires_on": 9000000000, "expiresOn": "2255-01-01 00:00:00"}"#;
    host.program("az", &format!("printf '{token}' \"$AZURE_CONFIG_DIR\""));
    host.set("AZURE_CONFIG_DIR", "azure-login")
        // Only the logins of developer tools, and no managed identity.
        .set("AZURE_TOKEN_CREDENTIALS", "dev")
        .set("ANTHROPIC_DEFAULT_SONNET_MODEL", "team-sonnet")
        .set("CLAUDE_CODE_USE_FOUNDRY", "1")
        .set("ANTHROPIC_FOUNDRY_BASE_URL", model.url());
    let report = review(&host);
    assert_eq!(report["review_status"], "scoped-clean", "{report:#}");
    let request = the_review(&model);
    assert_eq!(request.model(), "team-sonnet");
    assert_eq!(request.headers["authorization"], "Bearer azure-login");
}

#[test]
fn a_codex_session_is_reviewed_by_its_own_provider() {
    for flags in [
        &["--profile", "desk"][..],
        &["--profile", "desk", "--ephemeral"],
        &["--profile", "moved"],
        &[
            "--model",
            "gpt-6-sol",
            "--config",
            "model_provider=local",
            "--config",
            "PROVIDER",
        ],
    ] {
        let (base, local) = (model(), model());
        let mut host = Host::codex(&base);
        host.set("DESK_KEY", "desk-key");
        let keys = format!(
            "name='Local', base_url='{}/v1', env_key='DESK_KEY'",
            local.url()
        );
        let provider = format!("model_providers.local={{{keys}}}");
        let desk = format!("model='gpt-6-sol'\nmodel_provider='local'\n{provider}");
        host.write(host.home.join(".codex/desk.config.toml"), desk);
        let moved = format!("model='gpt-6-sol'\nmodel_providers.scripted={{{keys}}}");
        host.write(host.home.join(".codex/moved.config.toml"), moved);
        install(&host);

        let flags = flags
            .iter()
            .map(|&flag| if flag == "PROVIDER" { &provider } else { flag });
        let ran = host.turn_with("Add a file.", &Vec::from_iter(flags));
        assert_eq!(ran.code, 0, "{ran:#?}");
        let log = host.aq(&["log"]).stdout;
        assert!(log.contains("approved"), "{log}{ran:#?}");
        let request = the_review(&local);
        assert_eq!(request.model(), "gpt-6-sol");
        assert_eq!(request.headers["authorization"], "Bearer desk-key");
        assert!(base.requests().is_empty());
    }
}

#[test]
fn codex_on_bedrock_keeps_its_credential_and_its_providers_model() {
    let model = model();
    let mut host = Host::codex(&model);
    host.set("AWS_BEARER_TOKEN_BEDROCK", "aws-token")
        .set("AWS_REGION", "us-east-1")
        .set("AWS_EC2_METADATA_DISABLED", "true");
    host.edit_toml(["model_provider"], "amazon-bedrock");
    let url = format!("{}/bedrock", model.url());
    host.edit_toml(["model_providers", "amazon-bedrock", "base_url"], &url);
    assert_eq!(review(&host)["review_status"], "scoped-clean");
    let request = the_review(&model);
    assert_eq!(request.path, "/bedrock/responses");
    assert_eq!(request.headers["authorization"], "Bearer aws-token");
    assert!(
        request.model().starts_with("openai.gpt-"),
        "{}",
        request.model()
    );
    assert_eq!(request.tools(), [""; 0]);
}

#[test]
fn codex_keeps_its_stored_login_without_the_users_instructions() {
    let model = model();
    let mut host = Host::codex(&model);
    host.env.remove("CODEX_API_KEY");
    host.edit_toml(["model_provider"], "openai");
    host.write(host.home.join(".codex/AGENTS.md"), "My private notes.");
    assert_eq!(
        host.run("codex", &["login", "--with-api-key"], "stored-key")
            .code,
        0
    );
    assert_eq!(review(&host)["review_status"], "scoped-clean");
    let request = the_review(&model);
    assert_eq!(request.headers["authorization"], "Bearer stored-key");
    assert!(!request.text().contains("My private notes."));
}
