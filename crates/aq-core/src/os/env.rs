use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::secrets::{self, Masker};

/// Environment variables as a value. Libraries are handed one, and never read the process's own.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Env(BTreeMap<OsString, OsString>);

impl Env {
    /// The variables with which any program finds its user, its locale and its keyring, for [`only`](Self::only).
    #[rustfmt::skip]
    pub const BASIC: &[&str] = &[
        "PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "XDG_*", "DBUS_SESSION_BUS_ADDRESS",
    ];

    /// The variables that name a proxy.
    #[rustfmt::skip]
    pub const PROXIES: &[&str] = &[
        "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    ];

    /// A variable, unless it is unset, empty or not Unicode.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(OsStr::new(name))?
            .to_str()
            .filter(|value| !value.is_empty())
    }

    /// A variable that holds a path, unless it is unset or empty.
    pub fn path(&self, name: &str) -> Option<&Path> {
        self.0
            .get(OsStr::new(name))
            .filter(|value| !value.is_empty())
            .map(Path::new)
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<&Path> {
        self.path("HOME")
    }

    /// Sets a variable.
    #[must_use]
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// The variables in `names`, where `AWS_*` stands for all that start so.
    #[must_use]
    pub fn only(&self, names: &[&str]) -> Self {
        self.filter(|name, _| is_listed(name, names))
    }

    /// The variables that are not in `names`, which is read as in [`only`](Self::only).
    #[must_use]
    pub fn without(&self, names: &[&str]) -> Self {
        self.filter(|name, _| !is_listed(name, names))
    }

    /// The variables that neither name nor value marks as a credential.
    #[must_use]
    pub fn without_credentials(&self) -> Self {
        self.filter(|name, value| {
            !secrets::names_credential(name)
                && !secrets::find(value).iter().any(|found| found.certain)
        })
    }

    /// A masker that knows the values of the variables that are named as credentials.
    pub fn masker(&self) -> Masker {
        let mut masker = Masker::default();
        for (name, value) in &self.0 {
            let value = value.to_string_lossy();
            // A short value is a stand-in, such as local servers take, and would mask ordinary words.
            if secrets::names_credential(&name.to_string_lossy())
                && value.len() >= 12
                && !value.starts_with('/')
            {
                masker.add(&value, "environment");
            }
        }
        masker
    }

    /// Drops the `PATH` entries through which the files under `root` could become programs: relative ones,
    /// and those inside it. `root` must be canonical.
    #[must_use]
    pub fn path_outside(&self, root: &Path) -> Self {
        let is_safe = |dir: &PathBuf| dir.is_absolute() && !is_inside(dir, root);
        let kept =
            std::env::split_paths(self.path("PATH").unwrap_or(Path::new(""))).filter(is_safe);
        // An empty `PATH` would mean the current folder.
        let joined = std::env::join_paths(kept)
            .ok()
            .filter(|path| !path.is_empty());
        self.clone()
            .with("PATH", joined.unwrap_or_else(|| "/nonexistent".into()))
    }

    /// The first executable `name` in an absolute entry of `PATH` that does not lie in, or link into,
    /// the canonical folder `outside`.
    pub fn find_program(&self, name: &str, outside: Option<&Path>) -> Option<PathBuf> {
        let mut found = which::which_in_global(name, Some(self.path("PATH")?)).ok()?;
        found.find(|program| {
            program.is_absolute() && !outside.is_some_and(|root| is_inside(program, root))
        })
    }

    /// The variables, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    fn filter(&self, keep: impl Fn(&str, &str) -> bool) -> Self {
        self.iter()
            .filter(|(name, value)| keep(&name.to_string_lossy(), &value.to_string_lossy()))
            .collect()
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}

/// Shows the names only.
impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

fn is_listed(name: &str, names: &[&str]) -> bool {
    names.iter().any(|listed| {
        listed
            .strip_suffix('*')
            .map_or(*listed == name, |prefix| name.starts_with(prefix))
    })
}

fn is_inside(path: &Path, root: &Path) -> bool {
    path.ancestors()
        .take(2)
        .any(|path| path.canonicalize().is_ok_and(|real| real.starts_with(root)))
}
