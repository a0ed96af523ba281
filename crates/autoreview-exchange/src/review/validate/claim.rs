//! Accepts a model's claim only where its quote is really in the frozen change.

use std::path::Path;

use aq_core::finding::{Category, Finding, Side, Source};
use aq_core::path::relative_to;
use aq_core::secrets::Masker;
use serde::Deserialize;
use serde_json::Value;

use crate::change::anchor::{Anchor, Listing, squeeze};
use crate::change::{Change, FileChange, LineKind, content};
use crate::review::answer::Claim;
use crate::review::prompt::listing;

/// The finding that `value` states, or why it is none.
pub(crate) async fn accept(
    value: &Value,
    change: &Change,
    masker: &Masker,
) -> Result<Finding, String> {
    let claim = Claim::deserialize(value)
        .map_err(|error| format!("it does not fit the schema: {error}"))?;
    let priority = claim
        .priority
        .parse()
        .map_err(|_| "its priority is none of P0 to P3")?;
    let category =
        Category::deserialize(Value::from(claim.category.to_lowercase())).unwrap_or(Category::Bug);
    if squeeze(&claim.excerpt).is_empty() {
        return Err("it quotes no code".into());
    }
    let Anchor {
        id,
        location,
        excerpt,
        side,
    } = place(&claim, category, change, masker).await?;
    let Claim {
        title,
        body,
        confidence,
        ..
    } = claim;
    let confidence = confidence.clamp(0.0, 1.0);
    Ok(Finding {
        id,
        title,
        body,
        priority,
        confidence,
        category,
        code_location: location,
        excerpt,
        source: Source::Model,
        check: None,
        side,
    })
}

async fn place(
    claim: &Claim,
    category: Category,
    change: &Change,
    masker: &Masker,
) -> Result<Anchor, String> {
    let spellings = spellings(&claim.code_location.file_path, change);
    let is_named = |file: &&FileChange| {
        [&file.path, file.old_path()].into_iter().any(|path| {
            spellings
                .iter()
                .any(|name| *name == path || *name == aq_core::text::one_line(path))
        })
    };
    let files: Vec<&FileChange> = change.reviewable().filter(is_named).collect();
    for is_removed in [false, true] {
        for file in &files {
            let side = if is_removed {
                Side::Removed
            } else if file.staged {
                Side::Staged
            } else {
                Side::Current
            };
            if let Some(place) = find(
                &Listing::new(&file.path, side, file.version(side)),
                claim,
                category,
                masker,
            ) {
                return Ok(place);
            }
        }
    }
    for file in &files {
        let header = listing::header(file, masker);
        if claim.excerpt.contains(&file.path) && squeeze(&header).contains(&squeeze(&claim.excerpt))
        {
            return Ok(Anchor::whole_file(&file.path, category.as_str(), &header));
        }
    }
    let mut exists = !files.is_empty();
    for path in spellings.iter().filter(|_| files.is_empty()) {
        let Some(text) = change.read(path).await.map_err(|error| error.to_string())? else {
            continue;
        };
        let mut masker = masker.clone();
        masker.learn(&text);
        let lines = content::diff(&text, &text);
        if let Some(place) = find(
            &Listing::new(path, Side::Current, lines.iter().collect()),
            claim,
            category,
            &masker,
        ) {
            return Ok(Anchor {
                excerpt: masker.mask(&place.excerpt).into_owned(),
                ..place
            });
        }
        exists = true;
    }
    Err(if exists {
        "its excerpt is not in that file"
    } else {
        "there is no such file to review"
    }
    .into())
}

/// The paths that a model may mean by `written`, the most literal first.
fn spellings(written: &str, change: &Change) -> Vec<String> {
    let slashed = written.trim().replace('\\', "/");
    let root = change.root().unwrap_or(Path::new("/"));
    let resolved =
        relative_to(root, &root.join(&slashed)).map(|path| path.to_string_lossy().into_owned());
    let unprefixed = resolved
        .as_deref()
        .and_then(|path| path.strip_prefix("a/").or(path.strip_prefix("b/")))
        .map(str::to_owned);
    let mut spellings: Vec<String> = [Some(written.to_owned()), resolved, unprefixed]
        .into_iter()
        .flatten()
        .collect();
    spellings.dedup();
    spellings
}

/// Where the excerpt is, white space aside. Of several places the claimed line decides, then a changed one.
fn find(listing: &Listing, claim: &Claim, category: Category, masker: &Masker) -> Option<Anchor> {
    let (mut text, mut starts) = (String::new(), Vec::with_capacity(listing.lines.len()));
    for line in &listing.lines {
        starts.push(text.len());
        text.push_str(&squeeze(&listing::as_shown(&line.text, masker)));
    }
    let index_at = |offset: usize| starts.partition_point(|start| *start <= offset) - 1;
    let is_changed = |(first, last): (usize, usize)| {
        listing.lines[first..=last]
            .iter()
            .any(|line| line.kind != LineKind::Context)
    };
    let quotes = [
        claim.excerpt.clone(),
        claim.excerpt.lines().map(without_gutter).collect(),
    ];
    let (first, last) = quotes
        .iter()
        .map(|quote| squeeze(&aq_core::text::printable(quote)))
        .filter(|quote| !quote.is_empty())
        .find_map(|quote| {
            let spans = text
                .match_indices(&quote)
                .map(|(at, _)| (index_at(at), index_at(at + quote.len() - 1)));
            spans.min_by_key(|span| {
                let distance = listing.lines[span.0]
                    .number
                    .abs_diff(claim.code_location.line);
                (distance > 0, !is_changed(*span), distance)
            })
        })?;
    Some(listing.place(first, last, category.as_str()))
}

/// Models copy the number and the mark although they are told not to.
fn without_gutter(line: &str) -> &str {
    let line = line
        .trim_start()
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .trim_start();
    line.strip_prefix(['+', '-']).unwrap_or(line)
}
