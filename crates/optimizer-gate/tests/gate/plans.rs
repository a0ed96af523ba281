//! Plans, and the approval that stands between one and the config.

use optimizer_gate::{Answer, ErrorKind, Profile, Question, Risk};

use crate::home::{CONFIG, Home, Says, wait};

const MIXED: &str = "{
  tools: { allow: ['read', 'exec'], deny: ['exec'] },
  logging: { level: 'debug', redactPatterns: [] },
  channels: { telegram: { dmPolicy: 'open', allowFrom: ['*'] } },
}";

#[test]
fn each_profile_adds_to_the_last_and_only_the_boldest_can_lock_the_owner_out() {
    let home = Home::openclaw(MIXED);
    let has = |profile| {
        let plan = home.plan(profile);
        let fixes = |check| {
            plan.proposals
                .iter()
                .any(|proposal| proposal.check == check && !proposal.info)
        };
        assert_eq!(
            plan.proposals
                .iter()
                .any(|proposal| proposal.risk == Risk::High),
            profile == Profile::Aggressive
        );
        ["allow-denied", "debug-left-on", "dm-open"].map(fixes)
    };
    assert_eq!(has(Profile::Minimal), [true, false, false]);
    assert_eq!(has(Profile::Balanced), [true, true, false]);
    assert_eq!(has(Profile::Aggressive), [true, true, true]);
    assert_eq!(home.read(CONFIG), MIXED);
}

#[test]
fn a_plan_is_stale_once_any_byte_of_any_file_changes() {
    let home = Home::openclaw("{ logging: { level: 'debug' }, cron: { $include: 'cron.json5' } }");
    home.write(".openclaw/cron.json5", "{}");
    let id = home.plan(Profile::Balanced).plan_id;
    assert_eq!(home.plan(Profile::Balanced).plan_id, id);
    home.write(".openclaw/cron.json5", "{} ");
    assert_eq!(
        home.gate().prepare_apply(&id, None).unwrap_err().kind(),
        ErrorKind::Stale
    );
}

#[test]
fn a_plan_from_a_gateway_applies_in_a_terminal_with_another_environment() {
    let mut home = Home::openclaw("{}");
    let terminal = home.env.clone();
    home.write(
        "work/claw.json",
        "{ logging: { level: 'debug', redactSensitive: 'tools' } }",
    );
    home.set("OPENCLAW_CONFIG_PATH", home.at("work/claw.json"));
    let plan = home.plan(Profile::Balanced);
    home.env = terminal;
    home.install_openclaw("2026.9.6", r#"echo '{"valid": true}'"#);
    let request = home.gate().prepare_apply(&plan.plan_id, None).unwrap();
    assert_eq!(request.question().diff(), plan.diff);
    home.allow(request).unwrap();
    assert!(
        home.read("work/claw.json")
            .starts_with("{ logging: { redactSensitive: 'tools' }")
    );
}

#[test]
fn an_altered_plan_is_corrupt_and_an_id_is_no_path() {
    let home = Home::openclaw(MIXED);
    let id = home.plan(Profile::Balanced).plan_id;
    let file = format!("state/plans/{id}.json");
    let kind = |id: &str| home.gate().prepare_apply(id, None).unwrap_err().kind();
    assert_eq!(kind(&format!("../plans/{id}")), ErrorKind::PlanNotFound);
    home.write(&file, home.read(&file).replace("balanced", "aggressive"));
    assert_eq!(kind(&id), ErrorKind::PlanCorrupt);
    home.write(&file, "{");
    assert_eq!(kind(&id), ErrorKind::PlanCorrupt);
}

#[test]
fn a_selection_must_name_changes_and_gets_only_those() {
    let home = Home::openclaw(MIXED);
    let plan = home.plan(Profile::Balanced);
    let advice = plan
        .proposals
        .iter()
        .find(|proposal| proposal.info)
        .unwrap();
    for only in [
        vec![],
        vec!["p99-nothing".to_owned()],
        vec![advice.id.clone()],
    ] {
        let error = home
            .gate()
            .prepare_apply(&plan.plan_id, Some(&only))
            .unwrap_err();
        assert_eq!(
            (
                error.kind(),
                &optimizer_gate::Failure::from(&error).details["validIds"][0]
            ),
            (
                ErrorKind::BadSelection,
                &plan.proposals[0].id.clone().into()
            )
        );
    }
    home.fix("debug-left-on").unwrap();
    assert_eq!(home.read(CONFIG), MIXED.replace("level: 'debug', ", ""));
}

#[test]
fn anything_but_a_yes_changes_nothing_and_names_the_command() {
    let home = Home::openclaw(MIXED);
    for (answer, kind) in [
        (Answer::Deny, ErrorKind::ApprovalDenied),
        (Answer::Unavailable, ErrorKind::ApprovalRequired),
    ] {
        let request = home.request("dm-open").unwrap();
        let command = request.question().command.clone();
        let error = wait(request.ask(&Says(|_: &Question| answer))).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(
            command.starts_with("aq gate apply ")
                && matches!(&error, optimizer_gate::Error::NobodyToAsk { command: named } | optimizer_gate::Error::Denied { command: named } if *named == command),
            "{error}"
        );
    }
    assert_eq!(home.read(CONFIG), MIXED);
}

#[test]
fn a_yes_holds_only_for_the_bytes_that_were_shown() {
    let home = Home::openclaw(MIXED);
    let digest = |check| home.request(check).unwrap().question().digest.clone();
    let first = digest("dm-open");
    assert_eq!(digest("dm-open"), first);
    assert_ne!(digest("debug-left-on"), first);
    let edits_meanwhile = Says(|_: &Question| {
        home.write(CONFIG, format!("{MIXED}\n"));
        Answer::AllowOnce
    });
    let approval = wait(home.request("dm-open").unwrap().ask(&edits_meanwhile)).unwrap();
    assert_eq!(
        wait(home.gate().apply(approval)).unwrap_err().kind(),
        ErrorKind::Stale
    );
    assert_eq!(home.read(CONFIG), format!("{MIXED}\n"));
    assert_ne!(digest("dm-open"), first);
}

#[test]
fn the_question_fits_every_host_leads_with_the_risk_and_drives_no_terminal() {
    let home = Home::openclaw(
        "{ channels: { 'tele\\u001b[2Jgram': { dmPolicy: 'open' } }, // \u{1b}[1A\u{202e}\n}",
    );
    let request = home
        .gate()
        .prepare_apply(&home.plan(Profile::Aggressive).plan_id, None)
        .unwrap();
    let question = request.question();
    assert!(question.title.chars().count() <= 80 && question.description.chars().count() <= 512);
    assert!(
        question
            .description
            .contains("json: channels.tele\\u{1b}[2Jgram.dmPolicy: \"open\" → \"pairing\""),
        "{question:#?}"
    );
    assert!(!question.diff().contains(['\u{1b}', '\u{202e}']));
}

#[test]
fn no_secret_reaches_a_report_a_plan_a_diff_or_an_error_and_each_stays_in_the_file() {
    let config = r#"{ logging: { level: 'debug' }, // was token: "canary-comment"
  gateway: { auth: { token: "canary-token", password: '${FROM_ENV}' }, prot: 1 }, env: { SERVICE: 'canary-env', PIN_KEY: 'cnry' },
  mcp: { servers: { a: { args: ['--api-key', 'canary-flag', '--token=canary-joined'], headers: { 'X-Id': 'canary-header' },
    url: 'http://me:canary-url@example.com/?access_token=canary-query', sslVerify: false } } }, _comment: 'use canary-token',
  channels: { telegram: { botToken: "canary\u002descaped", dmPolicy: 'open' } } }"#;
    let mut home = Home::openclaw(config);
    home.set("FROM_ENV", "canary-variable");
    home.install_openclaw(
        "2026.9.6",
        r#"grep -q pairing "$OPENCLAW_CONFIG_PATH" || exec echo '{"valid": true}'
        echo '{"valid": false, "issues": [{"path": "a", "message": "got canary-token"}]}'; exit 1"#,
    );
    let plan = home.plan(Profile::Aggressive);
    let request = home.gate().prepare_apply(&plan.plan_id, None).unwrap();
    let mut shown = format!(
        "{:?} {plan:?} {request:?} {:?}",
        home.audit(),
        home.gate().scan(&home.target())
    );
    shown += &format!("{:?}", home.allow(request).unwrap_err());
    shown.extend(
        home.tree("state/plans")
            .values()
            .map(|plan| String::from_utf8_lossy(plan)),
    );
    for leak in ["canary", "cnry"] {
        assert_eq!(shown.find(leak).map(|at| &shown[at - 60..at + 30]), None);
    }
    home.fix("moved-key").unwrap();
    let after = home.read(CONFIG);
    assert_eq!(
        after.matches("canary").count(),
        config.matches("canary").count()
    );
    assert!(
        after.contains("'${FROM_ENV}'") && after.contains("'cnry'") && !after.contains("masked")
    );
    assert!(
        home.tree("state")
            .values()
            .all(|file| !String::from_utf8_lossy(file).contains("canary-variable"))
    );
}

#[test]
fn a_secret_in_a_command_or_an_address_is_masked_however_its_string_is_escaped() {
    for command in [
        r#"export STRIPE_KEY=\"canary33x\""#,
        r#"export PIN_KEY=\"cnry\""#,
        "A=1 STRIPE_KEY=canary33x make",
        r#"curl -u \"bob:canary44\" localhost"#,
        r#"sshpass -p \"canary55\" ssh"#,
        r#"sshpass -p \u0022canary\u002d55\u0022 ssh"#,
        r#"curl -H \"X-Auth: canary991\" localhost"#,
        "open https://example.com/api/mcp/s/canary0ZmFrZVNlY3JldA/mcp",
        r"open https:\/\/example.com\/s\/canary-4b1d-8c2e-5f7a9d3b6e10\/mcp",
    ] {
        let rule = format!(r#""Bash({command})""#);
        let settings = format!(
            r#"{{"fastMode": true, "docs": "https://example.com/getting-started-with-v2", "permissions": {{"allow": [{rule}], "ask": [{rule}]}}}}"#
        );
        let home = Home::new(optimizer_gate::Host::ClaudeCode, &settings);
        let (audit, plan) = (home.audit(), home.plan(Profile::Aggressive));
        assert!(
            home.trips("cc-rule-shadowed") && plan.diff.contains("getting-started-with-v2"),
            "{plan:?}"
        );
        let shown = format!("{audit:?} {plan:?}");
        assert!(
            !shown.contains("canary") && !shown.contains("cnry"),
            "{shown}"
        );
    }
}

#[test]
fn no_profile_moves_a_secret_into_a_variable() {
    let home = Home::openclaw("{ models: { providers: { a: { apiKey: 'k3j5h7g9f1d2' } } } }");
    let plan = home.plan(Profile::Aggressive);
    assert!(
        plan.proposals
            .iter()
            .find(|proposal| proposal.check == "secret-inline")
            .unwrap()
            .info
    );
    home.allow(home.gate().prepare_apply(&plan.plan_id, None).unwrap())
        .unwrap();
    assert!(home.read(CONFIG).contains("apiKey: 'k3j5h7g9f1d2'"));
}

#[test]
fn a_config_that_is_broken_repeats_a_key_or_is_marked_read_only_is_not_changed() {
    let mut home = Home::openclaw("{ logging: ");
    assert_eq!(
        home.gate()
            .plan(&home.target(), Profile::Balanced)
            .unwrap_err()
            .kind(),
        ErrorKind::Precondition
    );
    home.write(
        CONFIG,
        "{ logging: { level: 'debug' }, cron: {}, cron: {} }",
    );
    let plan = home.plan(Profile::Aggressive);
    assert!(plan.diff.is_empty() && plan.proposals.iter().all(|proposal| proposal.info));
    let error = home.gate().prepare_apply(&plan.plan_id, None).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Precondition && error.message().contains("`cron` occurs twice"),
        "{error:?}"
    );
    home.write(CONFIG, MIXED);
    home.set("OPENCLAW_NIX_MODE", "1");
    assert_eq!(
        home.request("dm-open").unwrap_err().kind(),
        ErrorKind::Precondition
    );
}

#[test]
fn what_is_past_a_plans_limits_is_left_for_the_next_one_or_for_a_person() {
    let agents: String = (0..120)
        .map(|n| format!("a{n}: {{ fastModeDefault: true }},"))
        .collect();
    let stars = "'*',".repeat(101);
    let home = Home::openclaw(&format!(
        "{{ agents: {{ entries: {{ {agents} }} }}, tools: {{ elevated: {{ allowFrom: {{ a: [{stars}] }} }} }} }}"
    ));
    let plan = home.plan(Profile::Aggressive);
    assert!(
        plan.proposals
            .iter()
            .filter(|proposal| !proposal.info)
            .count()
            == 100
            && plan.held_back >= 20
    );
    let wildcard = plan
        .proposals
        .iter()
        .find(|proposal| proposal.check == "elevated-wildcard")
        .unwrap();
    assert!(
        wildcard.info
            && wildcard
                .change
                .ends_with("by hand (it takes more than 100 edits)")
    );
}
