//! Parses a `.gir` file, runs passes on it, and prints the result.

fn main() -> std::process::ExitCode {
    graph_opt::cli::opt::main()
}
