use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(10);

/// An exclusive lock on a file. It ends on drop, and with the process however that ends.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Takes the lock if it is free.
    pub fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let file = File::options()
            .create(true)
            .append(true)
            .mode(super::PRIVATE)
            .open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Blocks the thread until it has the lock, or fails with [`io::ErrorKind::TimedOut`] after `wait`.
    pub fn acquire(path: &Path, wait: Duration) -> io::Result<Self> {
        poll(wait, || Self::try_acquire(path))?
            .ok_or_else(|| io::Error::new(io::ErrorKind::TimedOut, "another aq holds the lock"))
    }
}

/// Makes `attempt` until it gives something, blocking the thread in between. `None` once `wait` is over.
pub fn poll<T, E>(
    wait: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    let start = Instant::now();
    loop {
        match attempt()? {
            None if start.elapsed() < wait => std::thread::sleep(POLL),
            outcome => return Ok(outcome),
        }
    }
}

/// As [`poll`], and lets other tasks run in between.
pub async fn poll_async<T, E>(
    wait: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    let start = Instant::now();
    loop {
        match attempt()? {
            None if start.elapsed() < wait => {}
            outcome => return Ok(outcome),
        }
        tokio::time::sleep(POLL).await;
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forked still shares the descriptor.
        let _ = self.0.unlock();
    }
}
