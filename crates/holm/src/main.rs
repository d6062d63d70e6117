//! The `holm` command.
//!
//! It starts at C's `main`, because Rust's would ignore `SIGPIPE` and reopen closed standard streams, and the program
//! has to inherit both as they were.

#![cfg_attr(not(test), no_main)]

mod bench;
mod run;

use clap::Parser;
use holm_policy::text::escape;
use std::io::Write;

/// Runs unmodified Linux programs in enclaves
#[derive(Parser)]
#[command(name = "holm", version)]
enum Command {
    /// Run a program in an enclave
    Run(run::Args),
    /// Measure Holm against Linux on this machine
    #[command(subcommand)]
    Bench(bench::Suite),
}

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn main() -> std::ffi::c_int {
    let status = match Command::try_parse() {
        Ok(Command::Run(args)) => run::main(args),
        Ok(Command::Bench(suite)) => bench::main(suite),
        Err(error) => explain(&error),
    };
    _ = std::io::stdout().flush();
    status.into()
}

/// Prints help, or what is wrong with the command line. The text may quote an argument, so it is escaped.
fn explain(error: &clap::Error) -> u8 {
    let text = error.render().to_string();
    let text: String = text.lines().map(|line| escape(line) + "\n").collect();
    if !error.use_stderr() {
        _ = std::io::stdout().write_all(text.as_bytes());
        return 0;
    }
    let message = text.strip_prefix("error: ").map(|message| format!("holm: {message}"));
    _ = std::io::stderr().write_all(message.unwrap_or(text).as_bytes());
    holm_host::FAILURE
}
