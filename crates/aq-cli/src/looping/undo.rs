//! `aq review undo`.

use std::fmt::Write as _;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use aq_core::text::{count, one_line};
use autoreview_exchange::worktree::{Checkpoint, Undone, WatchedFolder, Workspace};

use crate::history::Run;
use crate::settings::Guard;
use crate::{Context, Exit, terminal};

/// A killed loop's lock ends with its process, which may take a moment.
const LOCK_WAIT: Duration = Duration::from_secs(2);

/// Restores the files from before the last loop in the work tree around the working directory.
pub(crate) async fn undo(context: &Context) -> Result<Exit> {
    let state = context.state()?;
    let place = match WatchedFolder::around(&context.cwd, WatchedFolder::Folder)? {
        WatchedFolder::Folder(folder) => folder
            .ancestors()
            .find(|root| Checkpoint::exists(root, &state))
            .map(|root| WatchedFolder::Folder(root.into())),
        place => Some(place).filter(|place| Checkpoint::exists(place.root(), &state)),
    };
    let mut undone = Undone::default();
    if let Some(place) = place {
        let workspace = Workspace::open(place, &state, &context.env).await?;
        let lock = workspace.lock(LOCK_WAIT).await?;
        undone = Checkpoint::open(&workspace, &lock).await?.undo()?;
        let done = [
            ("restored", undone.restored.len()),
            ("removed", undone.removed.len()),
        ];
        let done = done
            .iter()
            .filter(|(_, n)| *n > 0)
            .map(|(verb, n)| format!("{verb} {}", count(*n, "file")));
        let summary = done.collect::<Vec<_>>().join(", ");
        if !summary.is_empty() {
            Run {
                text: describe(&undone),
                ..Run::new(Guard::Loop, workspace.root(), "undone", summary)
            }
            .record(context);
        }
    }
    terminal::print(&describe(&undone))?;
    Ok(if undone.refused.is_empty() {
        Exit::PASS
    } else {
        Exit::FAIL
    })
}

fn describe(
    Undone {
        restored,
        removed,
        refused,
        copies,
        has_blind_spot,
    }: &Undone,
) -> String {
    if restored.is_empty() && removed.is_empty() && refused.is_empty() {
        return "nothing to undo: no loop's edits are left in this work tree\n".into();
    }
    let name = |path: &Path| one_line(&path.to_string_lossy()).into_owned();
    let mut text: String = restored
        .iter()
        .map(|path| format!("restored {}\n", name(path)))
        .collect();
    text.extend(
        removed
            .iter()
            .map(|path| format!("removed {}\n", name(path))),
    );
    for (path, why) in refused {
        let _ = writeln!(text, "left {} alone: {why}", name(path));
    }
    for (folder, what) in [
        ("replaced", "what was replaced is"),
        ("before", "the old versions of the rest are"),
    ] {
        if let Some(folder) = copies
            .as_ref()
            .map(|copies| copies.join(folder))
            .filter(|folder| folder.exists())
        {
            let _ = writeln!(text, "{what} in {}", name(&folder));
        }
    }
    if *has_blind_spot {
        text.push_str("the fixer edited in place, and files that git ignores were not covered\n");
    }
    text
}
