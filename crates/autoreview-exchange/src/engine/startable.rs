//! Finds what would keep the user's own program from starting, without starting it: a run may be billed.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::{Launcher, SetupError};

/// A line that starts with one of these is more than one program and its arguments.
#[rustfmt::skip]
const SHELL_WORDS: [&str; 16] = [
    ".", "case", "cd", "command", "eval", "export", "for", "if", "read", "set", "source", "trap", "ulimit", "umask",
    "unset", "while",
];

const SCRIPT_EXTENSIONS: [&str; 9] = ["cjs", "js", "lua", "mjs", "pl", "py", "rb", "sh", "ts"];

/// The kernel reads no more of a script's first line.
const MAX_FIRST_LINE_BYTES: u64 = 256;

/// Fails if the program of `command`, its interpreter or the script that it is given is missing.
pub(super) fn check(command: &[String], launcher: &Launcher) -> Result<(), SetupError> {
    let words = match command {
        [shell, flag, line] if shell.ends_with("sh") && flag == "-c" => plain_start(line, launcher),
        _ => command.to_vec(),
    };
    let [name, args @ ..] = &words[..] else {
        return Ok(());
    };
    let program = launcher.find(name)?;
    if let Some(interpreter) = interpreter(&program).filter(|name| launcher.find(name).is_err()) {
        return Err(SetupError::NoInterpreter {
            program,
            interpreter,
        });
    }
    let is_script = |file: &&Path| {
        let extension = file.extension().unwrap_or_default();
        SCRIPT_EXTENSIONS.iter().any(|known| extension == *known)
    };
    let first_operand = args.first().filter(|arg| !arg.starts_with('-'));
    match first_operand.map(Path::new).filter(is_script) {
        Some(script) if !script.is_absolute() || !script.exists() => {
            Err(SetupError::NoScript(script.to_owned()))
        }
        _ => Ok(()),
    }
}

/// The words with which a shell `line` starts its first program, as far as they can be known without a shell.
fn plain_start(line: &str, launcher: &Launcher) -> Vec<String> {
    // The line may choose where programs are looked for.
    if line.contains("PATH=") {
        return Vec::new();
    }
    let is_plain = |c: char| c.is_alphanumeric() || " +,-./:=@_".contains(c);
    let words: Vec<String> = shlex::Shlex::new(line)
        .map(|word| launcher.expand(&word).to_string_lossy().into_owned())
        .take_while(|word| word.chars().all(is_plain))
        .skip_while(|word| word == "exec" || word.contains('='))
        .collect();
    match words.first() {
        Some(first) if SHELL_WORDS.contains(&first.as_str()) => Vec::new(),
        _ => words,
    }
}

/// The program that the `#!` line of `script` names.
fn interpreter(script: &Path) -> Option<String> {
    let start = std::fs::File::open(script).ok()?.take(MAX_FIRST_LINE_BYTES);
    let mut line = String::new();
    BufReader::new(start).read_line(&mut line).ok()?;
    // A carriage return stays, since the kernel takes it for a part of the name.
    let words = line.strip_prefix("#!")?.split([' ', '\t', '\n']);
    let is_program = |word: &&str| {
        !word.is_empty() && !word.ends_with("/env") && !word.starts_with('-') && !word.contains('=')
    };
    words.into_iter().find(is_program).map(str::to_owned)
}
