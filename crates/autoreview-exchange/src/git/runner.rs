//! Runs git so that it writes nothing of the user's, fetches nothing and starts no other program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::os::{Env, Output, Process, ProcessError};

use crate::error::Error;

/// A FIFO in place of `.gitignore` would otherwise hang git for ever.
const DEADLINE: Duration = Duration::from_secs(30);
const MAX_OUTPUT: usize = 512 << 20;

/// What git needs to find the user's own settings. `GIT_DIR` and its kin are left out on purpose.
const INHERITED: &[&str] = &[
    "HOME",
    "XDG_CONFIG_HOME",
    "PATH",
    "TMPDIR",
    "SUDO_UID",
    "GIT_CONFIG_*",
    "GIT_CEILING_DIRECTORIES",
];

const VARIABLES: [(&str, &str); 6] = [
    ("LC_ALL", "C"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
];

const SETTINGS: [(&str, &str); 11] = [
    // These would run a program.
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("log.showSignature", "false"),
    // This would write into `.git`.
    ("core.splitIndex", "false"),
    // These would hide an edit, or refuse one.
    ("core.ignoreStat", "false"),
    ("core.trustctime", "true"),
    ("core.checkStat", "default"),
    ("core.safecrlf", "false"),
    ("index.sparse", "false"),
    // The private index and objects can be made again, so they need neither checksum nor flush.
    ("index.skipHash", "true"),
    ("core.fsync", "none"),
];

#[derive(Clone, Debug)]
pub(crate) struct Git {
    program: PathBuf,
    env: Env,
    cwd: PathBuf,
    pub(crate) deadline: Duration,
}

impl Git {
    /// A git that runs in `root`, and is not one of the files there.
    pub(crate) fn new(root: &Path, env: &Env) -> Result<Self, Error> {
        let program = env.find_program("git", Some(root)).ok_or(Error::NoGit)?;
        let env = env
            .only(INHERITED)
            .without(&["GIT_CONFIG_PARAMETERS"])
            .path_outside(root);
        let git = Self {
            program,
            env,
            cwd: root.to_owned(),
            deadline: DEADLINE,
        };
        let git = VARIABLES
            .iter()
            .fold(git, |git, (name, value)| git.with(name, value));
        Ok(SETTINGS
            .iter()
            .fold(git, |git, (key, value)| git.with_setting(key, value)))
    }

    /// The same git in another folder.
    pub(crate) fn at(&self, folder: &Path) -> Self {
        Self {
            cwd: folder.to_owned(),
            ..self.clone()
        }
    }

    /// The same git for a repository of its own in `folder`, which no file of the clone or the user configures.
    pub(crate) fn unconfigured(&self, folder: &Path) -> Self {
        self.at(folder)
            .with("GIT_DIR", folder.join(".git"))
            .with("GIT_WORK_TREE", folder)
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("GIT_ATTR_NOSYSTEM", "1")
            .with_setting("core.attributesFile", "/dev/null")
    }

    pub(crate) fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self {
            env: self.env.clone().with(name, value.as_ref()),
            ..self.clone()
        }
    }

    /// Overrides a setting. Unlike `-c`, the environment takes a key with `=` in it.
    pub(crate) fn with_setting(&self, key: impl AsRef<OsStr>, value: &str) -> Self {
        let count: u16 = self
            .env
            .get("GIT_CONFIG_COUNT")
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);
        self.with(&format!("GIT_CONFIG_KEY_{count}"), key)
            .with(&format!("GIT_CONFIG_VALUE_{count}"), value)
            .with("GIT_CONFIG_COUNT", (u32::from(count) + 1).to_string())
    }

    /// Switches off every clean and smudge filter among the names of the `settings`.
    pub(crate) fn without_filters<'a>(&self, settings: impl Iterator<Item = &'a [u8]>) -> Self {
        let keys = settings.filter(|key| key.starts_with(b"filter."));
        keys.fold(self.clone(), |git, key| {
            let off = if key.ends_with(b".required") {
                "false"
            } else {
                ""
            };
            git.with_setting(OsStr::from_bytes(key), off)
        })
    }

    /// Writes new objects to `private`, and reads those of `shared` too.
    pub(crate) fn with_objects(&self, private: &Path, shared: &Path) -> Self {
        // Quoted, since the variable is a list with colons between its paths.
        let mut quoted = vec![b'"'];
        for &byte in shared.as_os_str().as_bytes() {
            quoted.extend(
                b"\"\\"
                    .contains(&byte)
                    .then_some(b'\\')
                    .into_iter()
                    .chain([byte]),
            );
        }
        quoted.push(b'"');
        self.with("GIT_OBJECT_DIRECTORY", private).with(
            "GIT_ALTERNATE_OBJECT_DIRECTORIES",
            OsString::from_vec(quoted),
        )
    }

    pub(crate) fn process(&self, args: &[&str]) -> Process {
        Process::new(&self.program, self.env.clone(), self.deadline)
            .args(args)
            .cwd(&self.cwd)
            .max_stdout(MAX_OUTPUT)
    }

    /// Runs git, whose exit code may be 0 or, for "no", 1.
    pub(crate) async fn ask(&self, args: &[&str], stdin: &[u8]) -> Result<Output, Error> {
        match self.process(args).run(stdin).await {
            Ok(output) if matches!(output.status.code(), Some(0 | 1)) => Ok(output),
            Ok(output) => Err(failure(args, output.complaint())),
            Err(ProcessError::Timeout { after, .. }) => Err(failure(
                args,
                format!(
                    "no answer in {} s; look for a FIFO or a stalled mount in the work tree",
                    after.as_secs()
                ),
            )),
            Err(other) => Err(other.into()),
        }
    }

    /// Runs git, which must succeed.
    pub(crate) async fn output(&self, args: &[&str], stdin: &[u8]) -> Result<Output, Error> {
        let output = self.ask(args, stdin).await?;
        if output.status.success() {
            Ok(output)
        } else {
            Err(failure(args, output.complaint()))
        }
    }

    /// The stdout of a git that must succeed.
    pub(crate) async fn run(&self, args: &[&str], stdin: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.output(args, stdin).await?.stdout)
    }

    /// The trimmed stdout of a git that must succeed.
    pub(crate) async fn text(&self, args: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.run(args, b"").await?)
            .trim_end()
            .to_owned())
    }

    /// The trimmed stdout of a git that may answer "no".
    pub(crate) async fn maybe(&self, args: &[&str]) -> Result<Option<String>, Error> {
        let output = self.ask(args, b"").await?;
        Ok(output.status.success().then(|| {
            String::from_utf8_lossy(&output.stdout)
                .trim_end()
                .to_owned()
        }))
    }
}

/// The records of `-z` output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .strip_suffix(b"\0")
        .into_iter()
        .flat_map(|output| output.split(|byte| *byte == 0))
}

/// Input for `-z --stdin`.
pub(crate) fn nul_terminated(records: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut input = Vec::new();
    for record in records {
        input.extend_from_slice(record.as_ref());
        input.push(0);
    }
    input
}

pub(crate) fn failure(args: &[&str], complaint: impl Into<String>) -> Error {
    Error::Git {
        command: args.first().copied().unwrap_or_default().to_owned(),
        complaint: complaint.into(),
    }
}
