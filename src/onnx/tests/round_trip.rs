//! Properties of export, on random programs.

use super::*;
use crate::interp::{Baseline, Limits};
use crate::ir::OpKind;
use crate::passes::{ALL, Pipeline};
use crate::random::{Mix, program, seeds};

const LIMITS: Limits = Limits { steps: 20_000, memory: 1 << 24 };
const EXPRESSIBLE: Mix = Mix { effects: false, replicas: false, ..Mix::EVERYTHING };

/// Export may round `bf16` twice, correct a mean by a division, and spell out a fused op.
fn keeps_every_bit(module: &Module) -> bool {
    let mut values = module.functions().flat_map(|function| module.values_of(function));
    values.all(|value| module.ty(value).elem() != ElemType::BF16)
        && module.walk_all().all(|op| {
            !matches!(module.kind(op), OpKind::AveragePool | OpKind::Gelu | OpKind::RmsNorm)
        })
}

/// ONNX has no flags such as `variable`, which a comparison expects.
fn restore_flags(original: &Module, copy: &mut Module) {
    let arguments = |module: &Module| {
        module.arguments(module.body(module.function_named("main").unwrap())).to_vec()
    };
    copy.rewrite(|copy| {
        for (old, new) in arguments(original).into_iter().zip(arguments(copy)) {
            copy.set_argument_attrs(new, original.argument_attrs(old).clone());
        }
    });
}

#[test]
fn what_is_exported_imports_with_the_same_results() {
    let (mut compared, count) = (0, seeds(500).count());
    for seed in seeds(500) {
        let module = program(seed, &EXPRESSIBLE);
        let Ok(bytes) = export_bytes(&module) else { continue };
        let mut copy = import_bytes(bytes).unwrap_or_else(|e| panic!("seed {seed}: {e}\n{module}"));
        if let Ok(baseline) = Baseline::record_within(&module, seed, LIMITS)
            && keeps_every_bit(&module)
        {
            restore_flags(&module, &mut copy);
            baseline
                .compare(&copy)
                .unwrap_or_else(|e| panic!("seed {seed}: {e}\n{module}\n{copy}"));
            compared += 1;
        }
    }
    assert!(compared >= count / 3, "only {compared} of {count} were compared");
}

#[test]
fn sharing_storage_never_stands_in_the_way() {
    let inplace = Pipeline::parse("inplace", ALL).unwrap();
    for seed in seeds(500) {
        let mut module = program(seed, &Mix { writes: false, ..EXPRESSIBLE });
        if export(&module).is_ok() {
            inplace.run(&mut module).unwrap();
            export(&module).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{module}"));
        }
    }
}
