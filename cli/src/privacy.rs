//! Stores and caches are for their owner alone, even in a folder that others can enter.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, sync::LazyLock};

use nix::sys::stat::{Mode, umask};

static USERS_MASK: LazyLock<Mode> = LazyLock::new(|| umask(Mode::S_IRWXG | Mode::S_IRWXO));

/// Makes every file and folder that this process creates from now on private.
pub fn keep_new_files_private() {
    LazyLock::force(&USERS_MASK);
}

/// What the user's own umask gives a new file, for the files that they ask for.
pub fn ordinary_permissions() -> Permissions {
    let mode = Mode::from_bits_truncate(0o666) & !*USERS_MASK;
    Permissions::from_mode(mode.bits() as _)
}
