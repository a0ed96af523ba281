//! The loop on real files.

mod changes;
mod loops;
mod undo;

use std::sync::Mutex;
use std::time::Duration;

use aq_core::machine::{Machine, Outcome};
use aq_core::model::Request;
use aq_core::os::{Process, Store};
use autoreview_exchange::fix::{Checks, FixLoop, Fixer};
use autoreview_exchange::worktree::{Checkpoint, Undone, WatchedFolder, Workspace};
use autoreview_exchange::{PathFilter, Report};
use serde_json::{Value, json};

use crate::project::Project;
use crate::scripted::{Scripted, answer, claim, with};

impl Project {
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let output = self.run("/bin/sh", &["-ec", script]);
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn state(&self) -> Store {
        Store::new(self.home.join("state"))
    }

    async fn workspace(&self) -> Workspace {
        Workspace::open(
            WatchedFolder::around(&self.root, WatchedFolder::Folder).unwrap(),
            &self.state(),
            &self.env,
        )
        .await
        .unwrap()
    }

    /// A fixer that runs `script` in place.
    fn editor(&self, script: &str) -> Process {
        Process::shell(
            &format!("set -e\n{script}"),
            self.env.clone(),
            Duration::from_secs(120),
        )
    }

    /// Fixes the uncommitted work, or the part of it at `paths`.
    async fn fix_part(&self, model: &Scripted<'_>, fixer: Fixer<'_>, paths: &[&str]) -> Fixed {
        let paths: Vec<_> = paths.iter().map(Into::into).collect();
        let filter = PathFilter::new(&self.root, &self.root, &paths).unwrap();
        let (change, state) = (self.change().await, self.state());
        let checks = Checks::Run(self.env.clone());
        let fix_loop = FixLoop::new(&change, &state, model)
            .fixer(fixer)
            .checks(checks)
            .only(filter);
        let fixed = fix_loop.run().await.unwrap();
        Fixed {
            machine: fixed.machine,
            report: fixed.report,
        }
    }

    async fn fix(&self, model: &Scripted<'_>, fixer: Fixer<'_>) -> Fixed {
        self.fix_part(model, fixer, &[]).await
    }

    async fn undo(&self) -> Undone {
        let workspace = self.workspace().await;
        let lock = workspace.lock(Duration::ZERO).await.unwrap();
        Checkpoint::open(&workspace, &lock)
            .await
            .unwrap()
            .undo()
            .unwrap()
    }
}

struct Fixed {
    machine: Machine,
    report: Report,
}

impl Fixed {
    /// Asserts the outcome and the exit code, and gives the reason.
    #[track_caller]
    fn ends(&self, outcome: Outcome, code: u8) -> &str {
        let ending = self.machine.ending().unwrap();
        assert_eq!(
            (ending.outcome, self.report.review_status.exit_code()),
            (outcome, code),
            "{:#?}",
            self.report
        );
        &ending.reason
    }

    fn transcript(&self) -> String {
        aq_core::summary::transcript(&self.machine)
    }
}

/// A model that objects to each added line with `BUG` in it, holds a finding fixed once its line is gone, and
/// always has it fixed. Each of `fixes` answers one call for a fix, as a list of path, old and new.
fn critic<'a>(fixes: &'a [&'a [[&'a str; 3]]]) -> Scripted<'a> {
    let fixes = Mutex::new(fixes.iter());
    Scripted::new(move |request| {
        let edit =
            |[path, old, new]: &[&str; 3]| json!({"file_path": path, "old": old, "new": new});
        let answer = match &*request.schema_name {
            "fix" => {
                let edits = fixes.lock().unwrap().next().copied().unwrap_or_default();
                json!({"summary": "Mended.", "edits": edits.iter().map(edit).collect::<Vec<_>>()})
            }
            _ => criticise(request),
        };
        Ok(answer.to_string())
    })
}

fn criticise(request: &Request) -> Value {
    if request.schema_name == "decide" {
        return json!({"action": "fix", "reason": "It is a defect."});
    }
    let mut parts = request.prompt.split("\nfinding_id: ");
    let (mut path, mut claims) = ("", Vec::new());
    for line in parts.next().unwrap().lines() {
        path = line
            .strip_prefix("=== ")
            .and_then(|rest| rest.split(' ').next())
            .unwrap_or(path);
        let added = line
            .trim_start()
            .trim_start_matches(char::is_numeric)
            .trim_start()
            .strip_prefix('+');
        claims.extend(
            added
                .filter(|code| code.contains("BUG"))
                .map(|code| claim(path, 1, code.trim())),
        );
    }
    let status = |part: &str| {
        let (quoted, now) = part.split_once("That file now:").unwrap();
        let quoted = quoted
            .split("as it was quoted:\n")
            .nth(1)
            .and_then(|rest| rest.lines().next())
            .unwrap();
        json!({"id": part.lines().next(), "status": if now.contains(quoted) { "open" } else { "fixed" }})
    };
    with(
        answer(request, &claims),
        "prior",
        parts.map(status).collect::<Vec<_>>(),
    )
}

/// The schemas that `model` was asked for, in order.
fn calls(model: &Scripted<'_>) -> String {
    model
        .requests()
        .into_iter()
        .map(|request| request.schema_name)
        .collect::<Vec<_>>()
        .join(" ")
}
