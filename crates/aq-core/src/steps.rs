//! The traits through which a loop's steps are done, and what each is given.

use crate::machine::{Fix, FixTask, Inspection, Review, ReviewTask, TreeId};
use crate::model::BoxFuture;
use crate::rules::Rules;
use crate::secrets::Masker;

/// Why a step could not be done. It ends the loop as `error`, and is never a finding. If it is a
/// [`ModelError`](crate::model::ModelError), what the call cost is counted.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The files under review. Dropping a future must end the processes that it started.
pub trait WorkTree: Send + Sync {
    /// Runs the checks, then looks at the change. `unfixed` is the tree before the first fix.
    fn inspect<'a>(
        &'a self,
        unfixed: Option<&'a TreeId>,
    ) -> BoxFuture<'a, Result<Inspection, Failure>>;

    /// Names the files as they are now.
    fn tree(&self) -> BoxFuture<'_, Result<TreeId, Failure>>;

    /// The change that makes `tree`, as a masked patch.
    fn patch<'a>(&'a self, tree: &'a TreeId) -> BoxFuture<'a, Result<String, Failure>>;

    /// Restores the files that the last fix changed.
    fn take_back(&self) -> BoxFuture<'_, Result<(), Failure>>;
}

/// Has a model review a tree, and validates what it says.
pub trait Reviewer: Send + Sync {
    /// Makes one review.
    fn review<'a>(
        &'a self,
        task: &'a ReviewTask,
        inputs: PromptInputs<'a>,
    ) -> BoxFuture<'a, Result<Review, Failure>>;
}

/// Edits the work tree, having first saved what it is about to change.
pub trait Fixer: Send + Sync {
    /// Makes one attempt. `patch` is the masked change.
    fn fix<'a>(
        &'a self,
        task: &'a FixTask,
        inputs: PromptInputs<'a>,
        patch: &'a str,
    ) -> BoxFuture<'a, Result<Fix, Failure>>;
}

/// What every model in a loop is told.
#[derive(Clone, Copy, Debug)]
pub struct PromptInputs<'a> {
    /// The rules, as they were before the change.
    pub rules: &'a Rules,
    /// What the user asked for; empty if that is not known.
    pub request: &'a str,
    /// The secrets to keep from them.
    pub masker: &'a Masker,
}
