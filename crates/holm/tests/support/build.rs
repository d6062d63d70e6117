//! Compiles test programs, once for each version of their source.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Running, Scratch, repository, which};

/// A compiler with its options.
#[derive(Clone, Copy, Hash)]
pub struct Toolchain {
    pub name: &'static str,
    pub compiler: &'static str,
    /// These precede `-o PROGRAM SOURCE`.
    pub options: &'static [&'static str],
}

impl Toolchain {
    pub const GLIBC: Self = Self { name: "glibc", compiler: "gcc", options: &[] };
    pub const STATIC: Self = Self { name: "static", compiler: "gcc", options: &["-static"] };
    pub const MUSL: Self = Self { name: "musl", compiler: "musl-gcc", options: &[] };
    pub const MUSL_STATIC: Self = Self { name: "musl-static", compiler: "musl-gcc", options: &["-static"] };
}

/// What every C source is compiled with. It can include the headers in `tests/guests`.
const C_OPTIONS: &[&str] = &["-O2", "-g", "-Wall", "-Wextra", "-Wno-unused-parameter", "-D_GNU_SOURCE", "-pthread"];

/// Builds a C program against glibc. `source` is a path from the root of the repository.
pub fn guest(source: &str) -> PathBuf {
    build(&repository(source), Toolchain::GLIBC, &[]).unwrap_or_else(|why| panic!("{why}"))
}

/// Returns the built program, or why this machine cannot build it. A source that does not compile is a panic.
pub fn build(source: &Path, toolchain: Toolchain, last_options: &[&str]) -> Result<PathBuf, String> {
    let compiler = which(toolchain.compiler).ok_or_else(|| format!("{} is not installed", toolchain.compiler))?;
    let headers = repository("tests/guests");

    let mut version = DefaultHasher::new();
    let compiler_age = compiler.metadata().and_then(|metadata| metadata.modified()).ok();
    (toolchain, C_OPTIONS, last_options, compiler_age, read(source)).hash(&mut version);
    for folder in [&headers, source.parent().expect("a file has a parent")] {
        headers_in(folder).iter().for_each(|header| read(header).hash(&mut version));
    }
    let name = source.file_stem().expect("a source has a name");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("built/{:016x}", version.finish()));
    let program = folder.join(name);
    if program.exists() {
        return Ok(program);
    }

    // Tests that race to build the same program each finish their own copy before it gets its name.
    let scratch = Scratch::new();
    let mut command = scratch.command(compiler);
    command.args(toolchain.options);
    if source.extension().is_some_and(|extension| extension == "c") {
        command.args(C_OPTIONS).arg("-I").arg(&headers);
    }
    command.arg("-o").arg(name).arg(source).args(last_options);
    let outcome = Running::start(&mut command).within(Duration::from_secs(600)).finish().expect_code(0);
    eprint!("{}", outcome.stderr);
    fs::create_dir_all(&folder).expect("create the program's folder");
    if let Err(error) = fs::hard_link(scratch.join(name), &program) {
        assert!(program.exists(), "cannot keep {}: {error}", program.display());
    }
    Ok(program)
}

fn headers_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut headers: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "h")).collect();
    headers.sort();
    headers
}

fn read(file: &Path) -> Vec<u8> {
    fs::read(file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()))
}
