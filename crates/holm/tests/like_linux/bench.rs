//! `holm bench` measures every row on both sides. Speed is not asserted, since other tests share the machine.

use crate::support::{HOLM, Running, Scratch, allowed_cpus, cannot_run, run};
use serde_json::Value;
use std::process::Command;
use std::time::Duration;

pub const TESTS: [(&str, fn()); 3] = [
    ("measures_every_row", measures_every_row),
    ("says_what_is_missing", says_what_is_missing),
    ("refuses_bad_options", refuses_bad_options),
];

fn bench(scratch: &Scratch) -> Command {
    let mut command = scratch.command(HOLM);
    command.args(["bench", "calls", "--rounds=1"]).env("TMPDIR", scratch.path());
    command
}

fn measures_every_row() {
    let scratch = Scratch::new();
    let outcome =
        Running::start(bench(&scratch).arg("--json")).within(Duration::from_secs(120)).finish().expect_code(0);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let rows = report["rows"].as_array().unwrap();
    assert!(rows.len() >= 20);
    for row in rows {
        match row["not_measured"].as_str() {
            Some(why) => cannot_run(format!("holm bench calls {}: {why}", row["name"])),
            None if row["name"] == "idle" => assert!(row["holm"].as_f64().unwrap() < 1e6, "{row}"),
            None if row["name"] == "memory" => assert!(row["met"] == true && row["holm"] != row["linux"], "{row}"),
            None => assert!(row["ratio"].as_f64().unwrap() > 0.0, "{row}"),
        }
    }
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0, "the temporary folder is left");
}

fn says_what_is_missing() {
    let (scratch, cpu) = (Scratch::new(), allowed_cpus()[0].to_string());
    let outcome = run(bench(&scratch).args(["--cpus", &cpu, "start", "getpid"]).env("PATH", "")).expect_code(0);
    let lines: Vec<&str> = outcome.stdout.lines().collect();
    assert!(lines.len() == 5 && lines[0].starts_with(&format!("CPUs {cpu} of")), "{outcome}");
    assert!(lines[3].starts_with("getpid") && lines[3].contains("8.00x"), "{outcome}");
    assert!(lines[4].ends_with("not measured: bwrap is not installed"), "{outcome}");
}

fn refuses_bad_options() {
    for (option, cause) in [("no-such-row", "getpid, yield"), ("--cpus=1023", "CPU 1023 is not among")] {
        let outcome = run(bench(&Scratch::new()).arg(option)).expect_code(125);
        assert!(outcome.stderr.contains(cause) && outcome.stdout.is_empty(), "{outcome}");
    }
}
