//! Amounts of memory: `512M`, `1.5G`, `64GiB`. Every unit is a power of 1024.

use std::{fmt, str::FromStr};

const UNITS: [&str; 5] = ["", "K", "M", "G", "T"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    #[error("expected a size such as 512M or 4G")]
    Malformed,
    #[error("that size is too large")]
    TooLarge,
}

impl FromStr for Size {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_uppercase();
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let unit = unit.strip_suffix("IB").filter(|unit| !unit.is_empty()).or(unit.strip_suffix('B')).unwrap_or(unit);
        let power = UNITS.iter().position(|&known| known == unit).ok_or(SizeError::Malformed)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        if whole.is_empty() || fraction.is_empty() || fraction.len() > 9 || fraction.contains('.') {
            return Err(SizeError::Malformed);
        }
        let digits: u128 = format!("{whole}{fraction}").parse().map_err(|_| SizeError::TooLarge)?;
        let bytes = digits.checked_mul(1 << (10 * power)).map(|scaled| scaled / 10u128.pow(fraction.len() as u32));
        bytes.and_then(|bytes| i64::try_from(bytes).ok()).map(|bytes| Self(bytes as u64)).ok_or(SizeError::TooLarge)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.trailing_zeros() as usize / 10).min(UNITS.len() - 1);
        write!(out, "{}{}", self.0 >> (10 * power), UNITS[power])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn reads_the_usual_spellings() {
        for (text, bytes) in
            [("7", 7), ("7b", 7), ("2k", 2048), ("64MB", 64 << 20), ("1.5GiB", 3 << 29), ("1T", 1 << 40)]
        {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for text in ["", "M", "-1M", "1X", "1.M", ".5G", "1.2.3", "1 M", "1iB", "1é"] {
            assert_eq!(text.parse::<Size>(), Err(SizeError::Malformed), "{text:?}");
        }
        assert_eq!("99999999999T".parse::<Size>(), Err(SizeError::TooLarge));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn printing_and_parsing_agree(count in 0..1u64 << 20, shift in 0..43u32) {
            let size = Size(count << shift);
            prop_assert_eq!(size.to_string().parse(), Ok(size));
        }
    }
}
