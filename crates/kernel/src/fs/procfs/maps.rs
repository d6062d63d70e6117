//! `maps`, `smaps` and `smaps_rollup`.

use super::{
    footprint::{self, Footprint},
    process::Subject,
};
use crate::{
    fs::{File, catalog::Text, stat},
    memory::{Backing, Memory, Region, Traits},
    task::Task,
};
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::ops::Range;
use holm_base::{Result, arch::PAGE, isle::isle, user::Addr};
use linux_raw_sys::general::{PROT_EXEC, PROT_READ, PROT_WRITE};

/// Where a mapping's name starts in its line.
const NAME_COLUMN: usize = 73;

pub fn maps(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    each_mapping(subject, text, |_, _, _, _| {})
}

pub fn smaps(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    each_mapping(subject, text, |text, memory, range, region| {
        let held = footprint::resident(memory, range, region);
        let (anonymous, files) = if region.is_anonymous() { (held, 0) } else { (0, held) };
        sizes(text, "Size KernelPageSize MMUPageSize", &[range.end - range.start, PAGE, PAGE]);
        sizes(text, "Rss Pss Pss_Dirty", &[held, held, anonymous]);
        breakdown(text, anonymous, files, if region.traits.contains(Traits::LOCKED) { held } else { 0 });
        flags(text, region);
    })
}

pub fn rollup(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    let Some(memory) = subject.process()?.memory() else { return Ok(()) };
    let regions = memory.regions();
    let Some(((first, _), (last, _))) = regions.first().zip(regions.last()) else { return Ok(()) };
    heading(text, &(first.start..last.end), &Region::anonymous(0, Traits::empty()), b"[rollup]");
    let sum = Footprint::of(&memory);
    let parts = [sum.resident(), sum.resident(), sum.anonymous, sum.anonymous, sum.files, sum.shared];
    sizes(text, "Rss Pss Pss_Dirty Pss_Anon Pss_File Pss_Shmem", &parts);
    breakdown(text, sum.anonymous, sum.files + sum.shared, sum.locked.min(sum.resident()));
    Ok(())
}

fn each_mapping(
    subject: &Subject,
    text: &mut Text,
    details: fn(&mut Text, &Memory, &Range<Addr>, &Region),
) -> Result<()> {
    let Some(memory) = subject.process()?.memory() else { return Ok(()) };
    let mut regions = memory.regions();
    let vdso = isle().vdso().filter(|_| !regions.is_empty());
    if let Some(vdso) = &vdso {
        let place = regions.partition_point(|(range, _)| range.start < vdso.start);
        regions.insert(place, (vdso.clone(), Region::anonymous(PROT_READ | PROT_EXEC, Traits::empty())));
    }
    // Finding a host file's path is a round trip, and a library has several mappings.
    let mut paths = BTreeMap::<*const File, Vec<u8>>::new();
    for (range, region) in &regions {
        let name: &[u8] = match &region.backing {
            Backing::Object { file: Some(file), .. } => paths.entry(Arc::as_ptr(file)).or_insert_with(|| file.path()),
            Backing::Object { file: None, .. } => b"/dev/zero (deleted)",
            _ if region.traits.contains(Traits::FIRST_STACK) => b"[stack]",
            _ if region.traits.contains(Traits::HEAP) => b"[heap]",
            _ if Some(range) == vdso.as_ref() => b"[vdso]",
            _ => b"",
        };
        heading(text, range, region, name);
        details(text, &memory, range, region);
    }
    Ok(())
}

fn heading(text: &mut Text, range: &Range<Addr>, region: &Region, name: &[u8]) {
    let line_start = text.0.len();
    write!(text, "{:08x}-{:08x} ", range.start.0, range.end.0);
    let letters = [(PROT_READ, b'r'), (PROT_WRITE, b'w'), (PROT_EXEC, b'x')];
    text.put(&letters.map(|(right, letter)| if region.protection & right != 0 { letter } else { b'-' }));
    let (offset, (major, minor), inode) = match region.backing {
        Backing::Anonymous => (0, (0, 0), 0),
        Backing::Object { device, inode, bias, .. } => {
            (bias.wrapping_add(range.start.0 as u64), stat::decode_device(device), inode)
        }
    };
    write!(text, "{} {offset:08x} {major:02x}:{minor:02x} {inode} ", if region.is_shared() { 's' } else { 'p' });
    if !name.is_empty() {
        text.0.resize((line_start + NAME_COLUMN).max(text.0.len() + 1), b' ');
        text.escaped(name, b"\n");
    }
    text.put(b"\n");
}

/// A line for each of the `names`. Those past the end of `bytes` are zero.
fn sizes(text: &mut Text, names: &str, bytes: &[usize]) {
    for (name, bytes) in names.split(' ').zip(bytes.iter().chain(core::iter::repeat(&0))) {
        writeln!(text, "{name}: {:width$} kB", bytes >> 10, width = 22 - name.len());
    }
}

/// The host does not tell who else maps a page, so anonymous pages count as private and dirty, and a file's as shared
/// and clean.
fn breakdown(text: &mut Text, anonymous: usize, files: usize, locked: usize) {
    sizes(text, "Shared_Clean Shared_Dirty Private_Clean Private_Dirty", &[files, 0, 0, anonymous]);
    sizes(text, "Referenced Anonymous KSM LazyFree AnonHugePages", &[anonymous + files, anonymous]);
    sizes(text, "ShmemPmdMapped FilePmdMapped Shared_Hugetlb Private_Hugetlb Swap SwapPss", &[]);
    sizes(text, "Locked", &[locked]);
}

fn flags(text: &mut Text, region: &Region) {
    let (may, has) = (|right| region.protection & right != 0, |traits| region.traits.contains(traits));
    let flags = [
        (may(PROT_READ), b"rd "),
        (may(PROT_WRITE), b"wr "),
        (may(PROT_EXEC), b"ex "),
        (has(Traits::SHARED) && !has(Traits::NEVER_WRITABLE), b"sh "),
        (true, b"mr "),
        (!has(Traits::NEVER_WRITABLE), b"mw "),
        (true, b"me "),
        (has(Traits::SHARED), b"ms "),
        (has(Traits::FIRST_STACK), b"gd "),
        (has(Traits::LOCKED), b"lo "),
        (has(Traits::NOT_FORKED), b"dc "),
        (has(Traits::WIPED_ON_FORK), b"wf "),
        (has(Traits::NO_HUGE_PAGES), b"nh "),
    ];
    text.put(b"VmFlags: ");
    flags.iter().filter(|(set, _)| *set).for_each(|(_, flag)| text.put(*flag));
    text.put(b"\n");
}

/// From the start of the program's own code to its end.
pub fn code_range(memory: &Memory, program: &Arc<File>) -> Range<usize> {
    let is_code = |(_, region): &(Range<Addr>, Region)| {
        region.protection & PROT_EXEC != 0
            && matches!(&region.backing, Backing::Object { file: Some(file), .. } if Arc::ptr_eq(file, program))
    };
    let code = memory.regions().into_iter().filter(is_code).map(|(range, _)| range.start.0..range.end.0);
    code.reduce(|first, last| first.start..last.end).unwrap_or_default()
}
