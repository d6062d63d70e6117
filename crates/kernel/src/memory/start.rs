//! The parts of memory that a program starts with: its stack and its heap, at randomised addresses.

use super::{
    Memory, Region, Traits,
    layout::{LOWEST, Layout, Plan, READ_WRITE},
    patches::REACH,
};
use crate::task::Task;
use alloc::sync::Arc;
use holm_base::{
    Errno, Result,
    arch::{PAGE, patch::PUN_DISTANCES},
    host::{self, memory::Pages},
    io::Sink,
    user::Addr,
};
use linux_raw_sys::general::{MAP_NORESERVE, MAP_PRIVATE, MAP_STACK, PROT_EXEC, RLIMIT_DATA};

/// The size of an unlimited stack, and the room that every first stack has to grow in.
const LARGEST_STACK: usize = 256 << 30;
/// Enough for the arguments that Linux always allows.
const SMALLEST_STACK: usize = 256 << 10;
const STACK_GUARD: usize = 1 << 20;
const PROGRAM_BASE: Addr = Addr(0x5555_5555_4000);

/// Whole pages, with this many bits of randomness each.
fn random_offsets<const N: usize>(randomized: bool, bits: [u32; N]) -> [usize; N] {
    let mut random = [[0; 4]; N];
    if randomized {
        host::random(&mut Sink::kernel(random.as_flattened_mut())).expect("the host has random bytes");
    }
    core::array::from_fn(|index| (u32::from_ne_bytes(random[index]) >> (32 - bits[index])) as usize * PAGE)
}

impl Layout {
    /// Extends the first stack downwards to `limit` bytes, as far as nothing is in the way.
    fn extend_stack(&mut self, limit: u64, protection: u32) -> Result<()> {
        let bottom = self.plan.stack.end - (limit as usize).clamp(SMALLEST_STACK, LARGEST_STACK) / PAGE * PAGE;
        let added = bottom..self.plan.stack.start;
        if !added.is_empty() && self.is_available(&added) {
            self.vacate(&added);
            Pages::of(&added).map(protection, MAP_PRIVATE | MAP_NORESERVE | MAP_STACK, None)?;
            self.insert(&added, Region::anonymous(protection, Traits::FIRST_STACK));
            self.plan.stack.start = bottom;
        }
        Ok(())
    }
}

impl Memory {
    /// Lays an empty memory out, and returns the top of its stack.
    pub fn begin(&self, stack_limit: u64, executable_stack: bool, randomized: bool) -> Result<Addr> {
        let [stack, mappings, program] = random_offsets(randomized, [22, 28, 28]);
        let top = Addr::top() - stack;
        let ceiling = top - LARGEST_STACK - STACK_GUARD - REACH - mappings;
        let program_base =
            if ceiling.0 / 5 * 4 > PROGRAM_BASE.0 { PROGRAM_BASE } else { Addr(ceiling.0 / 2) } + program;
        let mut layout = self.layout.lock();
        layout.plan = Plan { program_base, ceiling, stack: top..top, randomized, ..Plan::default() };
        layout.free.insert(LOWEST..Addr::top());
        let protection = READ_WRITE | if executable_stack { PROT_EXEC } else { 0 };
        // A host that limits address space may refuse a vast stack.
        layout.extend_stack(stack_limit, protection).or_else(|_| layout.extend_stack(8 << 20, protection))?;
        Ok(top)
    }

    /// Follows a rise in `RLIMIT_STACK`.
    pub fn raise_stack_limit(&self, limit: u64) {
        self.visit(|| {
            let mut layout = self.layout.lock();
            let Some(protection) = layout.regions.get(&layout.plan.stack.start).map(|stack| stack.protection) else {
                return;
            };
            let _ = layout.extend_stack(limit, protection);
        });
    }

    /// Where a position-independent program goes.
    pub fn program_base(&self) -> Addr {
        self.layout.lock().plan.program_base
    }

    pub fn heap_start(&self) -> Addr {
        self.layout.lock().plan.heap.start
    }

    pub fn find_room(&self, len: usize, alignment: usize) -> Result<Addr> {
        self.layout.lock().find_room(len, alignment)
    }

    /// Puts the heap above a program that ends at `end`, and above where its punned jumps lead.
    pub fn start_heap(&self, end: Addr) {
        let plan = &mut self.layout.lock().plan;
        let [offset] = random_offsets(plan.randomized, [13]);
        let start = (end + PUN_DISTANCES[1] + PAGE).align_up(PAGE) + offset;
        (plan.heap, plan.heap_peak) = (start..start, start);
    }

    /// Moves the end of the heap if it can, and returns where that is.
    pub fn set_break(self: &Arc<Self>, task: &Task, wanted: Addr) -> Addr {
        let mut layout = self.layout.lock();
        let heap = layout.plan.heap.clone();
        let (old, new) = (heap.end.align_up(PAGE), wanted.align_up(PAGE));
        let fits = wanted >= heap.start && wanted < layout.plan.ceiling;
        let moved = if !fits || (wanted - heap.start) as u64 > task.process.limit(RLIMIT_DATA).soft {
            Err(Errno::ENOMEM)
        } else if new <= old {
            layout.unmap(&(new..old))
        } else if layout.is_available(&(old..new)) {
            layout.check_size(task, new - old).and_then(|()| layout.map_zeros(&(old..new), Traits::HEAP))
        } else {
            Err(Errno::ENOMEM)
        };
        if moved.is_ok() {
            (layout.plan.heap.end, layout.plan.heap_peak) = (wanted, layout.plan.heap_peak.max(new));
            if new > old {
                let _ = layout.finish_mapping(&(old..new), 0);
                self.watch(task, &mut layout, &(old..new));
            }
        }
        layout.plan.heap.end
    }
}
