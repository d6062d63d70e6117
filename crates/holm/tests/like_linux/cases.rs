//! Turns the files under `tests/guests` and `tests/programs` into test cases.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::support::{Outcome, Toolchain, build, repository};

/// The toolchains for each kind of source. The first is the default, and a `// also:` line names others.
const TOOLCHAINS: &[(&str, &[Toolchain])] = &[
    (
        "c",
        &[
            Toolchain::GLIBC,
            Toolchain::STATIC,
            Toolchain::MUSL,
            Toolchain::MUSL_STATIC,
            Toolchain { name: "no-pie", compiler: "gcc", options: &["-no-pie"] },
            Toolchain { name: "static-pie", compiler: "gcc", options: &["-static-pie"] },
            Toolchain { name: "clang", compiler: "clang", options: &[] },
        ],
    ),
    ("cc", &[Toolchain { name: "g++", compiler: "g++", options: &["-O1", "-Wall", "-std=c++17", "-pthread"] }]),
    ("f90", &[Toolchain { name: "gfortran", compiler: "gfortran", options: &["-O1", "-Wall", "-fopenmp"] }]),
    ("go", &[Toolchain { name: "go", compiler: "go", options: &["build"] }]),
    ("rs", &[Toolchain { name: "rustc", compiler: "rustc", options: &["-O", "--edition=2024"] }]),
];

/// One program, built one way.
pub struct Case {
    pub name: String,
    /// What every enclave's output is compared with.
    pub on_linux: OnceLock<Outcome>,
    source: PathBuf,
    /// None for a script.
    toolchain: Option<Toolchain>,
    command: OnceLock<Result<Vec<String>, String>>,
}

impl Case {
    pub fn holm_options(&self) -> Vec<String> {
        directive(&self.source, "holm")
    }

    /// The program and its arguments, or why it cannot be built here.
    pub fn command(&self) -> &Result<Vec<String>, String> {
        self.command.get_or_init(|| {
            let flags = directive(&self.source, "flags");
            let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
            let program = match self.toolchain {
                Some(toolchain) => build(&self.source, toolchain, &flags)?,
                None => self.source.clone(),
            };
            Ok([program.display().to_string()].into_iter().chain(directive(&self.source, "args")).collect())
        })
    }
}

pub fn discover() -> Vec<Case> {
    let guests = entries(&repository("tests/guests")).into_iter().filter(|entry| entry.is_dir());
    let folders = guests.chain([repository("tests/programs")]);
    folders.flat_map(|folder| entries(&folder)).flat_map(|source| cases_of(&source)).collect()
}

fn cases_of(source: &Path) -> Vec<Case> {
    let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
    let name = format!("{}::{}", text(source.parent().and_then(Path::file_name)), text(source.file_stem()));
    let case = |name, toolchain| Case {
        name,
        on_linux: OnceLock::new(),
        source: source.to_owned(),
        toolchain,
        command: OnceLock::new(),
    };

    let extension = text(source.extension());
    let Some((_, toolchains)) = TOOLCHAINS.iter().find(|(known, _)| *known == extension) else {
        let is_script = fs::read(source).is_ok_and(|contents| contents.starts_with(b"#!"));
        assert!(is_script || extension == "h", "{} is neither a known kind of source nor a script", source.display());
        return is_script.then(|| case(name, None)).into_iter().collect();
    };
    let mut cases = vec![case(name.clone(), Some(toolchains[0]))];
    for variant in directive(source, "also") {
        let toolchain = toolchains.iter().find(|toolchain| toolchain.name == variant);
        let toolchain = toolchain.unwrap_or_else(|| panic!("{}: no toolchain is called {variant}", source.display()));
        cases.push(case(format!("{name}+{variant}"), Some(*toolchain)));
    }
    cases
}

/// The words of a source's `KEY:` comment.
fn directive(source: &Path, key: &str) -> Vec<String> {
    let text = fs::read_to_string(source).expect("read a test's source");
    let prefix = format!(" {key}:");
    let comments = text.lines().filter_map(|line| ["//", "!", "#"].iter().find_map(|mark| line.strip_prefix(mark)));
    let words = comments.filter_map(|comment| comment.strip_prefix(&prefix)).flat_map(str::split_whitespace);
    words.map(String::from).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
