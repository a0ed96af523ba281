//! A person at a terminal, whose answer is already typed.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Command, Output, Stdio};

use crate::scratch::Ran;

/// Runs `command` with a terminal for stdin and stderr.
pub(crate) fn typing(keys: &str, mut command: Command) -> Ran {
    let pty = nix::pty::openpty(None, None).unwrap();
    let mut terminal = File::from(pty.master);
    terminal.write_all(keys.as_bytes()).unwrap();
    command
        .stdin(pty.slave.try_clone().unwrap())
        .stderr(pty.slave)
        .stdout(Stdio::piped());
    let child = command.spawn().unwrap();
    drop(command);
    let screen = std::thread::spawn(move || {
        let mut shown = Vec::new();
        // A terminal ends with an error.
        let _ = terminal.read_to_end(&mut shown);
        shown
    });
    let output = child.wait_with_output().unwrap();
    Output {
        stderr: screen.join().unwrap(),
        ..output
    }
    .into()
}
