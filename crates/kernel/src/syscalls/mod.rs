//! The system calls, one file to a family. A handler decodes its arguments, calls a subsystem and encodes the result.

pub mod attribute;
pub mod descriptor;
pub mod file_status;
pub mod folder;
pub mod futex;
pub mod identity;
pub mod memory;
pub mod poll;
pub mod process;
pub mod read_write;
pub mod sched;
pub mod signal;
pub mod socket;
pub mod splice;
pub mod system;
pub mod time;

use crate::{arch, hints, process::Pid, task::Task};
use holm_base::{
    Errno, Result,
    user::{Addr, UserPtr},
};

/// A type that an argument's register can stand for.
pub trait FromArg {
    fn from_arg(raw: usize) -> Self;
}

/// A type that a call can return.
pub trait IntoValue {
    fn into_value(self) -> usize;
}

macro_rules! conversions {
    ($($kind:ty: $from:expr, $into:expr;)*) => {$(
        impl FromArg for $kind {
            fn from_arg(raw: usize) -> Self {
                let convert: fn(usize) -> Self = $from;
                convert(raw)
            }
        }

        impl IntoValue for $kind {
            fn into_value(self) -> usize {
                let convert: fn(Self) -> usize = $into;
                convert(self)
            }
        }
    )*};
}

conversions! {
    usize: |raw| raw, |value| value;
    isize: |raw| raw as _, |value| value as _;
    u64: |raw| raw as _, |value| value as _;
    i64: |raw| raw as _, |value| value as _;
    u32: |raw| raw as _, |value| value as _;
    i32: |raw| raw as _, |value| value as _;
    Addr: Addr, |address| address.0;
    Pid: |raw| Pid(raw as u32), |id| id.0 as usize;
    (): drop, |()| 0;
}

impl<T> FromArg for UserPtr<T> {
    fn from_arg(raw: usize) -> Self {
        Addr(raw).ptr()
    }
}

/// A function that takes a task and up to six typed arguments.
pub trait Handler<Args> {
    fn call(self, task: &mut Task) -> Result<usize>;
}

macro_rules! handlers {
    ($(($($arg:ident $index:tt),*))*) => {$(
        impl<F: FnOnce(&mut Task, $($arg),*) -> Result<R>, R: IntoValue, $($arg: FromArg),*> Handler<($($arg,)*)> for F {
            #[inline(always)]
            fn call(self, task: &mut Task) -> Result<usize> {
                let _args = task.context.registers().args();
                self(task, $($arg::from_arg(_args[$index])),*).map(R::into_value)
            }
        }
    )*};
}

handlers! {
    ()
    (A0 0)
    (A0 0, A1 1)
    (A0 0, A1 1, A2 2)
    (A0 0, A1 1, A2 2, A3 3)
    (A0 0, A1 1, A2 2, A3 3, A4 4)
    (A0 0, A1 1, A2 2, A3 3, A4 4, A5 5)
}

/// Stands in for every call without a handler.
#[cold]
pub fn missing(task: &mut Task) -> Result<usize> {
    let number = task.context.registers().value() as u32;
    Err(match arch::table::name(number as usize) {
        Some(name) => hints::unimplemented(format_args!("{name}"), Errno::ENOSYS),
        None => hints::unimplemented(format_args!("system call {number}"), Errno::ENOSYS),
    })
}

/// `EINVAL` unless the arguments are `valid`.
fn require(valid: bool) -> Result<()> {
    if valid { Ok(()) } else { Err(Errno::EINVAL) }
}

/// `EINVAL` if `flags` holds one that is not `known`.
fn only(flags: u32, known: u32) -> Result<u32> {
    require(flags & !known == 0).and(Ok(flags))
}
