//! Programs built, edited and run through the public API alone.

use graph_opt::ir::{Attr, ElemType, Loop, OpKind, Point, Trips, Type, ValueId};
use graph_opt::passes::{ALL, Pipeline};
use graph_opt::{LoopEdit, Module, NewOp, Severity, Source};

fn printed(mut module: Module) -> String {
    module.verify().unwrap_or_else(|errors| panic!("{}\n{module}", errors[0]));
    module.to_string()
}

fn assert_is(module: Module, wanted: &str) {
    assert_eq!(printed(module), printed(wanted.parse().unwrap()));
}

#[test]
fn a_program_is_built_from_nothing() {
    let mut module = Module::default();
    module.rewrite(|ir| {
        let main = ir.add_function("main", false);
        let x = ir.add_argument(main, "x", Type::new(ElemType::F32, &[2]).unwrap());
        let c = ir.add_argument(main, "c", Type::scalar(ElemType::I1));
        let repeat = ir.insert_loop(Point::End(ir.body(main)), Trips::Literal(3));
        let carried = ir.edit_loop(repeat, |edit| edit.insert_carried(0, x));
        let branch = ir.insert_if(Point::End(ir.regions(repeat)[0]), c);
        let half = NewOp::new(OpKind::Scale, &[carried.argument]).attr("factor", Attr::Float(0.5));
        let half = ir.insert_value(Point::End(ir.regions(branch)[0]), half.named("half"));
        ir.set_branch_results(branch, &[[half, x]]);
        let next = ir.result(branch);
        ir.edit_loop(repeat, |edit| edit.replace_carried(0, x, next));
        for (value, name) in [(carried.argument, "a"), (carried.result, "y"), (next, "next")] {
            ir.set_name(value, name);
        }
        ir.set_operands(ir.terminator(ir.body(main)), &[carried.result]);
    });
    let wanted = "func @main(%x: tensor<2xf32>, %c: tensor<i1>) {
      %y = loop %i to 3 carry(%a = %x) {
        %next = if %c { %half = scale(%a) {factor = 0.5} yield %half } else { yield %x }
        yield %next
      }
      return %y
    }";
    assert_is(module, wanted);
}

#[test]
fn an_invalid_op_is_refused_and_leaves_no_trace() {
    let text = "func @main(%x: tensor<2x3xf32>) { return %x }";
    let mut module: Module = text.parse().unwrap();
    let body = module.body(module.function_named("main").unwrap());
    let product = NewOp::new(OpKind::Matmul, &[module.arguments(body)[0]; 2]);
    assert!(module.rewrite(|ir| ir.try_insert(Point::Start(body), product)).is_err());
    assert_is(module, text);
}

/// A function of `%x`, `%w` and `%c` that holds nothing but a loop.
fn with_loop(op: &str) -> String {
    format!("func @main(%x: tensor<f32>, %w: tensor<f32>, %c: tensor<i1>) {{ {op} return }}")
}

fn check_edit(before: &str, edit: fn(&mut LoopEdit<'_, '_>, &Loop, &[ValueId]), after: &str) {
    let mut module: Module = with_loop(before).parse().unwrap();
    let parts = module.walk_all().find_map(|op| module.as_loop(op)).unwrap();
    let arguments = module.arguments(module.region_of(parts.op)).to_vec();
    module.rewrite(|ir| ir.edit_loop(parts.op, |editor| edit(editor, &parts, &arguments)));
    assert_is(module, &with_loop(after));
}

#[test]
fn carried_values_are_inserted_and_removed_in_all_four_lists() {
    check_edit(
        "%y, %r = loop %i to 2 carry(%a = %x) { yield %a scan(%i) }",
        |edit, _, arguments| _ = edit.insert_carried(0, arguments[1]),
        "%w_2, %y, %r = loop %i to 2 carry(%w_1 = %w, %a = %x) { yield %w_1, %a scan(%i) }",
    );
    check_edit(
        "%y, %z = loop %i to 2 carry(%a = %x, %b = %w) capture(%k = %w) { yield %k, %b }",
        |edit, parts, arguments| {
            edit.remove_carried(parts.carried_position(arguments[0]).unwrap());
        },
        "%z = loop %i to 2 carry(%b = %w) capture(%k = %w) { yield %b }",
    );
}

#[test]
fn captures_are_replaced_and_removed() {
    check_edit(
        "%r = loop %i to 2 capture(%k = %x, %l = %w) { yield scan(%l) }",
        |edit, parts, arguments| {
            edit.replace_capture(parts.capture_position(arguments[1]).unwrap(), arguments[0]);
            edit.remove_capture(0);
        },
        "%r = loop %i to 2 capture(%l = %x) { yield scan(%l) }",
    );
}

#[test]
fn scans_and_conditions_keep_their_places_in_the_yield() {
    check_edit(
        "%y, %r, %s = loop %i to 2 carry(%a = %x) { yield %a scan(%i, %a) }",
        |edit, parts, arguments| {
            edit.set_condition(arguments[2], arguments[2]);
            edit.replace_scan(1, arguments[1]);
            edit.remove_scan(parts.scan_position(parts.index).unwrap());
            edit.insert_scan(1, arguments[0], 2).unwrap();
        },
        "%y, %s, %x.rows = loop %i to 2 while(%c_1 = %c) carry(%a = %x) {
           yield %a scan(%w, %x) while(%c)
         }",
    );
}

#[test]
fn a_pipeline_gives_its_reports_and_warnings() {
    let mut module: Module = "func @main(%x: tensor<2xf32>) {
      %back = ipu_copy(%x) {src = 1, dst = 0, stage = 1}
      %y = relu(%back) {ipu = 0, stage = 0}
      return %y
    }"
    .parse()
    .unwrap();
    let mut run = |passes| Pipeline::parse(passes, ALL).unwrap().run(&mut module);
    let report = run("contiguate-ipucopy,print-replica-equal").unwrap();
    assert!(!report.changed && report.comments.starts_with("// @main %x: equal\n"));
    assert_eq!(
        report.diagnostics.iter().map(|each| each.severity).collect::<Vec<_>>(),
        [Severity::Warning]
    );
    assert!(run("inplace,print-alias").unwrap().changed);
    assert_eq!(run("verify-pipeline").unwrap_err()[0].severity, Severity::Error);
}

#[test]
fn errors_can_be_located() {
    let source = || Source::new("in.gir", "func @main() {\n  return %missing\n}");
    let errors = Module::parse(source()).unwrap_err();
    assert_eq!(source().line_and_column(errors[0].span.unwrap().range().start), (2, 10));
}
