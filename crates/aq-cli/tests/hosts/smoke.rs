//! Each host without aq, so that a failure elsewhere is not the harness's.

use crate::harness::{Host, Model, Purpose, Reply};

fn follows_the_script(start: fn(&Model) -> Host) {
    let steps = [
        Reply::write("made.txt", "by a tool\n"),
        Reply::shell("tr a-z A-Z < made.txt"),
    ];
    let mut steps = steps.into_iter();
    let model = Model::start(move |request| match request.purpose {
        Purpose::Agent => steps.next().unwrap_or_else(|| Reply::text("All finished.")),
        _ => Reply::stock(request),
    });
    let ran = start(&model).turn("Make a file.");
    assert!(
        ran.code == 0 && ran.stdout.contains("All finished."),
        "{ran:#?}"
    );
    let requests = model.requests_for(Purpose::Agent);
    assert_eq!(requests.len(), 3);
    assert!(requests[0].text().contains("Make a file."));
    assert!(
        requests[2].text().contains("BY A TOOL"),
        "{}",
        requests[2].last_text()
    );
}

#[test]
fn claude_code_follows_the_script() {
    follows_the_script(Host::claude);
}

#[test]
fn codex_follows_the_script() {
    follows_the_script(Host::codex);
}

#[test]
fn openclaw_follows_the_script() {
    follows_the_script(Host::openclaw);
}
