//! The language server for `.gir` files.

fn main() -> std::process::ExitCode {
    graph_opt::cli::lsp::main()
}
