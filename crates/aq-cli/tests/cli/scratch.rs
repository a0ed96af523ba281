//! A home, a project folder and a `PATH` that hold nothing of the machine's own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The only programs that aq and the tests' scripts can find.
const PROGRAMS: [&str; 14] =
    ["git", "sh", "cat", "env", "grep", "head", "ls", "mkdir", "mv", "rm", "sed", "sleep", "touch", "tr"];

pub(crate) struct Scratch {
    _dir: tempfile::TempDir,
    /// The folder that holds the other three.
    pub root: PathBuf,
    pub home: PathBuf,
    /// The working directory of every command.
    pub project: PathBuf,
    /// The only entry of `PATH`.
    pub bin: PathBuf,
    pub env: BTreeMap<String, OsString>,
}

/// A finished command.
#[derive(Debug)]
pub(crate) struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let [home, project, bin, tmp] = ["home", "project", "bin", "tmp"].map(|name| root.join(name));
        for folder in [&home, &project, &bin, &tmp] {
            fs::create_dir(folder).unwrap();
        }
        let machine: aq_core::os::Env = std::env::vars_os().collect();
        for name in PROGRAMS {
            symlink(machine.find_program(name, None).unwrap(), bin.join(name)).unwrap();
        }
        let mut scratch =
            Self { _dir: dir, root, home: home.clone(), project, bin: bin.clone(), env: BTreeMap::new() };
        scratch
            .set("HOME", home)
            .set("PATH", bin)
            .set("TMPDIR", tmp)
            .set("TZ", "UTC")
            .set("GIT_CONFIG_NOSYSTEM", "1");
        scratch
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    /// Writes a file, relative to the project unless the path is absolute.
    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes the user's `config.toml`.
    pub(crate) fn settings(&self, toml: &str) {
        self.write(self.home.join(".config/aq/config.toml"), toml);
    }

    /// Puts a shell script on `PATH`.
    pub(crate) fn program(&self, name: &str, script: &str) -> PathBuf {
        // A child writes it: a file that this process holds open while another test forks cannot be run.
        let path = self.bin.join(name);
        let mut write = self.command("/bin/sh");
        write.args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\""]).arg(&path).arg(script);
        assert!(write.status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Any program, set up to run in the project with the scratch environment.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.env).current_dir(&self.project);
        command
    }

    pub(crate) fn aq_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_aq"));
        command.args(args);
        command
    }

    pub(crate) fn aq(&self, args: &[&str]) -> Ran {
        self.aq_with_stdin(args, "")
    }

    pub(crate) fn aq_with_stdin(&self, args: &[&str], stdin: impl Into<Vec<u8>>) -> Ran {
        assert_cmd::Command::from_std(self.aq_command(args)).write_stdin(stdin).output().unwrap().into()
    }
}

impl Ran {
    /// Stdout, which must be exactly one JSON document.
    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}
