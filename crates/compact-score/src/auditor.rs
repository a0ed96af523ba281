//! Audits the compactions of a transcript.

use std::borrow::Cow;
use std::sync::Arc;

use aq_core::secrets::Masker;

use crate::audit::{Audit, Status};
use crate::coverage::{Coverage, FileNames, RetainedText};
use crate::note::{self, History};
use crate::score::score;
use crate::signal::{Kind, OwedFact, Preview, Signal, Tracker, previews};
use crate::threads::Ahead;
use crate::transcript::{Action, Compaction, Entry, Event, Transcript, unwrap_summary};
use crate::words::{Languages, Vocabulary};

/// How much of the end of a kept tail is searched for facts that were first said before it.
const MAX_TAIL_BYTES: usize = 64 << 10;

/// Judges summaries against one transcript. The same input always gives the same result.
#[derive(Debug)]
pub struct Auditor<'a> {
    transcript: &'a Transcript,
    masker: Arc<Masker>,
}

impl<'a> Auditor<'a> {
    /// An auditor that masks the secrets which it recognises in `transcript`.
    pub fn new(transcript: &'a Transcript) -> Self {
        Self::with_masker(transcript, Masker::default())
    }

    /// An auditor that also masks the values which `masker` knows.
    pub fn with_masker(transcript: &'a Transcript, mut masker: Masker) -> Self {
        transcript.add_secrets_to(&mut masker);
        Self {
            transcript,
            masker: Arc::new(masker),
        }
    }

    /// Audits each compaction against all that came before it, the oldest first.
    pub fn compactions(&self) -> impl Iterator<Item = Audit> {
        self.last(usize::MAX)
    }

    /// Audits only the last `count` compactions, which gives the same results sooner.
    pub fn last(&self, count: usize) -> impl Iterator<Item = Audit> {
        let mut cursor = self.cursor(&self.masker);
        for _ in count..self.transcript.compactions() {
            cursor.next_compaction();
        }
        std::iter::from_fn(move || {
            let compaction = cursor.next_compaction()?;
            Some(cursor.audit(compaction))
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
        let mut masker = Masker::clone(&self.masker);
        masker.learn(summary);
        let masker = Arc::new(masker);
        let mut cursor = self.cursor(&masker);
        let mut stored = Compaction::default();
        while let Some(compaction) = cursor.next_compaction() {
            if cursor.at + 1 == self.transcript.entries.len() {
                stored = compaction.clone();
                break;
            }
        }
        cursor.audit(&Compaction {
            summary: Some(unwrap_summary(summary)),
            ..stored
        })
    }

    /// A note for the summariser, before a compaction, that quotes the user's standing rules. At most 4,000
    /// characters, and `None` if there are no rules.
    pub fn standing_rules(&self) -> Option<String> {
        let audit = self.summary("");
        note::standing_rules(&audit.signals, &audit.history)
    }

    fn cursor<'w>(&'w self, masker: &'w Arc<Masker>) -> Cursor<'w> {
        Cursor {
            transcript: self.transcript,
            masker,
            tracker: Tracker::new(masker, self.transcript.cwd()),
            previews: previews(Arc::clone(&self.transcript.entries), Arc::clone(masker)),
            at: 0,
            passed: 0,
            is_at_compaction: false,
        }
    }
}

/// A position in a transcript, and what is owed there.
struct Cursor<'a> {
    transcript: &'a Transcript,
    masker: &'a Arc<Masker>,
    tracker: Tracker<'a>,
    /// One for each entry from `at` on.
    previews: Ahead<Preview>,
    /// The first entry that the tracker has not read.
    at: usize,
    /// How many compactions it has read.
    passed: usize,
    /// Whether the entry at `at` is a compaction that has been returned already.
    is_at_compaction: bool,
}

impl<'a> Cursor<'a> {
    /// Reads up to the next compaction, or to the end.
    fn next_compaction(&mut self) -> Option<&'a Compaction> {
        while let Some(entry) = self.transcript.entries.get(self.at) {
            if let Event::Compaction(compaction) = &entry.event {
                // The tracker reads a compaction only on the next call, after the caller has audited it.
                if !self.is_at_compaction {
                    self.is_at_compaction = true;
                    return Some(compaction);
                }
                self.is_at_compaction = false;
                self.passed += 1;
            }
            let preview = self.previews.next().expect("each entry has a preview");
            self.tracker.read(entry, preview);
            self.at += 1;
        }
        None
    }

    /// Audits `compaction` as if it stood where the cursor does.
    fn audit(&mut self, compaction: &Compaction) -> Audit {
        let index = self.passed + 1;
        let _span = tracing::debug_span!("audit_compaction", index).entered();
        let (before, after) = self.transcript.entries.split_at(self.at);
        let summary = compaction
            .summary
            .as_deref()
            .map(|summary| self.masker.mask(summary).into_owned());
        let tail = kept_texts(before, compaction);
        let tail: Vec<Cow<'_, str>> = tail
            .into_iter()
            .map(|text| self.masker.mask(text))
            .collect();
        let mut signals = self.tracker.with_owed(|owed, vocabulary| {
            judge_all(owed, summary.as_deref(), &tail, compaction, vocabulary)
        });
        signals.sort_by_key(|signal| signal.line);

        let has_history = before.iter().any(|entry| entry.event.words().is_some());
        let score = score(&signals).filter(|_| has_history && summary.is_some());
        let status = match score {
            Some(_) => Status::Scored,
            None if has_history => Status::UnreadableSummary,
            None => Status::NoHistory,
        };
        tracing::debug!(signals = signals.len(), ?score, "judged the summary");
        let stored = after.first();
        Audit {
            id: self.id(index, summary.as_deref().unwrap_or_default()),
            index,
            line: stored.map_or(self.transcript.lines + 1, |entry| entry.line),
            time: stored.and_then(|entry| entry.time),
            status,
            score,
            omitted_signals: self.tracker.omitted(),
            signals,
            history: History {
                entries: Arc::clone(&self.transcript.entries),
                before: self.at,
                masker: Arc::clone(self.masker),
                summary,
                kept_lines: compaction.kept_lines.clone(),
                plan: self.tracker.open_plan(),
                progress: if score.is_some() {
                    Vec::new()
                } else {
                    self.tracker.progress()
                },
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

/// Looks for each owed fact in what the host keeps by itself, which is `tail`, and then in the summary.
fn judge_all(
    owed: &[OwedFact<'_>],
    summary: Option<&str>,
    tail: &[Cow<'_, str>],
    compaction: &Compaction,
    vocabulary: &mut Vocabulary,
) -> Vec<Signal> {
    let names = FileNames::of(owed.iter().map(|owed| owed.fact));
    let mut in_tail = RetainedText::new(tail.iter().map(|text| &**text), vocabulary);
    let mut in_summary = RetainedText::new(summary, vocabulary);
    let foreign = Languages::foreign_to(summary.unwrap_or_default());
    let judge = |owed: &OwedFact<'_>| {
        let fact = owed.fact;
        let by_host = if compaction
            .kept_lines
            .iter()
            .any(|lines| lines.contains(&fact.last_line))
        {
            Coverage::Kept(fact.text.clone())
        } else {
            in_tail.judge(fact, vocabulary, &names)
        };
        if let Coverage::Kept(_) = by_host {
            return Signal {
                verbatim: true,
                ..signal(owed, by_host)
            };
        }
        let is_translated = fact.kind != Kind::File && foreign.contains(fact.language);
        let coverage = match in_summary.judge(fact, vocabulary, &names) {
            _ if summary.is_none() => Coverage::Unknown(0.0),
            Coverage::Lost(share) if is_translated => {
                in_summary.judge_translation(fact, vocabulary, share)
            }
            coverage => coverage,
        };
        signal(owed, coverage)
    };
    owed.iter().map(judge).collect()
}

fn signal(owed: &OwedFact<'_>, coverage: Coverage) -> Signal {
    let fact = owed.fact;
    let (kept, evidence, closeness) = match coverage {
        Coverage::Kept(evidence) => (Some(true), Some(evidence), 1.0),
        Coverage::Lost(share) => (Some(false), None, share),
        Coverage::Unknown(share) => (None, None, share),
    };
    Signal {
        kind: fact.kind,
        line: fact.line,
        text: fact.text.clone(),
        kept,
        origin: fact.origin,
        last_line: fact.last_line,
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
        Event::User(text) | Event::Agent(text) | Event::AcceptedPlan(text) => {
            std::slice::from_ref(text)
        }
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
