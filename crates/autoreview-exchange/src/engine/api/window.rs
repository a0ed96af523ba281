//! Tells from a token count that a prompt may have filled the server's context window.
//!
//! A prompt that lost only a little has a likely count. What gives it away is that the count stays the same when
//! the prompt gets longer. Finding that out costs a second call, so it is done only where there is a sign.

use aq_core::model::{Request, fewest_tokens};

use super::marks::Echo;
use crate::engine::instructions;

/// How far a cut prompt's count can lie above the window's size, for the tokens that Ollama always keeps.
pub(super) const SLACK: u64 = 3;

/// A smaller round count is more likely a number that a scripted server makes up.
const SMALLEST_ROUND_WINDOW: u64 = 3000;

/// Whether a server that says it `read` so many tokens may have cut `request`.
pub(super) fn may_be_full(request: &Request, read: u64, echo: Echo) -> bool {
    let system = instructions(request);
    // This is what a gateway without a tokenizer counts. Real tokenizers mostly count more.
    let estimate = (system.chars().count() + request.prompt.chars().count()) as u64 / 4;
    if read.abs_diff(estimate) <= SLACK {
        return false;
    }
    let mut sizes = read.saturating_sub(SLACK)..=read.saturating_add(1);
    let is_usual_window = |size: u64| size >= 1024 && size.is_power_of_two();
    let is_round_window = |size: u64| {
        size >= SMALLEST_ROUND_WINDOW && (size.is_multiple_of(500) || size.is_multiple_of(512))
    };
    // Only a real model repeats the marks, and its count is then a real one too.
    let is_too_few =
        echo == Echo::Repeated && read < fewest_tokens(&system) + fewest_tokens(&request.prompt);
    let is_short = read < estimate - estimate / 20;
    is_too_few || sizes.any(|size| is_usual_window(size) || is_short && is_round_window(size))
}

/// `request` with a few more tokens at its end.
pub(super) fn padded(request: &Request) -> Request {
    Request {
        prompt: format!("{}\n\n{}", request.prompt, ". ".repeat(32)),
        ..request.clone()
    }
}
