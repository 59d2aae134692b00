//! Shows on a terminal what a tool is busy with.

use std::fmt::Display;
use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Quicker work shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);

/// Draws only on a terminal, and leaves nothing behind.
pub(super) fn spinner(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// Shows `activity` and its time if `work` takes long. That must not use the terminal itself.
pub(super) fn during<R>(activity: impl Display, work: impl FnOnce() -> R) -> R {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    let (is_running, ended) = mpsc::channel::<()>();
    let activity = activity.to_string();
    std::thread::scope(move |scope| {
        // With no thread to spare, the work goes on unseen.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                let spinner = spinner("{spinner} {elapsed} {wide_msg}");
                let _shown = spinner.with_elapsed(PATIENCE).with_message(activity);
                let _ = ended.recv();
            }
        });
        let _ends_when_dropped = is_running;
        work()
    })
}
