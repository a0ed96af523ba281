use crate::{Context, Exit, terminal};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub(crate) async fn run(_: Args, _: &Context) -> Exit {
    terminal::fail(&anyhow::anyhow!("this command is not built yet"))
}

pub(crate) fn usage_error(_message: &str, _wants_json: bool) -> Exit {
    Exit::NOT_CHECKED
}
