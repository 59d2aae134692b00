//! Formats `.gir` files.

fn main() -> std::process::ExitCode {
    graph_opt::cli::fmt::main()
}
