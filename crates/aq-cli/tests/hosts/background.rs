//! Reviews in the background, in Claude Code's terminal interface.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::agents::{installed, outcomes};
use crate::harness::{Finding, Host, Model, Purpose, Reply, wait_for};

const BUG: &str = "share = total / 0";
const FINDING: Finding = Finding {
    path: "split.py",
    line: 1,
    excerpt: BUG,
    title: "Divides by zero",
};

/// Claude Code on a terminal of its own.
struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn open(host: &Host, prompt: &str) -> Self {
        let size = nix::pty::Winsize {
            ws_row: 50,
            ws_col: 200,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = nix::pty::openpty(&size, None).unwrap();
        let mut command = host.command(host.bin.join("claude"));
        command.args([
            prompt,
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash",
        ]);
        command
            .env("TERM", "xterm")
            .stdin(pty.slave.try_clone().unwrap());
        command
            .stdout(pty.slave.try_clone().unwrap())
            .stderr(pty.slave);
        let child = command.spawn().unwrap();
        let keyboard = File::from(pty.master);
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, drawn) = (keyboard.try_clone().unwrap(), Arc::clone(&screen));
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                drawn.lock().unwrap().extend_from_slice(&bytes[..length]);
            }
        });
        Self {
            child,
            keyboard,
            screen,
        }
    }

    /// Waits until `word` has been drawn. The interface moves the cursor between words.
    fn wait_to_show(&self, word: &str) {
        wait_for(word, || {
            String::from_utf8_lossy(&self.screen.lock().unwrap())
                .contains(word)
                .then_some(())
        });
    }

    fn submit(&mut self, word: &str) {
        self.keyboard.write_all(word.as_bytes()).unwrap();
        self.wait_to_show(word);
        // An Enter that comes with the text is taken for part of a paste.
        std::thread::sleep(Duration::from_millis(500));
        self.keyboard.write_all(b"\r").unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Answers the dialogs of a first start, as a person would have.
fn onboard(host: &Host) {
    let file = host.home.join(".claude.json");
    let mut state: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    state["hasCompletedOnboarding"] = true.into();
    state["customApiKeyResponses"] =
        json!({"approved": [host.env["ANTHROPIC_API_KEY"].to_str()], "rejected": []});
    state["projects"][host.project.to_str().unwrap()]["hasTrustDialogAccepted"] = true.into();
    host.write(file, state.to_string());
}

#[test]
fn a_second_prompt_is_answered_during_a_review_whose_finding_then_wakes_the_agent_up_to_the_cap() {
    let mut tries = 0;
    let model = Model::start(move |request| {
        let text = request.text();
        match request.purpose {
            Purpose::Review if request.finding_ids().is_empty() => {
                Reply::review(request, &[FINDING], "open")
            }
            Purpose::Review => Reply::review(request, &[], "open"),
            Purpose::Agent if !request.tools().iter().any(|tool| tool == "Bash") => {
                Reply::stock(request)
            }
            Purpose::Agent if text.contains(FINDING.title) && !text.contains("untouched") => {
                tries += 1;
                Reply::shell(format!("echo 'untouched = {tries}' >> split.py"))
            }
            Purpose::Agent if text.contains("Quickly") => Reply::text("Answered"),
            Purpose::Agent if !text.contains(BUG) => {
                Reply::shell(format!("echo '{BUG}' > split.py"))
            }
            _ => Reply::stock(request),
        }
    });
    let host = installed(Host::claude, &model);
    // The real reviewer, held until the test lets it go.
    let slow = "until [ -e \"$HOME/go\" ]; do sleep 0.1; done";
    host.write(
        "review-rules.md",
        format!("---\nchecks: ['touch \"$HOME/waiting\"; {slow}']\n---\n"),
    );
    host.commit();
    assert_eq!(host.aq_at_terminal(&["review", "trust"], "y").code, 0);
    host.settings("maxIterations = 2");
    onboard(&host);

    let mut terminal = Terminal::open(&host, "Split the bill.");
    wait_for("the review's start", || {
        host.home.join("waiting").exists().then_some(())
    });
    terminal.submit("Quickly");
    terminal.wait_to_show("Answered");
    assert_eq!(outcomes(&host, "loop"), [""; 0]);

    host.write(host.home.join("go"), "");
    wait_for("the cap", || {
        (outcomes(&host, "loop") == ["max-iterations", "handed-back"]).then_some(())
    });
    terminal.submit("Onwards");
    terminal.wait_to_show("max-iterations");
    assert_eq!(model.requests_for(Purpose::Review).len(), 2);
}

#[test]
fn a_program_that_streams_prompts_to_the_host_gets_the_fix_before_the_host_exits() {
    let mut steps = vec![
        Reply::shell(format!("echo '{BUG}' > split.py")),
        Reply::text("Done."),
    ]
    .into_iter();
    let model = Model::start(move |request| match request.purpose {
        Purpose::Agent => steps.next().unwrap_or_else(|| Reply::stock(request)),
        Purpose::Review => Reply::review(request, &[FINDING], "open"),
        _ => Reply::stock(request),
    });
    let host = installed(Host::claude, &model);
    let prompt = json!({"type": "user", "message": {"role": "user", "content": "Split the bill."}});
    let ran = host.turn_with(&format!("{prompt}\n"), &["--input-format", "stream-json"]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    assert!(
        model
            .requests_for(Purpose::Agent)
            .last()
            .unwrap()
            .text()
            .contains(FINDING.title)
    );
}
