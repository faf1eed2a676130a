//! The `codex-conform` command.

fn main() -> std::process::ExitCode {
    codex_conform::main()
}
