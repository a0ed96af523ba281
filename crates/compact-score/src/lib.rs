//! Find what a context compaction lost, and write the note that gives it back.
