//! Paths as text.

use super::Fd;
use alloc::{ffi::CString, vec::Vec};
use holm_base::{Errno, Result, user::UserPtr};
use linux_raw_sys::general::*;

/// A path that a program gave, with the folder that it starts from if it is relative.
#[derive(Clone)]
pub struct PathAt {
    pub(super) folder: Fd,
    pub(super) text: Vec<u8>,
    /// Whether a link at its end is followed.
    pub(super) follow: bool,
    /// Whether an empty path names the folder's descriptor itself.
    pub(super) may_be_empty: bool,
}

impl PathAt {
    /// `flags` may hold `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`; others are ignored.
    pub fn new(folder: Fd, text: Vec<u8>, flags: u32) -> Self {
        Self { folder, text, follow: flags & AT_SYMLINK_NOFOLLOW == 0, may_be_empty: flags & AT_EMPTY_PATH != 0 }
    }

    pub fn read(folder: Fd, text: UserPtr<u8>, flags: u32) -> Result<Self> {
        let absent = text.is_null() && flags & AT_EMPTY_PATH != 0;
        Ok(Self::new(folder, if absent { Vec::new() } else { text.read_string(PATH_MAX as usize)? }, flags))
    }

    /// The file that a descriptor names.
    pub fn descriptor(fd: Fd) -> Result<Self> {
        if fd.0 < 0 { Err(Errno::EBADF) } else { Ok(Self::new(fd, Vec::new(), AT_EMPTY_PATH)) }
    }
}

/// The first name in `path` and what follows it, which is empty or starts with a slash.
pub fn first_step(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let path = &path[path.iter().position(|&byte| byte != b'/')?..];
    Some(path.split_at(path.iter().position(|&byte| byte == b'/').unwrap_or(path.len())))
}

pub fn steps(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
}

/// What comes before the last name, with its slash, and that name without any slashes after it.
pub fn split_last(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte != b'/') {
        Some(last) => {
            path[..=last].split_at(path[..last].iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1))
        }
        None => (path, b""),
    }
}

pub fn join(folder: &[u8], rest: &[u8]) -> Vec<u8> {
    let slash: &[u8] = if folder.ends_with(b"/") { b"" } else { b"/" };
    [folder, slash, rest].concat()
}

/// The absolute path that `path` would name if it met no link.
pub fn tidy(path: &[u8]) -> Vec<u8> {
    let mut names = Vec::new();
    for name in steps(path) {
        match name {
            b"." => {}
            b".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    join(b"", &names.join(&b'/'))
}

/// Whether a last name stands for a folder that the path has already reached, and so is no entry.
pub fn is_dots(name: &[u8]) -> bool {
    matches!(name, b"" | b"." | b"..")
}

pub fn climbs(path: &[u8]) -> bool {
    path.windows(2).any(|pair| pair == b"..")
}

/// Every name that reaches the kernel came from a C string, so it holds no NUL.
pub fn c_string(name: &[u8]) -> CString {
    CString::new(name).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn paths() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop::sample::select(&b"//..ab"[..]), 0..16)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn stepping_from_the_front_meets_every_name(path in paths()) {
            let (mut rest, mut names) = (&path[..], Vec::new());
            while let Some((name, after)) = first_step(rest) {
                names.push(name);
                rest = after;
            }
            prop_assert_eq!(names, steps(&path).collect::<Vec<_>>());
        }

        #[test]
        fn splitting_keeps_the_names_and_the_start(path in paths()) {
            let (before, last) = split_last(&path);
            prop_assert!(!last.contains(&b'/'));
            prop_assert!(steps(before).chain(steps(last)).eq(steps(&path)));
            prop_assert_eq!(before.starts_with(b"/"), path.starts_with(b"/"));
        }

        #[test]
        fn a_tidy_path_is_absolute_and_has_no_dots(path in paths()) {
            let tidied = tidy(&path);
            prop_assert!(tidied.starts_with(b"/") && steps(&tidied).all(|name| name != b"." && name != b".."));
            prop_assert_eq!(tidy(&join(&path, b"a/../.")), tidied);
        }
    }
}
