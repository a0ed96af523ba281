//! A sandboxed session, with the test as the plugin. The sandbox is bubblewrap, entered as Docker's would be.

use std::fs;

use serde_json::{Value, json};

use super::plugin::{BUG, Plugin, model};
use crate::harness::Host;

const KEY: &str = "a-key-that-stays-outside";
const HELPER: &str = "/workspace/skills/aq/bin/aq";

/// The project at `/workspace`, its `skills` read-only as OpenClaw has them, and then `more` mounts.
fn sandboxed(more: &str) -> Host {
    let mut host = Host::without_agent();
    host.set("ANTHROPIC_API_KEY", KEY);
    host.write(".gitignore", "seen\n");
    host.write("review-rules.md", "---\nchecks: [\"env > seen\"]\n---\n");
    host.commit();
    host.write(
        host.home.join(".openclaw/openclaw.json"),
        "{ agents: { defaults: { sandbox: { mode: 'all' } } } }",
    );
    let copy = "aq install openclaw && cp -R ~/.openclaw/extensions/aq/skills .";
    assert_eq!(host.run("sh", &["-c", copy], "").code, 0);
    let (project, tmp) = (host.project.display(), host.root.join("tmp"));
    let enter = format!(
        r#"while [ "$1" != box ]; do [ "$1" = --env ] && export "$2"; shift; done; shift
        exec bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind /bin /bin --ro-bind /lib /lib \
          --ro-bind-try /lib64 /lib64 --proc /proc --dev /dev --bind {} /tmp --bind {project} /workspace \
          --ro-bind {project}/skills /workspace/skills {} --chdir /workspace \
          --setenv PATH /usr/bin:/bin --setenv HOME /workspace --unsetenv TMPDIR "$@""#,
        tmp.display(),
        more.replace("PROJECT", &project.to_string()),
    );
    host.program("docker", &enter);
    fs::remove_file(host.bin.join("git")).unwrap();
    host
}

fn plugin(host: &Host) -> Plugin<'_> {
    let mut plugin = Plugin::new(host);
    plugin.header["session"]["sandbox"] =
        json!({"backend": "docker", "container": "box", "workdir": "/workspace"});
    plugin
}

fn review(host: &Host) -> Value {
    let call = json!({"tool": "autoreview", "input": {"mode": "local"}, "context_tokens": 200_000});
    plugin(host).serve("call", call, |_, call| model(call))["reply"].take()
}

#[test]
fn the_loop_and_the_tool_work_inside_a_sandbox_that_never_sees_the_key() {
    let host = sandboxed("");
    let mut plugin = plugin(&host);
    plugin.edit("a.py", BUG);
    let report = review(&host)["report"].take();
    assert_eq!(report["findings"][0]["code_location"]["file_path"], "a.py");
    assert_eq!(
        report["files"].as_array().unwrap().len(),
        1,
        "the mounted skills are no change: {report:#}"
    );

    let summary = plugin.end(|_, call| model(call));
    assert!(
        summary.contains("approved after 2 reviews: 1 found, 1 fixed"),
        "{summary}"
    );
    assert_eq!(
        fs::read_to_string(host.project.join("a.py")).unwrap(),
        "share = 1 / 2\n"
    );
    assert!(
        plugin.asked("fix", "prompt").is_empty(),
        "a prompt from the sandbox reached a subagent"
    );
    let seen = fs::read_to_string(host.project.join("seen")).unwrap();
    assert!(
        seen.contains("HOME=/workspace") && !seen.contains(KEY),
        "{seen}"
    );

    let id = &summary.split("aq log ").nth(1).unwrap()[..8];
    assert!(host.aq(&["log", id]).stdout.contains("1 found, 1 fixed"));
}

#[test]
fn a_helper_that_the_agent_could_change_is_not_run() {
    for (mounts, why) in [
        (
            "--bind PROJECT/skills/aq /workspace/skills/aq",
            "is on the writable mount /workspace/skills/aq",
        ),
        (
            "--bind PROJECT /again",
            "can be written as /again/skills/aq/bin/aq",
        ),
        ("--tmpfs /workspace/skills", "helper is not in it"),
        (&format!("--ro-bind /bin/true {HELPER}"), "is not this aq"),
    ] {
        let reply = review(&sandboxed(mounts));
        assert!(reply["message"].as_str().unwrap().contains(why), "{reply}");
    }
}
