//! The fix loop on a real work tree.
