//! Adds to a model's error the setting that cures it.

use aq_core::model::ModelError;

use super::Role;

/// About how many bytes of a prompt fit for each token of a window, with room left for the answer.
const BYTES_PER_WINDOW_TOKEN: u64 = 2;

/// In less than this, the instructions leave no room for a change.
const SMALLEST_PROMPT_BYTES: u64 = 12_000;

/// `is_own_default` says that the model is aq's choice, and not the user's.
pub(super) fn with_hint(error: ModelError, role: Role, is_own_default: bool) -> ModelError {
    match error {
        ModelError::UnknownModel(message) if is_own_default => ModelError::UnknownModel(format!(
            "{message}; that is aq's default model, so set `{}` to one that the provider has",
            role.setting()
        )),
        ModelError::PromptTooLong {
            message,
            window,
            usage,
        } => ModelError::PromptTooLong {
            message: format!("{message}; {}", cure_for_length(window)),
            window,
            usage,
        },
        other => other,
    }
}

fn cure_for_length(window: Option<u64>) -> String {
    let enlarge =
        "give the model a larger context window (OLLAMA_CONTEXT_LENGTH, or llama-server's -c)";
    let bytes = window.map(|tokens| tokens.saturating_mul(BYTES_PER_WINDOW_TOKEN) / 1000 * 1000);
    match bytes {
        None => {
            "lower `maxPromptBytes` (--max-prompt-bytes), or give the model a larger context window"
                .into()
        }
        Some(..SMALLEST_PROMPT_BYTES) => {
            format!("{enlarge}, and set `maxPromptBytes` (--max-prompt-bytes) to twice its tokens")
        }
        Some(bytes) => {
            format!("set `maxPromptBytes` (--max-prompt-bytes) to {bytes}, or {enlarge}")
        }
    }
}
