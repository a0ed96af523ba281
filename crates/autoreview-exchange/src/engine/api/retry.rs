//! Which failures are worth another try, by the rules of the providers' own SDKs.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// The longest pause that a server can ask for.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(120);

/// When to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Again {
    Never,
    Soon,
    After(Duration),
}

/// One pause for each retry. They vary, so that parallel passes do not return together.
pub(super) fn pauses() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(500))
        .with_max_times(2)
        .with_jitter()
        .build()
}

pub(super) fn judge(status: StatusCode, headers: &HeaderMap, error: &Value) -> Again {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let may_pass = match header("x-should-retry") {
        Some("true") => true,
        Some("false") => false,
        _ => matches!(status.as_u16(), 408 | 409 | 429 | 500..),
    };
    if !may_pass || is_out_of_credit(error) {
        return Again::Never;
    }
    let number = |name| header(name)?.parse::<f64>().ok();
    let date = || {
        DateTimeParser::new()
            .parse_timestamp(header("retry-after")?)
            .ok()
    };
    let seconds = number("retry-after-ms")
        .map(|millis| millis / 1000.0)
        .or_else(|| number("retry-after"));
    let seconds =
        seconds.or_else(|| date().map(|date| date.duration_since(Timestamp::now()).as_secs_f64()));
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .map_or(Again::Soon, Again::After)
}

/// Both providers answer 429 for a spent budget too, which no pause cures.
pub(super) fn is_out_of_credit(error: &Value) -> bool {
    let codes = [
        &error["type"],
        &error["code"],
        &error["details"]["error_code"],
    ];
    codes.into_iter().filter_map(Value::as_str).any(|code| {
        code.ends_with("_spend_limit_exceeded")
            || matches!(
                code,
                "insufficient_quota"
                    | "credit_balance_exhausted"
                    | "organization_usage_limit_exceeded"
                    | "enforced_spend_limit_reached"
            )
    })
}
