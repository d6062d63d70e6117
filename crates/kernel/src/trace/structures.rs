//! Shows what a pointer leads to. A program may pass anything, so every read can fail and every count is bounded.

use super::{
    names::SignalName,
    print::{MOST, Printer},
};
use crate::signal::{Action, SigInfo};
use alloc::vec::Vec;
use holm_base::{Errno, Result, user::Addr};
use linux_raw_sys::general::*;

/// The most entries of an environment or of a set to poll that are looked at.
const MOST_ENTRIES: usize = 1 << 16;
/// The bits of an `fd_set` or a `cpu_set_t`.
const SET_BITS: usize = 1024;

macro_rules! record {
    ($printer:ident, $layout:literal $(, $value:expr)*) => { $printer.record($layout, &[$($value as u64),*]) };
}

// Which of Linux's fields are `u64` already depends on the architecture.
#[allow(clippy::unnecessary_cast)]
impl Printer {
    /// False for any other kind. After an error, the text is to be dropped.
    pub fn structure(&mut self, kind: &str, at: Addr) -> Result<bool> {
        let (count, address) = (self.count, at.0 as u64);
        match kind {
            _ if at.is_null() => return Err(Errno::EFAULT),
            "&d" | "&u" => {
                self.array(at, 1, 0, |this, at| at.ptr::<u32>().read().map(|n| this.value(&kind[1..], n.into())))?
            }
            "&l" | "&p" => self.array(at, 1, 0, |this, at| at.ptr().read().map(|n| this.value(&kind[1..], n)))?,
            "pair" => self.integers(at, 2)?,
            "ids" => self.integers(at, self.result.unwrap_or(0).min(self.args[0] as u32 as usize))?,
            "path" => self.string(at, PATH_MAX as usize - 1)?,
            "string" => self.string(at, MOST)?,
            "buffer" => self.quote(&at.ptr().read_vec(count.min(MOST))?, count > MOST),
            "bytes" => {
                write!(self, "\"");
                at.ptr::<u8>().read_vec(count.min(MOST))?.iter().for_each(|byte| write!(self, "\\x{byte:02x}"));
                write!(self, "\"{}", if count > MOST { "..." } else { "" });
            }
            "argv" => self.array(at, pointers(at, MOST + 1)?, size_of::<Addr>(), |this, at| {
                at.ptr().read().map(|string| this.value("string", string))
            })?,
            "envp" => {
                let count = pointers(at, MOST_ENTRIES)?;
                write!(self, "{at:?} /* {count} var{} */", if count == 1 { "" } else { "s" });
            }
            "iovecs" => {
                let mut filled = self.result.unwrap_or(usize::MAX);
                self.array(at, count as u32 as usize, size_of::<iovec>(), |this, at| {
                    let [start, len]: [usize; 2] = at.ptr().read()?;
                    this.count = len.min(filled);
                    filled -= this.count;
                    record!(this, "iov_base=buffer iov_len=z", start, len);
                    Ok(())
                })?
            }

            "timespec" => self.record("tv_sec=l tv_nsec=nanoseconds", &at.ptr::<[u64; 2]>().read()?),
            "timeval" => self.record("tv_sec=l tv_usec=l", &at.ptr::<[u64; 2]>().read()?),
            "times" => self.array(at, 2, 16, |this, at| this.structure("timespec", at).map(drop))?,
            "itimerspec" => record!(self, "it_interval=timespec it_value=timespec", address, (at + 16).0),
            "itimerval" => record!(self, "it_interval=timeval it_value=timeval", address, (at + 16).0),
            "rusage" => record!(self, "ru_utime=timeval ru_stime=timeval ...", address, (at + 16).0),
            "rlimit" => self.record("rlim_cur=limit rlim_max=limit", &at.ptr::<[u64; 2]>().read()?),
            "utsname" => record!(self, "sysname=path nodename=path ...", address, (at + 65).0),
            "cpus" => self.bits(at, self.result.unwrap_or(self.args[1] as u32 as usize).saturating_mul(8))?,
            "clone_args" => {
                let [flags, _, child, parent, signal, stack, size, tls]: [u64; 8] = at.ptr().read()?;
                let layout = "flags=clone child_tid=p parent_tid=p exit_signal=signal stack=p stack_size=x tls=p";
                self.record(layout, &[flags, child, parent, signal, stack, size, tls]);
            }
            "status" if self.result == Some(0) => write!(self, "{at:?}"),
            "status" => self.status(at.ptr().read()?),

            "sigset" => self.value("mask", at.ptr().read()?),
            "siginfo" => self.signal_info(&at.ptr().read()?),
            "sigaction" => {
                let Action { handler, flags, restorer, mask } = at.ptr().read()?;
                let values = [handler.0 as u64, mask.0, flags, restorer.0 as u64];
                match flags as u32 & SA_RESTORER {
                    0 => self.record("sa_handler=handler sa_mask=mask sa_flags=action", &values),
                    _ => self.record("sa_handler=handler sa_mask=mask sa_flags=action sa_restorer=p", &values),
                }
            }
            "stack" => self.record("ss_sp=p ss_flags=stack_flags ss_size=z", &at.ptr::<[u64; 3]>().read()?),

            "stat" => {
                let stat { st_mode, st_size, st_rdev, .. } = at.ptr().read()?;
                match st_mode & S_IFMT {
                    S_IFCHR | S_IFBLK => record!(self, "st_mode=mode st_rdev=device ...", st_mode, st_rdev),
                    _ => record!(self, "st_mode=mode st_size=l ...", st_mode, st_size),
                }
            }
            "statx" => {
                let statx { stx_mask, stx_mode, stx_size, .. } = at.ptr().read()?;
                record!(self, "stx_mask=statx_mask stx_mode=mode stx_size=z ...", stx_mask, stx_mode, stx_size);
            }
            "statfs" => {
                let statfs { f_type, f_bsize, f_blocks, f_bfree, .. } = at.ptr().read()?;
                record!(self, "f_type=x f_bsize=l f_blocks=z f_bfree=z ...", f_type, f_bsize, f_blocks, f_bfree);
            }
            "open_how" => self.record("flags=open mode=o resolve=resolve", &at.ptr::<[u64; 3]>().read()?),
            "flock" => {
                let flock { l_type, l_whence, l_start, l_len, .. } = at.ptr().read()?;
                record!(self, "l_type=lock_type l_whence=whence l_start=l l_len=l", l_type, l_whence, l_start, l_len);
            }
            "winsize" => {
                self.record("ws_row=u ws_col=u ws_xpixel=u ws_ypixel=u", &at.ptr::<[u16; 4]>().read()?.map(u64::from))
            }

            "pollfds" => self.array(at, count as u32 as usize, size_of::<pollfd>(), |this, at| {
                match at.ptr().read()? {
                    pollfd { fd: fd @ ..0, .. } => record!(this, "fd=d", fd),
                    pollfd { fd, events, .. } => record!(this, "fd=d events=poll_events", fd, events as u16),
                }
                Ok(())
            })?,
            "fd_set" => self.bits(at, self.args[0] as u32 as usize)?,
            "event" => {
                let epoll_event { events, data } = at.ptr().read()?;
                write!(self, "{{");
                self.fields("events=epoll_events", &[events.into()]);
                write!(self, ", data={{u32={}, u64={data}}}}}", data as u32);
            }
            "events" => {
                self.array(at, count, size_of::<epoll_event>(), |this, at| this.structure("event", at).map(drop))?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn array(
        &mut self,
        start: Addr,
        count: usize,
        stride: usize,
        mut element: impl FnMut(&mut Self, Addr) -> Result<()>,
    ) -> Result<()> {
        write!(self, "[");
        for index in 0..count.min(MOST) {
            write!(self, "{}", if index == 0 { "" } else { ", " });
            element(self, start + index * stride)?;
        }
        write!(self, "{}]", if count > MOST { ", ..." } else { "" });
        Ok(())
    }

    fn integers(&mut self, at: Addr, count: usize) -> Result<()> {
        self.array(at, count, size_of::<i32>(), |this, at| at.ptr::<i32>().read().map(|n| write!(this, "{n}")))
    }

    fn string(&mut self, at: Addr, most: usize) -> Result<()> {
        match at.ptr().read_string(most + 1) {
            Err(Errno::ENAMETOOLONG) => self.quote(&at.ptr().read_vec(most)?, true),
            text => self.quote(&text?, false),
        }
        Ok(())
    }

    fn bits(&mut self, at: Addr, count: usize) -> Result<()> {
        self.words(members(at, count)?.into_iter());
        Ok(())
    }

    fn status(&mut self, status: i32) {
        let (low, high) = (status & 0x7f, status >> 8 & 0xff);
        match low {
            _ if status == 0xffff => write!(self, "[{{WIFCONTINUED(s)}}]"),
            0 => write!(self, "[{{WIFEXITED(s) && WEXITSTATUS(s) == {high}}}]"),
            0x7f => write!(self, "[{{WIFSTOPPED(s) && WSTOPSIG(s) == {}}}]", SignalName(high)),
            _ => write!(self, "[{{WIFSIGNALED(s) && WTERMSIG(s) == {}}}]", SignalName(low)),
        }
    }

    pub fn signal_info(&mut self, info: &SigInfo) {
        let [first, second, third, fourth] = info.fields();
        let codes = match info.number as u32 {
            0 => return write!(self, "{{}}"),
            _ if info.code <= 0 || info.code == SI_KERNEL as i32 => "origin",
            SIGCHLD => "child_code",
            SIGSEGV => "segv_code",
            SIGBUS => "bus_code",
            SIGILL => "ill_code",
            SIGFPE => "fpe_code",
            SIGTRAP => "trap_code",
            _ => "d",
        };
        let (layout, values) = match (codes, info.code) {
            ("origin", SI_TIMER) => {
                (" si_timerid=d si_overrun=d si_int=d si_ptr=p", [first, first >> 32, second, second, 0])
            }
            ("origin", SI_QUEUE) => (" si_pid=d si_uid=u si_int=d si_ptr=p", [first, first >> 32, second, second, 0]),
            ("origin", ..=0) => (" si_pid=d si_uid=u", [first, first >> 32, 0, 0, 0]),
            ("origin" | "d", _) => ("", [0; 5]),
            ("child_code", code) if code == CLD_EXITED as i32 => {
                (" si_pid=d si_uid=u si_status=d si_utime=l si_stime=l", [first, first >> 32, second, third, fourth])
            }
            ("child_code", _) => (
                " si_pid=d si_uid=u si_status=signal si_utime=l si_stime=l",
                [first, first >> 32, second, third, fourth],
            ),
            _ => (" si_addr=p", [first, 0, 0, 0, 0]),
        };
        let values = [&[info.number as u64, info.code as u64][..], &values].concat();
        self.record(&alloc::format!("si_signo=signal si_code={codes}{layout}"), &values);
    }

    /// The entries that `poll` found ready.
    pub fn polled(&mut self) -> Result<()> {
        let all = Addr(self.args[0]).ptr::<pollfd>().read_vec((self.args[1] as u32 as usize).min(MOST_ENTRIES))?;
        let ready: Vec<_> = all.into_iter().filter(|entry| entry.revents != 0).collect();
        self.array(Addr::NULL, ready.len(), 1, |this, Addr(index)| {
            record!(this, "fd=d revents=poll_events", ready[index].fd, ready[index].revents as u16);
            Ok(())
        })
    }

    /// The sets that `select` left.
    pub fn selected(&mut self) -> Result<()> {
        let mut comma = "";
        for (name, set) in "in out except".split(' ').zip(self.args.into_iter().skip(1)) {
            let ready = members(Addr(set), self.args[0] as u32 as usize).unwrap_or_default();
            if !ready.is_empty() {
                write!(self, "{}{name} ", core::mem::replace(&mut comma, ", "));
                self.words(ready.into_iter());
            }
        }
        Ok(())
    }
}

/// How many pointers come before a null one, up to `most`.
fn pointers(at: Addr, most: usize) -> Result<usize> {
    for index in 0..most {
        if at.ptr::<Addr>().at(index).read()?.is_null() {
            return Ok(index);
        }
    }
    Ok(most)
}

/// Which of the first `count` bits are set.
fn members(at: Addr, count: usize) -> Result<Vec<usize>> {
    let count = count.min(SET_BITS);
    let bytes = at.ptr::<u8>().read_vec(count.div_ceil(8))?;
    Ok((0..count).filter(|bit| bytes[bit / 8] >> (bit % 8) & 1 != 0).collect())
}
