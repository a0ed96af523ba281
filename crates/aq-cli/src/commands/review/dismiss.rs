//! Lets a person dismiss a finding until its code changes.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use aq_core::finding::{Finding, Source};
use aq_core::os::write_atomic;
use aq_core::rules::Dismissal;
use aq_core::secrets;
use aq_core::text::{clip, one_line, printable};
use autoreview_exchange::{Error, Repository};
use serde::Deserialize;
use serde_json::Value;

use crate::history::History;
use crate::reviewing::dismissals;
use crate::{Context, terminal};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  aq review dismiss 3f9a1c07d2b4 --shared --reason 'The caller holds the lock'"
)]
pub(super) struct Args {
    /// The finding's id, as the review printed it
    id: String,
    /// Also record it in the rules file, so that CI and the team honour it once that is merged
    #[arg(long)]
    shared: bool,
    /// Why the finding does not stand
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(super) async fn run(Args { id, shared, reason }: Args, context: &Context) -> Result<String> {
    let is_id = id.len() == aq_core::short_digest([""]).len()
        && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(
        is_id,
        "`{id}` is not a finding's id; copy it from the review"
    );
    let repository = match Repository::open(&context.cwd, &context.env).await {
        Err(Error::NotARepository(_)) => None,
        opened => Some(opened?),
    };
    let title = show_finding(context, &id)?;
    ensure!(
        terminal::is_interactive(),
        "only a person at a terminal can dismiss a finding; run this command in one"
    );
    ensure!(
        terminal::confirm("Dismiss it until its code changes?").await,
        "nothing was dismissed"
    );

    let dismissal = Dismissal {
        id: id.to_lowercase(),
        reason: secrets::mask(&reason.unwrap_or_default()).into_owned(),
        title: clip(&one_line(&title), 120).into_owned(),
    };
    let mut said = format!("dismissed {id}\n");
    if shared {
        let name = context.settings()?.rules_path;
        let root = repository.as_ref().map_or(&*context.cwd, Repository::root);
        share(&dismissal, root, &name).with_context(|| format!("cannot record it in {name}"))?;
        said += &format!(
            "recorded in {}; it holds for others once that is merged\n",
            one_line(&name)
        );
    }
    dismissals::add(context, repository.as_ref(), dismissal)?;
    Ok(said)
}

/// Shows the person what they are about to dismiss, and returns its title. That is empty if no run here reported it.
fn show_finding(context: &Context, id: &str) -> Result<String> {
    let history = History::open(context)?;
    let mut runs = history.runs()?.flatten();
    let Some(finding) = runs.find_map(|run| find(&run.detail, id)) else {
        terminal::note("No review on this machine has reported this finding.");
        return Ok(String::new());
    };
    ensure!(
        finding.source != Source::Check,
        "a failed check cannot be dismissed; mend it, or pass --no-checks"
    );
    let (priority, place) = (finding.priority, &finding.code_location);
    let (title, body) = (one_line(&finding.title), printable(&finding.body));
    terminal::note(&format!("{priority} at {place}: {title}\n{body}"));
    Ok(finding.title)
}

/// Searches all of a run's `detail`, since a review and a loop keep their findings in different places.
fn find(detail: &Value, id: &str) -> Option<Finding> {
    match detail {
        Value::Object(fields) if fields.get("id").is_some_and(|found| found == id) => {
            Finding::deserialize(detail).ok()
        }
        Value::Object(fields) => fields.values().find_map(|value| find(value, id)),
        Value::Array(items) => items.iter().find_map(|value| find(value, id)),
        _ => None,
    }
}

/// Adds `dismissal` to the rules file `name`, which is created if need be.
fn share(dismissal: &Dismissal, root: &Path, name: &str) -> Result<()> {
    let path = root.join(name);
    let (path, text, mode) = match path.canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => (path, String::new(), 0o644),
        real => {
            let real = real?;
            ensure!(
                !path.starts_with(root) || real.starts_with(root),
                "it is a link out of the repository"
            );
            let text = String::from_utf8(crate::reviewing::read_file(&real)?)
                .context("save it as UTF-8 first")?;
            let mode = real.metadata()?.permissions().mode();
            (real, text, mode)
        }
    };
    let text = dismissal.add_to(&text)?;
    Ok(write_atomic(&path, text.as_bytes(), mode)?)
}
