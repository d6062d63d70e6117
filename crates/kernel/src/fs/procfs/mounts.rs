//! `mounts` and `mountinfo`.

use crate::fs::{self, MountInfo, catalog::Text};
use holm_base::Result;

const SPECIAL: &[u8] = b" \t\n\\";

fn access(mount: &MountInfo) -> &'static str {
    if mount.writable { "rw" } else { "ro" }
}

pub fn mounts(text: &mut Text) -> Result<()> {
    for mount in fs::mounts() {
        write!(text, "{} ", mount.kind);
        text.escaped(&mount.path, SPECIAL);
        writeln!(text, " {} {},nosuid,nodev 0 0", mount.kind, access(&mount));
    }
    Ok(())
}

pub fn mountinfo(text: &mut Text) -> Result<()> {
    for mount in fs::mounts() {
        let (MountInfo { id, parent_id, kind, device: (major, minor), .. }, access) = (&mount, access(&mount));
        write!(text, "{id} {parent_id} {major}:{minor} / ");
        text.escaped(&mount.path, SPECIAL);
        writeln!(text, " {access},nosuid,nodev - {kind} {kind} {access}");
    }
    Ok(())
}
