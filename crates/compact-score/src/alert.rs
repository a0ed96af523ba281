//! The message that tells a person about a bad compaction.

use aq_core::text::{clip, count, one_line};

use crate::audit::{Audit, Status};

/// With these bounds an alert fits Telegram's 4,096 UTF-16 units, even if every character takes two.
const MAX_LOSSES: usize = 8;
const MAX_LINE_CHARS: usize = 200;

impl Audit {
    /// The result in a few words, such as `score 54, lost 7 of 31 signals`.
    pub fn headline(&self) -> String {
        let Some(score) = self.score else {
            return match self.status {
                Status::NoHistory => {
                    "not checked: there is no conversation before the summary".into()
                }
                _ => "not checked: the summary cannot be read".into(),
            };
        };
        let lost = self
            .signals
            .iter()
            .filter(|signal| signal.is_lost())
            .count();
        let unjudged = self.unjudged();
        let judged = count(self.signals.len() - unjudged, "signal");
        let rest = if unjudged > 0 {
            format!(" ({unjudged} more not checked)")
        } else {
            String::new()
        };
        format!("score {score}, lost {lost} of {judged}{rest}")
    }

    /// Plain text for a chat message: the score and the worst losses. `session` is a name that the reader knows.
    pub fn alert(&self, session: &str, min_score: u8) -> String {
        let line = |text: &str| clip(&one_line(text), MAX_LINE_CHARS).into_owned();
        let mut alert = format!(
            "A compaction lost context: {} (minimum {min_score})\n",
            self.headline()
        );
        alert += &format!(
            "Session {}, compaction {}\n",
            line(&aq_core::secrets::mask(session)),
            self.index
        );
        let lost = self.lost();
        for signal in lost.iter().take(MAX_LOSSES) {
            alert += &format!(
                "\n• {}, line {}: {}",
                signal.kind.label(),
                signal.line,
                line(&signal.text)
            );
        }
        if lost.len() > MAX_LOSSES {
            alert += &format!("\n… and {} more", lost.len() - MAX_LOSSES);
        }
        alert
    }
}
