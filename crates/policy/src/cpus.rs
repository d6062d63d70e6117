//! Sets of CPUs, in the list form that `taskset` and sysfs use: `0-3,8,16-31:2`.

use std::{collections::BTreeSet, fmt, str::FromStr};

/// One more than the highest CPU number that Holm can use.
pub const MAX_CPUS: u32 = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CpuList(BTreeSet<u32>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CpuListError {
    #[error("expected CPU numbers and ranges, such as 0-3,8")]
    Malformed,
    #[error("the range {0}-{1} runs backwards")]
    Backwards(u32, u32),
    #[error("CPU numbers stop at {}", MAX_CPUS - 1)]
    TooHigh,
}

impl CpuList {
    /// The numbers, ascending.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.0.iter().copied()
    }

    pub fn contains(&self, cpu: u32) -> bool {
        self.0.contains(&cpu)
    }
}

impl FromIterator<u32> for CpuList {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

fn number(text: &str) -> Result<u32, CpuListError> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(CpuListError::Malformed);
    }
    text.parse().ok().filter(|&cpu| cpu < MAX_CPUS).ok_or(CpuListError::TooHigh)
}

impl FromStr for CpuList {
    type Err = CpuListError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut cpus = BTreeSet::new();
        for item in text.split(',') {
            let Some((first, rest)) = item.split_once('-') else {
                cpus.insert(number(item)?);
                continue;
            };
            let (last, step) = rest.split_once(':').unwrap_or((rest, "1"));
            match (number(first)?, number(last)?, number(step)?) {
                (_, _, 0) => return Err(CpuListError::Malformed),
                (first, last, _) if first > last => return Err(CpuListError::Backwards(first, last)),
                (first, last, step) => cpus.extend((first..=last).step_by(step as usize)),
            }
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<u32> = self.iter().collect();
        let runs = cpus.chunk_by(|low, high| low + 1 == *high).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        out.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn reads_ranges_and_strides() {
        let list: CpuList = "8,0-2,10-15:2,1".parse().unwrap();
        assert_eq!(list.to_string(), "0-2,8,10,12,14");
    }

    #[test]
    fn names_what_is_wrong() {
        for text in ["", ",", "1,", "-1", "1-", "a", "+1", " 1", "0-4:0", "1:2"] {
            assert_eq!(text.parse::<CpuList>(), Err(CpuListError::Malformed), "{text:?}");
        }
        assert_eq!("3-1".parse::<CpuList>(), Err(CpuListError::Backwards(3, 1)));
        assert_eq!("0-99999999999999999999".parse::<CpuList>(), Err(CpuListError::TooHigh));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn printing_and_parsing_agree(cpus in prop::collection::btree_set(0..64u32, 1..48)) {
            let list = CpuList(cpus);
            prop_assert_eq!(list.to_string().parse(), Ok(list));
        }

        #[test]
        fn whatever_parses_is_in_range(text in "[0-9,:-]{0,12}") {
            if let Ok(list) = text.parse::<CpuList>() {
                prop_assert!(list.iter().last().is_some_and(|cpu| cpu < MAX_CPUS));
            }
        }
    }
}
