//! Reads a shell command for what it would change, without running it.
//!
//! This is for an agent that takes the obvious way, and is no sandbox. It follows `cd`, `~`, variables, loops,
//! `sh -c` and the usual file tools. What it does not understand has no effect: the text of a script in a file, a
//! path that another command prints, a program that it does not know.
//!
//! ```
//! use optimizer_gate::Env;
//! use optimizer_gate::shell::{Effect, effects};
//!
//! let env = Env::default().with("HOME", "/home/me");
//! let found = effects("cd ~/.codex && cat notes > config.toml", "/work".as_ref(), &env);
//! assert!(found.contains(&Effect::Writes("/home/me/.codex/config.toml".into())));
//! ```

mod archives;
mod arguments;
mod inline_code;
mod programs;
mod walk;
mod words;

use std::path::{Path, PathBuf};

use aq_core::os::Env;

/// One thing that a command does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It creates or changes this file.
    Writes(PathBuf),
    /// It removes this file or folder, or moves it away, with all that is in it.
    Removes(PathBuf),
    /// It unpacks an archive, or a part of one, to this path. Which files that writes is not known.
    Unpacks(PathBuf),
    /// It starts a program that is not one of the known file tools.
    Runs {
        /// The program's name, without its folder.
        program: String,
        /// Its arguments. A part that cannot be known is `U+FFFD`.
        args: Vec<String>,
    },
}

/// What `command` does when a shell runs it in `cwd` with `env`. It reads folders, to expand wildcards.
pub fn effects(command: &str, cwd: &Path, env: &Env) -> Vec<Effect> {
    let _span = tracing::debug_span!("shell", bytes = command.len()).entered();
    let mut shell = walk::Shell::new(cwd, env);
    shell.run_script(command);
    shell.effects
}
