//! A home, a project folder and a `PATH` that hold nothing of the machine's own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// The only programs that aq and the tests' scripts can find.
const PROGRAMS: [&str; 14] = [
    "git", "sh", "cat", "env", "grep", "head", "ls", "mkdir", "mv", "rm", "sed", "sleep", "touch",
    "tr",
];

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
        Self::inside(tempfile::tempdir().unwrap())
    }

    pub(crate) fn inside(dir: tempfile::TempDir) -> Self {
        let root = dir.path().canonicalize().unwrap();
        let [home, project, bin, tmp] =
            ["home", "project", "bin", "tmp"].map(|name| root.join(name));
        for folder in [&home, &project, &bin, &tmp] {
            fs::create_dir(folder).unwrap();
        }
        let machine: aq_core::os::Env = std::env::vars_os().collect();
        for name in PROGRAMS {
            symlink(machine.find_program(name, None).unwrap(), bin.join(name)).unwrap();
        }
        let mut scratch = Self {
            _dir: dir,
            root,
            home: home.clone(),
            project,
            bin: bin.clone(),
            env: BTreeMap::new(),
        };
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
        write
            .args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\""])
            .arg(&path)
            .arg(script);
        assert!(write.status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Any program, set up to run in the project with the scratch environment.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.project);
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
        assert_cmd::Command::from_std(self.aq_command(args))
            .write_stdin(stdin)
            .output()
            .unwrap()
            .into()
    }

    /// Runs aq with a terminal for stdin and stderr, and types `answer` at its question, if it asks one.
    pub(crate) fn aq_at_terminal(&self, args: &[&str], answer: &str) -> Ran {
        let pty = nix::pty::openpty(None, None).unwrap();
        let mut command = self.aq_command(args);
        command
            .stdin(pty.slave.try_clone().unwrap())
            .stderr(pty.slave)
            .stdout(Stdio::piped());
        let (child, mut keyboard) = (command.spawn().unwrap(), File::from(pty.master));
        drop(command);
        let (screen, answer) = (keyboard.try_clone().unwrap(), format!("{answer}\n"));
        let shown = std::thread::spawn(move || {
            let mut shown = Vec::new();
            for byte in BufReader::new(screen).bytes().map_while(Result::ok) {
                shown.push(byte);
                if shown.ends_with(b"[y/N] ") {
                    keyboard.write_all(answer.as_bytes()).unwrap();
                }
            }
            shown
        });
        let output = child.wait_with_output().unwrap();
        Output {
            stderr: shown.join().unwrap(),
            ..output
        }
        .into()
    }

    /// Makes the `command` engine a reviewer that runs `first`, and then answers with the findings in the
    /// file `claims` of the home folder, if there is one.
    pub(crate) fn reviewer(&self, first: &str) {
        let answer = r#"{"pass_id":"%s","review_completion":"complete","findings":[%s],"overall_correctness":"patch is correct"}"#;
        let id = r"sed 's/.*pass_id: \([0-9a-f]*\).*/\1/'";
        let claims = "test ! -f ~/claims || cat ~/claims";
        self.program(
            "reviewer",
            &format!("{first}\nprintf '{answer}' \"$({id})\" \"$({claims})\""),
        );
        self.settings("command = ['reviewer']");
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
