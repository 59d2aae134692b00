//! Runs a `.gir` program and prints its results.

fn main() -> std::process::ExitCode {
    graph_opt::cli::run::main()
}
