//! The byte-range locks on one file.

use alloc::vec::Vec;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// A POSIX lock, by process id.
    Process(u32),
    /// An OFD lock, by the address of the description.
    Description(usize),
    /// A `flock` lock, likewise. It does not meet the other two kinds.
    WholeFile(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    Unlock,
}

/// The end of a range that covers the file however it grows.
pub const ENDLESS: u64 = 1 << 63;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Claim {
    pub owner: Owner,
    pub kind: Kind,
    pub start: u64,
    pub end: u64,
}

impl Claim {
    pub fn everything(owner: Owner, kind: Kind) -> Self {
        Self { owner, kind, start: 0, end: ENDLESS }
    }

    pub fn is_whole_file(&self) -> bool {
        matches!(self.owner, Owner::WholeFile(_))
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end && self.is_whole_file() == other.is_whole_file()
    }
}

/// Sorted by start. One owner's claims never overlap, and those of one kind never touch.
#[derive(Default)]
pub struct Ranges(Vec<Claim>);

impl Ranges {
    pub fn held(&self) -> &[Claim] {
        &self.0
    }

    pub fn conflict(&self, claim: &Claim) -> Option<Claim> {
        let clashes = |held: &Claim| claim.kind == Kind::Write || claim.kind == Kind::Read && held.kind == Kind::Write;
        self.0.iter().copied().find(|held| held.owner != claim.owner && held.overlaps(claim) && clashes(held))
    }

    pub fn apply(&mut self, mut claim: Claim) {
        let mut kept = Vec::with_capacity(self.0.len() + 2);
        for held in self.0.drain(..) {
            if held.owner != claim.owner || held.end < claim.start || claim.end < held.start {
                kept.push(held);
            } else if held.kind == claim.kind {
                (claim.start, claim.end) = (claim.start.min(held.start), claim.end.max(held.end));
            } else {
                kept.extend([Claim { end: claim.start, ..held }, Claim { start: claim.end, ..held }]);
            }
        }
        kept.push(claim);
        kept.retain(|held| held.start < held.end && held.kind != Kind::Unlock);
        kept.sort_by_key(|held| held.start);
        self.0 = kept;
    }

    /// The parts of a range that nobody holds.
    pub fn gaps(&self, within: &Claim) -> Vec<Claim> {
        let (mut gaps, mut start) = (Vec::new(), within.start);
        for held in self.0.iter().filter(|held| held.overlaps(within)) {
            gaps.push(Claim { start, end: held.start, ..*within });
            start = start.max(held.end);
        }
        gaps.push(Claim { start, ..*within });
        gaps.retain(|gap| gap.start < gap.end);
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const BYTES: usize = 24;

    fn claims() -> impl Strategy<Value = Claim> {
        let kinds = prop::sample::select(&[Kind::Read, Kind::Write, Kind::Unlock][..]);
        (0..3u32, kinds, 0..12u64, 1..12u64).prop_map(|(pid, kind, start, len)| Claim {
            owner: Owner::Process(pid),
            kind,
            start,
            end: start + len,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ranges_agree_with_a_lock_on_each_byte(claims in prop::collection::vec(claims(), 0..40)) {
            let (mut ranges, mut model) = (Ranges::default(), [[Kind::Unlock; BYTES]; 3]);
            for claim in claims {
                let Owner::Process(pid) = claim.owner else { unreachable!() };
                let span = claim.start as usize..claim.end as usize;
                let clash = (0..3).filter(|&other| other != pid as usize).flat_map(|other| &model[other][span.clone()]).any(
                    |held| matches!((claim.kind, held), (Kind::Write, Kind::Read) | (Kind::Write | Kind::Read, Kind::Write)),
                );
                prop_assert_eq!(ranges.conflict(&claim).is_some(), clash);
                if !clash {
                    ranges.apply(claim);
                    model[pid as usize][span.clone()].fill(claim.kind);
                }
                for (pid, bytes) in model.iter().enumerate() {
                    let runs = bytes.chunk_by(|a, b| a == b).scan(0, |end, run| {
                        *end += run.len() as u64;
                        Some((run[0], *end - run.len() as u64, *end))
                    });
                    let held = ranges.held().iter().filter(|held| held.owner == Owner::Process(pid as u32));
                    prop_assert!(runs.filter(|run| run.0 != Kind::Unlock).eq(held.map(|held| (held.kind, held.start, held.end))));
                }
                let free = span.filter(|&byte| model.iter().all(|bytes| bytes[byte] == Kind::Unlock));
                prop_assert!(free.eq(ranges.gaps(&claim).iter().flat_map(|gap| gap.start as usize..gap.end as usize)));
            }
        }
    }
}
