//! A review's report.
