//! Where a test's commands, and what they print, go.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Stdio;

pub(super) enum Log {
    /// All is shown as it comes.
    Shown,
    /// Only standard error is.
    ErrorsShown,
    /// All is kept, in case the test fails.
    Kept(File),
}

impl Log {
    pub fn kept() -> io::Result<Self> {
        tempfile::tempfile().map(Self::Kept)
    }

    pub fn stdout(&self) -> io::Result<Stdio> {
        Ok(match self {
            Self::Shown => io::stdout().into(),
            Self::ErrorsShown => Stdio::null(),
            Self::Kept(file) => file.try_clone()?.into(),
        })
    }

    pub fn stderr(&self) -> io::Result<Stdio> {
        match self {
            Self::Shown | Self::ErrorsShown => Ok(Stdio::inherit()),
            Self::Kept(_) => self.stdout(),
        }
    }

    pub fn shows_commands(&self) -> bool {
        !matches!(self, Self::ErrorsShown)
    }

    /// Adds a command that is about to run. As on a terminal, a failure to write is ignored.
    pub fn announce(&self, command: &str) {
        let line = format!("$ {command}\n");
        let _ = match self {
            Self::Shown => io::stderr().write_all(line.as_bytes()),
            Self::ErrorsShown => Ok(()),
            Self::Kept(file) => (&*file).write_all(line.as_bytes()),
        };
    }

    /// Shows what was kept, on standard error.
    pub fn show(&mut self) {
        if let Self::Kept(file) = self {
            let _ = file.rewind().and_then(|()| io::copy(file, &mut io::stderr()));
        }
    }
}
