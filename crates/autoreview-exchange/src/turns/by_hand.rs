//! Lets a review that the user ran stand in for one that a turn did not get.

use aq_core::os::Store;
use aq_core::turn::Carried;

use super::TurnError;
use super::sessions::Sessions;
use super::status::FolderRecord;
use crate::change::{Change, Origin, Snapshot};
use crate::worktree::WorkspaceSnapshot;

/// Notes that `change`, which holds all the uncommitted work, has passed a model's review. The turns whose
/// unreviewed edits it has covered no longer count as unapproved.
pub fn note_passed_review(change: &Change, store: &Store) -> Result<(), TurnError> {
    let Origin::Git(frozen) = &change.origin else {
        return Ok(());
    };
    let (root, Some(reviewed)) = (frozen.repository.root(), &frozen.snapshot) else {
        return Ok(());
    };
    // A record's name holds its host already.
    let sessions = Sessions::new(store, "");
    for name in FolderRecord::load(root, store).unapproved.into_keys() {
        let is_settled = sessions.update_named(&name, |record| {
            let carried = record.session.carried();
            let is_covered = carried.is_some_and(|carried| covers(reviewed, carried));
            if is_covered {
                record.session.drop_carried();
            }
            Ok(is_covered)
        })?;
        if is_settled {
            FolderRecord::update(root, store, |folder| folder.unapproved.remove(&name))?;
        }
    }
    Ok(())
}

/// Whether a review of the uncommitted work in `reviewed` has seen all that is `carried`.
///
/// An open finding closes only in a review that is shown it, so a turn that left one is never covered.
fn covers(reviewed: &Snapshot, carried: &Carried<WorkspaceSnapshot>) -> bool {
    let (start, end) = (&carried.change.from, &carried.change.to);
    let is_uncommitted = start.git.head == reviewed.head;
    let is_all_in_the_tree = !end.has_files_beyond_git();
    carried.findings.is_empty()
        && is_uncommitted
        && is_all_in_the_tree
        && end.git.tree == reviewed.tree
}
