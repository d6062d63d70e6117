//! Builds the kernel image that `holm` embeds. It needs a profile and link arguments of its own, hence a second Cargo.

use std::{env, path::PathBuf, process::Command};

const SOURCES: &[&str] =
    &["Cargo.toml", "Cargo.lock", "crates/abi", "crates/base", "crates/kernel", "crates/isle-process"];

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let workspace = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("../..");
    let target_dir = PathBuf::from(variable("OUT_DIR")).join("image");
    let target = variable("TARGET");
    let profile = env::var("HOLM_IMAGE_PROFILE").unwrap_or("image".into());
    println!("cargo::rerun-if-env-changed=HOLM_IMAGE_PROFILE");
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    if !workspace.join("crates/isle-process/Cargo.toml").exists() {
        return println!("cargo::rustc-env=HOLM_IMAGE={}", env::var("HOLM_IMAGE").unwrap_or("/dev/null".into()));
    }

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--package", "holm-isle-process", "--bin", "image", "--features", "image"]);
    cargo.args(["--profile", &profile, "--target", &target]).arg("--manifest-path").arg(workspace.join("Cargo.toml"));
    // Flags meant for `holm`, such as `target-cpu`, would let the kernel use registers that its entry does not save.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CLIPPY_ARGS");
    // The outer Cargo holds the lock on its own folders.
    cargo.env("CARGO_TARGET_DIR", &target_dir).env("CARGO_BUILD_BUILD_DIR", &target_dir);
    assert!(cargo.status().expect("Cargo starts").success(), "the kernel image did not build");

    let folder = if profile == "dev" { "debug" } else { &profile };
    println!("cargo::rustc-env=HOLM_IMAGE={}", target_dir.join(target).join(folder).join("image").display());
}
