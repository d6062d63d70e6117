//! `holm run`.

use holm_host::{Image, Job, Mode};
use holm_policy::{cpus::CpuList, size::Size};
use std::{ffi::OsString, path::PathBuf};

static IMAGE: &Image = &Image(*include_bytes!(env!("HOLM_IMAGE")));

/// Linux's limit on a host name.
const MAX_NAME: usize = 64;

#[derive(clap::Args)]
#[command(override_usage = "holm run [OPTIONS] PROGRAM [ARGS]...", args_override_self = true)]
pub struct Args {
    /// Run on these CPUs, such as 0-3,8, with one core bound to each
    #[arg(long, value_name = "LIST")]
    cpus: Option<CpuList>,
    /// End the enclave if it uses more memory than this, such as 512M or 4G
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Share a file or folder, read-only
    #[arg(long, value_name = "PATH")]
    ro: Vec<PathBuf>,
    /// Share a file or folder, writable
    #[arg(long, value_name = "PATH")]
    rw: Vec<PathBuf>,
    /// Pass on this descriptor as well as 0, 1 and 2
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    keep_fd: Vec<i32>,
    /// Drop every environment variable but PATH
    #[arg(long)]
    clean_env: bool,
    /// Set a variable, or keep one despite --clean-env
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// The enclave's host name, which also labels Holm's messages
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// Never let an idle core sleep
    #[arg(long)]
    poll: bool,
    /// Trap every system call, and leave the program's code as it is
    #[arg(long)]
    no_patch: bool,
    /// Print each system call on standard error
    #[arg(long)]
    trace: bool,
    /// Insist on one kind of jail: direct or forwarded
    #[arg(long, value_name = "MODE", env = unless_empty("HOLM_JAIL"), hide_env_values = true, value_parser = mode)]
    jail: Option<Mode>,
    /// The program and its arguments; Holm's options end here
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn unless_empty(variable: &'static str) -> Option<&'static str> {
    std::env::var_os(variable).is_none_or(|value| !value.is_empty()).then_some(variable)
}

fn name(text: &str) -> Result<String, String> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let fits = (1..=MAX_NAME).contains(&text.len());
    (is_plain && fits).then(|| text.into()).ok_or(format!("expected 1 to {MAX_NAME} letters, digits, '-', '_' or '.'"))
}

fn mode(text: &str) -> Result<Mode, &'static str> {
    match text {
        "direct" => Ok(Mode::Direct),
        "forwarded" => Ok(Mode::Forwarded),
        _ => Err("expected direct or forwarded"),
    }
}

pub fn main(args: Args) -> u8 {
    let job = Job {
        command: args.command,
        clean_env: args.clean_env,
        env: args.env,
        cpus: args.cpus,
        memory: args.memory,
        read_only: args.ro,
        writable: args.rw,
        keep_fds: args.keep_fd,
        name: args.name,
        poll: args.poll,
        patch: !args.no_patch,
        trace: args.trace,
        mode: args.jail,
    };
    holm_host::run(&job, IMAGE).perform()
}
