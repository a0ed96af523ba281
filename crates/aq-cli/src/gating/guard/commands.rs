//! The commands with which aq and the hosts change their own settings.

use optimizer_gate::Host;

use super::Owner;

/// A program, and its commands that change settings.
struct Program {
    /// Its own name, and that of its package.
    names: &'static [&'static str],
    owner: Owner,
    /// Its options that take a value and may come before a command.
    options_with_value: &'static [&'static str],
    /// The first words of each command, with `|` between choices. An option may stand anywhere after the words.
    commands: &'static [&'static str],
}

#[rustfmt::skip]
const PROGRAMS: [Program; 5] = [
    Program {
        names: &["aq"],
        owner: Owner::Aq,
        options_with_value: &[],
        commands: &["pause|uninstall|install"],
    },
    Program {
        names: &["cargo"],
        owner: Owner::Aq,
        options_with_value: &[],
        commands: &["uninstall aq|aq-cli"],
    },
    Program {
        names: &["claude", "claude-code"],
        owner: Owner::Host(Host::ClaudeCode),
        options_with_value: &["-s", "--scope", "--settings", "--model"],
        commands: &[
            "config set|add|remove|rm",
            "mcp add|add-json|add-from-claude-desktop|remove|reset-project-choices",
            "plugin|plugins install|i|uninstall|remove|enable|disable",
            "plugin|plugins marketplace add|remove|rm",
        ],
    },
    Program {
        names: &["codex"],
        owner: Owner::Host(Host::Codex),
        options_with_value: &["-c", "--config", "-p", "--profile", "-m", "--model", "-C", "--cd", "--enable", "--disable"],
        commands: &[
            "features enable|disable",
            "mcp add|remove",
            "plugin add|remove|install|uninstall",
            "plugin marketplace add|remove",
        ],
    },
    Program {
        names: &["openclaw"],
        owner: Owner::Host(Host::OpenClaw),
        options_with_value: &["--profile", "--container", "--log-level", "--agent"],
        commands: &[
            "configure|onboard|setup|reset|uninstall",
            "config set|unset|patch|apply",
            "doctor --fix|--repair|--generate-gateway-token",
            "security audit --fix",
            "gateway call config.set|config.patch|config.apply",
            "plugins|hooks install|uninstall|enable|disable",
            "mcp set|unset|add|configure",
            "approvals|exec-approvals set|resolve",
            "approvals|exec-approvals allowlist add|remove",
            "exec-policy set|preset",
            "models set|set-image",
            "models aliases|fallbacks|image-fallbacks add|remove|clear",
            "agents add|delete|bind|unbind",
            "channels add|remove",
            "secrets apply|configure",
        ],
    },
];

/// With one of these, a command only shows something.
const ONLY_SHOWS: [&str; 3] = ["--help", "-h", "--dry-run"];

/// Whose settings `program` changes with these arguments, and the words of the command that does.
pub(super) fn changes_settings(program: &str, args: &[String]) -> Option<(Owner, String)> {
    // A package may be named with its version.
    let name = program.split('@').next().unwrap_or(program);
    let program = PROGRAMS.iter().find(|known| known.names.contains(&name))?;
    let mut words = Vec::new();
    let mut options = Vec::new();
    // What follows `--` is another program's.
    let mut args = args
        .iter()
        .map(String::as_str)
        .take_while(|arg| *arg != "--");
    while let Some(arg) = args.next() {
        if program.options_with_value.contains(&arg) {
            args.next();
        } else if arg.starts_with('-') {
            options.push(arg);
        } else {
            words.push(arg);
        }
    }
    if options.iter().any(|option| ONLY_SHOWS.contains(option)) {
        return None;
    }
    let spelled = |command: &&str| -> Option<Vec<&str>> {
        let mut words = words.iter();
        let pick = |part: &str| {
            let is_choice = |word: &&&str| part.split('|').any(|choice| choice == **word);
            let found = if part.starts_with('-') {
                options.iter().find(is_choice)
            } else {
                words.next().filter(is_choice)
            };
            found.copied()
        };
        command.split(' ').map(pick).collect()
    };
    let command = program.commands.iter().find_map(spelled)?;
    Some((program.owner, format!("{name} {}", command.join(" "))))
}
