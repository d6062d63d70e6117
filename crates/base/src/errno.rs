//! Linux's error numbers.

use core::fmt;

pub type Result<T, E = Errno> = core::result::Result<T, E>;

/// As wide as a word, so that a `Result` of one is returned in two registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub usize);

macro_rules! errors {
    ($($name:ident)*) => {
        impl Errno {
            $(pub const $name: Self = Self(linux_raw_sys::errno::$name as usize);)*

            pub fn name(self) -> Option<&'static str> {
                // A `match` would become a table of pointers, each relocated at every start.
                let index = [$(Self::$name),*].iter().position(|&error| error == self)?;
                concat!($(stringify!($name), " "),*).split(' ').nth(index)
            }
        }
    };
}

errors! {
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT ENOTBLK EBUSY EEXIST
    EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE EROFS EMLINK EPIPE EDOM
    ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY ELOOP ENOMSG EIDRM ENODATA ETIME EOVERFLOW EBADFD ELIBBAD
    EILSEQ ENOTSOCK EDESTADDRREQ EMSGSIZE EPROTONOSUPPORT EOPNOTSUPP EAFNOSUPPORT ENETUNREACH ECONNRESET ENOTCONN
    EISCONN ENOPROTOOPT ESOCKTNOSUPPORT ETIMEDOUT ECONNREFUSED ESTALE EDQUOT ECANCELED EOWNERDEAD
}

/// A signal cut a call short. The program never sees these: it gets `EINTR`, or the call is made again.
impl Errno {
    /// Make the call again, unless a handler without `SA_RESTART` runs.
    pub const RESTART: Self = Self(512);
    /// Make the call again, whatever runs.
    pub const RESTART_ALWAYS: Self = Self(513);
    /// Make the call again, unless a handler runs.
    pub const RESTART_UNHANDLED: Self = Self(514);

    /// Splits a raw system call result.
    pub fn check(result: isize) -> Result<usize> {
        if (-4095..0).contains(&result) { Err(Self(-result as usize)) } else { Ok(result as usize) }
    }

    /// The error as a raw system call result.
    pub fn raw(self) -> isize {
        -(self.0 as isize)
    }
}

impl fmt::Debug for Errno {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "error {}", self.0),
        }
    }
}
