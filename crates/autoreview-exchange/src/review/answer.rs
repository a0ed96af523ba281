//! The shapes that a model answers in. The schemas that it is sent are derived from these.

use aq_core::finding::{Category, CodeLocation, Priority};
use aq_core::lookup::Lookup;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::review::report::{Correctness, PriorStatus};

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct ReviewAnswer {
    pub pass_id: String,
    #[serde(deserialize_with = "any_case")]
    pub review_completion: Completion,
    /// Each is parsed by itself, so that a bad one does not take the others with it.
    #[schemars(with = "Vec<Claim>")]
    pub findings: Vec<Value>,
    #[serde(default)]
    #[schemars(with = "Vec<PriorAnswer>")]
    pub prior: Vec<Value>,
    #[serde(deserialize_with = "any_case")]
    pub overall_correctness: Correctness,
    #[serde(default)]
    pub overall_explanation: String,
    #[serde(default)]
    pub overall_confidence: f64,
    /// Read before the rest, by [`aq_core::lookup::asked_in`].
    #[serde(default, rename = "lookups")]
    #[schemars(with = "Vec<Lookup>")]
    _lookups: IgnoredAny,
    /// What the schema does not ask for.
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: serde_json::Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Completion {
    Complete,
    Incomplete,
}

/// A finding as a model states it.
#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct Claim {
    pub title: String,
    #[serde(default)]
    pub body: String,
    #[schemars(with = "Priority")]
    pub priority: String,
    #[serde(default)]
    pub confidence: f64,
    /// A category that aq does not know costs nobody the finding.
    #[serde(default)]
    #[schemars(with = "Category")]
    pub category: String,
    pub code_location: CodeLocation,
    pub excerpt: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PriorAnswer {
    pub id: String,
    #[serde(deserialize_with = "any_case")]
    pub status: PriorStatus,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct VerifyAnswer {
    pub verdicts: Vec<Verification>,
    #[serde(default, rename = "lookups")]
    #[schemars(with = "Vec<Lookup>")]
    _lookups: IgnoredAny,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct Verification {
    pub id: String,
    pub holds: bool,
    pub reason: String,
}

/// Providers may return an enum's value in another case.
fn any_case<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let word = String::deserialize(deserializer)?.trim().to_lowercase();
    serde_json::from_value(word.into()).map_err(serde::de::Error::custom)
}
