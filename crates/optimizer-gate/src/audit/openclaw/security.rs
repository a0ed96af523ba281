//! Settings that let strangers in, or let the agent out.

use std::os::unix::fs::MetadataExt;

use super::addresses::{cleartext, covers_public};
use super::installed::{own_plugins, state_folders};
use super::scopes::{agents, channels, roster, tool_policies, tools, tools_of};
use crate::audit::Subject;
use crate::audit::check::When::{Is, IsNot, Set, Test, Unset};
use crate::audit::check::{Check, Hit, fail, info, top, top_if, warn};
use crate::audit::credentials::{is_secret, is_written_out};
use crate::audit::setting::{Scope, Setting};
use crate::audit::subject::is_interpreter;
use crate::document::Edit;
use crate::files::read_text;
use crate::report::Risk::{High, Low, Medium};
use crate::report::Status;

const MIN_SECRET_CHARS: usize = 24;

#[rustfmt::skip]
pub(super) const CHECKS: &[Check] = &[
    warn("gate-bypass", "The agent can change this config without asking anybody, so the gate is only a convention.")
        .by(bypass).advise("set `sandbox.mode` to \"all\", or make exec ask and confine the file tools to the workspace"),
    fail("bind-no-auth", "Anybody who can reach the port controls the agent. On loopback, remote clients lose access.")
        .when(without_auth, &["gateway.bind"], Test(is_exposed)).set(r#""loopback""#, High),
    fail("auth-none", "Every local program, and every web page that reaches the port, controls the agent.")
        .when(top, &["gateway.auth.mode"], Is(&["none"])).advise("create a token: `openclaw doctor --fix --generate-gateway-token`"),
    warn("secret-short", "A short secret can be guessed.")
        .by(short_secrets).advise("replace it with 24 random characters or more"),
    warn("secret-inline", "Whoever reads the file, a backup of it or the agent's context has the secret.")
        .by(inline_secrets).advise("set a variable for the gateway first, then write ${NAME} here"),
    info("no-rate-limit", "The gateway is reachable from the network, and guesses at its secret are not slowed.")
        .when(on_the_network, &["gateway.auth.rateLimit"], Unset)
        .set(r#"{"maxAttempts":10,"windowMs":60000,"lockoutMs":300000}"#, High),
    fail("funnel-public", "Funnel publishes the gateway to the whole internet; `serve` keeps it in your tailnet.")
        .when(top, &["gateway.tailscale.mode"], Is(&["funnel"])).set(r#""serve""#, High),
    fail("origin-wildcard", "Any web page that you open may talk to the control UI.")
        .when(top, &["gateway.controlUi.allowedOrigins"], Test(|origins| origins.has("*"))).advise("list the origins that you use"),
    warn("host-header-origin", "Trusting the Host header opens the control UI to DNS rebinding.")
        .when(top, &["gateway.controlUi.dangerouslyAllowHostHeaderOriginFallback"], Is(&["true"])).unset(High),
    fail("pairing-wide-cidr", "Devices at public addresses are paired without anybody being asked.")
        .when(top, &["gateway.nodes.pairing.autoApproveCidrs"], Test(|ranges| ranges.strings().into_iter().any(covers_public)))
        .unset(High),
    fail("dm-open", "Anybody who finds the bot can give the agent orders.")
        .by(open_dms).edits(High),
    warn("group-open", "Any member of any group that the bot is in can give the agent orders.")
        .by(open_groups).edits(High),
    warn("dm-shared-session", "Several people write to one session, so each can draw out what the others said.")
        .when(with_several_senders, &["session.dmScope"], Test(|scope| !scope.is_set() || scope.is("main")))
        .set(r#""per-channel-peer""#, Medium),
    warn("exec-unprompted", "The agent runs any command on this machine as you, and nobody is asked.")
        .by(unprompted_exec).edits(High),
    warn("inline-eval", "An interpreter is allowed, so `python -c` and the like run anything without a prompt.")
        .when(with_allowed_interpreter, &["exec.strictInlineEval"], IsNot("true")).set("true", Medium),
    fail("elevated-wildcard", "Any sender may run commands outside the sandbox.")
        .by(elevated_for_all).edits(High),
    warn("fs-unconfined", "The file tools reach beyond the workspace, this config included.")
        .by(unconfined_files).edits(Medium),
    warn("chat-admin-commands", "A chat message can run commands or rewrite the config.")
        .by(admin_commands).edits(High),
    fail("sandbox-escape", "With this, code in the sandbox can reach the machine that it runs on.")
        .by(sandbox_escapes).edits(High),
    warn("private-network", "A web page or a prompt can steer the agent to services on your own network.")
        .when(top, &[
            "browser.ssrfPolicy.dangerouslyAllowPrivateNetwork",
            "tools.web.fetch.ssrfPolicy.dangerouslyAllowPrivateNetwork",
            "cron.webhookSsrfPolicy.dangerouslyAllowPrivateNetwork",
        ], Is(&["true"])).unset(Medium),
    warn("browser-no-sandbox", "A page that exploits the browser gets your account. Some containers need this.")
        .when(top, &["browser.noSandbox"], Is(&["true"])).unset(Medium),
    fail("hook-token-reused", "Every service that may call a webhook can also control the gateway.")
        .by(reused_token).advise("give the hooks a token of their own"),
    warn("hook-caller-session", "A webhook's caller can write into any session.")
        .when(without_session_prefixes, &["hooks.allowRequestSessionKey"], Is(&["true"])).unset(Medium),
    warn("hook-unsafe-content", "Mail and webhook text reaches the model without being marked as untrusted.")
        .when(top, &["hooks.gmail.allowUnsafeExternalContent", "hooks.mappings.*.allowUnsafeExternalContent"], Is(&["true"]))
        .unset(Low),
    warn("allow-empty", "OpenClaw takes an empty allow list for no list at all, so everything is allowed.")
        .by(empty_allow_lists).advise("list what is allowed, or switch the feature off; `deny: [\"*\"]` forbids every tool"),
    warn("plugins-no-allowlist", "Any plugin that lands in the extensions folder is loaded, with the gateway's rights.")
        .when(with_own_plugins, &["plugins.allow"], Test(|allow| !allow.is_filled())).advise("list the ids of the plugins that you use"),
    warn("mcp-tls-off", "Anybody on the way to this server can read and forge its traffic.")
        .when(top, &["mcp.servers.*.sslVerify"], Is(&["false"])).unset(Medium),
    warn("cleartext-endpoint", "Prompts and keys cross the internet unencrypted.")
        .by(cleartext).advise("use https"),
    warn("cross-agent-open", "Each agent can read the sessions of the others.")
        .when(with_sociable_agents, &["tools.sessions.visibility"], Test(|reach| !reach.is_set() || reach.is("all")))
        .set(r#""agent""#, Medium),
    info("skills-self-edit", "The agent can rewrite its own skills without asking.")
        .by(self_editing).edits(Low),
    warn("redaction-replaced", "These patterns replace the built-in ones, so known kinds of secret may reach logs.")
        .when(top, &["logging.redactPatterns"], Set).advise("remove it, or make sure that it covers your keys"),
    warn("content-exported", "The text of messages and tool calls goes to the telemetry collector.")
        .when(top, &["diagnostics.otel.captureContent"], Is(&["true"])).unset(Low),
    warn("audit-ledger-off", "There is no record of what the agent did.")
        .when(top, &["logging.audit.enabled"], Is(&["false"])).unset(Low),
    warn("mdns-full", "The local network is told the CLI's path and the SSH port.")
        .when(top, &["discovery.mdns.mode"], Is(&["full"])).unset(Medium),
    warn("file-mode", "Other accounts can get at the config and its secrets. A group may be sharing it on purpose.")
        .by(wide_modes).edits(High).advise("run `chmod 700` on the folder"),
];

fn empty_allow_lists(subject: &Subject<'_>) -> Vec<Hit> {
    const OF_TOOLS: [&str; 5] = [
        "allow",
        "sandbox.tools.allow",
        "subagents.tools.allow",
        "byProvider.*.allow",
        "toolsBySender.*.allow",
    ];
    const OTHERS: [&str; 12] = [
        "tools.agentToAgent.allow",
        "plugins.allow",
        "skills.allowBundled",
        "agents.defaults.modelPolicy.allow",
        "agents.entries.*.modelPolicy.allow",
        "agents.list.*.modelPolicy.allow",
        "channels.*.groups.*.tools.allow",
        "channels.*.accounts.*.groups.*.tools.allow",
        "gateway.auth.trustedProxy.allowUsers",
        "gateway.http.endpoints.responses.files.urlAllowlist",
        "gateway.http.endpoints.responses.images.urlAllowlist",
        "hooks.allowedSessionKeyPrefixes",
    ];
    let allows_all = |list: &Setting<'_>| {
        let keys = list.path.keys();
        let holder = keys[..keys.len() - 1]
            .iter()
            .fold(subject.root.clone(), |holder, key| holder.key(key));
        let is_shut = holder.key("deny").has("*")
            || holder.key("enabled").is("false")
            || holder.key("allowUrl").is("false");
        list.node.is_some_and(|node| node.is_list()) && !list.is_filled() && !is_shut
    };
    let policies = tool_policies(subject);
    let of_tools = policies
        .iter()
        .flat_map(|tools| OF_TOOLS.iter().flat_map(|key| tools.select(key)));
    let lists = of_tools.chain(subject.select(&OTHERS));
    lists
        .filter(allows_all)
        .map(|list| list.that("is empty"))
        .collect()
}

fn is_exposed(bind: &Setting<'_>) -> bool {
    bind.is_set() && !bind.is("loopback")
}

fn without_auth<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    top_if(subject, subject.get("gateway.auth.mode").is("none"))
}

fn on_the_network<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    top_if(subject, is_exposed(&subject.get("gateway.bind")))
}

fn with_several_senders<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let is_shared = |channel: &Scope<'_>| {
        let policy = channel.get("dmPolicy");
        let senders = channel.get("allowFrom");
        !policy.is("disabled")
            && (policy.is("open") || senders.has("*") || senders.key("1").is_set())
    };
    top_if(subject, channels(subject).iter().any(is_shared))
}

fn without_session_prefixes<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    top_if(
        subject,
        !subject.get("hooks.allowedSessionKeyPrefixes").is_filled(),
    )
}

fn with_own_plugins<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    top_if(
        subject,
        !subject.get("plugins.enabled").is("false") && !own_plugins(subject).is_empty(),
    )
}

fn with_sociable_agents<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let pairs = subject.get("tools.agentToAgent");
    let is_limited = pairs.key("enabled").is("false")
        || pairs.key("allow").is_filled() && !pairs.key("allow").has("*");
    top_if(subject, roster(subject).len() > 1 && !is_limited)
}

fn with_allowed_interpreter<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let approved = state_folders(subject).iter().any(|folder| {
        let approvals: serde_json::Value =
            serde_json::from_str(&read_text(&folder.join("exec-approvals.json")))
                .unwrap_or_default();
        let agents = approvals["agents"]
            .as_object()
            .into_iter()
            .flat_map(|agents| agents.values());
        let mut entries = agents
            .filter_map(|agent| agent["allowlist"].as_array())
            .flatten();
        entries.any(|entry| entry["pattern"].as_str().is_some_and(is_interpreter))
    });
    let mut tools = tools(subject);
    tools.retain(|tools| {
        approved
            || tools
                .get("exec.safeBins")
                .strings()
                .into_iter()
                .any(is_interpreter)
    });
    tools
}

/// Whether an agent has a tool, which belongs to `group`.
fn has_tool(tools: &Scope<'_>, tool: &str, group: &str) -> bool {
    let names = |list: Setting<'_>| [tool, group, "*"].iter().any(|name| list.has(name));
    let is_shut_out = |layer: &Setting<'_>| {
        names(layer.key("deny")) || layer.key("allow").is_filled() && !names(layer.key("allow"))
    };
    let in_profile =
        !tools.get("profile").is_any(&["minimal", "messaging"]) || names(tools.get("alsoAllow"));
    in_profile && !tools.layers().any(is_shut_out)
}

fn unprompted_exec(subject: &Subject<'_>) -> Vec<Hit> {
    let unprompted = agents(subject).into_iter().filter_map(|agent| {
        let tools = tools_of(subject, &agent);
        let is_confined = agent.get("sandbox.mode").is("all")
            && !tools.get("exec.host").is_any(&["gateway", "node"]);
        let is_policy = |exec: &Setting<'_>| {
            ["mode", "security", "ask"]
                .iter()
                .any(|key| exec.key(key).is_set())
        };
        let exec = tools
            .layers()
            .map(|layer| layer.key("exec"))
            .find(is_policy)
            .unwrap_or(subject.get("tools.exec"));
        let mode = exec.key("mode");
        let security = exec.key("security");
        let is_legacy = !mode.is_set() && is_policy(&exec);
        let is_full = match is_legacy {
            true => {
                !tools.get("exec.security").is_any(&["deny", "allowlist"])
                    && !tools.get("exec.ask").is("always")
            }
            false => !mode.is_set() || mode.is("full"),
        };
        (is_full && !is_confined && has_tool(&tools, "exec", "group:runtime")).then(|| {
            match is_legacy {
                // The host refuses `mode` beside the older pair.
                true => security
                    .hit()
                    .set("allowlist")
                    .edit([Edit::set(exec.path.key("ask"), "on-miss")]),
                false => mode.hit().set("ask"),
            }
        })
    });
    unprompted.collect()
}

fn unconfined_files(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    for agent in agents(subject) {
        let tools = tools_of(subject, &agent);
        let files = tools.get("fs.workspaceOnly");
        let patches = tools.get("exec.applyPatch.workspaceOnly");
        let can_write = ["write", "edit"]
            .iter()
            .any(|tool| has_tool(&tools, tool, "group:fs"));
        let by_default = !files.is_set() && can_write && !agent.get("sandbox.mode").is("all");
        hits.extend((by_default || files.is("false")).then(|| files.hit().set(true)));
        hits.extend(patches.is("false").then(|| patches.hit().set(true)));
    }
    hits
}

fn bypass(subject: &Subject<'_>) -> Vec<Hit> {
    let ways = [
        (unprompted_exec(subject), "its shell"),
        (unconfined_files(subject), "its file tools"),
    ];
    let open: Vec<_> = ways
        .iter()
        .filter_map(|(hits, way)| Some((hits.first()?, *way)))
        .collect();
    let names: Vec<&str> = open.iter().map(|(_, way)| *way).collect();
    let message = format!("an agent can go round the gate with {}", names.join(" or "));
    open.first()
        .map(|(hit, _)| Hit::at(hit.place.clone(), message))
        .into_iter()
        .collect()
}

fn short_secrets(subject: &Subject<'_>) -> Vec<Hit> {
    let secrets = subject.select(&["gateway.auth.token", "gateway.auth.password", "hooks.token"]);
    let is_short = |setting: &&Setting<'_>| {
        is_written_out(setting)
            && setting
                .str()
                .is_some_and(|text| text.chars().count() < MIN_SECRET_CHARS)
    };
    secrets
        .iter()
        .filter(is_short)
        .map(|setting| setting.that(format!("has fewer than {MIN_SECRET_CHARS} characters")))
        .collect()
}

fn inline_secrets(subject: &Subject<'_>) -> Vec<Hit> {
    let sections = subject.select(&[
        "models", "channels", "env", "skills", "mcp", "plugins", "tools", "memory", "tts", "talk",
    ]);
    let secrets = sections
        .iter()
        .flat_map(Setting::descendants)
        .filter(|setting| is_secret(subject, setting));
    secrets
        .map(|setting| setting.that("holds the secret itself"))
        .collect()
}

fn reused_token(subject: &Subject<'_>) -> Vec<Hit> {
    let token = subject.get("hooks.token");
    let same = subject
        .select(&["gateway.auth.token", "gateway.auth.password"])
        .into_iter();
    let same = same.filter(|secret| secret.value() == token.value() && !token.is(""));
    same.map(|secret| token.that(format!("is the same as `{}`", secret.path)))
        .collect()
}

fn open_dms(subject: &Subject<'_>) -> Vec<Hit> {
    let open = channels(subject)
        .into_iter()
        .filter(|channel| channel.get("dmPolicy").is("open"));
    let close = |channel: Scope<'_>| {
        let senders = Some(channel.get("allowFrom")).filter(|senders| senders.has("*"));
        channel
            .get("dmPolicy")
            .hit()
            .set("pairing")
            .edit(senders.map(|senders| Edit::RemoveItem(senders.path, "*".into())))
    };
    open.map(close).collect()
}

fn open_groups(subject: &Subject<'_>) -> Vec<Hit> {
    let of_channel = |channel: Scope<'_>| {
        let policies = channel
            .own
            .select("groups.*.groupPolicy")
            .into_iter()
            .chain([channel.get("groupPolicy")]);
        policies
            .filter(|policy| policy.is("open"))
            .map(|policy| policy.hit().set("allowlist"))
            .collect::<Vec<_>>()
    };
    let defaults = Scope::new(subject.get("channels.defaults"), []);
    channels(subject)
        .into_iter()
        .chain([defaults])
        .flat_map(of_channel)
        .collect()
}

fn elevated_for_all(subject: &Subject<'_>) -> Vec<Hit> {
    let on = tools(subject)
        .into_iter()
        .filter(|tools| !tools.get("elevated.enabled").is("false"));
    let lists = on.flat_map(|tools| {
        tools
            .layers()
            .flat_map(|layer| layer.select("elevated.allowFrom.*"))
            .collect::<Vec<_>>()
    });
    let wild = lists.filter(|senders| senders.has("*"));
    wild.map(|senders| {
        senders
            .hit()
            .edit([Edit::RemoveItem(senders.path.clone(), "*".into())])
    })
    .collect()
}

fn admin_commands(subject: &Subject<'_>) -> Vec<Hit> {
    let is_open = !open_dms(subject).is_empty() || !open_groups(subject).is_empty();
    let commands = subject.select(&[
        "commands.bash",
        "commands.config",
        "commands.mcp",
        "commands.plugins",
    ]);
    commands
        .iter()
        .filter(|on| on.is("true"))
        .map(|on| on.hit().unset().status_if(is_open, Status::Fail))
        .collect()
}

fn sandbox_escapes(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    for docker in subject
        .select(&["agents.defaults", "agents.entries.*", "agents.list.*"])
        .iter()
        .map(|agent| agent.get("sandbox.docker"))
    {
        let network = docker.key("network");
        let binds = docker.key("binds");
        let is_shared = network
            .str()
            .is_some_and(|name| name == "host" || name.starts_with("container:"));
        hits.extend(is_shared.then(|| network.hit().unset()));
        let profiles = ["seccompProfile", "apparmorProfile"].map(|key| docker.key(key));
        hits.extend(
            profiles
                .iter()
                .filter(|profile| profile.is("unconfined"))
                .map(|profile| profile.hit().unset()),
        );
        let sockets = binds
            .strings()
            .into_iter()
            .filter(|bind| bind.contains("docker.sock"));
        hits.extend(sockets.map(|bind| {
            binds
                .that("mounts Docker's socket")
                .edit([Edit::RemoveItem(binds.path.clone(), bind.into())])
        }));
    }
    hits
}

fn self_editing(subject: &Subject<'_>) -> Vec<Hit> {
    let mode = subject.get("skills.workshop.autonomous.mode");
    let approval = subject.get("skills.workshop.approvalPolicy");
    let automatic = [(mode, "propose"), (approval, "pending")]
        .into_iter()
        .filter(|(setting, _)| !setting.is_set() || setting.is("auto"));
    automatic
        .map(|(setting, asking)| setting.hit().set(asking))
        .reduce(|first, second| first.edit(second.edits))
        .into_iter()
        .collect()
}

fn wide_modes(subject: &Subject<'_>) -> Vec<Hit> {
    let wide = |path: &std::path::Path, mode: u32| {
        let hit = Hit::in_file(path, format!("its mode is {mode:04o}"))
            .status_if(mode & 0o002 != 0, Status::Fail);
        (mode & 0o077 != 0).then_some(hit)
    };
    let files = subject.config.sources.iter().filter_map(|source| {
        Some(Hit {
            mode: Some(source.mode & 0o700),
            ..wide(&source.path, source.mode)?
        })
    });
    let folder = subject
        .folder()
        .filter(|folder| subject.config.path().starts_with(folder));
    files
        .chain(folder.and_then(|folder| wide(&folder, folder.metadata().ok()?.mode() & 0o7777)))
        .collect()
}
