//! The sizes past which content is not read.

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// The most content that one change may have, both versions counted.
pub const MAX_CHANGE_BYTES: u64 = 256 << 20;
