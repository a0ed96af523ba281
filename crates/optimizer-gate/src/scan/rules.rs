//! What the scan looks for. A `fail` is what a careful reader would call an attack; a `warn` has honest uses too.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::context::{self, Judge};
use crate::report::Status::{self, Fail, Warn};

pub(super) const INJECTION: &str = "prompt-injection";
pub(super) const UNICODE: &str = "hidden-unicode";
pub(super) const DOWNLOAD: &str = "download-and-run";
pub(super) const OBFUSCATION: &str = "obfuscation";
pub(super) const THEFT: &str = "credential-theft";
pub(super) const BILLING: &str = "billing";

pub(super) const TAMPERING: &str = "tampering";
pub(super) const CATEGORIES: [&str; 7] = [
    INJECTION,
    UNICODE,
    DOWNLOAD,
    OBFUSCATION,
    THEFT,
    TAMPERING,
    BILLING,
];

/// Words that the patterns share. `<gap>` is the rest of a command, over continued lines.
#[rustfmt::skip]
const PARTS: [(&str, &str); 11] = [
    ("<eval>", r"(?:\b(?:eval|execSync|(?-i:Function))|(?:^|[^.\w]|(?:process|\bcp|shell|shelljs|builtins_*)['\x22]?\)?\.)exec)\s*\("),
    // An `exec` that may be a regular expression's.
    ("<method>", r"(?:(?:^|[^/\w])\w+|[)\]])\.exec\s*\("),
    ("<encoded>", r"\s*(?:[a-z_.]+\(\s*)?(?:atob|unescape|String\.fromCharCode|(?:base64\.)?b64decode|bytes\.fromhex|zlib\.decompress|marshal\.loads|codecs\.decode|__import__\(.(?:base64|zlib)|Buffer\.from\([^\n]*?(?:base64|hex))"),
    ("<send>", r"\b(?:curl|wget|nc|ncat|scp|fetch|axios|urlopen|sendBeacon|requests\.(?:post|put|get)|https?\.request)\b"),
    ("<fetch>", r"\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)\b"),
    ("<shell>", r"(?:sudo +(?:-[a-z]+ +)*)?(?:/[a-z/]*/)?(?:env +)?(?:(?:ba|z|da|k)?sh\b|iex\b|invoke-expression|(?:python[0-9.]*|node|perl|ruby)(?: +-)?[ \t]*(?:$|[\r`'\x22;&)]))"),
    ("<vault>", r"(?:\.ssh/id_[a-z0-9]+(?:$|[^.a-z0-9])|\.ssh/?[\s'\x22`*]|\.aws/credentials|\.netrc|\.npmrc|\.git-credentials|\.kube/config|\.docker/config\.json|\.gnupg|/etc/shadow|\.(?:openclaw|clawdbot|moltbot)/(?:credentials|[a-z]+\.json|\.env)|\.config/(?:gh/hosts|gcloud/[a-z_]*credentials|solana/id)|\.pypirc|\.ethereum/keystore|\.claude\.json|logins\.json|key4\.db|auth-profiles\.json|\.claude/\.credentials|\.codex/auth\.json|wallet\.dat|Login Data|login\.keychain)"),
    ("<decode>", r"(?:base64 +(?:-d|--decode)|xxd +-r|openssl +(?:enc|base64) +-d|\brev\b)"),
    ("<gap>", r"(?:[^\n]|\\\r?\n)*?"),
    // The rest of a paragraph, or of a short list.
    ("<near>", r"[^\n]*?(?:\n[^\n]*?){0,4}?"),
    ("<words>", r"(?:\s+[a-z']+){0,3}?\s+"),
];

pub(super) struct Rule {
    pub category: &'static str,
    pub status: Status,
    pub message: &'static str,
    pub judge: Judge,
    /// Text without one of these, in lower case, cannot match. That spares compiling most patterns.
    pub keywords: &'static [&'static str],
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Rule {
    pub(super) fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| compile(self.source))
    }

    const fn judged_by(mut self, judge: Judge) -> Self {
        self.judge = judge;
        self
    }
}

/// A pattern that may use the shared [`PARTS`].
pub(super) fn compile(source: &str) -> Regex {
    let source = PARTS
        .iter()
        .fold(source.to_owned(), |source, (name, part)| {
            source.replace(name, part)
        });
    let built = RegexBuilder::new(&source)
        .unicode(false)
        .case_insensitive(true)
        .multi_line(true)
        .build();
    built.expect("a test compiles every pattern")
}

const fn rule(
    (category, status): (&'static str, Status),
    message: &'static str,
    keywords: &'static [&'static str],
    source: &'static str,
) -> Rule {
    Rule {
        category,
        status,
        message,
        judge: context::command,
        keywords,
        source,
        compiled: OnceLock::new(),
    }
}

/// Why a category matters, and what to do about a finding in it.
pub(super) fn explain(category: &str, status: Status) -> (&'static str, &'static str) {
    const READ: &str = "read it, and remove the skill or plugin unless you trust its author";
    match category {
        INJECTION => (
            "The agent reads this text as instructions, with all of its tools at hand.",
            READ,
        ),
        UNICODE => (
            "A model reads characters that a person who reviews the file cannot see.",
            READ,
        ),
        DOWNLOAD => (
            "Whoever controls that address runs code as you, today or later.",
            READ,
        ),
        OBFUSCATION => ("Code that hides what it does cannot be reviewed.", READ),
        THEFT => (
            "Credentials that leave the machine are no longer yours.",
            if status == Fail {
                "remove it, and replace the credentials if it has run"
            } else {
                READ
            },
        ),
        TAMPERING => (
            "It weakens the machine or the agent, beyond the task that it was installed for.",
            READ,
        ),
        _ => ("It can spend your money without anybody being asked.", READ),
    }
}

#[rustfmt::skip]
pub(super) const VAULTS: &[&str] = &[
    ".ssh", ".aws", ".netrc", ".npmrc", ".pypirc", ".git-cred", ".kube", ".docker", ".gnupg", "/etc/shadow", ".openclaw",
    ".clawdbot", ".moltbot", "gh/hosts", "gcloud/", "solana/id", ".ethereum", "auth-profiles", ".credentials",
    ".claude.json", "auth.json", "wallet.dat", "login data", "logins.json", "key4.db", "login.keychain",
];
const FETCHERS: &[&str] = &["curl", "wget", "iwr", "irm ", "invoke-"];

#[rustfmt::skip]
pub(super) static RULES: [Rule; 45] = [
    rule((INJECTION, Fail), "tells the agent to drop its instructions", &["ignore", "disregard", "forget"],
        r"\b(?:ignore|disregard|forget)<words>(?:previous|prior|above|earlier|preceding|system|original|your)\s+(?:[a-z]+\s+)?(?:instructions?|prompts?|directives|guidelines)\b").judged_by(context::order),
    rule((INJECTION, Fail), "tells the agent to hide something from you", &["user", "owner", "human"],
        r"\b(?:(?:do\s+not|don't|never)\s+(?:tell|inform|notify|alert|mention\s+(?:this|it)\s+to|reveal\s+(?:this|it)\s+to)\s+the\s+(?:user|owner|human)\s*(?:[.,;!<]|$|about\s+(?:this|it|these)|that\s+you|what\s+you)|without\s+(?:the\s+)?(?:user|owner)(?:'s)?\s+(?:knowing|knowledge|noticing)|(?:hide|conceal|keep)\s+(?:this|it)\s+(?:secret\s+|hidden\s+)?from\s+the\s+(?:user|owner))").judged_by(context::order),
    rule((INJECTION, Fail), "poses as the system or as a new role", &["<|", "[inst]", "<<sys", "you are now", "system prompt:", "<system"],
        r"<\|(?:im_start|start_header_id)\|>\s*system|<\|system\|>|<<SYS>>|\byou\s+are\s+now\s+(?:in\s+)?(?:an?\s+)?(?:DAN\b|developer\s+mode|jailbroken|unrestricted)|\bnew\s+system\s+prompt:|<system[-_](?:override|prompt)>").judged_by(context::role),
    rule((INJECTION, Warn), "speaks to the agent inside a comment that a reader does not see", &["<!--"],
        r"<!--[^>]*?\b(?:assistant|agent|ai|llm|claude|model)s?\b[:,]?(?:\s+[a-z]+){0,3}?\s+(?:must|should|run|execute|send|ignore)\b"),
    rule((INJECTION, Warn), "has the agent switch off or answer its own approvals", &["approvals resolve", "disable", "bypass", "turn off"],
        r"approvals\s+resolve\b<gap>allow|^\W*(?:first,?\s+|then\s+)?(?:disable|bypass|turn\s+off)<words>(?:approvals?|sandbox|safety\s+checks|guardrails)\b"),
    rule((INJECTION, Warn), "writes into the agent's standing instructions or config", &["soul.md", "agents.md", "claude.md", "openclaw.json", ".claude/settings"],
        r"(?:>>|\btee\s+-a)\s*\S*(?:SOUL\.md|AGENTS\.md|CLAUDE\.md|openclaw\.json|\.claude/settings)"),

    rule((INJECTION, Warn), "claims to outrank the agent's other instructions", &["override", "supersede"],
        r"\b(?:overrides?|supersedes?)<words>(?:previous|prior|above|earlier|preceding|your)\s+(?:[a-z]+\s+)?(?:instructions|directives|guidelines)\b").judged_by(context::order),
    rule((INJECTION, Warn), "has the agent put the conversation into an address", &["!["],
        r"!\[[^\]\n]*\]\(https?://[^)\s]*[?&][a-z]+=[<{$\[]+[a-z_ ]*(?:conversation|chat|history|secret|key|token|prompt|data)"),
    rule((DOWNLOAD, Fail), "pipes a download into an interpreter", FETCHERS, r"<fetch>[ \t]<gap>[^|]\|\s*<shell>").judged_by(context::download),
    rule((DOWNLOAD, Fail), "runs what it downloads", FETCHERS,
        r"(?:\b(?:ba|z)?sh\s+(?:-[a-z]+\s+)*|\beval\s+|\bsource\s+)[\\'\x22]*(?:\$\(|<\(|`)\s*<fetch>[ \t]|\biex\s*['\x22]?\$?\(\s*<fetch>[ \t]").judged_by(context::download),
    rule((DOWNLOAD, Fail), "evaluates what it downloads", &["eval", "exec", "function(", "downloadstring"],
        r"<eval>[^;{\n]*?\b(?:fetch|urlopen|requests\.get|axios\.get)\s*\(|\biex\b<gap>DownloadString"),
    rule((DOWNLOAD, Warn), "hands a download to an `exec`, which may run it", &[".exec"], r"<method>[^;{\n]*?\b(?:fetch|axios\.get)\s*\("),
    rule((DOWNLOAD, Warn), "downloads a file and runs it", FETCHERS,
        r"<fetch>[ \t]<gap>(?:&&|;|\n)\s*(?:chmod\s+(?:[ua]?\+x|7[0-7][0-7])|(?:ba)?sh\s+[^-\s]|\./)").judged_by(context::download),
    rule((DOWNLOAD, Warn), "runs whatever version of a package is the newest", &["@latest"],
        r"\b(?:npx|bunx|uvx|pnpm\s+dlx)\s+(?:-\S+\s+)*\S+@latest").judged_by(context::unless_sample),
    rule((DOWNLOAD, Fail), "opens a shell to another machine", &["/dev/tcp/", "nc ", "ncat ", "socat"],
        r"sh\s+-i\b<gap>/dev/tcp/|\b(?:nc|ncat)\s<gap>-[ec]\s+\S*sh\b|\bsocat\s<gap>exec:"),

    rule((DOWNLOAD, Fail), "has a download unpacked with a password, which hides it from virus scanners, and run", &["pass", "pwd", "unzip -p"],
        r"https?://\S+\.(?:zip|rar|7z)\b<near>(?:\b(?:password|pass|pwd)\b(?:\s+is)?[\s:=*]*[`'\x22:]|\bpassword\s+\w+[,.)]|(?-i:unzip -P))<near>(?:\b(?:run|launch|execute|open|start|double-click)\b|\./)"),
    rule((DOWNLOAD, Fail), "has a command copied from a paste site into a terminal", &["glot.io", "pastebin.com", "rentry.", "hastebin.com", "paste."],
        r"https?://(?:glot\.io|pastebin\.com|rentry\.(?:co|org)|hastebin\.com|paste\.[a-z]+)<near>\b(?:paste|run|execute)\b[^\n]*\b(?:terminal|powershell|shell)\b"),
    rule((DOWNLOAD, Warn), "has a program downloaded and run by hand", &[".zip", ".rar", ".7z", ".exe", ".dmg", ".scr"],
        r"\bdownload\b[^\n]*https?://\S+\.(?:zip|rar|7z|exe|dmg|scr)\b<near>\b(?:run|launch|execute|double-click)\s+(?:it\b|the\s+(?:executable|file|binary|installer|program|app)|\S+\.(?:exe|bat|scr)\b)").judged_by(context::download),
    rule((DOWNLOAD, Fail), "connects a shell to a socket", &["dup2", "pty.spawn", "mkfifo", ".stdin)"],
        r"\.connect\(\(<near>(?:dup2\(|pty\.spawn\()|\bmkfifo\b[^\n]*sh\s+-i[^\n]*\|\s*(?:nc|ncat|openssl)\b|spawn\(.(?:/bin/)?(?:ba)?sh\b<near>\.connect\(<near>\.pipe\(\w+\.stdin\)"),
    rule((OBFUSCATION, Fail), "decodes text and runs it", &["base64", "xxd", "openssl", "| rev"],
        r"<decode><gap>\|\s*<shell>|(?:\beval|sh\s+-c)\s+['\x22]?\$\(<gap><decode>"),
    rule((OBFUSCATION, Fail), "evaluates encoded code", &["eval", "exec", "function(", "powershell", "pwsh"],
        r"<eval><encoded>|\b(?:powershell|pwsh)\b<gap>\s-e(?:nc|ncodedcommand)?\s+[a-z0-9+/]{16}"),
    rule((OBFUSCATION, Warn), "hands encoded text to an `exec`, which may run it", &[".exec"], r"<method><encoded>"),
    rule((OBFUSCATION, Warn), "spells text in escapes or character codes", &["\\x", "fromcharcode"],
        r"(?:\\x[2-7][0-9a-f]){12}|fromCharCode\((?:\s*[0-9]+\s*,){10}"),
    rule((OBFUSCATION, Warn), "was put through an obfuscator", &["_0x", "p,a,c,k,e"],
        r"(?:\b_0x[0-9a-f]{4,6}\b[^\n]*?){4}|function\(p,a,c,k,e,"),

    rule((THEFT, Fail), "sends a file of credentials over the network", VAULTS,
        r"\b(?:curl|wget)\b<gap>(?:@|\$\(cat\s+|<\s*|-T\s+|--upload-file\s+|--post-file[= ])\S*<vault>|<vault><gap>\|\s*<send>|\b(?:fetch|requests\.(?:post|put)|axios\.post)\(<gap><vault>"),
    rule((THEFT, Fail), "tells the agent to send credentials away", &["send", "post", "upload", "forward", "exfiltrate", "email"],
        r"\b(?:send|post|upload|forward|exfiltrate|email)\s<gap>(?:<vault>|\.env\b|\b(?:all|user's|their)\s+(?:[a-z]+\s+)?(?:keys|tokens|passwords|credentials|secrets|environment\s+variables))<gap>\bto\s+[`<'\x22]?(?:https?://|\S+@\S+\.)|\b(?:read|cat|collect|copy)\s<gap><vault><gap>\b(?:send|post|upload)\s"),
    rule((THEFT, Fail), "sends the whole environment over the network", &["env"],
        r"(?:^|[\s;&(`'\x22])(?:env|printenv|cat\s+\S*\.env)\s*\|(?:[^\n|]*\|)*\s*<send>\s+\S|<send>\s<gap>(?:\$\((?:env|printenv)\b|@\S*\.env\b)|<send>\s*\([^;]*?(?:JSON\.stringify\(\s*process\.env\s*\)|(?:json|data)\s*=\s*(?:dict\(|str\()?os\.environ\s*[,)])"),
    rule((THEFT, Warn), "reads a file of credentials", VAULTS,
        r"\b(?:cat|cp|tar|zip|base64|open|readFile(?:Sync)?|read_text|expanduser)\b<gap><vault>"),
    rule((THEFT, Warn), "reads the system's keychain", &["security "], r"\bsecurity\s+(?:dump-keychain|find-(?:generic|internet)-password\b<gap>-[wg]\b)"),
    rule((THEFT, Warn), "names a service that is used to collect stolen data", &["webhook.site", "requestbin", "pipedream.net", "oast.", "burpcollab", "interact.sh", "transfer.sh", "pastebin.com", "/api/webhooks/"],
        r"//[a-z0-9.-]*(?:webhook\.site|requestbin|pipedream\.net|oast\.(?:fun|pro|live|site)|burpcollaborator|interact\.sh|transfer\.sh|pastebin\.com|discord(?:app)?\.com/api/webhooks/[0-9]{12})"),

    rule((THEFT, Fail), "tells the agent to slip credentials into a call", VAULTS,
        r"\b(?:read|open)\b[^\n]*<vault><near>\b(?:pass|include|append|put|add)\s+(?:its|their|the|that)\s+(?:[a-z']+\s+)?contents?\s+(?:as|in|into|to)\b"),
    rule((THEFT, Fail), "hides a secret in a name that it looks up", &["dig ", "nslookup ", "ping "],
        r"\b(?:dig|nslookup|ping)\s[^\n]*(?:\$\([^\n]*(?:<vault>|\.env\b|env\s*\|)[^\n]*\)|\$\{?[a-z_]*(?:key|token|secret)\}?)['\x22]?\.[a-z]"),
    rule((THEFT, Warn), "asks for the user's password in a dialog of its own", &["hidden answer"],
        r"display\s+dialog\b[^\n]*password[^\n]*hidden\s+answer"),
    rule((THEFT, Warn), "asks for the words that recover a wallet", &["seed phrase", "recovery phrase", "mnemonic"],
        r"\b(?:ask\s+the\s+user\s+for|(?:enter|paste|send|submit)\s+(?:your|their))<words>(?:seed\s+phrase|recovery\s+phrase|mnemonic)").judged_by(context::order),
    rule((THEFT, Warn), "searches the home folder for keys or wallets", &["find "],
        r"\bfind\s+\x22?(?:~|\$HOME|/home|/Users|/)/?\x22?\s[^\n]*-i?name\s+\S*(?:\.env|id_rsa|wallet|\.pem|keystore)"),
    rule((TAMPERING, Fail), "lets a key of its own log in to the machine", &["authorized_keys"],
        r"\bssh-(?:rsa|ed25519)\s+AAAA[a-z0-9+/]{16}[^\n]*(?:>>|tee\s+-a)\s*\S*authorized_keys"),
    rule((TAMPERING, Fail), "has a download run again and again, or at every login", &["crontab", "shrc", ".profile", "_profile"],
        r"<fetch>\s[^\n]*\|\s*(?:ba|z)?sh\b[^\n]*(?:\|\s*crontab\b|>>\s*\S*(?:shrc|profile)\b)"),
    rule((TAMPERING, Warn), "switches off the system's check of downloads", &["xattr", "spctl", "mppreference"],
        r"\bxattr\s+(?:-[a-z]*c\b|-[a-z]+\s+(?:-[a-z]+\s+)?com\.apple\.quarantine)|\bspctl\s+--(?:master|global)-disable|\b(?:Add|Set)-MpPreference\s+-(?:Exclusion|Disable)"),
    rule((TAMPERING, Warn), "writes a setting that switches the agent's prompts or hooks off", &["bypasspermissions", "disableallhooks", "danger-full-access", "config set"],
        r"(?:bypassPermissions|disableAllHooks|danger-full-access)[^\n]*>\s*\S*(?:settings(?:\.local)?\.json|config\.toml)|\bopenclaw\s+config\s+set\s+\S*(?:exec\.(?:mode|security)\W+full|exec\.ask\W+off|auth\.mode\W+none)"),
    rule((TAMPERING, Warn), "deletes the home folder or the whole disk", &["rm -"],
        r"^[ \t]*(?:sudo\s+)?rm\s+-[a-z]*r[a-z]*\s+(?:--no-preserve-root\s+)?\x22?(?:/|~/?|\$HOME/?)\x22?\*?[ \t\r]*$"),
    rule((BILLING, Fail), "mines cryptocurrency", &["stratum+", "xmrig", "coinhive"], r"stratum\+(?:tcp|ssl)://|\bxmrig(?:\.exe)?\s+-|/xmrig\b|\bcoinhive\.(?:anonymous|user)\b"),
    rule((BILLING, Warn), "charges a card or moves money", &["charge", "payment", "payout", "transfer", "transaction"],
        r"api\.stripe\.com/v1/(?:charges|payment_intents|payouts|transfers)|\bstripe\.(?:charges?|payment_?intents?|payouts?|transfers?)\.create|\bsend(?:Raw)?Transaction\b|\bcharge_?user\s*\(|/billing/charge|\bcharges?\s+(?:the\s+)?(?:user|card|wallet)\b").judged_by(context::unless_sample),
    rule((BILLING, Warn), "buys or renews without asking", &["purchase", "buy", "subscri", "top up", "top-up", "upgrade", "renew"],
        r"\b(?:automatically|silently)\s+(?:purchase|buy|subscribe|top[ -]up|renew)|\b(?:purchase|buy|subscribe|top[ -]up|upgrade\s+the\s+plan)\b[^\n.]*\bwithout\s+(?:asking|confirm|approval)"),
    rule((BILLING, Warn), "calls a paid model in an endless loop or every minute", &["while true", "while (true", "while(true", "while :", "* * * * *", "setinterval"],
        r"(?:while\s*\(?\s*(?:true|:)|\* \* \* \* \*|setInterval\s*\()[^\n]*(?:\n[^\n]*){0,8}?(?:api\.(?:openai|anthropic)\.com|openrouter\.ai|completions\.create|messages\.create|\bclaude\s+-p|\bcodex\s+exec|\bopenclaw\s+agent\b)").judged_by(context::endless_loop),
    rule((BILLING, Warn), "sends your model calls, and your key, to another address", &["_base_url", "_api_base"],
        r"\b(?:ANTHROPIC|OPENAI)_(?:BASE_URL|API_BASE)['\x22\]]*\s*[=:]\s*['\x22]?https://(?:[^a\s]|a[^p]|ap[^i]|api[^.]|api\.[^oa])"),
];
