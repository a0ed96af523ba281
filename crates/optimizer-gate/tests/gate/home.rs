//! A home folder with a project in it, and a gate that knows nothing else.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use aq_core::os::{Env, Store};
use optimizer_gate::{
    Answer, Applied, Approver, Error, Gate, Host, Outcome, Plan, Profile, Question, Report,
    Request, Target,
};

pub(crate) const CONFIG: &str = ".openclaw/openclaw.json";

pub(crate) struct Home {
    _dir: tempfile::TempDir,
    pub path: PathBuf,
    pub env: Env,
    pub host: Host,
}

/// Gives the answer of its closure.
pub(crate) struct Says<F>(pub F);

impl<F: Fn(&Question) -> Answer> Approver for Says<F> {
    async fn approve(&self, question: &Question) -> Answer {
        self.0(question)
    }
}

pub(crate) fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(work)
}

impl Home {
    /// A home in which `host` has `config` as the user's.
    pub(crate) fn new(host: Host, config: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().canonicalize().unwrap();
        let env = Env::default()
            .with("HOME", &path)
            .with("PATH", path.join("bin"));
        let home = Self {
            _dir: dir,
            path,
            env,
            host,
        };
        fs::create_dir(home.at("project")).unwrap();
        home.write(home.config(), config);
        home.chmod(home.config().parent().unwrap(), 0o700);
        home
    }

    pub(crate) fn openclaw(config: &str) -> Self {
        Self::new(Host::OpenClaw, config)
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.env = self.env.clone().with(name, value);
    }

    pub(crate) fn at(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.join(path)
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.target().files(&self.env).remove(0)
    }

    /// Writes a file that only its owner can read.
    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.at(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.chmod(path, 0o600);
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.at(path)).unwrap()
    }

    pub(crate) fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.at(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub(crate) fn mode(&self, path: impl AsRef<Path>) -> u32 {
        self.at(path).metadata().unwrap().permissions().mode() & 0o7777
    }

    /// Makes the shell script `path`, which can use the machine's basic tools.
    pub(crate) fn program(&self, path: &str, script: &str) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        // A child writes it: a file that this process holds open while another test forks cannot be run.
        let mut write = Command::new("/bin/sh");
        write.args([
            "-c",
            "printf '#!/bin/sh\\nPATH=/usr/bin:/bin\\n%s\\n' \"$1\" > \"$0\"",
        ]);
        assert!(
            write
                .arg(self.at(path))
                .arg(script)
                .status()
                .unwrap()
                .success()
        );
        self.chmod(path, 0o755);
    }

    /// Puts an OpenClaw of this version on `PATH`, whose validator is `script`.
    pub(crate) fn install_openclaw(&self, version: &str, script: &str) {
        self.write(
            "bin/package.json",
            format!(r#"{{"name": "openclaw", "version": "{version}"}}"#),
        );
        self.program("bin/openclaw", script);
    }

    /// Every file under `folder`, with its bytes.
    pub(crate) fn tree(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut open) = (BTreeMap::new(), vec![self.at(folder)]);
        while let Some(path) = open.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => open.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => files.extend(fs::read(&path).map(|bytes| (path, bytes))),
            }
        }
        files
    }

    pub(crate) fn gate(&self) -> Gate {
        Gate::new(Store::new(self.at("state")), self.env.clone())
    }

    pub(crate) fn target(&self) -> Target {
        Target::new(self.host, self.at("project"))
    }

    pub(crate) fn audit(&self) -> Report {
        self.gate().audit(&self.target()).unwrap()
    }

    pub(crate) fn trips(&self, check: &str) -> bool {
        self.audit()
            .results
            .iter()
            .any(|finding| finding.check == check)
    }

    pub(crate) fn plan(&self, profile: Profile) -> Plan {
        self.gate().plan(&self.target(), profile).unwrap()
    }

    /// The request to make every fix that `check` calls for.
    pub(crate) fn request(&self, check: &str) -> Result<Request, Error> {
        let plan = self.plan(Profile::Aggressive);
        let fixes = plan
            .proposals
            .iter()
            .filter(|proposal| proposal.check == check && !proposal.info);
        self.gate().prepare_apply(
            &plan.plan_id,
            Some(&fixes.map(|fix| fix.id.clone()).collect::<Vec<_>>()),
        )
    }

    /// Says yes to `request`, and makes the change.
    pub(crate) fn allow(&self, request: Request) -> Result<Outcome, Error> {
        wait(async {
            self.gate()
                .apply(request.ask(&Says(|_: &Question| Answer::AllowOnce)).await?)
                .await
        })
    }

    pub(crate) fn fix(&self, check: &str) -> Result<Applied, Error> {
        match self.allow(self.request(check)?)? {
            Outcome::Applied(applied) => Ok(applied),
            other => panic!("{other:?}"),
        }
    }

    pub(crate) fn roll_back(&self, backup_id: Option<&str>) {
        self.allow(self.gate().prepare_rollback(backup_id, None).unwrap())
            .unwrap();
    }
}
