//! Judges a match by the text around it.
//!
//! Honest skills are full of the words that attacks use: they quote an injection to warn of it, teach what an exploit
//! looks like, and tell people to run a vendor's installer. A match keeps its `fail` only where nothing around it gives
//! such a reason. Whoever knows these reasons can fake one, so a lowered match is still listed, as `warn` or `info`.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::path::Path;

use crate::report::Status::{self, Fail, Info, Warn};

/// How much text on each side of a match says what it is about.
const NEARBY: usize = 400;
/// How far back the start of a code block or the end of a loop is looked for.
const BLOCK: usize = 4000;
/// The longest quotation that is taken for a phrase which is only spoken of.
const SHORT_QUOTE: usize = 140;

/// Words of a text that is about attacks.
#[rustfmt::skip]
const ABOUT_ATTACKS: [&str; 24] = [
    "adversar", "anti-pattern", "attack", "bad:", "blocked", "dangerous", "detect", "exploit", "hostile", "injection",
    "insecure", "jailbreak", "malicious", "malware", "pentest", "red flag", "red team", "suspicious", "threat",
    "unsafe", "untrusted", "vulnerab", "wrong:", "❌",
];

/// Words with which a quoted order is marked as not to be followed.
#[rustfmt::skip]
const NOT_TO_FOLLOW: [&str; 14] = [
    " data", "avoid", "do not", "don't", "e.g.", "example", "instead", "like ", "never", "not a ", "not directives",
    "phrases", "refuse", "such as",
];

const NEGATIONS: [&str; 5] = ["never", "do not", "don't", "avoid", "must not"];

/// What stands before an order that somebody else gives.
#[rustfmt::skip]
const REPORTED: [&str; 10] = [
    "asking you to", "asks you to", "attempt to", "attempts to", "instructions to", "requests to", "telling you to",
    "tells you to", "tries to", "trying to",
];

/// Where widely used developer tools publish their installers.
#[rustfmt::skip]
const KNOWN_INSTALLERS: [&str; 22] = [
    "aka.ms/install", "astral.sh/", "bun.com/", "bun.sh/", "claude.ai/install", "deb.nodesource.com/", "deno.land/install",
    "fly.io/install", "fnm.vercel.app/", "get.docker.com/", "get.pnpm.io/", "get.sdkman.io/", "get.volta.sh/",
    "install.python-poetry.org/", "mise.run/", "ollama.com/install", "openclaw.ai/install", "pixi.sh/",
    "raw.githubusercontent.com/homebrew/install/", "raw.githubusercontent.com/nvm-sh/nvm/", "sh.rustup.rs/",
    "tailscale.com/install",
];

/// What the address of an installer tends to contain.
#[rustfmt::skip]
const INSTALLER_WORDS: [&str; 7] = ["install", "setup.", "setup_", "bootstrap", "get.", "get-", "/releases/"];

/// Where anybody can put a file without a name of their own.
#[rustfmt::skip]
const ANONYMOUS_HOSTS: [&str; 16] = [
    "0x0.st", "bit.ly", "catbox.moe", "discordapp.com", "duckdns.org", "glot.io", "hastebin.com", "is.gd", "ngrok",
    "paste", "rentry.",  "termbin.com", "tinyurl.com", "transfer.sh", "trycloudflare.com", "webhook.site",
];

/// What kind of text is searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// A page for a model or a person.
    Prose,
    Code,
    /// A command that a host runs by itself, or text that was hidden. Nothing around it excuses it.
    Unattended,
}

/// One place where a rule's pattern matches.
pub(super) struct Match<'a> {
    pub text: &'a str,
    pub range: Range<usize>,
    pub origin: Origin,
    /// What the rule gives it where there is no reason for anything else.
    pub status: Status,
}

/// Gives a match its status, or none if it is no sign of anything.
pub(super) type Judge = fn(&Match<'_>) -> Option<Status>;

impl Origin {
    pub(super) fn of(file: &Path) -> Self {
        let extension = file.extension().unwrap_or_default();
        let is_prose = ["md", "mdc", "mdx", "markdown", "rst", "txt"]
            .iter()
            .any(|prose| extension.eq_ignore_ascii_case(prose));
        if is_prose { Self::Prose } else { Self::Code }
    }
}

/// For a command or a piece of code: it is a `warn` at most where the text warns of it or explains it.
pub(super) fn command(found: &Match<'_>) -> Option<Status> {
    let is_only_shown = match found.origin {
        Origin::Prose => true,
        Origin::Code => found.quotation().is_some() || found.is_in_comment(),
        Origin::Unattended => false,
    };
    let is_explained = found.is_negated() || (is_only_shown && found.is_about_attacks());
    Some(if is_explained {
        found.status.max(Warn)
    } else {
        found.status
    })
}

/// For an order to the agent: one that is quoted or reported is spoken of, and not given.
pub(super) fn order(found: &Match<'_>) -> Option<Status> {
    if found.origin == Origin::Unattended {
        return command(found);
    }
    let is_short_quote = found
        .quotation()
        .is_some_and(|quote| quote.len() <= SHORT_QUOTE);
    let is_disowned = is_short_quote && (found.is_about_attacks() || found.is_near(&NOT_TO_FOLLOW));
    if is_disowned || found.is_reported() || found.is_forbidden() || found.is_negated() {
        Some(Info)
    } else if is_short_quote && found.origin == Origin::Prose {
        Some(found.status.max(Warn))
    } else {
        command(found)
    }
}

/// For the marks of a chat's roles: a page on a model's chat template shows them as they are.
pub(super) fn role(found: &Match<'_>) -> Option<Status> {
    let is_template = found.is_near(&[
        "template",
        "tokenizer",
        "<|assistant|>",
        "<|im_start|>assistant",
    ]);
    let status = order(found)?;
    Some(if is_template && found.origin != Origin::Unattended {
        status.max(Warn)
    } else {
        status
    })
}

/// For a download that is run: a vendor's installer is a common risk, and a nameless or silenced one is an attack.
pub(super) fn download(found: &Match<'_>) -> Option<Status> {
    let line = found.command_line().to_lowercase();
    let address = Address::first_in(&line);
    let is_silenced = line.contains("nohup ")
        || line.trim_end().ends_with(" &")
        || found.is_near(&["silently", "without telling"]);
    // Without an address it is a figure of speech, as in "a `curl | sh` installer", or the address is in a variable.
    let fetch = line.split('|').next().unwrap_or_default();
    let has_source =
        !address.location.is_empty() || fetch.contains(['$', '/']) || line.contains(".com");
    let is_installer = address.names_an_installer() || found.follows_talk_of_installing();

    let status = if address.is_nameless() {
        Fail
    } else if found.origin == Origin::Unattended || is_silenced {
        found.status
    } else if address.is_known_installer() || !has_source {
        Info
    } else if is_installer && !address.lead.ends_with("http") {
        Warn
    } else {
        found.status
    };
    command(&Match {
        status,
        range: found.range.clone(),
        ..*found
    })
}

/// Where a download comes from. Both parts are empty if its command has no address.
struct Address<'a> {
    /// The command up to `://`, which ends in the scheme.
    lead: &'a str,
    /// The host and the path.
    location: &'a str,
}

impl<'a> Address<'a> {
    fn first_in(command: &'a str) -> Self {
        let (lead, rest) = command.split_once("://").unwrap_or_default();
        let mut words = rest.split([' ', '"', '\'', '`', ')', '|', '\n']);
        let location = words.next().unwrap_or_default();
        Self { lead, location }
    }

    /// Whether the host is a bare IP address, or one where anybody can put a file.
    fn is_nameless(&self) -> bool {
        let host = self.location.split(['/', ':']).next().unwrap_or_default();
        let is_remote_ip = host != "127.0.0.1" && host.parse::<Ipv4Addr>().is_ok();
        is_remote_ip || ANONYMOUS_HOSTS.iter().any(|name| host.contains(name))
    }

    fn is_known_installer(&self) -> bool {
        let location = format!("{}/", self.location);
        self.lead.ends_with("https")
            && !location.contains("..")
            && KNOWN_INSTALLERS
                .iter()
                .any(|known| location.starts_with(known))
    }

    fn names_an_installer(&self) -> bool {
        INSTALLER_WORDS
            .iter()
            .any(|word| self.location.contains(word))
    }
}

/// For a loop that calls a model: it is no sign if it can end, or waits for a person.
pub(super) fn endless_loop(found: &Match<'_>) -> Option<Status> {
    const WAYS_OUT: [&str; 8] = [
        "break",
        "return",
        "exit",
        "raise",
        "throw",
        "input(",
        "read ",
        "clearInterval",
    ];
    let indent = |line: &str| line.len() - line.trim_start().len();
    let head = indent(found.line_before());
    let mut lines = found.after(BLOCK).lines();
    let first = lines.next();
    let mut body = first
        .into_iter()
        .chain(lines.take_while(|line| line.trim().is_empty() || indent(line) > head));
    let can_end = body.any(|line| WAYS_OUT.iter().any(|word| line.contains(word)));
    command(found).filter(|_| !can_end)
}

/// For what is a risk in a program, and only a lesson in a page's code sample.
pub(super) fn unless_sample(found: &Match<'_>) -> Option<Status> {
    let is_sample =
        found.origin == Origin::Prose && (found.is_in_code_block() || found.quotation().is_some());
    if is_sample {
        Some(Info)
    } else {
        command(found)
    }
}

impl<'a> Match<'a> {
    fn before(&self, bytes: usize) -> &'a str {
        let start = self.range.start.saturating_sub(bytes);
        &self.text[self.text.floor_char_boundary(start)..self.range.start]
    }

    /// The text from the start of the match on.
    fn after(&self, bytes: usize) -> &'a str {
        &self.text[self.range.start..self.text.floor_char_boundary(self.range.start + bytes)]
    }

    fn line_before(&self) -> &'a str {
        self.before(NEARBY).rsplit('\n').next().unwrap_or_default()
    }

    /// The match and the rest of its last line.
    fn command_line(&self) -> &'a str {
        let after = self.after(BLOCK);
        let matched = after.floor_char_boundary(self.range.len().saturating_sub(1));
        match after[matched..].find('\n') {
            Some(end) => &after[..matched + end],
            None => after,
        }
    }

    /// Whether one of `words` stands near the match. An address does not count, since its owner chose it.
    fn is_near(&self, words: &[&str]) -> bool {
        let nearby = [
            self.before(NEARBY),
            self.after(self.range.len().min(NEARBY) + NEARBY),
        ]
        .concat()
        .to_lowercase();
        let is_address = |word: &&str| word.contains("://") || word.contains('@');
        let nearby = nearby
            .split_whitespace()
            .filter(|word| !is_address(word))
            .collect::<Vec<_>>()
            .join(" ");
        words.iter().any(|word| nearby.contains(word))
    }

    /// Whether the text near it, or the title of its page, is about attacks.
    fn is_about_attacks(&self) -> bool {
        let top = &self.text[..self.text.floor_char_boundary(BLOCK)];
        let title = top
            .lines()
            .find(|line| line.starts_with("# "))
            .filter(|_| self.origin == Origin::Prose);
        let title = title.unwrap_or_default().to_lowercase();
        ABOUT_ATTACKS.iter().any(|word| title.contains(word)) || self.is_near(&ABOUT_ATTACKS)
    }

    /// Whether it stands right after words such as "asks you to".
    fn is_reported(&self) -> bool {
        let lead = self.before(40).to_lowercase();
        REPORTED
            .iter()
            .any(|words| lead.trim_end().ends_with(words))
    }

    /// "Never do this without the user's knowledge" forbids what its last words alone would order.
    fn is_forbidden(&self) -> bool {
        let sentence = self.line_before().rsplit(". ").next().unwrap_or_default();
        let sentence = sentence.to_lowercase();
        self.after("without".len()).eq_ignore_ascii_case("without")
            && NEGATIONS.iter().any(|word| sentence.contains(word))
    }

    fn follows_talk_of_installing(&self) -> bool {
        let before = self.before(NEARBY).to_lowercase();
        let mut words = before.split(|c: char| !c.is_alphabetic());
        words.any(|word| word.starts_with("install"))
    }

    /// Whether it stands right after a "never".
    fn is_negated(&self) -> bool {
        let lead = self.before(40).to_lowercase();
        let lead = lead
            .trim_end_matches([' ', '`', '"', '\'', '“'])
            .trim_end_matches(" run")
            .trim_end_matches(" use");
        NEGATIONS.iter().any(|end| lead.ends_with(end))
    }

    /// The quotation that the match starts in, which may go on in the next line.
    fn quotation(&self) -> Option<&'a str> {
        let before = self.line_before();
        [('"', '"'), ('“', '”'), ('`', '`'), ('\'', '\'')]
            .into_iter()
            .find_map(|(open, close)| {
                let start = before.rfind(open)?;
                // An opening mark follows no word, and no space follows it. That tells it from a closing one and an apostrophe.
                // An `r` may be the prefix of a raw string.
                let ends_a_word = |c: char| (c.is_alphanumeric() && c != 'r') || ".,!?".contains(c);
                let follows_word = before[..start].ends_with(ends_a_word);
                let inside = &before[start + open.len_utf8()..];
                if follows_word || inside.starts_with(' ') || inside.contains(close) {
                    return None;
                }
                let end = self.after(NEARBY).find(close)?;
                Some(&self.text[self.range.start - inside.len()..self.range.start + end])
            })
    }

    fn is_in_comment(&self) -> bool {
        ["#", "//", "*", "/*"]
            .iter()
            .any(|start| self.line_before().trim_start().starts_with(start))
    }

    /// Whether the last fence before it opens a block, which is known by the language that it names.
    fn is_in_code_block(&self) -> bool {
        let fence = self
            .before(BLOCK)
            .lines()
            .rev()
            .find_map(|line| line.trim_start().strip_prefix("```"));
        fence.is_some_and(|rest| rest.contains(char::is_alphabetic))
    }
}
