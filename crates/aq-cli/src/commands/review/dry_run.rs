//! Shows what a review would send.

use std::fmt::Write as _;

use anyhow::Result;
use aq_core::secrets;
use aq_core::text::{clip, count, one_line};
use autoreview_exchange::{Pass, Plan};
use serde_json::json;

use super::args::Flags;
use crate::engines::{self, Choice, Role};
use crate::render::review::{Format, left_out};
use crate::{Context, Exit, terminal};

const MAX_PATHS_CHARS: usize = 200;

/// Exits 0 if the review could be made. That says nothing of the change.
pub(super) async fn run(flags: &Flags, context: &Context) -> Result<Exit> {
    let settings = context.settings()?;
    let prepared = flags.job(context)?.prepare(context, &settings).await?;
    let choice = engines::choose(context, &settings, flags.engine_overrides(prepared.root()))?;
    let review = prepared.start(context, &choice);
    let plan = if matches!(choice, Choice::Offline) {
        Plan::default()
    } else {
        review.plan().await?
    };
    let (name, model, account, problem) = match &choice {
        Choice::Engine(engine) => (
            Some(engine.name.to_string()),
            engine.model(Role::Reviewer),
            engine.billing(),
            None,
        ),
        Choice::Offline => (Some("offline".into()), None, "offline".into(), None),
        Choice::Host => (Some("host".into()), None, "host".into(), None),
        Choice::Unavailable(reason) => (None, None, "none".into(), Some(reason)),
    };
    // The built-in checks cost nothing, and their report has the paths and commands masked.
    let report = review.offline();
    let paths = |pass: &Pass| {
        Vec::from_iter(
            pass.paths
                .iter()
                .map(|path| secrets::mask(path).into_owned()),
        )
    };
    let obstacle = prepared.obstacle_to_checks().map(|(_, reason)| reason);

    if flags.format() == Format::Json {
        let passes = plan
            .passes
            .iter()
            .map(|pass| json!({"id": pass.id, "bytes": pass.bytes(), "paths": paths(pass), "context": pass.context}));
        let checks = report
            .checks
            .iter()
            .map(|check| json!({"run": check.run, "would_run": obstacle.is_none()}));
        terminal::print_json(&json!({
            "schema_version": 1,
            "dry_run": true,
            "target": report.target,
            "engine": name,
            "model": model,
            "passes": Vec::from_iter(passes),
            "files": report.files,
            "checks": Vec::from_iter(checks),
            "problems": Vec::from_iter(problem),
        }))?;
    } else {
        let mut text = format!("change: {}\nengine: {account}\n", one_line(&report.target));
        for (number, pass) in (1..).zip(&plan.passes) {
            let (files, names) = (count(pass.paths.len(), "file"), paths(pass).join(", "));
            writeln!(
                text,
                "pass {number}: {} bytes, {files}: {}",
                pass.bytes(),
                clip(&one_line(&names), MAX_PATHS_CHARS)
            )?;
            for file in &pass.context {
                writeln!(text, "  context: {}", one_line(&file.to_string()))?;
            }
        }
        for check in &report.checks {
            let fate = obstacle.map_or("would run".into(), |reason| {
                format!("would not run ({reason})")
            });
            writeln!(text, "check {fate}: {}", one_line(&check.run))?;
        }
        text.extend(
            left_out(&report.files)
                .into_iter()
                .chain(problem.cloned())
                .map(|line| line + "\n"),
        );
        let bytes: usize = plan.passes.iter().map(Pass::bytes).sum();
        writeln!(
            text,
            "dry run: {}, {bytes} bytes; nothing was sent or reviewed",
            count(plan.passes.len(), "pass")
        )?;
        terminal::print(&text)?;
    }
    Ok(if problem.is_some() {
        Exit::NOT_CHECKED
    } else {
        Exit::PASS
    })
}
