//! Waits for work that may never end: until it does, its time is up, or the user presses Ctrl-C.

use std::ffi::c_int;
use std::io;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::base::Diagnostic;
use crate::cli::files;

const POLL: Duration = Duration::from_millis(20);

static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Why a wait gave no result.
pub(super) enum Unfinished {
    TimedOut,
    Interrupted,
    /// No later attempt would fare better.
    Failed(Diagnostic),
}

impl Unfinished {
    pub fn cannot(what: &str, error: &io::Error) -> Self {
        Self::Failed(files::cannot(what, error))
    }
}

/// From now on Ctrl-C, `SIGTERM` and `SIGHUP` end the wait in hand, and not the process.
pub(super) fn catch_interrupts() -> Result<(), Diagnostic> {
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup_unless_ignored()) {
        signal_hook::flag::register(signal, IS_INTERRUPTED.clone())
            .map_err(|error| files::cannot("catch Ctrl-C", &error))?;
    }
    Ok(())
}

/// A handler would undo `nohup`. Safe Rust cannot ask whether a signal is ignored, but a child
/// inherits that, and so survives sending it to itself.
#[cfg(unix)]
fn hangup_unless_ignored() -> Option<c_int> {
    let probe = Command::new("sh").args(["-c", "kill -HUP $$"]).output();
    let is_ignored = probe.is_ok_and(|probe| probe.status.success());
    (!is_ignored).then_some(signal_hook::consts::SIGHUP)
}

#[cfg(not(unix))]
fn hangup_unless_ignored() -> Option<c_int> {
    None
}

pub(super) fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// Runs `work` on a thread of its own, which is left behind if the wait ends first.
pub(super) fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Unfinished> {
    /// What a main thread usually has, since that is where graph-opt runs passes.
    const STACK_BYTES: usize = 8 << 20;
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    worker
        .spawn(move || drop(sender.send(work())))
        .map_err(|error| Unfinished::cannot("start a thread", &error))?;
    let start = Instant::now();
    while !is_interrupted() {
        match receiver.recv_timeout(POLL) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Timeout) if start.elapsed() < limit => {}
            Err(RecvTimeoutError::Timeout) => return Err(Unfinished::TimedOut),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Unfinished::Failed(Diagnostic::error("the test itself panicked")));
            }
        }
    }
    Err(Unfinished::Interrupted)
}

/// Runs a test's shell in a process group of its own. However the wait ends, nothing in that group
/// outlives it. Ctrl-C does not reach the group, so call [`catch_interrupts`] first.
pub(super) fn run_shell(shell: &mut Command, limit: Duration) -> Result<ExitStatus, Unfinished> {
    let failed = |error| Unfinished::cannot("run a shell", &error);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(shell, 0);
    let mut child = shell.spawn().map_err(failed)?;
    let leader = child.id();
    let status = within(limit, move || child.wait());
    end_group(leader, status.is_err());
    status?.map_err(failed)
}

/// A group that `is_cut_short` first gets a moment to clean up, since one of our own programs in it
/// may have a group of its own to end.
#[cfg(unix)]
fn end_group(leader: u32, is_cut_short: bool) {
    use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

    const GRACE: Duration = Duration::from_millis(500);
    let Some(group) = leader.try_into().ok().and_then(Pid::from_raw) else { return };
    if is_cut_short && kill_process_group(group, Signal::TERM).is_ok() {
        let start = Instant::now();
        while start.elapsed() < GRACE && test_kill_process_group(group).is_ok() {
            thread::sleep(POLL);
        }
    }
    let _ = kill_process_group(group, Signal::KILL);
}

#[cfg(not(unix))]
fn end_group(_: u32, _: bool) {}
