//! `aq review --fix` with a real agent CLI as the reviewer and the fixer.

use std::fs;

use crate::harness::{Finding, Host, Model, Purpose, Reply, Request};

const BUG: Finding = Finding {
    path: "a.py",
    line: 1,
    excerpt: "x = 1 / 0",
    title: "Divides by zero",
};

fn fixes_in_place_and_can_be_undone(start: fn(&Model) -> Host) {
    let mut steps = [Reply::write("guard.py", "limit = 1\n")].into_iter();
    let model = Model::start(move |request: &Request| match request.purpose {
        Purpose::Review if request.finding_ids().is_empty() => {
            Reply::review(request, &[BUG], "open")
        }
        Purpose::Agent => steps
            .next()
            .unwrap_or_else(|| Reply::text("Added a guard.")),
        _ => Reply::stock(request),
    });
    let host = start(&model);
    host.commit();
    host.write("a.py", "x = 1 / 0\n");
    let report = host
        .run(
            "aq",
            &["review", "--fix", "--json", "--engine", host.name()],
            "",
        )
        .json();
    assert_eq!(report["loop"]["outcome"], "approved", "{report:#}");
    assert!(
        model.requests_for(Purpose::Agent)[0]
            .text()
            .contains("Divides by zero")
    );
    assert!(
        model.requests_for(Purpose::Review)[1]
            .text()
            .contains("+limit = 1")
    );
    assert_eq!(
        fs::read_to_string(host.project.join("guard.py")).unwrap(),
        "limit = 1\n"
    );
    assert!(
        host.run("aq", &["review", "undo"], "")
            .stdout
            .starts_with("removed guard.py\n")
    );
    assert!(!host.project.join("guard.py").exists());
}

#[test]
fn claude_fixes_in_place_and_can_be_undone() {
    fixes_in_place_and_can_be_undone(Host::claude);
}

#[test]
fn codex_fixes_in_place_and_can_be_undone() {
    fixes_in_place_and_can_be_undone(Host::codex);
}
