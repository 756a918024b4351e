//! Permissions of the files that a process creates. Other users cannot read them, unless the
//! folder's owner has given them access.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;

use nix::sys::stat::{Mode, umask};

const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;

/// Sets the umask so that new files are as private as those already in `dir`. `marker` is an entry
/// that `dir` contains once it is in use.
///
/// In a folder that is not yet in use, only the owner gets access. The exception is a folder that
/// is open to its group and closed to everyone else, where the group gets access too.
pub fn keep_as_private_as(dir: &Path, marker: &str) {
    let open_to = match (readers(dir, marker), fs::metadata(dir)) {
        (Some(readers), _) => readers,
        (None, Ok(folder)) if folder.mode() & OTHERS == 0 => classes_with(folder.mode(), 0o1),
        (None, _) => 0,
    };
    deny((GROUP | OTHERS) & !open_to);
}

/// Sets the umask so that only the owner has access to new files.
pub fn keep_private() {
    deny(GROUP | OTHERS);
}

pub fn is_open_to_all(dir: &Path, marker: &str) -> bool {
    readers(dir, marker).is_some_and(|readers| readers & OTHERS != 0)
}

/// Removes other users' access to `dir`. The group loses its access too unless it may write, since
/// read access alone may only be the result of a default umask.
pub fn close(dir: &Path) -> std::io::Result<()> {
    let mode = fs::metadata(dir)?.mode();
    let denied = if mode & 0o020 == 0 { GROUP | OTHERS } else { OTHERS };
    fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(mode & !denied))
}

/// The permission masks, out of `GROUP` and `OTHERS`, of those who may enter `dir` and read
/// `marker`. `None` if `marker` does not exist.
fn readers(dir: &Path, marker: &str) -> Option<u32> {
    let [folder, marker] = [dir, &dir.join(marker)].map(|path| fs::metadata(path).ok());
    Some(classes_with(folder?.mode(), 0o1) & classes_with(marker?.mode(), 0o4))
}

fn classes_with(mode: u32, right: u32) -> u32 {
    [GROUP, OTHERS].into_iter().filter(|class| mode & class & (right * 0o011) != 0).sum()
}

/// Sets the umask to deny `classes`, in addition to whatever the process's original umask denied.
fn deny(classes: u32) {
    static INHERITED: OnceLock<Mode> = OnceLock::new();
    let inherited = *INHERITED.get_or_init(|| umask(Mode::S_IRWXG | Mode::S_IRWXO));
    umask(inherited | Mode::from_bits_truncate(classes as _));
}
