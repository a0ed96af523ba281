//! Text for a chat. OpenClaw renders all that it sends as Markdown.

/// `text` as code that it cannot close, so that no link, image or mention in it comes alive.
pub(super) fn literal(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    if longest_run == 0 && !text.contains('\n') {
        return format!("`{text}`");
    }
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_code() {
        assert_eq!(literal("[a](b)"), "`[a](b)`");
        assert_eq!(literal("a\n```\n@all"), "````\na\n```\n@all\n````");
    }
}
