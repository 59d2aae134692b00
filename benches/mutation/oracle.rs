//! Decides whether a mutant changes a result, with `graph-run` and inputs of its own. It shares
//! neither its distributions nor its comparison with `--verify-equivalence`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use graph_opt::Module;
use graph_opt::ir::{ElemType, OpKind, Type};

use crate::Outcome;

/// Tensors with more elements are weights, which all inputs share.
const LARGE: usize = 50_000;
const ITEMS_PER_STREAM: usize = 64;

/// The files that a run saved, and the streams that it stored to, in order.
type Outputs = (BTreeMap<PathBuf, Vec<u8>>, Vec<String>);

pub struct Oracle {
    folder: PathBuf,
    /// The flags of each input that the original runs on, and what it gives.
    cases: Vec<(Vec<String>, Outputs)>,
}

impl Oracle {
    /// Draws inputs until the original has run on `wanted` of them.
    pub fn new(module: &Module, original: &Path, wanted: usize) -> Outcome<Self> {
        let folder = original.with_extension("oracle");
        fs::create_dir(&folder)?;
        let mut oracle = Self { folder, cases: Vec::new() };
        for seed in 0..4 * wanted as u64 {
            let flags = oracle.draw_inputs(module, seed)?;
            if let Some(outputs) = oracle.run(original, &flags)? {
                oracle.cases.push((flags, outputs));
            }
            if oracle.cases.len() == wanted {
                break;
            }
        }
        if oracle.cases.is_empty() {
            return Err("the original runs on none of the oracle's inputs".into());
        }
        Ok(oracle)
    }

    pub fn sees_a_change(&self, mutant: &Path) -> Outcome<bool> {
        for (flags, expected) in &self.cases {
            if self.run(mutant, flags)?.as_ref() != Some(expected) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn draw_inputs(&self, module: &Module, seed: u64) -> Outcome<Vec<String>> {
        let main = module.function_named("main").ok_or("there is no `@main`")?;
        let arguments = module.arguments(module.body(main)).iter();
        let mut inputs: Vec<_> =
            arguments.map(|&each| (format!("%{}", module.name(each)), module.ty(each))).collect();
        for load in module.walk_all().filter(|&op| module.kind(op) == OpKind::HostLoad) {
            let name = format!("stream:{}", module.attrs(load).text("stream").unwrap_or_default());
            inputs.extend(vec![(name, module.ty(module.result(load))); ITEMS_PER_STREAM]);
        }
        let (mut random, mut flags) = (Rng::with_seed(seed), Vec::new());
        for (index, (name, ty)) in inputs.into_iter().enumerate() {
            let is_weight = ty.element_count() > LARGE;
            let file =
                self.folder.join(format!("{index}.{}.npy", if is_weight { 0 } else { seed }));
            if !file.exists() {
                fs::write(&file, npy(ty, draw(ty, seed, &mut random))?)?;
            }
            flags.push(format!("--input={name}=@{}", file.display()));
        }
        Ok(flags)
    }

    /// `None` if the run fails.
    fn run(&self, program: &Path, flags: &[String]) -> Outcome<Option<Outputs>> {
        let saved = tempfile::tempdir_in(&self.folder)?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_graph-run"));
        command
            .arg(program)
            .args(flags)
            .arg("--max-steps=100000")
            .arg("--output-dir")
            .arg(saved.path());
        let output = command.output()?;
        if !output.status.success() {
            return Ok(None);
        }
        let (mut files, mut pending) = (BTreeMap::new(), vec![saved.path().to_owned()]);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
            } else {
                files.insert(
                    path.strip_prefix(saved.path())?.to_owned(),
                    with_one_nan(fs::read(&path)?),
                );
            }
        }
        let printed = String::from_utf8(output.stdout)?;
        let streams =
            printed.lines().filter_map(|line| Some(line.split_once(" <- ")?.0.to_owned()));
        Ok(Some((files, streams.collect())))
    }
}

/// Elements from a distribution that is itself drawn. Every other seed keeps to tame ones, on which
/// a deep network stays finite.
fn draw(ty: &Type, seed: u64, random: &mut Rng) -> Vec<f64> {
    let is_tame = seed.is_multiple_of(2) || ty.element_count() > LARGE;
    let (shape, magnitude) = (random.u8(..4), 10f64.powf(random.f64() * 6.0 - 3.0));
    let (low, high) =
        [(0, 1), (0, 4), (1, 8), (-3, 3), (0, 100)][random.usize(..if is_tame { 1 } else { 5 })];
    let element = |_| {
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * random.f64()).cos();
        match shape {
            _ if ty.elem() == ElemType::I1 => random.bool().into(),
            _ if !ty.elem().is_float() => random.i32(low..=high).into(),
            _ if is_tame => normal * if ty.element_count() > LARGE { 0.05 } else { 0.7 },
            0 => normal * magnitude,
            1 => normal.exp() * magnitude,
            2 => (normal * 2.0).round(),
            _ => normal + magnitude,
        }
    };
    (0..ty.element_count()).map(element).collect()
}

fn npy(ty: &Type, elements: Vec<f64>) -> Outcome<Vec<u8>> {
    let elements = elements.into_iter();
    let (descr, data): (_, Vec<u8>) = match ty.elem() {
        ElemType::F32 => ("<f4", elements.flat_map(|each| (each as f32).to_le_bytes()).collect()),
        ElemType::I32 => ("<i4", elements.flat_map(|each| (each as i32).to_le_bytes()).collect()),
        ElemType::I64 => ("<i8", elements.flat_map(|each| (each as i64).to_le_bytes()).collect()),
        ElemType::I1 => ("|b1", elements.map(|each| each as u8).collect()),
        other => return Err(format!("the oracle cannot draw {other}").into()),
    };
    let shape: String = ty.shape().iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape})}}\n");
    Ok([b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &data]
        .concat())
}

/// Makes the NaNs of a saved `f32` tensor all the same. Its header is padded to whole elements.
fn with_one_nan(mut file: Vec<u8>) -> Vec<u8> {
    if file.windows(5).take(32).any(|bytes| bytes == b"'<f4'") {
        let nans =
            file.as_chunks_mut().0.iter_mut().filter(|bytes| f32::from_le_bytes(**bytes).is_nan());
        nans.for_each(|bytes| *bytes = f32::NAN.to_le_bytes());
    }
    file
}
