//! Measures the share of wrong edits that `--verify-equivalence` catches.
//!
//! `cargo bench --bench mutation` edits the examples and the ONNX test models, and MiniLM's ONNX
//! file if `MINILM` names it. Words after `--` keep only the subjects whose names hold one of them.

mod edits;
mod oracle;

use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use graph_opt::passes::{Pass, PassOption};
use graph_opt::{Module, cli};

use crate::oracle::Oracle;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// With this variable set, the program is graph-opt with the pass [`MUTATE`].
const AS_GRAPH_OPT: &str = "MUTATION_AS_GRAPH_OPT";

const MUTATE: Pass = Pass::new("mutate", "Makes one wrong edit", |ir, context| {
    let (op, edit) = edits::all(ir).swap_remove(context.option("edit"));
    edit.apply(ir, op);
    Ok(())
})
.with_options(&[PassOption::integer("edit", "0", [0, u32::MAX as u64], "Which edit")]);

/// How many mutants of a subject to sample, and how many inputs the oracle tries on each.
#[derive(Clone, Copy)]
struct Effort {
    mutants: usize,
    inputs: usize,
}

const SMALL: Effort = Effort { mutants: usize::MAX, inputs: 64 };
const MEDIUM: Effort = Effort { mutants: 20, inputs: 64 };
const LARGE: Effort = Effort { mutants: 20, inputs: 8 };

/// A file, the flags that make a subject of it, and the effort. Models with opaque ops are left
/// out, since `graph-run` cannot run them.
const SUBJECTS: &[(&str, &[&str], Effort)] = &[
    ("examples/mlp.gir", &[], SMALL),
    ("examples/mlp.gir", &["-p", "auto-shard{ipus=3},pipeline,inplace"], SMALL),
    ("examples/train-step.gir", &[], MEDIUM),
    ("examples/train-step.gir", &["-p", "lower-scan-outputs,inplace"], MEDIUM),
    ("test-files/onnx/Inputs/functions.onnx", &[], SMALL),
    ("test-files/onnx/Inputs/loops.onnx", &[], SMALL),
    ("test-files/onnx/Inputs/scan.onnx", &[], SMALL),
    ("test-files/onnx/Inputs/symbolic.onnx", &["--dim=batch=2", "--dim=length=3"], SMALL),
    ("examples/minilm.gir", &[], LARGE),
    ("examples/minilm-4ipu.gir", &["-p", "inplace"], LARGE),
];

const MINILM_FLAGS: &[&str] = &["--dim=batch_size=1", "--dim=sequence_length=16"];

#[derive(Default)]
struct Tally {
    mutants: usize,
    /// By the oracle's verdict.
    changing: usize,
    caught: usize,
    /// Caught, though the oracle saw no change.
    caught_besides: usize,
}

impl Tally {
    fn add(&mut self, changes: bool, is_caught: bool) {
        self.mutants += 1;
        self.changing += usize::from(changes);
        self.caught += usize::from(changes && is_caught);
        self.caught_besides += usize::from(!changes && is_caught);
    }

    fn print(&self, name: &str) {
        let Self { mutants, changing, caught, caught_besides } = self;
        let share = 100.0 * *caught as f64 / *changing as f64;
        println!("| {name} | {mutants} | {changing} | {caught} ({share:.1}%) | {caught_besides} |");
    }
}

fn main() -> Outcome<ExitCode> {
    if env::var_os(AS_GRAPH_OPT).is_some() {
        return Ok(cli::opt::main_with(&[&MUTATE]));
    }
    let (flags, words): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|word| word == "--bench");
    // `cargo test --all-targets` runs this too, but without the flag.
    if flags.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let minilm = env::var("MINILM").ok();
    let subjects =
        SUBJECTS.iter().copied().chain(minilm.as_deref().map(|file| (file, MINILM_FLAGS, LARGE)));
    println!(
        "| Subject | Mutants | Change a result | Caught of those | Caught besides |\n|---|---|---|---|---|"
    );
    let mut total = Tally::default();
    for (file, flags, effort) in subjects {
        let name = [&[file.rsplit('/').next().unwrap_or(file)], flags].concat().join(" ");
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            let mut tally = Tally::default();
            for (changes, is_caught) in judge_mutants(file, flags, effort)? {
                tally.add(changes, is_caught);
                total.add(changes, is_caught);
            }
            tally.print(&name);
        }
    }
    total.print("All");
    Ok(ExitCode::SUCCESS)
}

/// For each valid mutant of a subject: whether it changes a result, and whether it is caught.
fn judge_mutants(file: &str, flags: &[&str], effort: Effort) -> Outcome<Vec<(bool, bool)>> {
    let folder = tempfile::tempdir()?;
    let [original, mutant] = ["original.gir", "mutant.gir"].map(|name| folder.path().join(name));
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if !graph_opt()?.arg(&file).args(flags).arg("-o").arg(&original).status()?.success() {
        return Err(format!("cannot prepare {}", file.display()).into());
    }
    let module: Module = fs::read_to_string(&original)?.parse()?;
    let oracle = Oracle::new(&module, &original, effort.inputs)?;
    if oracle.sees_a_change(&original)? {
        return Err("the oracle sees a change where there is none".into());
    }
    let mut verdicts = Vec::new();
    for (number, (op, edit)) in edits::all(&module).into_iter().enumerate() {
        let mut edited = module.clone();
        edited.rewrite(|ir| edit.apply(ir, op));
        if edited.verify().is_err() {
            continue;
        }
        let Some(is_caught) = is_caught(&original, number)? else { continue };
        fs::write(&mutant, edited.to_string())?;
        let changes = oracle.sees_a_change(&mutant)?;
        if changes != is_caught {
            let name = module.results(op).first().map_or("", |&result| module.name(result));
            let verdict = if changes { "missed" } else { "caught besides" };
            eprintln!("{verdict}: {edit:?} at `%{name} = {}`", module.kind(op));
        }
        verdicts.push((changes, is_caught));
        if verdicts.len() == effort.mutants {
            break;
        }
    }
    Ok(verdicts)
}

/// `None` if the pass manager undid the edit, which leaves nothing to catch.
fn is_caught(original: &Path, edit: usize) -> Outcome<Option<bool>> {
    let pass = format!("mutate{{edit={edit}}}");
    let output = graph_opt()?.arg(original).args(["-p", &pass, "--verify-equivalence"]).output()?;
    let errors = String::from_utf8(output.stderr)?;
    match output.status.success() {
        false if !errors.contains("`mutate` changed the program's results") => Err(errors.into()),
        true if errors.contains("`mutate` was undone") => Ok(None),
        is_accepted => Ok(Some(!is_accepted)),
    }
}

fn graph_opt() -> Outcome<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.env(AS_GRAPH_OPT, "1");
    Ok(command)
}
