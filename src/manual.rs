//! Makes the manual's op and pass references from the definitions, and checks that they are
//! current. `BLESS=1 cargo test manual` rewrites them.

use std::fmt::Write;

use crate::base::{Budget, unified_diff};
use crate::dialect::{AttrSpec, Effect, OpKind};
use crate::ir::Module;
use crate::passes::{ALL, Pass, PassManager, Pipeline, Presence};

const NOTICE: &str = "<!-- Generated from the definitions by `BLESS=1 cargo test manual`. -->";

fn assert_current(name: &str, wanted: &str) {
    let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(&path, wanted).unwrap();
    }
    let diff =
        unified_diff(&std::fs::read_to_string(&path).unwrap(), wanted, name, "the definitions");
    assert!(diff.is_empty(), "run `BLESS=1 cargo test manual`:\n{diff}");
}

#[test]
fn the_op_reference_is_current() {
    let mut page = format!(
        "# Ops\n\n{NOTICE}\n\nAn operand marked `?` is optional, `+` is one or more, and `*` any \
         number. Attributes in brackets may be left out.\nThe last column says which of `view` and \
         `inplace` the op takes, and whether it has an effect.\n[The language](language.md) has \
         the rules that all ops share.\n\n| Op | Attributes | Meaning | Also \
         |\n|---|---|---|---|\n"
    );
    for &kind in OpKind::ALL {
        let def = kind.def();
        // These have syntax of their own in place of operands and attributes.
        let is_plain = !kind.has_body() && !kind.is_terminator() && kind != OpKind::Constant;
        let operands =
            if is_plain { format!("({})", def.operands.join(", ")) } else { String::new() };
        let attrs = def.attrs.iter().filter(|_| is_plain).map(AttrSpec::reference_entry);
        let facts = [
            (def.may_be_view, "`view`"),
            (def.may_be_in_place, "`inplace`"),
            (def.effect == Effect::Host, "side effect"),
            (def.effect == Effect::Collective, "collective"),
        ];
        let facts: Vec<&str> =
            facts.into_iter().filter(|(holds, _)| *holds).map(|(_, fact)| fact).collect();
        let attrs = attrs.collect::<Vec<_>>().join("<br>");
        writeln!(page, "| `{kind}{operands}` | {attrs} | {} | {} |", def.summary, facts.join(", "))
            .unwrap();
    }
    assert_current("ops.md", &page);
}

#[test]
fn the_pass_reference_is_current() {
    let mut page = format!(
        "# Passes\n\n{NOTICE}\n\nA pass works in every function and region, and gives the same \
         output on every run. It keeps the program's results, except that\n`extract` keeps only a \
         piece, `micro-batch` adds an axis, `overlap-stages` makes `stale` reads take effect, and \
         `simplify` and\n`rewrite` may round.\n\nNew ops inherit placement and source location, \
         and a replacement takes the name of what it replaces. A pass that cannot\ndo its job \
         gives a located error. When it declines a candidate, `--remarks` says why. The `print-` \
         passes change nothing,\nand print their reports as comments ahead of the program.\n\n| \
         Pass | What it does |\n|---|---|\n"
    );
    ALL.iter().for_each(|pass| {
        writeln!(page, "| [`{0}`](#{0}) | {1} |", pass.name, pass.summary).unwrap()
    });
    ALL.iter().for_each(|pass| page += &pass_section(pass));
    assert_current("passes.md", &page);
}

#[test]
fn the_table_of_budgets_is_current() {
    let mut page = format!(
        "# Budgets\n\n{NOTICE}\n\nEvery search has a budget, so that no input makes a pass slow. \
         Running out never changes what a program computes: an analysis\ngives a more cautious \
         answer, or a pass leaves something as it is or gives an error.\n\nA budget is its fixed \
         part, plus the second column for each op of the program. So `inline` may add 1,008,000 \
         ops to a program\nof 1,000.\n\n| Fixed | For each op | What it counts, and what happens \
         when it runs out |\n|--:|--:|---|\n"
    );
    for (description, fixed, per_op) in Budget::TABLE {
        writeln!(page, "| {fixed} | {per_op} |{description} |").unwrap();
    }
    assert_current("budgets.md", &page);
}

fn pass_section(pass: &Pass) -> String {
    let mut section = format!("\n## {}\n\n{}.\n\n{}\n", pass.name, pass.summary, pass.description);
    if !pass.options.is_empty() {
        section += "\n| Option | Default | Meaning |\n|---|---|---|\n";
    }
    for option in pass.options {
        let default = match option.presence {
            Presence::Defaulted => option.example,
            Presence::Required => "required",
            Presence::Optional => "none",
        };
        writeln!(section, "| `{}` | {default} | {} |", option.name, option.help).unwrap();
    }
    let mut module: Module = pass
        .example
        .parse()
        .unwrap_or_else(|error| panic!("the example of {}: {error}", pass.name));
    let (before, mut remarks, spelling) =
        (module.to_string(), String::new(), pass.example_spelling());
    for step in Pipeline::parse(&spelling, ALL).unwrap().steps() {
        let report = PassManager::new(false).run(step, &mut module).unwrap();
        remarks += &report.comments;
        report
            .diagnostics
            .iter()
            .for_each(|diagnostic| writeln!(remarks, "// {diagnostic}").unwrap());
    }
    let after =
        remarks + &Some(module.to_string()).filter(|after| *after != before).unwrap_or_default();
    assert!(!after.is_empty(), "{} does nothing to its example", pass.name);
    section
        + &format!(
            "\n```mlir\n{}\n```\n\nWith `-p '{spelling}'`:\n\n```mlir\n{after}```\n",
            pass.example.trim()
        )
}
