//! The patch format of the agents' `apply_patch` tool.

const HEADERS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

/// The files that `patch` adds, changes, deletes or moves to, as it names them.
pub fn paths(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(|line| {
        // The tool accepts an indented header.
        let line = line.trim();
        let path = HEADERS
            .iter()
            .find_map(|header| line.strip_prefix(header))?;
        Some(path.trim_start())
    })
}
