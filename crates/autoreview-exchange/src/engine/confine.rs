//! Starts a program that the kernel keeps away from the repository's files, where it can.

use std::path::{Path, PathBuf};

use aq_core::os::{Process, ProcessError, Running};

/// Starts `process`, and says whether it is shut out of the canonical `repository`. It keeps the paths in
/// `own`, even where the repository holds them, as one that is the home directory does.
#[cfg(all(feature = "landlock", target_os = "linux"))]
pub(super) fn start(
    process: Process,
    repository: Option<&Path>,
    own: &[PathBuf],
) -> (Result<Running, ProcessError>, bool) {
    let runtime = tokio::runtime::Handle::current();
    // A restriction binds one thread and its children for good, so the thread must be one to throw away.
    let confined = || {
        let held =
            repository.is_some_and(|root| restrict(root, own).is_ok() && root.read_dir().is_err());
        let _runtime = runtime.enter();
        (process.start(), held)
    };
    std::thread::scope(|scope| scope.spawn(confined).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(not(all(feature = "landlock", target_os = "linux")))]
pub(super) fn start(
    process: Process,
    _: Option<&Path>,
    _: &[PathBuf],
) -> (Result<Running, ProcessError>, bool) {
    (process.start(), false)
}

/// Landlock can only grant, and a grant covers a whole tree. So everything beside the path down to the
/// repository is granted, and that path itself is not.
#[cfg(all(feature = "landlock", target_os = "linux"))]
fn restrict(repository: &Path, own: &[PathBuf]) -> Result<(), landlock::RulesetError> {
    use landlock::{
        ABI, Access, AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr,
    };

    // Version 3 is the first that knows every right to a file's content; an older kernel enforces what it can.
    // Claude Code locks its login by making a folder in the home directory, which is usually on the path.
    let all = AccessFs::from_all(ABI::V3) & !(AccessFs::MakeDir | AccessFs::RemoveDir);
    let mut ruleset = Ruleset::default().handle_access(all)?.create()?;
    let siblings = repository
        .ancestors()
        .skip(1)
        .flat_map(Path::read_dir)
        .flatten()
        .flatten();
    // A link would grant its target, which is either granted anyway or must not be.
    let siblings = siblings.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    let own = own.iter().filter_map(|path| path.canonicalize().ok());
    for path in siblings
        .map(|entry| entry.path())
        .chain(own)
        .filter(|path| !repository.starts_with(path))
    {
        // A file there cannot be replaced in one step, so it had better not be written at all.
        let rights = if path.is_dir() {
            all
        } else {
            AccessFs::ReadFile | AccessFs::Execute
        };
        if let Ok(handle) = PathFd::new(&path) {
            ruleset = ruleset.add_rule(PathBeneath::new(handle, rights))?;
        }
    }
    ruleset.restrict_self().map(drop)
}
