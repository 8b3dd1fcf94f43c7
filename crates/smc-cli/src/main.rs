//! The `smc` command.

fn main() -> std::process::ExitCode {
    smc_cli::main()
}
