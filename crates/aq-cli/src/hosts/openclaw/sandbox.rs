//! The way into a session's sandbox, and the copy of aq that may be trusted there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use aq_core::os::{Env, Process};
use serde::Deserialize;

use super::mounts::Mounts;
use crate::{Context, exchange};

/// The helper's place in the plugin's folder. OpenClaw copies each skill for a sandbox and mounts it read-only, so
/// the helper gets in without a bind of its own, for which the host would have to allow binds from anywhere.
pub(crate) const HELPER: &str = "skills/aq/bin/aq";

/// Where an operator can mount a build for the sandbox's platform. It is taken on their word.
const OPERATORS_HELPER: &str = "/aq-helper";

/// Prints the real path of the first of its arguments that is a file, whether that equals stdin, and the mounts.
const LOOK: &str = r#"for file; do
  [ -f "$file" ] || continue
  readlink -f "$file" && { cmp -s - "$file" && echo same || echo other; } && exec cat /proc/self/mountinfo
  exit
done"#;
const LOOK_TIME: Duration = Duration::from_secs(60);

/// The sandbox of a session, as the plugin found it.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Sandbox {
    Found { backend: String, container: String, workdir: PathBuf },
    Lost { unreachable: String },
}

/// A copy of aq in a sandbox, which the agent cannot change.
pub(super) struct Helper {
    /// The container engine and its arguments, up to the container's name.
    enter: Vec<String>,
    path: String,
    env: Env,
}

impl Sandbox {
    /// Finds the helper, and checks how it is mounted.
    pub(super) async fn helper(&self, context: &Context) -> Result<Helper> {
        self.find_helper(context).await.context("the review is unavailable in this session's sandbox")
    }

    async fn find_helper(&self, context: &Context) -> Result<Helper> {
        let (backend, container, workdir) = match self {
            Self::Found { backend, container, workdir } => (backend, container, workdir),
            Self::Lost { unreachable } => bail!("it cannot be reached: {unreachable}"),
        };
        ensure!(
            ["docker", "podman"].contains(&&**backend),
            "the {backend} backend has no read-only mount for aq's helper; use docker or podman"
        );
        let workspace = context.cwd.canonicalize().ok();
        let engine = context.env.find_program(backend, workspace.as_deref());
        let engine = engine.with_context(|| format!("{backend} is not on the gateway's PATH"))?;
        // The sandbox's home is its workspace, where the agent could leave settings or find aq's records.
        let own = ["--env", "AQ_CONFIG=/dev/null", "--env", "AQ_STATE_DIR=/tmp/aq"];
        let (engine, folder) = (engine.to_string_lossy(), workdir.to_string_lossy());
        let enter = [&*engine, "exec", "--interactive", "--workdir", &folder]
            .into_iter()
            .chain(own)
            .chain([&**container]);
        let env = exchange::environment(context, workspace.as_deref());
        let shell = Helper { enter: enter.map(str::to_owned).collect(), path: "/bin/sh".to_owned(), env };

        let own_bytes =
            std::env::current_exe().and_then(std::fs::read).context("cannot read aq's own file")?;
        let places = [
            OPERATORS_HELPER.into(),
            workdir.join(".openclaw/sandbox-skills").join(HELPER),
            workdir.join(HELPER),
        ];
        let seen = shell.process(LOOK_TIME).args(["-c", LOOK, "sh"]).args(places).run(&own_bytes).await?;
        ensure!(seen.status.success(), "{backend} cannot enter it: {}", seen.complaint());
        let path = judge(&String::from_utf8_lossy(&seen.stdout))?;
        Ok(Helper { path, ..shell })
    }
}

/// The helper's path, if what [`LOOK`] printed shows that it may be trusted.
fn judge(seen: &str) -> Result<String> {
    let [path, content, table] = seen.splitn(3, '\n').collect::<Vec<_>>()[..] else {
        bail!(
            "aq's helper is not in it; run `aq install openclaw`, restart the gateway and leave the skill `aq` on, or \
             mount a Linux build of aq read-only at {OPERATORS_HELPER}"
        );
    };
    ensure!(
        content == "same" || path == OPERATORS_HELPER,
        "{path} is not this aq; remove any other skill named `aq`, run `aq install openclaw` and restart the gateway"
    );
    Mounts::parse(table).protect(Path::new(path))?;
    Ok(path.to_owned())
}

impl Helper {
    /// The command line that runs it.
    pub(super) fn command(&self) -> Vec<String> {
        self.enter.iter().chain([&self.path]).cloned().collect()
    }

    pub(super) fn process(&self, timeout: Duration) -> Process {
        let mut command = self.command().into_iter();
        Process::new(command.next().unwrap_or_default(), self.env.clone(), timeout).args(command)
    }
}
