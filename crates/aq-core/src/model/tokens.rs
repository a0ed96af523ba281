//! Notices that a server read only a part of a prompt.
//!
//! Ollama and LM Studio drop what does not fit the context window, and answer as if nothing had happened. One
//! sign is the number of tokens that they say they read. aq has no tokenizer for the model, so it compares that
//! number with one that any tokenizer would reach.

use super::{ModelError, Usage};

/// No model has so small a window. A lower count comes from a server that does not count, or that leaves out
/// what its cache supplied without saying so.
const SMALLEST_WINDOW: u64 = 250;

/// Allows for a tokenizer that joins more than [`fewest_tokens`] expects.
const TOLERANCE_PERCENT: u64 = 75;

/// Whether a server that reports so many input `tokens` has really counted them.
pub fn is_real_count(tokens: u64) -> bool {
    tokens >= SMALLEST_WINDOW
}

/// Fails if `usage` counts too few input tokens for the model to have read all of `texts`.
///
/// The count must include the tokens that came from the provider's prompt cache.
pub fn ensure_read_whole(texts: &[&str], usage: Usage) -> Result<(), ModelError> {
    let read = usage.input_tokens;
    let sent: u64 = texts.iter().map(|text| fewest_tokens(text)).sum();
    if !is_real_count(read) || read >= sent * TOLERANCE_PERCENT / 100 {
        return Ok(());
    }
    Err(ModelError::PromptTooLong {
        message: format!(
            "the server cut the prompt: the model read {read} of {sent} or more tokens, so its answer is discarded"
        ),
        window: Some(read),
        usage,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Letter,
    Digit,
    Space,
    Sign,
}

impl Class {
    fn of(byte: u8) -> Self {
        match byte {
            b'0'..=b'9' => Self::Digit,
            _ if byte.is_ascii_whitespace() => Self::Space,
            _ if byte.is_ascii_punctuation() => Self::Sign,
            _ => Self::Letter,
        }
    }
}

/// A low estimate of the tokens in `text`.
///
/// Tokenizers first split a text into runs of letters, digits, signs and white space, and each run is at least
/// one token. A single space or sign may join its neighbour, and counts for nothing here. A fixed number of bytes
/// per token would not do: deep indentation and ruled lines take very few tokens.
pub fn fewest_tokens(text: &str) -> u64 {
    let runs = text
        .as_bytes()
        .chunk_by(|a, b| Class::of(*a) == Class::of(*b));
    let mut tokens = 0;
    let mut follows_lone_sign = false;
    for run in runs {
        let class = Class::of(run[0]);
        let takes_in_the_sign = follows_lone_sign && class == Class::Letter;
        tokens += match class {
            Class::Letter if takes_in_the_sign => 0,
            Class::Space if run.len() == 1 => 0,
            Class::Digit => run.len().div_ceil(3),
            _ => 1,
        };
        follows_lone_sign = class == Class::Sign && run.len() == 1;
    }
    // Gateways that have no tokenizer count four characters as a token.
    tokens.min(text.chars().count() / 4) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_whole(text: &str, tokens: usize) -> bool {
        ensure_read_whole(&[text], Usage::call(tokens as u64, 1)).is_ok()
    }

    #[test]
    fn half_of_a_source_file_is_too_little() {
        let source = include_str!("answer.rs");
        assert!(is_whole(source, source.len() / 5));
        assert!(!is_whole(source, source.len() / 9));
    }

    #[test]
    fn text_that_takes_few_tokens_raises_no_alarm() {
        let ruled = format!("{}// {}\n", " ".repeat(60), "-".repeat(100)).repeat(500);
        assert!(is_whole(&ruled, 500 * 4));
    }

    #[test]
    fn a_server_that_does_not_count_raises_no_alarm() {
        assert!(is_whole(include_str!("answer.rs"), 0));
    }
}
