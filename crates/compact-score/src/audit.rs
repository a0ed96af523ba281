//! Audits the compactions of a transcript.

use std::borrow::Cow;

use aq_core::secrets::Masker;
use foldhash::HashSet;
use jiff::Timestamp;
use serde::Serialize;

use crate::coverage::{Context, FileNames, Verdict};
use crate::repair;
use crate::score::score;
use crate::signal::{Kind, Ledger, Owed, Signal};
use crate::transcript::{Action, Compaction, Entry, Event, Transcript, unwrap_summary};
use crate::words::Languages;

/// How much of the end of a kept tail is searched for facts that were first said before it.
const MAX_TAIL_BYTES: usize = 64 << 10;

/// Whether a compaction could be judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It has a score.
    Scored,
    /// The summary is encrypted or missing, or is in another language and there is no name or number to judge it by.
    UnreadableSummary,
}

/// What one compaction kept and lost. All of its text has secrets masked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// Names this compaction of this session with this summary, the same in every run.
    pub id: String,
    /// Which compaction of the session it is, from 1.
    pub index: usize,
    /// The 1-based line of its summary, or the line after the last for a summary that is not stored.
    pub line: usize,
    /// When it happened, if the host says.
    pub time: Option<Timestamp>,
    /// Whether it could be judged.
    pub status: Status,
    /// The weighted share of the signals that it kept, from 0 to 100.
    pub score: Option<u8>,
    /// How many minor signals from before earlier compactions were left out, to bound the cost.
    pub omitted_signals: usize,
    /// What it owed, in the order of the transcript.
    pub signals: Vec<Signal>,
    /// Where the work stood, for a summary that cannot be read.
    #[serde(skip)]
    pub(crate) progress: Vec<String>,
}

impl Audit {
    /// The lost signals, the worst loss first. A sentence that is of two kinds comes once.
    pub fn lost(&self) -> Vec<&Signal> {
        let mut lost = repair::ranked(self.signals.iter().filter(|signal| signal.is_lost()));
        let mut seen = HashSet::default();
        lost.retain(|signal| seen.insert((signal.line, &signal.text)));
        lost
    }

    /// How many signals of `kind` were kept, and how many could be judged.
    pub fn tally(&self, kind: Kind) -> (usize, usize) {
        let verdicts = self
            .signals
            .iter()
            .filter(|signal| signal.kind == kind)
            .filter_map(|signal| signal.kept);
        verdicts.fold((0, 0), |(kept, judged), is_kept| {
            (kept + usize::from(is_kept), judged + 1)
        })
    }

    /// How many signals could not be judged.
    pub fn unjudged(&self) -> usize {
        self.signals
            .iter()
            .filter(|signal| signal.kept.is_none())
            .count()
    }

    /// Whether it has a score, and that is below `min_score`.
    pub fn is_below(&self, min_score: u8) -> bool {
        self.score.is_some_and(|score| score < min_score)
    }
}

/// Judges summaries against one transcript. The same input always gives the same result.
#[derive(Debug)]
pub struct Auditor<'a> {
    transcript: &'a Transcript,
    masker: Masker,
}

impl<'a> Auditor<'a> {
    /// An auditor that masks the secrets which it recognises in `transcript`.
    pub fn new(transcript: &'a Transcript) -> Self {
        Self::with_masker(transcript, Masker::default())
    }

    /// An auditor that also masks the values which `masker` knows.
    pub fn with_masker(transcript: &'a Transcript, mut masker: Masker) -> Self {
        // A value is often labelled as a secret in one message, and repeated bare in an earlier or later one.
        for entry in &transcript.entries {
            match &entry.event {
                Event::User(text)
                | Event::Agent(text)
                | Event::Failure(_, text)
                | Event::Call(_, Action::Run(text)) => {
                    masker.learn(text);
                }
                Event::Compaction(compaction) => {
                    masker.learn(compaction.summary.as_deref().unwrap_or_default());
                }
                _ => {}
            }
        }
        Self { transcript, masker }
    }

    /// Audits each compaction against all that came before it, the oldest first.
    pub fn compactions(&self) -> impl Iterator<Item = Audit> {
        self.last(usize::MAX)
    }

    /// Audits only the last `count` compactions, which gives the same results sooner.
    pub fn last(&self, count: usize) -> impl Iterator<Item = Audit> {
        let mut walk = self.walk(&self.masker);
        for _ in count..self.transcript.compactions() {
            walk.next_compaction();
        }
        std::iter::from_fn(move || {
            let compaction = walk.next_compaction()?;
            Some(walk.audit(compaction))
        })
    }

    /// Audits the last compaction only.
    pub fn latest(&self) -> Option<Audit> {
        self.last(1).next()
    }

    /// Judges `summary` as a compaction of the whole transcript, such as one that the host has yet to store.
    ///
    /// If the transcript ends with a compaction, `summary` stands in for that one's.
    pub fn summary(&self, summary: &str) -> Audit {
        let mut masker = self.masker.clone();
        masker.learn(summary);
        let mut walk = self.walk(&masker);
        let mut stored = Compaction::default();
        while let Some(compaction) = walk.next_compaction() {
            if walk.at + 1 == self.transcript.entries.len() {
                stored = compaction.clone();
                break;
            }
        }
        walk.audit(&Compaction {
            summary: Some(unwrap_summary(summary)),
            ..stored
        })
    }

    /// A note for the summariser, before a compaction, that quotes the user's standing rules. At most 4,000
    /// characters, and `None` if there are no rules.
    pub fn standing_rules(&self) -> Option<String> {
        repair::standing_rules(&self.summary(""))
    }

    fn walk<'w>(&'w self, masker: &'w Masker) -> Walk<'w> {
        Walk {
            transcript: self.transcript,
            masker,
            ledger: Ledger::new(masker, self.transcript.cwd()),
            at: 0,
            passed: 0,
            is_at_compaction: false,
        }
    }
}

/// One pass over a transcript.
struct Walk<'a> {
    transcript: &'a Transcript,
    masker: &'a Masker,
    ledger: Ledger<'a>,
    /// The first entry that the ledger has not read.
    at: usize,
    /// How many compactions it has read.
    passed: usize,
    is_at_compaction: bool,
}

impl<'a> Walk<'a> {
    /// Reads up to the next compaction, or to the end.
    fn next_compaction(&mut self) -> Option<&'a Compaction> {
        while let Some((entry, later)) = self.transcript.entries[self.at..].split_first() {
            if let Event::Compaction(compaction) = &entry.event {
                self.is_at_compaction = !self.is_at_compaction;
                if self.is_at_compaction {
                    return Some(compaction);
                }
                self.passed += 1;
            }
            self.ledger.read(entry, later);
            self.at += 1;
        }
        None
    }

    /// Audits `compaction` as if it stood where the walk does.
    fn audit(&mut self, compaction: &Compaction) -> Audit {
        let (before, after) = self.transcript.entries.split_at(self.at);
        let summary = compaction
            .summary
            .as_deref()
            .map(|summary| self.masker.mask(summary));
        let tail = kept_texts(before, compaction);
        let tail: Vec<Cow<'_, str>> = tail
            .into_iter()
            .map(|text| self.masker.mask(text))
            .collect();
        let mut signals: Vec<Signal> = self.ledger.with_owed(|owed, vocabulary| {
            let names = FileNames::of(owed.iter().map(|owed| owed.fact));
            let mut tail = Context::new(tail.iter().map(|text| &**text), vocabulary);
            let mut context = Context::new(summary.as_deref(), vocabulary);
            let foreign = Languages::foreign_to(summary.as_deref().unwrap_or_default());
            let judge = |owed: &Owed<'_>| {
                let fact = owed.fact;
                let stays = compaction
                    .kept_lines
                    .iter()
                    .any(|lines| lines.contains(&fact.last_line));
                let by_host = if stays {
                    Verdict::Kept(fact.text.clone())
                } else {
                    tail.judge(fact, vocabulary, &names)
                };
                if let Verdict::Kept(_) = by_host {
                    return Signal {
                        verbatim: true,
                        ..signal(owed, by_host)
                    };
                }
                let verdict = match context.judge(fact, vocabulary, &names) {
                    _ if summary.is_none() => Verdict::Unknown(0.0),
                    Verdict::Lost(share)
                        if fact.kind != Kind::File && foreign.contains(fact.language) =>
                    {
                        context.judge_translation(fact, vocabulary, share)
                    }
                    verdict => verdict,
                };
                signal(owed, verdict)
            };
            owed.iter().map(judge).collect()
        });
        signals.sort_by_key(|signal| signal.line);
        let score = summary.as_ref().and_then(|_| score(&signals));
        let index = self.passed + 1;
        Audit {
            id: self.id(index, summary.as_deref().unwrap_or_default()),
            index,
            line: after
                .first()
                .map_or(self.transcript.lines + 1, |entry| entry.line),
            time: compaction.time,
            status: if score.is_some() {
                Status::Scored
            } else {
                Status::UnreadableSummary
            },
            score,
            omitted_signals: self.ledger.omitted(),
            signals,
            progress: if score.is_some() {
                Vec::new()
            } else {
                self.ledger.progress()
            },
        }
    }

    fn id(&self, index: usize, summary: &str) -> String {
        // After a reset the count starts again, under the same session id.
        let start = self
            .transcript
            .entries
            .first()
            .map_or(0, |entry| entry.line);
        aq_core::short_digest([
            self.transcript.id().unwrap_or_default(),
            &format!("{start} {index}"),
            summary,
        ])
    }
}

fn signal(owed: &Owed<'_>, verdict: Verdict) -> Signal {
    let fact = owed.fact;
    let (kept, evidence, closeness) = match verdict {
        Verdict::Kept(evidence) => (Some(true), Some(evidence), 1.0),
        Verdict::Lost(share) => (Some(false), None, share),
        Verdict::Unknown(share) => (None, None, share),
    };
    Signal {
        kind: fact.kind,
        line: fact.line,
        text: fact.text.clone(),
        kept,
        verbatim: false,
        closeness,
        evidence,
        voice: fact.voice,
        standing: fact.standing,
        newest: owed.is_newest,
        importance: owed.importance,
        quote: fact.quote.clone(),
    }
}

/// The messages and changed paths that stay in the context beside the summary.
fn kept_texts<'a>(before: &'a [Entry], compaction: &'a Compaction) -> Vec<&'a str> {
    let first = compaction
        .kept_lines
        .iter()
        .map(|lines| lines.start)
        .min()
        .unwrap_or(usize::MAX);
    let tail = before.iter().rev().take_while(|entry| entry.line >= first);
    let kept = tail.filter(|entry| {
        compaction
            .kept_lines
            .iter()
            .any(|lines| lines.contains(&entry.line))
    });
    let texts = kept.flat_map(|entry| match &entry.event {
        Event::User(text) | Event::Agent(text) => std::slice::from_ref(text),
        Event::Call(_, Action::Edit(paths)) => paths,
        _ => &[],
    });
    let mut bytes = 0;
    let recent = texts.take_while(|text| {
        bytes += text.len();
        bytes - text.len() < MAX_TAIL_BYTES
    });
    recent
        .chain(&compaction.resent)
        .map(String::as_str)
        .collect()
}
