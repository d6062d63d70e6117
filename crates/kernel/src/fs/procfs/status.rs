//! `stat`, `statm`, `status` and `limits`.

use super::{descriptors, footprint::Footprint, maps, process::Subject};
use crate::{
    boot_record,
    fs::catalog::{self, Text},
    machine,
    process::{self, Limit, Process, Usage},
    sched::{Thread, ThreadState},
    signal::Action,
    task::Task,
    time::{Clock, ticks},
};
use alloc::{sync::Arc, vec::Vec};
use core::ops::Range;
use holm_base::{Result, arch::PAGE, host, sync::Once, time::Instant, user::Addr};
use linux_raw_sys::{general::*, mempolicy::MPOL_F_MEMS_ALLOWED};

const PSEUDO_TERMINALS: u32 = 136;
// Linux's flags for a task.
const EXITING: u64 = 0x4;
const FORKED_WITHOUT_EXEC: u64 = 0x40;
const RANDOMIZED: u64 = 0x40_0000;

/// What these files tell of their subject, gathered once.
struct Snapshot<'a> {
    process: &'a Process,
    thread: Option<Arc<Thread>>,
    /// `None` if the process has ended.
    footprint: Option<Footprint>,
    code: Range<usize>,
    usage: Usage,
}

impl<'a> Snapshot<'a> {
    fn of(subject: &'a Subject) -> Result<Self> {
        let (process, thread) = (subject.process()?, subject.thread());
        let program = process.memory().zip(process.image());
        let footprint = program.as_ref().map(|(memory, _)| Footprint::of(memory));
        let code = program.map(|(memory, image)| maps::code_range(&memory, &image.file)).unwrap_or_default();
        let usage =
            if subject.is_thread { thread.as_deref().map(Usage::of).unwrap_or_default() } else { process.usage() };
        Ok(Self { process, thread, footprint, code, usage })
    }

    fn state(&self) -> &'static str {
        match self.thread.as_ref().map(|thread| thread.state()) {
            Some(ThreadState::Running) => "R (running)",
            Some(ThreadState::Sleeping) => "S (sleeping)",
            Some(ThreadState::Stopped) => "T (stopped)",
            None => "Z (zombie)",
        }
    }

    /// The first thread counts until the process is gone.
    fn threads(&self) -> usize {
        self.process.thread_count() + usize::from(process::find_thread(self.process.id()).is_none())
    }

    /// Pending for the thread, pending for the process, blocked, ignored and caught.
    fn signals(&self) -> [u64; 5] {
        let (own, shared) = (self.thread.as_ref().map(|thread| &thread.signals), &self.process.signals);
        [
            own.map_or(0, |own| own.pending.set().0),
            shared.pending.set().0,
            own.map_or(0, |own| own.mask().0),
            shared.select(|action| action.handler == Action::IGNORE).0,
            shared.select(Action::is_handler).0,
        ]
    }

    /// The controlling terminal's device number and foreground group.
    fn terminal(&self) -> Option<(u32, i64)> {
        let first = &boot_record().program;
        let terminal = first.descriptors.iter().find(|descriptor| descriptor.controlling_terminal)?;
        let minor = catalog::number(terminal.name.strip_prefix(b"/dev/pts/")?).ok()?;
        let device = PSEUDO_TERMINALS << 8 | minor & 0xff | (minor & !0xff) << 12;
        (self.process.session().0 == first.parent_pid).then(|| (device, process::foreground_group().0.into()))
    }

    /// In ticks since the host booted. With the process's id it names the process, so it must never vary.
    fn start_time(&self) -> u64 {
        static SUSPENDED: Once<core::time::Duration> = Once::new();
        let suspended = || Clock::Machine(CLOCK_BOOTTIME).read().saturating_sub(Clock::MONOTONIC.read());
        ticks(self.process.started - Instant::default() + *SUSPENDED.call_once(suspended))
    }
}

fn numbers(text: &mut Text, numbers: &[u64]) {
    numbers.iter().for_each(|number| write!(text, " {number}"));
}

pub fn stat(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    let now = Snapshot::of(subject)?;
    let (process, thread, own) = (now.process, now.thread.as_deref(), now.usage);
    let (settings, children) = (*process.settings.lock(), process.children_usage());
    let (terminal, foreground) = now.terminal().unwrap_or((0, -1));
    let priority = thread.map(Thread::priority).unwrap_or_default();
    let (mapped, resident) = now.footprint.as_ref().map_or((0, 0), |sum| (sum.mapped, sum.resident() / PAGE));
    let [stack, strings @ ..] = process.image().map_or([0; 5], |image| {
        [image.stack_start, image.args.start, image.args.end, image.env.start, image.env.end].map(|at| at.0 as u64)
    });
    let flags = [
        (thread.is_none(), EXITING),
        (!settings.has_executed, FORKED_WITHOUT_EXEC),
        (settings.personality & process::NO_RANDOMIZE == 0, RANDOMIZED),
    ];
    let flags = flags.iter().filter(|(set, _)| *set).map(|(_, flag)| flag).sum();
    // Only the signals that fit in these fields' old width.
    let [pending, _, blocked, ignored, caught] = now.signals().map(|set| set & 0x7fff_ffff);
    let exit_signal = settings.exit_signal.map_or(0, |signal| signal.number().into());

    write!(text, "{} (", subject.id.0);
    text.put(&subject.name());
    write!(text, ") {}", &now.state()[..1]);
    numbers(text, &[process.parent_id(), process.group(), process.session()].map(|id| id.0.into()));
    write!(text, " {terminal} {foreground}");
    numbers(text, &[flags, own.minor_faults, children.minor_faults, own.major_faults, children.major_faults]);
    numbers(text, &[ticks(own.time), 0, ticks(children.time), 0]);
    write!(text, " {} {}", 20 + priority.nice, priority.nice);
    numbers(text, &[now.threads() as u64, 0, now.start_time(), mapped as u64, resident as u64]);
    numbers(text, &[process.limit(RLIMIT_RSS).soft, now.code.start as u64, now.code.end as u64, stack, 0, 0]);
    numbers(text, &[pending, blocked, ignored, caught, 0, 0, 0]);
    write!(text, " {}", if subject.id == process.id() { exit_signal } else { -1 });
    numbers(text, &[thread.map_or(0, |thread| thread.last_cpu().0.into()), 0, priority.policy.into(), 0, 0, 0]);
    numbers(text, &[0, 0, process.memory().map_or(0, |memory| memory.heap_start().0 as u64)]);
    numbers(text, &strings);
    text.finish(b" 0")
}

pub fn statm(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    let now = Snapshot::of(subject)?;
    let sum = now.footprint.unwrap_or_default();
    write!(text, "{}", sum.mapped / PAGE);
    let sizes = [sum.resident(), sum.files + sum.shared, now.code.len(), 0, sum.data + sum.stack, 0];
    numbers(text, &sizes.map(|bytes| (bytes / PAGE) as u64));
    text.finish(b"")
}

pub fn status(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    let now = Snapshot::of(subject)?;
    let (process, thread) = (now.process, now.thread.as_deref());
    let [group_id, id, parent, group, session] =
        [process.id(), subject.id, process.parent_id(), process.group(), process.session()].map(|id| id.0);
    let who = process.credentials();

    text.put(b"Name:\t");
    for byte in subject.name() {
        match byte {
            b'\n' => text.put(b"\\n"),
            b'\\' => text.put(b"\\\\"),
            _ => text.put(&[byte]),
        }
    }
    if let Some(place) = thread.and_then(Thread::place) {
        write!(text, "\nUmask:\t{:04o}", place.umask());
    }
    writeln!(
        text,
        "\nState:\t{}\nTgid:\t{group_id}\nNgid:\t0\nPid:\t{id}\nPPid:\t{parent}\nTracerPid:\t0",
        now.state()
    );
    writeln!(text, "Uid:\t{0}\t{0}\t{0}\t{0}\nGid:\t{1}\t{1}\t{1}\t{1}", who.uid, who.gid);
    write!(text, "FDSize:\t{}\nGroups:\t", descriptors::table(subject).map_or(0, |table| table.capacity()));
    who.groups.iter().for_each(|group| write!(text, "{group} "));
    writeln!(text, "{}", if who.groups.is_empty() { " " } else { "" });
    writeln!(text, "NStgid:\t{group_id}\nNSpid:\t{id}\nNSpgid:\t{group}\nNSsid:\t{session}\nKthread:\t0");
    if let Some(sum) = &now.footprint {
        memory_lines(text, sum, now.code.len());
        writeln!(text, "CoreDumping:\t0\nTHP_enabled:\t{}", u8::from(!process.settings.lock().no_huge_pages));
    }

    let signals = now.signals();
    let queued = signals[0].count_ones() + signals[1].count_ones();
    writeln!(text, "Threads:\t{}\nSigQ:\t{queued}/{}", now.threads(), process.limit(RLIMIT_SIGPENDING).soft);
    let sets = "SigPnd ShdPnd SigBlk SigIgn SigCgt CapInh CapPrm CapEff CapBnd CapAmb".split(' ');
    sets.zip(signals.into_iter().chain([0; 5])).for_each(|(name, set)| writeln!(text, "{name}:\t{set:016x}"));
    text.put(b"NoNewPrivs:\t1\nSeccomp:\t0\nSeccomp_filters:\t0\n");

    let affinity = |thread: &Thread| thread.affinity().iter().map(|cpu| cpu.0).collect();
    allowed(text, "Cpus", &thread.map_or_else(|| machine().cpus.clone(), affinity), machine().possible_cpus);
    let (nodes, width) = allowed_nodes();
    allowed(text, "Mems", &nodes, width);
    let switches = thread.map_or(now.usage.switches, Thread::switches);
    writeln!(text, "voluntary_ctxt_switches:\t{switches}\nnonvoluntary_ctxt_switches:\t0");
    Ok(())
}

fn memory_lines(text: &mut Text, sum: &Footprint, program_code: usize) {
    let names = "VmPeak VmSize VmLck VmPin VmHWM VmRSS RssAnon RssFile RssShmem VmData VmStk VmExe VmLib VmPTE VmSwap";
    let sizes = [
        [sum.mapped.max(sum.peak), sum.mapped, sum.locked, 0, sum.peak],
        [sum.resident(), sum.anonymous, sum.files, sum.shared, sum.data],
        [sum.stack, program_code, sum.code.saturating_sub(program_code), 0, 0],
    ];
    names
        .split(' ')
        .zip(sizes.as_flattened())
        .for_each(|(name, bytes)| writeln!(text, "{name}:\t{:8} kB", bytes >> 10));
    writeln!(text, "HugetlbPages:\t{:8} kB", 0);
}

fn allowed(text: &mut Text, name: &str, members: &[u32], width: u32) {
    write!(text, "{name}_allowed:\t");
    text.mask(members, width);
    write!(text, "\n{name}_allowed_list:\t");
    text.ranges(members);
    text.put(b"\n");
}

/// With the width of a mask of nodes, which libnuma takes from here. A host without NUMA has just node 0.
fn allowed_nodes() -> (Vec<u32>, u32) {
    let Ok((_, mask)) = host::memory::policy(Addr::NULL, MPOL_F_MEMS_ALLOWED) else { return ([0].into(), 1) };
    let width = mask.len() as u32 * 64;
    ((0..width).filter(|&node| mask[node as usize / 64] >> (node % 64) & 1 != 0).collect(), width)
}

pub fn limits(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    /// Each resource's name and unit, in the order of their numbers.
    const RESOURCES: &str = "cpu time:seconds,file size:bytes,data size:bytes,stack size:bytes,core file size:bytes,\
        resident set:bytes,processes:processes,open files:files,locked memory:bytes,address space:bytes,\
        file locks:locks,pending signals:signals,msgqueue size:bytes,nice priority:,realtime priority:,\
        realtime timeout:us";
    let process = subject.process()?;
    writeln!(text, "{:25} {:20} {:20} {:10}", "Limit", "Soft Limit", "Hard Limit", "Units");
    for ((name, unit), resource) in RESOURCES.split(',').filter_map(|entry| entry.split_once(':')).zip(0..) {
        let Limit { soft, hard } = process.limit(resource);
        write!(text, "Max {name:21} ");
        for value in [soft, hard] {
            if value == Limit::NONE { write!(text, "{:20} ", "unlimited") } else { write!(text, "{value:<20} ") }
        }
        writeln!(text, "{unit:width$}", width = if unit.is_empty() { 0 } else { 10 });
    }
    Ok(())
}
