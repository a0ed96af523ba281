//! Keeps answers, so that a rerun pays only for what it lacks.

use std::time::Duration;

use aq_core::model::Request;
use aq_core::os::{Store, StoreError, Versioned};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const KEEP: usize = 2000;
const MAX_AGE: Duration = Duration::from_secs(14 * 24 * 3600);

/// Masked answers by the digest of all that produced them: the engine, the model and the whole request.
///
/// A cached answer is validated like a fresh one.
#[derive(Clone, Debug)]
pub struct Cache {
    store: Store,
    engine: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub answer: Value,
    pub model: Option<String>,
}

impl Versioned for Entry {
    const VERSION: u32 = 1;
}

impl Cache {
    /// A cache in `store`. `engine` must differ wherever the same request could reach another model.
    pub fn new(store: Store, engine: impl Into<String>) -> Self {
        Self {
            store,
            engine: engine.into(),
        }
    }

    /// An entry that cannot be read is a miss: the call can always be made again.
    pub(crate) fn get(&self, request: &Request) -> Option<Entry> {
        self.store.load(&self.key(request)).ok()?
    }

    pub(crate) fn put(&self, request: &Request, entry: &Entry) -> Result<(), StoreError> {
        self.store.save(&self.key(request), entry)?;
        self.store.prune(KEEP, MAX_AGE)
    }

    fn key(&self, request: &Request) -> String {
        let Request {
            schema_name,
            schema,
            system,
            prompt,
            model,
            thinking,
        } = request;
        aq_core::digest([
            &self.engine,
            schema_name,
            &schema.to_string(),
            system,
            prompt,
            &format!("{model:?} {thinking:?}"),
        ])
    }
}
