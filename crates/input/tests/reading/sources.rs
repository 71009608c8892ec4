use std::{fs, path::Path};

use headcount_input::{InputError, locate};
use tempfile::TempDir;

use crate::support::{Load, NULL, gzip};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("files").tempdir().unwrap())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    fn find(&self, names: &[&str]) -> Result<Load, InputError> {
        let names: Vec<_> =
            names.iter().map(|name| format!("{}/{name}", self.0.path().display())).collect();
        let sources = locate(&names, &|_| Err("no buckets here".into()))?.sources;
        Ok(Load { sources, ..Load::default() })
    }

    fn load(&self, names: &[&str]) -> Load {
        self.find(names).unwrap()
    }
}

#[test]
fn folders_give_columns_and_only_their_data_files() {
    let folder = Folder::new();
    folder
        .write("day=2026-03-01/city=S%C3%A3o%20Paulo/part.csv", "user\nann\n")
        .write("day=2026-03-02/city=__HIVE_DEFAULT_PARTITION__/part.csv.gz", gzip(b"user\nann\n"))
        .write("_SUCCESS", "x")
        .write("README.md", "# Visits");
    let read = folder.load(&[""]).reads();
    assert_eq!(read.columns(), "user TEXT, day DATE, city TEXT");
    assert_eq!(read.rows, [["ann", "2026-03-01", "São Paulo"], ["ann", "2026-03-02", NULL]]);
    assert_eq!(read.plan.time.as_deref(), Some("day"));
}

#[test]
fn a_file_that_is_named_twice_or_copied_is_read_once() {
    let folder = Folder::new();
    folder
        .write("a.csv", "user\nann\n")
        .write("b [1].csv", "user\nbo\n")
        .write("c.csv", "user\nann\n");
    let read = folder.load(&["*.csv", "./a.csv", "b [1].csv"]).reads();
    assert_eq!(read.column("user"), ["ann", "bo"]);
    assert!(read.notes.contains("c.csv: it is a copy of"), "{}", read.notes);
    for missing in ["*.json", "d.csv"] {
        assert!(folder.find(&[missing]).err().unwrap().to_string().contains(missing));
    }
}

#[test]
fn a_held_file_is_skipped_even_once_it_is_compressed() {
    let (folder, monday) = (Folder::new(), "user,day\nann,2026-03-02\n");
    let table = folder.write("1.csv", monday).load(&["1.csv"]).reads().table();
    folder.write("1.csv.gz", gzip(monday.as_bytes())).write("2.csv", "user,day\nbo,2026-03-03\n");
    let again = folder.load(&["*"]).onto(table);
    let read = again.reads();
    assert_eq!(read.column("user"), ["bo"]);
    assert!(read.notes.contains("1.csv: already loaded"), "{}", read.notes);
    assert_eq!(again.with(|options| options.reload = true).reads().rows.len(), 3);
}

#[test]
fn a_changed_file_is_refused_only_if_it_covers_the_same_times() {
    let folder = Folder::new();
    let rows = format!("user,day\n{}", "ann,2026-03-02\n".repeat(9000));
    let table = folder.write("latest.csv", &rows).load(&["latest.csv"]).reads().table();
    let rewritten =
        |text: &str| folder.write("latest.csv", text).load(&["latest.csv"]).onto(table.clone());
    rewritten(&format!("{rows}bo,2026-03-03\n"))
        .fails_with(&["latest.csv has changed", "--load-id"]);
    assert_eq!(rewritten("user,day\nbo,2026-03-03\n").reads().rows.len(), 1);
}

#[test]
fn a_pipe_can_be_read_twice() {
    let text = format!("user\n{}x\n", "1\n".repeat(400_000));
    let pipe = headcount_input::Source::from_reader("standard input", std::io::Cursor::new(text));
    let read = Load { sources: vec![pipe.unwrap()], ..Load::default() }.in_blocks(100_000).unwrap();
    assert_eq!((read.columns().as_str(), read.rows.len()), ("user TEXT", 400_001));
}
