//! Which account and provider an agent CLI is to use.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use aq_core::os::{Env, Host};

/// What it takes to run an agent CLI as one of its sessions runs. The default is the user's usual login.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Login {
    /// More variables that the login needs. `VAULT_*` stands for all that start so.
    pub pass_env: Vec<String>,
    /// For Claude Code: variables that hold against the `env` of the user's settings. An empty one is unset.
    pub pinned_env: BTreeMap<String, String>,
    /// For Codex: the name of a profile.
    pub profile: Option<String>,
    /// For Codex: the model provider. If Codex does not know it, the call fails.
    pub provider: Option<String>,
    /// For Codex: settings as `key=value`, over its config.
    pub config: Vec<String>,
}

impl Login {
    pub(super) fn profile_file(&self, env: &Env) -> Option<PathBuf> {
        let name = self.profile.as_ref()?;
        Some(Host::Codex.folder(env)?.join(format!("{name}.config.toml")))
    }
}

/// Leaves out the values, which may be keys.
impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login")
            .field("profile", &self.profile)
            .field("provider", &self.provider)
            .finish_non_exhaustive()
    }
}
