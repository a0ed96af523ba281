//! The gate's results.
