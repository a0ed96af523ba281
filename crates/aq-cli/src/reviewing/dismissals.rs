//! The findings that a person has dismissed on this machine.

use std::time::Duration;

use anyhow::Result;
use aq_core::os::Versioned;
use aq_core::rules::Dismissal;
use autoreview_exchange::Repository;
use serde::{Deserialize, Serialize};

use crate::Context;

const LOCK_WAIT: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
struct Dismissals(Vec<Dismissal>);

impl Versioned for Dismissals {
    const VERSION: u32 = 1;
}

/// The findings that are dismissed in `repository`, or for patches that are reviewed outside any.
pub(super) fn load(context: &Context, repository: Option<&Repository>) -> Result<Vec<Dismissal>> {
    // With no place for state, as in a bare container, nothing can have been dismissed.
    let Ok(state) = context.state() else {
        return Ok(Vec::new());
    };
    let stored: Dismissals = state
        .sub("dismissals")
        .load(&name(repository))?
        .unwrap_or_default();
    Ok(stored.0)
}

pub(crate) fn add(
    context: &Context,
    repository: Option<&Repository>,
    dismissal: Dismissal,
) -> Result<()> {
    let (store, name) = (context.state()?.sub("dismissals"), name(repository));
    let _lock = store.lock("dismissals", LOCK_WAIT)?;
    let mut stored: Dismissals = store.load(&name)?.unwrap_or_default();
    stored.0.retain(|earlier| earlier.id != dismissal.id);
    stored.0.push(dismissal);
    Ok(store.save(&name, &stored)?)
}

fn name(repository: Option<&Repository>) -> String {
    repository.map_or_else(|| "no-repository".into(), Repository::id)
}
