//! How to turn a `syscall` instruction into a jump, changing only its own two bytes of live code.
//!
//! The first choice is a short jump to a *hop*: a long jump written into dead padding nearby. The second is a *pun*:
//! a long jump whose last three bytes are the code that follows, so its target is fixed to within 256 bytes. Either
//! leads to a *stub*, which loads the return address and enters the kernel.

use crate::user::Addr;
use alloc::vec::Vec;
use core::ops::Range;
use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::{InstDecoder, Instruction, Opcode, Operand};

pub const SYSCALL: [u8; 2] = [0x0f, 0x05];
pub const STUB_LENGTH: usize = 16;
/// How much code to show [`plan`] on each side of a site.
pub const WINDOW: usize = 256;
/// How far above themselves the puns in glibc lead, given the comparisons that follow its system calls.
pub const PUN_DISTANCES: [usize; 2] = [0x003d_4800, 0x013d_4800];

const LONGEST_INSTRUCTION: usize = 15;
const LONG_JUMP: usize = 5;
const CACHE_LINE: usize = 64;

#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    /// Through this dead padding.
    Hop(Range<Addr>),
    /// Straight to a stub that starts in this range.
    Pun(Range<Addr>),
}

/// Chooses a route for the `syscall` at `site`, given the code from `start` on, with other sites unpatched.
pub fn plan(code: &[u8], start: Addr, site: Addr) -> Option<Route> {
    let at = site - start;
    let &[first, second, a, b, c] = code.get(at..)?.first_chunk()?;
    // One store must change both bytes.
    if [first, second] != SYSCALL || site.0 % CACHE_LINE == CACHE_LINE - 1 {
        return None;
    }
    let before = instructions(code, certain_boundary(code, at), at);
    let after = instructions(code, at, code.len());
    let listing: Vec<_> = before.into_iter().chain(after).collect();
    let reach = at.saturating_sub(126)..at + 128;
    let padding = dead_padding(&listing, start).find(|padding| reach.contains(&padding.start));
    Some(match padding {
        Some(padding) => Route::Hop(start + padding.start..start + padding.end),
        None => {
            let lowest = site + LONG_JUMP + i32::from_le_bytes([0, a, b, c]) as usize;
            Route::Pun(lowest..lowest + 256)
        }
    })
}

/// Whether the site is a return from a signal handler that must keep its bytes. Unwinders know such code by sight
/// unless it has unwind tables, as glibc's does; that one is aligned and ends in a seven-byte no-op.
pub fn is_bare_signal_return(code: &[u8], at: usize) -> bool {
    code[..at].ends_with(&[0x48, 0xc7, 0xc0, 15, 0, 0, 0]) && !code[at + 2..].starts_with(&[0x0f, 0x1f, 0x80])
}

fn decode(code: &[u8], at: usize) -> Option<(Instruction, usize)> {
    let instruction = InstDecoder::default().decode_slice(code.get(at..)?).ok()?;
    Some((instruction, at + instruction.len().to_const() as usize))
}

/// The first offset that is surely the start of an instruction, or `limit`. One of the first fifteen offsets is, so
/// wherever decoding from all of them meets is too.
fn certain_boundary(code: &[u8], limit: usize) -> usize {
    // Bit n: an instruction may start n bytes on.
    let mut candidates: u32 = (1 << LONGEST_INSTRUCTION) - 1;
    for at in 0..limit {
        if candidates == 1 {
            return at;
        }
        if candidates & 1 != 0 {
            candidates |= decode(code, at).map_or(0, |(_, next)| 1 << (next - at));
        }
        candidates >>= 1;
    }
    limit
}

/// The instructions from `from` to `to`. If one runs over `to`, the decoding was wrong, and there are none.
fn instructions(code: &[u8], from: usize, to: usize) -> Vec<(Range<usize>, Instruction)> {
    let (mut listing, mut at) = (Vec::new(), from);
    while let Some((instruction, next)) = decode(code, at).filter(|_| at < to) {
        listing.push((at..next, instruction));
        at = next;
    }
    if at != to && to != code.len() {
        listing.clear();
    }
    listing
}

/// How much of what follows a jump or a return is alignment. No-ops can also begin a function, to be patched by a
/// tracer: those start on the boundary, or are of one byte each.
fn alignment(after: &[(Range<usize>, Instruction)], start: Addr) -> Option<Range<usize>> {
    let (first, _) = after.first()?;
    let run = |wanted: fn(&Instruction) -> bool, limit| {
        after
            .iter()
            .take_while(|(place, instruction)| wanted(instruction) && place.end <= limit)
            .last()
            .map(|last| last.0.end)
    };
    let traps =
        run(|instruction| instruction.opcode() == Opcode::INT && instruction.len().to_const() == 1, first.start + 16);
    let boundary = (start + first.start).align_up(16) - start;
    let no_ops = run(|instruction| instruction.opcode() == Opcode::NOP, boundary);
    let no_ops = no_ops.filter(|&end| first.len() > 1 && (start + end).0.is_multiple_of(8));
    Some(first.start..traps.or(no_ops)?)
}

/// Alignment that has room for a hop, and is not the target of any branch in sight.
fn dead_padding(listing: &[(Range<usize>, Instruction)], start: Addr) -> impl Iterator<Item = Range<usize>> {
    let target = |(place, instruction): &(Range<usize>, Instruction)| {
        let offset = match (instruction.operand_count() == 1).then(|| instruction.operand(0))? {
            Operand::ImmediateI8 { imm } => imm.into(),
            Operand::ImmediateI32 { imm } => imm as isize,
            _ => return None,
        };
        place.end.checked_add_signed(offset)
    };
    listing.iter().enumerate().filter_map(move |(index, (_, instruction))| {
        matches!(instruction.opcode(), Opcode::JMP | Opcode::RETURN | Opcode::UD2).then_some(())?;
        let padding = alignment(&listing[index + 1..], start)?;
        let targeted = listing.iter().filter_map(target).any(|target| padding.contains(&target));
        (padding.len() >= LONG_JUMP && !targeted).then_some(padding)
    })
}

/// A hop: where it starts, and the bytes to write over the padding.
pub struct Hop {
    pub entry: Addr,
    pub bytes: Vec<u8>,
}

/// `None` if the stub is out of reach.
pub fn hop(padding: &Range<Addr>, stub: Addr) -> Option<Hop> {
    // Where there is room, a branch from out of sight that lands on the padding still passes over it.
    let len = padding.end - padding.start;
    let mut bytes = if len >= LONG_JUMP + 2 { alloc::vec![0xeb, (len - 2) as u8] } else { Vec::new() };
    let entry = padding.start + bytes.len();
    bytes.push(0xe9);
    bytes.extend(distance(entry + LONG_JUMP, stub)?);
    // The tail of a no-op would decode as something else, and mislead the next plan.
    bytes.resize(len, 0xcc);
    Some(Hop { entry, bytes })
}

fn distance(from: Addr, to: Addr) -> Option<[u8; 4]> {
    i32::try_from((to - from) as isize).ok().map(i32::to_le_bytes)
}

pub fn jump_to_hop(site: Addr, hop: Addr) -> [u8; 2] {
    [0xeb, (hop - (site + 2)) as u8]
}

pub fn punned_jump(site: Addr, stub: Addr) -> [u8; 2] {
    [0xe9, (stub - (site + LONG_JUMP)) as u8]
}

/// `lea rcx, [after the site]` and `jmp gs:[0]`. `None` if the site is out of reach.
pub fn stub(at: Addr, site: Addr) -> Option<[u8; STUB_LENGTH]> {
    let [a, b, c, d] = distance(at + 7, site + 2)?;
    Some([0x48, 0x8d, 0x0d, a, b, c, d, 0x65, 0xff, 0x24, 0x25, 0, 0, 0, 0, 0xcc])
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Addr = Addr(0x40_0000);
    const NOP_8: [u8; 8] = [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
    const COMPARE: [u8; 6] = [0x48, 0x3d, 0x00, 0xf0, 0xff, 0xff];

    /// Plans for a site between these two pieces of code, which start 64 bytes in.
    fn route(before: &[&[u8]], after: &[&[u8]]) -> Option<Route> {
        let mut code = [[0x50; 64].as_slice(), &before.concat()].concat();
        let site = START + code.len();
        code.extend([&SYSCALL[..], &after.concat(), &[0x50; 64]].concat());
        plan(&code, START, site)
    }

    #[test]
    fn padding_after_a_return_is_used_on_either_side() {
        assert_eq!(route(&[&[0x50; 5]], &[&[0xc3], &NOP_8]), Some(Route::Hop(START + 72..START + 80)));
        assert_eq!(route(&[&[0x50; 7], &[0xc3], &NOP_8], &[]), Some(Route::Hop(START + 72..START + 80)));
    }

    #[test]
    fn live_no_ops_are_left_alone() {
        let pun = |site: usize| Some(Route::Pun(START + site + 5 + 0x3d4800..START + site + 5 + 0x3d4900));
        // `mov rbx, rax` ends in the byte of a return.
        assert_eq!(route(&[&[0x50; 5], &[0x48, 0x89, 0xc3], &NOP_8], &[&COMPARE]), pun(80));
        // A branch lands on these.
        assert_eq!(route(&[&[0x50; 5], &[0x74, 1, 0xc3], &NOP_8], &[&COMPARE]), pun(80));
    }

    #[test]
    fn no_ops_that_begin_a_function_are_left_alone() {
        let is_hop = |route| matches!(route, Some(Route::Hop(_)));
        assert!(!is_hop(route(&[&[0x50; 13]], &[&[0xc3], &NOP_8, &NOP_8])));
        assert!(!is_hop(route(&[&[0x50; 5]], &[&[0xc3], &[0x90; 8]])));
        assert_eq!(route(&[&[0x50; 5]], &[&[0xc3], &NOP_8, &NOP_8]), Some(Route::Hop(START + 72..START + 80)));
    }

    #[test]
    fn a_site_across_a_cache_line_is_not_patched() {
        assert_eq!(route(&[&[0x50; 63]], &[&[0x50; 6], &[0xc3], &NOP_8]), None);
    }

    #[test]
    fn every_jump_lands_where_it_should() {
        let land = |at: Addr, bytes: &[u8]| match decode(bytes, 0).map(|(jump, len)| (jump.operand(0), len)) {
            Some((Operand::ImmediateI8 { imm }, len)) => at + len + imm as usize,
            Some((Operand::ImmediateI32 { imm }, len)) => at + len + imm as usize,
            _ => panic!("not a jump"),
        };
        let (site, stub) = (START + 100, START + 0x3d4880);
        let hop = hop(&(START..START + 8), stub).unwrap();
        assert_eq!(land(START, &hop.bytes), START + 8);
        assert_eq!(land(site, &jump_to_hop(site, hop.entry)), hop.entry);
        assert_eq!(land(hop.entry, &hop.bytes[hop.entry - START..]), stub);
        assert_eq!(land(site, &[&punned_jump(site, stub)[..], &COMPARE].concat()), stub);
    }
}
