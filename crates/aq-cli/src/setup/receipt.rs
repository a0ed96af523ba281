use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use aq_core::os::Versioned;
use optimizer_gate::Host;
use serde::{Deserialize, Serialize};

use crate::Context;
use crate::settings::Guard;

/// What a host's settings cannot tell of aq's installations in them.
///
/// Without it, aq finds only the entries that are exactly as it writes them, and leaves what was made to hold them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// The files that have aq's hooks, each with the guards that `--only` named.
    pub installations: BTreeMap<PathBuf, Option<Vec<Guard>>>,
    /// The MCP servers that aq added, by file and keys. The user may have written one just like them.
    pub servers: BTreeSet<(PathBuf, Vec<String>)>,
    /// The objects and lists that aq had to create, by file and keys. No keys is the file itself.
    pub containers: BTreeSet<(PathBuf, Vec<String>)>,
    /// The folders that aq had to create.
    pub folders: BTreeSet<PathBuf>,
}

impl Versioned for Receipt {
    const VERSION: u32 = 1;
}

impl Receipt {
    pub(crate) fn load(context: &Context, host: Host) -> Result<Self> {
        Ok(context
            .state()?
            .sub("setup")
            .load(host.slug())?
            .unwrap_or_default())
    }

    /// Stores it, without what is gone from the disk.
    pub(super) fn save(mut self, context: &Context, host: Host) -> Result<()> {
        self.installations.retain(|file, _| file.exists());
        self.servers.retain(|(file, _)| file.exists());
        self.containers.retain(|(file, _)| file.exists());
        self.folders.retain(|folder| folder.exists());
        Ok(context.state()?.sub("setup").save(host.slug(), &self)?)
    }
}
