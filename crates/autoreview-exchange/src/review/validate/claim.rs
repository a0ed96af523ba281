//! Accepts a model's claim only where its quote is really in the frozen change.

use std::path::Path;

use aq_core::finding::{Category, Finding, Side, Source};
use aq_core::path::relative_to;
use aq_core::secrets::Masker;
use serde::Deserialize;
use serde_json::Value;

use super::dismissal::{self, Dismissals, Nearby};
use crate::change::anchor::{Anchor, Listing, squeeze};
use crate::change::{Change, FileChange, LineKind, content};
use crate::review::answer::Claim;
use crate::review::prompt::listing;

const NOT_IN_FILE: &str = "its excerpt is not in that file";

/// The finding that `value` states, with the dismissed findings around it, or why it is none.
pub(crate) async fn accept<'a>(
    value: &Value,
    change: &Change,
    masker: &Masker,
    dismissals: &Dismissals<'a>,
) -> Result<(Finding, Vec<Nearby<'a>>), String> {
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
    let (anchor, nearby) = place(&claim, category, change, masker, dismissals).await?;
    let Anchor {
        id,
        location,
        excerpt,
        side,
    } = anchor;
    let Claim {
        title,
        body,
        confidence,
        ..
    } = claim;
    let confidence = confidence.clamp(0.0, 1.0);
    let finding = Finding {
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
    };
    Ok((finding, nearby))
}

/// Finds the claim's quote: in the changed file's new lines, then in its removed ones, then in its header. If the
/// claim names no changed file, it may quote an unchanged one.
async fn place<'a>(
    claim: &Claim,
    category: Category,
    change: &Change,
    masker: &Masker,
    dismissals: &Dismissals<'a>,
) -> Result<(Anchor, Vec<Nearby<'a>>), String> {
    let locate = |listing: &Listing, masker: &Masker| {
        let (first, last) = find(listing, claim, masker)?;
        let nearby = dismissal::nearby(listing, (first, last), dismissals);
        Some((listing.place(first, last, category.as_str()), nearby))
    };
    let spellings = spellings(&claim.code_location.file_path, change);
    let is_spelled = |path: &str| {
        spellings
            .iter()
            .any(|name| *name == path || *name == aq_core::text::one_line(path))
    };
    let files: Vec<&FileChange> = change
        .reviewable()
        .filter(|file| is_spelled(&file.path) || is_spelled(file.old_path()))
        .collect();

    let new_side = |file: &FileChange| {
        if file.staged {
            Side::Staged
        } else {
            Side::Current
        }
    };
    let new_sides = files.iter().map(|file| (file, new_side(file)));
    let removed_sides = files.iter().map(|file| (file, Side::Removed));
    let in_lines = new_sides.chain(removed_sides).find_map(|(file, side)| {
        let listing = Listing::new(&file.path, side, file.version(side));
        locate(&listing, masker)
    });
    if let Some(place) = in_lines {
        return Ok(place);
    }
    for file in &files {
        let header = listing::header(file, masker);
        let quotes_header = squeeze(&header).contains(&squeeze(&claim.excerpt));
        if quotes_header && claim.excerpt.contains(&file.path) {
            let anchor = Anchor::whole_file(&file.path, category.as_str(), &header);
            return Ok((anchor, Vec::new()));
        }
    }
    if !files.is_empty() {
        return Err(NOT_IN_FILE.into());
    }

    let mut why_not = "there is no such file to review";
    for path in &spellings {
        let Some(text) = change.read(path).await.map_err(|error| error.to_string())? else {
            continue;
        };
        let mut masker = masker.clone();
        masker.learn(&text);
        let lines = content::diff(&text, &text);
        let listing = Listing::new(path, Side::Current, lines.iter().collect());
        if let Some((mut anchor, nearby)) = locate(&listing, &masker) {
            anchor.excerpt = masker.mask(&anchor.excerpt).into_owned();
            return Ok((anchor, nearby));
        }
        why_not = NOT_IN_FILE;
    }
    Err(why_not.into())
}

/// The paths that a model may mean by `written`, the most literal first.
fn spellings(written: &str, change: &Change) -> Vec<String> {
    let slashed = written.trim().replace('\\', "/");
    let resolved = match change.root() {
        Some(root) => relative_to(root, &root.join(&slashed)),
        None => {
            let root = Path::new("/change");
            relative_to(root, &root.join(slashed.trim_start_matches('/')))
        }
    };
    let resolved = resolved.map(|path| path.to_string_lossy().into_owned());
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
fn find(listing: &Listing, claim: &Claim, masker: &Masker) -> Option<(usize, usize)> {
    // All lines as one text without white space, and the offset at which each starts.
    let mut text = String::new();
    let mut starts = Vec::with_capacity(listing.lines.len());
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
    quotes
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
        })
}

/// Models copy the number and the mark although they are told not to.
fn without_gutter(line: &str) -> &str {
    let line = line
        .trim_start()
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .trim_start();
    line.strip_prefix(['+', '-']).unwrap_or(line)
}
