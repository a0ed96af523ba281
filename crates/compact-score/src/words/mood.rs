//! Tells an order that is carried out once from one that says how work is always done.
//!
//! English puts the verb of an order first, and that verb says much: "fix" starts a task, "prefer" starts a rule, and
//! "run" can start either. Other languages are told by [`Cue::Ask`] alone.

use super::cues::Cues;
use super::phrases::Cue;

/// What a sentence of the user's does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mood {
    /// Asks for something to be done once: "Fix the login."
    Task,
    /// Says how to work, perhaps only this time: "Use tabs."
    Manner,
    /// Says how to work from now on: "Run the tests before committing."
    Habit,
    Question,
    Statement,
}

/// What can come before the verb of an order, and does not show that it is one.
const FILLERS: [&str; 22] = [
    "ok", "okay", "alright", "yes", "yeah", "no", "now", "and", "also", "then", "so", "but",
    "just", "actually", "oh", "btw", "first", "next", "please", "pls", "great", "thanks",
];

/// Whatever follows one of these is an order, even if the sentence ends in a question mark.
const REQUESTS: [&str; 14] = [
    "can you",
    "could you",
    "would you",
    "will you",
    "i want you to",
    "i actually want you to",
    "i need you to",
    "i'd like you to",
    "how about you",
    "go ahead and",
    "let's",
    "lets",
    "we need to",
    "help me",
];

fn is_task_verb(word: &str) -> bool {
    matches!(
        word,
        "add"
            | "fix"
            | "create"
            | "implement"
            | "build"
            | "remove"
            | "delete"
            | "drop"
            | "rename"
            | "move"
            | "refactor"
            | "investigate"
            | "find"
            | "deploy"
            | "install"
            | "restart"
            | "reboot"
            | "migrate"
            | "copy"
            | "kill"
            | "revert"
            | "undo"
            | "show"
            | "give"
            | "look"
            | "open"
            | "close"
            | "debug"
            | "research"
            | "analyze"
            | "analyse"
            | "summarize"
            | "summarise"
            | "generate"
            | "translate"
            | "set"
            | "configure"
            | "change"
            | "modify"
            | "edit"
            | "replace"
            | "upgrade"
            | "enable"
            | "disable"
            | "start"
            | "continue"
            | "finish"
            | "plan"
            | "perform"
            | "rewrite"
            | "sync"
            | "send"
            | "download"
            | "try"
            | "help"
            | "do"
            | "get"
            | "list"
            | "search"
            | "draft"
            | "clean"
            | "convert"
            | "split"
            | "extract"
            | "publish"
            | "release"
            | "address"
            | "propose"
            | "define"
            | "apply"
            | "see"
            | "go"
            | "bump"
            | "improve"
            | "fetch"
            | "ship"
    )
}

/// A verb that starts a task as often as a rule.
fn is_routine_verb(word: &str) -> bool {
    matches!(
        word,
        "run"
            | "write"
            | "check"
            | "test"
            | "ask"
            | "update"
            | "read"
            | "commit"
            | "push"
            | "pull"
            | "merge"
            | "rebase"
            | "put"
            | "make"
            | "review"
            | "explain"
            | "tell"
            | "verify"
            | "ensure"
            | "lint"
            | "format"
            | "log"
            | "document"
            | "save"
            | "store"
            | "back"
            | "squash"
            | "include"
            | "wrap"
            | "confirm"
            | "respond"
            | "reply"
            | "answer"
    )
}

fn is_manner_verb(word: &str) -> bool {
    matches!(
        word,
        "use"
            | "prefer"
            | "keep"
            | "stick"
            | "follow"
            | "indent"
            | "name"
            | "prefix"
            | "sign"
            | "treat"
            | "assume"
            | "speak"
            | "be"
            | "pin"
            | "target"
            | "default"
            | "favor"
            | "favour"
            | "limit"
            | "skip"
            | "ignore"
    )
}

fn is_determiner(word: &str) -> bool {
    matches!(
        word,
        "a" | "an"
            | "the"
            | "this"
            | "that"
            | "these"
            | "those"
            | "it"
            | "them"
            | "my"
            | "our"
            | "me"
    )
}

/// Whether a sentence can start with `word` and a determiner, and be no order.
fn opens_statement(word: &str) -> bool {
    super::lexicon::is_stop_word(word)
        || word.ends_with("ed")
        || word.ends_with("ing")
        || word.ends_with("ly")
}

impl Mood {
    pub(crate) fn of(sentence: &str, cues: Cues) -> Self {
        let (rest, is_request) = without_opening(sentence);
        let is_question = sentence.ends_with(['?', '？']);
        if is_request || cues.has(Cue::Ask) {
            let is_manner = is_manner_verb(&first_word(rest).to_ascii_lowercase());
            return if is_manner { Self::Manner } else { Self::Task };
        }
        if is_question {
            return Self::Question;
        }
        let mut words = rest
            .split(' ')
            .map(|word| first_word(word).to_ascii_lowercase());
        let (verb, next) = (
            words.next().unwrap_or_default(),
            words.next().unwrap_or_default(),
        );
        // In "Test files go in tests/" and "Commit messages are in English", the first word is a noun.
        let third = words.next().unwrap_or_default();
        let is_finite = |word: &str| {
            matches!(
                word,
                "is" | "are" | "was" | "should" | "must" | "go" | "goes" | "live" | "stay"
            )
        };
        if is_finite(&next) || is_finite(&third) && !is_determiner(&next) {
            return if ends_with_order(rest) {
                Self::Task
            } else {
                Self::Statement
            };
        }
        let names_one_thing = is_determiner(&next) || next.is_empty();
        if is_manner_verb(&verb) {
            let is_general = cues.has(Cue::Everywhere) || names_occasion(rest);
            if is_general {
                Self::Habit
            } else {
                Self::Manner
            }
        } else if is_routine_verb(&verb) {
            match (names_occasion(rest), names_one_thing) {
                (true, _) => Self::Habit,
                (false, true) => Self::Task,
                (false, false) => Self::Manner,
            }
        } else if is_task_verb(&verb)
            || is_determiner(&next) && !verb.is_empty() && !opens_statement(&verb)
        {
            // "Build with make" and "Add an entry for every change" say how, if the agent takes them so.
            let says_how = matches!(next.as_str(), "with" | "from" | "through" | "things")
                || third == "as"
                || is_repeated(rest);
            if says_how { Self::Manner } else { Self::Task }
        } else if ends_with_order(rest) {
            Self::Task
        } else {
            Self::Statement
        }
    }

    pub(crate) fn is_order(self) -> bool {
        matches!(self, Self::Task | Self::Manner | Self::Habit)
    }
}

/// The sentence from its verb on, and whether a polite request came before that.
fn without_opening(sentence: &str) -> (&str, bool) {
    let mut rest = sentence;
    let mut is_request = false;
    loop {
        rest = rest.trim_start_matches([' ', ',', '.', '!', '-', '*']);
        let starts = |phrase: &&&str| starts_with_phrase(rest, phrase);
        if let Some(request) = REQUESTS.iter().find(starts) {
            is_request = true;
            rest = &rest[request.len()..];
        } else if let Some(filler) = FILLERS.iter().find(starts) {
            rest = &rest[filler.len()..];
        } else {
            return (rest, is_request);
        }
    }
}

fn starts_with_phrase(text: &str, phrase: &str) -> bool {
    text.split_at_checked(phrase.len())
        .is_some_and(|(start, rest)| {
            rest.starts_with([' ', ',', '.', '!']) && start.eq_ignore_ascii_case(phrase)
        })
}

fn first_word(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphabetic() && c != '\'');
    &text[..end.unwrap_or(text.len())]
}

/// "Everyone has left, so restart it."
fn ends_with_order(sentence: &str) -> bool {
    let last_clause = sentence
        .rsplit_once(", ")
        .map_or("", |(_, clause)| without_opening(clause).0);
    is_task_verb(first_word(last_clause))
}

/// Whether even a task's verb is meant for more than once. "When saving" is not enough: it also describes a bug.
fn is_repeated(text: &str) -> bool {
    names_occasion(text) && !text.contains(" when ") && !text.contains(" after ")
}

/// Whether it says on which recurring occasion: "before committing", "when you push", "for each change".
fn names_occasion(text: &str) -> bool {
    let words = text.split(' ').map(first_word);
    words.clone().zip(words.skip(1)).any(|pair| match pair {
        ("before" | "after" | "when", next) => {
            matches!(next, "you" | "any" | "commits") || next.ends_with("ing")
        }
        ("for" | "with" | "on" | "in", next) => matches!(next, "each" | "every" | "any"),
        _ => false,
    })
}

/// Whether a sentence starts with a word that stands for something in the one before.
pub(crate) fn points_back(sentence: &str) -> bool {
    let word = first_word(without_opening(sentence).0).to_ascii_lowercase();
    let word = word.split('\'').next().unwrap_or_default();
    matches!(
        word,
        "it" | "this"
            | "that"
            | "they"
            | "these"
            | "those"
            | "same"
            | "otherwise"
            | "both"
            | "which"
    )
}

/// Where the "no" of a rule such as "No emojis in commits" or "Plain CSS, no Tailwind" stands.
pub(super) fn bare_no(sentence: &str) -> Option<usize> {
    let starts_clause = |at: usize| {
        let before = sentence[..at].trim_end();
        before.is_empty()
            || before.ends_with([',', ':', '.'])
            || without_opening(&sentence[..at]).0.is_empty()
    };
    let at = sentence
        .match_indices(['n', 'N'])
        .map(|(at, _)| at)
        .find(|&at| {
            sentence[at + 1..].starts_with(['o', 'O'])
                && sentence[at + 2..].starts_with(' ')
                && starts_clause(at)
        })?;
    let rest = sentence[at + 3..].to_ascii_lowercase();
    let thing = first_word(&rest);
    let is_remark = matches!(
        thing,
        "problem"
            | "problems"
            | "worries"
            | "luck"
            | "change"
            | "error"
            | "errors"
            | "output"
            | "response"
            | "clue"
            | "longer"
            | "matter"
            | "difference"
            | "results"
            | "rush"
            | "hurry"
            | "wonder"
            | "issue"
            | "issues"
            | "effect"
            | "answer"
            | "sign"
            | "dice"
            | "joy"
            | "preference"
            | "reply"
            | "news"
            | "signal"
            | "sound"
            | "data"
            | "logs"
            | "access"
            | "connection"
            | "module"
            | "space"
            | "match"
            | "matches"
            | "big"
            | "not"
    );
    let is_one_word = !rest[thing.len()..].starts_with(['/', '-']);
    let is_verb = is_task_verb(thing)
        || is_manner_verb(thing)
        || is_routine_verb(thing) && thing != "merge" && thing != "commit";
    // "no use the other one" lacks only a comma.
    let is_correction = is_one_word && is_verb;
    let reports = rest.split(' ').map(first_word).any(|word| {
        matches!(
            word,
            "is" | "are"
                | "was"
                | "were"
                | "has"
                | "have"
                | "found"
                | "shows"
                | "appears"
                | "happened"
                | "left"
        )
    });
    let is_grammar =
        super::lexicon::is_stop_word(thing) && is_one_word && !matches!(thing, "other" | "any")
            || thing.contains('\'');
    let is_rule =
        !is_remark && !is_correction && !reports && !is_grammar && !sentence.ends_with('?');
    is_rule.then_some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_verb_tells_a_task_from_a_way_of_working() {
        for (sentence, mood) in [
            ("ok, now fix the crash when saving", Mood::Task),
            ("Could you optimise the query?", Mood::Task),
            ("Optimise the query.", Mood::Task),
            ("Run the tests.", Mood::Task),
            ("帮我重启服务器", Mood::Task),
            ("Write commit messages in English.", Mood::Manner),
            ("Use tabs.", Mood::Manner),
            ("Use pnpm in this repo.", Mood::Habit),
            ("Run the tests before committing.", Mood::Habit),
            ("Where is the config?", Mood::Question),
            ("Test files go in spec/.", Mood::Statement),
            ("Customers hate the popup.", Mood::Statement),
        ] {
            assert_eq!(Mood::of(sentence, Cues::of(sentence)), mood, "{sentence}");
        }
    }

    #[test]
    fn a_bare_no_forbids_a_thing_and_not_in_a_remark() {
        for rule in [
            "No emojis in commits.",
            "Plain CSS, no Tailwind",
            "and no `unwrap` please",
        ] {
            assert!(bare_no(rule).is_some(), "{rule}");
        }
        for remark in [
            "No, the other one",
            "no idea",
            "No errors now",
            "no use the blue one",
            "No rows were found",
            "a casino table",
        ] {
            assert_eq!(bare_no(remark), None, "{remark}");
        }
    }
}
