//! What each event changes.

use super::{
    Action, Attempt, CheckStatus, Decision, Event, Fix, Inspection, Judge, Machine, OutOfTurn,
    Outcome, Review, Reviewed, Standing, Step, TakenStep, TreeId, done,
};
use crate::text::one_line;

impl Machine {
    pub(super) fn answer(&mut self, event: Event) -> Result<Step, OutOfTurn> {
        let (step, tree) = (
            self.step.clone(),
            self.seen.as_ref().map(|seen| seen.tree.clone()),
        );
        if matches!(
            (&step, &event),
            (
                Step::Fix(_),
                Event::Fixed(_) | Event::Failed(_) | Event::TimedOut | Event::Aborted
            )
        ) {
            // A fixer that did not finish may have written all the same.
            self.begin_attempt();
        }
        Ok(match (step, event, tree) {
            (Step::Done(_), ..) => return Err(OutOfTurn),
            (_, Event::Aborted, _) => done(Outcome::Aborted, "the loop was interrupted"),
            (Step::Inspect { .. }, Event::Inspected(inspection), _) => self.inspected(inspection),
            (Step::Decide(allowed), Event::Decided(decision, usage), Some(tree)) => {
                self.usage += usage;
                self.decided(&allowed, decision, tree)
            }
            (Step::Decide(allowed), Event::Failed(reason), Some(tree)) => {
                self.decided(&allowed, Err(reason), tree)
            }
            (Step::Decide(allowed), Event::TimedOut, Some(tree))
                if self.time_left() > self.config.step_timeout =>
            {
                self.decided(&allowed, Err("it did not answer in time".into()), tree)
            }
            (Step::Review(task), Event::Reviewed(review), _) => self.reviewed(task.tree, review),
            (Step::Fix(_), Event::Fixed(fix), _) => self.fixed(fix),
            (Step::TakeBack, Event::TakenBack, _) => self.inspect(),
            (Step::Confirm, Event::Confirmed(now), Some(tree)) if now == tree => done(
                Outcome::Approved,
                "the review is complete and nothing blocks",
            ),
            (Step::Confirm, Event::Confirmed(_), _) => {
                self.history.push(TakenStep::Note {
                    text: "files changed during the review".into(),
                });
                self.review_due = true;
                self.inspect()
            }
            (_, Event::Failed(reason), _) => done(Outcome::Error, reason),
            (step, Event::TimedOut, _) => self.timed_out(&step),
            _ => return Err(OutOfTurn),
        })
    }

    fn inspect(&self) -> Step {
        Step::Inspect {
            unfixed: self.unfixed.as_ref().map(|(tree, _)| tree.clone()),
        }
    }

    fn inspected(&mut self, mut now: Inspection) -> Step {
        if !now.checks.is_empty() {
            self.history.push(TakenStep::Checks {
                results: now.checks.clone(),
            });
        }
        let follows_fix = self
            .attempt
            .as_mut()
            .is_some_and(|attempt| !std::mem::replace(&mut attempt.inspected, true));
        let is_unchanged = self
            .seen
            .as_ref()
            .is_some_and(|before| before.tree == now.tree);
        if follows_fix {
            self.blame(&mut now);
            if is_unchanged {
                self.last_problem
                    .get_or_insert_with(|| "It changed no file.".into());
            } else if let Some(step) = self.take_back_if_harmful(&now) {
                return step;
            }
        }
        self.blocking
            .replace(Judge::Fixes, std::mem::take(&mut now.weakened));
        self.blocking
            .replace(Judge::Change, std::mem::take(&mut now.findings));
        let earlier = self.reviewed.iter().rfind(|review| review.tree == now.tree);
        let recurs = earlier
            .filter(|_| follows_fix && !is_unchanged)
            .map(|review| review.open.clone());
        self.blocking.reopen(recurs.as_deref().unwrap_or_default());
        self.blocking.dismiss(&now.dismissed);
        self.seen = Some(now);
        if recurs.is_some() {
            self.review_due = false;
            return self.stuck("a fix brought back files that an earlier review had seen");
        }
        self.plan()
    }

    /// A check that passed before a fix has no excuse after it, neither an older failure nor its deadline.
    fn blame(&self, now: &mut Inspection) {
        for check in &mut now.checks {
            if matches!(
                check.status,
                CheckStatus::FailedBefore | CheckStatus::TimedOut
            ) && self.was_passing(&check.run)
            {
                check.status = CheckStatus::Failed;
            }
        }
    }

    fn was_passing(&self, run: &str) -> bool {
        let mut checks = self.seen.iter().flat_map(|before| &before.checks);
        checks.any(|check| check.run == run && check.status == CheckStatus::Passed)
    }

    fn take_back_if_harmful(&mut self, now: &Inspection) -> Option<Step> {
        let before = self.seen.as_ref().filter(|_| !self.config.hands_back)?;
        let is_erased = before.changed_files > 0 && now.changed_files == 0
            || !before.paths.is_empty() && now.paths.is_empty();
        let mut failed = now
            .checks
            .iter()
            .filter(|check| check.status == CheckStatus::Failed);
        let broken = failed.find(|check| self.was_passing(&check.run));
        let harm = match broken {
            Some(check) => format!("broke the check `{}`:\n{}", check.run, check.output),
            None if is_erased => {
                "erased the whole change, which only its author may give up.".into()
            }
            None => return None,
        };
        let patch = self.history.iter().rev().find_map(|record| match record {
            TakenStep::Fix { patch, .. } => Some(patch.as_str()),
            _ => None,
        });
        self.last_problem = Some(format!(
            "It was taken back, because it {harm}\n\nIts edits were:\n{}",
            patch.unwrap_or_default()
        ));
        self.history.push(TakenStep::TakeBack {
            check: broken.map(|check| check.run.clone()),
        });
        // The files are not those last inspected until the next inspection says so.
        self.seen = None;
        Some(Step::TakeBack)
    }

    fn decided(
        &mut self,
        allowed: &[Action],
        decision: Result<Decision, String>,
        tree: TreeId,
    ) -> Step {
        let strictest = allowed.first().copied().unwrap_or(Action::Stop);
        let checked = match decision {
            Ok(decision) if allowed.contains(&decision.action) => Ok(decision),
            Ok(Decision { action, .. }) => Err(format!(
                "the gatekeeper chose {}, which is not allowed here",
                action.as_str()
            )),
            Err(reason) => Err(format!("the gatekeeper failed: {reason}")),
        };
        let overruled = checked.is_err();
        let Decision {
            action,
            reason,
            focus,
            mut model,
        } = checked.unwrap_or_else(|reason| Decision {
            action: strictest,
            reason,
            focus: None,
            model: None,
        });
        self.history.push(TakenStep::Decide {
            action,
            reason: reason.clone(),
            overruled,
        });
        if let Some(name) = model.take_if(|name| !self.config.allowed_models.contains(name)) {
            let text = format!(
                "the gatekeeper's model `{}` is not in `allowedModels`",
                one_line(&name)
            );
            self.history.push(TakenStep::Note { text });
        }
        match action {
            Action::Approve => done(
                Outcome::Skipped,
                format!("the rules ask for no review: {reason}"),
            ),
            Action::Stop => done(
                Outcome::Stopped,
                format!("the gatekeeper stopped the loop: {reason}"),
            ),
            Action::Review => Step::Review(super::ReviewTask {
                focus,
                model,
                ..self.review_task(tree)
            }),
            Action::Fix => Step::Fix(super::FixTask {
                focus,
                model,
                ..self.fix_task()
            }),
        }
    }

    fn reviewed(&mut self, tree: TreeId, review: Review) -> Step {
        self.reviews += 1;
        self.usage += review.usage;
        let incomplete = review
            .incomplete
            .or_else(|| (review.tree != tree).then(|| "the review was of other files".to_owned()));
        let mut closed = Vec::new();
        if incomplete.is_none() {
            let fixed = review.fixed.into_iter().map(|id| (id, Standing::Fixed));
            for (id, standing) in fixed.chain(
                review
                    .withdrawn
                    .into_iter()
                    .map(|id| (id, Standing::Withdrawn)),
            ) {
                let is_raised_again = review.findings.iter().any(|finding| finding.id == id);
                if !is_raised_again && self.blocking.close(&id, standing) {
                    closed.push(id);
                }
            }
        }
        let mut found = Vec::new();
        for finding in review.findings {
            let id = finding.id.clone();
            let is_dismissed = self
                .seen
                .as_ref()
                .is_some_and(|seen| seen.dismissed.contains(&id));
            if !is_dismissed && self.blocking.raise(finding, Judge::Reviewer) {
                found.push(id);
            }
        }
        let (iteration, complete, blocking) = (self.reviews, incomplete.is_none(), self.blocking());
        self.history.push(TakenStep::Review {
            iteration,
            complete,
            found,
            closed,
            blocking,
        });
        if let Some(reason) = incomplete {
            return done(Outcome::Error, reason);
        }
        let open = self
            .open()
            .into_iter()
            .map(|open| open.finding.id)
            .collect();
        self.reviewed.push(Reviewed { tree, open });
        (self.review_due, self.objection) = (false, review.objection);
        self.plan()
    }

    fn begin_attempt(&mut self) {
        self.fixes += 1;
        self.attempt = Some(Attempt {
            blocking_before: self.blocking(),
            inspected: false,
        });
        if let (None, Some(seen)) = (&self.unfixed, &self.seen) {
            self.unfixed = Some((seen.tree.clone(), seen.changed_lines));
        }
    }

    fn fixed(
        &mut self,
        Fix {
            summary,
            patch,
            mut disputed,
            refused,
            usage,
        }: Fix,
    ) -> Step {
        self.usage += usage;
        let open = self.open();
        disputed.retain(|dispute| open.iter().any(|open| open.finding.id == dispute.id));
        for dispute in &disputed {
            self.review_due |= self.blocking.dispute(dispute);
        }
        self.last_problem = refused
            .as_ref()
            .map(|reason| format!("None of its edits was applied: {reason}."));
        self.history.push(TakenStep::Fix {
            summary,
            patch,
            disputed,
            refused,
        });
        self.inspect()
    }

    fn timed_out(&self, step: &Step) -> Step {
        let who = match step {
            _ if self.time_left() <= self.config.step_timeout => return self.out_of_time(),
            Step::Review(_) => "reviewer",
            Step::Fix(_) => "fixer",
            _ => return self.out_of_time(),
        };
        let seconds = self.config.step_timeout.as_secs();
        done(
            Outcome::Timeout,
            format!("the {who} took over {seconds} s (`subagentRunTimeoutSeconds`)"),
        )
    }
}
