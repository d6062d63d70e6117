//! The host's signals, which are this isle's traps and interrupts.
//!
//! One that interrupts a program becomes a return from `UserContext::run`, and its handler never returns: no signal is
//! masked during a handler, so there is nothing for `sigreturn` to undo. One that interrupts the kernel adjusts the
//! interrupted state and returns.

use crate::{
    arch::{self, Interrupted},
    carrier::Carrier,
    fail, isle,
};
use holm_abi::KICK_SIGNAL;
use holm_base::{
    Errno,
    arch::{Fault, Trap, enter_from_trap, fault_detour, kick_detour},
    cpu::Cpu,
    user::Addr,
};
use linux_raw_sys::general::*;

const HANDLED: [u32; 7] = [SIGSYS, KICK_SIGNAL, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP];

/// The start of a `siginfo`.
#[repr(C)]
struct Cause {
    _signal_and_error: [i32; 2],
    code: i32,
    address: Addr,
    _call: i32,
    call_kind: u32,
}

/// Takes the signals above. The rest stay blocked, as the supervisor left them, but for the two that stop a job
/// which uses its terminal from the background.
pub fn install() {
    let flags = (SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART | SA_RESTORER) as usize;
    let action = [handle as *const () as usize, flags, arch::signal_return as *const () as usize, 0];
    let open = HANDLED.iter().chain(&[SIGTTIN, SIGTTOU]).fold(0u64, |set, signal| set | 1 << (signal - 1));
    // SAFETY: the calls read `action` and the set.
    unsafe {
        for signal in HANDLED {
            arch::syscall(__NR_rt_sigaction, [signal as usize, action.as_ptr() as usize, 0, 8]);
        }
        arch::syscall(__NR_rt_sigprocmask, [SIG_SETMASK as usize, core::ptr::from_ref(&!open) as usize, 0, 8]);
    }
}

extern "C" fn handle(signal: u32, cause: &Cause, state: &mut Interrupted) {
    state.settle_flags();
    let (ip, sp) = (state.registers.ip(), state.registers.sp());
    // The kernel's only code outside its text is the vDSO, which programs call too, but on stacks of their own.
    let in_kernel = isle().text.contains(&ip.0) || ip.min(sp) >= Addr::top();
    let trap = match signal {
        KICK_SIGNAL => {
            // A carrier that is still starting has its maker's GS, and looks for requests itself.
            let Some(carrier) = Carrier::signalled() else { return };
            if cause.code == SI_TIMER {
                carrier.timer_fired();
            }
            if cause.code != SI_TIMER || isle().watcher.is_wanted() {
                isle().watcher.start(carrier);
            }
            carrier.space().serve_request(carrier);
            // A parked carrier's GS names a core that has gone on without it.
            if carrier.is_active() {
                Cpu::current().note_kick();
            }
            if in_kernel {
                return state.registers.set_ip(kick_detour(ip.0).map_or(ip, Addr));
            }
            Trap::Kick
        }
        // Another process sent it to the whole job. The supervisor passes it on.
        _ if cause.code <= 0 => return,
        SIGSYS if in_kernel || cause.call_kind != arch::NATIVE_CALLS => {
            return state.registers.set_value(Errno::ENOSYS.raw() as usize);
        }
        SIGSYS => Trap::SlowCall,
        SIGTRAP if in_kernel => return state.stop_single_stepping(),
        _ if in_kernel => match fault_detour(ip.0) {
            Some(detour) => return state.registers.set_ip(Addr(detour)),
            None => {
                let place = ip.0.wrapping_sub(isle().text.start);
                fail(format_args!("the kernel took signal {signal} at text+{place:#x}, touching {:?}", cause.address))
            }
        },
        _ => Trap::Fault,
    };
    let fault = Fault {
        signal: signal as u8,
        code: cause.code,
        address: cause.address,
        vector: state.vector,
        error: state.error,
    };
    // SAFETY: the core was running a program, and the host has saved its state here.
    unsafe { enter_from_trap(trap, fault, &state.registers, state.vectors) }
}
