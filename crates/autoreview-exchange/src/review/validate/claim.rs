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
            if let Some(place) = locate(&Listing::new(&file.path, side, file.version(side)), masker)
            {
                return Ok(place);
            }
        }
    }
    for file in &files {
        let header = listing::header(file, masker);
        if claim.excerpt.contains(&file.path) && squeeze(&header).contains(&squeeze(&claim.excerpt))
        {
            return Ok((
                Anchor::whole_file(&file.path, category.as_str(), &header),
                Vec::new(),
            ));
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
        let listing = Listing::new(path, Side::Current, lines.iter().collect());
        if let Some((mut anchor, nearby)) = locate(&listing, &masker) {
            anchor.excerpt = masker.mask(&anchor.excerpt).into_owned();
            return Ok((anchor, nearby));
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
