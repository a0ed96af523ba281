//! Knows the files that an agent may not change unasked.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use aq_core::path::{expand_home, normalize};
use optimizer_gate::{Host, Target, WatchedPath};

use super::real_paths::RealPaths;
use crate::Context;

/// The settings that a host reads in whichever project it is started in.
const IN_ANY_PROJECT: [(&str, Host); 7] = [
    ("/.claude/settings.json/", Host::ClaudeCode),
    ("/.claude/settings.local.json/", Host::ClaudeCode),
    ("/.mcp.json/", Host::ClaudeCode),
    ("/.codex/config.toml/", Host::Codex),
    ("/.codex/hooks.json/", Host::Codex),
    ("/.codex/rules/", Host::Codex),
    ("/.openclaw/openclaw.json/", Host::OpenClaw),
];

/// Whose settings a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Host(Host),
    Aq,
}

/// The settings of aq and of every host, as seen from the context's folder. They are looked for only once needed.
pub(crate) struct GuardedFiles<'a> {
    context: &'a Context,
    found: OnceCell<Vec<GuardedFile>>,
    real_paths: RealPaths,
}

/// A file or a folder, which need not exist.
struct GuardedFile {
    owner: Owner,
    path: PathBuf,
    real: PathBuf,
    inode: Option<(u64, u64)>,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => host.fmt(f),
            Self::Aq => f.write_str("aq"),
        }
    }
}

impl<'a> GuardedFiles<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        Self {
            context,
            found: OnceCell::new(),
            real_paths: RealPaths::default(),
        }
    }

    /// Whose settings a write to `path` would change.
    pub(super) fn owner_of(&self, path: &Path) -> Option<Owner> {
        // Tools differ in whether they expand `~`, and in whether they resolve `..` before links or after them.
        let mut named = vec![self.context.cwd.join(path), self.absolute(path)];
        named.extend(named.clone().iter().map(|path| normalize(path)));
        named.dedup();
        let real: Vec<PathBuf> = named
            .iter()
            .filter_map(|path| self.real_paths.of(path))
            .collect();
        let inodes: Vec<_> = real.iter().filter_map(|path| inode(path)).collect();
        let is_reached = |file: &&GuardedFile| {
            real.iter().any(|path| path.starts_with(&file.real))
                || file.inode.is_some_and(|inode| inodes.contains(&inode))
        };
        let by_place = self.all().iter().find(is_reached).map(|file| file.owner);
        by_place.or_else(|| {
            named
                .iter()
                .chain(&real)
                .find_map(|path| by_name(path))
                .map(Owner::Host)
        })
    }

    /// The guarded files that would go if `folder` were removed.
    pub(super) fn within(&self, folder: &Path) -> Vec<(Owner, PathBuf)> {
        let folder = normalize(&self.absolute(folder));
        let real = self
            .real_paths
            .of(&folder)
            .unwrap_or_else(|| folder.clone());
        // The folder of a host or of aq counts even before it has any settings.
        let is_settings_folder = [".claude", ".codex", ".openclaw", ".config/aq"]
            .iter()
            .any(|name| folder.ends_with(name));
        let goes_with_it = |file: &&GuardedFile| {
            let is_inside = file.path.starts_with(&folder)
                || !folder.is_symlink() && file.real.starts_with(&real);
            is_inside && (file.inode.is_some() || is_settings_folder)
        };
        let mut files: Vec<_> = self
            .all()
            .iter()
            .filter(goes_with_it)
            .map(|file| (file.owner, file.path.clone()))
            .collect();
        // Without its program, aq's hooks fail and let everything through.
        if std::env::current_exe().is_ok_and(|program| program == real) {
            files.push((Owner::Aq, folder.clone()));
        }
        for (name, host) in IN_ANY_PROJECT {
            let file = folder.with_file_name(name.trim_matches('/'));
            if is_settings_folder && file.starts_with(&folder) && file.exists() {
                files.push((Owner::Host(host), file));
            }
        }
        files
    }

    /// The guarded files that lie directly in `folder`, or would, if it is one for settings.
    ///
    /// A home or a project is none: it has only hidden ones, and most of what is put there is something else.
    pub(super) fn in_settings_folder(&self, folder: &Path) -> Vec<(Owner, PathBuf)> {
        let folder = normalize(&self.absolute(folder));
        let known = self.all().iter().map(|file| file.path.as_path());
        let in_any_project = IN_ANY_PROJECT.iter().map(|(name, _)| Path::new(name));
        let names: BTreeSet<&OsStr> = known
            .chain(in_any_project)
            .filter_map(Path::file_name)
            .filter(|name| !name.as_encoded_bytes().starts_with(b"."))
            .collect();
        let guarded = |name| {
            let file = folder.join(name);
            Some((self.owner_of(&file)?, file))
        };
        names.into_iter().filter_map(guarded).collect()
    }

    /// The files to compare between the start of a turn and its end. aq's records change in every turn, and its
    /// plugin's code is no setting, so those are left out.
    pub(crate) fn to_watch(&self) -> Vec<WatchedPath> {
        let own = self
            .context
            .config_path()
            .ok()
            .map(|path| WatchedPath { host: None, path });
        let of_hosts = self.of_hosts().map(|(host, path)| WatchedPath {
            host: Some(host),
            path,
        });
        own.into_iter().chain(of_hosts).collect()
    }

    pub(super) fn watched(&self, owner: Owner, path: &Path) -> WatchedPath {
        let host = match owner {
            Owner::Host(host) => Some(host),
            Owner::Aq => None,
        };
        WatchedPath {
            host,
            path: normalize(&self.absolute(path)),
        }
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        self.context
            .cwd
            .join(expand_home(path, self.context.env.home()))
    }

    fn of_hosts(&self) -> impl Iterator<Item = (Host, PathBuf)> {
        let Context { env, cwd } = self.context;
        Host::ALL.into_iter().flat_map(move |host| {
            let mut paths = Target::new(host, cwd).settings(env);
            paths.sort();
            paths.dedup();
            paths.into_iter().map(move |path| (host, cwd.join(path)))
        })
    }

    fn all(&self) -> &[GuardedFile] {
        self.found.get_or_init(|| {
            let context = self.context;
            let own = [
                context.config_path().ok(),
                context.state().ok().map(|state| state.dir().to_owned()),
                Host::OpenClaw
                    .folder(&context.env)
                    .map(|folder| folder.join("extensions/aq")),
            ];
            let own = own
                .into_iter()
                .flatten()
                .map(|path| (Owner::Aq, context.cwd.join(path)));
            let of_hosts = self
                .of_hosts()
                .map(|(host, path)| (Owner::Host(host), path));
            let locate = |(owner, path): (Owner, PathBuf)| {
                let real = self.real_paths.of(&path)?;
                Some(GuardedFile {
                    owner,
                    path,
                    inode: inode(&real),
                    real,
                })
            };
            own.chain(of_hosts).filter_map(locate).collect()
        })
    }
}

/// In any case of letters, since macOS ignores it.
fn by_name(path: &Path) -> Option<Host> {
    let path = normalize(path).join("").to_string_lossy().to_lowercase();
    IN_ANY_PROJECT
        .into_iter()
        .find_map(|(name, host)| path.contains(name).then_some(host))
}

/// What two hard links to a file share.
fn inode(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}
