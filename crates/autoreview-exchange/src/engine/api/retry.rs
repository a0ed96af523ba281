//! Which failures are worth another try, by the rules of the providers' own SDKs.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;

/// The longest pause that a server can ask for.
pub(super) const MAX_PAUSE: Duration = Duration::from_secs(120);

/// When to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Retry {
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

pub(super) fn judge(status: u16, headers: &HeaderMap, pause_in_body: Option<Duration>) -> Retry {
    let may_pass = match header(headers, "x-should-retry") {
        Some("true") => true,
        Some("false") => false,
        _ => matches!(status, 408 | 409 | 429 | 500..),
    };
    if !may_pass {
        return Retry::Never;
    }
    pause_in(headers)
        .or(pause_in_body)
        .map_or(Retry::Soon, Retry::After)
}

fn pause_in(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(header(headers, "retry-after")?);
        Some(date.ok()?.duration_since(Timestamp::now()).as_secs_f64())
    };
    let seconds = number("retry-after-ms")
        .map(|millis| millis / 1000.0)
        .or_else(|| number("retry-after"))
        .or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}
