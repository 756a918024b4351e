//! Who may read what a process writes: no other user, until the owner of a folder opens it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;

use nix::sys::stat::{Mode, umask};

const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;

/// Makes all that this process creates from now on as private as what `dir` holds. `marker` is
/// an entry that it has once it is in use.
///
/// A folder that is not yet in use is its owner's alone, unless it was made for a group: open to
/// that, and closed to everyone else.
pub fn keep_as_private_as(dir: &Path, marker: &str) {
    let open_to = match (readers(dir, marker), fs::metadata(dir)) {
        (Some(readers), _) => readers,
        (None, Ok(folder)) if folder.mode() & OTHERS == 0 => classes_with(folder.mode(), 0o1),
        (None, _) => 0,
    };
    deny((GROUP | OTHERS) & !open_to);
}

/// Makes all that this process creates from now on its owner's alone.
pub fn keep_private() {
    deny(GROUP | OTHERS);
}

pub fn is_open_to_all(dir: &Path, marker: &str) -> bool {
    readers(dir, marker).is_some_and(|readers| readers & OTHERS != 0)
}

/// Shuts out every other user, and a group that may only read, as any umask would have let it.
pub fn close(dir: &Path) -> std::io::Result<()> {
    let mode = fs::metadata(dir)?.mode();
    let denied = if mode & 0o020 == 0 { GROUP | OTHERS } else { OTHERS };
    fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(mode & !denied))
}

/// Of the group and others, those who may enter `dir` and read `marker`. `None` if that is not there.
fn readers(dir: &Path, marker: &str) -> Option<u32> {
    let [folder, marker] = [dir, &dir.join(marker)].map(|path| fs::metadata(path).ok());
    Some(classes_with(folder?.mode(), 0o1) & classes_with(marker?.mode(), 0o4))
}

fn classes_with(mode: u32, right: u32) -> u32 {
    [GROUP, OTHERS].into_iter().filter(|class| mode & class & (right * 0o011) != 0).sum()
}

/// Never allows what the process began without.
fn deny(classes: u32) {
    static INHERITED: OnceLock<Mode> = OnceLock::new();
    let inherited = *INHERITED.get_or_init(|| umask(Mode::S_IRWXG | Mode::S_IRWXO));
    umask(inherited | Mode::from_bits_truncate(classes as _));
}
