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

/// Whether `path` is a note or a page of documentation, by its name.
pub fn is_note(path: &str) -> bool {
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
    fn prose_is_a_note_and_build_input_is_not() {
        for path in [
            "README.md",
            "memory/2026-01-02.md",
            "LICENSE",
            "notes.txt",
            "docs/intro.txt",
        ] {
            assert!(is_note(path), "{path}");
        }
        for path in [
            "docs/conf.py",
            "docs/requirements.txt",
            "CMakeLists.txt",
            "app.txt",
            "todo.rs",
            "a.mdx",
        ] {
            assert!(!is_note(path), "{path}");
        }
    }
}
