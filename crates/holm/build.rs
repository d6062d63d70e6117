//! Builds the kernel image and the workloads that `holm` embeds, and links `holm` statically where that is possible.

use std::{env, fs, path::PathBuf, process::Command};

const SOURCES: &[&str] = &[
    "Cargo.toml",
    "Cargo.lock",
    "crates/abi",
    "crates/base",
    "crates/kernel",
    "crates/isle-process",
    "crates/workloads",
];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace().join(source).display());
    }
    build_image();
    build_workloads();
    link_statically();
}

fn workspace() -> PathBuf {
    PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("../..")
}

fn build_image() {
    let profile = env::var("HOLM_IMAGE_PROFILE").unwrap_or("image".into());
    println!("cargo::rerun-if-env-changed=HOLM_IMAGE_PROFILE");
    let image = build("image", &profile, &["--package", "holm-isle-process", "--features", "image"]);
    println!("cargo::rustc-env=HOLM_IMAGE={}", image.display());
}

fn build_workloads() {
    let workloads = build("workloads", "release", &["--package=holm-workloads", "--config=profile.release.strip=true"]);
    println!("cargo::rustc-env=HOLM_WORKLOADS={}", workloads.display());
}

/// An embedded program needs a profile and link arguments of its own, hence a second Cargo.
fn build(binary: &str, profile: &str, options: &[&str]) -> PathBuf {
    let target_dir = PathBuf::from(variable("OUT_DIR")).join(binary);
    let target = variable("TARGET");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--example", binary, "--profile", profile, "--target", &target]).args(options);
    cargo.arg("--manifest-path").arg(workspace().join("Cargo.toml"));
    // That setting is there for the sake of `holm` itself, and would only slow these builds.
    cargo.arg("--config=profile.release.lto=false");
    // Flags meant for `holm`, such as `target-cpu`, would let the kernel use registers that its entry does not save.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CLIPPY_ARGS");
    // The outer Cargo holds the lock on its own folders.
    cargo.env("CARGO_TARGET_DIR", &target_dir).env("CARGO_BUILD_BUILD_DIR", &target_dir);
    assert!(cargo.status().expect("Cargo starts").success(), "`{binary}` did not build");

    let folder = if profile == "dev" { "debug" } else { profile };
    target_dir.join(target).join(folder).join("examples").join(binary)
}

/// A static `holm` starts a tenth sooner, and ignores an `LD_PRELOAD` or `LD_LIBRARY_PATH` that is meant for the program.
///
/// A package cannot ask for `crt-static` in a way that `cargo install --git` heeds. So the linker is shown stand-ins
/// for the shared libraries, which name the static ones.
fn link_statically() {
    println!("cargo::rerun-if-env-changed=HOLM_LINK_DYNAMICALLY");
    let is_plain_gnu = variable("TARGET") == variable("HOST")
        && variable("CARGO_CFG_TARGET_ENV") == "gnu"
        && !variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !is_plain_gnu || env::var_os("HOLM_LINK_DYNAMICALLY").is_some() {
        return;
    }
    let folder = PathBuf::from(variable("OUT_DIR")).join("static");
    let write = |name: &str, text: &str| fs::write(folder.join(name), text).expect("OUT_DIR is writable");
    fs::create_dir_all(&folder).expect("OUT_DIR is writable");
    write("libc.so", "GROUP(-l:libc.a -l:libgcc.a -l:libgcc_eh.a)");
    write("libm.so", "GROUP(-l:libm.a)");
    for library in ["gcc_s", "util", "rt", "pthread", "dl"] {
        write(&format!("lib{library}.so"), "GROUP(-l:libc.a)");
    }

    // Not every system has the static libraries, so a small program tries first.
    let arguments = [format!("-L{}", folder.display()), "-static-pie".into()];
    write("probe.rs", "fn main() { std::thread::spawn(|| ()).join().unwrap() }");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.current_dir(&folder).arg("probe.rs").args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    if succeeds(&mut rustc) && succeeds(&mut Command::new(folder.join("probe"))) {
        arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    }
}
