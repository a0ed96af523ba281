//! Audit a coding agent's config, and change it only with a person's consent.
//!
//! A [`Gate`] audits, scans and plans without changing anything. A change is a [`Request`]; only an
//! [`Approver`]'s yes turns that into the [`Approval`] that [`Gate::apply`] consumes.
//!
//! ```
//! use optimizer_gate::{Env, Host, Target, audit_text};
//!
//! let target = Target::new(Host::OpenClaw, ".").with_config("openclaw.json");
//!
//! let report = audit_text(&target, "{ logging: { level: 'debug' } }", &Env::default())?;
//! assert!(report.results.iter().any(|result| result.check == "debug-left-on"));
//! # Ok::<(), optimizer_gate::Error>(())
//! ```
//!
//! Asking and applying need a Tokio runtime:
//!
//! ```
//! use optimizer_gate::{Answer, Approver, Env, Gate, Host, Profile, Question, Store, Target};
//!
//! struct Person;
//!
//! impl Approver for Person {
//!     async fn approve(&self, question: &Question) -> Answer {
//!         assert!(question.diff().contains("+{ logging: {} } // mine"));
//!         Answer::AllowOnce
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("openclaw.json"), "{ logging: { level: 'debug' } } // mine")?;
//! let target = Target::new(Host::OpenClaw, folder.path()).with_config("openclaw.json");
//! let gate = Gate::new(Store::new(folder.path().join("state")), Env::default());
//!
//! let plan = gate.plan(&target, Profile::Balanced)?;
//! let quieter = plan.proposals.iter().find(|proposal| proposal.check == "debug-left-on").unwrap();
//! let request = gate.prepare_apply(&plan.plan_id, Some(&[quieter.id.clone()]))?; // writes nothing
//! let approval = request.ask(&Person).await?;
//! assert!(gate.apply(approval).await?.envelope().ok);
//! # Ok(())
//! # }
//! ```

mod approval;
mod audit;
mod config;
mod diff;
mod document;
mod draft;
mod envelope;
mod error;
mod external;
mod external_program;
mod files;
mod gate;
mod outcome;
mod plan;
mod question;
mod redact;
mod report;
mod scan;
#[cfg(feature = "shell")]
pub mod shell;
mod target;
mod transaction;
mod watch;

pub use approval::{Answer, Approval, Approver, Request};
pub use aq_core;
pub use aq_core::os::{Env, Host, Store};
pub use audit::{CheckInfo, audit_text, catalogue, checks};
pub use diff::{FileDiff, KeyChange};
pub use document::{Document, DocumentError, Edit, Format, KeyPath};
pub use draft::Draft;
pub use envelope::{Envelope, Failure};
pub use error::{Error, ErrorKind};
pub use external::External;
pub use files::real_path;
pub use gate::Gate;
pub use outcome::{Applied, Outcome, Restored};
pub use plan::{Plan, Profile, Proposal};
pub use question::Question;
pub use report::{Finding, Report, Risk, Status, Summary};
pub use scan::{scan_paths, scan_text};
pub use target::Target;
pub use transaction::{Backup, Recovery, Verification};
pub use watch::{Noticed, Watch, WatchedPath};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
