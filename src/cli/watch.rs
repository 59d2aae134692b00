//! Waits for work that may never end: until it does, its time is up, or the user presses Ctrl-C.

use std::io::{self, IsTerminal};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::{consts, flag};

use crate::base::{Diagnostic, cannot};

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
        Self::Failed(cannot(what, error))
    }
}

/// Whether a signal ends the process, as it would with no handler.
static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let is_fatal = Arc::new(AtomicBool::new(true));
    let mut signals = vec![consts::SIGINT, consts::SIGTERM];
    #[cfg(unix)]
    {
        // A handler would undo `nohup`, which takes all three streams off the terminal.
        let streams: [&dyn IsTerminal; 3] = [&io::stdin(), &io::stdout(), &io::stderr()];
        signals.extend(streams.iter().any(|stream| stream.is_terminal()).then_some(consts::SIGHUP));
        // Past the limit on a file's size, a write then fails like any other.
        let _ = flag::register(consts::SIGXFSZ, Arc::default());
    }
    for signal in signals {
        let _ = flag::register_conditional_default(signal, is_fatal.clone());
        let _ = flag::register(signal, IS_INTERRUPTED.clone());
    }
    is_fatal
});

/// While this lives, Ctrl-C, `SIGTERM` and `SIGHUP` end the current wait, and not the process.
pub(super) struct Catching(());

static CATCHERS: AtomicUsize = AtomicUsize::new(0);

pub(super) fn catch_interrupts() -> Catching {
    CATCHERS.fetch_add(1, Ordering::SeqCst);
    IS_FATAL.store(false, Ordering::SeqCst);
    Catching(())
}

impl Drop for Catching {
    fn drop(&mut self) {
        IS_FATAL.store(CATCHERS.fetch_sub(1, Ordering::SeqCst) == 1, Ordering::SeqCst);
    }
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

/// Runs a test's shell in a [`ProcessGroup`] of its own.
pub(super) fn run_shell(shell: &mut Command, limit: Duration) -> Result<ExitStatus, Unfinished> {
    let mut group = ProcessGroup::default();
    let mut child = group.spawn(shell)?;
    let status = group.wait(limit, move || child.wait())?;
    status.map_err(|error| Unfinished::cannot("wait for the shell", &error))
}

/// Processes that end when this is dropped, with all that they have started. Ctrl-C does not reach
/// them, so call [`catch_interrupts`] first.
#[derive(Default)]
pub(super) struct ProcessGroup {
    leader: Option<u32>,
    is_cut_short: bool,
}

impl ProcessGroup {
    pub fn spawn(&mut self, command: &mut Command) -> Result<Child, Unfinished> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, self.leader.unwrap_or(0) as i32);
        let child = command.spawn().map_err(|error| {
            Unfinished::cannot(&format!("run `{}`", command.get_program().display()), &error)
        })?;
        self.leader.get_or_insert(child.id());
        Ok(child)
    }

    /// As [`within`], for `work` that waits for the group's processes.
    pub fn wait<T: Send + 'static>(
        mut self,
        limit: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Unfinished> {
        let outcome = within(limit, work);
        self.is_cut_short = outcome.is_err();
        outcome
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.leader.into_iter().for_each(|leader| end_group(leader, self.is_cut_short));
    }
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
