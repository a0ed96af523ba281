//! Recognises a dismissed finding when a model reports it again in other words.
//!
//! A finding's id is a digest of its path, its category and the lines that it quotes, and a model seldom picks
//! the same lines and category twice. A dismissal stores only that id. So the ids of all the short quotations
//! around a new finding are computed: one that was dismissed shows where the dismissed finding is, and that its
//! code has not changed. The new finding then takes that id, if it seems to be the same defect.

use std::collections::{BTreeSet, HashMap};

use aq_core::finding::{Category, Finding};
use aq_core::rules::Dismissal;

use crate::change::anchor::Listing;

/// How many lines from a finding a dismissed one is sought, and the most lines that it may have quoted.
const REACH: usize = 12;
const MAX_QUOTED_LINES: usize = 8;

const CATEGORIES: [Category; 5] = [
    Category::Bug,
    Category::Security,
    Category::Regression,
    Category::TestGap,
    Category::Maintainability,
];

/// The share of a dismissed title's words that make a finding on other lines the same defect.
const SAME_WORDING: f64 = 0.6;

/// The dismissals by id.
pub(crate) type Dismissals<'a> = HashMap<&'a str, &'a Dismissal>;

/// A dismissed finding whose code is near that of a new one.
pub(crate) struct Nearby<'a> {
    dismissal: &'a Dismissal,
    category: Category,
    shares_a_line: bool,
}

/// The dismissed findings around the lines from index `first` to `last`.
pub(super) fn nearby<'a>(
    listing: &Listing,
    (first, last): (usize, usize),
    dismissals: &Dismissals<'a>,
) -> Vec<Nearby<'a>> {
    let mut found = Vec::new();
    if dismissals.is_empty() {
        return found;
    }
    let count = listing.lines.len();
    for start in first.saturating_sub(REACH)..count.min(last.min(first + REACH) + REACH) {
        for end in start..count.min(start + MAX_QUOTED_LINES) {
            for category in CATEGORIES {
                let id = listing.place(start, end, category.as_str()).id;
                let shares_a_line = start <= last && first <= end;
                found.extend(dismissals.get(id.as_str()).map(|dismissal| Nearby {
                    dismissal,
                    category,
                    shares_a_line,
                }));
            }
        }
    }
    found
}

/// Gives each dismissal's id to the one finding that is most like it. Any other is another defect, and stands.
pub(crate) fn recognise(
    mut claims: Vec<(Finding, Vec<Nearby>)>,
    dismissals: &Dismissals,
) -> Vec<Finding> {
    let mut matches = Vec::new();
    for (index, (finding, nearby)) in claims.iter().enumerate() {
        matches.extend(
            nearby.iter().filter_map(|near| {
                Some((near.likeness(finding)?, index, near.dismissal.id.clone()))
            }),
        );
    }
    matches.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, index, id) in matches {
        let is_taken = claims.iter().any(|(finding, _)| finding.id == id);
        let (finding, _) = &mut claims[index];
        if !is_taken && !dismissals.contains_key(finding.id.as_str()) {
            finding.id = id;
        }
    }
    claims.into_iter().map(|(finding, _)| finding).collect()
}

impl Nearby<'_> {
    /// How much `finding` is like this one, or `None` if it is another defect.
    fn likeness(&self, finding: &Finding) -> Option<f64> {
        let dismissed = words(&self.dismissal.title);
        let stated = words(&format!("{} {}", finding.title, finding.body));
        let wording =
            dismissed.intersection(&stated).count() as f64 / dismissed.len().max(1) as f64;
        // Models use these two for the same thing. Setting aside a remark on style says nothing of a security hole.
        let is_wrong_result = |category| matches!(category, Category::Bug | Category::Regression);
        let is_same_kind = self.category == finding.category
            || is_wrong_result(self.category) && is_wrong_result(finding.category);
        let is_same = wording >= SAME_WORDING || self.shares_a_line && is_same_kind;
        is_same.then_some(wording + f64::from(self.shares_a_line))
    }
}

/// The starts of the longer words, so that "divides" meets "divided".
fn words(text: &str) -> BTreeSet<String> {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.chars().count() > 3);
    words
        .map(|word| word.to_lowercase().chars().take(5).collect())
        .collect()
}
