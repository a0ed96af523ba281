//! What `aq compact-audit`, the agent tool and the hosts' hooks share: finding sessions, recording an audit, and
//! carrying a note from one hook to the next.

mod caller;
mod homes;
mod record;
pub(crate) mod render;
mod selection;
mod source;
mod watch;

pub(crate) use caller::{MAX_SESSIONS_TRIED, calling_session};
pub(crate) use homes::sessions_of_all_hosts;
pub(crate) use record::{record, send_to_telegram};
pub(crate) use selection::{HOOK_TIMEOUT, select};
pub(crate) use source::{Source, is_no_transcript};
pub(crate) use watch::{AuditMessage, CompactionWatch};
