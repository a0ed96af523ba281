use std::os::unix::fs::symlink;

use optimizer_gate::{ErrorKind, Finding, Host, Status, Target};

use crate::home::{CONFIG, Home};

fn found(home: &Home, check: &str) -> Vec<Finding> {
    home.audit()
        .results
        .into_iter()
        .filter(|finding| finding.check == check)
        .collect()
}

#[test]
fn a_finding_names_the_file_and_line_that_hold_the_value() {
    let home = Home::openclaw("// mine\n{\n  agents: { $include: './parts/agents.json5' },\n}");
    home.write(
        ".openclaw/parts/agents.json5",
        "{ defaults: { $include: ['one.json5', 'two.json5'] } }",
    );
    home.write(
        ".openclaw/parts/one.json5",
        "{ heartbeat: { every: '1h' } }",
    );
    home.write(
        ".openclaw/parts/two.json5",
        "{\r\n  heartbeat: {\r\n    every: '5m',\r\n  },\r\n}",
    );
    let [finding] = &found(&home, "heartbeat-frequent")[..] else {
        panic!()
    };
    assert_eq!(
        (&finding.file, finding.line),
        (&home.at(".openclaw/parts/two.json5"), 3)
    );
    assert_eq!(
        finding.message,
        "`agents.defaults.heartbeat.every` is \"5m\""
    );
    assert!(
        !finding.machine_fixable && finding.fix.contains("merged from several files"),
        "{finding:?}"
    );
}

#[test]
fn agents_that_inherit_one_value_are_one_finding_and_an_override_is_its_own() {
    let home = Home::openclaw(
        "{ agents: { defaults: { thinkingDefault: 'max' },
           entries: { a: {}, b: {}, c: { thinkingDefault: 'low' }, d: { thinkingDefault: 'ultra' } } } }",
    );
    let paths: Vec<String> = found(&home, "thinking-max")
        .into_iter()
        .map(|finding| finding.path)
        .collect();
    assert_eq!(
        paths,
        [
            "agents.defaults.thinkingDefault",
            "agents.entries.d.thinkingDefault"
        ]
    );
}

#[test]
fn an_id_stays_when_its_line_moves_and_the_worst_come_first() {
    let home =
        Home::openclaw("{ logging: { level: 'debug' }, gateway: { auth: { mode: 'none' } } }");
    let before = home.audit();
    assert_eq!(
        (before.results[0].check, before.envelope().exit_code),
        ("auth-none", 1)
    );
    assert!(before.results.is_sorted_by_key(|finding| finding.status));
    home.write(CONFIG, format!("\n\n{}", home.read(CONFIG)));
    let ids = |results: Vec<Finding>| {
        results
            .into_iter()
            .map(|finding| finding.id)
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(home.audit().results), ids(before.results));
}

#[test]
fn each_way_to_break_an_include_is_named_and_nothing_counts_as_passed() {
    for (include, cause) in [
        ("gone.json5", "does not exist"),
        ("openclaw.json", "includes itself"),
        ("../outside.json5", "lies outside"),
        ("link.json5", "lies outside"),
        ("cut.json5", "does not parse"),
        ("large.json5", "larger than 2 MB"),
        ("0.json5", "nested too deep"),
    ] {
        let home = Home::openclaw(&format!("{{ cron: {{ $include: '{include}' }} }}"));
        home.write("outside.json5", "{}");
        symlink("../outside.json5", home.at(".openclaw/link.json5")).unwrap();
        home.write(".openclaw/cut.json5", "{ a:");
        home.write(
            ".openclaw/large.json5",
            format!("{{}}{}", " ".repeat(2 << 20)),
        );
        (0..11).for_each(|n| {
            home.write(
                format!(".openclaw/{n}.json5"),
                format!("{{ $include: '{}.json5' }}", n + 1),
            );
        });
        let report = home.audit();
        assert!(
            found(&home, "include-broken")[0].message.contains(cause),
            "{include}: {report:#?}"
        );
        assert_eq!((report.summary.pass, report.not_checked.len()), (0, 1));
    }
}

#[test]
fn includes_that_multiply_are_refused_quickly() {
    let home = Home::openclaw("{ cron: { $include: '0.json5' } }");
    for n in 0..9 {
        let names = vec![format!("'{}.json5'", n + 1); 20].join(",");
        home.write(
            format!(".openclaw/{n}.json5"),
            format!("{{ $include: [{names}] }}"),
        );
    }
    home.write(".openclaw/9.json5", "{}");
    assert!(home.audit().not_checked[0].contains("limit of 1,000 includes"));
}

#[test]
fn a_file_that_cannot_be_parsed_fails_with_its_cause_and_line() {
    let utf16: Vec<u8> = "\u{feff}{}"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let deep = "{a:".repeat(20_000);
    for (text, line, cause) in [
        (&b"{\n  my-key: 1 }"[..], 2, "needs quotes"),
        (b"", 1, "no value"),
        (b"[]", 1, "must hold an object"),
        (&utf16, 1, "UTF-16"),
        (deep.as_bytes(), 1, "nest"),
    ] {
        let home = Home::openclaw("");
        home.write(CONFIG, text);
        let [finding] = &home.audit().results[..] else {
            panic!()
        };
        assert_eq!(
            (finding.check, finding.status, finding.line),
            ("config-invalid", Status::Fail, line)
        );
        assert!(finding.message.contains(cause), "{}", finding.message);
    }
}

#[test]
fn what_is_no_file_is_not_checked() {
    let home = Home::openclaw("{}");
    let kind = |name: &str| {
        home.gate()
            .audit(&home.target().with_config(home.at(name)))
            .unwrap_err()
            .kind()
    };
    std::fs::File::create(home.at("huge"))
        .unwrap()
        .set_len(17 << 20)
        .unwrap();
    assert_eq!(
        ["gone", "project", "huge"].map(kind),
        [
            ErrorKind::ConfigNotFound,
            ErrorKind::Unreadable,
            ErrorKind::Unreadable
        ]
    );
}

#[test]
fn keys_are_removed_only_for_a_release_that_is_known_to_reject_them() {
    let home = Home::openclaw("{ logging: { redactSensitive: 'tools' } }");
    let verdict = || {
        found(&home, "retired-key")
            .pop()
            .map(|finding| (finding.status, finding.machine_fixable))
    };
    assert_eq!(verdict(), Some((Status::Fail, false)));
    home.write(
        CONFIG,
        "{ meta: { lastTouchedVersion: '2026.2.3' }, logging: { redactSensitive: 'tools' } }",
    );
    assert_eq!(verdict(), Some((Status::Info, false)));
    home.install_openclaw("2026.9.6", "exit 1");
    assert_eq!(verdict(), Some((Status::Fail, true)));
}

#[test]
fn claude_codes_files_are_judged_together_from_any_folder_of_the_repository() {
    let home = Home::new(Host::ClaudeCode, "");
    home.write("project/.git/HEAD", "");
    home.write("project/.git/worktrees/side/commondir", "../..\n");
    home.write(
        "side/.git",
        format!(
            "gitdir: {}\n",
            home.at("project/.git/worktrees/side").display()
        ),
    );
    home.write(
        "project/.claude/settings.local.json",
        r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#,
    );
    for folder in ["project", "project/src", "side/src"] {
        let report = home
            .gate()
            .audit(&Target::new(Host::ClaudeCode, home.at(folder)))
            .unwrap();
        assert_eq!(
            (
                report.results[0].check,
                report.summary.fail,
                report.summary.files
            ),
            ("cc-bypass", 1, 2),
            "{folder}"
        );
    }
}

#[test]
fn a_secret_counts_only_in_a_file_that_is_shared() {
    let settings = r#"{"env": {"DEPLOY_TOKEN": "k3j5h7g9f1d2"}}"#;
    let home = Home::new(Host::ClaudeCode, settings);
    home.write("project/.claude/settings.local.json", settings);
    assert!(!home.trips("cc-mcp-secret"));
    home.write("project/.claude/settings.json", settings);
    assert_eq!(
        found(&home, "cc-mcp-secret")[0].file,
        home.at("project/.claude/settings.json")
    );
}

#[test]
fn from_a_subfolder_the_projects_files_above_it_are_audited() {
    for (host, file, text, check) in [
        (
            Host::ClaudeCode,
            ".claude/settings.json",
            r#"{"permissions": {"allow": ["Bash"]}}"#,
            "cc-allow-all-shell",
        ),
        (
            Host::ClaudeCode,
            ".mcp.json",
            r#"{"mcpServers": {"a": {"url": "x"}}}"#,
            "cc-mcp-transport",
        ),
        (
            Host::ClaudeCode,
            "a/.mcp.json",
            r#"{"mcpServers": {"a": {"url": "x"}}}"#,
            "cc-mcp-transport",
        ),
        (
            Host::Codex,
            "a/.codex/config.toml",
            "sandbox_mode = 'danger-full-access'",
            "cx-no-sandbox",
        ),
    ] {
        let (home, file) = (Home::new(host, ""), format!("project/{file}"));
        home.write("project/.git/HEAD", "");
        home.write(&file, text);
        let report = home
            .gate()
            .audit(&Target::new(host, home.at("project/a/b")))
            .unwrap();
        assert!(
            report
                .results
                .iter()
                .any(|found| found.check == check && found.file == home.at(&file)),
            "{file}"
        );
    }
}

#[test]
fn a_rule_at_the_top_excuses_nothing_in_a_subfolder_where_claude_code_does_not_read_it() {
    let home = Home::new(Host::ClaudeCode, "");
    home.write("project/.git/HEAD", "");
    home.write(
        "project/.claude/settings.json",
        r#"{"permissions": {"deny": ["Read(**/.env)"]}}"#,
    );
    home.write("project/a/.claude/settings.json", "{}");
    home.write("project/a/.env", "");
    let report = home
        .gate()
        .audit(&Target::new(Host::ClaudeCode, home.at("project/a")))
        .unwrap();
    assert!(
        report
            .results
            .iter()
            .any(|found| found.check == "cc-secrets-readable"),
        "{report:#?}"
    );
}

#[test]
fn a_secret_among_a_servers_arguments_is_found_and_a_name_or_a_variable_is_not() {
    let args = r#"["--api-key", "k3j5h7g9f1d2s4a6", "postgres://u:tr0ub4dor@db/app", "--token=q8w0e1r2t3y4u5i6",
        "--api-key", "${KEY}", "--key", "name", "--private-key", "./id.pem", "--token", "YOUR_TOKEN_HERE", "postgres://db/app"]"#;
    let claude = Home::new(Host::ClaudeCode, "");
    claude.write(
        "project/.mcp.json",
        format!(r#"{{"mcpServers": {{"a": {{"args": {args}}}}}}}"#),
    );
    let codex = Home::new(Host::Codex, &format!("mcp_servers.a.args = {args}"));
    for results in [
        found(&claude, "cc-mcp-secret"),
        found(&codex, "cx-secret-inline"),
    ] {
        let places: Vec<&str> = results
            .iter()
            .map(|found| found.path.split_once(".a.").unwrap().1)
            .collect();
        assert_eq!(places, ["args.1", "args.2", "args.3"]);
    }
}

#[test]
fn a_value_of_the_wrong_type_is_reported() {
    for (host, text, message) in [
        (
            Host::ClaudeCode,
            r#"{"permissions": {"deny": "Bash(rm:*)"}}"#,
            "`permissions.deny` must be a list",
        ),
        (
            Host::ClaudeCode,
            r#"{"hooks": {"Stop": "x"}}"#,
            "`hooks.Stop` must be a list",
        ),
        (
            Host::ClaudeCode,
            r#"{"hooks": {"Stop": [{"command": "x"}]}}"#,
            "`hooks.Stop.0` has no list `hooks`",
        ),
        (
            Host::ClaudeCode,
            r#"{"sandbox": {"enabled": "true"}}"#,
            "`sandbox.enabled` must be true or false",
        ),
        (
            Host::Codex,
            "mcp_servers.a.args = 'x'",
            "`mcp_servers.a.args` must be a list",
        ),
    ] {
        let report = Home::new(host, text).audit();
        assert!(
            report.results.iter().any(|found| found.message == message),
            "{report:#?}"
        );
    }
}

#[test]
fn a_text_in_memory_is_audited_like_the_file() {
    let home = Home::openclaw("{}");
    let report = home
        .gate()
        .audit_text(&home.target(), "{ browser: { noSandbox: true } }")
        .unwrap();
    assert!(
        report
            .results
            .iter()
            .any(|finding| finding.check == "browser-no-sandbox")
    );
    assert_eq!(home.read(CONFIG), "{}");
}

#[test]
fn the_files_beside_the_settings_are_audited_and_bind_no_plan() {
    let home = Home::new(Host::ClaudeCode, r#"{"fastMode": true}"#);
    let server = r#"{"mcpServers": {"a": {"command": "a", "env": {"API_TOKEN": "k3j5h7g9f1d2"}}}}"#;
    home.write(
        ".claude.json",
        format!(r#"{{"permissions": {{}}, "projects": {{"/p": {server}}}}}"#),
    );
    home.write("project/.claude/mcp.json", server);
    home.write(
        "project/.claude/settings.json",
        r#"{"permissions": {"defaultMode": "auto"}}"#,
    );
    let messages = |check| {
        found(&home, check)
            .into_iter()
            .map(|finding| finding.message)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        messages("cc-mcp-secret"),
        ["`projects./p.mcpServers.a.env.API_TOKEN` holds the secret itself"]
    );
    assert_eq!(messages("cc-setting-ignored").len(), 3);
    home.write("project/.mcp.json", r#"{"a": {"command": "a"}}"#);
    assert!(home.trips("config-invalid"));
    let request = home.request("cc-token-cost").unwrap();
    home.write(".claude.json", "{}");
    home.allow(request).unwrap();

    let codex = Home::new(Host::Codex, "mcp_servers.a.command = 'a'");
    codex.write(
        ".codex/hooks.json",
        r#"{"hooks": {"PreToolUse": [{"matcher": "bash", "hooks": []}]}}"#,
    );
    codex.write(
        "project/.codex/config.toml",
        "notify = ['a']\nmcp_servers.a.enabled = false",
    );
    assert!(
        codex.trips("cx-hooks-dead")
            && codex.trips("cx-setting-ignored")
            && !codex.trips("config-invalid")
    );
}
