//! Posts a review on the pull request that a CI job is for.
//!
//! aq keeps no state in CI. Each run reads its own earlier comments from the forge, works out what is missing or
//! outdated, and writes only that. So a run can start again from the reading whenever a write has an unknown outcome.

mod comments;
mod diff;
mod github;
mod gitlab;
mod http;
mod marks;
mod plan;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use aq_core::os::Env;
use aq_core::text::count;
use autoreview_exchange::{Change, Report};
use tracing::{Instrument as _, debug, debug_span};

use self::diff::{Position, PullDiff};
use self::github::Github;
use self::gitlab::Gitlab;
use self::marks::{FindingMark, SummaryMark};
use self::plan::Plan;

/// How often a write may end with an unknown outcome before aq gives up.
const MAX_RETRIES: usize = 2;

/// Long enough for a write that was slow, and not lost, to show in the next reading.
const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// A value of `--post`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ForgeName {
    /// GitHub Actions, with GITHUB_TOKEN
    Github,
    /// GitLab CI, with GITLAB_TOKEN
    Gitlab,
}

/// Why a review, or a part of it, was not posted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ForgeError {
    #[error("{0} is not set, so this is no CI job for a pull request")]
    NoPullRequest(&'static str),
    #[error("{variable} is not set; {advice}")]
    NoToken {
        variable: &'static str,
        advice: &'static str,
    },
    #[error("{0} is malformed")]
    Malformed(&'static str),
    #[error("the pull request has a newer commit, whose own job will post")]
    Superseded,
    #[error("{refusal}; {advice}")]
    Denied {
        refusal: String,
        advice: &'static str,
    },
    /// The forge did not do what was asked.
    #[error("{message}")]
    Refused { status: u16, message: String },
    /// The forge may or may not have done it.
    #[error("{0}")]
    Uncertain(String),
    /// The ids of the findings whose lines the forge would not take.
    #[error("the forge refused the lines of {}", count(.0.len(), "comment"))]
    AnchorsRefused(Vec<String>),
}

/// What aq has written on a pull request so far.
#[derive(Default)]
struct Conversation {
    threads: Vec<Thread>,
    summary: Option<Summary>,
}

/// A thread that aq began.
struct Thread {
    id: String,
    /// The id of its first comment.
    comment_id: String,
    mark: FindingMark,
    is_closed: bool,
    /// Whether the forge says that another account than aq's closed it.
    is_closed_by_another: bool,
}

struct Summary {
    id: u64,
    mark: SummaryMark,
}

/// A comment to be made.
struct Comment {
    finding_id: String,
    position: Position,
    body: String,
}

/// One pull request on GitHub or GitLab.
trait Forge {
    async fn diff(&self) -> Result<PullDiff, ForgeError>;

    /// Only what has aq's mark and was written by aq's own account.
    async fn conversation(&self) -> Result<Conversation, ForgeError>;

    async fn close(&self, thread: &Thread) -> Result<(), ForgeError>;

    /// Makes the comments, and writes `summary` in place of the `earlier` one.
    async fn publish(
        &self,
        comments: &[Comment],
        summary: &str,
        earlier: Option<&Summary>,
    ) -> Result<(), ForgeError>;
}

/// What a run changed on the pull request.
#[derive(Default)]
pub(crate) struct Posted {
    comments: BTreeSet<String>,
    closed_threads: usize,
    /// Why a thread whose finding is gone stays open.
    pub unclosed: Option<ForgeError>,
}

impl fmt::Display for Posted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comments = count(self.comments.len(), "new comment");
        let threads = count(self.closed_threads, "thread");
        write!(f, "posted the summary and {comments}; closed {threads}")
    }
}

/// Brings the pull request that `env` names up to date with `report`, which is the review of `change`.
pub(crate) async fn post(
    name: ForgeName,
    env: &Env,
    report: &Report,
    change: &Change,
) -> Result<Posted, ForgeError> {
    let post = async {
        match name {
            ForgeName::Github => update(&Github::connect(env).await?, report, change).await,
            ForgeName::Gitlab => update(&Gitlab::connect(env).await?, report, change).await,
        }
    };
    post.instrument(debug_span!("post", ?name)).await
}

async fn update(
    forge: &impl Forge,
    report: &Report,
    change: &Change,
) -> Result<Posted, ForgeError> {
    let diff = forge.diff().await?;
    let mut posted = Posted::default();
    let mut refused_findings = BTreeSet::new();
    let mut closed_by_aq = BTreeSet::new();
    let mut retries = 0;
    loop {
        let conversation = forge.conversation().await?;
        let earlier = conversation.summary.as_ref();
        closed_by_aq.extend(earlier.iter().flat_map(|it| it.mark.closed.iter().cloned()));
        let plan = Plan::new(
            report,
            change,
            &diff,
            &conversation.threads,
            &closed_by_aq,
            &refused_findings,
        );

        let mut closed = plan.still_closed_by_aq.clone();
        for thread in &plan.outdated {
            match forge.close(thread).await {
                Ok(()) => {
                    closed.insert(marks::thread_key(&thread.id));
                    posted.closed_threads += 1;
                }
                Err(error) => {
                    posted.unclosed = Some(error);
                    break;
                }
            }
        }
        closed_by_aq.clone_from(&closed);

        let summary = comments::summary(report, &plan, &SummaryMark { closed });
        let ids = plan.comments.iter().map(|it| it.finding_id.clone());
        posted.comments.extend(ids);
        match forge.publish(&plan.comments, &summary, earlier).await {
            Ok(()) => return Ok(posted),
            // Each round takes at least one comment out, so this ends.
            Err(ForgeError::AnchorsRefused(ids)) => {
                debug!("{} go to the summary", count(ids.len(), "comment"));
                posted.comments.retain(|id| !ids.contains(id));
                refused_findings.extend(ids);
            }
            Err(ForgeError::Uncertain(why)) if retries < MAX_RETRIES => {
                debug!("{why}; looking whether it was posted");
                retries += 1;
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// A variable that every job for a pull request has.
fn job_variable<'a>(env: &'a Env, name: &'static str) -> Result<&'a str, ForgeError> {
    env.get(name).ok_or(ForgeError::NoPullRequest(name))
}

/// The text at `value`, or an empty one.
fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
