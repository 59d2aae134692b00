//! Shows that wrong passes are caught, reproduced and reduced.
//!
//! Called as `faulty-opt` or `faulty-reduce`, this program is that tool with the passes below.
//! Called as `my-opt`, it is the example of that name, whose pass is right. Otherwise it puts
//! itself on `PATH` under those names, and runs the lit tests in `faulty_passes/`.

#[path = "../examples/my-opt.rs"]
mod my_opt;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use graph_opt::ir::{OpId, OpKind, Point, Storage};
use graph_opt::passes::Pass;
use graph_opt::{Module, NewOp, cli};
use libtest_mimic::{Arguments, Failed, Trial};

const FAULTY: &[&Pass] = &[
    &Pass::new("flip-sub", "Takes `sub` to be commutative", |ir, _| {
        for op in all(ir, OpKind::Sub) {
            ir.set_operands(op, &[ir.operands(op)[1], ir.operands(op)[0]]);
        }
        Ok(())
    }),
    &Pass::new("swap-stores", "Moves the first `host_store` after the second", |ir, _| {
        if let [first, second, ..] = all(ir, OpKind::HostStore)[..] {
            ir.move_op(first, Point::After(second));
        }
        Ok(())
    }),
    &Pass::new("drop-stores", "Takes `host_store` to be dead", |ir, _| {
        all(ir, OpKind::HostStore).into_iter().for_each(|op| ir.erase(op));
        Ok(())
    }),
    &Pass::new("neg-in-place", "Lets every `neg` overwrite its operand", |ir, _| {
        all(ir, OpKind::Neg).into_iter().for_each(|op| ir.set_storage(op, Storage::InPlace(0)));
        Ok(())
    }),
    &Pass::new("drop-copies", "Takes every `identity` to be needless", |ir, _| {
        for op in all(ir, OpKind::Identity) {
            ir.replace(op, &[], &[ir.operands(op)[0]]);
        }
        Ok(())
    }),
    &Pass::new("erase-exp", "Erases `exp`, though it is used", |ir, _| {
        all(ir, OpKind::Exp).into_iter().for_each(|op| ir.erase(op));
        Ok(())
    }),
    &Pass::new("tanh-to-erf", "Confuses two curves", |ir, _| {
        for op in all(ir, OpKind::Tanh) {
            let erf = ir.insert(Point::Before(op), NewOp::new(OpKind::Erf, ir.operands(op)));
            ir.replace_with_op(op, erf);
        }
        Ok(())
    }),
    &Pass::new("panic-on-erf", "Has two bugs with one message", |ir, _| {
        assert!(all(ir, OpKind::Erf).is_empty(), "unexpected op");
        assert!(all(ir, OpKind::Sin).is_empty(), "unexpected op");
        Ok(())
    }),
    &Pass::new("reject-log", "Gives an error for `log`", |ir, _| {
        all(ir, OpKind::Log).first().map_or(Ok(()), |&log| Err(ir.error(log, "unexpected op")))
    }),
    &Pass::new(
        "hang-on-log",
        "Gives an error for `log`, or hangs if there is no `cos`",
        |ir, _| {
            let Some(&log) = all(ir, OpKind::Log).first() else { return Ok(()) };
            while all(ir, OpKind::Cos).is_empty() {
                std::thread::park();
            }
            Err(ir.error(log, "unexpected op"))
        },
    ),
];

fn all(module: &Module, kind: OpKind) -> Vec<OpId> {
    module.walk_all().filter(|&op| module.kind(op) == kind).collect()
}

fn main() -> io::Result<ExitCode> {
    let program = env::args_os().next().map(PathBuf::from).unwrap_or_default();
    match program.file_name().and_then(|name| name.to_str()) {
        Some("faulty-opt") => Ok(cli::opt::main_with(FAULTY)),
        Some("faulty-reduce") => Ok(cli::reduce::main_with(FAULTY)),
        Some("my-opt") => Ok(my_opt::main()),
        _ => run_tests(),
    }
}

fn run_tests() -> io::Result<ExitCode> {
    let tools = tempfile::tempdir()?;
    for name in ["faulty-opt", "faulty-reduce", "my-opt"] {
        std::os::unix::fs::symlink(env::current_exe()?, tools.path().join(name))?;
    }
    let mut trials = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faulty_passes"))? {
        let (entry, tools) = (entry?, tools.path().to_owned());
        let name = entry.file_name().display().to_string();
        trials.push(Trial::test(name, move || run(&entry.path(), tools)));
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn run(test: &Path, tools: PathBuf) -> Result<(), Failed> {
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([tools].into_iter().chain(env::split_paths(&path)))?;
    let mut runner = Command::new(env!("CARGO_BIN_EXE_graph-check"));
    let output = runner.arg("--run").arg(test).env("PATH", path).output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}
