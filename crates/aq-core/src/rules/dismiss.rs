//! Writes a dismissal into a rules file, and leaves the rest of it as it is.

use serde_json::json;

use super::{Dismissal, Rules, RulesError};

impl Dismissal {
    /// The rules file `text` with this dismissal first in its `dismissed` list.
    pub fn add_to(&self, text: &str) -> Result<String, RulesError> {
        let mut expected = Rules::parse(text)?.dismissed;
        if expected.iter().any(|earlier| earlier.id == self.id) {
            return Ok(text.to_owned());
        }
        let title = match self.title.as_str() {
            "" => String::new(),
            title => format!(", title: {}", json!(title)),
        };
        let entry = format!(
            "{{ id: {}, reason: {}{title} }}",
            json!(self.id),
            json!(self.reason)
        );
        let (at, addition) = insertion(text, &entry);
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let edited = [&text[..at], &addition.replace('\n', line_end), &text[at..]].concat();

        // YAML has more ways to write a list than are worth knowing, so the parser has the last word.
        expected.insert(0, self.clone());
        match Rules::parse(&edited) {
            Ok(rules) if rules.dismissed == expected => Ok(edited),
            _ => Err(RulesError::at(
                text[..at].lines().count().max(1),
                format!("aq cannot extend `dismissed` as it is written; add {entry} to it by hand"),
            )),
        }
    }
}

/// Where in `text` to insert what.
fn insertion(text: &str, entry: &str) -> (usize, String) {
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut lines = text[start..]
        .split_inclusive('\n')
        .scan(start, |end, line| {
            *end += line.len();
            Some((*end - line.len(), line))
        });
    if lines
        .find(|(_, line)| !line.trim().is_empty())
        .is_none_or(|(_, line)| line.trim_end() != "---")
    {
        return (start, format!("---\ndismissed:\n  - {entry}\n---\n"));
    }
    let found = lines.find(|(_, line)| line.starts_with("dismissed:") || line.trim_end() == "---");
    let (at, line) = found.unwrap_or((text.len(), ""));
    match line.strip_prefix("dismissed:").map(str::trim_start) {
        None => (at, format!("dismissed:\n  - {entry}\n")),
        Some(value) if value.starts_with('[') => {
            (at + line.len() - value.len() + 1, format!("{entry}, "))
        }
        Some(_) => {
            let first = lines
                .map(|(_, line)| line)
                .find(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
            let indent = first
                .and_then(|line| line.split_once("- "))
                .map(|(indent, _)| indent);
            let indent = indent
                .filter(|indent| indent.trim().is_empty())
                .unwrap_or("  ");
            (at + line.len(), format!("{indent}- {entry}\n"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(text: &str) -> Result<String, RulesError> {
        let added = Dismissal {
            id: "0a".into(),
            reason: "it is \"meant\"\n---".into(),
            title: String::new(),
        }
        .add_to(text)?;
        Ok(added.replace(r#"{ id: "0a", reason: "it is \"meant\"\n---" }"#, "NEW"))
    }

    #[test]
    fn only_the_entry_is_added_however_the_file_is_written() {
        for (before, after) in [
            ("", "---\ndismissed:\n  - NEW\n---\n"),
            (
                "\u{feff}# Rules\r\n",
                "\u{feff}---\r\ndismissed:\r\n  - NEW\r\n---\r\n# Rules\r\n",
            ),
            (
                "\n---\nignore: [a] # why\n---\nProse",
                "\n---\nignore: [a] # why\ndismissed:\n  - NEW\n---\nProse",
            ),
            (
                "---\ndismissed: []\n---\n",
                "---\ndismissed: [NEW, ]\n---\n",
            ),
            (
                "---\ndismissed:\n# old\n- id: b\n---\n",
                "---\ndismissed:\n- NEW\n# old\n- id: b\n---\n",
            ),
            (
                "---\ndismissed:\nignore: a\n---\n",
                "---\ndismissed:\n  - NEW\nignore: a\n---\n",
            ),
            (
                "---\ndismissed: [{id: 0a}]\n---\n",
                "---\ndismissed: [{id: 0a}]\n---\n",
            ),
        ] {
            assert_eq!(add(before).unwrap(), after);
        }
    }

    #[test]
    fn a_list_that_cannot_be_extended_is_left_to_the_person() {
        assert!(
            add("---\ndismissed: {id: b}\n---\n")
                .unwrap_err()
                .message
                .contains("by hand")
        );
    }
}
