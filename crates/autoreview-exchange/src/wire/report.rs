//! Holds a guest's report against what the host saw.

use aq_core::model::ModelError;
use serde_json::Value;

use super::{Error, Host};
use crate::engine::quote;
use crate::review::{Failure, Passes, Report, Status};

impl Host<'_> {
    /// The report of an exchange that ended in `result`, with the host's own count of what it cost.
    ///
    /// Only the guest can see the repository, so its account of the change has to be believed. A pass that
    /// the host's own calls do not bear out is not.
    pub fn report(&self, result: Result<Value, Error>) -> Report {
        let call_log = self.call_log();
        let report = result
            .map_err(|error| error.to_string())
            .and_then(|data| accept(data, call_log.reviews));
        let mut report = Report {
            usage: call_log.usage,
            model: call_log.model.clone(),
            engine: None,
            isolation: None,
            fix_loop: None,
            ..report.unwrap_or_else(Report::error)
        };
        // The sandbox was told of these as they are, and reports them itself.
        let is_withheld = |error: &&ModelError| {
            !matches!(
                error,
                ModelError::Timeout(_) | ModelError::Truncated(_) | ModelError::Refused(..)
            )
        };
        if let Some(error) = call_log.first_error.as_ref().filter(is_withheld) {
            report.problems.push(error.to_string());
            if let ModelError::Exited { code, .. } = error {
                report.failure = Some(Failure::EngineFailed { exit_code: *code });
            }
            if report.review_status.exit_code() == 0 {
                (report.review_status, report.overall_correctness) = (Status::Incomplete, None);
            }
        }
        report
    }
}

fn accept(data: Value, reviews: usize) -> Result<Report, String> {
    let report = serde_json::from_value::<Report>(data).map_err(|error| quote(&error.to_string()));
    let report = report
        .and_then(|report| match report.schema_version {
            1 => Ok(report),
            version => Err(format!("it is of version {version}")),
        })
        .map_err(|why| {
            format!(
                "the sandbox's report cannot be read ({why}); install the same aq on both sides"
            )
        })?;
    let Passes {
        planned, answered, ..
    } = report.passes;
    let is_clear = report.findings.is_empty() && report.problems.is_empty();
    let is_borne_out = match report.review_status {
        Status::ScopedClean | Status::Filtered => {
            is_clear && planned == answered && (1..=reviews).contains(&answered)
        }
        Status::NothingToReview => is_clear && planned == 0,
        Status::ChecksOnly => false,
        _ => true,
    };
    if !is_borne_out {
        return Err(format!(
            "the sandbox reports `{}`, which its {reviews} answered calls and its findings do not bear out; \
             check which aq it runs",
            report.review_status
        ));
    }
    report.within_limit().map_err(|error| error.to_string())
}
