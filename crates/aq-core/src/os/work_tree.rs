use std::path::Path;

/// The top of the git work tree that `folder` is in. Finding it starts no process.
pub fn work_tree_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| is_work_tree(folder))
}

/// Whether `folder` is the top of a git work tree.
///
/// An empty `.git` folder does not count: some sandboxes leave one in each folder that they guard.
pub fn is_work_tree(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file() || git.join("HEAD").exists()
}
