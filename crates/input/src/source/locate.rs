//! From what the user typed to a list of files.

use std::{collections::HashSet, fs, io, path::Path};

use glob::{MatchOptions, Pattern};
use percent_encoding::percent_decode_str;

use super::{
    OpenBucket, Place, Source,
    object::{Bucket, Object},
};
use crate::{
    error::{InputError, Result},
    notes::listed,
};

/// Files in a folder are read if they have one of these extensions, or none.
const DATA_EXTENSIONS: [&str; 14] = [
    "", "csv", "tsv", "tab", "psv", "txt", "dat", "log", "json", "jsonl", "ndjson", "parquet",
    "parq", "pq",
];
const WILDCARDS: [char; 3] = ['*', '?', '['];
const AS_A_SHELL: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

#[derive(Default)]
pub struct Located {
    pub sources: Vec<Source>,
    /// Files in folders that do not look like data.
    left_out: Vec<String>,
}

/// Finds the files that `names` stand for: paths, folders, globs, `s3://` URLs, or `-` for
/// standard input. It blocks, so it must not run on an async thread.
pub fn locate(names: &[String], open_bucket: OpenBucket) -> Result<Located> {
    let mut located = Located::default();
    for name in names {
        let before = located.sources.len();
        if name == "-" {
            located.sources.push(Source::from_reader("standard input", io::stdin())?);
        } else if let Some(rest) = name.strip_prefix("s3://") {
            located.add_url(rest, open_bucket).map_err(|e| InputError::unreadable(name, e))?;
        } else if name.contains(WILDCARDS) && !Path::new(name).exists() {
            let paths = glob::glob_with(name, AS_A_SHELL);
            for path in paths.map_err(|e| InputError::unreadable(name, e))? {
                located.add_path(&path.map_err(|e| InputError::unreadable(name, e))?)?;
            }
        } else {
            located.add_path(Path::new(name))?;
        }
        if located.sources.len() == before {
            return Err(InputError::unreadable(name, "no CSV, JSON or Parquet file is there"));
        }
    }
    let mut seen = HashSet::new();
    located.sources.retain(|source| seen.insert(source.address().to_owned()));
    Ok(located)
}

impl Source {
    /// The name under which a table remembers this file.
    pub fn address(&self) -> &str {
        self.address.as_deref().unwrap_or(&self.name)
    }
}

impl Located {
    pub fn note(&self) -> Option<String> {
        let names = (!self.left_out.is_empty()).then(|| listed(&self.left_out))?;
        Some(format!("Left out {names}: in a folder, only CSV, JSON and Parquet files are read"))
    }

    fn add_path(&mut self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy().into_owned();
        let failed = |error: io::Error| InputError::unreadable(&name, error);
        let metadata = fs::metadata(path).map_err(failed)?;
        if metadata.is_dir() {
            let entries = fs::read_dir(path).map_err(failed)?.map(|entry| Ok(entry?.path()));
            let mut entries = entries.collect::<io::Result<Vec<_>>>().map_err(failed)?;
            entries.sort();
            for entry in entries {
                let hidden = entry.file_name().is_some_and(|n| is_hidden(&n.to_string_lossy()));
                if !hidden && (entry.is_dir() || self.admits(&entry.to_string_lossy())) {
                    self.add_path(&entry)?;
                }
            }
        } else if metadata.is_file() {
            let address = path.canonicalize().map_err(failed)?.to_string_lossy().into_owned();
            self.add(name, address, Place::File { path: path.into(), size: metadata.len() });
        } else {
            self.sources.push(Source::from_reader(&name, fs::File::open(path).map_err(failed)?)?);
        }
        Ok(())
    }

    fn add_url(
        &mut self,
        rest: &str,
        open_bucket: OpenBucket,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let root = format!("s3://{bucket}");
        let (store, runtime) = open_bucket(&root)?;
        let bucket = Bucket { store, runtime };
        let url = |object: &Object| format!("{root}/{}", object.key());

        let mut objects = Vec::new();
        if let Some(wildcard) = key.find(WILDCARDS) {
            let pattern = Pattern::new(key)?;
            objects = bucket.list(key[..wildcard].rsplit_once('/').map_or("", |split| split.0))?;
            objects.retain(|object| pattern.matches_with(object.key(), AS_A_SHELL));
        } else if !key.is_empty() && !key.ends_with('/') {
            objects.extend(bucket.get(key)?);
        }
        if objects.is_empty() {
            objects = bucket.list(key)?;
            objects.retain(|object| {
                let below = object.key().strip_prefix(key).unwrap_or(object.key());
                !below.split('/').any(is_hidden) && self.admits(&url(object))
            });
        }
        for object in objects {
            self.add(url(&object), url(&object), Place::Object(object));
        }
        Ok(())
    }

    fn add(&mut self, name: String, address: String, place: Place) {
        let folder_values = folder_values(&name);
        self.sources.push(Source { name, address: Some(address), folder_values, place });
    }

    /// Whether a file that was found in a folder is read.
    fn admits(&mut self, name: &str) -> bool {
        let stem = Path::new(name).file_stem().unwrap_or_default();
        let is_data = DATA_EXTENSIONS.contains(&extension(name).as_str())
            && !["readme", "license"].iter().any(|word| stem.eq_ignore_ascii_case(word));
        if !is_data {
            self.left_out.push(name.into());
        }
        is_data
    }
}

/// Spark and Hive keep their own files under names such as `_SUCCESS`.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

pub(super) fn extension(name: &str) -> String {
    let name = name.to_lowercase();
    let compressed = [".gz", ".gzip", ".zst", ".zstd"].iter().find_map(|e| name.strip_suffix(e));
    let extension = Path::new(compressed.unwrap_or(&name)).extension();
    extension.unwrap_or_default().to_string_lossy().into_owned()
}

fn folder_values(name: &str) -> Vec<(String, String)> {
    let decode =
        |text: &str| percent_decode_str(text).decode_utf8().map_or(text.into(), String::from);
    let folders = Path::new(name).parent().into_iter().flat_map(Path::iter);
    folders
        .filter_map(|folder| folder.to_str()?.split_once('='))
        .filter(|(column, _)| !column.is_empty())
        .map(|(column, value)| match value {
            "__HIVE_DEFAULT_PARTITION__" => (decode(column), String::new()),
            _ => (decode(column), decode(value)),
        })
        .collect()
}
