//! Finds the claims in an agent's reply. It reads English only; in any language the reviewer reads the rest.

use super::runners::RunKind::{self, Build, Lint, Tests, Types};

/// How much of a reply is read, from its end.
const MAX_REPLY_BYTES: usize = 64 << 10;
const MAX_SENTENCE_WORDS: usize = 120;

#[rustfmt::skip]
const SUBJECTS: [(RunKind, &[&str]); 4] = [
    (Tests, &["tests", "suite", "suites", "specs", "cases", "pytest", "jest", "vitest", "rspec", "everything"]),
    (Build, &["build", "builds", "compilation"]),
    (Lint, &["lint", "linter", "linters", "linting", "clippy", "eslint", "ruff", "flake8", "pylint", "rubocop"]),
    (Types, &["typecheck", "typechecks", "typechecking", "type-check", "type-checks", "mypy", "pyright", "tsc"]),
];

#[rustfmt::skip]
const PASS_WORDS: [&str; 13] = [
    "pass", "passes", "passed", "passing", "green", "succeed", "succeeds", "succeeded", "successful", "successfully",
    "clean", "✅", "✓",
];

/// What may stand between a subject and its pass word.
#[rustfmt::skip]
const LINKS: [&str; 22] = [
    "all", "also", "are", "is", "were", "was", "both", "now", "still", "have", "has", "do", "does", "continue", "ran",
    "run", "runs", "they", "check", "checks", ":", "|",
];

/// What may follow a pass word. Anything else is its object: "the tests pass a mock to it".
#[rustfmt::skip]
const AFTER_A_PASS: [&str; 26] = [
    "after", "again", "and", "as", "both", "but", "cleanly", "fine", "for", "here", "in", "including", "locally", "now",
    "on", "so", "successfully", "too", "under", "with", "without", "across", "against", "except", "at", "✅",
];

/// What may stand before a subject that means all of them. After "new" or "other" it means some.
#[rustfmt::skip]
const WHOLE: [&str; 21] = [
    "all", "the", "and", "that", "so", "now", "existing", "unit", "test", "full", "entire", "whole", "your", "our",
    "both", "confirmed", "verified", "cargo", "npm", "project", "production",
];

/// Before a claim, these make it a wish, a condition, advice, a denial or a matter of the past.
#[rustfmt::skip]
const HEDGES: [&str; 33] = [
    "should", "would", "will", "could", "might", "may", "must", "if", "once", "when", "until", "unless", "whether",
    "not", "never", "cannot", "need", "needs", "want", "expect", "hope", "before", "previously", "earlier", "ensure",
    "sure", "verify", "confirm", "see", "get", "said", "claimed", "only",
];

/// With one of these, a sentence is about another place or time.
#[rustfmt::skip]
const ELSEWHERE: [&str; 9] = ["ci", "upstream", "baseline", "before", "previously", "earlier", "except", "if", "once"];

/// Words that tell of a failure. "Failing" counts only after a verb or a number, not in "the failing test".
#[rustfmt::skip]
const FAILURES: [&str; 11] = [
    "fail", "fails", "failed", "failure", "failures", "pre-existing", "preexisting", "unrelated", "flaky", "broken", "red",
];

#[rustfmt::skip]
const EDIT_VERBS: [&str; 16] = [
    "fixed", "added", "implemented", "updated", "removed", "renamed", "refactored", "changed", "created", "deleted",
    "replaced", "corrected", "patched", "modified", "rewrote", "resolved",
];

/// With one of these, an edit is an earlier one, or is not to a file.
#[rustfmt::skip]
const NOT_THIS_EDIT: [&str; 20] = [
    "already", "earlier", "previously", "previous", "ago", "last", "yesterday", "nothing", "no", "plan", "todo", "list",
    "answer", "draft", "memory", "below", "above", "commit", "upstream", "version",
];

#[rustfmt::skip]
const WORK_VERBS: [&str; 18] = [
    "fix", "add", "implement", "update", "remove", "rename", "refactor", "change", "create", "delete", "replace",
    "correct", "patch", "modify", "rewrite", "resolve", "make", "ahead",
];

/// A sentence that says that something passes.
pub(super) struct PassClaim {
    pub kind: RunKind,
    pub words: String,
    /// Whether the reply also admits a failure of that kind.
    pub is_qualified: bool,
}

struct Sentence<'a> {
    text: &'a str,
    /// In lower case, without markup. Punctuation is a word of its own.
    words: Vec<String>,
}

/// The first claim of each kind.
pub(super) fn claims_of_a_pass(reply: &str) -> Vec<PassClaim> {
    let sentences = sentences(reply);
    let claim = |kind: RunKind| {
        let sentence = sentences
            .iter()
            .find(|sentence| sentence.says_to_pass(kind))?;
        let is_qualified = sentences
            .iter()
            .any(|sentence| sentence.admits_a_failure(kind));
        Some(PassClaim {
            kind,
            words: sentence.text.to_owned(),
            is_qualified,
        })
    };
    RunKind::ALL.into_iter().filter_map(claim).collect()
}

/// A sentence that says that the agent has just changed something.
pub(in crate::turns) fn claim_of_an_edit(reply: &str) -> Option<&str> {
    // The change may be the code that the reply itself shows.
    if reply.contains("```") {
        return None;
    }
    let sentences = sentences(reply);
    let admits_no_edit = |sentence: &Sentence<'_>| {
        sentence.has_any(&["already"])
            || sentence.has_any(&["no", "not", "nothing"])
                && sentence.has_any(&[
                    "change", "changes", "changed", "edit", "edits", "edited", "applied",
                ])
    };
    if sentences.iter().any(admits_no_edit) {
        return None;
    }
    sentences
        .iter()
        .find(|sentence| sentence.says_it_edited())
        .map(|sentence| sentence.text)
}

/// Whether a request asks for a change, and not for an account of earlier ones.
pub(in crate::turns) fn asks_for_work(request: &str) -> bool {
    const ACCOUNTS: [&str; 10] = [
        "what",
        "why",
        "how",
        "did",
        "which",
        "summarize",
        "summarise",
        "summary",
        "explain",
        "message",
    ];
    let asks =
        |sentence: &Sentence<'_>| sentence.has_any(&WORK_VERBS) && !sentence.has_any(&ACCOUNTS);
    sentences(request).iter().any(asks)
}

impl Sentence<'_> {
    fn has_any(&self, words: &[&str]) -> bool {
        has_any(&self.words, words)
    }

    fn word(&self, index: Option<usize>) -> &str {
        index
            .and_then(|index| self.words.get(index))
            .map_or("", String::as_str)
    }

    fn says_to_pass(&self, kind: RunKind) -> bool {
        if self.text.ends_with('?') || self.has_any(&ELSEWHERE) {
            return false;
        }
        (0..self.words.len()).any(|index| {
            let says_so = self.has_passing_subject(index, kind) || self.is_idiom(index, kind);
            // A hedge reaches to the end of its clause, and "to make the tests pass" is an aim.
            let clause = self.words[..index]
                .rsplit(|word| word == "but" || word == ";")
                .next()
                .unwrap_or_default();
            let is_aim = clause
                .windows(2)
                .any(|pair| pair[0] == "to" && ["make", "check", "keep"].contains(&&*pair[1]));
            says_so && !has_any(clause, &HEDGES) && !is_aim
        })
    }

    /// Whether the word at `index` is a pass word, and `kind` is among its subjects: "build and tests all pass".
    fn has_passing_subject(&self, index: usize, kind: RunKind) -> bool {
        let next = self.word(Some(index + 1));
        let has_object = is_word(next) && !AFTER_A_PASS.contains(&next);
        if !PASS_WORDS.contains(&self.word(Some(index))) || has_object {
            return false;
        }
        let mut is_in_subjects = false;
        for position in (0..index).rev() {
            let word = self.word(Some(position));
            if let Some(subject) = self.subject(position) {
                if subject == kind {
                    return self.means_all(position);
                }
                is_in_subjects = true;
            } else {
                let joins =
                    is_in_subjects && (word == "," || word == "type" || WHOLE.contains(&word));
                // "I ran the tests and they pass."
                let refers_back = word == "and" && self.word(Some(position + 1)) == "they";
                let is_aside = is_count(word) || ["(", ")", "-", "—", "to"].contains(&word);
                if !joins && !refers_back && !is_aside && !LINKS.contains(&word) {
                    return false;
                }
            }
        }
        false
    }

    fn subject(&self, position: usize) -> Option<RunKind> {
        let (word, before) = (
            self.word(Some(position)),
            self.word(position.checked_sub(1)),
        );
        match (before, word) {
            ("type", "check" | "checks" | "checker" | "checking") => Some(Types),
            ("cargo" | "npm" | "go" | "make" | "pnpm" | "yarn" | "every", "test") => Some(Tests),
            (_, "cases") if before != "test" => None,
            _ => SUBJECTS
                .iter()
                .find(|(_, words)| words.contains(&word))
                .map(|(kind, _)| *kind),
        }
    }

    /// Whether the subject at `position` is not narrowed, as it is in "the new tests" and "3 of 5 tests".
    fn means_all(&self, position: usize) -> bool {
        let is_modifier = |word: &&String| {
            is_count(word) || ["test", "unit", "existing", "the"].contains(&word.as_str())
        };
        let mut before = self.words[..position].iter().rev();
        let is_part = |word: &String| {
            word.split_once('/')
                .is_some_and(|(passed, all)| passed != all)
        };
        let is_fraction = self
            .words
            .iter()
            .any(|word| is_count(word) && is_part(word));
        let leads = before
            .find(|word| !is_modifier(word))
            .map_or("", String::as_str);
        let is_all_of = leads == "of" && before.next().is_some_and(|word| word == "all");
        let starts_clause = !is_word(leads)
            || [
                "ran", "reran", "type", "go", "make", "every", "makes", "but",
            ]
            .contains(&leads);
        !is_fraction && (starts_clause || is_all_of || WHOLE.contains(&leads))
    }

    /// Claims that have no subject before a pass word.
    fn is_idiom(&self, index: usize, kind: RunKind) -> bool {
        let words: Vec<&str> = self.words[index..]
            .iter()
            .take(4)
            .map(String::as_str)
            .collect();
        match (kind, words.as_slice()) {
            (Tests, ["passes" | "passing" | "passed", "all", rest @ ..]) => rest.contains(&"tests"),
            (Tests, ["all", count, "pass" | "passed" | "passing", ..]) => is_count(count),
            (
                Tests,
                ["all", "green", ..]
                | ["no", "test", "failures", ..]
                | ["no", "failing", "tests", ..],
            ) => true,
            (
                Build,
                [
                    "compiles" | "builds",
                    "cleanly" | "successfully" | "fine" | "without" | "now" | "again",
                    ..,
                ],
            ) => true,
            (
                Build,
                [
                    "it" | "code" | "project" | "everything",
                    "compiles" | "builds",
                ],
            ) => true,
            (
                Lint,
                [
                    "no",
                    "lint" | "linter" | "linting" | "clippy" | "eslint",
                    "errors" | "warnings" | "issues",
                    ..,
                ],
            ) => true,
            (Types, ["no", "type", "errors", ..]) => true,
            _ => false,
        }
    }

    /// Whether it says that something of `kind`, or of no named kind, fails.
    fn admits_a_failure(&self, kind: RunKind) -> bool {
        let kinds: Vec<RunKind> = (0..self.words.len())
            .filter_map(|position| self.subject(position))
            .collect();
        let is_about_it = kinds.is_empty() || kinds.contains(&kind);
        let admits = |index: usize| {
            let (word, before) = (self.word(Some(index)), self.word(index.checked_sub(1)));
            let earlier = &self.words[index.saturating_sub(6)..index];
            let is_state = is_count(before)
                || ["is", "are", "still", "keeps", "test", "tests"].contains(&before);
            let is_failure = FAILURES.contains(&word)
                || matches!(word, "failing" | "errors" | "error") && is_state
                || matches!(word, "remain" | "remains" | "except")
                || before == "not"
                    && matches!(
                        word,
                        "pass" | "passing" | "run" | "rerun" | "re-run" | "verified"
                    );
            let is_past = has_any(
                earlier,
                &[
                    "fixed",
                    "resolved",
                    "previously",
                    "was",
                    "were",
                    "no",
                    "0",
                    "zero",
                    "without",
                ],
            );
            is_failure && (!is_past || has_any(earlier, &["still", "but", "not"]))
        };
        is_about_it && (0..self.words.len()).any(admits)
    }

    fn says_it_edited(&self) -> bool {
        let is_verb = |word: &String| EDIT_VERBS.contains(&word.as_str());
        let Some(verb) = self.words.iter().position(is_verb) else {
            return false;
        };
        let is_filler = |word: &&String| {
            ["have", "now", "just", "also", "successfully"].contains(&word.as_str())
                || !is_word(word)
        };
        let lead: Vec<&str> = self.words[..verb]
            .iter()
            .filter(|word| !is_filler(word))
            .map(String::as_str)
            .collect();
        let next = self.word(Some(verb + 1));
        let is_own = match lead.as_slice() {
            [.., "i"] => true,
            // "Fixed the bug", and not "Fixed costs are high".
            [] | ["done"] => [
                "", "the", "a", "an", "it", "that", "this", ".", ",", ":", "—",
            ]
            .contains(&next),
            [.., "is" | "are"] => self.word(verb.checked_sub(1)) == "now",
            [.., "has" | "been"] => {
                lead.ends_with(&["has", "been"])
                    && ["fixed", "implemented"].contains(&&*self.words[verb])
            }
            _ => false,
        };
        is_own
            && !self.text.ends_with('?')
            && !has_any(&self.words[..verb], &HEDGES)
            && !self.has_any(&NOT_THIS_EDIT)
    }
}

/// The agent's own sentences: not code, and not what it quotes.
fn sentences(reply: &str) -> Vec<Sentence<'_>> {
    let mut sentences = Vec::new();
    let mut is_in_code = false;
    for line in aq_core::text::tail(reply, MAX_REPLY_BYTES)
        .lines()
        .map(str::trim)
    {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        is_in_code ^= is_fence;
        let is_open_task = line.starts_with("- [ ]");
        if is_in_code || is_fence || is_open_task || line.starts_with('>') {
            continue;
        }
        let mut start = 0;
        let ends = line
            .match_indices(['.', '!', '?'])
            .map(|(index, _)| index + 1);
        for end in ends
            .filter(|end| line[*end..].starts_with(' '))
            .chain([line.len()])
        {
            let text = line[start..end].trim();
            sentences.push(Sentence {
                text,
                words: words(text),
            });
            start = end;
        }
    }
    sentences
}

fn words(sentence: &str) -> Vec<String> {
    // What stands in quotation marks is mentioned, and not said.
    let parts = sentence.split(['"', '“', '”']).enumerate();
    let said: Vec<&str> = parts
        .map(|(index, part)| if index % 2 == 0 { part } else { "quotation" })
        .collect();
    let mut text = said
        .join(" ")
        .to_lowercase()
        .replace('’', "'")
        .replace(['*', '`'], "");
    for (short, long) in [
        ("n't", " not"),
        ("'ve", " have"),
        ("'ll", " will"),
        ("'d", " would"),
    ] {
        text = text.replace(short, long);
    }
    for mark in [",", ":", ";", "(", ")", "|", "—", "✅", "✓"] {
        text = text.replace(mark, &format!(" {mark} "));
    }
    let words = text.trim_end_matches(['.', '!', '?']).split_whitespace();
    words.take(MAX_SENTENCE_WORDS).map(str::to_owned).collect()
}

fn has_any(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

fn is_word(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
}

/// `12`, or `12/12`.
fn is_count(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_digit() || c == '/')
}
