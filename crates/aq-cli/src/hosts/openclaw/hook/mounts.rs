//! Judges from a sandbox's mount table whether anything in it can change a file.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

/// The lines of `/proc/self/mountinfo`.
pub(super) struct Mounts<'a>(Vec<Mount<'a>>);

struct Mount<'a> {
    id: &'a str,
    parent: &'a str,
    device: &'a str,
    /// What part of the device's file system it shows.
    root: PathBuf,
    place: PathBuf,
    is_writable: bool,
}

impl<'a> Mounts<'a> {
    pub(super) fn parse(table: &'a str) -> Self {
        let mount = |line: &'a str| {
            let [id, parent, device, root, place, options, ..] =
                line.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let is_writable = !options.split(',').any(|option| option == "ro");
            Some(Mount {
                id,
                parent,
                device,
                root: unescape(root),
                place: unescape(place),
                is_writable,
            })
        };
        Self(table.lines().filter_map(mount).collect())
    }

    pub(super) fn has_one_under(&self, folder: &Path) -> bool {
        self.0.iter().any(|mount| mount.place.starts_with(folder))
    }

    /// Fails unless `file`, a real path, is read-only under every name that it has.
    pub(super) fn protect(&self, file: &Path) -> Result<()> {
        let shown = file.display();
        let holder = self.holder(file).context("its mounts cannot be read")?;
        ensure!(
            !holder.is_writable,
            "{shown} is on the writable mount {}; aq's helper must be mounted read-only, with nothing over it",
            holder.place.display()
        );
        let stored = rebase(file, &holder.place, &holder.root).unwrap_or_default();
        for mount in self
            .0
            .iter()
            .filter(|mount| mount.is_writable && mount.device == holder.device)
        {
            let alias = rebase(&stored, &mount.root, &mount.place);
            if let Some(alias) =
                alias.filter(|alias| self.holder(alias).is_some_and(|top| top.id == mount.id))
            {
                bail!(
                    "{shown} can be written as {}; make that bind read-only, or narrower",
                    alias.display()
                );
            }
        }
        Ok(())
    }

    /// The mount that `path` ends up in. Of two that lie on its way and have one parent, the outer hides the other.
    fn holder(&self, path: &Path) -> Option<&Mount<'a>> {
        let on_the_way = || self.0.iter().filter(|mount| path.starts_with(&mount.place));
        let is_first = |mount: &&Mount<'_>| {
            !self
                .0
                .iter()
                .any(|other| other.id == mount.parent && other.id != mount.id)
        };
        let next = |outer: &&Mount<'_>| {
            let inner =
                on_the_way().filter(|mount| mount.parent == outer.id && mount.id != outer.id);
            inner.min_by_key(|mount| mount.place.components().count())
        };
        std::iter::successors(on_the_way().find(is_first), next)
            .take(self.0.len())
            .last()
    }
}

fn rebase(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(
        to.components()
            .chain(path.strip_prefix(from).ok()?.components())
            .collect(),
    )
}

/// The kernel writes these four characters in octal.
fn unescape(field: &str) -> PathBuf {
    field
        .replace(r"\040", " ")
        .replace(r"\011", "\t")
        .replace(r"\012", "\n")
        .replace(r"\134", "\\")
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A private workspace, with its own `skills` folder mounted over itself read-only.
    const SANDBOX: &str = "\
        10 1 0:50 / / ro,relatime - overlay overlay rw\n\
        11 10 8:1 /home/a\\040b/box /workspace rw - ext4 /dev/sda1 rw\n\
        12 11 8:1 /home/a\\040b/box/skills /workspace/skills ro - ext4 /dev/sda1 rw\n";

    fn verdict(more: &str) -> Result<(), String> {
        let table = format!("{SANDBOX}{more}");
        Mounts::parse(&table)
            .protect(Path::new("/workspace/skills/aq/bin/aq"))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_read_only_mount_protects_while_nothing_writable_leads_to_it() {
        for harmless in [
            "",
            "13 10 8:1 /home /all ro",
            "13 10 8:2 /home /disk rw",
            "13 10 8:1 /home/a /near rw",
        ] {
            assert_eq!(verdict(harmless), Ok(()), "{harmless}");
        }
    }

    #[test]
    fn a_mount_over_it_or_a_writable_alias_does_not() {
        for (mount, complaint) in [
            (
                "13 12 0:60 / /workspace/skills/aq rw",
                "writable mount /workspace/skills/aq;",
            ),
            (
                "13 12 0:60 / /workspace/skills rw",
                "writable mount /workspace/skills;",
            ),
            ("13 11 0:60 / /workspace rw", "writable mount /workspace;"),
            (
                "13 10 8:1 /home /all rw",
                "written as /all/a b/box/skills/aq/bin/aq;",
            ),
            (
                "13 10 8:1 /home/a\\040b/box/skills/aq/bin/aq /file rw",
                "written as /file;",
            ),
        ] {
            let said = verdict(mount).unwrap_err();
            assert!(said.contains(complaint), "{said}");
        }
        assert!(Mounts::parse("").protect(Path::new("/aq")).is_err());
    }
}
