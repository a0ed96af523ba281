//! The only child-process runner, atomic write, lock and versioned store in aq.

mod atomic;
mod env;
mod lock;
mod process;
mod store;

pub use atomic::{PRIVATE, write_atomic};
pub use env::Env;
pub use lock::Lock;
pub use process::{Output, Process, ProcessError, Running};
pub use store::{Store, StoreError, Versioned};
