//! Runs a [`Machine`] over a work tree, a reviewer, a gatekeeper and a fixer, on any async runtime.

use std::future::{Future, pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use crate::gatekeeper;
use crate::machine::{Action, Event, Machine, Step};
use crate::model::{BoxFuture, Model, ModelError};
pub use crate::steps::{Failure, Fixer, PromptInputs, Reviewer, WorkTree};

/// The driver's only source of time.
pub trait Clock: Send + Sync {
    /// The time since any fixed moment.
    fn now(&self) -> Duration;

    /// Resolves after `time`.
    fn sleep(&self, time: Duration) -> BoxFuture<'_, ()>;
}

/// A clock that stands still, for a loop that needs no deadline.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoClock;

impl Clock for NoClock {
    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'_, ()> {
        Box::pin(pending())
    }
}

/// Tokio's clock, counted from that instant.
#[cfg(feature = "os")]
impl Clock for tokio::time::Instant {
    fn now(&self) -> Duration {
        self.elapsed()
    }

    fn sleep(&self, time: Duration) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(time))
    }
}

/// Those who do the steps of a loop.
#[derive(Clone, Copy)]
pub struct Driver<'a> {
    /// The rules and the request.
    pub inputs: PromptInputs<'a>,
    /// The files.
    pub work_tree: &'a dyn WorkTree,
    /// The reviewer.
    pub reviewer: &'a dyn Reviewer,
    /// The model that chooses when there is a choice.
    pub gatekeeper: &'a dyn Model,
    /// The fixer, or `None` to stop at [`Step::Fix`] so that the caller can hand the findings back.
    pub fixer: Option<&'a dyn Fixer>,
    /// The clock.
    pub clock: &'a dyn Clock,
}

impl Driver<'_> {
    /// Runs `machine` until it is done, or needs a fix and there is no fixer.
    ///
    /// A step that is overtaken by its deadline or by `interrupted` is dropped. `observe` sees the machine
    /// before each step and after the last, to show progress or to save it.
    pub async fn run(
        &self,
        machine: &mut Machine,
        interrupted: impl Future<Output = ()>,
        mut observe: impl FnMut(&Machine),
    ) {
        let mut interrupted = pin!(interrupted);
        loop {
            observe(machine);
            let start = self.clock.now();
            let event = match machine.time_for_step() {
                None => self.perform(machine).await,
                Some(limit) => {
                    let (mut work, mut deadline) =
                        (pin!(self.perform(machine)), self.clock.sleep(limit));
                    poll_fn(|context| {
                        if interrupted.as_mut().poll(context).is_ready() {
                            return Poll::Ready(Ok(Some(Event::Aborted)));
                        }
                        match work.as_mut().poll(context) {
                            Poll::Pending => deadline
                                .as_mut()
                                .poll(context)
                                .map(|()| Ok(Some(Event::TimedOut))),
                            ready => ready,
                        }
                    })
                    .await
                }
            };
            let event = match event {
                Ok(Some(event)) => event,
                Ok(None) => return,
                Err(failure) => {
                    machine.spend(
                        failure
                            .downcast_ref()
                            .map(ModelError::usage)
                            .unwrap_or_default(),
                    );
                    let who = if matches!(machine.step(), Step::Fix(_)) {
                        "the fixer failed: "
                    } else {
                        ""
                    };
                    Event::Failed(
                        self.inputs
                            .masker
                            .mask(&format!("{who}{}", crate::text::with_causes(&*failure)))
                            .into(),
                    )
                }
            };
            let took = self.clock.now().saturating_sub(start);
            machine
                .advance(event, took)
                .expect("each step is answered by its own event");
        }
    }

    async fn perform(&self, machine: &Machine) -> Result<Option<Event>, Failure> {
        Ok(Some(match (machine.step(), self.fixer) {
            (Step::Done(_), _) | (Step::Fix(_), None) => return Ok(None),
            (Step::Inspect { unfixed }, _) => {
                Event::Inspected(self.work_tree.inspect(unfixed.as_ref()).await?)
            }
            (Step::Decide(allowed), _) => {
                let may_skip = allowed.contains(&Action::Approve);
                let patch = if may_skip {
                    self.patch(machine).await?
                } else {
                    String::new()
                };
                let (decision, usage) =
                    gatekeeper::decide(self.gatekeeper, machine, allowed, self.inputs, &patch)
                        .await;
                Event::Decided(decision, usage)
            }
            (Step::Review(task), _) => {
                Event::Reviewed(self.reviewer.review(task, self.inputs).await?)
            }
            (Step::Fix(task), Some(fixer)) => Event::Fixed(
                fixer
                    .fix(task, self.inputs, &self.patch(machine).await?)
                    .await?,
            ),
            (Step::TakeBack, _) => self
                .work_tree
                .take_back()
                .await
                .map(|()| Event::TakenBack)?,
            (Step::Confirm, _) => Event::Confirmed(self.work_tree.tree().await?),
        }))
    }

    async fn patch(&self, machine: &Machine) -> Result<String, Failure> {
        match machine.inspection() {
            Some(seen) => self.work_tree.patch(&seen.tree).await,
            None => Ok(String::new()),
        }
    }
}
