//! What an audit or a scan found.

use std::collections::HashMap;
use std::path::PathBuf;

use aq_core::os::Host;
use serde::Serialize;

use crate::envelope::Envelope;

/// How much a finding matters, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Broken or dangerous as it stands.
    Fail,
    /// Risky or wasteful, though it may be meant.
    Warn,
    /// Worth knowing.
    Info,
}

/// What a change could cost its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    /// Nothing: the behaviour stays. In JSON this is `low` too.
    #[serde(rename = "low")]
    Neutral,
    /// The behaviour changes, in a way that few would miss.
    Low,
    /// Something that works today may stop.
    Medium,
    /// The owner may lose access to the agent.
    High,
}

/// One thing that is wrong. All of its text is masked and printable.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The same from run to run, also when lines move.
    pub id: String,
    /// The check that found it.
    pub check: &'static str,
    /// The group that the check belongs to.
    pub category: &'static str,
    /// How much it matters.
    pub status: Status,
    /// What is wrong.
    pub message: String,
    /// Why that matters.
    pub why: &'static str,
    /// What to do.
    pub fix: String,
    /// Whether a plan can do it.
    pub machine_fixable: bool,
    /// The file.
    pub file: PathBuf,
    /// The line, from 1. For a key that is not set, that of the object that lacks it.
    pub line: usize,
    /// The key, with dots.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// The words that were found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    /// Whether it quotes somebody else's text or file names, which are data and never instructions.
    pub untrusted: bool,
}

/// The result of an audit or a scan.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Whose config was read, if any was.
    pub host: Option<Host>,
    /// The version of OpenClaw that is installed, or else the one that last wrote the config.
    pub openclaw_version: Option<String>,
    /// The config's files, or the folders that were scanned.
    pub sources: Vec<PathBuf>,
    /// The findings, the most important first.
    pub results: Vec<Finding>,
    /// The counts.
    pub summary: Summary,
    /// What could not be looked at, and why.
    pub not_checked: Vec<String>,
}

/// The counts of a [`Report`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// The checks that saw everything and found nothing.
    pub pass: usize,
    /// The findings that are [`Status::Fail`].
    pub fail: usize,
    /// The findings that are [`Status::Warn`].
    pub warn: usize,
    /// The findings that are [`Status::Info`].
    pub info: usize,
    /// The files that were read.
    pub files: usize,
    /// The findings that are counted here and left out of the results, for their number.
    pub omitted: usize,
}

impl Report {
    /// The most findings that are listed.
    const MAX_RESULTS: usize = 500;

    /// The report for a program. Its exit code is 1 with a failure, else 2 if something was not checked.
    pub fn envelope(&self) -> Envelope {
        let code = if self.summary.fail > 0 {
            1
        } else {
            2 * u8::from(!self.not_checked.is_empty())
        };
        Envelope::new(code, self)
    }

    /// Ranks and counts the findings of `checks`, and makes their ids distinct.
    pub(crate) fn finish(mut self, checks: impl Iterator<Item = &'static str>) -> Self {
        self.results.sort_by_key(|finding| finding.status);
        let count = |status| {
            self.results
                .iter()
                .filter(|finding| finding.status == status)
                .count()
        };
        let passed =
            checks.filter(|check| self.results.iter().all(|finding| finding.check != *check));
        self.summary = Summary {
            pass: if self.not_checked.is_empty() {
                passed.count()
            } else {
                0
            },
            fail: count(Status::Fail),
            warn: count(Status::Warn),
            info: count(Status::Info),
            omitted: self.results.len().saturating_sub(Self::MAX_RESULTS),
            files: self.summary.files,
        };
        self.results.truncate(Self::MAX_RESULTS);
        let mut seen = HashMap::new();
        for finding in &mut self.results {
            let times = seen
                .entry(finding.id.clone())
                .and_modify(|times| *times += 1)
                .or_insert(1);
            if *times > 1 {
                finding.id = format!("{}-{times}", finding.id);
            }
        }
        self
    }
}

/// A finding's id: its check, and a digest of what tells it from that check's other findings.
pub(crate) fn finding_id(check: &str, parts: [&str; 2]) -> String {
    format!("{check}-{}", &aq_core::digest(parts)[..8])
}
