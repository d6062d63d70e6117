//! A file's attributes. Inside the kernel they are always a `statx`.

use crate::{process::Credentials, task::Task};
use holm_base::{Errno, Result, arch::PAGE, sync::Once, time::read_clock, user::zeroed};
use linux_raw_sys::general::*;

pub type Stat = statx;
pub type Time = statx_timestamp;
/// A major and a minor number.
pub type Device = (u32, u32);

pub fn kind(stat: &Stat) -> u32 {
    u32::from(stat.stx_mode) & S_IFMT
}

/// The `DT_*` type of a mode.
pub fn entry_kind(mode: u32) -> u8 {
    ((mode & S_IFMT) >> 12) as u8
}

/// The device and inode numbers.
pub fn identity(stat: &Stat) -> (u64, u64) {
    (encode_device((stat.stx_dev_major, stat.stx_dev_minor)), stat.stx_ino)
}

pub fn encode_device((major, minor): Device) -> u64 {
    u64::from(minor & 0xff) | u64::from(major) << 8 | u64::from(minor & !0xff) << 12
}

pub fn decode_device(device: u64) -> Device {
    ((device >> 8 & 0xfff) as u32, (device & 0xff | device >> 12 & 0xf_ff00) as u32)
}

pub fn time(seconds: i64, nanoseconds: u32) -> Time {
    Time { tv_sec: seconds, tv_nsec: nanoseconds, __reserved: 0 }
}

/// The clock that the host stamps its files with, so that times compare rightly across file systems.
pub fn now() -> Time {
    let now = read_clock(CLOCK_REALTIME_COARSE);
    time(now.as_secs() as i64, now.subsec_nanos())
}

/// The attributes of something that root owns and that never changes.
pub fn fixed(device: Device, inode: u64, mode: u32) -> Stat {
    static MADE: Once<Time> = Once::new();
    let mut stat = blank(device, inode, mode);
    [stat.stx_atime, stat.stx_mtime, stat.stx_ctime] = [*MADE.call_once(now); 3];
    stat.stx_nlink = 1;
    stat
}

pub fn blank(device: Device, inode: u64, mode: u32) -> Stat {
    let (stx_dev_major, stx_dev_minor) = device;
    Stat {
        stx_mask: STATX_BASIC_STATS,
        stx_blksize: PAGE as u32,
        stx_ino: inode,
        stx_mode: mode as u16,
        stx_dev_major,
        stx_dev_minor,
        ..zeroed()
    }
}

#[inline]
pub fn from_legacy(old: &stat) -> Stat {
    let (stx_rdev_major, stx_rdev_minor) = decode_device(old.st_rdev);
    Stat {
        stx_blksize: old.st_blksize as u32,
        stx_nlink: old.st_nlink as u32,
        stx_uid: old.st_uid,
        stx_gid: old.st_gid,
        stx_size: old.st_size as u64,
        stx_blocks: old.st_blocks as u64,
        stx_atime: time(old.st_atime as i64, old.st_atime_nsec as u32),
        stx_mtime: time(old.st_mtime as i64, old.st_mtime_nsec as u32),
        stx_ctime: time(old.st_ctime as i64, old.st_ctime_nsec as u32),
        stx_rdev_major,
        stx_rdev_minor,
        ..blank(decode_device(old.st_dev), old.st_ino, old.st_mode)
    }
}

#[inline]
pub fn to_legacy(new: &Stat) -> stat {
    stat {
        st_dev: identity(new).0,
        st_ino: new.stx_ino,
        st_nlink: new.stx_nlink.into(),
        st_mode: new.stx_mode.into(),
        st_uid: new.stx_uid,
        st_gid: new.stx_gid,
        st_rdev: encode_device((new.stx_rdev_major, new.stx_rdev_minor)),
        st_size: new.stx_size as i64,
        st_blksize: new.stx_blksize.into(),
        st_blocks: new.stx_blocks as i64,
        st_atime: new.stx_atime.tv_sec as u64,
        st_atime_nsec: new.stx_atime.tv_nsec.into(),
        st_mtime: new.stx_mtime.tv_sec as u64,
        st_mtime_nsec: new.stx_mtime.tv_nsec.into(),
        st_ctime: new.stx_ctime.tv_sec as u64,
        st_ctime_nsec: new.stx_ctime.tv_nsec.into(),
        ..zeroed()
    }
}

/// Who owns a file, and its type and permissions.
#[derive(Clone, Copy)]
pub struct Rights {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
}

pub fn in_group(who: &Credentials, gid: u32) -> bool {
    who.gid == gid || who.groups.contains(&gid)
}

impl Rights {
    pub fn of(stat: &Stat) -> Self {
        Self { mode: stat.stx_mode.into(), uid: stat.stx_uid, gid: stat.stx_gid }
    }

    pub fn is_owner(self, who: &Credentials) -> bool {
        who.uid == self.uid
    }

    /// `wanted` holds `R_OK`, `W_OK` and `X_OK`. Root has no capabilities, so it is a user like any other.
    pub fn check(self, task: &Task, wanted: u32) -> Result<()> {
        if self.mode & self.mode >> 3 & self.mode >> 6 & wanted == wanted {
            return Ok(());
        }
        let who = task.process.credentials();
        let granted = match who.uid {
            uid if uid == self.uid => self.mode >> 6,
            _ if in_group(&who, self.gid) => self.mode >> 3,
            _ => self.mode,
        };
        if granted & wanted == wanted { Ok(()) } else { Err(Errno::EACCES) }
    }
}
