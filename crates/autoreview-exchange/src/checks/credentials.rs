//! Credentials on added lines.

use std::collections::HashSet;

use aq_core::finding::{Builtin, Category, Finding, Priority, Side};
use aq_core::secrets::{self, Masker, Secret};

use super::{FindingTemplate, MAX_FINDINGS};
use crate::change::anchor::Listing;
use crate::change::{FileChange, Line, LineKind, Skip};
use crate::paths;

const CREDENTIAL: FindingTemplate = FindingTemplate {
    check: Builtin::Credential,
    priority: Priority::P0,
    category: Category::Security,
    title: "A credential was added",
    advice: "Take the value out and read it from the environment or a secret store. If it was ever pushed, revoke it.",
};

/// Kinds that tests and docs make up all the time. A provider's token blocks wherever it is.
const OFTEN_MADE_UP: [&str; 6] = [
    "bearer-token",
    "jwt",
    "password",
    "private-key",
    "secret",
    "url-password",
];

/// The kind of a value that one of the work tree's secret files has too. It is real wherever it is added.
const FROM_SECRET_FILE: &str = "a value from a secret file";

/// The values on removed lines. One that comes back has only moved.
pub(super) fn removed<'a>(
    files: impl Iterator<Item = &'a FileChange>,
    masker: &Masker,
) -> HashSet<&'a str> {
    let mut values = HashSet::new();
    // A value that moves out of a secret file is newly exposed.
    for file in files.filter(|file| file.skip != Some(Skip::SecretFile)) {
        let lines = file.version(Side::Removed);
        let on_removed_lines = find(&lines, masker)
            .into_iter()
            .filter(|(index, _)| lines[*index].kind == LineKind::Removed);
        values.extend(on_removed_lines.map(|(index, secret)| &lines[index].text[secret.range]));
    }
    values
}

pub(super) fn check(
    file: &FileChange,
    listing: &Listing,
    known: &HashSet<&str>,
    masker: &Masker,
) -> Vec<Finding> {
    let is_secret_file = file.skip == Some(Skip::SecretFile);
    let is_illustration = paths::is_test(&file.path) || paths::is_document(&file.path);
    let mut findings = Vec::new();
    let mut last = None;
    for (index, secret) in find(&listing.lines, masker) {
        if findings.len() == MAX_FINDINGS {
            break;
        }
        let line = listing.lines[index];
        let is_new =
            line.kind == LineKind::Added && !known.contains(&line.text[secret.range.clone()]);
        let is_its_own_file = is_secret_file && secret.kind == FROM_SECRET_FILE;
        if !is_new || is_its_own_file || !(secret.certain || is_secret_file) {
            continue;
        }
        // One finding serves a whole line, and all the lines of a key.
        let same_key = secret.kind == "private-key" && last.is_some_and(|at| at + 1 == index);
        if last.replace(index) == Some(index) || same_key {
            continue;
        }
        let template = if is_illustration && OFTEN_MADE_UP.contains(&secret.kind) {
            CREDENTIAL.softened()
        } else {
            CREDENTIAL
        };
        let mut finding = template.on_line(listing, index);
        finding.title = format!("{} ({})", template.title, secret.kind);
        if is_secret_file {
            finding.excerpt.clear();
            finding.body =
                "This file holds credentials and git would commit it. List it in .gitignore."
                    .into();
        }
        findings.push(finding);
    }
    findings
}

/// The secrets in `lines`, each with its line's index and a range within that line.
fn find(lines: &[&Line], masker: &Masker) -> Vec<(usize, Secret)> {
    let (mut text, mut starts) = (String::new(), Vec::with_capacity(lines.len()));
    for line in lines {
        starts.push(text.len());
        text.extend([&line.text, "\n"]);
    }
    let locate = |secret: Secret| {
        let index = starts.partition_point(|start| *start <= secret.range.start) - 1;
        (
            index,
            Secret {
                range: secret.range.start - starts[index]..secret.range.end - starts[index],
                ..secret
            },
        )
    };
    let mut found = masker.credentials_in(&text);
    for secret in &mut found {
        secret.kind = FROM_SECRET_FILE;
    }
    // A provider's name for a token says more.
    let by_form = secrets::find(&text);
    let has_provider = |secret: &Secret| secret.certain && !OFTEN_MADE_UP.contains(&secret.kind);
    let named: HashSet<usize> = by_form
        .iter()
        .filter(|secret| has_provider(secret))
        .map(|secret| secret.range.start)
        .collect();
    found.retain(|secret| !named.contains(&secret.range.start));
    found.extend(by_form);
    found.sort_by_key(|secret| secret.range.start);
    found.into_iter().map(locate).collect()
}
