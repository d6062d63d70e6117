//! The results, as a table or as JSON.

use super::rows::{Goal, Row, Unit};
use holm_policy::{cpus::CpuList, text::escape};
use serde::Serialize;
use std::fs;

#[derive(Serialize)]
pub struct Report {
    processor: String,
    cpus: String,
    linux_release: String,
    rows: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    name: &'static str,
    work: &'static str,
    unit: Unit,
    goal: Goal,
    #[serde(flatten)]
    result: Measurement,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Measurement {
    Taken {
        linux: f64,
        holm: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        ratio: Option<f64>,
        met: bool,
        linux_samples: Vec<f64>,
        holm_samples: Vec<f64>,
    },
    Missing {
        not_measured: String,
    },
}

impl Line {
    pub fn measured(row: &Row, linux_samples: Vec<f64>, holm_samples: Vec<f64>) -> Self {
        let (linux, holm) = (median(&linux_samples), median(&holm_samples));
        let (ratio, met) = match row.goal {
            Goal::RatioAtLeast(least) => (Some(linux / holm), linux / holm >= least),
            Goal::AddsAtMost(most) => (None, holm - linux <= most),
        };
        Self::new(row, Measurement::Taken { linux, holm, ratio, met, linux_samples, holm_samples })
    }

    pub fn missing(row: &Row, why: String) -> Self {
        Self::new(row, Measurement::Missing { not_measured: why })
    }

    fn new(row: &Row, result: Measurement) -> Self {
        Self { name: row.name, work: row.work, unit: row.method.unit(), goal: row.goal, result }
    }

    fn text(&self) -> String {
        let (linux, holm, ratio, met) = match self.result {
            Measurement::Taken { linux, holm, ratio, met, .. } => (linux, holm, ratio, met),
            Measurement::Missing { ref not_measured } => {
                return format!("{:<10} {:<29} not measured: {}\n", self.name, self.work, escape(not_measured));
            }
        };
        let show = |value| quantity(value, self.unit);
        let added = |value: f64| format!("{}{}", if value < 0.0 { '-' } else { '+' }, show(value.abs()));
        let outcome = ratio.map_or_else(|| added(holm - linux), |ratio| format!("{ratio:.2}x"));
        let goal = match self.goal {
            Goal::RatioAtLeast(least) => format!("{least:.2}x"),
            Goal::AddsAtMost(most) => added(most),
        };
        columns([self.name, self.work, &show(linux), &show(holm), &outcome, &goal, if met { "" } else { "missed" }])
    }
}

impl Report {
    pub fn new(cpus: &CpuList, rows: Vec<Line>) -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let cpuinfo = read("/proc/cpuinfo");
        let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        let processor = model.map_or("an unknown processor", |(_, name)| name.trim()).into();
        Self {
            processor,
            cpus: cpus.to_string(),
            linux_release: read("/proc/sys/kernel/osrelease").trim().into(),
            rows,
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    pub fn table(&self) -> String {
        let machine = escape(format!("CPUs {} of {}, Linux {}", self.cpus, self.processor, self.linux_release));
        let heading = columns(["row", "work", "Linux", "Holm", "as fast", "goal", ""]);
        format!("{machine}\n\n{heading}{}", self.rows.iter().map(Line::text).collect::<String>())
    }
}

fn columns([name, work, linux, holm, outcome, goal, verdict]: [&str; 7]) -> String {
    let line = format!("{name:<10} {work:<29} {linux:>9} {holm:>9} {outcome:>10} {goal:>10}  {verdict}");
    format!("{}\n", line.trim_end())
}

fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// Three significant digits, in the largest unit that fits.
fn quantity(mut value: f64, unit: Unit) -> String {
    let (step, names) = match unit {
        Unit::Nanoseconds => (1000.0, ["ns", "us", "ms", "s"]),
        Unit::Bytes => (1024.0, ["B", "KiB", "MiB", "GiB"]),
    };
    let mut power = 0;
    while value >= 999.5 && power + 1 < names.len() {
        value /= step;
        power += 1;
    }
    let decimals = match value {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$} {}", names[power])
}

#[cfg(test)]
mod tests {
    use super::super::rows::ROWS;
    use super::*;

    fn line(name: &str, linux: &[f64], holm: &[f64]) -> String {
        let row = ROWS.iter().find(|row| row.name == name).unwrap();
        let text = Line::measured(row, linux.to_vec(), holm.to_vec()).text();
        text.split_once(row.work).unwrap().1.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn medians_are_held_against_the_goal() {
        assert_eq!(line("write", &[150.0, 9000.0, 100.0], &[20.0, 40.0]), "150 ns 30.0 ns 5.00x 5.00x");
        assert_eq!(line("fork", &[99_990.0], &[999_900.0]), "100 us 1.00 ms 0.10x 0.50x missed");
        assert_eq!(line("memory", &[524_288.0], &[2_621_440.0]), "512 KiB 2.50 MiB +2.00 MiB +5.00 MiB");
        assert_eq!(line("idle", &[0.0], &[1500.0]), "0 ns 1.50 us +1.50 us +0 ns missed");
    }
}
