//! Huge pages for large mappings that are densely used. A sparse one would take 512 times the memory.
//!
//! Only use tells which kind a mapping is. So a new one starts on small pages, and is looked at a few times, ever more
//! rarely. A zone in which the program has filled what it touched is promoted, with the zone after it. When a dense
//! mapping is freed, the next one of its size is promoted from the start.

use super::{
    Memory, count_resident,
    layout::{Layout, size},
    survey,
};
use crate::{
    sched::{Timer, Wake},
    task::Task,
};
use alloc::{
    collections::VecDeque,
    sync::{Arc, Weak},
};
use core::{ops::Range, time::Duration};
use holm_base::{
    arch::{HUGE_PAGE, PAGE},
    host::memory::Pages,
    time::Instant,
    user::Addr,
};
use linux_raw_sys::general::MADV_HUGEPAGE;

const SMALLEST: usize = 2 * HUGE_PAGE;
const ZONE: usize = 64 << 20;
/// Bounds on the work of one look, and on what is remembered.
const ZONES_PER_LOOK: usize = 16;
const MOST_ZONES: usize = 1024;
const FIRST_LOOK: Duration = Duration::from_micros(400);
const LAST_LOOK: Duration = Duration::from_millis(1700);

#[derive(Default)]
pub struct Watch {
    /// Each with the size of its mapping.
    zones: VecDeque<(Range<Addr>, usize)>,
    /// Of dense mappings that were freed lately.
    dense_sizes: [usize; 4],
    next: Option<(Timer, Duration)>,
}

impl Watch {
    pub fn note_dense(&mut self, len: usize) {
        if len >= SMALLEST {
            self.dense_sizes.rotate_right(1);
            self.dense_sizes[0] = len;
        }
    }
}

/// Whether the huge pages that a range has touched would be at least half used, and one of them nearly all.
fn is_dense(range: &Range<Addr>) -> bool {
    const PAGES: usize = HUGE_PAGE / PAGE;
    let (mut touched, mut resident, mut fullest) = (0, 0, 0);
    let _ = survey(&(range.start.align_up(HUGE_PAGE).min(range.end)..range.end), |pages| {
        for count in pages.chunks(PAGES).map(count_resident).filter(|&count| count > 0) {
            (touched, resident, fullest) = (touched + PAGES, resident + count, fullest.max(count));
        }
        Ok(())
    });
    fullest >= PAGES / 4 * 3 && resident >= touched / 2
}

impl Layout {
    fn promote(&self, range: &Range<Addr>) {
        for (piece, _) in self.pieces(range).filter(|(_, region)| region.is_plain()) {
            let _ = Pages::of(&piece).advise(MADV_HUGEPAGE);
        }
    }

    /// Looks at some zones, and tells whether any was promoted.
    fn look(&mut self) -> bool {
        let mut promoted = false;
        for _ in 0..self.watch.zones.len().min(ZONES_PER_LOOK) {
            let Some((zone, len)) = self.watch.zones.pop_front() else { break };
            if self.require_mapped(&zone).is_err() {
                continue;
            }
            if !is_dense(&zone) {
                self.watch.zones.push_back((zone, len));
                continue;
            }
            self.promote(&zone);
            // Once it has huge pages, the next zone will look dense however it is used, so it is not looked at.
            let next = self.watch.zones.iter().position(|other| other.0.start == zone.end && other.1 == len);
            if let Some((next, _)) = next.filter(|_| len > ZONE).and_then(|index| self.watch.zones.remove(index)) {
                self.promote(&next);
            }
            promoted = true;
        }
        promoted
    }
}

struct Look(Weak<Memory>);

impl Wake for Look {
    fn wake(&self) {
        let Some(memory) = self.0.upgrade() else { return };
        memory.visit(|| {
            let mut layout = memory.layout.lock();
            let Some((_, pause)) = layout.watch.next.take() else { return };
            let pause = if layout.look() { FIRST_LOOK } else { pause * 2 };
            memory.look_after(&mut layout, pause);
        });
    }
}

impl Memory {
    fn look_after(self: &Arc<Self>, layout: &mut Layout, pause: Duration) {
        if pause > LAST_LOOK {
            layout.watch.zones.clear();
        }
        let timer = || Timer::start_running(Instant::now() + pause, Arc::new(Look(Arc::downgrade(self))));
        layout.watch.next = (!layout.watch.zones.is_empty()).then(|| (timer(), pause));
    }

    /// Considers a new mapping of private zeros.
    pub(super) fn watch(self: &Arc<Self>, task: &Task, layout: &mut Layout, range: &Range<Addr>) {
        let len = size(range);
        if len < SMALLEST || task.process.settings.lock().no_huge_pages {
            return;
        }
        if let Some(freed) = layout.watch.dense_sizes.iter_mut().find(|freed| **freed == len) {
            *freed = 0;
            return layout.promote(range);
        }
        let zones = &mut layout.watch.zones;
        zones.retain(|(zone, _)| zone.end <= range.start || zone.start >= range.end);
        let starts = (range.start.0..range.end.0).step_by(ZONE).take(MOST_ZONES).map(Addr);
        starts.rev().for_each(|start| zones.push_front((start..range.end.min(start + ZONE), len)));
        zones.truncate(MOST_ZONES);
        if layout.watch.next.as_ref().is_none_or(|(_, pause)| *pause > 4 * FIRST_LOOK) {
            self.look_after(layout, FIRST_LOOK);
        }
    }
}
