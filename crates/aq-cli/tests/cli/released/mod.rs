//! What a released aq stored opens whole.
//!
//! `state-1.json` holds, byte for byte, the files that commit 10bd647 left after these steps: `aq install
//! claude-code`, a plan that was applied to Codex, a plan for OpenClaw, a review, a dismissal, a fix loop, and a
//! prompt with a password whose turn has not ended. Names and digests in that state depend on the folder, so the
//! tests take turns in the same one.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde::Deserialize;
use serde_json::json;

use crate::gate::keyboard::typing;
use crate::scratch::Scratch;

const FOLDER: &str = "aq-state-1";

#[derive(Deserialize)]
struct StoredFile {
    mode: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    hex: String,
}

fn with_released_state(test: impl FnOnce(&Scratch)) {
    let turn = File::open("/tmp").unwrap();
    turn.lock().unwrap();
    let _ = fs::remove_dir_all(format!("/tmp/{FOLDER}"));
    let folder = tempfile::Builder::new()
        .prefix(FOLDER)
        .rand_bytes(0)
        .tempdir_in("/tmp");
    let mut scratch = Scratch::inside(folder.unwrap());
    symlink(env!("CARGO_BIN_EXE_aq"), scratch.bin.join("aq")).unwrap();

    for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        scratch.set(name, "2026-01-01T00:00:00Z");
    }
    scratch.write(
        scratch.home.join(".gitconfig"),
        "[user]\nname = Test\nemail = test@example.com\n",
    );
    scratch.git(&["init", "--quiet", "--initial-branch=main"]);
    scratch.write("app.py", "total = 0\n");
    scratch.write("notes.py", "x = 0\n");
    scratch.commit();

    let files: BTreeMap<String, StoredFile> =
        serde_json::from_str(include_str!("state-1.json")).unwrap();
    for (path, file) in files {
        let bytes = [file.text.into_bytes(), hex::decode(file.hex).unwrap()].concat();
        let path = scratch.write(scratch.root.join(path), bytes);
        let mode = u32::from_str_radix(&file.mode, 8).unwrap();
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }
    test(&scratch);
}

fn text_of(scratch: &Scratch, path: &str) -> String {
    fs::read_to_string(scratch.root.join(path)).unwrap()
}

#[test]
fn the_log_lists_and_shows_every_run() {
    with_released_state(|scratch| {
        let listed = scratch.aq(&["log", "--json"]).json();
        let runs = listed["runs"].as_array().unwrap().iter();
        let ids: Vec<&str> = runs.map(|run| run["id"].as_str().unwrap()).collect();
        assert_eq!(ids, ["e7ca0cb5", "9120e7b9", "8a8ab481", "891b043d"]);
        let shown = scratch.aq(&["log", "e7ca0cb5"]).stdout;
        assert!(shown.contains("-total = BUG\n+total = 1\n"), "{shown}");
    });
}

#[test]
fn a_plan_applies_and_a_backup_restores() {
    with_released_state(|scratch| {
        let allow = |args: &[&str]| {
            let ran = typing("yes\n", scratch.aq_command(args));
            assert_eq!(ran.code, 0, "{ran:#?}");
        };
        scratch.program("openclaw", r#"echo '{"valid": true}'"#);
        allow(&["gate", "apply", "cc3678bec5f0"]);
        let config = text_of(scratch, "home/.openclaw/openclaw.json");
        assert!(config.contains("isolatedSession: true"), "{config}");

        allow(&["gate", "rollback", "--to", "d8edcd511783"]);
        assert_eq!(
            text_of(scratch, "home/.codex/config.toml"),
            "# Mine.\napproval_policy = \"never\"\nsandbox_mode = \"danger-full-access\"\n"
        );
    });
}

#[test]
fn a_dismissal_holds_and_a_fix_can_be_undone() {
    with_released_state(|scratch| {
        scratch.reviewer("");
        let finding = json!({
            "title": "Doubtful", "body": "It is wrong.", "priority": "P1", "confidence": 0.9,
            "category": "bug", "code_location": {"file_path": "notes.py", "line": 1},
            "excerpt": "x = DOUBT",
        });
        scratch.write(scratch.home.join("claims"), finding.to_string());
        let review = scratch.aq(&["review"]);
        assert!(
            review.code == 0 && review.stdout.contains("1 dismissed"),
            "{review:#?}"
        );

        assert_eq!(scratch.aq(&["review", "undo"]).code, 0);
        assert_eq!(text_of(scratch, "project/app.py"), "total = BUG\n");
    });
}

#[test]
fn an_open_turn_ends_with_its_snapshot_and_its_password() {
    with_released_state(|scratch| {
        scratch.reviewer("cat > ~/request; exec < ~/request");
        scratch.write("app.py", "connect('walnut-Zq81x-57')\n");
        let stop = json!({
            "hook_event_name": "Stop", "session_id": "one", "prompt_id": "1",
            "cwd": scratch.project, "last_assistant_message": "Done.",
        });
        let answer = scratch.aq_with_stdin(&["hook", "claude-code"], stop.to_string());
        assert!(answer.stdout.contains("approved after 1"), "{answer:#?}");
        let request = text_of(scratch, "home/request");
        assert!(request.contains("connect('[masked:"), "{request}");
        assert!(request.contains("list the orders"), "{request}");
        assert!(!request.contains("walnut"), "{request}");
        // It was changed before the turn.
        assert!(!request.contains("=== notes.py"), "{request}");
    });
}

#[test]
fn an_install_is_brought_up_to_date_and_taken_out_whole() {
    with_released_state(|scratch| {
        let has_news = || scratch.aq(&["doctor"]).stdout.contains("new entries");
        assert!(has_news());
        assert_eq!(scratch.aq(&["install", "claude-code"]).code, 0);
        assert!(!has_news());

        assert_eq!(scratch.aq(&["uninstall", "claude-code"]).code, 0);
        assert!(!scratch.project.join(".claude").exists());
        assert!(!scratch.home.join(".claude.json").exists());
    });
}
