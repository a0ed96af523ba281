//! What `aq compact-audit` and the hosts' hooks share: finding sessions, and recording an audit.

mod homes;
mod record;
mod source;

pub(crate) use homes::sessions_of_all_hosts;
pub(crate) use record::{record, send_to_telegram};
pub(crate) use source::{Source, is_no_transcript};
