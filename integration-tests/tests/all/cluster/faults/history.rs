//! What writers and readers saw, and whether one copy of the data could have shown it.

use std::{
    collections::{BTreeMap, HashSet},
    time::Instant,
};

/// Which rows a write has follows from its number. Writes share some IDs and bring some new ones.
pub fn rows(write: i64) -> impl Iterator<Item = (String, String, i64)> + Clone {
    let count = if write % 97 == 96 { 33_000 } else { 1 + write * 7 % 40 };
    (0..count).map(move |row| {
        let id = if row % 2 == 0 { write * 5 + row % 300 } else { (write * 31 + row * 17) % 500 };
        (format!("id{id}"), format!("tag{}", write / 3 + row % 5), write)
    })
}

#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub began: Instant,
    /// A write that never was may have applied, or may yet.
    pub acknowledged: Option<Instant>,
}

/// Rows, distinct IDs and distinct tags.
pub type Counts = [u64; 3];

#[derive(Clone, Debug)]
pub struct Read {
    pub began: Instant,
    pub ended: Instant,
    pub by_write: BTreeMap<i64, Counts>,
    pub total: Counts,
}

#[derive(Default)]
pub struct History {
    pub writes: BTreeMap<i64, Write>,
    pub reads: Vec<Read>,
}

#[derive(Default)]
struct Oracle {
    rows: u64,
    ids: HashSet<String>,
    tags: HashSet<String>,
}

impl Oracle {
    fn add(&mut self, write: i64) -> Counts {
        for (id, tag, _) in rows(write) {
            self.rows += 1;
            self.ids.insert(id);
            self.tags.insert(tag);
        }
        self.counts()
    }

    fn counts(&self) -> Counts {
        [self.rows, self.ids.len() as u64, self.tags.len() as u64]
    }
}

impl History {
    pub fn check(&self) -> Result<(), String> {
        // All reads see one order of writes, so in order of size each holds the one before it.
        let mut reads: Vec<_> = self.reads.iter().collect();
        reads.sort_by_key(|read| read.by_write.len());
        let (mut seen, mut all) = (BTreeMap::new(), Oracle::default());
        for read in reads {
            for (number, counts) in &read.by_write {
                if self.writes.get(number).is_none_or(|write| write.began > read.ended) {
                    return Err(format!("write {number} was seen before it was made"));
                }
                let expected = seen.entry(*number).or_insert_with(|| {
                    all.add(*number);
                    Oracle::default().add(*number)
                });
                if counts != expected {
                    return Err(format!("write {number} counts {counts:?}, not {expected:?}"));
                }
            }
            for (number, write) in self.writes.iter().filter(|it| !read.by_write.contains_key(it.0))
            {
                if write.acknowledged.is_some_and(|acknowledged| acknowledged < read.began) {
                    return Err(format!("write {number} was acknowledged and then missed"));
                }
                if seen.contains_key(number) {
                    return Err(format!("two reads disagree on the order of write {number}"));
                }
            }
            if read.total != all.counts() {
                return Err(format!("the total is {:?}, not {:?}", read.total, all.counts()));
            }
        }
        Ok(())
    }
}

#[test]
fn the_check_catches_each_kind_of_wrong_history() {
    let start = Instant::now();
    let at = |seconds| start + std::time::Duration::from_secs(seconds);
    let read = |second, writes: &[i64]| {
        let mut all = Oracle::default();
        writes.iter().for_each(|write| _ = all.add(*write));
        let by_write = writes.iter().map(|write| (*write, Oracle::default().add(*write))).collect();
        Read { began: at(second), ended: at(second + 1), by_write, total: all.counts() }
    };
    let check = |reads: &[Read]| {
        let acknowledged = Write { began: at(2), acknowledged: Some(at(4)) };
        let unsure = Write { began: at(2), acknowledged: None };
        History { writes: [(1, acknowledged), (2, unsure)].into(), reads: reads.to_vec() }.check()
    };
    assert_eq!(check(&[read(0, &[]), read(3, &[]), read(5, &[1]), read(7, &[1, 2])]), Ok(()));

    let (mut doubled, mut two_codes) = (read(5, &[1]), read(5, &[1, 2]));
    doubled.by_write.get_mut(&1).unwrap()[0] *= 2;
    two_codes.total[1] += 1;
    for (reads, complaint) in [
        (vec![read(5, &[2])], "acknowledged and then missed"),
        (vec![read(0, &[1])], "before it was made"),
        (vec![read(3, &[1]), read(3, &[2])], "disagree on the order"),
        (vec![doubled], "write 1 counts"),
        (vec![two_codes], "the total is"),
    ] {
        assert!(check(&reads).unwrap_err().contains(complaint), "{complaint}");
    }
}
