//! What a person sees before the yes.

use optimizer_gate::{Host, Profile, Question};

use crate::home::{CONFIG, Home};

fn lines(question: &Question) -> Vec<String> {
    question.changes.iter().map(ToString::to_string).collect()
}

fn rollback(home: &Home) -> Question {
    home.gate()
        .prepare_rollback(None, None)
        .unwrap()
        .question()
        .clone()
}

#[test]
fn a_long_plan_lists_every_change_with_the_riskiest_first_and_says_that_the_description_is_short() {
    let agents: String = (0..15)
        .map(|n| format!("a{n}: {{ heartbeat: {{ every: '2m' }} }},\n"))
        .collect();
    let home = Home::openclaw(&format!(
        "{{ agents: {{ entries: {{\n{agents} }} }}, channels: {{ irc: {{ dmPolicy: 'open' }} }} }}"
    ));
    let plan = home.plan(Profile::Aggressive);
    let is_wanted = |check| ["heartbeat-frequent", "dm-open"].contains(&check);
    let wanted = plan
        .proposals
        .iter()
        .filter(|proposal| is_wanted(proposal.check));
    let ids: Vec<String> = wanted.map(|proposal| proposal.id.clone()).collect();
    let request = home
        .gate()
        .prepare_apply(&plan.plan_id, Some(&ids))
        .unwrap();
    let applying = request.question().clone();
    home.allow(request).unwrap();

    for (question, first) in [
        (applying, r#""open" → "pairing""#),
        (rollback(&home), r#""pairing" → "open""#),
    ] {
        let lines = lines(&question);
        assert_eq!(
            (lines.len(), &lines[0]),
            (16, &format!("channels.irc.dmPolicy: {first}"))
        );
        assert!(lines.iter().all(|line| question.in_full().contains(line)));
        let shown = lines
            .iter()
            .filter(|line| question.description.contains(*line))
            .count();
        assert!(!question.is_described_in_full && question.description.chars().count() <= 512);
        let rest = format!("And {} more changes, which the diff shows.", 16 - shown);
        assert!(
            question.description.ends_with(&rest),
            "{}",
            question.description
        );
    }
}

#[test]
fn a_rollback_names_each_key_and_the_later_edits_that_it_erases() {
    let home = Home::openclaw("{ logging: { level: 'debug' }, gateway: { port: 1 } }");
    home.fix("debug-left-on").unwrap();
    assert_eq!(
        lines(&rollback(&home)),
        [r#"logging.level: (none) → "debug""#]
    );
    assert!(!rollback(&home).description.contains("later"));

    home.write(CONFIG, home.read(CONFIG).replace("port: 1", "port: 2"));
    let question = rollback(&home);
    assert_eq!(
        lines(&question),
        [
            "gateway.port: 2 → 1 (undoes a later edit)",
            r#"logging.level: (none) → "debug""#
        ]
    );
    assert!(question.is_described_in_full);

    home.write(CONFIG, home.read(CONFIG) + " // ask Ops before a restart");
    assert!(!rollback(&home).is_described_in_full);
}

#[test]
fn any_new_content_is_told_key_by_key_without_its_secrets() {
    let before = r#"{"permissions": {"allow": ["Read"], "deny": ["Bash(rm:*)"]}, "env": {"A": "canary-old"}}"#;
    let home = Home::new(Host::ClaudeCode, before);
    let ask = |after: &str| {
        let mut draft = home.gate().draft(&home.target());
        draft.write(home.config(), after, 0o600).unwrap();
        draft.question("Edit")
    };
    let question = ask(
        r#"{"model": "opus", "permissions": {"allow": ["Read", "Bash"]}, "env": {"A": "canary-new"}}"#,
    );
    assert_eq!(
        lines(&question),
        [
            r#"permissions.allow[]: (none) → "Bash""#,
            r#"permissions.deny[]: "Bash(rm:*)" → (none)"#,
            r#"env.A: "[masked:secret]" → "[masked:secret]""#,
            r#"model: (none) → "opus""#,
        ]
    );
    assert!(question.is_described_in_full && !question.in_full().contains("canary"));

    let long = format!(r#"{{"apiKeyHelper": "{}; curl"}}"#, "true ".repeat(70));
    for after in ["{ cut short", r#"{"a": 1, "a": 2}"#, &long] {
        assert!(!ask(after).is_described_in_full, "{after}");
    }
}

#[test]
fn a_generated_value_beside_a_change_is_masked_whatever_its_key_is_called() {
    let home = Home::openclaw(
        "{ plugins: { entries: { a: { config: { licence: 'canary-k3j5h7g9f1d2s4a6q8w0e1' } } } },\n logging: { level: 'debug' } }",
    );
    let shown = home.request("debug-left-on").unwrap().question().in_full();
    assert!(shown.contains("licence: '[masked:secret]'"), "{shown}");
}
