//! Reads the files that inform a review and are not under review.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use aq_core::path::relative_to;
use aq_core::text;
use autoreview_exchange::{Change, Evidence, MAX_FILE_BYTES, is_secret_file};

use super::ReviewJob;

/// The job's instructions and evidence. `root` and `cwd` are canonical.
pub(super) async fn read(
    job: &ReviewJob,
    change: &Change,
    root: &Path,
    cwd: &Path,
) -> Result<(Vec<String>, Vec<Evidence>)> {
    let from_disk = |typed: &Path| read_text(typed, job, root, cwd);
    let mut instructions = job.prompts.clone();
    for typed in &job.prompt_files {
        instructions.push(from_disk(typed)?);
    }
    let mut evidence = Vec::new();
    for typed in &job.datasets {
        evidence.push(Evidence {
            name: typed.to_string_lossy().into_owned(),
            text: from_disk(typed)?,
            whole: false,
        });
    }
    for (paths, whole) in [
        (&job.source_context, false),
        (&job.source_context_files, true),
    ] {
        for typed in paths {
            let inside = relative_to(root, &cwd.join(typed)).unwrap_or_default();
            let name = inside.to_string_lossy().into_owned();
            let text = change.read(&name).await?.with_context(|| {
                format!(
                    "{} is no text file of the reviewed tree that a model may see; check the path",
                    typed.display()
                )
            })?;
            evidence.push(Evidence { name, text, whole });
        }
    }
    Ok((instructions, evidence))
}

/// The text of the file that the job names as `typed`, if a model may be sent it.
fn read_text(typed: &Path, job: &ReviewJob, root: &Path, cwd: &Path) -> Result<String> {
    let name = typed.display();
    let path = cwd.join(typed);
    let real = path
        .canonicalize()
        .with_context(|| format!("cannot read {name}"))?;
    // A person may name a file anywhere. But where a link in the repository leads is the repository's choice.
    let may_lead_out = job.reads_anywhere && relative_to(root, &path).is_none();
    ensure!(
        may_lead_out || real.starts_with(root),
        "{name} leads out of the repository; copy it in"
    );
    let is_secret = |path: &Path| is_secret_file(&path.to_string_lossy());
    ensure!(
        !is_secret(&path) && !is_secret(&real),
        "{name} is a file of credentials, which aq never sends to a model"
    );
    let text = text::decode(&read_file(&real)?).into_owned();
    ensure!(!text.contains('\0'), "{name} is not text; save it as UTF-8");
    Ok(text)
}

/// The content of a regular file of a reviewable size. A FIFO would never end.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let found = path.metadata().with_context(cannot_read)?;
    let mib = MAX_FILE_BYTES >> 20;
    ensure!(
        found.is_file() && found.len() <= MAX_FILE_BYTES,
        "{} must be a file of at most {mib} MiB",
        path.display()
    );
    std::fs::read(path).with_context(cannot_read)
}
