//! Which steps the facts allow.

use std::collections::BTreeMap;

use super::{
    Action, CheckStatus, FixTask, Inspection, Judge, Machine, Outcome, ReviewTask, Skip, Step,
    TreeId, done,
};
use crate::finding::Side;
use crate::path::is_prose;
use crate::text::{count, one_line};

/// Fixes may always come to this many lines: the right fix of a one-line change can be a new test.
const FIX_ALLOWANCE: usize = 80;

/// How many places a reason names.
const MAX_PLACES: usize = 3;

impl Machine {
    pub(super) fn plan(&mut self) -> Step {
        let Some(seen) = self.seen.clone() else {
            return Step::Inspect { unfixed: None };
        };
        if self.reviews == 0 {
            return self.first_step(seen);
        }
        if self.review_due
            || self
                .reviewed
                .last()
                .is_none_or(|review| review.tree != seen.tree)
        {
            return if self.reviews < self.config.max_iterations {
                Step::Review(self.review_task(seen.tree))
            } else {
                done(
                    Outcome::MaxIterations,
                    "files changed after the last review that the cap allows",
                )
            };
        }
        if let Some(attempt) = self.attempt.take() {
            self.fruitless = if self.blocking() < attempt.blocking_before {
                0
            } else {
                self.fruitless + 1
            };
        }
        if self.blocking() == 0 {
            self.when_clean(seen)
        } else {
            self.when_blocked(&seen)
        }
    }

    fn first_step(&mut self, seen: Inspection) -> Step {
        if seen.paths.is_empty() {
            // Findings that were carried here went with the change that they were about.
            self.blocking.replace(Judge::Reviewer, Vec::new());
        }
        let may_skip =
            self.blocking() == 0 && !seen.lowers_the_bar && self.unchecked(&seen).is_none();
        match self.config.skip {
            _ if seen.paths.is_empty() && self.blocking() == 0 => self
                .unchecked(&seen)
                .unwrap_or_else(|| done(Outcome::Skipped, "there is nothing to review")),
            Skip::Notes if may_skip && seen.paths.iter().all(|path| is_prose(path)) => {
                done(Outcome::Skipped, "only notes and docs changed")
            }
            Skip::ByRules if may_skip => Step::Decide(vec![Action::Review, Action::Approve]),
            _ => Step::Review(self.review_task(seen.tree)),
        }
    }

    fn when_clean(&self, seen: Inspection) -> Step {
        if seen.paths.is_empty() {
            let nothing_left = || done(Outcome::Skipped, "nothing is left of the change to review");
            return self.unchecked(&seen).unwrap_or_else(nothing_left);
        }
        if self.reviews < self.min_reviews {
            return Step::Review(self.review_task(seen.tree));
        }
        if let Some(objection) = &self.objection {
            let reason =
                format!("the reviewer calls the change incorrect, and names no place: {objection}");
            return done(Outcome::Stopped, reason);
        }
        self.unchecked(&seen).unwrap_or(Step::Confirm)
    }

    /// The end of a loop in which nothing blocks, if something rules out a pass all the same.
    fn unchecked(&self, seen: &Inspection) -> Option<Step> {
        let Some(check) = self.unmet_checks().next() else {
            return gap(seen);
        };
        let state = match check.status {
            CheckStatus::FailedBefore => "fails, as it did before this change".into(),
            _ => format!("has no result: {}", check.output),
        };
        Some(done(
            Outcome::Stopped,
            format!("the check `{}` {state}", check.run),
        ))
    }

    fn when_blocked(&self, seen: &Inspection) -> Step {
        let task = self.fix_task();
        let is_all_off_limits = task.paths.is_empty() && !seen.paths.is_empty();
        if task.findings.is_empty() && (task.checks.is_empty() || is_all_off_limits) {
            let place = "in someone else's edits, in a commit, in a staged version or outside the work tree";
            return done(
                Outcome::Stopped,
                format!("what is left is for a person, since it is {place}"),
            );
        }
        if self.fruitless >= 2 {
            return self.stuck("two fixes in a row left as much blocking as before");
        }
        let change = self
            .unfixed
            .as_ref()
            .map_or(seen.changed_lines, |(_, lines)| *lines);
        if seen.fixed_lines > change.max(FIX_ALLOWANCE) {
            let (fixes, change) = (count(seen.fixed_lines, "line"), count(change, "line"));
            return self.stuck(&format!(
                "the fixes ({fixes}) have outgrown the change ({change})"
            ));
        }
        let cap = self.config.max_iterations;
        // A fix that changed nothing needed no review, and has used its iteration all the same.
        if self.reviews >= cap || self.fixes + 1 >= cap {
            let reason = format!(
                "the cap of {} allows no further fix",
                count(cap as usize, "iteration")
            );
            return done(Outcome::MaxIterations, reason);
        }
        let is_doubtable = !self
            .blocking
            .open(|judge| judge == Judge::Reviewer)
            .is_empty();
        let is_first_opinion = self
            .reviewed
            .iter()
            .filter(|review| review.tree == seen.tree)
            .count()
            == 1;
        let second_opinion = is_doubtable && is_first_opinion && self.reviews + 1 < cap;
        let allowed = [
            Some(Action::Fix),
            second_opinion.then_some(Action::Review),
            Some(Action::Stop),
        ];
        Step::Decide(allowed.into_iter().flatten().collect())
    }

    pub(super) fn review_task(&self, tree: TreeId) -> ReviewTask {
        let last = self.reviewed.last().map(|review| &review.tree);
        ReviewTask {
            // A second opinion, or one that the minimum asks for, reads the whole change again.
            // So does one that follows an objection, since the reviewer passed nothing then.
            since: last
                .filter(|last| {
                    (**last != tree || self.attempt.is_some()) && self.objection.is_none()
                })
                .cloned(),
            repeat: last == Some(&tree),
            open: self.blocking.open(|judge| judge == Judge::Reviewer),
            tree,
            focus: None,
            model: None,
        }
    }

    pub(super) fn fix_task(&self) -> FixTask {
        let may_edit = |path: &String| {
            self.seen
                .as_ref()
                .is_none_or(|seen| !seen.off_limits.contains(path))
        };
        let mut findings = self.open();
        // No fixer touches the index.
        findings.retain(|open| {
            may_edit(&open.finding.code_location.file_path) && open.finding.side != Side::Staged
        });
        FixTask {
            findings,
            checks: self
                .unmet_checks()
                .filter(|check| check.status == CheckStatus::Failed)
                .cloned()
                .collect(),
            paths: self
                .seen
                .iter()
                .flat_map(|seen| &seen.paths)
                .filter(|path| may_edit(path))
                .cloned()
                .collect(),
            last_problem: self.last_problem.clone(),
            focus: None,
            model: None,
        }
    }

    /// Ends the loop, naming the lines over which it went back and forth.
    pub(super) fn stuck(&self, why: &str) -> Step {
        let open = self.open();
        let mut regions = BTreeMap::new();
        for place in self.findings().map(|(finding, _)| &finding.code_location) {
            if open
                .iter()
                .any(|open| open.finding.code_location.file_path == place.file_path)
            {
                let (first, last) = regions
                    .entry(&place.file_path)
                    .or_insert((place.line, place.line));
                (*first, *last) = (place.line.min(*first), place.line.max(*last));
            }
        }
        let places: Vec<String> = (regions.into_iter().take(MAX_PLACES))
            .map(|(path, (first, last))| match one_line(path) {
                path if first == last => format!("{path}:{first}"),
                path => format!("{path}:{first}-{last}"),
            })
            .collect();
        let at = if places.is_empty() {
            String::new()
        } else {
            format!(", at {}", places.join(", "))
        };
        done(Outcome::Stuck, format!("{why}{at}"))
    }
}

/// The end of a loop that has done all it can, if some of the change is beyond any review.
fn gap(seen: &Inspection) -> Option<Step> {
    let more = match seen.gaps.len() {
        0 | 1 => String::new(),
        n => format!(" (and {} more)", n - 1),
    };
    seen.gaps
        .first()
        .map(|gap| done(Outcome::Stopped, format!("{gap}{more}")))
}
