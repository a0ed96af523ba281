//! Every check, with a config that trips it and a like one that does not.

use std::collections::BTreeSet;

use optimizer_gate::{Host, Profile, checks};

use crate::home::{CONFIG, Home};

/// A check, whether aq can fix it, and a config in which `«bad|good»` marks what makes the difference.
/// `AD{…}` stands for OpenClaw's `agents: { defaults: {…} }`.
type Row = (&'static str, bool, &'static str);

const FIX: bool = true;
const ADVICE: bool = false;

#[rustfmt::skip]
const OPENCLAW: &[Row] = &[
    ("duplicate-key", ADVICE, "cron: {}, «cron|ui»: {}"),
    ("gate-bypass", ADVICE, "AD{ sandbox: { mode: '«off|all»' } }"),
    ("gate-bypass", ADVICE, "tools: { exec: { mode: 'ask' }, fs: { workspaceOnly: «false|true» } }"),

    ("heartbeat-frequent", FIX, "AD{ heartbeat: { every: '«29m|30m»' } }"),
    ("heartbeat-frequent", FIX, "AD{ heartbeat: { every: '«90s|0m»' } }"),
    ("heartbeat-frequent", FIX, "agents: { defaults: { heartbeat: { every: '5m' } }, entries: { a: { heartbeat: { «target: 'last'|every: '1h30m'» } } } }"),
    ("allow-empty", ADVICE, "tools: { sandbox: { tools: { allow: [«|'read'»] } } }"),
    ("allow-empty", ADVICE, "agents: { entries: { a: { tools: { allow: [], deny: [«|'*'»] } } } }"),
    ("allow-empty", ADVICE, "plugins: { allow: [], enabled: «true|false» }"),
    ("heartbeat-full-history", FIX, "AD{ heartbeat: { «|isolatedSession: true» } }"),
    ("heartbeat-full-bootstrap", FIX, "AD{ heartbeat: { lightContext: «false|true» } }"),
    ("heartbeat-all-day", ADVICE, "AD{ heartbeat: { «|activeHours: { start: '08:00', end: '20:00' }» } }"),
    ("heartbeat-primary-model", ADVICE, "AD{ model: { primary: 'a/large', fallbacks: ['b/gpt-mini'] }, heartbeat: { «|model: 'b/gpt-mini'» } }"),
    ("pruning-off", FIX, "AD{ contextPruning: { mode: '«off|cache-ttl»' } }"),
    ("pruning-off", FIX, "AD{ model: '«openrouter/|»anthropic/claude-sonnet' }"),
    ("cache-disabled", FIX, "AD{ models: { 'a/b.1': { params: { cacheRetention: '«none|long»' } } } }"),
    ("cache-not-opted-in", FIX, "AD{ model: 'amazon-bedrock/claude-sonnet', «|params: { cacheRetention: 'long' }» }"),
    ("prune-before-cache-expiry", FIX, "AD{ params: { cacheRetention: 'long' }, contextPruning: { mode: 'cache-ttl', ttl: '«5m|1h»' } }"),
    ("bootstrap-every-turn", FIX, "AD{ workspace: '~/«large|project»' }"),
    ("bootstrap-cap-raised", FIX, "AD{ workspace: '~/«large|project»', bootstrapMaxChars: 50000 }"),
    ("image-oversize", FIX, "AD{ imageMaxDimensionPx: «1201|1200» }"),
    ("thinking-max", FIX, "agents: { list: [{ id: 'a', thinkingDefault: '«xhigh|high»' }] }"),
    ("fast-mode-always", FIX, "AD{ fastModeDefault: «true|'auto'» }"),
    ("utility-routing-off", FIX, "AD{ utilityModel: '«|a/b»' }"),
    ("subagent-primary-model", ADVICE, "AD{ model: 'a/large', models: { 'a/«haiku|gemini-pro»': {} } }"),
    ("subagent-fanout", FIX, "AD{ subagents: { maxConcurrent: «9|8» } }"),
    ("subagent-no-timeout", FIX, "AD{ subagents: { runTimeoutSeconds: «0|60» } }"),
    ("group-history-large", FIX, "channels: { slack: { accounts: { work: { historyLimit: «51|50» } } } }"),
    ("tool-search-off", FIX, "tools: { toolSearch: false }, mcp: { servers: { «notes: { command: 'notes' }|» } }"),

    ("config-invalid", ADVICE, "gateway: { «prot|port»: 1 }"),
    ("config-invalid", ADVICE, "gateway: { port: «'1'|1» }"),
    ("config-invalid", ADVICE, "gateway: { auth: { token: { source: '«vault|env»', provider: 'default', id: 'A' } } }"),
    ("config-invalid", ADVICE, "gateway: {}«|,» cron: {}"),
    ("gateway-mode-missing", FIX, "gateway: { «|mode: 'local'» }"),
    ("no-fallback", ADVICE, "AD{ model: { primary: 'a/b', fallbacks: [«|'c/d'»] } }"),
    ("fallback-one-provider", ADVICE, "AD{ model: { primary: 'a/b', fallbacks: ['«a|c»/d'] } }"),
    ("fallback-duplicate", FIX, "AD{ model: { primary: 'a/b', fallbacks: [«'a/b', 'c/d', |»'c/d'] } }"),
    ("model-unqualified", ADVICE, "AD{ model: 'quick', models: { 'a/b': { alias: '«other|quick»' } } }"),
    ("model-legacy-provider", ADVICE, "AD{ model: '«openai-codex|openai»/gpt' }"),
    ("compaction-off", FIX, "AD{ compaction: { enabled: «false|true» } }"),
    ("memory-flush-off", FIX, "AD{ compaction: { memoryFlush: { enabled: «false|true» } } }"),
    ("bootstrap-truncated", ADVICE, "AD{ workspace: '~/large', «|bootstrapMaxChars: 50000» }"),
    ("heartbeat-empty-window", ADVICE, "AD{ heartbeat: { activeHours: { start: '08:00', end: '«08|18»:00' } } }"),
    ("heartbeat-cron-off", ADVICE, "cron: { enabled: false }, AD{ heartbeat: { every: '«1h|0m»' } }"),
    ("run-unbounded", FIX, "AD{ timeoutSeconds: «0|600» }"),
    ("loop-guard-off", FIX, "tools: { loopDetection: { enabled: «false|true» } }"),
    ("session-cleanup-off", FIX, "session: { maintenance: { mode: '«warn|enforce»' } }"),
    ("reload-off", FIX, "gateway: { reload: { mode: '«off|hybrid»' } }"),
    ("env-ref-unset", ADVICE, "gateway: { auth: { token: '${«MISSING|HOME»}' } }"),
    ("env-ref-unset", ADVICE, "gateway: { auth: { token: '«|$»${lower}' } }"),
    ("placeholder-secret", ADVICE, "gateway: { auth: { token: '«__OPENCLAW_REDACTED__|${HOME}»' } }"),
    ("allowlist-empty", ADVICE, "channels: { telegram: { dmPolicy: 'allowlist', allowFrom: [«|7»] } }"),
    ("binding-unknown-agent", ADVICE, "agents: { entries: { ops: {} } }, bindings: [{ agentId: '«dev|ops»' }]"),
    ("roster-no-owner", ADVICE, "agents: { «|ownership: 'explicit',» entries: { a: {}, b: {} } }"),
    ("allow-with-also-allow", FIX, "tools: { allow: ['read'], «alsoAllow|deny»: ['exec'] }"),
    ("exec-sandbox-missing", ADVICE, "tools: { exec: { host: 'sandbox' } }, AD{ sandbox: { mode: '«off|all»' } }"),

    ("bind-no-auth", FIX, "gateway: { bind: 'lan', auth: { mode: '«none|token»' } }"),
    ("auth-none", ADVICE, "gateway: { auth: { mode: '«none|token»' } }"),
    ("secret-short", ADVICE, "hooks: { token: 'k3j5h7g9f1d2s4a6q8w0e1r«|2»' }"),
    ("secret-inline", ADVICE, "models: { providers: { a: { apiKey: «'k3j5h7g9f1d2'|{ source: 'env', id: 'A_KEY' }» } } }"),
    ("no-rate-limit", FIX, "gateway: { bind: '«lan|loopback»' }"),
    ("funnel-public", FIX, "gateway: { tailscale: { mode: '«funnel|serve»' } }"),
    ("origin-wildcard", ADVICE, "gateway: { controlUi: { allowedOrigins: ['«*|https://example.com»'] } }"),
    ("host-header-origin", FIX, "gateway: { controlUi: { dangerouslyAllowHostHeaderOriginFallback: «true|false» } }"),
    ("pairing-wide-cidr", FIX, "gateway: { nodes: { pairing: { autoApproveCidrs: ['10.0.0.0/«7|8»'] } } }"),
    ("pairing-wide-cidr", FIX, "gateway: { nodes: { pairing: { autoApproveCidrs: ['«::/0|fd00::/8»'] } } }"),
    ("dm-open", FIX, "channels: { telegram: { enabled: «true|false», dmPolicy: 'open', allowFrom: ['*'] } }"),
    ("group-open", FIX, "channels: { defaults: { groupPolicy: '«open|allowlist»' } }"),
    ("dm-shared-session", FIX, "channels: { telegram: { allowFrom: [1«, 2|»] } }"),
    ("exec-unprompted", FIX, "tools: { exec: { «|mode: 'ask'» } }"),
    ("exec-unprompted", FIX, "tools: { exec: { security: 'full', ask: '«off|always»' } }"),
    ("exec-unprompted", FIX, "tools: { exec: { mode: 'ask' } }, agents: { entries: { a: { tools: { exec: { mode: '«full|deny»' } } } } }"),
    ("inline-eval", FIX, "tools: { exec: { safeBins: ['«python3|jq»'] } }"),
    ("elevated-wildcard", FIX, "tools: { elevated: { allowFrom: { slack: ['«*|U1»'] } } }"),
    ("fs-unconfined", FIX, "tools: { fs: { «|workspaceOnly: true» } }"),
    ("chat-admin-commands", FIX, "commands: { config: «true|false» }"),
    ("sandbox-escape", FIX, "AD{ sandbox: { docker: { binds: ['«/var/run/docker.sock|/srv/data»:/x'] } } }"),
    ("sandbox-escape", FIX, "AD{ sandbox: { docker: { network: '«container:db|bridge»' } } }"),
    ("private-network", FIX, "browser: { ssrfPolicy: { dangerouslyAllowPrivateNetwork: «true|false» } }"),
    ("browser-no-sandbox", FIX, "browser: { noSandbox: «true|false» }"),
    ("hook-token-reused", ADVICE, "gateway: { auth: { token: '${A}' } }, hooks: { token: '${«A|B»}' }"),
    ("hook-caller-session", FIX, "hooks: { allowRequestSessionKey: true, «|allowedSessionKeyPrefixes: ['hook:']» }"),
    ("hook-unsafe-content", FIX, "hooks: { mappings: [{ allowUnsafeExternalContent: «true|false» }] }"),
    ("plugins-no-allowlist", ADVICE, "plugins: { load: { paths: ['~/plugin'] }, «|allow: ['mine']» }"),
    ("mcp-tls-off", FIX, "mcp: { servers: { a: { sslVerify: «false|true» } } }"),
    ("cleartext-endpoint", ADVICE, "models: { providers: { a: { baseUrl: 'http://«api.example.com|192.168.1.2»:80/v1' } } }"),
    ("cross-agent-open", FIX, "agents: { entries: { a: { default: true }, «b: {}|» } }"),
    ("skills-self-edit", FIX, "skills: { «|workshop: { autonomous: { mode: 'propose' }, approvalPolicy: 'pending' }» }"),
    ("redaction-replaced", ADVICE, "logging: { «redactPatterns: ['x']|» }"),
    ("content-exported", FIX, "diagnostics: { otel: { captureContent: «true|false» } }"),
    ("audit-ledger-off", FIX, "logging: { audit: { enabled: «false|true» } }"),
    ("mdns-full", FIX, "discovery: { mdns: { mode: '«full|minimal»' } }"),

    ("retired-key", FIX, "logging: { «redactSensitive: 'tools'|» }"),
    ("moved-key", FIX, "gateway: { nodes: { «denyCommands: ['camera.snap']|commands: { deny: ['camera.snap'] }» } }"),
    ("moved-key", FIX, "env: { «REGION: 'eu', TIER: 'b'|vars: { REGION: 'eu' }» }"),
    ("legacy-agent-list", ADVICE, "agents: { «list: [{ id: 'a' }]|entries: { a: {} }» }"),
    ("legacy-exec-policy", FIX, "tools: { exec: { «security: 'allowlist', ask: 'on-miss'|mode: 'ask'» } }"),
    ("inert-key", FIX, "session: { «mainKey: 'main'|» }"),
    ("comment-key", FIX, "«_comment: 'mine',|/* mine */» cron: {}"),
    ("allow-denied", FIX, "tools: { allow: ['read', 'exec'], deny: ['«exec|write»'] }"),
    ("plugin-stale", ADVICE, "plugins: { load: { paths: ['~/plugin'] }, allow: ['telegram', '«gone|mine»'] }"),
    ("debug-left-on", FIX, "logging: { level: '«trace|warn»' }"),
    ("prerelease-auto-update", FIX, "update: { channel: '«beta|stable»', auto: { enabled: true } }"),
    ("include-broken", ADVICE, "cron: { $include: '«missing|part».json5' }"),
];

#[rustfmt::skip]
const CLAUDE_CODE: &[Row] = &[
    ("duplicate-key", ADVICE, r#""env": {}, "«env|hooks»": {}"#),
    ("gate-bypass", ADVICE, r#""permissions": { "allow": ["Bash«|(ls *)»"] }"#),
    ("config-invalid", ADVICE, r#""permissions": { "defaultMode": "«Plan|plan»" }"#),
    ("cc-not-json", ADVICE, r#""env": {}«,|»"#),
    ("cc-bypass", FIX, r#""permissions": { "defaultMode": "«bypassPermissions|acceptEdits»" }"#),
    ("cc-bypass-unconfirmed", FIX, r#""skipDangerousModePermissionPrompt": «true|false»"#),
    ("cc-allow-all-shell", FIX, r#""permissions": { "allow": ["Bash(python3«| -m pytest»:*)"] }"#),
    ("cc-url-rule", ADVICE, r#""permissions": { "allow": ["«Bash(curl https://example.com/*)|WebFetch(domain:example.com)»"] }"#),
    ("cc-rule-shadowed", FIX, r#""permissions": { "allow": ["WebSearch"], "ask": ["«WebSearch|WebFetch»"] }"#),
    ("cc-rule-ignored", FIX, r#""permissions": { "deny": ["«Write|Edit»(docs/**)"] }"#),
    ("cc-single-slash", FIX, r#""permissions": { "deny": ["Read(«|/»/home/me/.ssh/**)"] }"#),
    ("cc-secrets-readable", FIX, r#""permissions": { "deny": [«|"Read(**/.env)"»] }"#),
    ("cc-wide-directory", ADVICE, r#""permissions": { "additionalDirectories": ["~«|/notes»"] }"#),
    ("cc-all-project-mcp", FIX, r#""enableAllProjectMcpServers": «true|false»"#),
    ("cc-sandbox-soft", FIX, r#""sandbox": { "enabled": true«|, "failIfUnavailable": true, "allowUnsandboxedCommands": false» }"#),
    ("cc-sandbox-holes", FIX, r#""sandbox": { "network": { "allowAllUnixSockets": «true|false» } }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "PreToolUse": [{ "matcher": "Bash«(git push:*)|»", "hooks": [] }] }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "PreToolUse": [{ "matcher": "Edit, «bash|Bash»", "hooks": [] }] }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "PostToolUse": [{ "matcher": "«*.py|Notebook.*»", "hooks": [] }] }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "PostToolUse": [{ "matcher": "«Edit.*\\.ts|.*search.*»", "hooks": [] }] }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "PreToolUse": [{ "matcher": "mcp__memory«|__.*»", "hooks": [] }] }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "PreToolUse": [{ "matcher": "«Shell|^(?!Read).*»", "hooks": [] }] }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "SessionStart": [{ "matcher": "«start|startup»", "hooks": [] }] }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "«Stop|PreToolUse»": [{ "hooks": [{ "if": "Bash(git *)" }] }] }"#),
    ("config-invalid", ADVICE, r#""hooks": { "Stop": [{ "hooks": [{ «|"type": "command", »"command": "true" }] }] }"#),
    ("config-invalid", ADVICE, r#""permissions": { "disableBypassPermissionsMode": «true|"disable"» }"#),
    ("config-invalid", ADVICE, r#""enabledPlugins": «[]|{}»"#),
    ("cc-setting-ignored", ADVICE, r#""«mcpServers|env»": {}"#),
    ("cc-setting-ignored", ADVICE, r#""«deny|someLaterKey»": []"#),
    ("cc-setting-ignored", ADVICE, r#""permissions": { "«hooks|ask»": [] }"#),
    ("cc-setting-ignored", ADVICE, r#""permission«|s»": {}"#),
    ("cc-setting-ignored", ADVICE, r#""«PreToolUse|claudeMdExcludes»": []"#),
    ("cc-setting-ignored", ADVICE, r#""«BASH_MAX_TIMEOUT_MS|model»": "1""#),
    ("cc-setting-ignored", ADVICE, r#""«allowManagedHooksOnly|verbose»": true"#),
    ("cc-setting-ignored", ADVICE, r#""sandbox": { "«allowedDomains|excludedCommands»": [] }"#),
    ("cc-setting-ignored", ADVICE, r#""hooks": { "Stop": [{ "matcher": "«Edit|*»", "hooks": [] }] }"#),
    ("cc-rule-invalid", ADVICE, r#""permissions": { "deny": ["«bash|Bash»(rm *)"] }"#),
    ("cc-rule-invalid", ADVICE, r#""permissions": { "deny": ["Bash(rm *«|)»"] }"#),
    ("cc-rule-invalid", ADVICE, r#""permissions": { "deny": ["WebFetch(«|domain:»example.com)"] }"#),
    ("cc-rule-invalid", ADVICE, r#""permissions": { "allow": ["mcp__«|notes__»*"] }"#),
    ("cc-secret-in-command", ADVICE, r#""permissions": { "allow": ["Bash(PGPASSWORD=«k3j5h7g9f1|$PW» psql:*)"] }"#),
    ("cc-secret-in-command", ADVICE, r#""permissions": { "allow": ["Bash(curl -H \"Authorization: Bearer «k3j5h7g9f1d2|$TOKEN»\" *)"] }"#),
    ("cc-secret-in-command", ADVICE, r#""permissions": { "allow": ["Bash(API_KEY=«k3j5h7g9f1d2|dummy» npm test:*)"] }"#),
    ("cc-hooks-dead", ADVICE, r#""hooks": { "«PreToolCall|PreToolUse»": [] }"#),
    ("cc-hooks-dead", ADVICE, r#""disableAllHooks": «true|false», "hooks": { "Stop": [] }"#),
    ("cc-hook-answers-prompts", ADVICE, r#""hooks": { "«Elicitation|Stop»": [{ "hooks": [] }] }"#),
    ("cc-cleanup-zero", ADVICE, r#""cleanupPeriodDays": «0|1»"#),
    ("cc-token-cost", FIX, r#""env": { "MAX_MCP_OUTPUT_TOKENS": "«25001|25000»" }"#),
    ("cc-mcp-transport", FIX, r#""mcpServers": { "a": { «|"type": "http", »"url": "https://example.com" } }"#),
    ("cc-mcp-secret", ADVICE, r#""mcpServers": { "a": { "env": { "TOKEN": "${MISSING«|:-none»}" } } }"#),
];

#[rustfmt::skip]
const CODEX: &[Row] = &[
    ("config-invalid", ADVICE, "model = «gpt|'gpt'»"),
    ("gate-bypass", ADVICE, "[sandbox_workspace_write]\nwritable_roots = ['«/|/srv/data»']"),
    ("config-invalid", ADVICE, "sandbox_mode = '«Read|read»-only'"),
    ("config-invalid", ADVICE, "«|mcp_servers.a.command = 'a'»\nmcp_servers.a.tools.open.approval_mode = 'approve'"),
    ("config-invalid", ADVICE, "[mcp_servers.a]\n«url|command» = 'a'\nargs = []"),
    ("config-invalid", ADVICE, "[model_providers.a]\nname = 'a'\nwire_api = '«chat|responses»'"),
    ("config-invalid", ADVICE, "[model_providers.«openai|mine»]\nname = 'a'"),
    ("config-invalid", ADVICE, "model_provider = '«gone|ollama»'"),
    ("config-invalid", ADVICE, "[features]\nmodel = «'a'|true»"),
    ("cx-setting-ignored", ADVICE, "«[projects.'/srv/app']|»\nsandbox_mode = 'read-only'"),
    ("cx-setting-ignored", ADVICE, "«[tui]|»\nnotify = ['bell']"),
    ("cx-setting-ignored", ADVICE, "«|[sandbox_workspace_write]»\nnetwork_access = false"),
    ("cx-setting-ignored", ADVICE, "[mcp«Servers|_servers».a]\ncommand = 'a'"),
    ("cx-hooks-dead", ADVICE, "[[hooks.PreToolUse]]\nmatcher = 'Bash«(rm:*)|»'\nhooks = []"),
    ("cx-secret-inline", ADVICE, "[model_providers.a]\nhttp_headers.Authorization = 'Bearer sk-«k3j5h7g9f1d2|dummy»'"),
    ("cx-secret-inline", ADVICE, "[model_providers.a]\nbase_url = 'http://«example.com|localhost:4100»'\nhttp_headers.X-Key = 'proxy'"),
    ("cx-secret-inline", ADVICE, "[model_providers.a]\nbase_url = 'http://localhost'\nhttp_headers.X-Key = '«k3j5h7g9f1d2s4a6q8|proxy»'"),
    ("cx-no-sandbox", FIX, "sandbox_mode = '«danger-full-access|read-only»'"),
    ("cx-approval-retired", FIX, "approval_policy = 'on-«failure|request»'"),
    ("cx-approval-retired", ADVICE, "approval_policy = '«untrusted|never»'"),
    ("cx-network", FIX, "[sandbox_workspace_write]\nnetwork_access = «true|false»"),
    ("cx-wide-root", ADVICE, "[projects.'/«|srv/app»']\ntrust_level = 'trusted'"),
    ("cx-env-secrets", FIX, "«|shell_environment_policy.ignore_default_excludes = false»"),
    ("cx-secret-inline", ADVICE, "[model_providers.a]\n«experimental_bearer_token|env_key» = 'K3J5H7G9F1D2'"),
    ("cx-live-search", FIX, "web_search = '«live|cached»'"),
    ("cx-live-search", FIX, "[features]\n«web_search_request|hooks» = true"),
    ("cx-prompt-export", FIX, "otel = { log_user_prompt = «true|false» }"),
    ("cx-effort-max", FIX, "model_reasoning_effort = '«xhigh|high»'"),
    ("cx-instructions-cut", ADVICE, "project_doc_max_bytes = «9|10»"),
    ("cx-legacy-profile", ADVICE, "«profile|model» = 'fast'"),
];

/// A check of the files themselves, and what trips it.
type OnDisk = (Host, &'static str, fn(&Home));

const ON_DISK: [OnDisk; 4] = [
    (Host::OpenClaw, "file-mode", |home| {
        home.chmod(CONFIG, 0o640);
    }),
    (Host::OpenClaw, "config-symlink", |home| {
        std::fs::rename(home.at(CONFIG), home.at("real.json")).unwrap();
        std::os::unix::fs::symlink("../real.json", home.at(CONFIG)).unwrap();
    }),
    (Host::OpenClaw, "changed-outside-gate", |home| {
        home.fix("gateway-mode-missing").unwrap();
        assert!(!home.trips("changed-outside-gate"));
        home.write(CONFIG, home.read(CONFIG) + " ");
    }),
    (Host::ClaudeCode, "cc-memory-large", |home| {
        home.write("project/CLAUDE.md", "line\n".repeat(201));
    }),
];

const TABLES: [(Host, &[Row]); 3] = [
    (Host::OpenClaw, OPENCLAW),
    (Host::ClaudeCode, CLAUDE_CODE),
    (Host::Codex, CODEX),
];

fn home(host: Host, row: &str, bad: bool) -> Home {
    let pick = |part: &str| match part.split_once('»') {
        Some((choice, rest)) => [choice.split('|').nth(usize::from(!bad)).unwrap(), rest].concat(),
        None => part.to_owned(),
    };
    let text: String = row.split('«').map(pick).collect();
    let home = Home::new(
        host,
        &match host {
            Host::Codex => text,
            // The defaults are always last in their row.
            _ if text.contains("AD{") => {
                format!("{{ {} }} }}", text.replace("AD{", "agents: { defaults: {"))
            }
            _ => format!("{{ {text} }}"),
        },
    );
    home.install_openclaw("2026.9.6", r#"echo '{"valid": true}'"#);
    home.write("large/AGENTS.md", "x".repeat(30_000));
    home.write("plugin/openclaw.plugin.json", r#"{"id": "mine"}"#);
    home.write(".openclaw/part.json5", "{}");
    home.write("project/.env", "");
    home.write("project/AGENTS.md", "ten bytes\n");
    home.write("project/CLAUDE.md", "line\n".repeat(200));
    home
}

#[test]
fn each_check_trips_on_its_config_and_not_on_the_like_one() {
    let mut wrong = Vec::new();
    for (host, rows) in TABLES {
        for (check, _, row) in rows {
            let (bad, good) = (home(host, row, true), home(host, row, false));
            assert!(
                good.audit().not_checked.is_empty(),
                "{check}: the good config does not parse"
            );
            wrong.extend((!bad.trips(check) || good.trips(check)).then_some((check, row)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    for (host, check, trip) in ON_DISK {
        let home = home(host, "", false);
        assert!(!home.trips(check), "{check}");
        trip(&home);
        assert!(home.trips(check), "{check}");
    }
}

#[test]
fn each_fix_ends_its_finding_and_each_other_finding_has_advice() {
    for (host, rows) in TABLES {
        for (check, is_fixable, row) in rows {
            let home = home(host, row, true);
            let finding = home
                .audit()
                .results
                .into_iter()
                .find(|finding| finding.check == *check)
                .unwrap();
            assert_eq!(finding.machine_fixable, *is_fixable, "{finding:#?}");
            assert!(
                !finding.fix.is_empty() && !finding.why.is_empty() && finding.line > 0,
                "{finding:#?}"
            );
            if *is_fixable {
                let before = home.read(home.config());
                home.fix(check).unwrap_or_else(|error| {
                    panic!("{check}: {error}\n{:#?}", home.plan(Profile::Aggressive))
                });
                assert!(!home.trips(check), "{check}: {}", home.read(home.config()));
                home.roll_back(None);
                assert_eq!(home.read(home.config()), before);
            }
        }
    }
}

#[test]
fn no_check_lacks_a_row() {
    let rows = TABLES.iter().flat_map(|(_, rows)| *rows).map(|row| row.0);
    let tested: BTreeSet<&str> = rows.chain(ON_DISK.map(|row| row.1)).collect();
    assert_eq!(tested, Host::ALL.into_iter().flat_map(checks).collect());
}
