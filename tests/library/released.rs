//! What the manual and the examples of a release show of the library. It must keep compiling.

use std::process::ExitCode;

use graph_opt::analysis::{AliasAnalysis, Precedence, Reason, Refusal, Sharing};
use graph_opt::ir::{ConstantValue, Dense, ElemType, OpId, OpKind, Point, Storage, Type, ValueId};
use graph_opt::passes::{self, Context, Pass, PassOption, Pipeline, Report};
use graph_opt::{Diagnostic, Module, NewOp, Rewriter, cli};

/// Checks that each function can stand for a function pointer of its type.
macro_rules! signatures {
    ($owner:ident { $($name:ident: $signature:ty,)* }) => {
        $(const _: $signature = $owner::$name;)*
    };
}

type Text = &'static str;
type MainWith = fn(&[&'static Pass]) -> ExitCode;
type Verdict = Result<Vec<Precedence>, Refusal>;
type Parsed = Result<Pipeline, Diagnostic>;
type Edit = fn(&mut Rewriter<'_>) -> u8;
type Errors = Vec<Diagnostic>;
type Ir = Rewriter<'static>;
type Running = Context<'static>;
type Run = fn(&mut Rewriter<'_>, &mut Context<'_>) -> Result<(), Diagnostic>;

const _: [MainWith; 2] = [cli::opt::main_with, cli::reduce::main_with];
const _: &[&Pass] = passes::ALL;

signatures!(Pass {
    new: fn(Text, Text, Run) -> Pass,
    with_options: fn(Pass, &'static [PassOption]) -> Pass,
});
signatures!(PassOption { integer: fn(Text, Text, [u64; 2], Text) -> PassOption, });
signatures!(Running {
    option: fn(&Running, &str) -> u8,
    remark: fn(&mut Running, fn() -> Diagnostic),
    count: fn(&mut Running, Text, usize),
});
signatures!(Pipeline {
    parse: fn(&str, &[&'static Pass]) -> Parsed,
    run: fn(&Pipeline, &mut Module) -> Result<Report, Errors>,
});

signatures!(Module {
    rewrite: fn(&mut Module, Edit) -> u8,
    kind: fn(&Module, OpId) -> OpKind,
    operands: fn(&Module, OpId) -> &[ValueId],
    result: fn(&Module, OpId) -> ValueId,
    storage: fn(&Module, OpId) -> Storage,
    constant: fn(&Module, OpId) -> Option<ConstantValue<'_>>,
    remark: fn(&Module, OpId, String) -> Diagnostic,
    ty: fn(&Module, ValueId) -> &Type,
    producer: fn(&Module, ValueId) -> Option<OpId>,
});
signatures!(Type { elem: fn(&Type) -> ElemType, });
signatures!(ElemType { is_float: fn(ElemType) -> bool, });
signatures!(Dense { uniform_integer: fn(&Dense) -> Option<i128>, });
signatures!(NewOp { new: fn(OpKind, &[ValueId]) -> NewOp, like: fn(NewOp, OpId) -> NewOp, });
signatures!(Ir {
    insert: fn(&mut Ir, Point, NewOp) -> OpId,
    replace: fn(&mut Ir, OpId, &[OpId], &[ValueId]),
});

signatures!(AliasAnalysis {
    new: fn(&Module) -> AliasAnalysis,
    may_alias: fn(&AliasAnalysis, ValueId, ValueId) -> bool,
    aliases: fn(&AliasAnalysis, &Module, ValueId) -> Vec<ValueId>,
    contains: fn(&AliasAnalysis, ValueId, ValueId) -> bool,
    is_writable: fn(&AliasAnalysis, ValueId) -> bool,
    may_read: fn(&AliasAnalysis, &Module, OpId, ValueId) -> bool,
    may_overwrite: fn(&AliasAnalysis, &Module, OpId, ValueId) -> bool,
    values_read: fn(&AliasAnalysis, &Module, OpId) -> Vec<ValueId>,
    values_overwritten: fn(&AliasAnalysis, &Module, OpId) -> Vec<ValueId>,
});
signatures!(Sharing {
    new: fn(&Module) -> Sharing,
    check: fn(&mut Sharing, &Module, OpId, Storage) -> Verdict,
});

/// Iterators, fields and variants.
const _: fn(&Module, Refusal, Precedence) = |module, refusal, order| {
    let _: Vec<OpId> = module.walk_all().collect();
    let _: Vec<ValueId> = module.values_of(module.function_named("main").unwrap()).collect();
    let _: (bool, OpId, OpId) = (refusal.reason == Reason::Variable, order.earlier, order.later);
    let _ = (Point::Before(order.later), Storage::Fresh, Storage::InPlace(0));
    let _ = matches!(module.kind(order.later), OpKind::Pow | OpKind::Mul);
    let _ = matches!(module.constant(order.later), Some(ConstantValue::Dense(_)));
};
