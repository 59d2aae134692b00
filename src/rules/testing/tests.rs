//! How much the testing of rules catches, and that it cries no wolf.

use crate::interp::{Baseline, Limits};
use crate::ir::Module;

fn parse(text: &str) -> Module {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn every_wrong_rule_is_caught_with_a_case_that_runs() {
    let (module, mut missed) = (parse(include_str!("wrong.gir")), Vec::new());
    for rule in module.rules() {
        match rule.test().err().filter(|error| error.message.contains("is wrong")) {
            Some(error) => {
                let case = parse(error.help.as_ref().unwrap().split_once('\n').unwrap().1);
                Baseline::record_within(&case, 0, Limits::default()).unwrap();
            }
            None => missed.push((rule.name(), rule.test())),
        }
    }
    let all = module.rules().len();
    println!("{} of {all} wrong rules are caught", all - missed.len());
    assert!(all >= 30 && missed.is_empty(), "{missed:#?}");
}

#[test]
fn no_right_rule_is_blamed() {
    for rule in parse(include_str!("right.gir")).rules() {
        rule.test().unwrap_or_else(|error| panic!("{error}\n{:?}", error.help));
    }
}
