//! Follows the links in many paths, most of which share their folders and do not exist.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use optimizer_gate::real_path;

/// [`real_path`] with a memory of folders, which spares a hook hundreds of system calls.
#[derive(Default)]
pub(super) struct RealPaths {
    folders: RefCell<HashMap<PathBuf, Option<PathBuf>>>,
}

impl RealPaths {
    /// Where `path` leads, through every link, even if nothing is there yet.
    pub(super) fn of(&self, path: &Path) -> Option<PathBuf> {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else {
            return real_path(path).ok();
        };
        let path = self.of_folder(folder)?.join(name);
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Some(path),
            _ => real_path(&path).ok(),
        }
    }

    fn of_folder(&self, folder: &Path) -> Option<PathBuf> {
        if let Some(known) = self.folders.borrow().get(folder) {
            return known.clone();
        }
        let real = self.of(folder);
        self.folders
            .borrow_mut()
            .insert(folder.to_owned(), real.clone());
        real
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn it_agrees_with_resolving_each_path_afresh() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        fs::create_dir_all(at("real/inner")).unwrap();
        fs::write(at("real/file"), "").unwrap();
        symlink("real/inner", at("link")).unwrap();
        symlink("real/not-yet", at("dangling")).unwrap();
        symlink("circle", at("circle")).unwrap();

        let remembering = RealPaths::default();
        for folder in [
            "real",
            "real/file",
            "link",
            "link/..",
            "dangling",
            "circle",
            "absent/deep",
            "absent/..",
        ] {
            for name in ["", "new", "file", "new/deeper", "../link/new"] {
                let path = at(folder).join(name);
                assert_eq!(remembering.of(&path), real_path(&path).ok(), "{path:?}");
            }
        }
    }
}
