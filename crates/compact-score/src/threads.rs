//! Shares work between two threads, in ways whose result does not depend on their timing.

use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::{array, mem, panic, thread};

/// About half of the work on a transcript must be done in order, so more threads would mostly wait.
const WORKERS: usize = 2;

/// Runs `first` and `second` at the same time.
pub(crate) fn join<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        let first = first();
        match second.join() {
            Ok(second) => (first, second),
            Err(cause) => panic::resume_unwind(cause),
        }
    })
}

/// One job's access to the state that all jobs of a [`relay`] share.
pub(crate) struct Turn<'a, State> {
    from_previous: Receiver<&'a mut State>,
    to_next: Sender<&'a mut State>,
}

impl<State> Turn<'_, State> {
    /// Waits until all earlier jobs have had their turns, and then calls `update`.
    pub(crate) fn take(self, update: impl FnOnce(&mut State)) {
        // The state fails to arrive only if an earlier job panicked, and the relay passes that panic on.
        if let Ok(state) = self.from_previous.recv() {
            update(state);
            let _ = self.to_next.send(state);
        }
    }
}

/// Does `work` on each of the `jobs`, several at a time. Each job must [take](Turn::take) its turn with `state`.
///
/// The state goes from job to job like a baton, so they update it in their order. What a job does before its turn
/// overlaps with the other jobs. The iterator runs on the calling thread, and never more than a few jobs ahead.
pub(crate) fn relay<Job: Send, State: Send>(
    jobs: impl Iterator<Item = Job>,
    state: &mut State,
    work: impl Fn(Job, Turn<'_, State>) + Sync,
) {
    let (to_first, mut from_previous) = channel();
    let _ = to_first.send(state);
    let jobs = jobs.map(|job| {
        let (to_next, from_this) = channel();
        let turn = Turn {
            from_previous: mem::replace(&mut from_previous, from_this),
            to_next,
        };
        (job, turn)
    });
    let work = &work;
    thread::scope(|scope| {
        let workers: [_; WORKERS] = array::from_fn(|_| {
            let (worker, inbox) = sync_channel(1);
            scope.spawn(move || inbox.into_iter().for_each(|(job, turn)| work(job, turn)));
            worker
        });
        for (job, worker) in jobs.zip(workers.iter().cycle()) {
            if worker.send(job).is_err() {
                break;
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn jobs_overlap_and_take_their_turns_in_order() {
        let both_started = Barrier::new(2);
        let mut order = Vec::new();
        relay(0..100, &mut order, |job, turn| {
            both_started.wait();
            turn.take(|order| order.push(job));
        });
        assert_eq!(order, Vec::from_iter(0..100));
    }

    #[test]
    #[should_panic = "a scoped thread panicked"]
    fn a_job_that_panics_does_not_leave_the_others_waiting() {
        relay(0..100, &mut (), |job, turn| {
            assert_ne!(job, 3);
            turn.take(|()| {});
        });
    }
}
