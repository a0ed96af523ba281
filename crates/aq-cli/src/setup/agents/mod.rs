//! Sets up Claude Code and Codex, which take hooks and MCP servers in the same form.

mod checkup;
mod entries;
mod exclude;
mod trust;

use std::path::PathBuf;

use anyhow::Result;
use optimizer_gate::{Host, KeyPath, Target};

pub(super) use self::checkup::doctor;
use super::{Changes, Job, Scope, slug};
use crate::Context;
use crate::engines::Name;
use crate::settings::Guard;

/// Where one installation's entries are.
#[derive(PartialEq)]
struct Place {
    hooks: PathBuf,
    servers: PathBuf,
    /// The key of aq's MCP server in `servers`.
    server: KeyPath,
}

impl Place {
    fn of(context: &Context, target: &Target, scope: Scope) -> Self {
        let (host, env) = (target.host, &context.env);
        let in_full = |path: Option<PathBuf>| context.cwd.join(path.unwrap_or_default());
        let (own, servers, root) = (
            in_full(host.folder(env)),
            in_full(host.servers_file(env)),
            target.root(env),
        );
        let repository = target.main_checkout().unwrap_or_else(|| root.clone());
        let (hooks, servers, table) = match (host, scope) {
            (Host::Codex, Scope::User) => (own.join("hooks.json"), servers, "mcp_servers".into()),
            (Host::Codex, Scope::Project) => {
                // In any work tree, Codex takes its hooks from the main one.
                let main = if root.join(".git").exists() {
                    &repository
                } else {
                    &root
                };
                (
                    main.join(".codex/hooks.json"),
                    root.join(".codex/config.toml"),
                    "mcp_servers".into(),
                )
            }
            (_, Scope::User) => (own.join("settings.json"), servers, "mcpServers".into()),
            // The project's own `.mcp.json` is shared with the team.
            (_, Scope::Project) => {
                let table = KeyPath::from("projects")
                    .key(repository.to_string_lossy())
                    .key("mcpServers");
                (root.join(exclude::LOCAL_SETTINGS), servers, table)
            }
        };
        Self {
            hooks,
            servers,
            server: KeyPath::key(&table, "aq"),
        }
    }

    /// The server as a receipt names it.
    fn server_record(&self) -> (PathBuf, Vec<String>) {
        (self.servers.clone(), self.server.keys().to_vec())
    }
}

pub(super) fn hooks_file(context: &Context, target: &Target, scope: Scope) -> PathBuf {
    Place::of(context, target, scope).hooks
}

pub(super) fn install(job: &Job<'_>, changes: &mut Changes) -> Result<()> {
    let (context, host, place) = (job.context, job.target.host, job.place(job.scope));
    if (host, job.scope) == (Host::ClaudeCode, Scope::Project) && !place.hooks.exists() {
        exclude::add(&job.target.root(&context.env), changes)?;
    }
    let owns_server = entries::owns_server(job, &place, changes)?;
    entries::add_hooks(job, &place, changes)?;
    if has_tools(job.only.as_deref()) {
        entries::add_server(job, &place, owns_server, changes)?;
    } else {
        entries::remove_server(job, &place, owns_server, changes)?;
    }
    changes
        .receipt
        .installations
        .insert(place.hooks.clone(), job.only.clone());

    let reviewer = super::checkup::reviewer(context, own_engine(host));
    match reviewer.fix {
        _ if job
            .only
            .as_ref()
            .is_some_and(|only| !only.contains(&Guard::Loop) && !only.contains(&Guard::Review)) => {
        }
        Some(fix) => changes.note(format!(
            "Nothing can review yet ({}): {fix}.",
            reviewer.message
        )),
        None => changes.note(format!("Billing: {}.", reviewer.message)),
    }
    if host == Host::Codex {
        let (is_user, other) = match job.scope {
            Scope::Project => (place == job.place(Scope::User), Scope::User),
            Scope::User => (true, Scope::Project),
        };
        if !is_user {
            changes.note("Codex has no private file for a project. These name a path on this machine: do not commit them.");
        }
        let other = job.place(other);
        if other != place
            && changes
                .value(&other.hooks)
                .is_ok_and(|value| !entries::own_hooks(job, &value).is_empty())
        {
            changes.note(format!(
                "{} has aq's hooks too, and Codex runs both: {KEEP_ONE}.",
                other.hooks.display()
            ));
        }
        changes.note(
            "Codex skips hooks that you have not trusted. Start `codex`, trust them, then run `aq doctor`.",
        );
    } else {
        changes
            .note("Start a new Claude Code session. `aq doctor` says whether the guards are live.");
    }
    Ok(())
}

pub(super) fn uninstall(job: &Job<'_>, scopes: &[Scope], changes: &mut Changes) -> Result<()> {
    for &scope in scopes {
        let place = job.place(scope);
        let owns_server = entries::owns_server(job, &place, changes)?;
        entries::remove_hooks(job, &place, changes)?;
        entries::remove_server(job, &place, owns_server, changes)?;
        if (job.target.host, scope) == (Host::ClaudeCode, Scope::Project)
            && changes.bytes(&place.hooks)?.is_none()
        {
            exclude::remove(&job.target.root(&job.context.env), changes)?;
        }
        changes.receipt.installations.remove(&place.hooks);
    }
    let others: Vec<PathBuf> = changes
        .receipt
        .installations
        .keys()
        .filter(|file| file.exists())
        .cloned()
        .collect();
    for file in others {
        changes.note(format!("aq is still installed in {}.", file.display()));
    }
    Ok(())
}

const KEEP_ONE: &str = "remove one set with `aq uninstall codex --scope project` or `--scope user`";

impl Job<'_> {
    fn place(&self, scope: Scope) -> Place {
        Place::of(self.context, &self.target, scope)
    }

    fn install_command(&self, scope: Scope) -> String {
        format!(
            "`aq install {}{}`",
            slug(self.target.host),
            if scope == Scope::User {
                " --scope user"
            } else {
                ""
            }
        )
    }
}

/// Every guard but the loop has a tool.
fn has_tools(only: Option<&[Guard]>) -> bool {
    only.is_none_or(|only| only.iter().any(|guard| *guard != Guard::Loop))
}

fn own_engine(host: Host) -> Name {
    if host == Host::Codex {
        Name::Codex
    } else {
        Name::Claude
    }
}
