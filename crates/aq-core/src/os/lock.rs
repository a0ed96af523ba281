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
        let start = Instant::now();
        loop {
            match Self::try_acquire(path)? {
                Some(lock) => return Ok(lock),
                None if start.elapsed() < wait => std::thread::sleep(POLL),
                None => {
                    return Err(io::Error::new(
                        io::ErrorKind::TimedOut,
                        "another aq holds the lock",
                    ));
                }
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forked still shares the descriptor.
        let _ = self.0.unlock();
    }
}
