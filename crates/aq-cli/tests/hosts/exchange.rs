//! `--via` through a real bubblewrap sandbox.

use std::fs;

use serde_json::json;

use crate::harness::{Finding, Host, Model, Purpose, Reply, Request};

const KEY: &str = "a-key-for-this-side-only";

/// The project's check, which the sandbox runs. It writes down all that can be seen from there.
const LOOK_AROUND: &str = r#"
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\0' '\n' > /out/processes
cat "$1/.config/aq/config.toml" > /out/settings
if (exec 3<> "/dev/tcp/127.0.0.1/$2"); then echo reached; else echo unreachable; fi > /out/model
"#;

#[test]
fn a_sandbox_with_no_network_and_no_key_is_reviewed_from_outside() {
    let model = Model::start(|request: &Request| match request.purpose {
        Purpose::Review => {
            let bug = Finding {
                path: "a.py",
                line: 9,
                excerpt: "x = 1 / 0",
                title: "Divides by zero",
            };
            let invented = Finding {
                excerpt: "y = 2",
                title: "Is not there",
                ..bug
            };
            Reply::review(request, &[bug, invented], "open")
        }
        _ => Reply::stock(request),
    });
    let mut host = Host::without_agent();
    host.set("ANTHROPIC_BASE_URL", model.url())
        .set("ANTHROPIC_API_KEY", KEY);
    host.settings("allowedModels = [\"claude-opus-5-6\"]");
    let port = model.url().rsplit(':').next().unwrap().to_owned();
    host.write("look.sh", LOOK_AROUND);
    host.write(
        "review-rules.md",
        format!(
            "---\nchecks: ['bash look.sh {} {port}']\n---\n",
            host.home.display()
        ),
    );
    host.commit();
    host.write("a.py", "x = 1 / 0\n");

    let out = host.root.join("out");
    fs::create_dir(&out).unwrap();
    // The sandbox is handed its caller's whole environment, as bubblewrap does unless it is told otherwise.
    let via = format!(
        "bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind-try /bin /bin --ro-bind-try /lib /lib \
         --ro-bind-try /lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --setenv TMPDIR /tmp --setenv HOME /tmp \
         --ro-bind {aq} /helper/aq --setenv PATH /helper:/usr/bin:/bin --bind {out} /out --ro-bind {project} /work \
         --chdir /work",
        aq = env!("CARGO_BIN_EXE_aq"),
        out = out.display(),
        project = host.project.display(),
    );
    // This side has no git, and so cannot have captured anything itself.
    fs::remove_file(host.bin.join("git")).unwrap();
    let ran = host.run(
        "aq",
        &[
            "review",
            "--json",
            "--run-checks",
            "--verify",
            "--via",
            &via,
        ],
        "",
    );

    let report = ran.json();
    assert_eq!(
        report["findings"][0]["code_location"],
        json!({"file_path": "a.py", "line": 1}),
        "{ran:#?}"
    );
    assert_eq!(report["rejected_findings"][0]["title"], "Is not there");
    assert_eq!(
        (&report["engine"], &report["usage"]["calls"]),
        (&json!("anthropic"), &json!(2))
    );
    assert_ne!(ran.code, 0);
    for (request, purpose) in model
        .requests()
        .iter()
        .zip([Purpose::Review, Purpose::Verify])
    {
        assert_eq!(
            (request.purpose, request.model()),
            (purpose, "claude-opus-5-6")
        );
        assert_eq!(request.headers["x-api-key"], KEY);
    }

    let seen = |name| fs::read_to_string(out.join(name)).unwrap();
    let processes = seen("processes");
    assert!(
        processes.contains("--engine\nhost") && processes.contains("LANG=C.UTF-8"),
        "{processes}"
    );
    assert!(
        !processes.contains(KEY) && !processes.contains("ANTHROPIC"),
        "{processes}"
    );
    assert_eq!([seen("settings"), seen("model")], ["", "unreachable\n"]);
}
