//! What OpenClaw has on disk: its version, its plugins, and each agent's workspace.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use aq_core::os::Env;
use serde::Deserialize;

use super::scopes::{agent_id, agents};
use crate::audit::Subject;
use crate::audit::setting::{Scope, Setting};
use crate::config::Config;
use crate::files::read_text;

/// The year and month of the release that the tables describe.
const KNOWN: (u32, u32) = (2026, 9);

/// The plugins that come with that release.
const BUNDLED: &str = "a2a active-memory admin-http-rpc alibaba anthropic apple-fm azure-speech beam bonjour browser \
    canvas clawrouter code-mode-quickjs copilot-proxy crabbox cua-computer deepgram device-pair document-extract \
    elevenlabs fal file-transfer geolocation github github-copilot google huggingface image-generation-core imap \
    linux-node litellm llm-task lmstudio logbook memory-core memory-wiki microsoft microsoft-foundry migrate-claude \
    migrate-hermes minimax nvidia oc-path ollama onepassword openai opencode-go openrouter policy reef runway \
    senseaudio session-share sglang talk-voice telegram together tts-local-cli vault vllm web-readability webhooks \
    workboard xai";

/// The workspace files that go into every prompt.
const BOOTSTRAP_FILES: [&str; 6] = [
    "AGENTS.md",
    "SOUL.md",
    "IDENTITY.md",
    "USER.md",
    "BOOTSTRAP.md",
    "MEMORY.md",
];

/// The release of OpenClaw that will read the config.
pub(crate) struct Version {
    pub text: String,
    release: (u32, u32),
    /// Its package, if it is installed.
    package: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    id: String,
    name: String,
    version: String,
}

impl Version {
    /// The version on `PATH`, found without running it, or else the one that last wrote `config`.
    pub(in crate::audit) fn find(env: &Env, config: Option<&Config>) -> Option<Self> {
        let (text, package) = match installed_package(env) {
            Some((package, version)) => (version, Some(package)),
            None => (
                Setting::root(&config?.root)
                    .get("meta.lastTouchedVersion")
                    .str()?
                    .to_owned(),
                None,
            ),
        };
        let mut numbers = text.split(['.', '-']).map(|number| number.parse().ok());
        let release = (numbers.next()??, numbers.next()??);
        Some(Self {
            text,
            release,
            package,
        })
    }

    pub(in crate::audit) fn is_old(&self) -> bool {
        self.release < KNOWN
    }

    pub(super) fn is_known(&self) -> bool {
        self.release == KNOWN
    }
}

/// The package behind the `openclaw` on `PATH`, which is a link into it or a script that names it.
fn installed_package(env: &Env) -> Option<(PathBuf, String)> {
    let program = env.find_program("openclaw", None)?.canonicalize().ok()?;
    let package_of = |file: &Path| {
        file.ancestors().skip(1).take(2).find_map(|folder| {
            let Manifest { name, version, .. } = manifest(&folder.join("package.json"));
            (name == "openclaw").then(|| (folder.to_owned(), version))
        })
    };
    package_of(&program).or_else(|| {
        let script = read_text(&program);
        let words = script
            .split(['"', '\'', ' ', '\n'])
            .filter(|word| word.contains("/openclaw/"));
        words.take(8).find_map(|word| {
            package_of(&program.with_file_name(word.trim_start_matches("$basedir/")))
        })
    })
}

fn manifest(path: &Path) -> Manifest {
    serde_json::from_str(&read_text(path)).unwrap_or_default()
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect()
}

/// The folders that may be the host's state: the usual one, and the config's own.
pub(super) fn state_folders(subject: &Subject<'_>) -> BTreeSet<PathBuf> {
    subject
        .folder()
        .into_iter()
        .chain(subject.config.path().parent().map(Path::to_owned))
        .collect()
}

/// The ids of the plugins that the user installed.
pub(super) fn own_plugins(subject: &Subject<'_>) -> BTreeSet<String> {
    let listed = subject
        .get("plugins.load.paths")
        .strings()
        .into_iter()
        .map(|path| subject.locate(path));
    let mut folders: Vec<PathBuf> = listed
        .flat_map(|path| subfolders(&path).into_iter().chain([path]))
        .collect();
    for state in state_folders(subject) {
        folders.extend(subfolders(&state.join("extensions")));
        folders.extend(
            subfolders(&state.join("git"))
                .iter()
                .flat_map(|checkout| subfolders(checkout)),
        );
        folders.extend(npm_plugins(&state));
    }
    let id = |folder: &PathBuf| match manifest(&folder.join("openclaw.plugin.json")).id {
        id if id.is_empty() && folder.parent()?.ends_with("extensions") && folder.is_dir() => {
            Some(folder.file_name()?.to_string_lossy().into_owned())
        }
        id => Some(id).filter(|id| !id.is_empty()),
    };
    folders.iter().filter_map(id).collect()
}

pub(super) fn bundled_plugins(subject: &Subject<'_>) -> BTreeSet<String> {
    let package = subject.version.and_then(|version| version.package.as_ref());
    let folders = package
        .into_iter()
        .flat_map(|package| ["dist/extensions", "extensions"].map(|name| package.join(name)));
    let found = folders.flat_map(|folder| subfolders(&folder));
    let names = found.filter_map(|folder| Some(folder.file_name()?.to_string_lossy().into_owned()));
    BUNDLED
        .split_whitespace()
        .map(str::to_owned)
        .chain(names)
        .collect()
}

/// The packages that were installed from npm as plugins, as opposed to the packages that those need.
fn npm_plugins(state: &Path) -> Vec<PathBuf> {
    let projects = subfolders(&state.join("npm/projects"))
        .into_iter()
        .chain([state.join("npm")]);
    let packages = projects.flat_map(|project| subfolders(&project.join("node_modules")));
    let is_scope = |folder: &Path| {
        folder
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
    };
    let packages = packages.flat_map(|folder| {
        if is_scope(&folder) {
            subfolders(&folder)
        } else {
            vec![folder]
        }
    });
    packages
        .filter(|package| package.join("openclaw.plugin.json").exists())
        .collect()
}

fn workspace(subject: &Subject<'_>, agent: &Scope<'_>, is_alone: bool) -> Option<PathBuf> {
    let is_main = is_alone || agent.own.key("default").is("true");
    let id = agent_id(&agent.own);
    Some(
        match (
            agent.own.key("workspace").str(),
            agent.get("workspace").str(),
        ) {
            (Some(own), _) => subject.locate(own),
            (None, Some(shared)) => subject.locate(shared).join(if is_main { "" } else { id }),
            (None, None) => subject.folder()?.join(if is_main {
                "workspace".to_owned()
            } else {
                format!("workspace-{id}")
            }),
        },
    )
}

/// Each agent, with its workspace's bootstrap files and their lengths in characters.
pub(super) fn bootstraps<'a>(subject: &Subject<'a>) -> Vec<(Scope<'a>, Vec<(PathBuf, usize)>)> {
    let agents = agents(subject);
    let is_alone = agents.len() == 1;
    let measure = |agent: Scope<'a>| {
        let folder = workspace(subject, &agent, is_alone)
            .filter(|_| !agent.get("contextInjection").is("never"))?;
        let files = BOOTSTRAP_FILES.map(|name| {
            (
                folder.join(name),
                read_text(&folder.join(name)).chars().count(),
            )
        });
        Some((agent, files.into()))
    };
    agents.into_iter().filter_map(measure).collect()
}

/// Where skills, plugins and hooks are installed: each a folder, and a path that must stay within it.
pub(crate) fn installed_folders(subject: &Subject<'_>) -> Vec<(PathBuf, &'static str)> {
    let agents = agents(subject);
    let mut folders = Vec::new();
    for state in state_folders(subject) {
        folders.extend(["skills", "extensions", "hooks", "git"].map(|name| (state.clone(), name)));
        folders.extend(npm_plugins(&state).into_iter().map(|package| (package, "")));
        folders.extend(
            subfolders(&state.join("agents"))
                .into_iter()
                .map(|agent| (agent, "agent/workshop-skills")),
        );
    }
    for workspace in agents
        .iter()
        .filter_map(|agent| workspace(subject, agent, agents.len() == 1))
    {
        let names = ["skills", ".agents/skills", "hooks", ".openclaw/extensions"];
        folders.extend(names.map(|name| (workspace.clone(), name)));
    }
    let listed = subject.select(&[
        "plugins.load.paths",
        "skills.load.extraDirs",
        "hooks.internal.load.extraDirs",
    ]);
    folders.extend(
        listed
            .iter()
            .flat_map(Setting::strings)
            .map(|path| (subject.locate(path), "")),
    );
    folders
}
