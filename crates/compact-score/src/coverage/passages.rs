//! A text cut into passages, and an index of their words.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashMap;

use crate::signal::MAX_TEXT_CHARS;
use crate::words::{self, Cue, Cues, Shape, Term, Vocabulary};

/// A line, or a few sentences of a long one.
pub(super) struct SummaryPassage<'a> {
    pub text: &'a str,
    /// The passage that this one goes on from: its heading, its parent in a list, or the start of its line.
    pub lead: Option<usize>,
    evidence: OnceCell<Arc<str>>,
}

impl SummaryPassage<'_> {
    pub(super) fn evidence(&self) -> Arc<str> {
        self.evidence
            .get_or_init(|| words::plain(self.text).into())
            .clone()
    }
}

/// One use of a term.
#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub passage: u32,
    clause: u32,
    /// Whether it names an option that its clause turns down.
    pub is_turned_down: bool,
}

struct Clause<'a> {
    text: &'a str,
    cues: OnceCell<Cues>,
}

#[derive(Default)]
pub(super) struct PassageIndex<'a> {
    pub all: Vec<SummaryPassage<'a>>,
    clauses: Vec<Clause<'a>>,
    postings: HashMap<Term, Vec<Posting>>,
}

impl<'a> PassageIndex<'a> {
    pub(super) fn new(
        texts: impl IntoIterator<Item = &'a str>,
        vocabulary: &mut Vocabulary,
    ) -> Self {
        let mut passages = Self::default();
        for text in texts {
            // The lines that the next one may belong to, with their depths.
            let mut leads: Vec<(isize, usize)> = Vec::new();
            for line in words::lines(text) {
                let depth = match line.shape {
                    Shape::Heading => -2,
                    Shape::Prose if line.indent == 0 => -1,
                    _ => line.indent as isize,
                };
                leads.retain(|&(above, _)| above < depth);
                let mut lead = leads.last().map(|&(_, passage)| passage);
                leads.push((depth, passages.all.len()));
                for piece in words::pieces(line.text, MAX_TEXT_CHARS) {
                    lead = Some(passages.push(piece, lead, vocabulary));
                }
            }
        }
        passages
    }

    pub(super) fn postings(&self, term: Term) -> &[Posting] {
        self.postings.get(&term).map_or(&[], Vec::as_slice)
    }

    /// The cues of the clause in which a term is used.
    pub(super) fn cues(&self, posting: Posting) -> Cues {
        let clause = &self.clauses[posting.clause as usize];
        *clause.cues.get_or_init(|| Cues::of(clause.text))
    }

    /// Whether a term is used in a clause that negates, or in a list under a heading that does.
    pub(super) fn is_negated(&self, posting: Posting) -> bool {
        let lead = self.all[posting.passage as usize]
            .lead
            .map(|lead| self.all[lead].text);
        self.cues(posting).any([Cue::Negate, Cue::Forbid])
            || lead.is_some_and(|lead| lead.len() < 40 && Cues::of(lead).has(Cue::Negate))
    }

    fn push(&mut self, text: &'a str, lead: Option<usize>, vocabulary: &mut Vocabulary) -> usize {
        let passage = self.all.len();
        self.all.push(SummaryPassage {
            text,
            lead,
            evidence: OnceCell::new(),
        });
        for text in words::clauses(text) {
            let (chosen, turned_down) = words::options(text);
            // In "pushing when tests fail is forbidden", the end of the clause is about its start after all.
            let main = words::main_part(chosen)
                .filter(|main| !Cues::of(&text[main.len()..]).has(Cue::Forbid));
            let (main, aside) = chosen.split_at(main.map_or(0, str::len));
            for (part, reach, is_turned_down) in [
                (main, main, false),
                (aside, text, false),
                (turned_down, text, true),
            ] {
                if !part.is_empty() {
                    let posting = Posting {
                        passage: passage as u32,
                        clause: self.clauses.len() as u32,
                        is_turned_down,
                    };
                    self.clauses.push(Clause {
                        text: reach,
                        cues: OnceCell::new(),
                    });
                    vocabulary.scan(part, |word| {
                        self.postings.entry(word.term).or_default().push(posting);
                    });
                }
            }
        }
        passage
    }
}
