//! What a sentence shows by itself, whatever else was said in the session.

use std::sync::Arc;

use aq_core::secrets::Masker;

use super::values::{self, ValueKind};
use super::{MAX_TEXT_CHARS, Voice};
use crate::words::{self, Cues, Language, Mood};

/// The part of a fact that needs no vocabulary, and so can be worked out on any thread.
pub(super) struct Wording {
    pub voice: Voice,
    pub text: Arc<str>,
    pub cues: Cues,
    pub mood: Mood,
    /// `None` if nothing in the text shows it.
    pub language: Option<Language>,
    pub values: Vec<(ValueKind, String)>,
}

impl Wording {
    /// The wording of the start of `text`, which is [clean].
    pub(super) fn of(voice: Voice, text: &str) -> Self {
        Self::of_sentence(voice, text, "", Cues::default())
    }

    /// Like [`of`](Self::of), for a `text` that was made from a `sentence` with these `cues`. Mostly the two are the
    /// same, and then the cues are not looked for again.
    pub(super) fn of_sentence(voice: Voice, text: &str, sentence: &str, cues: Cues) -> Self {
        let text = words::pieces(text, MAX_TEXT_CHARS)
            .next()
            .unwrap_or_default();
        let cues = match voice {
            _ if text == sentence => cues,
            Voice::User => Cues::of_user(text),
            Voice::Agent | Voice::Tool => Cues::of(text),
        };
        let mood = match voice {
            Voice::User => Mood::of(text, cues),
            Voice::Agent | Voice::Tool => Mood::Statement,
        };
        let values = values::find(text).into_iter();
        Self {
            voice,
            text: text.into(),
            cues,
            mood,
            language: Language::of(text),
            values: values.map(|(kind, value)| (kind, value.into())).collect(),
        }
    }
}

/// `text` as it is shown. It is masked first, so that no cut can split a secret.
pub(super) fn clean(masker: &Masker, text: &str) -> String {
    words::plain(&masker.mask(text))
}
