//! Compiles a table of allowed calls into a short seccomp program.
//!
//! Linux translates the program, and runs it for every call number, when it is installed. A general compiler's chain of
//! rules made that a quarter of Holm's start; a search tree with shared verdicts is several times cheaper.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data};
use std::mem::offset_of;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = linux_raw_sys::ptrace::AUDIT_ARCH_X86_64;

/// This many calls are compared one by one, which takes fewer instructions than dividing them further.
const LEAF: usize = 6;

/// A test of an argument's low 32 bits, after masking.
#[derive(Debug, Clone, Copy)]
pub struct Test {
    position: usize,
    mask: u32,
    comparison: u32,
    value: u32,
}

impl Test {
    pub fn masked(position: usize, mask: u32, value: u32) -> Self {
        Self { position, mask, comparison: BPF_JEQ, value }
    }

    pub fn equal(position: usize, value: u32) -> Self {
        Self::masked(position, !0, value)
    }

    pub fn above(position: usize, value: u32) -> Self {
        Self { comparison: BPF_JGT, ..Self::equal(position, value) }
    }
}

/// A call passes if all the tests of any one alternative do.
pub type Alternatives = Vec<Vec<Test>>;

/// An instruction, counted from the program's end.
#[derive(Clone, Copy)]
struct Label(usize);

/// Jumps only go forwards, so the program is written last instruction first.
#[derive(Default)]
struct Backwards(Vec<u64>);

impl Backwards {
    fn emit(&mut self, code: u32, value: u32) -> Label {
        self.0.push(u64::from(code) | u64::from(value) << 32);
        Label(self.0.len())
    }

    fn load(&mut self, offset: usize) -> Label {
        self.emit(BPF_LD | BPF_W | BPF_ABS, offset as u32)
    }

    fn branch(&mut self, comparison: u32, value: u32, yes: Label, no: Label) -> Label {
        let distance = |to: Label| u32::from(u8::try_from(self.0.len() - to.0).expect("the filter is short"));
        self.emit(BPF_JMP | comparison | distance(yes) << 16 | distance(no) << 24, value)
    }

    fn arguments(&mut self, alternatives: &[Vec<Test>], allow: Label, refuse: Label) -> Label {
        alternatives.iter().enumerate().rfold(refuse, |otherwise, (index, tests)| {
            tests.iter().enumerate().rfold(allow, |next, (step, test)| {
                let compare = self.branch(test.comparison, test.value, next, otherwise);
                let is_same = |other: &Test| (other.position, other.mask) == (test.position, test.mask);
                // The alternative before has left the very same bits in the register.
                if step == 0 && index > 0 && alternatives[index - 1].iter().all(is_same) {
                    return compare;
                }
                if test.mask != !0 {
                    self.emit(BPF_ALU | BPF_AND, test.mask);
                }
                self.load(offset_of!(seccomp_data, args) + test.position * size_of::<u64>())
            })
        })
    }

    fn search(&mut self, calls: &[(u32, Label)], refuse: Label) -> Label {
        if calls.len() <= LEAF {
            return calls.iter().rfold(refuse, |next, &(number, found)| self.branch(BPF_JEQ, number, found, next));
        }
        let (low, high) = calls.split_at(calls.len() / 2);
        let (above, below) = (self.search(high, refuse), self.search(low, refuse));
        self.branch(BPF_JGE, high[0].0, above, below)
    }
}

/// The program, one `sock_filter` to a word. What the table lacks fails with `ENOSYS`, and a call by another
/// architecture's numbers kills the process.
pub fn compile(mut table: Vec<(u32, Alternatives)>) -> Vec<u64> {
    table.sort_by_key(|(number, _)| *number);
    let mut program = Backwards::default();
    let kill = program.emit(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS);
    let refuse = program.emit(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    let allow = program.emit(BPF_RET, libc::SECCOMP_RET_ALLOW);
    let calls: Vec<_> = table.iter().map(|(number, uses)| (*number, program.arguments(uses, allow, refuse))).collect();
    program.search(&calls, refuse);
    let native = program.load(offset_of!(seccomp_data, nr));
    program.branch(BPF_JEQ, ARCHITECTURE, native, kill);
    program.load(offset_of!(seccomp_data, arch));
    program.0.reverse();
    program.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::{collection::btree_map, collection::vec, test_runner::RngSeed};

    /// Runs the program as Linux would.
    fn allows(program: &[u64], number: u32, args: [u32; 3]) -> bool {
        let data = [number, ARCHITECTURE, 0, 0, args[0], !0, args[1], !0, args[2], !0];
        let (mut next, mut register) = (0, 0);
        loop {
            let (word, value) = (program[next], (program[next] >> 32) as u32);
            let jump = |holds: bool| usize::from((word >> if holds { 16 } else { 24 }) as u8);
            next += 1;
            match u32::from(word as u16) {
                BPF_RET => return value == libc::SECCOMP_RET_ALLOW,
                code if code == BPF_LD | BPF_W | BPF_ABS => register = data[value as usize / 4],
                code if code == BPF_ALU | BPF_AND => register &= value,
                code if code == BPF_JMP | BPF_JEQ => next += jump(register == value),
                code if code == BPF_JMP | BPF_JGT => next += jump(register > value),
                code if code == BPF_JMP | BPF_JGE => next += jump(register >= value),
                code => panic!("unknown instruction {code:#x}"),
            }
        }
    }

    fn any_test() -> impl Strategy<Value = Test> {
        (0..3usize, 0..3u32, 0..3u8).prop_map(|(position, value, kind)| match kind {
            0 => Test::equal(position, value),
            1 => Test::above(position, value),
            _ => Test::masked(position, 1, value & 1),
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_program_allows_just_what_the_table_does(
            table in btree_map(0..24u32, vec(vec(any_test(), 0..3), 0..4), 1..14),
            args in [0..4u32, 0..4u32, 0..4u32],
        ) {
            let holds = |test: &Test| match args[test.position] & test.mask {
                bits if test.comparison == BPF_JEQ => bits == test.value,
                bits => bits > test.value,
            };
            let program = compile(table.clone().into_iter().collect());
            for number in 0..25 {
                let expected = table.get(&number).is_some_and(|uses| uses.iter().any(|tests| tests.iter().all(holds)));
                prop_assert_eq!(allows(&program, number, args), expected);
            }
        }
    }
}
