//! Breaks a change of two files at each of its steps in turn. No byte may be lost at any.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{assert_verdict, gate_args, typing, verdict};
use crate::scratch::{Ran, Scratch};

const ROOT: &str = "// root\n{ logging: { level: 'debug' }, tools: { $include: 'tools.json5' } }";
const TOOLS: &str = "// tools\n{ loopDetection: { enabled: false } }";

type Folder = BTreeMap<String, String>;

struct Trial {
    scratch: Scratch,
    /// The arguments of the change.
    line: String,
    before: Folder,
    after: Folder,
}

impl Trial {
    fn apply() -> Self {
        let scratch = Scratch::with_openclaw_config(ROOT);
        scratch.write("../home/.openclaw/tools.json5", TOOLS);
        let (source, mut compile) = (
            scratch.write("faults.c", include_str!("faults.c")),
            Command::new("cc"),
        );
        compile
            .args(["-shared", "-fPIC", "-o"])
            .arg(source.with_extension("so"))
            .arg(source)
            .arg("-ldl");
        assert!(compile.status().unwrap().success());
        let line = format!("apply {} --json", scratch.plan_id(""));
        let before = folder(&scratch);
        assert_verdict(&scratch.gate_with_consent(&line), 0, "");
        let after = folder(&scratch);
        assert!(before.iter().all(|(name, text)| after[name] != *text));
        Self {
            scratch,
            line,
            before,
            after,
        }
    }

    fn rollback() -> Self {
        let Self {
            scratch,
            before,
            after,
            ..
        } = Self::apply();
        let listed = scratch.gate("rollback --list --json").json();
        let line = format!(
            "rollback --json --to {}",
            listed["data"]["generations"][0]["backupId"]
                .as_str()
                .unwrap()
        );
        Self {
            scratch,
            line,
            before: after,
            after: before,
        }
    }

    /// Runs the change from its start, with `fault` at the `step`th call. `None` if there are fewer.
    fn run(&self, fault: &str, step: usize) -> Option<Ran> {
        for (name, text) in &self.before {
            self.scratch.write(self.path(name), text);
        }
        // A rollback needs its backup, which thirty newer ones would displace.
        let listed = self.scratch.home.join(".local/state/aq/gate/backups");
        for record in fs::read_dir(listed)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file())
        {
            if !self
                .line
                .contains(record.file_stem().unwrap().to_str().unwrap())
            {
                fs::remove_file(record).unwrap();
            }
        }
        let (mark, mut command) = (
            self.scratch.root.join("mark"),
            self.scratch.aq_command(&gate_args(&self.line)),
        );
        command
            .env("LD_PRELOAD", self.scratch.project.join("faults.so"))
            .env("FAULT_MARK", &mark);
        command
            .env("FAULT", fault)
            .env("FAULT_AT", step.to_string());
        let ran = typing("yes\n", command);
        let now = folder(&self.scratch);
        for name in self.before.keys() {
            assert!(
                [&self.before[name], &self.after[name]].contains(&&now[name]),
                "{fault} at {step}: {now:#?}"
            );
        }
        fs::remove_dir(mark).is_ok().then_some(ran)
    }

    /// The exit codes that `fault` leads to, at any step.
    fn exits(&self, fault: &str) -> BTreeSet<i32> {
        let runs = (1..).map_while(|step| Some((step, self.run(fault, step)?)));
        runs.map(|(step, ran)| {
            let context = format!("{fault} at {step}: {ran:#?}");
            let (at_once, slug) = (
                configs(folder(&self.scratch)),
                (ran.code != -1).then(|| verdict(&ran).1),
            );
            match slug.as_deref() {
                Some("") => assert_eq!(at_once, self.after, "{context}"),
                None | Some("rollback-failed") => {}
                Some(_) => assert_eq!(at_once, self.before, "{context}"),
            }
            assert_verdict(&self.scratch.gate("rollback --list --json"), 0, "");
            let recovered = folder(&self.scratch);
            assert!(
                !recovered
                    .keys()
                    .any(|name| name.starts_with(".aq-") && !name.starts_with(".aq-lock")),
                "{recovered:#?} {context}"
            );
            let recovered = configs(recovered);
            assert!(
                recovered == self.after || ran.code != 0 && recovered == self.before,
                "{recovered:#?} {context}"
            );
            let backups =
                self.scratch.gate("rollback --list --json").json()["data"]["generations"].take();
            let new_backups =
                backups.as_array().unwrap().len() - usize::from(self.line.starts_with("rollback"));
            assert_eq!(
                new_backups,
                usize::from(recovered == self.after),
                "{context}"
            );
            ran.code
        })
        .collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.home.join(".openclaw").join(name)
    }
}

fn folder(scratch: &Scratch) -> Folder {
    let entries = fs::read_dir(scratch.home.join(".openclaw"))
        .unwrap()
        .map(Result::unwrap);
    entries
        .map(|entry| {
            (
                entry.file_name().into_string().unwrap(),
                fs::read_to_string(entry.path()).unwrap(),
            )
        })
        .collect()
}

fn configs(mut folder: Folder) -> Folder {
    folder.retain(|name, _| !name.starts_with(".aq-") && !name.ends_with(".lock"));
    folder
}

#[test]
fn after_a_kill_at_any_step_the_next_run_finishes_or_undoes_the_change() {
    assert_eq!(Trial::apply().exits("kill"), [-1].into());
}

#[test]
fn a_disk_that_fills_up_at_any_step_leaves_the_old_files_or_the_new() {
    assert_eq!(Trial::apply().exits("full"), [0, 5, 7].into());
}

#[test]
fn a_disk_that_dies_at_any_step_is_reported_and_recovered_from() {
    assert_eq!(Trial::apply().exits("dead"), [0, 5, 7, 8].into());
}

#[test]
fn a_rollback_is_a_transaction_too_with_an_exit_code_of_its_own() {
    assert_eq!(Trial::rollback().exits("dead"), [0, 2, 5, 7].into());
}

#[test]
fn a_file_that_is_edited_after_a_kill_is_kept_beside_both_versions() {
    let trial = Trial::apply();
    let is_half_done = || {
        configs(folder(&trial.scratch))
            .iter()
            .filter(|(name, text)| trial.after[*name] == **text)
            .count()
            == 1
    };
    (1..).find(|&step| {
        trial.scratch.gate("rollback --list");
        trial.run("kill", step).unwrap();
        is_half_done()
    });
    trial
        .scratch
        .write(trial.path("tools.json5"), "{ /* mine */ }");
    let edited = configs(folder(&trial.scratch));
    let ran = trial.scratch.gate("audit --json");
    assert_verdict(&ran, 8, "rollback-failed");
    assert_eq!(configs(folder(&trial.scratch)), edited);
    let backup = ran.json()["data"]["backupId"].as_str().unwrap().to_owned();
    assert_verdict(
        &trial
            .scratch
            .gate_with_consent(&format!("rollback --json --to {backup}")),
        0,
        "",
    );
    assert_eq!(configs(folder(&trial.scratch)), trial.before);
}
