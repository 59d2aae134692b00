//! Shrinks a `.gir` program for as long as it fails in the same way.

fn main() -> std::process::ExitCode {
    graph_opt::cli::reduce::main()
}
