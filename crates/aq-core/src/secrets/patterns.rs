//! What credentials look like.

use std::sync::OnceLock;

use regex::Regex;

/// How a match is judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// A provider's own format, which nothing else has.
    Issued,
    /// A value that only its surroundings mark as a secret.
    Labelled,
    /// The same, where the surroundings are loose enough that a word or a name could stand there too.
    Implied,
    /// A random value under a label that is as often something else's, such as a cache's key. It never blocks.
    Possible,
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
    pub(super) fn regex(&self) -> &Regex {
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

use Shape::{Armoured, Implied, Issued, Labelled, Possible};

/// A value with no quotes to end it. A full stop after it is the sentence's.
macro_rules! bare_value {
    () => {
        r#"([A-Za-z0-9_+/=~!@#%^*&$.-]{5,}[A-Za-z0-9_+/=~!@#%^*&$-])"#
    };
}

/// What stands between a label and the value that is assigned to it.
macro_rules! is_set_to {
    () => {
        concat!(
            // `KEY_PROD`, `"key"`, `**Key**`, `key: &str`, `key string`, `key[]`
            r#"(?i-u:[_-]?(?:[0-9]{1,2}|base|prod|production|live|staging|dev|old|new))?"#,
            r#"(?:\\?["']|\*\*)?(?:: ?&?[A-Za-z]+| string|\[[0-9]*\])?[ \t]*(?::=|=>|[:=])(?:\*\*)?[ \t]*"#
        )
    };
}

/// What opens a string, up to and including its quote.
macro_rules! opening_quote {
    () => {
        r#"(?:[brL@]|(?:\[\]byte|String::from|new String|SecretStr|Buffer\.from)\()?\\?["'`]"#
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
pub(super) static PATTERNS: [Pattern; 29] = [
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
    row("jwt", Labelled, &["eyj"], r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,}"),
    row("url-password", Labelled, &["://"], r#"://[^\t\n\r /:@"'<>]*:([^\t\n\r /"'<>]{4,})@[A-Za-z0-9\[]"#),
    row("bearer-token", Labelled, &["bearer ", ": basic "], r"(?i-u:bearer|: basic) +([A-Za-z0-9._~+/-]{16,}=*)"),
    row("password", Labelled, &["passw", "passphrase", "pw", "_pass"], concat!(
        r"(?i-u:passw(?:or)?d|passphrase|(?:_|\b)pwd?|_pass)", is_set_to!(), "(?:", opening_quote!(),
        r#"([^\t\n\r "'`\\]{6,})\\?["'`]|([A-Za-z0-9_+/=~!@#%^*$.-]{6,})(?:[\t\n\r ,;&"'`\\]|\z))"#)),
    row("password", Labelled, &["password is ", "--password "],
        r#"(?i-u:password is|--password) ["'`]?([^\t\n\r "'`]{5,}[^\t\n\r "'`.,;)])"#),
    row("secret", Labelled, &["secret", "token", "key", "credential"], concat!(
        r"(?i-u:secret|token|credentials?|(?:api|access|secret|private|auth|signing|encryption|master|license)[ _-]?key)",
        is_set_to!(), "(?:", opening_quote!(),
        r#"([^\t\n\r "'`\\]{8,})\\?["'`]|([A-Za-z0-9_+/=~.-]{12,})(?:[\t\n\r ,;&"'`\\]|\z))"#)),
    row("password", Implied, &["passw", "passphrase", "pwd", "_pass", "requirepass"],
        concat!(r"(?i-u:passw(?:or)?d|passphrase|_pwd|_pass|requirepass)", then_value!())),
    row("secret", Implied, &["secret", "token", "key"],
        concat!(r"(?i-u:secret|token|(?:api|access|secret|private|auth|signing|master|license)[ _-]?key)", then_value!())),
    row("password", Labelled, &["curl ", "mysql", "mariadb", "sshpass", "redis-cli"], concat!(
        r#"(?:curl (?:[ -~]*? )?(?:-u ?|--user[ =])\\?["']?[A-Za-z0-9_.@-]+:|(?:(?:mysql|mariadb)[a-z]* (?:[ -~]*? )?-p"#,
        r#"|sshpass -p ?|redis-cli (?:[ -~]*? )?-a )\\?["']?)"#,
        bare_value!())),
    row("password", Implied, &["log in ", "login"],
        concat!(r"(?i-u:log ?in(?: with| as| is|:)) [A-Za-z0-9_.@-]+ / ", bare_value!())),
    row("password", Implied,
        &["密码", "密碼", "口令", "パスワード", "비밀번호", "비번", "passwort", "mot de passe", "contraseña", "senha", "ароль"],
        concat!("(?:密码|密碼|口令|パスワード|비밀번호|비번|(?i-u:passwort|mot de passe|senha)|[Cc]ontraseña|[Пп]ароль)", then_foreign_value!())),
    row("secret", Possible, &["密钥", "密鑰", "秘钥", "令牌", "トークン", "キー", "토큰", "api 키", "key是", "key 是", "token是", "token 是"],
        concat!("(?:密钥|密鑰|秘钥|令牌|トークン|キー|토큰|키|(?i-u:key|token))", then_foreign_value!())),
    row("secret", Possible, &["passw", "secret", "token", "_key"], concat!(
        r#"(?i-u:passw(?:or)?d|secret|token|_key)[A-Za-z0-9_]{0,24}\\?["']?[ \t]*[:=][ \t]*\\?["'`]?"#,
        r"([A-Za-z0-9_+/=-]{16,})")),
];
