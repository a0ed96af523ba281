//! The checks that need no model: built-in ones, the rules' `forbid` patterns, and the rules' commands.

mod commands;
mod conflicts;
mod credentials;
mod diagnostics;
mod history;
mod lines;
mod linted;
mod rule_edits;
mod test_loss;

use std::collections::{HashMap, HashSet};

use aq_core::finding::{Builtin, Category, Finding, Priority, Side, Source};
use aq_core::secrets::Masker;

pub use commands::{CheckRun, CheckStatus, is_failed_command};
pub(crate) use history::{in_message, is_in_history, lines_with_credentials};

use crate::change::anchor::{Anchor, Listing};
use crate::change::{Change, FileChange, LineKind, Skip};

/// Where the checks stop. No report could hold this many findings.
pub(crate) const MAX_FINDINGS: usize = 50_000;

/// What a check says of a place.
#[derive(Clone, Copy)]
struct FindingTemplate {
    check: Builtin,
    priority: Priority,
    category: Category,
    title: &'static str,
    advice: &'static str,
}

impl FindingTemplate {
    fn at(&self, place: Anchor) -> Finding {
        Finding {
            check: Some(self.check),
            ..finding(
                place,
                Source::Builtin,
                self.priority,
                self.category,
                self.title,
                self.advice,
            )
        }
    }

    fn on_line(&self, listing: &Listing, index: usize) -> Finding {
        self.at(listing.place(index, index, self.check.as_str()))
    }

    /// Shown, and not blocking.
    fn softened(self) -> Self {
        Self {
            priority: Priority::P2,
            ..self
        }
    }
}

fn finding(
    place: Anchor,
    source: Source,
    priority: Priority,
    category: Category,
    title: &str,
    body: &str,
) -> Finding {
    let Anchor {
        id,
        location: code_location,
        excerpt,
        side,
    } = place;
    let (title, body) = (title.to_owned(), body.to_owned());
    Finding {
        id,
        title,
        body,
        priority,
        confidence: 1.0,
        category,
        code_location,
        excerpt,
        source,
        check: None,
        side,
    }
}

/// The findings of the built-in checks and the `forbid` rules. They are not yet masked.
/// With [`MAX_FINDINGS`] or more, there may be others.
pub(crate) fn run(change: &Change, masker: &Masker) -> Vec<Finding> {
    let checked = || change.files.iter().filter(is_checked);
    let known_secrets = credentials::removed(checked(), masker);
    let mut moved: HashMap<&str, usize> = HashMap::new();
    for line in checked()
        .filter(|file| !file.staged)
        .flat_map(|file| file.lines_of(LineKind::Removed))
    {
        *moved.entry(line.text.trim()).or_default() += 1;
    }

    let mut findings = Vec::new();
    let mut in_work_tree = HashSet::new();
    for file in checked() {
        if findings.len() >= MAX_FINDINGS {
            return findings;
        }
        let side = if file.staged {
            Side::Staged
        } else {
            Side::Current
        };
        let listing = Listing::new(&file.path, side, file.version(side));
        let mut found = credentials::check(file, &listing, &known_secrets, masker);
        if file.skip != Some(Skip::SecretFile) {
            found.extend(conflicts::check(file, &listing));
        }
        if file.skip.is_none() {
            found.extend(lines::check(file, &listing, &mut moved));
            found.extend(forbidden(change, file, &listing));
        }
        // The staged version mostly repeats the work tree's, which comes first.
        let key = |finding: &Finding| {
            (
                file.path.as_str(),
                finding.title.clone(),
                finding.excerpt.clone(),
            )
        };
        if file.staged {
            found.retain(|finding| !in_work_tree.contains(&key(finding)));
        } else {
            in_work_tree.extend(found.iter().map(key));
        }
        findings.extend(found);
    }
    findings.extend(history::check(change, &findings, masker));
    findings.extend(history::check_messages(change, &known_secrets, masker));
    findings.extend(test_loss::check(change));
    findings.extend(rule_edits::check(change));
    findings
}

fn is_checked(file: &&FileChange) -> bool {
    matches!(file.skip, None | Some(Skip::Generated | Skip::SecretFile))
}

/// The credentials that `files`, which are one commit, add.
fn credentials_in(files: &[FileChange], masker: &Masker) -> Vec<Finding> {
    let known_secrets = credentials::removed(files.iter().filter(is_checked), masker);
    let check = |file: &FileChange| {
        let listing = Listing::new(&file.path, Side::Current, file.version(Side::Current));
        credentials::check(file, &listing, &known_secrets, masker)
    };
    files.iter().filter(is_checked).flat_map(check).collect()
}

fn forbidden(change: &Change, file: &FileChange, listing: &Listing) -> Vec<Finding> {
    let mut findings = Vec::new();
    // A rules file has to spell out what it forbids.
    let scopes = change
        .rules()
        .scopes()
        .filter(|_| !change.rules().is_rules_file(&file.path));
    for (folder, source) in scopes {
        let Some(path) = file.path.strip_prefix(folder) else {
            continue;
        };
        for rule in source
            .rules
            .forbid
            .iter()
            .filter(|rule| rule.paths.selects(path))
        {
            let body = format!(
                "An added line matches `{}`, which {} forbids.",
                rule.pattern, source.path
            );
            let matching = added(listing).filter(|(_, text)| rule.pattern.is_match(text));
            findings.extend(
                matching
                    .take(MAX_FINDINGS - findings.len())
                    .map(|(index, _)| {
                        let place = listing.place(index, index, rule.pattern.as_str());
                        finding(
                            place,
                            Source::Rule,
                            Priority::P1,
                            Category::Maintainability,
                            &rule.message,
                            &body,
                        )
                    }),
            );
        }
    }
    findings
}

/// The added lines, each with its index.
fn added<'a>(listing: &'a Listing) -> impl Iterator<Item = (usize, &'a str)> {
    let lines = listing.lines.iter().enumerate();
    lines
        .filter(|(_, line)| line.kind == LineKind::Added)
        .map(|(index, line)| (index, line.text.as_str()))
}
