use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::{sleep, timeout};
use tracing::Instrument as _;

use super::Env;
use crate::text::{clip, printable};

/// How much of the end of stderr is kept.
const STDERR_TAIL: usize = 64 * 1024;

/// How long the pipes are read after the exit, in case a daemon that left the group holds them open.
const DRAIN: Duration = Duration::from_secs(2);

/// A program to run with a deadline, in a session of its own and with only the environment it is given.
///
/// It has no controlling terminal, so it cannot ask or answer there. When it exits, runs out of time or
/// its future is dropped, its whole process group is killed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Process {
    program: PathBuf,
    args: Vec<OsString>,
    cwd: Option<PathBuf>,
    env: Env,
    timeout: Duration,
    max_stdout: usize,
    dies_with_parent: bool,
}

/// A process that has started. Dropping it kills its group.
#[derive(Debug)]
pub struct Running {
    child: Box<dyn ChildWrapper>,
    process: Process,
    group_ended: bool,
    /// Kills the group when its stdin ends, which happens only if this process dies first.
    watchdog: Option<Box<Running>>,
}

/// What a process left behind.
#[derive(Clone, Debug)]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// All of its stdout.
    pub stdout: Vec<u8>,
    /// The last 64 KiB of its stderr.
    pub stderr: Vec<u8>,
}

/// Why a process gave no [`Output`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProcessError {
    /// It could not be started or read.
    #[error("cannot run {}: {cause}", program.display())]
    Io {
        /// The program.
        program: PathBuf,
        /// The system's reason.
        #[source]
        cause: io::Error,
    },
    /// It was killed at its deadline.
    #[error("{} did not finish within {} s", program.display(), after.as_secs())]
    Timeout {
        /// The program.
        program: PathBuf,
        /// The time it had.
        after: Duration,
    },
    /// It was killed for printing too much.
    #[error("{} printed more than {limit} bytes", program.display())]
    TooMuchOutput {
        /// The program.
        program: PathBuf,
        /// The most that it may print.
        limit: usize,
    },
}

impl Process {
    /// A process that may run for `timeout` and print 64 MiB.
    pub fn new(program: impl Into<PathBuf>, env: Env, timeout: Duration) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: None,
            env,
            timeout,
            max_stdout: 64 << 20,
            dies_with_parent: false,
        }
    }

    /// A line for `/bin/sh`.
    pub fn shell(command: &str, env: Env, timeout: Duration) -> Self {
        Self::new("/bin/sh", env, timeout).args(["-c", command])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the folder to run in.
    pub fn cwd(mut self, folder: &Path) -> Self {
        self.cwd = Some(folder.to_owned());
        self
    }

    /// Sets the most that it may print on stdout.
    pub fn max_stdout(mut self, bytes: usize) -> Self {
        self.max_stdout = bytes;
        self
    }

    /// Has its group killed also when this process is killed outright. For a program that edits files.
    pub fn dying_with_parent(mut self) -> Self {
        self.dies_with_parent = true;
        self
    }

    /// Runs it to its end with `stdin` as its input. A failing exit code is an [`Output`], not an error.
    pub async fn run(self, stdin: &[u8]) -> Result<Output, ProcessError> {
        // Later arguments may hold a prompt.
        let first = self.args.first().cloned().unwrap_or_default();
        let span = tracing::debug_span!("run", program = %self.program.display(), ?first);
        self.start()?.finish(stdin).instrument(span).await
    }

    /// Starts it from the calling thread, which must be within a Tokio runtime.
    pub fn start(self) -> Result<Running, ProcessError> {
        let mut command = CommandWrap::with_new(&self.program, |command| {
            command.args(&self.args).env_clear().envs(self.env.iter());
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            if let Some(folder) = &self.cwd {
                command.current_dir(folder);
            }
        });
        let child = command
            .wrap(ProcessSession)
            .spawn()
            .map_err(|cause| self.io_error(cause))?;
        let mut running = Running {
            child,
            process: self,
            group_ended: false,
            watchdog: None,
        };
        if let Some(group) = running.id().filter(|_| running.process.dies_with_parent) {
            let watch = format!("read -r line; kill -s KILL -- -{group}");
            running.watchdog = Some(Box::new(
                Self::shell(&watch, Env::default(), Duration::MAX).start()?,
            ));
        }
        Ok(running)
    }

    fn io_error(&self, cause: io::Error) -> ProcessError {
        ProcessError::Io {
            program: self.program.clone(),
            cause,
        }
    }
}

impl Running {
    /// Its id, which is that of its process group too. `None` once it has been waited for.
    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Takes stdin and stdout, for a conversation. [`finish`](Self::finish) then only keeps the deadline
    /// and collects stderr and the status.
    pub fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout)> {
        self.child.stdin().take().zip(self.child.stdout().take())
    }

    /// Feeds it `stdin` and waits for its end.
    pub async fn finish(mut self, stdin: &[u8]) -> Result<Output, ProcessError> {
        let Process {
            program,
            timeout: after,
            max_stdout: limit,
            ..
        } = self.process.clone();
        match timeout(after, self.communicate(stdin)).await {
            Ok(Ok(output)) => Ok(output),
            Ok(Err(cause)) if cause.kind() == io::ErrorKind::FileTooLarge => {
                Err(ProcessError::TooMuchOutput { program, limit })
            }
            Ok(Err(cause)) => Err(self.process.io_error(cause)),
            Err(_) => Err(ProcessError::Timeout { program, after }),
        }
    }

    async fn communicate(&mut self, input: &[u8]) -> io::Result<Output> {
        let (stdin, out, err) = (
            self.child.stdin().take(),
            self.child.stdout().take(),
            self.child.stderr().take(),
        );
        let (mut stdout, mut stderr, mut status) = (Vec::new(), Vec::new(), None);
        let limit = self.process.max_stdout;
        let feed = async {
            if let Some(mut pipe) = stdin {
                // A program may exit without reading; its status tells the rest.
                let _ = pipe.write_all(input).await;
            }
            Ok(())
        };
        let pipes = async {
            tokio::try_join!(
                feed,
                read_all(out, &mut stdout, limit),
                read_tail(err, &mut stderr)
            )
        };
        let exit = async {
            status = Some(self.wait().await?);
            sleep(DRAIN).await;
            io::Result::Ok(())
        };
        tokio::select! {
            biased;
            result = pipes => drop(result?),
            result = exit => result?,
        }
        let status = match status {
            Some(status) => status,
            None => self.wait().await?,
        };
        Ok(Output {
            status,
            stdout,
            stderr,
        })
    }

    async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.inner_mut().wait().await?;
        self.end_group();
        Ok(status)
    }

    fn end_group(&mut self) {
        if !std::mem::replace(&mut self.group_ended, true) {
            // This fails only when the group is already empty.
            let _ = self.child.start_kill();
            self.watchdog = None;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end_group();
    }
}

impl Output {
    /// The last lines of stderr, masked and fit to print in a message.
    pub fn complaint(&self) -> String {
        let stderr = String::from_utf8_lossy(&self.stderr);
        let masked = crate::secrets::mask(&stderr);
        let lines: Vec<&str> = masked
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        clip(
            &printable(&lines[lines.len().saturating_sub(3)..].join("; ")),
            500,
        )
        .into_owned()
    }
}

async fn read_all(
    pipe: Option<impl AsyncRead + Unpin>,
    bytes: &mut Vec<u8>,
    limit: usize,
) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    while pipe.read_buf(bytes).await? > 0 {
        if bytes.len() > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
    }
    Ok(())
}

async fn read_tail(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    while pipe.read_buf(bytes).await? > 0 {
        bytes.drain(..bytes.len().saturating_sub(STDERR_TAIL));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(line: &str, millis: u64) -> Process {
        Process::shell(
            line,
            Env::default().with("PATH", "/usr/bin:/bin"),
            Duration::from_millis(millis),
        )
    }

    #[tokio::test]
    async fn input_larger_than_a_pipe_comes_back_whole() {
        let input = vec![b'x'; 1 << 20];
        let output = shell("cat; echo \"[$HOME]\" >&2; exit 3", 60_000)
            .run(&input)
            .await
            .unwrap();
        assert_eq!(
            (output.status.code(), output.complaint()),
            (Some(3), "[]".into())
        );
        assert!(output.stdout == input);
    }

    #[tokio::test]
    async fn the_deadline_holds_after_the_pipes_close() {
        let result = shell("exec >&- 2>&-; sleep 600", 100).run(b"").await;
        assert!(matches!(result, Err(ProcessError::Timeout { .. })));
    }

    #[tokio::test]
    async fn dropping_a_process_ends_its_children() {
        let mut running = shell("sleep 600 & echo started; wait", 60_000)
            .start()
            .unwrap();
        let (_stdin, mut stdout) = running.take_pipes().unwrap();
        stdout.read_exact(&mut [0; 8]).await.unwrap();
        drop(running);
        // The pipe ends only when `sleep`, which shares it, is gone.
        assert_eq!(
            timeout(Duration::from_secs(60), stdout.read(&mut [0]))
                .await
                .unwrap()
                .unwrap(),
            0
        );
    }

    #[tokio::test]
    async fn endless_output_is_an_error() {
        let result = shell("yes", 60_000).max_stdout(1000).run(b"").await;
        assert!(matches!(result, Err(ProcessError::TooMuchOutput { .. })));
    }
}
