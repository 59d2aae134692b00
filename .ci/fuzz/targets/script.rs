#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| graph_opt::fuzzing::script(bytes));
