//! Shows what a review would send.

use std::fmt::Write as _;

use anyhow::Result;
use aq_core::secrets;
use aq_core::text::{clip, count, one_line};
use autoreview_exchange::{Pass, Plan, Report};
use serde_json::{Value, json};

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
    let dry_run = DryRun {
        choice: &choice,
        plan,
        report: review.offline(),
        obstacle_to_checks: prepared.obstacle_to_checks().map(|(_, reason)| reason),
    };
    if flags.format() == Format::Json {
        terminal::print_json(&dry_run.json())?;
    } else {
        terminal::print(&dry_run.text()?)?;
    }
    Ok(if dry_run.problem().is_some() {
        Exit::NOT_CHECKED
    } else {
        Exit::PASS
    })
}

/// What a review would do.
struct DryRun<'a> {
    choice: &'a Choice,
    plan: Plan,
    /// The report of the built-in checks, which cost nothing. It has the paths and the commands, masked.
    report: Report,
    /// Why the rules' commands would not run.
    obstacle_to_checks: Option<&'a str>,
}

impl DryRun<'_> {
    /// Why the review could not be made.
    fn problem(&self) -> Option<&str> {
        match self.choice {
            Choice::Unavailable(reason) => Some(reason),
            _ => None,
        }
    }

    fn json(&self) -> Value {
        let (engine, model) = match self.choice {
            Choice::Engine(engine) => (Some(engine.name.to_string()), engine.model(Role::Reviewer)),
            Choice::Offline => (Some("offline".into()), None),
            Choice::Host => (Some("host".into()), None),
            Choice::Unavailable(_) => (None, None),
        };
        let passes = self.plan.passes.iter().map(|pass| {
            json!({
                "id": pass.id,
                "bytes": pass.bytes(),
                "paths": masked_paths(pass),
                "context": pass.context,
            })
        });
        let would_run = self.obstacle_to_checks.is_none();
        let checks = self.report.checks.iter();
        let checks = checks.map(|check| json!({"run": check.run, "would_run": would_run}));
        json!({
            "schema_version": 1,
            "dry_run": true,
            "target": self.report.target,
            "engine": engine,
            "model": model,
            "passes": Vec::from_iter(passes),
            "files": self.report.files,
            "checks": Vec::from_iter(checks),
            "problems": Vec::from_iter(self.problem()),
        })
    }

    fn text(&self) -> Result<String> {
        let Self { plan, report, .. } = self;
        let account = match self.choice {
            Choice::Engine(engine) => engine.billing(),
            Choice::Offline => "offline".into(),
            Choice::Host => "host".into(),
            Choice::Unavailable(_) => "none".into(),
        };
        let mut text = format!("change: {}\nengine: {account}\n", one_line(&report.target));
        for (number, pass) in (1..).zip(&plan.passes) {
            writeln!(text, "pass {number}: {}", describe(pass))?;
            for file in &pass.context {
                writeln!(text, "  context: {}", one_line(&file.to_string()))?;
            }
        }
        let fate = match self.obstacle_to_checks {
            Some(reason) => format!("would not run ({reason})"),
            None => "would run".into(),
        };
        for check in &report.checks {
            writeln!(text, "check {fate}: {}", one_line(&check.run))?;
        }
        for line in left_out(&report.files) {
            writeln!(text, "{line}")?;
        }
        if let Some(problem) = self.problem() {
            writeln!(text, "{problem}")?;
        }
        let passes = count(plan.passes.len(), "pass");
        let bytes: usize = plan.passes.iter().map(Pass::bytes).sum();
        writeln!(
            text,
            "dry run: {passes}, {bytes} bytes; nothing was sent or reviewed"
        )?;
        Ok(text)
    }
}

fn describe(pass: &Pass) -> String {
    let files = count(pass.paths.len(), "file");
    let names = masked_paths(pass).join(", ");
    let names = one_line(&names);
    let names = clip(&names, MAX_PATHS_CHARS);
    format!("{} bytes, {files}: {names}", pass.bytes())
}

fn masked_paths(pass: &Pass) -> Vec<String> {
    let paths = pass.paths.iter();
    paths.map(|path| secrets::mask(path).into_owned()).collect()
}
