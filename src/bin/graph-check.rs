//! The `graph-check` program.

fn main() -> std::process::ExitCode {
    graph_opt::cli::check::main()
}
