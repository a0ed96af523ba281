//! Shares work between two threads, in ways whose result does not depend on their timing.
//!
//! Small jobs stay on the calling thread. To start threads for them would double the time to audit a folder of
//! short sessions.

use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread::{self, JoinHandle};
use std::{array, mem, panic, vec};

/// The threads of a [`relay`]. A third of reading a transcript is done in order, so more would gain little.
const WORKERS: usize = 2;

/// How many items are worth handing to another thread, and how many such batches may wait for their reader.
const BATCH_ITEMS: usize = 256;
const WAITING_BATCHES: usize = 8;

/// The results of `work` on the first and on the second half of `items`, which it does at the same time.
pub(crate) fn in_halves<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> [R; 2] {
    let (first, second) = items.split_at(items.len() / 2);
    if second.len() <= BATCH_ITEMS {
        return [work(first), work(second)];
    }
    thread::scope(|scope| {
        let second = scope.spawn(|| work(second));
        [work(first), pass_on_panic(second.join())]
    })
}

fn pass_on_panic<T>(outcome: thread::Result<T>) -> T {
    outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))
}

/// Runs the iterator `items` on another thread, a bounded way ahead of its reader.
pub(crate) fn ahead<T: Send + 'static>(
    mut items: impl ExactSizeIterator<Item = T> + Send + 'static,
) -> Ahead<T> {
    let (to_reader, batches) = sync_channel(WAITING_BATCHES);
    if items.len() <= BATCH_ITEMS {
        return Ahead {
            batch: Vec::from_iter(items).into_iter(),
            batches,
            thread: None,
        };
    }
    let thread = thread::spawn(move || {
        loop {
            let batch: Vec<T> = items.by_ref().take(BATCH_ITEMS).collect();
            if batch.is_empty() || to_reader.send(batch).is_err() {
                break;
            }
        }
    });
    Ahead {
        batch: vec::IntoIter::default(),
        batches,
        thread: Some(thread),
    }
}

/// The iterator that [`ahead`] returns. If it is dropped, its thread ends after one more batch.
pub(crate) struct Ahead<T> {
    batch: vec::IntoIter<T>,
    batches: Receiver<Vec<T>>,
    thread: Option<JoinHandle<()>>,
}

impl<T> Iterator for Ahead<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        if self.batch.as_slice().is_empty() {
            match self.batches.recv() {
                Ok(batch) => self.batch = batch.into_iter(),
                // A panic must not pass for the end of the items.
                Err(_) => pass_on_panic(self.thread.take()?.join()),
            }
        }
        self.batch.next()
    }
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
    let mut jobs = jobs.map(|job| {
        let (to_next, from_this) = channel();
        let turn = Turn {
            from_previous: mem::replace(&mut from_previous, from_this),
            to_next,
        };
        (job, turn)
    });
    let mut first_jobs = Vec::from_iter(jobs.by_ref().take(2));
    if first_jobs.len() < 2 {
        if let Some((job, turn)) = first_jobs.pop() {
            work(job, turn);
        }
        return;
    }
    let jobs = first_jobs.into_iter().chain(jobs);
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
    fn the_halves_are_all_the_items_in_order() {
        for count in [0, 1, 4 * BATCH_ITEMS + 1] {
            let items = Vec::from_iter(0..count);
            assert_eq!(in_halves(&items, <[usize]>::to_vec).concat(), items);
        }
    }

    #[test]
    fn items_that_are_made_ahead_all_come_in_order() {
        for count in [0, 1, BATCH_ITEMS, 20 * BATCH_ITEMS + 1] {
            assert!(ahead(0..count).eq(0..count), "{count}");
        }
    }

    #[test]
    #[should_panic = "no such item"]
    fn a_panic_ahead_is_not_the_end_of_the_items() {
        let items = (0..1000).inspect(|&item| assert!(item < 900, "no such item"));
        ahead(items).for_each(drop);
    }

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
