//! What a path says, without a look at the disk.

use std::path::{Component, Path, PathBuf};

const PROSE_EXTENSIONS: [&str; 6] = ["md", "markdown", "rst", "adoc", "asciidoc", "org"];

/// Names that are prose with `.txt` or with no extension. Other such files are often build input.
const PROSE_NAMES: [&str; 9] = [
    "readme",
    "license",
    "licence",
    "copying",
    "changelog",
    "authors",
    "notice",
    "notes",
    "todo",
];

const PROSE_FOLDERS: [&str; 4] = ["doc", "docs", "notes", "memory"];
const BUILD_INPUTS: [&str; 3] = ["requirements", "constraints", "cmakelists"];

/// `path` with `.` and `..` resolved by its words alone. Links are not followed, and `..` stops at `/`.
pub fn normalize(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if resolved.has_root() || resolved.file_name().is_some() => {
                resolved.pop();
            }
            name => resolved.push(name),
        }
    }
    resolved
}

/// `path` as seen from `root`, if it lies inside once it is [normalized](normalize).
pub fn relative_to(root: &Path, path: &Path) -> Option<PathBuf> {
    // A path that climbs past the top names nothing, though the system would let it stay there.
    let mut depth = 0_usize;
    for component in path.components() {
        match component {
            Component::Normal(_) => depth += 1,
            Component::ParentDir => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    normalize(path).strip_prefix(root).ok().map(Path::to_owned)
}

/// `path`, with `home` for a leading `~`. With no home it stays as it is.
pub fn expand_home(path: &Path, home: Option<&Path>) -> PathBuf {
    match (path.strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Whether `path` is a note or a page of documentation, by its name.
pub fn is_prose(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    match name.rsplit_once('.') {
        None => PROSE_NAMES.contains(&name),
        Some((stem, "txt")) => {
            let is_among_prose = folders
                .split('/')
                .any(|folder| PROSE_FOLDERS.contains(&folder));
            PROSE_NAMES.contains(&stem)
                || is_among_prose && !BUILD_INPUTS.iter().any(|input| stem.contains(input))
        }
        Some((_, extension)) => PROSE_EXTENSIONS.contains(&extension),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_resolved_and_cannot_lead_back_in_by_accident() {
        let inside = |path| relative_to(Path::new("/work"), Path::new(path));
        assert_eq!(inside("/work/./a/../b"), Some("b".into()));
        assert_eq!(inside("/../work/b"), None);
        assert_eq!(inside("/work/../b"), None);
        assert_eq!(inside("/workshop/b"), None);
        assert_eq!(relative_to(Path::new(""), Path::new("a/../../b")), None);
    }

    #[test]
    fn only_a_tilde_of_its_own_is_the_home() {
        let expand = |path| expand_home(Path::new(path), Some(Path::new("/home/me")));
        assert_eq!(expand("~/a"), Path::new("/home/me/a"));
        assert_eq!(expand("~other/a"), Path::new("~other/a"));
    }

    #[test]
    fn documentation_is_prose_and_build_input_is_not() {
        for path in [
            "README.md",
            "memory/2026-01-02.md",
            "LICENSE",
            "notes.txt",
            "docs/intro.txt",
        ] {
            assert!(is_prose(path), "{path}");
        }
        for path in [
            "docs/conf.py",
            "docs/requirements.txt",
            "CMakeLists.txt",
            "app.txt",
            "todo.rs",
            "a.mdx",
        ] {
            assert!(!is_prose(path), "{path}");
        }
    }
}
