//! Addresses, ports, ids and other values that must survive exactly.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use crate::words::{Cue, Cues};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueKind {
    Address,
    Port,
    /// A container or virtual machine by its number.
    Guest,
    /// A commit, container or job by its hash.
    Hash,
    Version,
    Url,
    Path,
}

impl ValueKind {
    /// Whether a summary that gives the sense of a sentence but not this value has still lost it.
    pub(crate) fn is_exact(self) -> bool {
        matches!(self, Self::Address | Self::Port | Self::Guest | Self::Hash)
    }
}

/// The value is the first group. `\b` and `\s` are ASCII, so that they work next to Chinese.
#[rustfmt::skip]
const PATTERNS: [(ValueKind, &str); 13] = [
    (ValueKind::Address, r"\b((?:[0-9]{1,3}\.){3}[0-9]{1,3})\b"),
    (ValueKind::Address, r"\b((?:[0-9a-f]{1,4}:){2,7}(?::[0-9a-f]{1,4})+|f[cde][0-9a-f]{2}::[0-9a-f:]+)\b"),
    (ValueKind::Address, r"\b((?:[a-z0-9-]+\.)+(?:lan|internal|home\.arpa|ts\.net))\b"),
    (ValueKind::Port, r"(?:\b(?i:ports?)|端口号?|埠|포트|ポート)(?:[ :=*`#]|is|to|from|now|是|为|改为|改成|：|는|를|は)*([0-9]{2,5})\b"),
    (ValueKind::Port, r"(?:localhost|\.[0-9]{1,3}|\.(?:lan|local|com|net|org|io|dev)|(?:^|[ `(])):([0-9]{2,5})\b"),
    (ValueKind::Port, r"\b([0-9]{2,5})(?:/tcp|/udp| ?端口| ?포트|번 포트)"),
    (ValueKind::Port, r"\b(?i:listen(?:s|ing)?|runs|running|exposed|serving) on ([0-9]{4,5})\b"),
    (ValueKind::Guest, r"(?:\b(?i:ct|lxc|vm|vmid|ctid|container|pct [a-z]+|qm [a-z]+)|容器|虚拟机)[ #*`-]*([0-9]{3,5})\b"),
    (ValueKind::Hash, r"(?:^|[ `(*:=]|[^\x00-\x7f])([0-9a-f]{7,64})(?:$|[ `)*,.;:]|-[0-9a-f]{4}-|[^\x00-\x7f])"),
    (ValueKind::Version, r"(?:\b(v[0-9]+\.[0-9]+(?:\.[0-9]+)?)|(?:[A-Za-z] |版本 ?)([0-9]+\.[0-9]+\.[0-9]+))(?:$|[^.0-9]|\.$|\. )"),
    (ValueKind::Url, r"\b[a-z]{2,10}://([A-Za-z0-9._~:/@%-]*[A-Za-z0-9])"),
    (ValueKind::Path, r"(?:^|[ `(=]|[^\x00-\x7f])((?:~|/[A-Za-z][A-Za-z0-9._-]*)(?:/[A-Za-z0-9._@\[\]-]+)+)"),
    (ValueKind::Path, r"\b([a-z0-9@-]+\.(?:service|timer|socket))\b"),
];

/// Whether `text` could hold an IP address, a port or an id. It is far quicker than [`find`].
pub(super) fn may_be_in(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// The values in `text`.
pub(crate) fn find(text: &str) -> Vec<(ValueKind, &str)> {
    static COMPILED: LazyLock<(RegexSet, Vec<Regex>)> = LazyLock::new(|| {
        let sources = PATTERNS
            .map(|(_, source)| source.replace(r"\b", r"(?-u:\b)").replace("(?i:", "(?i-u:"));
        let each = sources
            .iter()
            .map(|source| Regex::new(source))
            .collect::<Result<_, _>>();
        RegexSet::new(&sources)
            .and_then(|set| Ok((set, each?)))
            .expect("a test compiles every pattern")
    });
    let (set, patterns) = &*COMPILED;
    let mut values = Vec::new();
    if !set.is_match(text) {
        return values;
    }
    for row in set.matches(text) {
        let kind = PATTERNS[row].0;
        for captures in patterns[row].captures_iter(text) {
            let value = captures
                .iter()
                .skip(1)
                .flatten()
                .next()
                .map_or("", |group| group.as_str());
            let is_hash =
                || value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
            if (kind != ValueKind::Hash || is_hash()) && !values.contains(&(kind, value)) {
                values.push((kind, value));
            }
        }
    }
    values
}

/// The former and the present value, in "moved from 3000 to 3001" or "3001, not 3000".
pub(super) fn change(text: &str) -> Option<(&str, &str)> {
    static CHANGES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let value =
            |name| format!(r"[ `*:]*(?:port |CT |VM )?(?<{name}>v?[0-9](?:[0-9.]*[0-9])?)[ `*]*");
        let (old, new) = (value("old"), value("new"));
        [
            format!(r"(?:(?i-u:mov|chang|switch|migrat|upgrad|bump|renumber)[^.]* from|从|從|由){old}(?:to|改为|改成|改到|换成|换到|迁移到){new}"),
            format!(r"{new}(?:now)?[,，( ]*(?:not|instead of|rather than|was|而不是|不是){old}"),
        ]
        .map(|pattern| Regex::new(&pattern).expect("the patterns are valid"))
    });
    let found = CHANGES.iter().find_map(|pattern| pattern.captures(text))?;
    Some((found.name("old")?.as_str(), found.name("new")?.as_str()))
}

/// Whether a sentence says that some service runs or does not: "nginx is stopped", and not "running the tests".
pub(super) fn tells_state(text: &str, cues: Cues) -> bool {
    static STATE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"(?i-u:(?:\b(?:is|are|was|now|still|remains|stays|back)|:) (?:\*\*|now |not |still |currently )*",
            r"(?:running|up|down|(?:un)?healthy|(?:in)?active|o(?:n|ff)line|(?:en|dis)abled|stopped|masked|listening)\b)",
            r"|运行中|正在运行|已启动|运行正常|已停止|已禁用|未运行|挂了|稼働中|停止中|실행 중|중지"
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    cues.any([Cue::Up, Cue::Down]) && text.len() < 160 && STATE.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sort_is_found() {
        for (text, kind, value) in [
            ("网关是10.0.0.1。", ValueKind::Address, "10.0.0.1"),
            ("at fd00::1", ValueKind::Address, "fd00::1"),
            ("ssh nas.lan", ValueKind::Address, "nas.lan"),
            ("the port is 5433", ValueKind::Port, "5433"),
            ("on localhost:8080", ValueKind::Port, "8080"),
            ("用8443端口", ValueKind::Port, "8443"),
            ("it listens on 9090", ValueKind::Port, "9090"),
            ("in CT104", ValueKind::Guest, "104"),
            (
                "container `4f9a01c77be2` is new",
                ValueKind::Hash,
                "4f9a01c77be2",
            ),
            ("with Caddy 2.8.4.", ValueKind::Version, "2.8.4"),
            (
                "see https://example.org/a.",
                ValueKind::Url,
                "example.org/a",
            ),
            ("in ~/notes/lab", ValueKind::Path, "~/notes/lab"),
            (
                "restic-backup.timer fires",
                ValueKind::Path,
                "restic-backup.timer",
            ),
        ] {
            assert!(
                find(text).contains(&(kind, value)),
                "{text}: {:?}",
                find(text)
            );
        }
    }

    #[test]
    fn times_lines_and_counts_are_not_values() {
        for text in [
            "at 16:51:53",
            "main.rs:120",
            "1234567 rows",
            "a defaced report 2024",
            "and/or/else",
            "2.5 s",
        ] {
            assert_eq!(find(text), [], "{text}");
        }
    }
}
