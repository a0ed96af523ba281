//! The secrets that this process has learned.
//!
//! Each guard masks its own texts. Whatever it learns is also told to this module, through which everything
//! passes once more on its way to a model, the terminal or the log. So a path that forgets to mask leaks nothing
//! that the run knew to be secret.

use std::borrow::Cow;
use std::sync::{LazyLock, PoisonError, RwLock};

use aq_core::os::work_tree_root;
use aq_core::secrets::Masker;
use autoreview_exchange::SecretFiles;
use serde_json::Value;

use crate::Context;

static LEARNED: LazyLock<RwLock<Masker>> = LazyLock::new(RwLock::default);

impl Context {
    /// A masker that knows the credentials in the environment, and in the secret files around the working directory.
    pub(crate) fn masker(&self) -> Masker {
        let files = match work_tree_root(&self.cwd) {
            Some(root) => SecretFiles::under(root),
            None => SecretFiles::directly_in(&self.cwd),
        };
        let mut masker = self.env.masker();
        masker.absorb(&files.read());
        remember(&masker);
        masker
    }
}

/// Has all that `masker` knows masked in every output from now on.
pub(crate) fn remember(masker: &Masker) {
    LEARNED
        .write()
        .unwrap_or_else(PoisonError::into_inner)
        .absorb(masker);
}

/// Why secrets may be left unmasked, if they may.
pub(crate) fn gap() -> Option<String> {
    let learned = LEARNED.read().unwrap_or_else(PoisonError::into_inner);
    learned.gap().map(str::to_owned)
}

/// Masks text from outside aq, such as an error's message.
pub(crate) fn mask(text: &str) -> String {
    let mut masker = LEARNED
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    masker.learn(text);
    masker.mask(text).into_owned()
}

/// Masks the learned values in finished output, and leaves all else as it is.
pub(crate) fn mask_output(text: &str) -> Cow<'_, str> {
    LEARNED
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .mask_distinctive(text)
}

/// As [`mask_output`], for every string in `value`.
pub(crate) fn mask_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask_output(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask_strings),
        Value::Object(fields) => fields.values_mut().for_each(mask_strings),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
