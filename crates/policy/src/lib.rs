//! What an enclave may see and use. Nothing here does I/O: the supervisor surveys the host, and these rules decide.

#![forbid(unsafe_code)]

pub mod cpus;
pub mod facts;
pub mod folders;
pub mod plan;
pub mod size;
pub mod text;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
