//! The `aq` binary.

fn main() -> std::process::ExitCode {
    aq_cli::main(std::env::args_os()).into()
}
