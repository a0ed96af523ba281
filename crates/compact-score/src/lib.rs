//! Finds what a context compaction lost, and writes the note that gives it back.
//!
//! A [`Transcript`] is one session of OpenClaw, pi, Claude Code or Codex, or one that you build in memory. An
//! [`Auditor`] judges its summaries, with no model and no network. Each [`Audit`] has a score, the [`Signal`]s that
//! were kept and lost, and a repair note for the agent's next prompt. A [`Search`] recalls whatever the note leaves out.
//!
//! Reading and auditing each use up to two more threads while they run. No result depends on their timing.
//!
//! ```
//! use compact_score::{Auditor, Transcript};
//!
//! // Or `Transcript::read(file)?`, and then `Auditor::compactions` for the summaries that the host stored.
//! let mut transcript = Transcript::default();
//! transcript.push_user("Move the billing service to Postgres. Never touch the legacy schema.");
//! transcript.push_agent("Billing now uses Postgres at 10.0.0.1.");
//!
//! let audit = Auditor::new(&transcript).summary("The billing service was moved to Postgres at 10.0.0.12.");
//!
//! assert!(audit.is_below(70));
//! assert_eq!(&*audit.lost()[0].text, "Never touch the legacy schema.");
//! assert!(audit.repair_note().is_some_and(|note| note.contains("10.0.0.1.")));
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` | `SessionStore`, which reads OpenClaw's database |
//! | `model` | `Audit::note_with_model`, which lets a model pick the note's quotations |
//! | `daily` | `daily::append`, which writes a report to a workspace's notes |
//! | `telegram` | `telegram::Bot`, which sends an alert |

mod alert;
mod audit;
mod auditor;
mod coverage;
#[cfg(feature = "daily")]
pub mod daily;
mod note;
mod recall;
mod score;
#[cfg(feature = "model")]
mod select;
mod signal;
#[cfg(feature = "telegram")]
pub mod telegram;
mod threads;
mod transcript;
mod words;

#[cfg(feature = "model")]
pub use aq_core::model;
pub use aq_core::secrets::Masker;
pub use audit::{Audit, Status};
pub use auditor::Auditor;
pub use jiff::Timestamp;
pub use note::{MAX_NOTE_CHARS, Note};
pub use recall::{MAX_RECALL_CHARS, Passage, QueryError, Recall, Search, Speaker};
#[cfg(feature = "model")]
pub use select::{SELECT_PROMPT_BYTES, SelectError};
pub use signal::{Kind, Signal, Voice};
pub use transcript::{Format, OtherContent, ReadError, Transcript};
#[cfg(feature = "sqlite")]
pub use transcript::{SessionStore, StoredSession};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
