//! The paths that a person asked about.

use std::path::{Path, PathBuf};

use aq_core::path::relative_to;
use globset::{Glob, GlobMatcher};

use crate::error::Error;

/// Files, folders and globs, as they are typed after `--`. Without any, it selects everything.
#[derive(Clone, Debug, Default)]
pub struct PathFilter(Vec<Selector>);

#[derive(Clone, Debug)]
struct Selector {
    path: PathBuf,
    glob: Option<GlobMatcher>,
    exists: bool,
}

impl PathFilter {
    /// Resolves `paths`, typed in the folder `cwd`, against the repository's `root`.
    pub fn new(root: &Path, cwd: &Path, paths: &[PathBuf]) -> Result<Self, Error> {
        let selector = |typed: &PathBuf| {
            let path = relative_to(root, &cwd.join(typed))
                .ok_or_else(|| Error::PathOutside(typed.clone()))?;
            let glob = Glob::new(&path.to_string_lossy())
                .ok()
                .map(|glob| glob.compile_matcher());
            Ok(Selector {
                exists: root.join(&path).symlink_metadata().is_ok(),
                path,
                glob,
            })
        };
        paths
            .iter()
            .map(selector)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub(crate) fn selects_all(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn selects(&self, path: &str) -> bool {
        self.selects_all() || self.0.iter().any(|selector| selector.matches(path))
    }

    /// A mistyped path would otherwise select nothing, and pass.
    pub(crate) fn check<'a>(
        &self,
        changed: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), Error> {
        match self.0.iter().find(|selector| {
            !selector.exists && !changed.clone().any(|path| selector.matches(path))
        }) {
            Some(Selector { path, .. }) => Err(Error::PathMatchesNothing(path.clone())),
            None => Ok(()),
        }
    }
}

impl Selector {
    fn matches(&self, path: &str) -> bool {
        Path::new(path).starts_with(&self.path)
            || !self.exists && self.glob.as_ref().is_some_and(|glob| glob.is_match(path))
    }
}
