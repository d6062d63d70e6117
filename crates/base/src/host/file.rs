//! Host descriptors, and the calls on them.

use super::call;
use holm_abi::calls::HostCall;

/// A descriptor in the table that all spaces share. Dropping it closes it.
#[derive(Debug)]
pub struct HostFd(i32);

impl HostFd {
    /// Takes over a descriptor that the boot record names.
    pub fn adopt(fd: i32) -> Self {
        Self(fd)
    }

    pub fn raw(&self) -> i32 {
        self.0
    }
}

impl Drop for HostFd {
    fn drop(&mut self) {
        // SAFETY: no memory is involved.
        let _ = unsafe { call(HostCall::Close, [self.0 as usize]) };
    }
}
