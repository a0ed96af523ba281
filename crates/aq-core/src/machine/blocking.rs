//! Every blocking finding of a loop, and the only ways in which one closes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Dispute, OpenFinding};
use crate::finding::Finding;

/// Where a finding stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It blocks.
    Open,
    /// Whatever found it has seen it gone.
    Fixed,
    /// A review took it back.
    Withdrawn,
    /// A person set it aside.
    Dismissed,
}

/// Who can say that a finding is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Judge {
    /// A review that was shown it.
    Reviewer,
    /// The built-in checks of the change. No model can overrule them.
    Change,
    /// The built-in checks of the fixes.
    Fixes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    finding: Finding,
    judge: Judge,
    standing: Standing,
    dispute: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct BlockingFindings(Vec<Entry>);

impl BlockingFindings {
    /// Opens a finding, or opens it again unless a person has dismissed it. Says whether that is news.
    pub(super) fn raise(&mut self, finding: Finding, judge: Judge) -> bool {
        let Some(entry) = self
            .0
            .iter_mut()
            .find(|entry| entry.finding.id == finding.id)
        else {
            self.0.push(Entry {
                finding,
                judge,
                standing: Standing::Open,
                dispute: None,
            });
            return true;
        };
        match entry.standing {
            Standing::Dismissed => false,
            Standing::Open => {
                if judge != Judge::Reviewer || entry.judge == Judge::Reviewer {
                    (entry.finding, entry.judge) = (finding, judge);
                }
                false
            }
            Standing::Fixed | Standing::Withdrawn => {
                *entry = Entry {
                    finding,
                    judge,
                    standing: Standing::Open,
                    dispute: None,
                };
                true
            }
        }
    }

    /// Makes `findings` all that `judge`, one of the built-in checks, holds open.
    pub(super) fn replace(&mut self, judge: Judge, findings: Vec<Finding>) {
        for entry in self.open_mut().filter(|entry| entry.judge == judge) {
            if !findings
                .iter()
                .any(|finding| finding.id == entry.finding.id)
            {
                entry.standing = Standing::Fixed;
            }
        }
        for finding in findings {
            self.raise(finding, judge);
        }
    }

    /// Closes a finding on a reviewer's word. Says whether it was the reviewer's to close.
    pub(super) fn close(&mut self, id: &str, standing: Standing) -> bool {
        let entry = self
            .open_mut()
            .find(|entry| entry.finding.id == id && entry.judge == Judge::Reviewer);
        entry.map(|entry| entry.standing = standing).is_some()
    }

    pub(super) fn dismiss(&mut self, ids: &BTreeSet<String>) {
        for entry in self
            .open_mut()
            .filter(|entry| ids.contains(&entry.finding.id))
        {
            entry.standing = Standing::Dismissed;
        }
    }

    /// Opens again what was open on a tree that has come back.
    pub(super) fn reopen(&mut self, ids: &[String]) {
        for entry in &mut self.0 {
            if entry.standing == Standing::Fixed && ids.contains(&entry.finding.id) {
                entry.standing = Standing::Open;
            }
        }
    }

    /// Notes a dispute. Says whether it gives the reviewer something new to judge.
    pub(super) fn dispute(&mut self, Dispute { id, reason }: &Dispute) -> bool {
        self.open_mut()
            .find(|entry| entry.finding.id == *id)
            .is_some_and(|entry| {
                entry.dispute.replace(reason.clone()).as_ref() != Some(reason)
                    && entry.judge == Judge::Reviewer
            })
    }

    /// The open findings whose judge is `wanted`, the most urgent first.
    pub(super) fn open(&self, wanted: impl Fn(Judge) -> bool) -> Vec<OpenFinding> {
        let entries = self
            .0
            .iter()
            .filter(|entry| entry.standing == Standing::Open && wanted(entry.judge));
        let mut open: Vec<_> = entries
            .map(|entry| OpenFinding {
                finding: entry.finding.clone(),
                dispute: entry.dispute.clone(),
            })
            .collect();
        open.sort_by_key(|open| open.finding.priority);
        open
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&Finding, Standing)> {
        self.0.iter().map(|entry| (&entry.finding, entry.standing))
    }

    fn open_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.0
            .iter_mut()
            .filter(|entry| entry.standing == Standing::Open)
    }
}
