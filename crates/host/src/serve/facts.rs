//! Reads the harmless files under the host's `/proc` and `/sys` for an enclave.

use holm_abi::control::{Fact, Reply};
use rustix::fs::{CWD, Dir, FileType, Mode, OFlags, ResolveFlags};
use std::{fs::File, io::Read};

/// Pieces of these sizes fit in a message.
const BYTES_A_PIECE: usize = 64 * 1024;
const NAMES_A_PIECE: usize = 256;

/// The replies to a request for this path.
pub fn fact(path: &[u8]) -> Vec<Reply> {
    let pieces = match holm_policy::facts::is_readable(path).then(|| read(path)).flatten() {
        Some(Fact::File(bytes)) if !bytes.is_empty() => {
            bytes.chunks(BYTES_A_PIECE).map(|piece| Fact::File(piece.into())).collect()
        }
        Some(Fact::Folder(names)) if !names.is_empty() => {
            names.chunks(NAMES_A_PIECE).map(|piece| Fact::Folder(piece.into())).collect()
        }
        whole => vec![whole.unwrap_or(Fact::Missing)],
    };
    let count = pieces.len();
    pieces.into_iter().zip(1..).map(|(fact, number)| Reply::Fact { fact, more: number < count }).collect()
}

fn read(path: &[u8]) -> Option<Fact> {
    let open =
        |flags| rustix::fs::openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok();
    let found = open(OFlags::PATH | OFlags::NOFOLLOW)?;
    let mode = rustix::fs::fstat(&found).ok()?.st_mode;
    match FileType::from_raw_mode(mode) {
        _ if !Mode::from(mode).contains(Mode::ROTH) => None,
        FileType::Symlink => Some(Fact::Link(rustix::fs::readlinkat(&found, "", Vec::new()).ok()?.into_bytes())),
        FileType::Directory => {
            let entries = Dir::new(open(OFlags::DIRECTORY)?).ok()?.map_while(Result::ok);
            let names = entries
                .map(|entry| (entry.file_name().to_bytes().to_vec(), (entry.file_type().as_raw_mode() >> 12) as u8));
            Some(Fact::Folder(names.filter(|(name, _)| name != b"." && name != b"..").collect()))
        }
        _ => {
            let mut bytes = Vec::new();
            File::from(open(OFlags::RDONLY)?).read_to_end(&mut bytes).ok()?;
            Some(Fact::File(bytes))
        }
    }
}
