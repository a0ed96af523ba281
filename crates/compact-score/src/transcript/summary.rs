//! Takes the host's own text off a summary.

use std::sync::LazyLock;

use regex::Regex;

use crate::words;

/// Text around a summary that is no evidence of anything remembered.
#[rustfmt::skip]
const HOST_TEXT: [&str; 9] = [
    // A file that was read need not be remembered as changed.
    r"(?s)<read-files>.*?</read-files>",
    r"(?s)<system-reminder>.*?</system-reminder>",
    // The summariser's own working, which a hook is given and the agent may not be.
    r"(?s)\A\s*<analysis>.*?</analysis>\s*<summary>",
    r"</?(?:summary|analysis|modified-files)>",
    r"(?m)^This session is being continued from a previous conversation.*",
    r"(?m)^Another language model started to solve this problem.*",
    r"(?m)^If you need specific details from before compaction.*",
    r"(?m)^(?:Please continue|Continue) the conversation from where (?:we|it) left.*",
    r"(?m)^(?:Summary unavailable due to context limits.*|No prior history\.|None(?: captured)?\.)",
];

/// The summary without preamble, footer and notices of failure.
pub(crate) fn unwrap_summary(summary: &str) -> String {
    static PATTERNS: LazyLock<[Regex; HOST_TEXT.len()]> =
        LazyLock::new(|| HOST_TEXT.map(|row| Regex::new(row).expect("the patterns are valid")));
    let mut summary = words::tidy(summary).into_owned();
    for pattern in PATTERNS.iter() {
        if pattern.is_match(&summary) {
            summary = pattern.replace_all(&summary, "").into_owned();
        }
    }
    let summary = summary.trim();
    summary
        .strip_prefix("Summary:")
        .unwrap_or(summary)
        .trim_start()
        .to_owned()
}
