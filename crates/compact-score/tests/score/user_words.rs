//! The places, other than a prompt, in which each host keeps what the user said.

use serde_json::{Value, json};

use crate::sessions::{latest, quotations, records};

const PLAN: &str = "# Queue move\n1. Add a dual-write shim\n2. Backfill the dead-letter topic";
const STEPS: [&str; 3] = [
    "Queue move",
    "1. Add a dual-write shim",
    "2. Backfill the dead-letter topic",
];

fn note(session: impl IntoIterator<Item = Value>, compaction: Value) -> Vec<String> {
    quotations(latest(&records(session.into_iter().chain([compaction]))).repair_note())
}

fn claude(session: impl IntoIterator<Item = Value>) -> Vec<String> {
    let hello = json!({"type": "user", "message": {"content": "Hello."}});
    let summary =
        json!({"type": "user", "isCompactSummary": true, "message": {"content": "Work goes on."}});
    note([hello].into_iter().chain(session), summary)
}

fn claude_call(name: &str, input: Value, result: &str, details: Value) -> [Value; 2] {
    let call = json!({"type": "tool_use", "id": "1", "name": name, "input": input});
    let is_error = result.starts_with("The user doesn't");
    let result =
        json!({"type": "tool_result", "tool_use_id": "1", "content": result, "is_error": is_error});
    [
        json!({"type": "assistant", "message": {"content": [call]}}),
        json!({"type": "user", "message": {"content": [result]}, "toolUseResult": details}),
    ]
}

fn codex(items: impl IntoIterator<Item = Value>) -> Vec<String> {
    let items = items
        .into_iter()
        .map(|item| json!({"type": "response_item", "payload": item}));
    note(
        items,
        json!({"type": "compacted", "payload": {"message": "Work goes on."}}),
    )
}

fn codex_message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
}

#[test]
fn claude_code_keeps_answers_beside_their_result() {
    let details = json!({"answers": {"Which queue?": "RabbitMQ"}, "annotations": {"Which queue?": {"notes": "the managed one"}}});
    assert_eq!(
        claude(claude_call(
            "AskUserQuestion",
            json!({}),
            "Answered.",
            details
        )),
        ["Which queue? → RabbitMQ, the managed one"]
    );
}

#[test]
fn claude_code_has_a_plan_approved_edited_refused_or_carried_over() {
    let exit = |plan: &str, result: &str| {
        claude(claude_call(
            "ExitPlanMode",
            json!({"plan": plan}),
            result,
            json!({}),
        ))
    };
    assert_eq!(exit(PLAN, "User has approved your plan."), STEPS);
    assert_eq!(
        exit(
            "1. Drop the queue\n2. Hope",
            &format!("Approved.\n## Approved Plan (edited by user):\n{PLAN}")
        ),
        STEPS
    );
    assert!(exit(PLAN, "The user doesn't want to proceed with this tool use.").is_empty());
    let carried = format!("Implement the following plan:\n\n{PLAN}");
    assert_eq!(
        claude([json!({"type": "user", "message": {"content": carried}})]),
        STEPS
    );
}

#[test]
fn claude_code_keeps_a_message_typed_mid_turn_in_an_attachment() {
    const RULE: &str = "Never edit the migrations.";
    let attachment = |more: Value| {
        let mut attachment = json!({"type": "queued_command", "prompt": RULE});
        attachment
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        json!({"type": "attachment", "attachment": attachment})
    };
    let queue = |operation: &str| json!({"type": "queue-operation", "operation": operation, "content": RULE});
    assert_eq!(
        claude([attachment(json!({"commandMode": "prompt"}))]),
        [RULE]
    );
    assert_eq!(
        claude([attachment(
            json!({"prompt": [{"type": "text", "text": RULE}]})
        )]),
        [RULE]
    );
    assert_eq!(claude([queue("enqueue"), attachment(json!({}))]), [RULE]);
    assert!(claude([queue("enqueue"), queue("popAll")]).is_empty());
    for not_typed in [
        json!({"commandMode": "task-notification"}),
        json!({"origin": {"kind": "peer"}}),
        json!({"isMeta": true}),
    ] {
        assert!(claude([queue("enqueue"), attachment(not_typed)]).is_empty());
    }
}

#[test]
fn codex_keeps_answers_in_a_result_or_in_a_message() {
    let questions = json!({"questions": [{"id": "q", "question": "Which store?"}, {"id": "s", "question": "The PIN?", "isSecret": true}]});
    let answers = json!({"answers": {"q": {"answers": ["Redis (Recommended)", "user_note: with TLS"]}, "s": {"answers": ["4711"]}}});
    let asked = codex([
        json!({"type": "function_call", "call_id": "1", "name": "request_user_input", "arguments": questions.to_string()}),
        json!({"type": "function_call_output", "call_id": "1", "output": answers.to_string()}),
    ]);
    assert_eq!(asked, ["Which store? → Redis, with TLS"]);

    let replies = json!([{"question": "Which store?", "answer": "Redis"}]);
    let message = format!(
        "<send_user_message_question_reply>\n{replies}\n</send_user_message_question_reply>"
    );
    assert_eq!(
        codex([codex_message("user", &message)]),
        ["Which store? → Redis"]
    );
}

#[test]
fn codex_has_a_plan_accepted_in_place_or_in_a_fresh_context() {
    let proposal = codex_message(
        "assistant",
        &format!("<proposed_plan>\n{PLAN}\n</proposed_plan>"),
    );
    let answered = |reply: &str| codex([proposal.clone(), codex_message("user", reply)]);
    assert!(answered("Implement the plan.").ends_with(&STEPS.map(String::from)));
    assert!(
        !answered("Too risky, find another way.")
            .concat()
            .contains("Backfill")
    );
    let carried = format!("A previous agent produced the plan below to do the task.\n\n{PLAN}");
    assert_eq!(codex([codex_message("user", &carried)]), STEPS);
}

#[test]
fn codex_keeps_a_goal_in_an_event() {
    let goal = json!({"type": "event_msg", "payload": {"type": "thread_goal_updated", "goal": {"objective": "Port the importer to Rust."}}});
    let compacted = json!({"type": "compacted", "payload": {"message": "Work goes on."}});
    assert_eq!(
        note([goal.clone(), goal], compacted),
        ["Port the importer to Rust."]
    );
}

#[test]
fn openclaw_keeps_answers_in_a_result_or_in_a_nested_call() {
    let message = |message: Value| json!({"type": "message", "message": message});
    let questions = json!({"questions": [{"id": "target", "question": "Where to deploy?"}]});
    let answers = json!({"status": "answered", "answers": {"answers": {"target": ["Staging"]}}});
    let direct = vec![
        message(
            json!({"role": "assistant", "content": [{"type": "toolCall", "id": "1", "name": "ask_user", "arguments": questions}]}),
        ),
        message(
            json!({"role": "toolResult", "toolCallId": "1", "content": [], "details": answers}),
        ),
    ];
    let call = json!({"toolName": "ask_user", "input": questions, "result": {"details": answers}});
    let nested = vec![message(
        json!({"role": "custom", "customType": "openclaw.nested-tool.v1", "details": call}),
    )];
    for session in [direct, nested] {
        assert_eq!(
            note(
                session,
                json!({"type": "compaction", "summary": "Work goes on."})
            ),
            ["Where to deploy? → Staging"]
        );
    }
}
