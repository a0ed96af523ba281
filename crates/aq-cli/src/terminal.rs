//! Talks to the person: results on stdout, all else on stderr, and questions only at a real terminal.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use aq_core::text;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use crate::{Exit, masking};

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const UNSURE: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const DIM: Style = Style::new().dimmed();

/// How long a question waits for its answer.
const PATIENCE: Duration = Duration::from_secs(120);

/// Prints a result. Styles are dropped unless stdout is a terminal. A reader that has left is no error.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    ignore_closed_pipe(
        stdout
            .write_all(masking::mask_output(text).as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// Prints a result that is for a program, with no styles taken out.
pub(crate) fn print_raw(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    ignore_closed_pipe(
        stdout
            .write_all(masking::mask_output(text).as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// Prints one JSON document.
pub(crate) fn print_json(document: &impl Serialize) -> io::Result<()> {
    print_raw(&(serde_json::to_string_pretty(document)? + "\n"))
}

/// Prints a line on stderr. The caller has made any foreign text in it printable.
pub(crate) fn note(line: &str) {
    own_output().record(&anstream::adapter::strip_str(line).to_string());
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{}", masking::mask_output(line));
}

/// The notes printed so far, which the user may be sending to a file in the work tree.
pub(crate) fn own_output() -> autoreview_exchange::OwnOutput {
    static PRINTED: std::sync::OnceLock<autoreview_exchange::OwnOutput> =
        std::sync::OnceLock::new();
    PRINTED.get_or_init(Default::default).clone()
}

/// An error and its causes as one masked, printable message.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    let mut message = text::with_causes(error.as_ref());
    if let Some(error) = error.chain().find_map(|cause| cause.downcast_ref()) {
        message = crate::hints::add(&message, error);
    }
    text::printable(&masking::mask(&message)).into_owned()
}

/// Reports an error that kept a command from checking anything.
pub(crate) fn fail(error: &anyhow::Error) -> Exit {
    note(&format!("{BAD}error:{BAD:#} {}", describe(error)));
    Exit::NOT_CHECKED
}

/// Whether there is a person to ask: piped input is nobody's answer.
pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Shows `question` and returns the line that the person types, trimmed. `None` without a terminal, at the
/// end of input, or after two minutes.
pub(crate) async fn ask(question: &str) -> Option<String> {
    if !is_interactive() {
        return None;
    }
    write!(anstream::stderr(), "{question} ").ok()?;
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next());
    let line = tokio::time::timeout(PATIENCE, line)
        .await
        .ok()?
        .ok()??
        .ok()?;
    Some(line.trim().to_owned())
}

/// Whether the person answers `question` with `y` or `yes`.
pub(crate) async fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N]"))
        .await
        .is_some_and(|answer| matches!(&*answer.to_lowercase(), "y" | "yes"))
}

/// Resolves on Ctrl-C, a termination request or a closed terminal. Racing work against this drops the
/// work, which ends its child processes.
pub(crate) async fn interrupted() {
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let [Ok(mut interrupt), Ok(mut terminate), Ok(mut hangup)] = kinds.map(signal) else {
        return std::future::pending().await;
    };
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
}

fn ignore_closed_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })
}
