//! The flags that get round a review's error. The library that gives the error knows of none.

use autoreview_exchange::{Error, Limit};

pub(crate) const TOO_LARGE: &str = "review a part with `-- PATH`, or raise --max-review-passes";

/// `message`, which tells of `error`, with what to do about it.
pub(crate) fn add(message: &str, error: &Error) -> String {
    let hint = match error {
        Error::NoGit => "install git, or pass a patch with --diff",
        Error::NotARepository(_) => "run aq in one, or pass a patch with --diff",
        Error::UnrelatedBase { .. } => "pass --base, or --mode local",
        Error::SingleBranchClone => "or pass --base",
        Error::NoDefaultBranch => "pass --base BRANCH, or --mode local for uncommitted work",
        Error::NotTheWorkTree => "use --mode auto or --mode local",
        Error::Limit(Limit::ChangeBytes) => "review a part with `-- PATH`",
        Error::Limit(Limit::Passes { .. }) => TOO_LARGE,
        Error::Limit(Limit::ReportBytes) => {
            "split the review by path (`-- PATH`) or by commit (--commit)"
        }
        Error::Limit(Limit::PromptBytes { needed }) => {
            return format!("{message}; raise --max-prompt-bytes to {needed} or more");
        }
        _ => return message.to_owned(),
    };
    format!("{message}; {hint}")
}
