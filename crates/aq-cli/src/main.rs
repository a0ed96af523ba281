//! The `aq` binary.

/// The static Linux build needs another allocator than musl's own, which is slow, above all across threads.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    aq_cli::main(std::env::args_os()).into()
}
