//! Shows a value as one of the kinds that a register can hold.

use super::{
    names::{self, SignalName},
    signature::Argument,
};
use alloc::string::String;
use core::fmt::{self, Write};
use holm_base::user::Addr;
use linux_raw_sys::general::{AT_FDCWD, CSIGNAL, UTIME_NOW, UTIME_OMIT};

/// The bytes of a string, and the elements of an array, that are shown.
pub const MOST: usize = 32;

#[derive(Default)]
pub struct Printer {
    pub text: String,
    pub args: [usize; 6],
    pub stack: Addr,
    /// Set once the call has succeeded.
    pub result: Option<usize>,
    /// How long the current argument is, if it is a buffer or an array.
    pub count: usize,
}

impl Printer {
    pub fn new(args: [usize; 6], stack: Addr) -> Self {
        Self { args, stack, ..Self::default() }
    }

    pub fn take(&mut self) -> String {
        core::mem::take(&mut self.text)
    }

    /// For `write!`, which cannot fail on a string.
    pub fn write_fmt(&mut self, text: fmt::Arguments) {
        let _ = self.text.write_fmt(text);
    }

    pub fn arguments(&mut self, arguments: &[Argument]) {
        for (index, &Argument { kind, label, register, is_output, .. }) in arguments.iter().enumerate() {
            write!(self, "{}{label}", if index == 0 { "" } else { ", " });
            let next = self.args.get(register + 1).copied().unwrap_or(0);
            self.count = match self.result {
                // With no room, some calls tell the length and write nothing.
                Some(result) if is_output && matches!(kind, "buffer" | "bytes" | "events") => result.min(next),
                _ => next,
            };
            self.value(if is_output && self.result.is_none() { "p" } else { kind }, self.args[register] as u64);
        }
    }

    /// A pointer that cannot be followed is shown as it is.
    pub fn value(&mut self, kind: &str, value: u64) {
        let start = self.text.len();
        if !self.number(kind, value) && !matches!(self.structure(kind, Addr(value as usize)), Ok(true)) {
            self.text.truncate(start);
            self.number("p", value);
        }
    }

    #[cfg(test)]
    pub fn knows(kind: &str) -> bool {
        let mut printer = Self::default();
        printer.number(kind, 0) || printer.structure(kind, Addr(1)) != Ok(false)
    }

    /// False for any other kind.
    fn number(&mut self, kind: &str, value: u64) -> bool {
        let int = value as i32;
        match kind {
            "at" if int == AT_FDCWD => write!(self, "AT_FDCWD"),
            "d" | "at" => write!(self, "{int}"),
            "u" => write!(self, "{}", value as u32),
            "nanoseconds" if value == UTIME_NOW.into() => write!(self, "UTIME_NOW"),
            "nanoseconds" if value == UTIME_OMIT.into() => write!(self, "UTIME_OMIT"),
            "l" | "nanoseconds" => write!(self, "{}", value as i64),
            "limit" if value == u64::MAX => write!(self, "RLIM64_INFINITY"),
            "limit" if value > 1024 && value.is_multiple_of(1024) => write!(self, "{}*1024", value / 1024),
            "z" | "limit" => write!(self, "{value}"),
            "p" if value == 0 => write!(self, "NULL"),
            "x" if value == 0 => write!(self, "0"),
            "handler" if value <= 1 => write!(self, "SIG_{}", if value == 0 { "DFL" } else { "IGN" }),
            "x" | "p" | "handler" => write!(self, "{value:#x}"),
            "o" => write!(self, "0{:02o}", value as u16),
            "mode" => self.joined(("file_type", value & 0o177000), ("o", value & 0o777)),
            "clone_signal" if value as u32 & CSIGNAL == 0 => self.value("clone", value),
            "clone_signal" => {
                self.joined(("clone", value & !u64::from(CSIGNAL)), ("signal", value & u64::from(CSIGNAL)))
            }
            "device" => {
                write!(self, "makedev(");
                self.fields("x x", &[value >> 8 & 0xfff, value & 0xff | value >> 12 & 0xff_ff00]);
                write!(self, ")");
            }
            "signal" => write!(self, "{}", SignalName(int)),
            "mask" => self.mask(value),
            "frame" => {
                write!(self, "{{mask=");
                self.value("sigset", crate::arch::frame::mask_address(self.stack).0 as u64);
                write!(self, "}}");
            }
            _ => return names::set(kind).map(|set| self.text += &set.show(value)).is_some(),
        }
        true
    }

    /// The flags are left out if there are none.
    fn joined(&mut self, flags: (&str, u64), last: (&str, u64)) {
        if flags.1 != 0 {
            self.value(flags.0, flags.1);
            write!(self, "|");
        }
        self.value(last.0, last.1);
    }

    fn mask(&mut self, mask: u64) {
        let is_inverted = mask.count_ones() >= u64::BITS * 2 / 3;
        write!(self, "{}", if is_inverted { "~" } else { "" });
        let members = (1..=64).filter(|signal| (mask >> (signal - 1) & 1 != 0) != is_inverted);
        self.words(members.map(|signal| alloc::format!("{}", SignalName(signal)).split_off("SIG".len())));
    }

    /// A set, in full.
    pub fn words(&mut self, words: impl Iterator<Item = impl fmt::Display>) {
        write!(self, "[");
        words.enumerate().for_each(|(index, word)| write!(self, "{}{word}", if index == 0 { "" } else { " " }));
        write!(self, "]");
    }

    /// `layout` has a word for each value: `KIND` or `NAME=KIND`. Further words are copied.
    pub fn fields(&mut self, layout: &str, values: &[u64]) {
        for (index, word) in layout.split(' ').enumerate() {
            let (label, kind) = word.split_at(word.find('=').map_or(0, |at| at + 1));
            write!(self, "{}{label}", if index == 0 { "" } else { ", " });
            match values.get(index) {
                Some(&value) => self.value(kind, value),
                None => self.text += kind,
            }
        }
    }

    pub fn record(&mut self, layout: &str, values: &[u64]) {
        write!(self, "{{");
        self.fields(layout, values);
        write!(self, "}}");
    }

    /// Only printable ASCII comes out.
    pub fn quote(&mut self, bytes: &[u8], is_cut: bool) {
        write!(self, "\"");
        for (index, &byte) in bytes.iter().enumerate() {
            match byte {
                b'"' | b'\\' => write!(self, "\\{}", char::from(byte)),
                b'\t'..=b'\r' => write!(self, "\\{}", char::from(b"tnvfr"[usize::from(byte - b'\t')])),
                b' '..=b'~' => self.text.push(byte.into()),
                _ if matches!(bytes.get(index + 1), Some(b'0'..=b'7')) => write!(self, "\\{byte:03o}"),
                _ => write!(self, "\\{byte:o}"),
            }
        }
        write!(self, "\"{}", if is_cut { "..." } else { "" });
    }

    /// What follows the `=` of a call that succeeded.
    pub fn returned(&mut self, kind: &str, value: usize) -> String {
        match (kind, names::set(kind)) {
            ("poll" | "select", _) if value == 0 => write!(self, "0 (Timeout)"),
            ("poll" | "select", _) => {
                write!(self, "{value} (");
                let _ = if kind == "poll" { self.polled() } else { self.selected() };
                write!(self, ")");
            }
            ("signal", _) => write!(self, "{value} ({})", SignalName(value as i32)),
            (_, Some(set)) if !set.split(value as u64).0.is_empty() => {
                self.value("x", value as u64);
                write!(self, " (flags {})", set.show(value as u64));
            }
            _ => self.value(kind, value as u64),
        }
        self.take()
    }
}
