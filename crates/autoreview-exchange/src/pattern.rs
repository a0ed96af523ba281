//! The regular expressions that are built in.

/// Compiles a built-in pattern. These are ASCII, which compiles many times faster.
pub(crate) fn pattern(source: &str) -> regex::bytes::Regex {
    regex::bytes::RegexBuilder::new(source)
        .unicode(false)
        .build()
        .expect("the tests run every built-in pattern")
}
