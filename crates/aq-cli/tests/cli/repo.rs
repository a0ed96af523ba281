//! Makes the scratch project a git repository.

use crate::scratch::{Ran, Scratch};

impl Scratch {
    /// A project whose branch `main` has one commit of `files`.
    pub(crate) fn repo(files: &[(&str, &str)]) -> Self {
        let scratch = Self::new();
        scratch.write(
            scratch.home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n",
        );
        scratch.git(&["init", "--quiet", "--initial-branch=main"]);
        for (path, content) in files {
            scratch.write(path, content);
        }
        scratch.commit();
        scratch
    }

    /// The trimmed stdout of a git that must succeed.
    pub(crate) fn git(&self, args: &[&str]) -> String {
        let ran = Ran::from(self.command("git").args(args).output().unwrap());
        assert_eq!(ran.code, 0, "git {args:?}: {ran:#?}");
        ran.stdout.trim_end().to_owned()
    }

    /// Commits the whole work tree.
    pub(crate) fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", "Work"]);
    }
}
