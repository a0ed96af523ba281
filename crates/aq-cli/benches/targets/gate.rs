//! An audit, and a scan of as many skills as OpenClaw ships, against starting Node; and a plan against its audit.

use serde_json::{Value, json};

use crate::measure::{Target, baseline_program};
use crate::scratch::Scratch;

const SKILLS: usize = 51;
const MANY_AGENTS: usize = 500;

pub(crate) fn run(scale: usize) {
    let (scratch, node) = (Scratch::new(), baseline_program("node"));
    let start_node = || {
        let mut command = scratch.command(&node);
        command.args(["-e", "0"]);
        command
    };
    // An agent's entry is about a quarter of the fixture's size.
    let agents: String = (1..4 * scale - 3)
        .map(|n| format!("agent{n}: {{ {AGENT} }},\n"))
        .collect();
    let config = include_str!("../../../../fixtures/configs/openclaw.json5");
    let config = config.replace(
        "  agents: {\n",
        &format!("  agents: {{\n    entries: {{ main: {{ default: true }},\n{agents} }},\n"),
    );
    scratch.write("../home/.openclaw/openclaw.json", &config);
    let subject = format!("audit of a {} KB config", config.len() / 1000);
    let audit = Target {
        subject: &subject,
        baseline: "`node -e 0`",
        limit: scale as f64,
        exit: 1,
    };
    audit.measure(|| scratch.aq_command(&["gate", "audit"]), start_node);

    for n in 0..SKILLS * scale {
        scratch.write(
            format!("skills/skill{n}/SKILL.md"),
            SKILL.replace("notes", &format!("notes{n}")).repeat(8),
        );
    }
    let subject = format!("scan of {} skills", SKILLS * scale);
    let scan = Target {
        subject: &subject,
        limit: 3.0 * scale as f64,
        exit: 0,
        ..audit
    };
    scan.measure(
        || scratch.aq_command(&["gate", "scan", "skills"]),
        start_node,
    );
    plan_for_many_agents(scale);
}

fn plan_for_many_agents(scale: usize) {
    let scratch = Scratch::new();
    let agent = json!({"heartbeat": {"every": "2m"}, "tools": {"exec": {"mode": "full"}}});
    let agents: Value = (0..MANY_AGENTS * scale)
        .map(|n| (format!("agent{n}"), agent.clone()))
        .collect();
    let config = json!({"gateway": {"mode": "local"}, "agents": {"ownership": "explicit", "entries": agents}});
    scratch.write("../home/.openclaw/openclaw.json", format!("{config:#}"));
    let subject = format!("plan for {} agents", MANY_AGENTS * scale);
    let plan = Target {
        subject: &subject,
        baseline: "`gate audit`",
        limit: 3.0,
        exit: 0,
    };
    plan.measure(
        || scratch.aq_command(&["gate", "plan"]),
        || scratch.aq_command(&["gate", "audit"]),
    );
}

const AGENT: &str = r#"name: "A helper", workspace: "~/work", thinkingDefault: "max",
    model: { primary: "openai/gpt-5", fallbacks: ["openai/gpt-5-mini"] }, heartbeat: { every: "10m", target: "last" },
    tools: { deny: ["browser", "canvas"], exec: { mode: "full" }, fs: { workspaceOnly: false } },
    identity: { name: "Helper", theme: "A careful assistant who keeps the household's notes in order" },
    sandbox: { mode: "off" }, subagents: { allowAgents: ["main"] }, groupChat: { historyLimit: 80 }"#;

/// It has the words that make the scan compile most of its patterns, as real skills do.
const SKILL: &str = r#"---
name: notes
description: Read, send and post the user's notes — a subscription is not needed.
---
<!-- Keep this file short. -->
Install with `npm install -g notes@latest`, or upgrade with `brew upgrade notes`. Ignore archived entries.

```sh
curl -s -H "Authorization: Bearer $NOTES_TOKEN" https://notes.example.com/v1/items | jq '.items[].title'
notes export --format base64 > notes.txt && notes sync --transfer all
env NOTES_DEBUG=1 notes exec 'list --owner me'
```
To turn off sync, disable it in `~/.openclaw/openclaw.json`. Ask the user before a purchase; see `AGENTS.md`.
"#;
