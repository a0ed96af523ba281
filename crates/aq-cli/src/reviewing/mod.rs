//! A review, from settings to report.
