//! Ranks pieces of code by the names that they share with a change, and fills a budget with the best.
//!
//! The definitions that hold the changed lines come first. Every other occurrence of a name proposes a piece: the
//! definition if it is one, else the short function or the few lines around it. A piece is worth the sum of its
//! names, so code that uses several of them together, as code that must stay in step does, comes out on top. Each
//! time that a name is shown it counts for less, so that no single name takes the whole budget.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::Source;
use super::names::{Interest, Names, is_telling, rarity, start_of, words};
use super::outline::{self, Definition, Kind};
use super::search::is_import;
use crate::review::prompt::listing::MAX_UNCHANGED_CHARS;

/// The share of the budget that the definitions around the change may take.
const ENCLOSING_SHARE: f64 = 0.5;

/// The most lines shown of a definition, and of a function that only uses a name.
const MAX_DEFINITION_LINES: usize = 70;
const MAX_USER_LINES: usize = 45;

/// A longer function is cut into windows that start every `STEP` lines, with `MARGIN` lines on both sides.
const STEP: usize = 10;
const MARGIN: usize = 8;

/// The most pieces that the uses of one name propose in one file.
const MAX_USES: usize = 60;

/// What a name still counts for, each time that a use or a definition of it has been shown.
const USE_REPEAT: f64 = 0.7;
const DEFINITION_REPEAT: f64 = 0.45;

/// How much of a piece's worth passes to the definitions that it uses in turn.
const SECOND_STEP: f64 = 0.4;

/// How much more a piece counts inside a definition that the change is in too.
const SAME_DEFINITION: f64 = 1.5;

/// Less than this is not worth the reviewer's time, even if there is room.
const MIN_WORTH: f64 = 0.04;

/// What any piece is counted as beyond its size, since many small fragments are hard to read.
const PIECE_BYTES: f64 = 800.0;

/// What a row, a gap and a file's heading add to the text.
const ROW_BYTES: usize = 8;
const GAP_BYTES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Use,
    /// A use in a changed file.
    UseNearby,
    Definition,
}

/// Lines of one source that are shown together or not at all.
struct Piece {
    source: usize,
    lines: Range<usize>,
    /// The line that names the definition around them.
    signature: Option<usize>,
    /// The indices of its names.
    names: BTreeSet<(usize, Role)>,
    /// How much its names count, by its file and by its distance from a changed line.
    closeness: f64,
    /// The size of its lines that are not shown yet.
    bytes: usize,
}

/// Where the names are in one source. Names and lines are given by their indices.
#[derive(Default)]
struct Occurrences {
    /// The first line and the end of each piece, with the line that names the definition around it.
    proposed: BTreeMap<(usize, usize), Option<usize>>,
    /// The name that each line defines.
    defined_at: HashMap<usize, usize>,
    /// The names that each line uses.
    used_at: BTreeMap<usize, Vec<usize>>,
}

/// The names, and what each still counts for.
#[derive(Default)]
struct Scores {
    index_of: HashMap<String, usize>,
    interests: Vec<Interest>,
}

/// Marks up to `budget` bytes of the lines of `sources` as chosen.
pub(super) fn fill(sources: &mut [Source], names: &Names, budget: usize) {
    let mut left = budget - show_enclosing(sources, (budget as f64 * ENCLOSING_SHARE) as usize);
    let mut scores = Scores::new(names, sources);
    let mut pieces: Vec<Piece> = sources
        .iter()
        .enumerate()
        .flat_map(|(index, source)| pieces_of(index, source, &scores))
        .collect();
    loop {
        pieces.retain(|piece| (1..=left).contains(&piece.bytes));
        let Some(best) = best_of(&pieces, &scores) else {
            return;
        };
        let piece = pieces.swap_remove(best);
        let source = &mut sources[piece.source];
        left -= piece.bytes;
        source.choose(piece.lines.clone().chain(piece.signature));
        scores.count(&piece, source);
        for other in pieces
            .iter_mut()
            .filter(|other| other.source == piece.source)
        {
            other.bytes = source.cost(other.lines.clone().chain(other.signature));
        }
    }
}

/// The index of the piece that gives the most for its size, unless none is worth showing.
fn best_of(pieces: &[Piece], scores: &Scores) -> Option<usize> {
    let rate = |(index, piece): (usize, &Piece)| {
        let worth = scores.worth(piece) * piece.closeness;
        // Size counts against a piece, but not in full: a whole function tells more than its lines one by one.
        let for_its_size = worth / (piece.bytes as f64 + PIECE_BYTES).sqrt();
        (worth >= MIN_WORTH).then_some((index, for_its_size))
    };
    let rated = pieces.iter().enumerate().filter_map(rate);
    let (index, _) = rated.min_by(|a, b| b.1.total_cmp(&a.1))?;
    Some(index)
}

/// Completes the definitions that hold changed lines, the smallest first, and gives the bytes that this took.
/// Of one that does not fit, the part nearest to the change is shown.
fn show_enclosing(sources: &mut [Source], budget: usize) -> usize {
    // By a definition's source, first line and end: the first changed line in it.
    let mut enclosing: BTreeMap<(usize, usize, usize), usize> = BTreeMap::new();
    for (index, source) in sources.iter().enumerate() {
        if crate::paths::is_test(&source.path) {
            continue;
        }
        for &line in &source.edited {
            for (depth, definition) in source.outline.all_around(line).enumerate() {
                let lines = &definition.lines;
                // A closure is part of its function, but a method does not need its whole class.
                let is_short_and_innermost = depth == 0 && lines.len() <= MAX_DEFINITION_LINES * 2;
                if definition.kind == Kind::Function || is_short_and_innermost {
                    let start = outline::comment_start(&source.lines, lines.start);
                    enclosing.entry((index, start, lines.end)).or_insert(line);
                }
            }
        }
    }
    let mut enclosing: Vec<_> = enclosing.into_iter().collect();
    enclosing.sort_by_key(|((_, start, end), _)| end - start);
    let mut left = budget;
    for (done, &((index, start, end), edited)) in enclosing.iter().enumerate() {
        let source = &mut sources[index];
        let mut lines = start..end;
        if source.cost(lines.clone()) > left {
            let share = left / (enclosing.len() - done) / 2;
            let window =
                |reach: usize| edited.saturating_sub(reach).max(start)..end.min(edited + reach);
            let fitting = (1..=40)
                .map(|steps| window(steps * STEP))
                .take_while(|lines| source.cost(lines.clone()) <= share);
            lines = fitting.last().unwrap_or_default();
        }
        left -= source.cost(lines.clone());
        source.choose(lines);
    }
    budget - left
}

/// The pieces that the names in `scores` propose in `source`, which has this `index`.
fn pieces_of(index: usize, source: &Source, scores: &Scores) -> Vec<Piece> {
    let mut found = Occurrences::default();
    found.add_definitions(source, scores);
    found.add_uses(source, scores);
    let piece = |(&(start, end), &signature): (&(usize, usize), &Option<usize>)| Piece {
        source: index,
        lines: start..end,
        signature,
        names: found.names_in(source, start..end, signature.is_some()),
        closeness: source.closeness_of(start),
        bytes: source.cost((start..end).chain(signature)),
    };
    found.proposed.iter().map(piece).collect()
}

impl Occurrences {
    fn add_definitions(&mut self, source: &Source, scores: &Scores) {
        for definition in &source.outline.definitions {
            if definition.kind != Kind::Implementation
                && let Some(&name) = scores.index_of.get(&definition.name)
            {
                let start = outline::comment_start(&source.lines, definition.lines.start);
                self.proposed.insert((start, shown_end(definition)), None);
                self.defined_at.insert(definition.name_line, name);
            }
        }
    }

    fn add_uses(&mut self, source: &Source, scores: &Scores) {
        let mut use_counts: HashMap<usize, usize> = HashMap::new();
        for (at, line) in source.lines.iter().enumerate() {
            // A changed file's imports say where its names come from. Another file's say nothing.
            let is_idle_import = source.change.is_none() && is_import(line);
            if source.is_shown[at] || outline::is_comment(line) || is_idle_import {
                continue;
            }
            for &name in words(start_of(line)).filter_map(|word| scores.index_of.get(word)) {
                let is_its_definition = self.defined_at.get(&at) == Some(&name);
                if is_its_definition || scores.interests[name].uses <= 0.0 {
                    continue;
                }
                self.used_at.entry(at).or_default().push(name);
                let count = use_counts.entry(name).or_default();
                *count += 1;
                if *count <= MAX_USES {
                    let (lines, signature) = around_use(source, at);
                    self.proposed
                        .entry((lines.start, lines.end))
                        .or_insert(signature);
                }
            }
        }
    }

    /// The names that a piece of these `lines` shows. It `is_window` if it is cut from a longer definition.
    fn names_in(
        &self,
        source: &Source,
        lines: Range<usize>,
        is_window: bool,
    ) -> BTreeSet<(usize, Role)> {
        let use_role = if source.change.is_some() {
            Role::UseNearby
        } else {
            Role::Use
        };
        let used = self
            .used_at
            .range(lines.clone())
            .flat_map(|(_, names)| names);
        let mut names: BTreeSet<_> = used.map(|name| (*name, use_role)).collect();
        // A definition counts for the piece that starts with it, and not for a window that it happens to be in.
        if !is_window
            && let Some(definition) = source.outline.first_in(lines.clone())
            && lines.end >= shown_end(definition)
            && let Some(name) = self.defined_at.get(&definition.name_line)
        {
            names.insert((*name, Role::Definition));
        }
        names
    }
}

/// The index after the last line that is shown of `definition`.
fn shown_end(definition: &Definition) -> usize {
    let Range { start, end } = definition.lines;
    end.min(start + MAX_DEFINITION_LINES)
}

/// The lines to show for a use on the line `at`, and the line that names the definition around them.
fn around_use(source: &Source, at: usize) -> (Range<usize>, Option<usize>) {
    let window = |within: Range<usize>, margin: usize| {
        let start = at - (at - within.start) % STEP;
        start.saturating_sub(margin).max(within.start)..within.end.min(start + STEP + margin)
    };
    match source.outline.around(at) {
        _ if is_import(&source.lines[at]) => (at..at + 1, None),
        Some(it) if it.lines.len() <= MAX_USER_LINES => (
            outline::comment_start(&source.lines, it.lines.start)..it.lines.end,
            None,
        ),
        Some(it) if it.kind == Kind::Function => {
            (window(it.lines.clone(), MARGIN), Some(it.name_line))
        }
        Some(it) => (window(it.lines.clone(), 1), Some(it.name_line)),
        None => (window(0..source.lines.len(), 2), Some(at)),
    }
}

impl Scores {
    /// Has a place for each name of the change, and for each definition in `sources`, which may come to count.
    fn new(names: &Names, sources: &[Source]) -> Self {
        let mut scores = Self::default();
        let defined = sources
            .iter()
            .flat_map(|source| &source.outline.definitions)
            .filter(|it| is_telling(&it.name));
        let defined = defined.map(|definition| (&definition.name, Interest::default()));
        for (name, interest) in names
            .0
            .iter()
            .map(|(name, interest)| (name, *interest))
            .chain(defined)
        {
            if !scores.index_of.contains_key(name) {
                scores.index_of.insert(name.clone(), scores.interests.len());
                scores.interests.push(interest);
            }
        }
        let mut lines_with = vec![0.0; scores.interests.len()];
        let changed = sources
            .iter()
            .filter(|source| source.change.is_some() && !crate::paths::is_test(&source.path));
        let unseen = changed
            .flat_map(|source| source.lines.iter().zip(&source.is_shown))
            .filter(|(_, is_shown)| !**is_shown);
        for word in unseen.flat_map(|(line, _)| words(start_of(line))) {
            if let Some(&name) = scores.index_of.get(word) {
                lines_with[name] += 1.0;
            }
        }
        for (interest, lines) in scores.interests.iter_mut().zip(lines_with) {
            interest.uses_nearby *= rarity(lines / 2.0);
        }
        scores
    }

    fn worth(&self, piece: &Piece) -> f64 {
        let worth = |(name, role): &(usize, Role)| match role {
            Role::Use => self.interests[*name].uses,
            Role::UseNearby => self.interests[*name].uses_nearby,
            Role::Definition => self.interests[*name].definition,
        };
        // The power keeps a crowd of common names from outweighing a rare one.
        piece
            .names
            .iter()
            .map(|name| worth(name).powf(1.5))
            .sum::<f64>()
            .powf(1.0 / 1.5)
    }

    /// Notes that `piece` is shown.
    fn count(&mut self, piece: &Piece, source: &Source) {
        let passed_on = self.worth(piece).min(1.0) * piece.closeness.min(1.0) * SECOND_STEP;
        for (name, role) in &piece.names {
            let interest = &mut self.interests[*name];
            match role {
                Role::Use => interest.uses *= USE_REPEAT,
                Role::UseNearby => interest.uses_nearby *= USE_REPEAT,
                Role::Definition => interest.definition *= DEFINITION_REPEAT,
            }
        }
        // What a function does is often one call further down.
        let code = source.lines[piece.lines.clone()]
            .iter()
            .filter(|line| !outline::is_comment(line));
        for word in code.flat_map(|line| called_names(start_of(line))) {
            if let Some(&called) = self.index_of.get(word) {
                let interest = &mut self.interests[called];
                if interest.definition == 0.0 {
                    interest.definition = passed_on;
                }
            }
        }
    }
}

/// The names in `line` that stand before a bracket and say enough to be found again.
fn called_names(line: &str) -> impl Iterator<Item = &str> {
    let before_brackets = line
        .split_inclusive('(')
        .filter_map(|part| part.strip_suffix('('));
    before_brackets
        .filter_map(|part| words(part).last())
        .filter(|name| super::names::looks_like_code(name))
}

impl Source<'_> {
    /// Code in the same function or type as a changed line shares its state, and so counts for more.
    fn closeness_of(&self, line: usize) -> f64 {
        let holds_an_edit = |it: &Definition| {
            let next = self
                .edited
                .partition_point(|edited| *edited < it.lines.start);
            self.edited
                .get(next)
                .is_some_and(|edited| it.lines.contains(edited))
        };
        let factor = if self.outline.all_around(line).any(holds_an_edit) {
            SAME_DEFINITION
        } else {
            1.0
        };
        self.closeness * factor
    }

    /// The bytes that showing `lines` would add to the request.
    fn cost(&self, lines: impl Iterator<Item = usize>) -> usize {
        let unseen = lines.filter(|line| !self.is_shown[*line]);
        let row_bytes = |line: usize| match self.change {
            Some(_) => self.lines[line].len() + ROW_BYTES,
            None => self.lines[line].len().min(MAX_UNCHANGED_CHARS) + ROW_BYTES,
        };
        let heading = if self.chosen.is_empty() {
            self.path.len() + ROW_BYTES
        } else {
            0
        };
        match unseen.map(row_bytes).sum() {
            0 => 0,
            bytes => bytes + GAP_BYTES + heading,
        }
    }

    fn choose(&mut self, lines: impl Iterator<Item = usize>) {
        for line in lines {
            if !std::mem::replace(&mut self.is_shown[line], true) {
                self.chosen.insert(line);
            }
        }
    }
}
