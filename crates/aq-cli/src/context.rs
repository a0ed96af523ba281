use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use aq_core::os::{Env, Store};

/// All that a command knows of the process around it, read once.
#[derive(Clone, Debug)]
pub struct Context {
    /// The environment variables.
    pub env: Env,
    /// The working directory.
    pub cwd: PathBuf,
}

impl Context {
    /// The context of this process.
    pub fn from_process() -> Self {
        Self {
            env: std::env::vars_os().collect(),
            cwd: std::env::current_dir().unwrap_or_else(|_| ".".into()),
        }
    }

    /// The user's home directory.
    pub(crate) fn home(&self) -> Result<&Path> {
        self.env
            .path("HOME")
            .context("HOME is not set; set it, or set AQ_STATE_DIR and AQ_CONFIG")
    }

    /// The private folder for all that aq remembers.
    pub(crate) fn state(&self) -> Result<Store> {
        Ok(Store::new(match self.env.path("AQ_STATE_DIR") {
            Some(dir) => self.cwd.join(dir),
            None => self.base_dir("XDG_STATE_HOME", ".local/state")?.join("aq"),
        }))
    }

    /// The user's settings file, which may not exist.
    pub(crate) fn config_path(&self) -> Result<PathBuf> {
        Ok(match self.env.path("AQ_CONFIG") {
            Some(file) => self.cwd.join(file),
            None => self
                .base_dir("XDG_CONFIG_HOME", ".config")?
                .join("aq/config.toml"),
        })
    }

    fn base_dir(&self, variable: &str, under_home: &str) -> Result<PathBuf> {
        match self.env.path(variable).filter(|dir| dir.is_absolute()) {
            Some(dir) => Ok(dir.to_owned()),
            None => Ok(self.home()?.join(under_home)),
        }
    }
}
