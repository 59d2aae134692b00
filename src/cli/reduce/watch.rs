//! Waits for work that may never end: until it does, its time is up, or the user presses Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::Diagnostic;
use crate::cli::files;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Why a test gave no verdict.
pub(super) enum NoVerdict {
    TimedOut,
    Interrupted,
    /// No later test would fare better.
    Failed(Diagnostic),
}

impl NoVerdict {
    pub fn cannot(what: &str, error: &std::io::Error) -> Self {
        Self::Failed(Diagnostic::error(format!("cannot {what}: {}", files::reason(error))))
    }
}

/// From now on Ctrl-C, `SIGTERM` and `SIGHUP` end the wait in hand, and not the process.
pub(super) fn catch_interrupts() -> Result<(), Diagnostic> {
    ctrlc::set_handler(|| IS_INTERRUPTED.store(true, Ordering::Relaxed))
        .map_err(|error| Diagnostic::error(format!("cannot catch Ctrl-C: {error}")))
}

/// Runs `work` on a thread of its own, which is left behind if the wait ends first.
pub(super) fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, NoVerdict> {
    const POLL: Duration = Duration::from_millis(20);
    /// What a main thread usually has, since that is where graph-opt runs passes.
    const STACK_BYTES: usize = 8 << 20;
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    worker
        .spawn(move || drop(sender.send(work())))
        .map_err(|error| NoVerdict::cannot("start a thread", &error))?;
    let start = Instant::now();
    while !IS_INTERRUPTED.load(Ordering::Relaxed) {
        match receiver.recv_timeout(POLL) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Timeout) if start.elapsed() < limit => {}
            Err(RecvTimeoutError::Timeout) => return Err(NoVerdict::TimedOut),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(NoVerdict::Failed(Diagnostic::error("the test itself panicked")));
            }
        }
    }
    Err(NoVerdict::Interrupted)
}
