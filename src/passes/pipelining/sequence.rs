//! The passes that turn a placed graph into a checked pipeline.

use super::{
    chain_ipucopy, contiguate_ipucopy, fuse_stages, infer_stages, insert_ipucopy, merge_ipucopy,
    verify_pipeline,
};
use crate::passes::Pass;

pub(crate) const PASS: Pass = Pass::sequence(
    "pipeline",
    "Turn a placed graph into a checked pipeline",
    &[
        &infer_stages::PASS,
        &fuse_stages::PASS,
        &insert_ipucopy::PASS,
        &chain_ipucopy::PASS,
        &contiguate_ipucopy::PASS,
        &merge_ipucopy::PASS,
        &verify_pipeline::PASS,
    ],
)
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
The sequence `infer-stages`, `fuse-stages`, `insert-ipucopy`, `chain-ipucopy`,
`contiguate-ipucopy`, `merge-ipucopy`, `verify-pipeline`. Every op needs an IPU first, by hand or
from `auto-shard`.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %a = exp(%x) {ipu = 0}
  %b = neg(%a) {ipu = 1}
  %c = add(%b, %x) {ipu = 2}
  return %c
}";

#[cfg(test)]
mod tests {
    use crate::base::Diagnostic;
    use crate::interp::{Baseline, Limits};
    use crate::ir::{Module, OpKind};
    use crate::passes::{ALL, Pipeline};
    use crate::random::{Mix, Placing, program, seeds};

    fn run(module: &Module, passes: &str) -> Result<Module, Diagnostic> {
        let mut module = module.clone();
        let outcome = Pipeline::parse(passes, ALL).unwrap().run(&mut module);
        if let Some(error) = outcome.err().and_then(|mut errors| errors.pop()) {
            assert!(error.span.is_some(), "{error} has no location");
            return Err(error);
        }
        Ok(module)
    }

    /// The programs that run, each with its seed and its results.
    fn programs(count: u64, placement: Placing) -> impl Iterator<Item = (u64, Module, Baseline)> {
        seeds(count).filter_map(move |seed| {
            let text = program(seed, &Mix { placement, ..Mix::EVERYTHING }).to_string();
            let (module, limits) =
                (text.parse().unwrap(), Limits { steps: 20_000, memory: 1 << 24 });
            let baseline = Baseline::record_within(&module, seed, limits).ok()?;
            Some((seed, module, baseline))
        })
    }

    fn check(seed: u64, before: &Module, after: &Module, baseline: &Baseline) {
        let context = format!("seed {seed}\n{before}\n{after}");
        baseline.compare(after).unwrap_or_else(|error| panic!("{error}, {context}"));
        let again = run(after, "pipeline").unwrap_or_else(|error| panic!("{error}, {context}"));
        assert_eq!(again.to_string(), after.to_string(), "a second run changes {context}");
        if run(before, "verify-alias").is_ok() {
            run(after, "verify-alias").unwrap_or_else(|error| panic!("{error}, {context}"));
        }
        // This asks the IR itself, so it does not share a fault with `verify-pipeline`.
        for op in after.walk_all().filter(|&op| after.kind(op) != OpKind::IpuCopy) {
            let is_plain = !after.kind(op).has_body() && !after.kind(op).is_terminator();
            let Some(ipu) = after.effective_placement(op).ipu.filter(|_| is_plain) else {
                continue;
            };
            let made = after.operands(op).iter().filter(|&&value| {
                after.producer(value).is_some_and(|maker| !after.kind(maker).has_body())
            });
            let mut ipus = made.filter_map(|&value| after.producing_ipu(value));
            assert!(ipus.all(|other| other == ipu), "{} crosses, {context}", after.describe(op));
        }
    }

    #[test]
    fn placed_programs_come_out_equivalent_or_get_a_located_error() {
        let (mut tried, mut with_copies) = (0, 0);
        for (seed, module, baseline) in programs(250, Placing::InStages) {
            tried += 1;
            if let Ok(piped) = run(&module, "pipeline") {
                check(seed, &module, &piped, &baseline);
                with_copies += usize::from(piped.op_count() > module.op_count());
            }
        }
        assert!(with_copies * 4 > tried, "only {with_copies} of {tried} came out with copies");
    }

    #[test]
    fn all_that_auto_shard_splits_can_be_pipelined() {
        let (mut tried, mut split, mut returning) = (0, 0, 0);
        for (seed, module, baseline) in programs(500, Placing::Never) {
            tried += 1;
            let passes =
                Pipeline::parse(&format!("auto-shard{{ipus={}}}", 2 + seed % 3), ALL).unwrap();
            let target = ["gc200", "gc200,link=1e18"][(seed / 3 % 2) as usize].parse().unwrap();
            let mut sharded = module.clone();
            if passes.for_target(target).run(&mut sharded).is_err() {
                continue;
            }
            (split, returning) = (split + 1, returning + usize::from(sharded.is_staged()));
            match run(&sharded, "pipeline") {
                Ok(piped) => check(seed, &module, &piped, &baseline),
                Err(error) => panic!("seed {seed}: {error}\n{sharded}"),
            }
        }
        assert!(
            split * 2 > tried && returning > 0,
            "of {tried}, {split} were split and {returning} return"
        );
    }

    #[test]
    fn scattered_hops_can_be_chained_and_merged_again() {
        for (seed, module, baseline) in programs(100, Placing::InStages) {
            let passes =
                "infer-stages,fuse-stages,insert-ipucopy,contiguate-ipucopy,merge-ipucopy,pipeline";
            if let Ok(piped) = run(&module, passes) {
                check(seed, &module, &piped, &baseline);
            }
        }
    }
}
