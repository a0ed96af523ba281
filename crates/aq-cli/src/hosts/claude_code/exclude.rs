//! Keeps a `settings.local.json` that aq created out of commits, as Claude Code does with one that it creates.

use std::path::Path;

use anyhow::Result;

use crate::setup::Changes;

pub(super) const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

const EXCLUDE: &str = ".git/info/exclude";

/// They start with a line end, which the file's last line may lack.
const LINES: &str = "\n# Added by `aq install`\n/.claude/settings.local.json\n";

pub(super) fn add(root: &Path, changes: &mut Changes) -> Result<()> {
    let file = root.join(EXCLUDE);
    let old = changes.bytes(&file)?.unwrap_or_default();
    if root.join(".git").is_dir() && position(&old).is_none() {
        changes.rewrite(&file, &[&old, LINES.as_bytes()].concat())?;
    }
    Ok(())
}

pub(super) fn remove(root: &Path, changes: &mut Changes) -> Result<()> {
    let file = root.join(EXCLUDE);
    let old = changes.bytes(&file)?.unwrap_or_default();
    let Some(start) = position(&old) else {
        return Ok(());
    };
    let (before, after) = (&old[..start], &old[start + LINES.len()..]);
    let joint: &[u8] = if after.is_empty() || before.ends_with(b"\n") {
        b""
    } else {
        b"\n"
    };
    changes.rewrite(&file, &[before, joint, after].concat())
}

fn position(text: &[u8]) -> Option<usize> {
    text.windows(LINES.len())
        .position(|window| window == LINES.as_bytes())
}
