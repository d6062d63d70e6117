//! Reads `calls.txt`, which says how to show each call.

use super::names;
use alloc::{collections::BTreeMap, vec::Vec};
use holm_base::sync::Once;

const CALLS: &str = include_str!("calls.txt");
const UNKNOWN: &str = "x x x x x x";

pub struct Signature {
    pub arguments: Vec<Argument>,
    pub result: &'static str,
}

pub struct Argument {
    pub kind: &'static str,
    /// Empty, or a name and `=`.
    pub label: &'static str,
    pub register: usize,
    pub is_output: bool,
    /// The constants of which the value must hold one for the signature to apply, if any.
    wanted: &'static str,
}

impl Argument {
    fn parse(position: usize, word: &'static str) -> Self {
        let (word, wanted) = word.split_once(':').unwrap_or((word, ""));
        let (word, register) = word.split_once('@').unwrap_or((word, ""));
        let (label, kind) = word.split_at(word.find('=').map_or(0, |at| at + 1));
        let (is_output, kind) = (kind.starts_with('>'), kind.trim_start_matches('>'));
        Self { kind, label, register: register.parse().unwrap_or(position), is_output, wanted }
    }

    fn fits(&self, args: &[usize; 6]) -> bool {
        let is_wanted = |name: &str| self.wanted.split(',').any(|wanted| wanted == name.trim_end_matches("_PRIVATE"));
        self.wanted.is_empty()
            || names::set(self.kind)
                .is_some_and(|set| set.split(args[self.register] as u64).0.into_iter().any(is_wanted))
    }
}

impl Signature {
    fn parse(text: &'static str) -> Self {
        let (arguments, result) = text.split_once("-> ").unwrap_or((text, "l"));
        let words = arguments.split_whitespace().enumerate();
        Self { arguments: words.map(|(position, word)| Argument::parse(position, word)).collect(), result }
    }
}

fn table() -> &'static BTreeMap<&'static str, Vec<Signature>> {
    static TABLE: Once<BTreeMap<&str, Vec<Signature>>> = Once::new();
    TABLE.call_once(|| {
        let mut table = BTreeMap::<_, Vec<_>>::new();
        for row in CALLS.lines().filter(|row| !row.is_empty() && !row.starts_with('#')) {
            let (calls, text) = row.split_once(' ').unwrap_or((row, ""));
            calls.split(',').for_each(|call| table.entry(call).or_default().push(Signature::parse(text)));
        }
        table
    })
}

pub fn find(call: &str, args: &[usize; 6]) -> &'static Signature {
    static FALLBACK: Once<Signature> = Once::new();
    let mut rows = table().get(call).into_iter().flatten();
    rows.find(|row| row.arguments.iter().all(|argument| argument.fits(args)))
        .unwrap_or_else(|| FALLBACK.call_once(|| Signature::parse(UNKNOWN)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::print::Printer;

    #[test]
    fn every_row_names_real_calls_kinds_and_constants() {
        for (&call, rows) in table() {
            assert!((0..1024).any(|number| crate::arch::table::name(number) == Some(call)), "{call}");
            assert!(rows.last().unwrap().arguments.iter().all(|argument| argument.wanted.is_empty()), "{call}");
            for Argument { kind, register, wanted, .. } in rows.iter().flat_map(|row| &row.arguments) {
                assert!(*register < 6 && Printer::knows(kind), "{call}: {kind}");
                for name in wanted.split_terminator(',') {
                    assert!(names::set(kind).unwrap().entries().any(|entry| entry.0 == name), "{call}: {name}");
                }
            }
        }
    }
}
