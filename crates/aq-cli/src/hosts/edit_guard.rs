//! Knows the files that an agent may not edit unasked.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use aq_core::text::{clip, one_line};
use optimizer_gate::{Host, Target, real_path};

use crate::Context;

/// The settings that a host reads in whichever project it is started in.
const IN_ANY_PROJECT: [(&str, Host); 7] = [
    ("/.claude/settings.json/", Host::ClaudeCode),
    ("/.claude/settings.local.json/", Host::ClaudeCode),
    ("/.mcp.json/", Host::ClaudeCode),
    ("/.codex/config.toml/", Host::Codex),
    ("/.codex/hooks.json/", Host::Codex),
    ("/.codex/rules/", Host::Codex),
    ("/.openclaw/openclaw.json/", Host::OpenClaw),
];

/// Whose settings a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guarded {
    Host(Host),
    Aq,
}

impl Guarded {
    /// One line for the agent and the person: what the file is, and what to do instead of editing it.
    pub(crate) fn reason(self, path: &Path) -> String {
        let path = clip(&one_line(&path.to_string_lossy()), 200).into_owned();
        match self {
            Self::Host(host) => format!(
                "{path} is part of {host}'s settings, which change only with the user's consent. Ask the user to \
                 make this edit; for a fix that aq knows, use optimizer_plan and optimizer_apply."
            ),
            Self::Aq => format!(
                "{path} is part of aq's own settings or records, which only the user may change. Ask the user to \
                 make this edit."
            ),
        }
    }
}

/// Whether writing to `path`, as a tool that runs in `cwd` names it, would change a host's settings or aq's.
///
/// It starts no process and loads no settings, so it can run before every edit.
pub(crate) fn guarded(context: &Context, cwd: &Path, path: &Path) -> Option<Guarded> {
    let (env, cwd) = (&context.env, context.cwd.join(cwd));
    // Tools differ in whether they expand `~`, and in whether they resolve `..` before links or after them.
    let mut named = vec![cwd.join(path), cwd.join(Host::Codex.expand(path, env))];
    named.extend(named.clone().iter().map(|path| without_dots(path)));
    named.dedup();
    let real: Vec<PathBuf> = named
        .iter()
        .filter_map(|path| real_path(path).ok())
        .collect();
    let inodes: Vec<_> = real.iter().filter_map(|path| inode(path)).collect();
    let is_reached = |settings: &PathBuf| {
        real_path(&cwd.join(settings)).is_ok_and(|settings| {
            real.iter().any(|path| path.starts_with(&settings))
                || inode(&settings).is_some_and(|inode| inodes.contains(&inode))
        })
    };
    let own = [
        context.config_path().ok(),
        context.state().ok().map(|state| state.dir().to_owned()),
        Host::OpenClaw
            .folder(env)
            .map(|folder| folder.join("extensions/aq")),
    ];
    if own.iter().flatten().any(is_reached) {
        return Some(Guarded::Aq);
    }
    let by_place = || {
        Host::ALL
            .into_iter()
            .find(|&host| Target::new(host, &cwd).settings(env).iter().any(is_reached))
    };
    named
        .iter()
        .chain(&real)
        .find_map(|path| by_name(path))
        .or_else(by_place)
        .map(Guarded::Host)
}

/// In any case of letters, since macOS ignores it.
fn by_name(path: &Path) -> Option<Host> {
    let path = without_dots(path).join("").to_string_lossy().to_lowercase();
    IN_ANY_PROJECT
        .into_iter()
        .find_map(|(name, host)| path.contains(name).then_some(host))
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
        plain
    })
}

/// What two hard links to a file share.
fn inode(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use aq_core::os::Env;

    use super::*;

    const CLAUDE: Option<Guarded> = Some(Guarded::Host(Host::ClaudeCode));
    const CODEX: Option<Guarded> = Some(Guarded::Host(Host::Codex));
    const OPENCLAW: Option<Guarded> = Some(Guarded::Host(Host::OpenClaw));

    /// A home with the repository `project` in it.
    fn home(folders: &[&str]) -> (tempfile::TempDir, Context) {
        let home = tempfile::tempdir().unwrap();
        for folder in ["project/.git"].iter().chain(folders) {
            fs::create_dir_all(home.path().join(folder)).unwrap();
        }
        fs::write(home.path().join("project/.git/HEAD"), "").unwrap();
        let context = Context {
            env: Env::default().with("HOME", home.path()),
            cwd: home.path().join("project"),
        };
        (home, context)
    }

    fn assert_verdicts(context: &Context, rows: &[(&str, Option<Guarded>)]) {
        for (path, expected) in rows {
            assert_eq!(
                guarded(context, &context.cwd, Path::new(path)),
                *expected,
                "{path}"
            );
        }
    }

    #[test]
    fn settings_are_guarded_before_they_exist_and_their_neighbours_are_not() {
        assert_verdicts(
            &home(&[]).1,
            &[
                (".claude/settings.local.json", CLAUDE),
                ("web/.Claude/Settings.json", CLAUDE),
                ("missing/../.mcp.json", CLAUDE),
                ("~/.claude.json", CLAUDE),
                ("../.codex/hooks.json", CODEX),
                (".codex/rules/mine.rules", CODEX),
                ("~/.openclaw/exec-approvals.json", OPENCLAW),
                ("~/.openclaw/extensions/aq/index.js", Some(Guarded::Aq)),
                ("~/.config/aq/config.toml", Some(Guarded::Aq)),
                ("~/.local/state/aq/gate/journal.json", Some(Guarded::Aq)),
                ("src/settings.json", None),
                ("config.toml", None),
                (".claude/settings.json.md", None),
                (".claude/commands/ship.md", None),
                ("~/.openclaw/workspace/MEMORY.md", None),
                ("", None),
            ],
        );
    }

    #[test]
    fn links_are_seen_through_from_either_end() {
        let (home, context) = home(&[".codex", "dotfiles", "project/.claude", "project/src"]);
        let at = |path| home.path().join(path);
        fs::write(at("dotfiles/codex.toml"), "").unwrap();
        symlink("../dotfiles/codex.toml", at(".codex/config.toml")).unwrap();
        fs::hard_link(at("dotfiles/codex.toml"), at("project/hard")).unwrap();
        symlink("../shared.json", at("project/.claude/settings.json")).unwrap();
        symlink("../.config/aq", at("project/notes")).unwrap();
        symlink("loop", at("project/loop")).unwrap();
        assert_verdicts(
            &Context {
                cwd: at("project/src"),
                ..context
            },
            &[
                ("~/dotfiles/codex.toml", CODEX),
                ("../hard", CODEX),
                ("../shared.json", CLAUDE),
                ("../notes/config.toml", Some(Guarded::Aq)),
                ("../loop", None),
                ("~/dotfiles/other.toml", None),
            ],
        );
    }

    #[test]
    fn includes_and_moved_folders_are_followed() {
        let (home, context) = home(&["claw/parts"]);
        let at = |path| home.path().join(path);
        fs::write(
            at("claw/main.json5"),
            "{ tools: { $include: 'parts/tools.json5' } }",
        )
        .unwrap();
        fs::write(
            at("claw/parts/tools.json5"),
            "{ exec: { $include: 'not-yet.json5' } }",
        )
        .unwrap();
        let env = context
            .env
            .clone()
            .with("OPENCLAW_CONFIG_PATH", at("claw/main.json5"));
        let env = env
            .with("CLAUDE_CONFIG_DIR", at("work"))
            .with("AQ_CONFIG", at("aq.toml"));
        assert_verdicts(
            &Context { env, ..context },
            &[
                ("~/claw/main.json5", OPENCLAW),
                ("~/claw/parts/tools.json5", OPENCLAW),
                ("~/claw/parts/not-yet.json5", OPENCLAW),
                ("~/work/settings.json", CLAUDE),
                ("~/aq.toml", Some(Guarded::Aq)),
                ("~/claw/parts/unused.json5", None),
            ],
        );
    }
}
