//! `holm bench`: the same work on Linux and in an enclave, side by side. `docs/performance.md` gives the method.

mod footprint;
mod report;
mod rig;
mod rows;

use clap::builder::PossibleValuesParser;
use holm_policy::{cpus::CpuList, text::escape};
use report::{Line, Report};
use rig::{Error, Rig, Side};
use rows::{ROWS, Row};
use std::io::{IsTerminal, Write};

#[derive(clap::Subcommand)]
pub enum Suite {
    /// Time system calls, threads, memory, processes and start-up
    Calls(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Measure on these CPUs, such as 0-3,8 [default: the caller's]
    #[arg(long, value_name = "LIST")]
    cpus: Option<CpuList>,
    /// Take this many samples of each row on each side
    #[arg(long, value_name = "N", default_value = "9", value_parser = clap::value_parser!(u16).range(1..=1000))]
    rounds: u16,
    /// Print JSON, with every sample
    #[arg(long)]
    json: bool,
    /// Measure only these rows
    #[arg(value_name = "ROW", value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.name)))]
    rows: Vec<String>,
}

/// A missed goal is a result, not a failure. A workload that breaks is one.
pub fn main(Suite::Calls(args): Suite) -> u8 {
    match calls(&args) {
        Ok(true) => 0,
        Ok(false) => holm_host::FAILURE,
        Err(Error::Interrupted(signal)) => 128 + signal,
        Err(error) => {
            _ = writeln!(std::io::stderr(), "holm: {}", escape(error.to_string()));
            holm_host::FAILURE
        }
    }
}

/// Returns whether every workload that this machine can run did run.
fn calls(args: &Args) -> Result<bool, Error> {
    let rig = Rig::new(args.cpus.as_ref())?;
    let is_wanted = |row: &&Row| args.rows.is_empty() || args.rows.iter().any(|name| name == row.name);
    let rows: Vec<&Row> = ROWS.iter().filter(is_wanted).collect();
    let (mut lines, mut all_ran) = (Vec::new(), true);
    for (index, row) in rows.iter().enumerate() {
        let _progress = Progress::show(&format!("[{}/{}] {}", index + 1, rows.len(), row.work));
        lines.push(match measure(&rig, row, args.rounds) {
            Ok([linux, holm]) => Line::measured(row, linux, holm),
            Err(error @ Error::Interrupted(_)) => return Err(error),
            Err(error) => {
                all_ran &= matches!(error, Error::Unavailable(_));
                Line::missing(row, error.to_string())
            }
        });
    }
    let report = Report::new(&rig.cpus, lines);
    let text = if args.json { report.json() } else { report.table() };
    std::io::stdout().write_all(text.as_bytes()).map_err(Error::while_trying("print the results"))?;
    Ok(all_ran)
}

/// The sides take turns, and turns at going first, so that a drift in the machine's speed falls on both.
fn measure(rig: &Rig, row: &Row, rounds: u16) -> Result<[Vec<f64>; 2], Error> {
    let mut samples = [Vec::new(), Vec::new()];
    let mut order = [Side::Linux, Side::Holm];
    for _ in 0..rounds.min(row.method.most_rounds()) {
        for side in order {
            let sample = rig.sample(row, side);
            rig::check_interrupted()?;
            samples[side as usize].push(sample?);
        }
        order.reverse();
    }
    Ok(samples)
}

/// A line on the terminal, until it is dropped. Nothing redraws it while a sample is being taken.
struct Progress;

impl Progress {
    fn show(text: &str) -> Option<Self> {
        let mut terminal = std::io::stderr();
        terminal.is_terminal().then(|| {
            _ = terminal.write_all(text.as_bytes());
            Self
        })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        _ = std::io::stderr().write_all(b"\r\x1b[K");
    }
}
