//! The `agent-optimizer` back end, against a script that stands in for it.

use std::time::Duration;

use optimizer_gate::{ErrorKind, External, Profile};
use serde_json::json;

use crate::home::{Home, wait};

const PLAN: &str = "0123456789ab";
const PLAN_FILE: &str = ".agent-optimizer/plans/0123456789ab.json";

/// The stand-in notes its arguments, a call a line, and then runs `script`.
fn stand_in(script: &str) -> (Home, External) {
    let home = Home::openclaw("{}");
    home.program(
        "bin/agent-optimizer",
        &format!("(IFS='|'; echo \"$*\") >> ~/calls; echo banner >&2; {script}"),
    );
    let proposals = json!([
        { "id": "p1-beat", "path": "agents.defaults.heartbeat.every", "current": "5m", "recommended": "30m" },
        { "id": "p2-key", "path": "hooks.token", "current": "k3j5h7g9f1d2", "recommended": null },
        { "id": "p3-advice", "info": true },
    ]);
    home.write(PLAN_FILE, json!({ "proposals": proposals }).to_string());
    let external = External::new("agent-optimizer", home.env.clone()).unwrap();
    (home, external)
}

#[test]
fn it_is_given_exactly_the_documented_arguments() {
    let (home, external) =
        stand_in(r#"echo '{"generations": [{"id": "2027-01-02"}, {"id": "2027-01-01"}]}'"#);
    let rollback = wait(async {
        external.audit(None).await.unwrap();
        external
            .scan(Some("/a b/$(c).json".as_ref()))
            .await
            .unwrap();
        external.plan(None).await.unwrap();
        external.plan(Some(Profile::Minimal)).await.unwrap();
        external.prepare_rollback(None).await.unwrap()
    });
    home.allow(rollback).unwrap();
    home.allow(external.prepare_apply(PLAN, None).unwrap())
        .unwrap();
    home.allow(
        external
            .prepare_apply(PLAN, Some(&["p2-key".into()]))
            .unwrap(),
    )
    .unwrap();
    assert_eq!(
        home.read("calls").lines().collect::<Vec<_>>(),
        [
            "audit|--json",
            "scan|--json|-c|/a b/$(c).json",
            "optimize|--plan",
            "optimize|--plan|--profile|minimal",
            "rollback|--list|--json",
            "rollback|--to|2027-01-02|--json",
            "optimize|--apply-plan|0123456789ab|--only|p1-beat,p2-key|--json",
            "optimize|--apply-plan|0123456789ab|--only|p2-key|--json",
        ]
    );
}

#[test]
fn a_failing_exit_with_json_is_passed_on_as_it_is() {
    let (home, external) =
        stand_in(r#"echo '{"error": "apply-rolled-back", "novel": [1]}'; exit 5"#);
    let envelope = home
        .allow(external.prepare_apply(PLAN, None).unwrap())
        .unwrap()
        .envelope();
    let expected = json!({ "format": "json", "ok": false, "exitCode": 5, "data": { "error": "apply-rolled-back", "novel": [1] } });
    assert_eq!(serde_json::to_value(envelope).unwrap(), expected);
}

#[test]
fn no_executable_no_json_and_no_end_are_each_cli_failed() {
    let (home, external) = stand_in("echo 'A licence is needed'; exit 3");
    let error = wait(external.audit(None)).unwrap_err();
    assert_eq!(
        (
            error.kind(),
            &optimizer_gate::Failure::from(&error).details["exitCode"],
            &optimizer_gate::Failure::from(&error).details["stderr"]
        ),
        (ErrorKind::CliFailed, &json!(3), &json!("banner"))
    );
    for name in ["missing", "bin/agent-optimizer", "/missing"] {
        let result =
            External::new(name, home.env.clone()).and_then(|external| wait(external.audit(None)));
        assert_eq!(result.unwrap_err().kind(), ErrorKind::CliFailed);
    }
    let (_home, external) = stand_in("sleep 600");
    let error = wait(external.with_timeout(Duration::from_millis(50)).audit(None)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CliFailed);
}

#[test]
fn an_id_that_could_be_an_option_or_a_list_starts_nothing() {
    let (home, external) = stand_in("echo {}");
    assert_eq!(
        external.prepare_apply("--fix", None).unwrap_err().kind(),
        ErrorKind::PlanNotFound
    );
    for plan in [PLAN, "ffffffffffff"] {
        for only in [
            vec![],
            vec!["--fix".to_owned()],
            vec!["p1-beat,p2-key".to_owned()],
        ] {
            assert_eq!(
                external
                    .prepare_apply(plan, Some(&only))
                    .unwrap_err()
                    .kind(),
                ErrorKind::BadSelection
            );
        }
    }
    assert_eq!(
        wait(external.prepare_rollback(Some("--list")))
            .unwrap_err()
            .kind(),
        ErrorKind::BackupNotFound
    );
    assert!(!home.at("calls").exists());
}

#[test]
fn the_question_is_drawn_from_its_plan_which_must_not_change_after_it() {
    let (home, external) = stand_in("echo {}");
    let request = external.prepare_apply(PLAN, None).unwrap();
    let description = &request.question().description;
    assert!(
        description.contains(r#"every: "5m" → "30m""#)
            && description.contains("without its comments"),
        "{description}"
    );
    assert!(!format!("{request:?}").contains("k3j5"));
    home.write(PLAN_FILE, home.read(PLAN_FILE).replace("30m", "1m"));
    assert_eq!(home.allow(request).unwrap_err().kind(), ErrorKind::Stale);
    assert!(!home.at("calls").exists());
}

#[test]
fn the_host_has_the_last_word_on_what_it_wrote() {
    let (home, external) = stand_in("echo {}");
    home.install_openclaw(
        "2026.9.6",
        r#"echo '{"valid": false, "issues": [{"path": "a", "message": "no"}]}'; exit 1"#,
    );
    let envelope = home
        .allow(external.prepare_apply(PLAN, None).unwrap())
        .unwrap()
        .envelope();
    assert_eq!(
        envelope.notes,
        ["`openclaw config validate` rejects the result: a: no"]
    );
}
