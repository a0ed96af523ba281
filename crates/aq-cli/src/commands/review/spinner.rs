use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// One line on a terminal's stderr that says what is going on, and is gone once dropped.
pub(super) struct Spinner(ProgressBar);

impl Spinner {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .expect("the template is valid");
        Self(
            ProgressBar::new_spinner()
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub(super) fn say(&self, doing: &str) {
        if !self.0.is_hidden() {
            self.0.set_message(doing.to_owned());
            self.0.enable_steady_tick(Duration::from_millis(120));
        }
    }
}
