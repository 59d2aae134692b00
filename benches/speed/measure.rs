//! Runs commands, and takes their wall time and peak memory.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;
use wait4::Wait4;

use crate::Outcome;

pub const GRAPH_OPT: &str = env!("CARGO_BIN_EXE_graph-opt");

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub mebibytes: f64,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.seconds {
            ..0.1 => write!(f, "{:.1} ms, {:.0} MiB", 1000.0 * self.seconds, self.mebibytes),
            _ => write!(f, "{:.2} s, {:.0} MiB", self.seconds, self.mebibytes),
        }
    }
}

/// A folder of inputs, which commands run in.
pub struct Bench {
    folder: TempDir,
}

impl Bench {
    pub fn new() -> io::Result<Self> {
        Ok(Self { folder: TempDir::new()? })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(
        &self,
        name: &str,
        generate: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut out = BufWriter::new(File::create(self.path(name))?);
        generate(&mut out)?;
        // Otherwise the kernel would write it back in the middle of a measurement.
        out.into_inner()?.sync_all()
    }

    /// Runs a command, which must succeed. What it prints is thrown away.
    pub fn run(&self, command: &[&str]) -> Outcome<Cost> {
        let start = Instant::now();
        let mut process = Command::new(command[0]);
        process.args(&command[1..]).current_dir(&self.folder).stdout(Stdio::null());
        let usage = process
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", command[0]))?
            .wait4()?;
        if !usage.status.success() {
            return Err(format!("`{}` failed", command.join(" ")).into());
        }
        Ok(Cost {
            seconds: start.elapsed().as_secs_f64(),
            mebibytes: usage.rusage.maxrss as f64 / f64::from(1 << 20),
        })
    }

    /// The instructions that a command executes on all its threads, by callgrind.
    pub fn instructions(&self, command: &[&str]) -> Outcome<u64> {
        let valgrind = ["valgrind", "--quiet", "--tool=callgrind", "--callgrind-out-file=counts"];
        self.run(&[&valgrind, command].concat())?;
        let counts = std::fs::read_to_string(self.path("counts"))?;
        let total = counts.lines().find_map(|line| line.strip_prefix("summary: "));
        Ok(total.ok_or("callgrind wrote no summary")?.parse()?)
    }

    /// Runs the commands in turn, several times over, and gives each one's median.
    pub fn compare<const N: usize>(
        &self,
        rounds: usize,
        commands: [&[&str]; N],
    ) -> Outcome<[Cost; N]> {
        let mut costs = [const { Vec::new() }; N];
        for _ in 0..rounds {
            for (costs, command) in costs.iter_mut().zip(commands) {
                costs.push(self.run(command)?);
            }
        }
        Ok(costs.map(|mut costs: Vec<Cost>| {
            costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            costs[rounds / 2]
        }))
    }
}

/// Starts a Markdown table.
pub fn print_header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
