//! Decides what to write on a pull request, from the review and what is there already.

use std::collections::{BTreeSet, HashMap};

use aq_core::finding::{Finding, Source};
use autoreview_exchange::{
    Change, CheckStatus, FileChange, FileStatus, Line, LineKind, Report, Skip,
};

use super::diff::{Position, PullDiff};
use super::marks::{FindingMark, text_key, thread_key};
use super::{Comment, Thread, comments};
use crate::render::review::standing;

/// The most new comments of one push. The forges limit how fast an account may write.
const MAX_COMMENTS: usize = 50;

/// How far from its earlier quotation a model may quote the same defect.
const NEARBY_LINES: u32 = 3;

/// How many of a finding's lines are looked for in the diff.
const MAX_QUOTED_LINES: usize = 20;

/// Where a reader learns about a finding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    OpenThread,
    /// A person has closed its thread, and it is not raised again.
    ClosedThread,
    /// It has no comment, so the summary tells it in full.
    Summary,
}

pub(super) struct Plan<'a> {
    /// Each finding that stands, with whether it blocks.
    pub findings: Vec<(&'a Finding, bool, Placement)>,
    pub comments: Vec<Comment>,
    /// The open threads whose findings are gone.
    pub outdated: Vec<&'a Thread>,
    /// The keys of the threads that aq closed earlier, and nobody has opened since.
    pub still_closed_by_aq: BTreeSet<String>,
    /// The files that the pull request changes, and the reviewed change does not, or only in part.
    pub uncovered: Vec<&'a str>,
}

impl<'a> Plan<'a> {
    /// `closed_by_aq` holds keys of threads, and `refused` the ids of findings whose lines the forge would not take.
    pub(super) fn new(
        report: &'a Report,
        change: &'a Change,
        diff: &'a PullDiff,
        threads: &'a [Thread],
        closed_by_aq: &BTreeSet<String>,
        refused: &BTreeSet<String>,
    ) -> Self {
        let review = Reviewed::new(report, change, diff);
        // A finding that returns after aq closed its thread is news again.
        let (settled, mut unmatched): (Vec<&Thread>, Vec<&Thread>) =
            threads.iter().partition(|thread| {
                let is_aqs_doing = closed_by_aq.contains(&thread_key(&thread.id));
                thread.is_closed && is_aqs_doing && !thread.is_closed_by_another
            });
        unmatched.sort_by_key(|thread| thread.is_closed);

        // Equal ids are paired first, so that a likeness cannot take another finding's thread.
        let findings: Vec<(&Finding, bool)> = standing(report).collect();
        let mut take = |is_it: &dyn Fn(&Thread) -> bool| {
            let index = unmatched.iter().position(|thread| is_it(thread))?;
            Some(unmatched.remove(index))
        };
        let mut paired: Vec<Option<&Thread>> = findings
            .iter()
            .map(|(finding, _)| take(&|thread| thread.mark.id == finding.id))
            .collect();
        for (thread, (finding, _)) in paired.iter_mut().zip(&findings) {
            *thread = thread.or_else(|| take(&|thread| review.is_reworded(finding, &thread.mark)));
        }

        let mut plan = Self {
            findings: Vec::new(),
            comments: Vec::new(),
            outdated: unmatched,
            still_closed_by_aq: settled.iter().map(|it| thread_key(&it.id)).collect(),
            uncovered: review.uncovered.iter().copied().collect(),
        };
        plan.outdated
            .retain(|thread| !thread.is_closed && review.looked_again(&thread.mark));
        for ((finding, blocks), thread) in findings.into_iter().zip(paired) {
            let has_room = plan.comments.len() + refused.len() < MAX_COMMENTS;
            let may_comment = has_room && !refused.contains(&finding.id);
            let placement = match thread {
                Some(thread) if thread.is_closed => Placement::ClosedThread,
                Some(_) => Placement::OpenThread,
                None if may_comment => plan.comment(finding, blocks, review.position(finding)),
                None => Placement::Summary,
            };
            plan.findings.push((finding, blocks, placement));
        }
        plan
    }

    fn comment(
        &mut self,
        finding: &Finding,
        blocks: bool,
        position: Option<Position>,
    ) -> Placement {
        let Some(position) = position else {
            return Placement::Summary;
        };
        self.comments.push(Comment {
            finding_id: finding.id.clone(),
            position,
            body: comments::comment(finding, blocks),
        });
        Placement::OpenThread
    }
}

/// A review, beside the pull request that it is meant to be of.
struct Reviewed<'a> {
    report: &'a Report,
    diff: &'a PullDiff,
    /// By either of their paths.
    files: HashMap<&'a str, &'a FileChange>,
    statuses: HashMap<&'a str, &'a FileStatus>,
    uncovered: BTreeSet<&'a str>,
}

impl<'a> Reviewed<'a> {
    fn new(report: &'a Report, change: &'a Change, diff: &'a PullDiff) -> Self {
        let current = || change.files.iter().filter(|file| !file.staged);
        let by_old_path = current().map(|file| (file.old_path(), file));
        let by_path = current().map(|file| (file.path.as_str(), file));
        let files: HashMap<_, _> = by_old_path.chain(by_path).collect();
        let uncovered = diff
            .files
            .values()
            .filter(|theirs| match files.get(&*theirs.path) {
                // A file that was skipped is named for that reason.
                Some(ours) => ours.skip.is_none() && !theirs.is_covered_by(ours),
                None => true,
            });
        Self {
            uncovered: uncovered.map(|file| file.path.as_str()).collect(),
            statuses: report.files.iter().map(|it| (&*it.path, it)).collect(),
            report,
            diff,
            files,
        }
    }

    /// The first of the finding's lines that the pull request changes, or else the first that its diff shows.
    fn position(&self, finding: &Finding) -> Option<Position> {
        let path = &*finding.code_location.file_path;
        let (ours, theirs) = (self.files.get(path)?, self.diff.file(path)?);
        if !theirs.has_lines() {
            return None;
        }
        let first = finding.code_location.line;
        let quoted = (first..=u32::MAX).zip(finding.excerpt.lines().take(MAX_QUOTED_LINES));
        // A check may have rewritten the file, and a finding in an earlier commit has that commit's numbers.
        let is_there = |number: u32, text: &str| {
            let is_it = |line: &Line| {
                line.number == number
                    && (line.text.trim() == text.trim() || text.contains("[masked"))
            };
            ours.lines.iter().any(is_it)
        };
        let positions = quoted
            .filter(|(number, text)| is_there(*number, text))
            .filter_map(|(number, _)| theirs.locate(ours, finding.side, number));
        positions.min_by_key(|position| position.old_line.is_some() && position.new_line.is_some())
    }

    /// Whether a model says of unchanged code what it said before, in other words or of a line nearby.
    fn is_reworded(&self, finding: &Finding, earlier: &FindingMark) -> bool {
        let is_a_models = finding.source == Source::Model && earlier.source == Source::Model;
        if !is_a_models || finding.code_location.file_path != earlier.path {
            return false;
        }
        let now = FindingMark::of(finding);
        let first = finding.code_location.line;
        let length = u32::try_from(finding.excerpt.lines().count()).unwrap_or(0);
        let nearby =
            first.saturating_sub(NEARBY_LINES)..first.saturating_add(length + NEARBY_LINES);
        let is_earlier_line_nearby = || {
            let lines = self
                .files
                .get(&*now.path)
                .into_iter()
                .flat_map(|file| &file.lines);
            lines
                .filter(|line| line.kind != LineKind::Removed && nearby.contains(&line.number))
                .any(|line| text_key(&line.text) == earlier.line)
        };
        now.line == earlier.line || (now.title == earlier.title && is_earlier_line_nearby())
    }

    /// Whether this review would have made the finding again, if it still held.
    fn looked_again(&self, earlier: &FindingMark) -> bool {
        let report = self.report;
        if report
            .dismissed_findings
            .iter()
            .any(|it| it.id == earlier.id)
        {
            return true;
        }
        let Some(theirs) = self.diff.file(&earlier.path) else {
            // The pull request no longer changes the file. Its code may have moved to any other.
            let is_whole = self.diff.is_complete && self.uncovered.is_empty();
            let has_verdict = report.review_status.exit_code() < 2;
            return is_whole && has_verdict && self.has_run(earlier.source);
        };
        let Some(status) = self.statuses.get(&*theirs.path) else {
            return false;
        };
        let was_read = match earlier.source {
            Source::Model => status.reviewed && !self.has_lost_a_claim_about(&theirs.path),
            _ => status.reviewed || status.reason == Some(Skip::NoAnswer),
        };
        was_read && !self.uncovered.contains(&*theirs.path) && self.has_run(earlier.source)
    }

    /// Whether the kind of reviewer that made a finding has taken part again.
    fn has_run(&self, source: Source) -> bool {
        let report = self.report;
        match source {
            Source::Model => report
                .engine
                .as_deref()
                .is_some_and(|name| name != "offline"),
            Source::Check => {
                let has_result =
                    |status| matches!(status, CheckStatus::Passed | CheckStatus::Failed);
                report.checks.iter().all(|run| has_result(run.status))
                    && !report
                        .findings
                        .iter()
                        .any(autoreview_exchange::is_failed_command)
            }
            _ => true,
        }
    }

    /// A claim that could not be tied to the code may be the earlier finding, misquoted.
    fn has_lost_a_claim_about(&self, path: &str) -> bool {
        self.report.rejected_findings.iter().any(|rejected| {
            let location = rejected.claim.get("code_location");
            let named = location.and_then(|location| location["file_path"].as_str());
            rejected.blocking
                && named.is_none_or(|named| named == path || !self.files.contains_key(named))
        })
    }
}
