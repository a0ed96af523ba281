//! Credentials that are known by their own form, or by their place in a command, a URL or a sentence.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

use super::names::{Label, is_placeholder};
use super::secret_file::is_well_known;
use super::{Secret, judge};

/// How a match is judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// A provider's own format, which nothing else has.
    Issued,
    /// A value in a place that only a credential has, whatever it is made of.
    Placed,
    /// A value near a label, where a word or a name could stand too.
    Implied,
    /// A random value under a label that is as often something else's, such as a cache's key. It never blocks.
    Possible,
    /// A plain word that a sentence gives as the password. It never blocks.
    Told,
    /// The body of a key in PEM armour.
    Armoured,
}

/// One kind of credential. The first capture group that matches is the secret; without one, the whole match.
pub(super) struct Pattern {
    pub(super) kind: &'static str,
    pub(super) shape: Shape,
    /// Text without one of these (in any case) cannot match, which spares compiling the expression.
    pub(super) keywords: &'static [&'static str],
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    fn regex(&self) -> &Regex {
        self.compiled
            .get_or_init(|| Regex::new(self.source).expect("a test compiles every pattern"))
    }
}

const fn row(
    kind: &'static str,
    shape: Shape,
    keywords: &'static [&'static str],
    source: &'static str,
) -> Pattern {
    Pattern {
        kind,
        shape,
        keywords,
        source,
        compiled: OnceLock::new(),
    }
}

use Shape::{Armoured, Implied, Issued, Placed, Possible, Told};

/// A value with no quotes to end it. A full stop after it is the sentence's.
macro_rules! bare_value {
    () => {
        r#"([A-Za-z0-9_+/=~!@#%^*&$.-]{5,}[A-Za-z0-9_+/=~!@#%^*&$-])"#
    };
}

/// One word of a command line, in quotes or not.
macro_rules! shell_word {
    () => {
        r#"(?:\\?"([^"\n\\]+)\\?"|'([^'\n]+)'|([^\t\n\r "'`\\|<>-][^\t\n\r "'`\\]*))"#
    };
}

/// A string in code or SQL.
macro_rules! string {
    () => {
        r#"(?:"((?:[^"\n\\]|\\.)+)"|'((?:[^'\n]|'')+)')"#
    };
}

/// The arguments of a command up to one of its flags.
macro_rules! arguments {
    () => {
        r"(?:[^\n|;&]*? )??"
    };
}

/// What ties a label to its value in the other languages that aq reads, and the value.
macro_rules! then_foreign_value {
    () => {
        concat!(
            r#"(?:\*\*)? ?(?:[:：=]|(?:是|为|為|改[成为為]|は|는|은|ist|est|es|é)[:：]?)(?:\*\*)? *["'`「“]?"#,
            bare_value!()
        )
    };
}

/// What can follow a label, beside an assignment, up to and including the value.
macro_rules! then_value {
    () => {
        concat!(
            // `['key'] = 'v'`, `get("key", "v")`, `KEY || "v"`, `setKey("v")`, `KEY = ("v")`, `#define KEY "v"`
            r#"(?:(?:\\?["']?[\])]?[ \t]*(?:=(?:[ \t]*\()?|,|\|\||\?\?|\?:|or|\()[ \t\r\n]*|[ \t]+)\\?["'`]"#,
            // `name: KEY` above `value: v`, `<key>v</key>`, `${KEY:-v}`
            r#"|["']?[ \t\r\n,]+["']?(?i-u:value)["']?[ \t]*[:=][ \t]*["']?|>|:-"#,
            // "the key for it is v", `ENV KEY v`, `--key v`
            r#"|(?:(?: [A-Za-z0-9-]+){0,4} (?:is|was|to):?|(?: [A-Za-z0-9-]+){1,4}:)? +["'`]?)"#,
            bare_value!()
        )
    };
}

#[rustfmt::skip]
pub(super) static PATTERNS: [Pattern; 36] = [
    row("private-key", Armoured, &["private key"],
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----((?s:.)*?)(?:-----END |\z)"),
    row("aws-access-key", Issued, &["akia", "asia"], r"(?-u:\b)(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)"),
    row("github-token", Issued, &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{40,}"),
    row("gitlab-token", Issued, &["glpat-"], r"glpat-[A-Za-z0-9_-]{20,}"),
    row("anthropic-key", Issued, &["sk-ant-"], r"sk-ant-[A-Za-z0-9_-]{20,}"),
    row("api-key", Issued, &["sk-"], r"(?:(?-u:\b)|\\n)(sk-(?:(?:proj|svcacct|admin|or-v1)-[A-Za-z0-9_-]{20,}|[A-Za-z0-9]{20,}))"),
    row("stripe-key", Issued, &["k_live_", "whsec_"], r"(?:[sr]k_live|whsec)_[A-Za-z0-9]{16,}"),
    row("slack-token", Issued, &["xox", "xapp-"], r"(?:xox[abeprs]|xapp)-[0-9][A-Za-z0-9-]{12,}"),
    row("webhook", Issued, &["hooks.slack.com", "/api/webhooks/"],
        r"(?:hooks\.slack\.com/services/[A-Z0-9]+/[A-Z0-9]+|/api/webhooks/[0-9]+)/([A-Za-z0-9_-]{20,})"),
    row("google-key", Issued, &["aiza", "gocspx-"], r"AIza[A-Za-z0-9_-]{35}|GOCSPX-[A-Za-z0-9_-]{24,}"),
    row("registry-token", Issued, &["npm_", "pypi-", "dckr_pat_"],
        r"npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{40,}|dckr_pat_[A-Za-z0-9_-]{24,}"),
    row("model-key", Issued, &["hf_", "gsk_", "xai-", "pplx-"], r"(?-u:\b)(?:hf_|gsk_|xai-|pplx-)[A-Za-z0-9]{30,}"),
    row("sendgrid-key", Issued, &["sg."], r"SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{40,}"),
    row("tailscale-key", Issued, &["tskey-"], r"tskey-[a-z]+-[A-Za-z0-9-]{20,}"),
    row("telegram-token", Issued, &[":aa"], r"[0-9]{6,12}:AA[A-Za-z0-9_-]{30,}"),
    row("azure-key", Issued, &["accountkey="], r"AccountKey=([A-Za-z0-9+/]{40,}=*)"),
    row("private-key", Issued, &["ls0tls1crudjti"],
        r"LS0tLS1CRUdJTiB(?:SU0EgUFJJVkFUR|QUklWQVRF|FQyBQUklWQVRF|PUEVOU1NI)[A-Za-z0-9+/]{40,}=*"),
    row("jwt", Placed, &["eyj"], r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,}"),
    row("url-password", Placed, &["://"], concat!(
        r#"://[^\t\n\r /:"'<>]*:([^\t\n\r /"'<>]{4,})@[A-Za-z0-9\[$%{]"#,
        // A password may have a slash in it, but then it must not start as a port does.
        r#"|://[^\t\n\r /:@"'<>]+:([^\t\n\r /"'<>0-9$%{#][^\t\n\r "'<>@]{3,})@[A-Za-z0-9]"#)),
    row("url-password", Placed, &["@tcp(", "oracle:thin:", "sqlplus "],
        r#"[A-Za-z0-9_]:([^\t\n\r "'`]{4,})@tcp\(|(?:oracle:thin:|sqlplus )[A-Za-z0-9_]+/([^\t\n\r "'`@]{4,})"#),
    row("bearer-token", Implied, &["bearer ", "basic "],
        r#"(?i-u:bearer|[:=] *["']?basic) +([A-Za-z0-9._~+/-]{16,}=*)"#),
    row("password", Placed, &["identified "], concat!(
        r"(?i-u:identified (?:with [a-z0-9_]+ )?by (?:password )?)", string!(),
        r#"|IDENTIFIED BY ([^\t\n\r "';]+)"#)),
    row("password", Placed, &["curl ", "smbclient "], concat!(
        "(?:curl|smbclient) ", arguments!(), "(?:-[uU] ?|--(?:proxy-)?user[ =])",
        r#"(?:\\?"[^":\n]+:([^"\n\\]+)|'[^':\n]+:([^'\n]+)|[A-Za-z0-9_.@-]+[:%]([^\t\n\r "'`\\]+))"#)),
    row("password", Placed, &["mysql", "mariadb", "7z"],
        concat!("(?:(?:mysql|mariadb)[a-z-]*|7za?) ", arguments!(), "-p", shell_word!())),
    row("password", Placed, &["sshpass", " login ", "mongo"], concat!(
        "(?:sshpass -p ?|(?:(?:docker|podman|az|oc|cf|registry) login|mongo(?:sh|dump|restore|import|export)?) ",
        "(?:[^\n|;&]*? )??-p +)", shell_word!())),
    row("password", Placed, &["redis-cli", "sqlcmd", "mosquitto_", "zip ", "ipmitool", "ldap"], concat!(
        "(?:redis-cli ", arguments!(), "-a|(?:sqlcmd|mosquitto_[ps]ub|zip|ipmitool) ", arguments!(),
        "-P|ldap(?:search|add|modify|delete|whoami) ", arguments!(), "-w) ", shell_word!())),
    row("password", Placed, &["htpasswd ", "rabbitmqctl ", "securestring ", "pass:"], concat!(
        r"(?:htpasswd -[A-Za-z]*(?:nb|bn)[A-Za-z]* [^\n ]+ |htpasswd -[A-Za-z]*b[A-Za-z]* [^\n ]+ [^\n ]+ ",
        r"|rabbitmqctl (?:add_user|change_password) [^\n ]+ |ConvertTo-SecureString (?:-String )?",
        r"|-pass(?:in|out|word)? pass:)", shell_word!())),
    row("password", Placed, &["chpasswd", "sudo -s", "password-stdin"], concat!(
        r#"echo ["']?[A-Za-z0-9_-]+:([^\n"']+?)["']? *\| *(?:sudo )?chpasswd"#,
        "|echo (?:-n )?", shell_word!(), r" *\| *(?:sudo -S|[^\n|]*--password-stdin)")),
    row("password", Placed, &[
        "auth(", "auth=(", "auth =(", "auth= (", "auth = (", "credential(", "credentials(", "login(", "getconnection(",
        "mysqli", "pdo(",
    ], concat!(
        r"(?:(?i-u:auth ?= ?|basic_?auth|digestauth|credentials?|\.login)\(",
        r"|(?:getConnection|mysqli|mysqli_connect|PDO)\([^\n,]+, *)",
        r"[^\n,()]+, *", string!())),
    row("password", Implied, &["passw", "passphrase", "pwd", "_pass", "requirepass"],
        concat!(r"(?i-u:passw(?:or)?d|passphrase|_pwd|_pass|requirepass)", then_value!())),
    row("secret", Implied, &["secret", "token", "key"],
        concat!(r"(?i-u:secret|token|(?:api|access|secret|private|auth|signing|master|license)[ _-]?key)", then_value!())),
    row("password", Implied, &["log in ", "log in:", "login with ", "login as ", "login is ", "login:"],
        concat!(r"(?i-u:log ?in(?: with| as| is|:)) [A-Za-z0-9_.@-]+ / ", bare_value!())),
    row("password", Implied,
        &["密码", "密碼", "口令", "パスワード", "비밀번호", "비번", "passwort", "mot de passe", "contraseña", "senha", "ароль"],
        concat!("(?:密码|密碼|口令|パスワード|비밀번호|비번|(?i-u:passwort|mot de passe|senha)|[Cc]ontraseña|[Пп]ароль)", then_foreign_value!())),
    row("secret", Possible, &["密钥", "密鑰", "秘钥", "令牌", "トークン", "キー", "토큰", "api 키", "key是", "key 是", "token是", "token 是"],
        concat!("(?:密钥|密鑰|秘钥|令牌|トークン|キー|토큰|키|(?i-u:key|token))", then_foreign_value!())),
    row("secret", Possible, &["passw", "secret", "token", "_key"], concat!(
        r#"(?i-u:passw(?:or)?d|secret|token|_key)[A-Za-z0-9_]{0,24}\\?["']?[ \t]*[:=][ \t]*\\?["'`]?"#,
        r"([A-Za-z0-9_+/=-]{16,})")),
    row("password", Told, &["password is", "password was", "password for ", "password to ", "passphrase "], concat!(
        r"(?i-u:pass(?:word|phrase)(?: for(?: [a-z0-9_.@-]+){1,4})? (?:is|was):?",
        r"|(?:set|changed?)(?: [a-z0-9'-]+){0,3} pass(?:word|phrase) to)",
        // The word must end its clause, as it does not in "the password is sent in a header".
        r" ([A-Za-z][a-z]{3,})(?:[.,;)]*(?:\z|[\r\n])|[.,;)]+ | (?:and|for|but|-) )")),
];

/// Finds the keywords of all rows in one pass.
struct Keywords {
    automaton: AhoCorasick,
    /// The row of each keyword.
    rows: Vec<usize>,
}

impl Keywords {
    /// A DFA searches three times as fast as an NFA, but takes as long to build as a hook takes in all to mask its
    /// few kilobytes. So a process builds it only once it has met enough text to pay for it.
    fn for_text(text: &str) -> &'static Self {
        const BYTES_THAT_PAY_FOR_A_DFA: usize = 128 << 10;
        static BYTES_MET: AtomicUsize = AtomicUsize::new(0);
        static NFA: OnceLock<Keywords> = OnceLock::new();
        static DFA: OnceLock<Keywords> = OnceLock::new();

        let bytes_met = BYTES_MET.fetch_add(text.len(), Ordering::Relaxed) + text.len();
        if bytes_met < BYTES_THAT_PAY_FOR_A_DFA {
            NFA.get_or_init(|| Self::new(AhoCorasickKind::ContiguousNFA))
        } else {
            DFA.get_or_init(|| Self::new(AhoCorasickKind::DFA))
        }
    }

    fn new(kind: AhoCorasickKind) -> Self {
        let (words, rows): (Vec<&str>, Vec<usize>) = PATTERNS
            .iter()
            .enumerate()
            .flat_map(|(row, pattern)| pattern.keywords.iter().map(move |word| (*word, row)))
            .unzip();
        let automaton = AhoCorasick::builder()
            .kind(Some(kind))
            .ascii_case_insensitive(true)
            // No prefilter suits so many words, and preparing one takes longer than building the NFA.
            .prefilter(false)
            .build(words)
            .expect("the keywords are few and short");
        Self { automaton, rows }
    }
}

/// The matches of every row, in the order of the table.
pub(super) fn find(text: &str) -> Vec<Secret> {
    let mut may_match = vec![false; PATTERNS.len()];
    let keywords = Keywords::for_text(text);
    for hit in keywords.automaton.find_overlapping_iter(text) {
        may_match[keywords.rows[hit.pattern()]] = true;
    }
    let candidates = PATTERNS.iter().zip(may_match).filter(|(_, may)| *may);
    candidates
        .flat_map(|(pattern, _)| matches(pattern, text))
        .collect()
}

/// Whether `kind` is a provider's own format, or a private key.
pub(super) fn is_issued(kind: &str) -> bool {
    let mut issued = PATTERNS.iter().filter(|pattern| pattern.shape == Issued);
    issued.any(|pattern| pattern.kind == kind)
}

fn matches(pattern: &Pattern, text: &str) -> Vec<Secret> {
    let kind = pattern.kind;
    let mut secrets = Vec::new();
    for captures in pattern.regex().captures_iter(text) {
        let whole = captures.get_match();
        let found = captures.iter().skip(1).flatten().next().unwrap_or(whole);
        let value = found.as_str();
        let is_secret = match pattern.shape {
            Armoured => {
                let lines = key_lines(text, found.range());
                secrets.extend(lines.map(|range| Secret {
                    range,
                    kind,
                    certain: true,
                }));
                continue;
            }
            Issued => true,
            Placed => judge::may_be_secret(value, Label::Password, "pass"),
            Implied => judge::is_unlike_a_name(value, kind),
            Possible => judge::is_surely_real(value),
            Told => !judge::describes_a_password(value) && !is_well_known(value),
        };
        if is_secret && !is_placeholder(value) && !is_published(value, &text[..whole.start()]) {
            let certain = match pattern.shape {
                Possible | Told => false,
                Placed | Implied => judge::is_surely_real(value),
                Issued | Armoured => true,
            };
            secrets.push(Secret {
                range: found.range(),
                kind,
                certain,
            });
        }
    }
    secrets
}

/// Whether a "token" is a .NET assembly's, or a blockchain's address. `before` is the text up to its label.
fn is_published(value: &str, before: &str) -> bool {
    let word = crate::text::tail(before, "publickey".len());
    word.eq_ignore_ascii_case("publickey") || value.len() == 42 && value.starts_with("0x")
}

/// The runs of base64 in a key's body, whatever quotes, escapes or diff markers lie between them.
fn key_lines(text: &str, body: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    const FULL_LINE: usize = 32;
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=');
    let closed = body.end < text.len();
    let mut after_full_line = false;
    text[body]
        .split(move |c| !is_base64(c))
        .filter_map(move |run| {
            let start = run.as_ptr().addr() - text.as_ptr().addr();
            // In a string literal, the `n` of `\n` is no part of the key.
            let escape = usize::from(text[..start].ends_with('\\') && !run.is_empty());
            let length = run.len() - escape;
            if length < 4 {
                return None;
            }
            // Only a key's last line is short. Code that merely names the armour has no full line at all.
            let is_last_line = closed && after_full_line;
            after_full_line = length >= FULL_LINE && run.bytes().any(|b| !b.is_ascii_alphabetic());
            (after_full_line || is_last_line).then_some(start + escape..start + run.len())
        })
}
