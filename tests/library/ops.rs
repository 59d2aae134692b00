//! Ops that are defined outside the crate.

use graph_opt::analysis::ReplicaEquality;
use graph_opt::dialect::{AttrDef, Axes, Cost, Elems, OpDef, OpError, View};
use graph_opt::ir::{Attr, ElemType, OpId, Point, Type};
use graph_opt::passes::{ALL, Pipeline};
use graph_opt::{Module, NewOp};

const AXIS: AttrDef<usize> = AttrDef::axis("axis").or(-1);
const BY: AttrDef<i64> = AttrDef::int("by").or(1);

static DIVMOD: OpDef = OpDef::pure("divmod", &["x"], "The quotient, and whether it is exact.")
    .attrs(&[BY.spec])
    .infer_several(|op| {
        let x = op.operand(0, Elems::Integers)?;
        if op.get(BY)? == 0 {
            return Err(BY.error("`by` cannot be 0"));
        }
        Ok(vec![x.clone(), Type::new(ElemType::I1, x.shape())?])
    })
    .evaluate_several(|op, outs| {
        let (x, by) = (op.operands[0], i128::from(op.get(BY)));
        outs[0].fill(x.numbers().map(|x: i128| x / by));
        outs[1].fill(x.numbers().map(|x: i128| i128::from(x % by == 0)));
    });

static FLIP: OpDef = OpDef::pure("flip", &["x"], "Reverses `axis`.")
    .attrs(&[AXIS.spec])
    .infer(|op| Ok(op.operands[0].clone()))
    .view(|op| View::Reverse(Axes::from_slice(&[op.get(AXIS)])));

static SHIFT: OpDef = OpDef::pure("shift", &["x"], "`x + by`.")
    .attrs(&[BY.spec])
    .infer(|op| op.operand(0, Elems::Integers).cloned())
    .evaluate(|op, out| {
        let by = i128::from(op.get(BY));
        out.fill(op.operands[0].numbers().map(|x: i128| x + by));
    })
    .in_place()
    .identity_if(|op| op.get(BY) == 0)
    .composes(|first, second| {
        second.attrs_with(BY, Attr::Int(first.get(BY).wrapping_add(second.get(BY))))
    });

static POSITIVE: OpDef = OpDef::pure("positive", &["x"], "`x`, which must be positive.")
    .infer(|op| op.operand(0, Elems::Integers).cloned())
    .precondition(|op| match op.operands[0].numbers::<i128>().all(|x| x > 0) {
        true => Ok(()),
        false => Err(OpError::at_operand(0, "this is not positive")),
    })
    .evaluate(|op, out| out.fill(op.operands[0].numbers::<i128>()));

static NOISE: OpDef = OpDef::new("noise", &[], "A random number.")
    .infer(|_| Ok(Type::scalar(ElemType::F32)))
    .evaluate(|_, out| out.set(0, fastrand::f64()));

fn try_parse(text: &str) -> Result<Module, String> {
    for def in [&DIVMOD, &FLIP, &SHIFT, &POSITIVE, &NOISE] {
        def.register();
    }
    text.parse().map_err(|error: graph_opt::Diagnostic| error.message)
}

/// The statements of `@main` after some passes, without their types.
fn after(passes: &str, body: &str) -> Vec<String> {
    let mut module = try_parse(&format!("func @main(%x: tensor<2xi32>) {{ {body} }}")).unwrap();
    Pipeline::parse(passes, ALL).unwrap().run(&mut module).unwrap();
    let text = module.to_string();
    let statements = text.lines().filter_map(|line| line.strip_prefix("  ")?.split(" : ").next());
    statements.map(str::to_owned).collect()
}

fn error_of(statement: &str) -> String {
    try_parse(&format!("func @main(%x: tensor<2xi32>) {{ {statement} return }}")).unwrap_err()
}

fn ops_of_main(module: &Module) -> Vec<OpId> {
    module.ops(module.body(module.function_named("main").unwrap())).collect()
}

#[test]
fn several_results_fold() {
    let body = "%c = constant dense<[6, 7]> : tensor<2xi32>
                %q, %exact = divmod(%c) {by = 3}
                return %q, %exact";
    let folded =
        ["%exact = constant dense<[true, false]>", "%q = constant dense<2>", "return %q, %exact"];
    assert_eq!(after("canonicalize", body), folded);
}

#[test]
fn a_constraint_on_a_later_result_survives_folding() {
    let body = "%c = constant dense<[6, 7]> : tensor<2xi32>
                %q, %exact = divmod(%c)
                %y = neg(%x) after(%exact)
                return %q, %exact, %y";
    let statements = after("canonicalize", body);
    assert!(statements[2].starts_with("%y = neg(%x) after("), "{statements:?}");
    try_parse(&format!(
        "func @main(%x: tensor<2xi32>) {{ {} : tensor<2xi1> {} : tensor<2xi32> {} return }}",
        statements[0], statements[1], statements[2]
    ))
    .unwrap();
}

#[test]
fn several_results_merge_and_live_while_one_is_used() {
    let body = "%q, %e = divmod(%x)  %r, %f = divmod(%x)  return %f";
    assert_eq!(after("cse,dce,inplace", body), ["%q, %e = divmod(%x)", "return %e"]);
}

#[test]
fn several_results_are_verified() {
    assert_eq!(error_of("%q = divmod(%x)"), "this `divmod` has 2 results, not 1");
    assert_eq!(error_of("%q, %e = divmod(%x) {by = 0}"), "`by` cannot be 0");
    assert_eq!(error_of("%q, %e = divmod(%x) {inplace = 0}"), "`divmod` cannot work in place");
    assert_eq!(
        error_of("%q, %e = divmod(%x) : tensor<2xi32>, tensor<2xi32>"),
        "the type is written as tensor<2xi32>, but `divmod` gives tensor<2xi1>"
    );
}

#[test]
fn several_results_are_inferred_on_insertion() {
    let mut module = try_parse("func @main(%x: tensor<2xi32>) { return %x }").unwrap();
    let end = ops_of_main(&module)[0];
    let op = module.rewrite(|ir| {
        ir.insert(Point::Before(end), NewOp::new(DIVMOD.register(), ir.operands(end)))
    });
    module.verify().unwrap();
    let elems: Vec<_> = module.results(op).iter().map(|&value| module.ty(value).elem()).collect();
    assert_eq!(elems, [ElemType::I32, ElemType::I1]);
    assert_eq!(module.attr(op, BY), 1);
}

#[test]
fn an_attribute_is_checked_though_inference_never_reads_it() {
    assert_eq!(
        error_of("%y = flip(%x) {axis = 1}"),
        "axis 1 is out of range for a tensor of rank 1"
    );
}

#[test]
fn a_view_gives_the_kernel_and_the_aliases() {
    let body = "%c = constant dense<[1, 2]> : tensor<2xi32>  %y = flip(%c)  return %y";
    assert_eq!(after("canonicalize", body), ["%y = constant dense<[2, 1]>", "return %y"]);
    let body = "%e = neg(%x)  %y = flip(%e)  return %y";
    assert_eq!(after("inplace,verify-alias", body)[1], "%y = flip(%e) {view}");
}

#[test]
fn simplifications_apply_but_not_across_a_write() {
    let body = "%a = shift(%x) {by = 2}  %b = shift(%a)  %c = shift(%b) {by = -3}  return %c";
    assert_eq!(after("canonicalize", body), ["return %x"]);
    let body = "%n = neg(%x)  %a = shift(%n) {inplace = 0}  %b = shift(%a)  return %b";
    assert_eq!(after("canonicalize", body)[2], "%b = shift(%a)");
}

#[test]
fn an_op_whose_precondition_fails_is_not_folded() {
    let body = "%c = constant dense<0> : tensor<i32>  %y = positive(%c)  return %y";
    assert_eq!(after("canonicalize", body)[1], "%y = positive(%c)");
}

#[test]
fn an_op_that_is_not_declared_pure_is_left_alone() {
    let body = "%a = noise()  %b = noise()  %unused = noise()  return %a, %b";
    assert_eq!(after("canonicalize,cse,dce", body).len(), 4);
    let text = "module attributes {replicas = 2} { func @main() { %a = noise()  return %a } }";
    let module = try_parse(text).unwrap();
    assert!(!ReplicaEquality::new(&module).is_equal(module.result(ops_of_main(&module)[0])));
}

#[test]
fn costs_count_flops() {
    let text = "func @main(%a: tensor<2x3xf32>, %b: tensor<3x5xf32>, %x: tensor<1x4x6xf32>) {
        %product = matmul(%a, %b)
        %w = constant dense<1> : tensor<8x2x3xf32>
        %convolved = conv(%x, %w) {groups = 2}
        %pooled = max_pool(%x) {window = [3], strides = [3]}
        %sum = reduce_sum(%a)
        %copy = transpose(%a)
        %view = transpose(%a) {view}
        return
    }";
    let module = try_parse(text).unwrap();
    let costs: Vec<Cost> = ops_of_main(&module).into_iter().map(|op| module.cost(op)).collect();
    let flops: Vec<usize> = costs.iter().map(|cost| cost.flops).collect();
    assert_eq!(flops, [2 * 2 * 3 * 5, 0, 2 * (8 * 4) * (2 * 3), 4 * 2 * 3, 6, 6, 0, 0]);
}

#[test]
fn a_bad_definition_is_refused() {
    const fn plain(name: &'static str) -> OpDef {
        OpDef::pure(name, &["x"], "")
    }
    static BAD: [(OpDef, &str); 6] = [
        (plain("add"), "another op has its name"),
        (plain("flip"), "another op has its name"),
        (plain("scan"), "is reserved"),
        (plain("two words"), "is no identifier"),
        (plain("pair").infer_several(|_| Ok(Vec::new())).in_place(), "one result"),
        (plain("placed").attrs(&[AttrDef::int("ipu").spec]), "a name that every op takes"),
    ];
    FLIP.register();
    for (def, why) in &BAD {
        let panic = std::panic::catch_unwind(|| def.register()).unwrap_err();
        let message = panic.downcast_ref::<String>().unwrap();
        assert!(message.contains(why), "{message}");
    }
}
