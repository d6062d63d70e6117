//! What a core does with nothing to run: it spins briefly, looking for work, and then sleeps.

use super::{core::Core, cores};
use alloc::sync::Arc;
use core::time::Duration;
use holm_abi::control::Outcome;
use holm_base::{arch::UserState, fiber::Fiber, host, isle::isle, time::Instant};

/// About twice what it costs to sleep and be woken.
const SPIN: Duration = Duration::from_micros(60);
/// How often a spinning core looks at the other cores' queues, and gives way to the host. Looking slows their owners.
const LOOK: Duration = Duration::from_micros(5);

pub fn fiber() -> Arc<Fiber> {
    let fiber =
        Fiber::new(&UserState::default()).unwrap_or_else(|| host::end(Outcome::OutOfMemory, Default::default()));
    fiber.set_body(|_| {
        let core = Core::current();
        loop {
            let now = await_work(core);
            if let Some(next) = core.next_thread(now) {
                next.switch_to();
            }
        }
    });
    fiber
}

fn await_work(core: &'static Core) -> Instant {
    while core.is_spare() && core.is_idle() {
        core.sleep();
    }
    let mut now = Instant::now();
    let (mut sleep_at, mut look_at) = (now + SPIN, now);
    loop {
        core.run_timers(now);
        if now >= look_at && core.is_idle() {
            let mut busy = cores::from(core).skip(1).filter(|other| other.has_waiting());
            if let Some(thread) = busy.find_map(|other| other.steal_for(core.id(), now)) {
                core.admit(thread);
            } else if now >= sleep_at && !crate::machine().poll {
                core.sleep();
                sleep_at = Instant::now() + LOOK;
            } else if now + SPIN >= sleep_at + LOOK {
                isle().relax();
            }
            look_at = now + LOOK;
        }
        for _ in 0..4 {
            if !core.is_idle() {
                return Instant::now();
            }
            core::hint::spin_loop();
        }
        now = Instant::now();
    }
}
