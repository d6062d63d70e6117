fn main() {
    for flag in ["-nostartfiles", "-nostdlib", "-static-pie", "-Wl,-z,relro,-z,now,-z,noexecstack"] {
        println!("cargo::rustc-link-arg-examples={flag}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
