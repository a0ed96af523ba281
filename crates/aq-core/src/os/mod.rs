//! What touches the machine: child processes, reads, writes and locks, the versioned store, and where things are.

mod atomic;
mod env;
mod host;
mod lock;
mod process;
mod read;
mod store;
mod work_tree;

pub use atomic::{PRIVATE, write_atomic};
pub use env::Env;
pub use host::Host;
pub use lock::{Lock, poll, poll_async};
pub use process::{Output, Process, ProcessError, Running};
pub use read::{read_capped, read_file_capped};
pub use store::{Store, StoreError, Versioned};
pub use work_tree::{is_work_tree, work_tree_root};
