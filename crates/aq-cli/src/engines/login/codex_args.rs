//! The flags with which the Codex that started this process chose its provider.

use std::fs;
use std::path::Path;

/// The settings that say where a request goes, or as whom.
const ROUTING_KEYS: [&str; 6] = [
    "model_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "oss_provider",
    "cli_auth_credentials_store",
    "forced_",
];

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "fish"];

/// How many shells may stand between Codex and its hook.
const MAX_SHELLS: usize = 2;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct CodexArgs {
    pub profile: Option<String>,
    /// The values of `--config` that concern the provider.
    pub config: Vec<String>,
    pub is_oss: bool,
    pub local_provider: Option<String>,
}

impl CodexArgs {
    /// `None` where there is no `/proc`, or where the parent is a server that runs sessions for other programs.
    pub(super) fn of_parent() -> Option<Self> {
        let mut process = std::os::unix::process::parent_id().to_string();
        for _ in 0..=MAX_SHELLS {
            let folder = Path::new("/proc").join(&process);
            let line = fs::read(folder.join("cmdline")).ok()?;
            let line = String::from_utf8_lossy(&line);
            let args: Vec<&str> = line.split('\0').collect();
            let program = Path::new(args.first()?).file_name()?.to_str()?;
            if !SHELLS.contains(&program) {
                let is_session = program.starts_with("codex") && !args.contains(&"app-server");
                return is_session.then(|| Self::parse(&args[1..]));
            }
            let status = fs::read_to_string(folder.join("status")).ok()?;
            let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
            process = parent.trim().to_owned();
        }
        None
    }

    fn parse(args: &[&str]) -> Self {
        let mut parsed = Self::default();
        let mut args = args.iter().copied().take_while(|&arg| arg != "--");
        while let Some(arg) = args.next() {
            let (flag, attached) = match arg.split_once('=') {
                Some((flag, value)) if flag.starts_with("--") => (flag, Some(value)),
                _ if arg.len() > 2 && (arg.starts_with("-p") || arg.starts_with("-c")) => {
                    (&arg[..2], Some(arg[2..].trim_start_matches('=')))
                }
                _ => (arg, None),
            };
            let mut value = || attached.or_else(|| args.next()).map(str::to_owned);
            match flag {
                "-p" | "--profile" => parsed.profile = value(),
                "-c" | "--config" => parsed.config.extend(value().filter(|s| is_routing(s))),
                "--local-provider" => parsed.local_provider = value(),
                "--oss" => parsed.is_oss = true,
                _ => {}
            }
        }
        parsed
    }
}

fn is_routing(setting: &str) -> bool {
    ROUTING_KEYS
        .iter()
        .any(|key| setting.trim_start().starts_with(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_read_in_each_of_its_spellings() {
        for args in [
            &["exec", "-p", "local", "-c", "model_provider=x"][..],
            &[
                "--profile=local",
                "--config=model_provider=x",
                "-c",
                "notify=[]",
            ],
            &["-plocal", "-cmodel_provider=x", "--", "-p", "other"],
        ] {
            let expected = CodexArgs {
                profile: Some("local".into()),
                config: vec!["model_provider=x".into()],
                ..CodexArgs::default()
            };
            assert_eq!(CodexArgs::parse(args), expected, "{args:?}");
        }
    }
}
