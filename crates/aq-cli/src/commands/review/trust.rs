use anyhow::{Result, ensure};
use aq_core::rules::Check;
use aq_core::text::{count, one_line};
use autoreview_exchange::{
    Change, ChangeKind, FileChange, Repository, RuleSet, RulesFile, RulesSource, Target,
};

use crate::reviewing::{self, trust};
use crate::{Context, terminal};

pub(super) async fn run(context: &Context) -> Result<String> {
    let (settings, repository) = (
        context.settings()?,
        Repository::open(&context.cwd, &context.env).await?,
    );
    let source =
        reviewing::ReviewJob::default().rules(&settings, Some(&repository), repository.root())?;
    let checks = checks(&repository, &source).await?;
    if checks.is_empty() {
        return Ok(format!(
            "{} has no checks, so there is nothing to trust\n",
            one_line(&settings.rules_path)
        ));
    }
    terminal::note(&format!(
        "aq would run these in {}, as you:",
        one_line(&repository.root().to_string_lossy())
    ));
    for check in &checks {
        // It is shown whole and unmasked: a person cannot agree to what is hidden.
        terminal::note(&format!("  {}", one_line(&check.name())));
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
    trust::grant(context, &repository, &checks)?;
    Ok(format!(
        "trusted {}; a new or changed one will need this again\n",
        count(checks.len(), "command")
    ))
}

/// The checks that judge the branch, those that judge the uncommitted work, and those that will once it is
/// committed.
async fn checks(repository: &Repository, source: &RulesSource) -> Result<Vec<Check>> {
    let nested = repository.nested_rules_files().await?;
    // A subfolder's rules come with a change that touches the folder.
    let mut everywhere = Change::default();
    let touch = |path: &String| FileChange::new(path, ChangeKind::Modified, None, None);
    everywhere.files = nested.iter().map(touch).collect();
    let mut changes = vec![repository.apply_rules(everywhere, source).await?];

    // Without a default branch there is no such review to make.
    let branch = repository.capture(&Target::Branch { base: None }, source);
    changes.extend(branch.await.ok());

    let as_written = |path: &str| {
        let bytes = reviewing::read_file(&repository.root().join(path)).ok();
        RulesFile::read(path, bytes.as_deref(), None)
    };
    let mut written = RuleSet::default();
    if let RulesSource::Base(path) = source {
        written.root = as_written(path)?.unwrap_or(written.root);
    }
    for path in nested.iter().filter(|path| **path != written.root.path) {
        written.nested.extend(as_written(path)?);
    }
    changes.push(Change::default().with_rules(written));

    let all = changes.iter().flat_map(|change| change.rules().checks());
    let mut checks: Vec<Check> = all.cloned().collect();
    checks.sort_by(|a, b| (&a.folder, &a.run).cmp(&(&b.folder, &b.run)));
    checks.dedup_by(|a, b| (&a.folder, &a.run) == (&b.folder, &b.run));
    Ok(checks)
}
