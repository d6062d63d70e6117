//! Vector and floating-point state, kept in XSAVE's standard format so that a signal frame is a plain copy of it.
//!
//! XSAVE and XRSTOR are slow, so they serve only x87 and APX, and only while those are in use. The vector registers
//! that `XGETBV(1)` says are live move with ordinary loads and stores.

use crate::{Errno, Result};
use core::arch::{
    asm,
    x86_64::{__cpuid, __cpuid_count},
};

const X87: u64 = 1;
const SSE: u64 = 1 << 1;
const YMM: u64 = 1 << 2;
const MASKS: u64 = 1 << 5;
const ZMM_UPPER: u64 = 1 << 6;
const ZMM_HIGH: u64 = 1 << 7;
const APX: u64 = 1 << 19;
/// The parts that XSAVE and XRSTOR move.
const SLOW: u64 = X87 | APX;

const CAPACITY: usize = 2752;
const MXCSR: usize = 24;
const DEFAULT_MXCSR: u32 = 0x1f80;
/// The control, status and tag words of an unused x87 unit.
const X87_UNUSED: [u8; 5] = [0x7f, 0x03, 0, 0, 0];
pub(super) const XMM: usize = 160;
const HEADER: usize = 512;

struct Layout {
    features: u64,
    size: usize,
    /// Offsets by feature bit.
    offsets: [usize; 8],
    tracks_use: bool,
    basic_features: u32,
}

static LAYOUT: spin::Once<Layout> = spin::Once::new();

fn layout() -> &'static Layout {
    LAYOUT.get().expect("the processor is probed at boot")
}

fn xgetbv(register: u32) -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: `probe` has checked for XSAVE, and for register 1 before it is used.
    unsafe { asm!("xgetbv", in("ecx") register, out("eax") low, out("edx") high, options(nomem, nostack)) };
    u64::from(high) << 32 | u64::from(low)
}

/// Learns the processor's layout. CPUID is an exit in a virtual machine, so it asks as little as it can.
pub fn probe() -> Result<(), &'static str> {
    const OSXSAVE: u32 = 1 << 27;
    let basic = __cpuid(1);
    if basic.ecx & OSXSAVE == 0 {
        return Err("the processor lacks XSAVE");
    }
    let features = xgetbv(0) & (SLOW | SSE | YMM | MASKS | ZMM_UPPER | ZMM_HIGH);
    let (mut offsets, mut size) = ([0; 8], HEADER + 64);
    for bit in (2..32).filter(|bit| features & 1 << bit != 0) {
        let part = __cpuid_count(0xd, bit);
        size = size.max((part.ebx + part.eax) as usize);
        if let Some(offset) = offsets.get_mut(bit as usize) {
            *offset = part.ebx as usize;
        }
    }
    if size > CAPACITY {
        return Err("the processor's vector state is larger than Holm expects");
    }
    let tracks_use = __cpuid_count(0xd, 1).eax & 1 << 2 != 0;
    LAYOUT.call_once(|| Layout { features, size, offsets, tracks_use, basic_features: basic.edx });
    Ok(())
}

/// The XSAVE components that an image holds.
pub fn vector_features() -> u64 {
    layout().features
}

pub fn vector_size() -> usize {
    layout().size
}

pub(super) fn basic_features() -> u32 {
    layout().basic_features
}

impl Layout {
    /// The parts that may differ from their initial state.
    fn live(&self) -> u64 {
        if self.tracks_use { xgetbv(1) & self.features } else { self.features }
    }
}

/// Repeats one instruction for each register number `\n` in a list, with `{0}` as the part's address.
macro_rules! for_each {
    (low, $($rest:tt)*) => { for_each!("0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", $($rest)*) };
    (high, $($rest:tt)*) => { for_each!("16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", $($rest)*) };
    (masks, $($rest:tt)*) => { for_each!("0,1,2,3,4,5,6,7", $($rest)*) };
    ($numbers:literal, $instruction:literal $(, $part:expr)?) => {
        asm!(concat!(".irp n,", $numbers), $instruction, ".endr", $(in(reg) $part,)? options(nostack, preserves_flags))
    };
}

#[repr(C, align(64))]
pub struct VectorImage([u8; CAPACITY]);

impl VectorImage {
    pub fn bytes(&self) -> &[u8] {
        &self.0[..layout().size]
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0[..layout().size]
    }

    fn word<const N: usize>(&mut self, at: usize) -> &mut [u8; N] {
        self.0[at..].first_chunk_mut().expect("a field of the image")
    }

    fn part(&mut self, feature: u64) -> *mut u8 {
        self.0[layout().offsets[feature.trailing_zeros() as usize]..].as_mut_ptr()
    }

    fn present(&mut self) -> u64 {
        u64::from_ne_bytes(*self.word(HEADER))
    }

    /// Records which parts hold anything. The x87 part counts only if it differs from the unused state.
    fn set_present(&mut self, parts: u64) {
        let x87 = if *self.word(0) == X87_UNUSED { 0 } else { X87 };
        *self.word(HEADER) = (parts & !X87 | x87 | SSE).to_ne_bytes();
    }

    /// The state at the start of a program or a handler.
    pub fn reset(&mut self) {
        self.0[..HEADER + 64].fill(0);
        *self.word(0) = X87_UNUSED;
        *self.word(MXCSR) = DEFAULT_MXCSR.to_ne_bytes();
        self.set_present(0);
    }

    /// Lets `fill` overwrite the image, and makes the result safe to restore. If either fails, the image is reset.
    pub fn load(&mut self, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let filled = fill(self.bytes_mut());
        let mut parts = self.present() & layout().features;
        // AMD's mode for misaligned SSE is the one bit above 15, and no program sets it.
        if filled.is_err() || u32::from_ne_bytes(*self.word(MXCSR)) > 0xffff {
            self.reset();
            return filled.and(Err(Errno::EINVAL));
        }
        if parts & (YMM | ZMM_UPPER) == ZMM_UPPER {
            self.word::<256>(layout().offsets[2]).fill(0);
            parts |= YMM;
        }
        self.word::<64>(HEADER).fill(0);
        self.set_present(parts);
        Ok(())
    }

    /// Saves all but XMM0-15.
    pub(super) fn save(&mut self) {
        let mut live = layout().live();
        // SAFETY: a part is live only if the processor has it, and `probe` has checked that each lies in the image.
        unsafe {
            asm!("stmxcsr [{}]", in(reg) self.word::<4>(MXCSR), options(nostack, preserves_flags));
            *self.word(0) = X87_UNUSED;
            if live & SLOW != 0 {
                asm!("xsave64 [{}]", in(reg) &raw mut self.0, in("eax") live & SLOW, in("edx") 0, options(nostack));
            }
            if live & (YMM | ZMM_UPPER) != 0 {
                live |= YMM;
                for_each!(low, r"vextractf128 [{0} + 16*\n], ymm\n, 1", self.part(YMM));
            }
            if live & ZMM_UPPER != 0 {
                for_each!(low, r"vextractf64x4 [{0} + 32*\n], zmm\n, 1", self.part(ZMM_UPPER));
            }
            if live & ZMM_HIGH != 0 {
                for_each!(high, r"vmovdqa64 [{0} + 64*(\n-16)], zmm\n", self.part(ZMM_HIGH));
            }
            if live & MASKS != 0 {
                for_each!(masks, r"kmovq [{0} + 8*\n], k\n", self.part(MASKS));
            }
        }
        self.set_present(live);
    }

    /// Restores all but XMM0-15, which it leaves as they are.
    pub(super) fn restore(&mut self) {
        let present = self.present();
        let touched = present | layout().live();
        // SAFETY: `save`, `reset` and `load` each leave a valid image. The kernel uses none of these registers.
        unsafe {
            asm!("ldmxcsr [{}]", in(reg) self.word::<4>(MXCSR), options(nostack, preserves_flags));
            if touched & SLOW != 0 {
                asm!("xrstor64 [{}]", in(reg) &raw const self.0, in("eax") touched & SLOW, in("edx") 0, options(nostack));
            }
            if present & YMM != 0 {
                for_each!(low, r"vinsertf128 ymm\n, ymm\n, [{0} + 16*\n], 1", self.part(YMM));
            } else if touched & (YMM | ZMM_UPPER) != 0 {
                asm!("vzeroupper", options(nomem, nostack, preserves_flags));
            }
            if present & ZMM_UPPER != 0 {
                for_each!(low, r"vinsertf64x4 zmm\n, zmm\n, [{0} + 32*\n], 1", self.part(ZMM_UPPER));
            }
            if present & ZMM_HIGH != 0 {
                for_each!(high, r"vmovdqa64 zmm\n, [{0} + 64*(\n-16)]", self.part(ZMM_HIGH));
            } else if touched & ZMM_HIGH != 0 {
                for_each!(high, r"vpxord zmm\n, zmm\n, zmm\n");
            }
            if present & MASKS != 0 {
                for_each!(masks, r"kmovq k\n, [{0} + 8*\n]", self.part(MASKS));
            } else if touched & MASKS != 0 {
                for_each!(masks, r"kxorw k\n, k\n, k\n");
            }
        }
    }
}
