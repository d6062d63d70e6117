//! The character devices in `/dev`.

use super::{Access, File, Mappable, Object, Whence, host, node::Node, stat};
use crate::task::Task;
use alloc::sync::Arc;
use holm_base::{
    Errno, Result,
    io::{Sink, Source},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
    Urandom,
    Terminal,
}

impl Device {
    pub const ALL: [(&str, Self); 6] = [
        ("/dev/null", Self::Null),
        ("/dev/zero", Self::Zero),
        ("/dev/full", Self::Full),
        ("/dev/random", Self::Random),
        ("/dev/urandom", Self::Urandom),
        ("/dev/tty", Self::Terminal),
    ];

    pub fn number(self) -> stat::Device {
        match self {
            Self::Null => (1, 3),
            Self::Zero => (1, 5),
            Self::Full => (1, 7),
            Self::Random => (1, 8),
            Self::Urandom => (1, 9),
            Self::Terminal => (5, 0),
        }
    }

    pub(super) fn open(self, task: &Task, node: Node, status: u32) -> Result<Arc<File>> {
        if self == Self::Terminal { host::open_terminal(task, node, status) } else { Ok(File::new(node, status, self)) }
    }
}

impl Object for Device {
    fn read(&self, _: Access, sink: &mut Sink) -> Result<usize> {
        match self {
            Self::Zero | Self::Full => sink.put_zeros(usize::MAX),
            Self::Random | Self::Urandom => holm_base::host::random(sink),
            Self::Null | Self::Terminal => Ok(0),
        }
    }

    fn write(&self, _: Access, source: &mut Source) -> Result<usize> {
        let len = source.remaining();
        source.skip(len);
        if *self == Self::Full { Err(Errno::ENOSPC) } else { Ok(len) }
    }

    fn discards(&self) -> bool {
        *self != Self::Full
    }

    fn seek(&self, _: &Task, _: &File, _: i64, _: Whence) -> Result<u64> {
        Ok(0)
    }

    fn mapping(&self, _: bool) -> Result<Mappable> {
        if *self == Self::Zero { Ok(Mappable::Zeros) } else { Err(Errno::ENODEV) }
    }
}
