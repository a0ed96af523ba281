use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use aq_core::text::{count, one_line};
use autoreview_exchange::{Change, Repository, RulesFile, RulesSource, Target};

use crate::reviewing::trust;
use crate::{Context, terminal};

pub(super) async fn run(context: &Context) -> Result<String> {
    let (settings, repository) = (
        context.settings()?,
        Repository::open(&context.cwd, &context.env).await?,
    );
    let source =
        crate::reviewing::Job::default().rules(&settings, Some(&repository), repository.root())?;
    let commands = commands(&repository, &source).await?;
    if commands.is_empty() {
        return Ok(format!(
            "{} has no checks, so there is nothing to trust\n",
            one_line(&settings.rules_path)
        ));
    }
    terminal::note(&format!(
        "aq would run these in {}, as you:",
        one_line(&repository.root().to_string_lossy())
    ));
    for run in &commands {
        // It is shown whole and unmasked: a person cannot agree to what is hidden.
        terminal::note(&format!("  {}", one_line(run)));
    }
    terminal::note(
        "They run the project's own code, with whatever an agent or a branch has put in it.",
    );
    ensure!(
        terminal::is_interactive(),
        "only a person at a terminal can trust checks; in CI, pass --run-checks"
    );
    ensure!(
        terminal::confirm("Trust them?").await,
        "nothing was trusted"
    );
    trust::grant(context, &repository, &commands)?;
    Ok(format!(
        "trusted {}; a new or changed one will need this again\n",
        count(commands.len(), "command")
    ))
}

/// The checks that judge the branch, those that judge the uncommitted work, and those that will once it is
/// committed.
async fn commands(repository: &Repository, source: &RulesSource) -> Result<BTreeSet<String>> {
    let mut files = vec![
        repository
            .apply_rules(Change::default(), source)
            .await?
            .rules()
            .root
            .clone(),
    ];
    // Without a default branch there is no such review to make.
    let branch = repository
        .capture(&Target::Branch { base: None }, source)
        .await;
    files.extend(branch.ok().map(|change| change.rules().root.clone()));
    if let RulesSource::Base(path) = source {
        let written = crate::reviewing::read_file(&repository.root().join(path)).ok();
        files.extend(RulesFile::read(path, None, written.as_deref())?);
    }
    Ok(files
        .into_iter()
        .flat_map(|file| file.rules.checks)
        .map(|check| check.run)
        .collect())
}
