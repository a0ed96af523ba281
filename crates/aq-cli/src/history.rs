//! The record of past runs, of every guard.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use aq_core::model::Usage;
use aq_core::os::{Store, Versioned};
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::settings::Guard;
use crate::{Context, masking, terminal};

const KEEP: usize = 500;
const MAX_AGE: Duration = Duration::from_secs(90 * 24 * 3600);
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// One run of a guard. All of its text is already masked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub id: String,
    pub time: Timestamp,
    pub guard: Guard,
    /// The repository, transcript or config that it was about.
    pub subject: PathBuf,
    /// A word, such as `approved` or `denied`.
    pub outcome: String,
    /// A line for the list.
    pub summary: String,
    pub usage: Usage,
    /// What `aq log ID` shows, as plain text.
    pub text: String,
    /// The guard's own JSON result.
    pub detail: Value,
}

impl Versioned for Run {
    const VERSION: u32 = 1;
}

/// One day's usage. It is kept apart from the runs, so that pruning those does not refill the day's budget.
#[derive(Default, Serialize, Deserialize)]
struct Day(Usage);

impl Versioned for Day {
    const VERSION: u32 = 1;
}

impl Run {
    /// A run that ends now.
    pub(crate) fn new(
        guard: Guard,
        subject: &Path,
        outcome: impl Into<String>,
        summary: impl Into<String>,
    ) -> Self {
        Self {
            id: new_id(),
            time: Timestamp::now(),
            guard,
            subject: subject.to_string_lossy().into_owned().into(),
            outcome: outcome.into(),
            summary: summary.into(),
            usage: Usage::default(),
            text: String::new(),
            detail: Value::Null,
        }
    }

    /// Records the run. A failure to do so is reported, and does not change the run's result.
    pub(crate) fn record(&self, context: &Context) {
        if let Err(error) = History::open(context).and_then(|history| history.add(self)) {
            terminal::note(&format!(
                "warning: this run is not in `aq log`: {}",
                terminal::describe(&error)
            ));
        }
    }
}

/// The stored runs.
#[derive(Clone)]
pub(crate) struct History {
    runs: Store,
    days: Store,
}

impl History {
    pub(crate) fn open(context: &Context) -> Result<Self> {
        let state = context.state()?;
        Ok(Self {
            runs: state.sub("runs"),
            days: state.sub("usage"),
        })
    }

    pub(crate) fn add(&self, run: &Run) -> Result<()> {
        let mut run = run.clone();
        run.summary = masking::mask_output(&run.summary).into_owned();
        run.text = masking::mask_output(&run.text).into_owned();
        masking::mask_strings(&mut run.detail);
        self.runs.save(&run.id, &run)?;
        Ok(self.runs.prune(KEEP, MAX_AGE)?)
    }

    /// The runs, the newest first, each read when it is reached.
    pub(crate) fn runs(&self) -> Result<impl Iterator<Item = Result<Run>>> {
        Ok(self
            .runs
            .names()?
            .into_iter()
            .filter_map(|id| self.get(&id).transpose()))
    }

    pub(crate) fn get(&self, id: &str) -> Result<Option<Run>> {
        Ok(self.runs.load(id)?)
    }

    /// Changes a date's usage, under a lock that holds across processes.
    pub(crate) fn update_usage<T>(
        &self,
        date: &str,
        change: impl FnOnce(&mut Usage) -> T,
    ) -> Result<T> {
        let _lock = self.days.lock("usage", LOCK_WAIT)?;
        let mut usage = self.usage_on(date)?;
        if usage == Usage::default() {
            self.days.prune(KEEP, MAX_AGE)?;
        }
        let outcome = change(&mut usage);
        self.days.save(date, &Day(usage))?;
        Ok(outcome)
    }

    /// What has been spent since local midnight.
    pub(crate) fn today(&self) -> Result<Usage> {
        self.usage_on(&today())
    }

    /// What was spent on a local date, such as `2026-01-31`.
    pub(crate) fn usage_on(&self, date: &str) -> Result<Usage> {
        Ok(self.days.load::<Day>(date)?.unwrap_or_default().0)
    }
}

/// An id for a run.
pub(crate) fn new_id() -> String {
    let time = Timestamp::now().as_nanosecond().to_string();
    let mut id = aq_core::short_digest([time, std::process::id().to_string()]);
    id.truncate(8);
    id
}

/// The local date.
pub(crate) fn today() -> String {
    ZonedDateTime::now().date().to_string()
}
