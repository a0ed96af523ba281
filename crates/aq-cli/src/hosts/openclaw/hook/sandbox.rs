//! The way into a session's sandbox, and the copy of aq that may be trusted there.

use std::path::Path;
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

/// Where the skills are mounted in a sandbox that shares the agent's workspace. In any other they are at its top.
const SHARED_SKILLS: &str = ".openclaw/sandbox-skills";

/// The helper's environment. The sandbox's home is its workspace, so the helper must not read settings there, which
/// the agent could have written, nor keep records there, which would show as a change. The mounted skills would show
/// as one too, so git is given a file that ignores them; its path is added as `GIT_CONFIG_VALUE_0`.
const VARIABLES: [&str; 4] = [
    "AQ_CONFIG=/dev/null",
    "AQ_STATE_DIR=/tmp/aq",
    "GIT_CONFIG_COUNT=1",
    "GIT_CONFIG_KEY_0=core.excludesFile",
];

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
    Found {
        backend: String,
        container: String,
        workdir: String,
    },
    Lost {
        unreachable: String,
    },
}

/// A copy of aq in a sandbox, which the agent cannot change.
pub(super) struct Helper {
    /// The command line that runs it.
    pub command: Vec<String>,
    env: Env,
}

impl Sandbox {
    /// Finds the helper, and checks how it is mounted.
    pub(super) async fn helper(&self, context: &Context) -> Result<Helper> {
        self.find_helper(context)
            .await
            .context("the review is unavailable in this session's sandbox")
    }

    async fn find_helper(&self, context: &Context) -> Result<Helper> {
        let (backend, container, workdir) = match self {
            Self::Found {
                backend,
                container,
                workdir,
            } => (backend, container, workdir),
            Self::Lost { unreachable } => bail!("it cannot be reached: {unreachable}"),
        };
        ensure!(
            ["docker", "podman"].contains(&&**backend),
            "the {backend} backend has no read-only mount for aq's helper; use docker or podman"
        );
        let workspace = context.cwd.canonicalize().ok();
        let engine = context.env.find_program(backend, workspace.as_deref());
        let engine = engine.with_context(|| format!("{backend} is not on the gateway's PATH"))?;
        let engine = engine.to_string_lossy();
        let enter = [&*engine, "exec", "--interactive", "--workdir", workdir];
        let shell = Helper {
            command: owned(&[&enter[..], &[container, "/bin/sh"]].concat()),
            env: exchange::environment(context, workspace.as_deref()),
        };
        let seen = look(&shell, backend, workdir).await?;
        let (path, mounts) = judge(&seen)?;

        let ignore_file = format!("GIT_CONFIG_VALUE_0={}", ignore_file(workdir, &mounts));
        let mut command = enter.to_vec();
        for variable in VARIABLES.into_iter().chain([&*ignore_file]) {
            command.extend(["--env", variable]);
        }
        command.extend([container, path]);
        Ok(Helper {
            command: owned(&command),
            ..shell
        })
    }
}

/// Runs [`LOOK`] in the sandbox's `shell` on each place where the helper may be, and returns what it printed.
async fn look(shell: &Helper, backend: &str, workdir: &str) -> Result<String> {
    let own_bytes = std::env::current_exe()
        .and_then(std::fs::read)
        .context("cannot read aq's own file")?;
    let places = [
        OPERATORS_HELPER.to_owned(),
        format!("{workdir}/{SHARED_SKILLS}/{HELPER}"),
        format!("{workdir}/{HELPER}"),
    ];
    let script = shell.process(LOOK_TIME).args(["-c", LOOK, "sh"]);
    let seen = script.args(places).run(&own_bytes).await?;
    ensure!(
        seen.status.success(),
        "{backend} cannot enter it: {}",
        seen.complaint()
    );
    Ok(String::from_utf8_lossy(&seen.stdout).into_owned())
}

/// The file that makes git ignore the skills, wherever this sandbox has them mounted.
fn ignore_file(workdir: &str, mounts: &Mounts<'_>) -> String {
    let shared = format!("{workdir}/{SHARED_SKILLS}");
    if mounts.has_one_under(Path::new(&shared)) {
        format!("{shared}/skills/aq/ignore/shared")
    } else {
        format!("{workdir}/skills/aq/ignore/private")
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// The helper's path and the mounts, if what [`LOOK`] printed shows that the helper may be trusted.
fn judge(seen: &str) -> Result<(&str, Mounts<'_>)> {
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
    let mounts = Mounts::parse(table);
    mounts.protect(Path::new(path))?;
    Ok((path, mounts))
}

impl Helper {
    pub(super) fn process(&self, timeout: Duration) -> Process {
        let mut command = self.command.iter().cloned();
        let program = command.next().unwrap_or_default();
        Process::new(program, self.env.clone(), timeout).args(command)
    }
}
