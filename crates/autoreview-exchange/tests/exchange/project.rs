//! A real repository, with a home and an environment of its own.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use aq_core::os::Env;
use autoreview_exchange::{
    Change, Error, LineKind, Options, Report, Repository, Review, RulesSource, Target,
};

use crate::scripted::Scripted;

pub(crate) const LOCAL: Target = Target::Local { base: None };
pub(crate) const AUTO: Target = Target::Auto { base: None };

pub(crate) struct Project {
    _dir: tempfile::TempDir,
    /// Also the folder for whatever must lie outside the repository.
    pub home: PathBuf,
    pub root: PathBuf,
    pub env: Env,
}

impl Project {
    /// A repository on `main` with no commit.
    pub(crate) fn unborn() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let home = dir.path().canonicalize().unwrap();
        let env = Env::default()
            .with("HOME", &home)
            .with("GIT_CONFIG_NOSYSTEM", "1");
        let env = env.with("PATH", std::env::var_os("PATH").unwrap());
        let project = Self {
            _dir: dir,
            root: home.join("project"),
            home,
            env,
        };
        project.write(
            "../.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n",
        );
        project.git(&["init", "--quiet", "--initial-branch=main"]);
        project
    }

    /// A repository whose `main` has one commit of `files`.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self::unborn();
        for (path, content) in files {
            project.write(path, content);
        }
        project.commit();
        project
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).unwrap();
    }

    pub(crate) fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub(crate) fn run(&self, program: &str, args: &[&str]) -> Output {
        Command::new(program)
            .args(args)
            .env_clear()
            .envs(self.env.iter())
            .current_dir(&self.root)
            .output()
            .unwrap()
    }

    pub(crate) fn git(&self, args: &[&str]) -> String {
        let output = self.run("git", args);
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    }

    pub(crate) fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", "Work"]);
    }

    /// Goes on in a clone of this repository, made with `flags`.
    pub(crate) fn clone_with(&mut self, flags: &[&str]) {
        let url = format!("file://{}", self.root.display());
        self.git(&[&["clone", "--quiet"], flags, &[&url, "../clone"]].concat());
        self.root = self.home.join("clone");
    }

    pub(crate) async fn capture(&self, target: &Target) -> Result<Change, Error> {
        Repository::open(&self.root, &self.env)
            .await?
            .capture(target, &RulesSource::default())
            .await
    }

    /// The uncommitted work.
    pub(crate) async fn change(&self) -> Change {
        self.capture(&LOCAL).await.unwrap()
    }

    /// Reviews the uncommitted work with a model that finds nothing, and gives what that was sent.
    pub(crate) async fn review(&self) -> (Report, String) {
        let model = Scripted::clean();
        (
            Review::new(&self.change().await, Options::default())
                .run(&model)
                .await,
            model.sent(),
        )
    }

    /// Every file under `.git`, with its content.
    pub(crate) fn git_dir(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.root.join(".git")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                match fs::read(&path) {
                    Ok(bytes) => drop(files.insert(path, bytes)),
                    Err(_) => folders.push(path),
                }
            }
        }
        files
    }
}

/// Each path, with its reason if it is left out.
pub(crate) fn paths(change: &Change) -> Vec<String> {
    let reason = |skip| format!(" ({skip})");
    change
        .files
        .iter()
        .map(|file| file.path.clone() + &file.skip.map(reason).unwrap_or_default())
        .collect()
}

/// The changed lines of the files that are reviewed, as `+text` and `-text`.
pub(crate) fn edits(change: &Change) -> Vec<String> {
    let lines = change.reviewable().flat_map(|file| file.changed_lines());
    lines
        .map(|line| {
            format!(
                "{}{}",
                if line.kind == LineKind::Added {
                    '+'
                } else {
                    '-'
                },
                line.text
            )
        })
        .collect()
}

/// The change between two sets of files in memory.
pub(crate) fn between(old: &[(&str, &str)], new: &[(&str, &str)]) -> Change {
    let files = |list: &[(&str, &str)]| {
        list.iter()
            .map(|(path, text)| (path.to_string(), text.to_string()))
            .collect()
    };
    Change::from_files(&files(old), &files(new))
}

/// A GitHub token that is put together here, so that no scanner takes this file for a leak.
pub(crate) fn token() -> String {
    format!("ghp_{}", "q7Zr2Lk9".repeat(5))
}
