//! A plan on disk.
//!
//! A stored plan holds no edit, only a digest of each. Applying one audits the same bytes again, and takes the
//! fixes that have those digests. So a plan needs no secret, and a forged one can add no edit.

use std::time::Duration;

use aq_core::os::{Store, StoreError, Versioned};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Profile;
use crate::audit::Problem;
use crate::error::Error;
use crate::target::Target;

const KEEP: usize = 100;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The plan's id is the digest of this.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredPlan {
    pub target: Target,
    pub profile: Profile,
    pub config_hash: String,
    /// The id of each change, and a digest of its edits.
    pub changes: Vec<(String, String)>,
    pub proposals: Value,
}

impl Versioned for StoredPlan {
    const VERSION: u32 = 1;
}

impl StoredPlan {
    pub(super) fn id(&self) -> String {
        aq_core::short_digest([serde_json::to_vec(self).unwrap_or_default()])
    }

    pub(super) fn save(&self, store: &Store) -> Result<(), Error> {
        store.save(&self.id(), self)?;
        Ok(store.prune(KEEP, MAX_AGE)?)
    }

    pub(super) fn load(store: &Store, plan_id: &str) -> Result<Self, Error> {
        let plan_id = plan_id.to_owned();
        match store.load::<Self>(&plan_id) {
            Ok(Some(plan)) if plan.id() == plan_id => Ok(plan),
            Ok(Some(_)) => Err(Error::PlanAltered { plan_id }),
            Ok(None) | Err(StoreError::Name(_)) => Err(Error::PlanNotFound { plan_id }),
            Err(source) => Err(Error::PlanUnreadable { plan_id, source }),
        }
    }
}

pub(super) fn digest_of(fix: &Problem) -> String {
    let parts = (fix.finding.check, &fix.config, &fix.edits, &fix.mode);
    aq_core::digest([serde_json::to_vec(&parts).unwrap_or_default()])
}
