//! Keeps a file from being loaded twice.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::{
    error::{InputError, Result},
    file::File,
    notes::first_of,
    options::FileRecord,
    parallel,
};

/// Drops the files that the table holds and those that repeat an earlier one, and says so.
pub fn drop_repeats(
    files: Vec<File>,
    held: &[FileRecord],
    notes: &mut Vec<String>,
) -> Result<Vec<File>> {
    // Only files that start like another are read in full.
    let held_prefixes: HashSet<&str> =
        held.iter().filter_map(|file| file.digest.split('-').next()).collect();
    let prefixes = files.iter().map(File::digest_prefix).counts();
    let digests = parallel::map(files.iter(), |file| {
        let prefix = file.digest_prefix();
        let is_suspect = prefixes[&prefix] > 1 || held_prefixes.contains(prefix.as_str());
        is_suspect.then(|| file.digest()).transpose()
    })?;

    let held: HashMap<&str, &str> = held.iter().map(|file| (&*file.digest, &*file.name)).collect();
    let mut earlier = HashMap::new();
    let (mut kept, mut again) = (Vec::new(), Vec::new());
    for (file, digest) in files.into_iter().zip(digests) {
        let name = file.name().to_owned();
        match digest.as_ref().map(|digest| (held.get(digest.as_str()), earlier.get(digest))) {
            Some((Some(&twin), _)) if twin == file.source.address() => again.push(name),
            Some((Some(twin), _)) => {
                notes.push(format!(
                    "Skipped {name}: the table already holds the same contents, from {twin}"
                ));
            }
            Some((_, Some(twin))) => notes.push(format!("Skipped {name}: it is a copy of {twin}")),
            _ => {
                earlier.extend(digest.map(|digest| (digest, name)));
                kept.push(file);
            }
        }
    }
    if !again.is_empty() {
        notes.push(format!("Skipped {}: already loaded", first_of(&again)));
    }
    Ok(kept)
}

/// Refuses a new version of a file unless its times show that its rows are new.
pub fn check_unchanged(file: &File, read: &FileRecord, held: &[FileRecord]) -> Result<()> {
    let versions = held.iter().filter(|held| Some(&held.name) == file.source.address.as_ref());
    for earlier in versions {
        let overlap = match (earlier.times, read.times) {
            (Some(old), Some(new)) if old.1 < new.0 || new.1 < old.0 => continue,
            (Some(_), Some(_)) => "it covers the same times",
            _ => "it has no times to show that its rows are new",
        };
        return Err(InputError::Changed { file: file.name().into(), overlap });
    }
    Ok(())
}
