//! Sets up the OpenClaw plugin.

use anyhow::{Result, bail};

use super::{Changes, Check, Job};

pub(super) fn install(_: &Job<'_>, _: &mut Changes) -> Result<()> {
    bail!("the OpenClaw plugin is not built yet")
}

pub(super) fn uninstall(_: &Job<'_>, _: &mut Changes) -> Result<()> {
    bail!("the OpenClaw plugin is not built yet")
}

pub(super) async fn doctor(_: &Job<'_>) -> Vec<Check> {
    Vec::new()
}
