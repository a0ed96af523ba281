//! The fix loop, for the terminal and for every host.
