//! The values that one part of a load needs codes for, in one column.
//!
//! They are scattered by hash part as they arrive and looked up a part at a time, so that the
//! index being searched stays in the CPU's cache.

use arrow::{
    array::{Array, AsArray},
    datatypes::{DataType, UInt32Type},
};
use headcount_cache::{Cache, DictionaryPart, PARTS};
use headcount_catalog::{Column, DictionaryId, Table};
use headcount_segment::{ColumnId, Physical, Value, ValueSet, Values, cast, in_eights, order_by};

use crate::{
    cores::Job,
    error::{Result, WorkerError},
    segments::gather,
};

/// Repeats are dropped on arrival while the distinct values fit in the CPU's cache.
const MOST_REMEMBERED: usize = 150_000;
/// More new values than this are stored a part at a time, so that one part can be read alone.
const MOST_IN_MIXED_CHUNK: usize = 1 << 17;

/// Candidates are numbered from 1, and 0 stands for NULL.
pub(super) struct Candidates {
    pub column: ColumnId,
    integers: bool,
    /// The first candidates, which are distinct.
    remembered: Option<ValueSet>,
    parts: Vec<Part>,
    /// Each candidate's part.
    pub part_of: Vec<u16>,
    /// Each candidate's code, once it is known.
    pub codes: Vec<u32>,
}

struct Part {
    values: Values,
    numbers: Vec<u32>,
    /// The shard of each candidate's first row.
    shards: Vec<u16>,
    /// The values that the dictionary's index lacked.
    missing: ValueSet,
    last_code: u32,
    /// Each candidate that is missing, and its place in `missing`.
    waiting: Vec<(u32, u32)>,
    /// The code that each missing value has in the dictionary up to `last_code`, or else 0.
    found: Vec<u32>,
    /// The code that is proposed for the first value that is still missing.
    first_proposed: u32,
}

/// Values to commit under consecutive codes.
pub(super) struct Proposal {
    pub dictionary: DictionaryId,
    pub part: Option<u32>,
    pub first_code: u32,
    pub values: Physical,
}

impl Candidates {
    pub fn new(table: &Table, column: &Column) -> Self {
        let integers = Physical::is_integer(&column.data_type);
        let parts = if column.id == table.key { table.shard_count() } else { PARTS };
        let part = |_| Part {
            values: Values::new(integers),
            numbers: Vec::new(),
            shards: Vec::new(),
            missing: ValueSet::new(integers),
            last_code: 0,
            waiting: Vec::new(),
            found: Vec::new(),
            first_proposed: 0,
        };
        let (remembered, parts) = (Some(ValueSet::new(integers)), (0..parts).map(part).collect());
        Self { column: column.id, integers, remembered, parts, part_of: vec![0], codes: Vec::new() }
    }

    /// Each row's candidate. `shards` has each row's shard, if that is known.
    pub fn add(&mut self, array: &dyn Array, shards: &[u32]) -> Result<Vec<u32>> {
        let Some(encoded) = array.as_any_dictionary_opt().filter(|e| !e.values().is_empty()) else {
            return Ok(self.add_values(&Physical::of(array)?, shards));
        };
        // What the file has already made distinct is looked at once, and only if a row uses it.
        let (keys, null) =
            (cast(encoded.keys(), &DataType::UInt32)?, encoded.values().len() as u32);
        let keys = keys.as_primitive::<UInt32Type>();
        let mut entries = match keys.nulls() {
            Some(_) => keys.iter().map(|entry| entry.unwrap_or(null)).collect(),
            None => keys.values().to_vec(),
        };
        let mut used = vec![false; null as usize + 1];
        let flags = &mut used[..];
        in_eights(&entries, |_, entry| flags[entry as usize] = true);
        let used = (0..null).map(|entry| used[entry as usize].then_some(entry)).chain([None]);
        let numbers = self.add_values(&Physical::of(encoded.values())?.take(&used.collect())?, &[]);
        entries.iter_mut().for_each(|entry| *entry = numbers[*entry as usize]);
        Ok(entries)
    }

    fn add_values(&mut self, values: &Physical, shards: &[u32]) -> Vec<u32> {
        self.remembered.take_if(|remembered| remembered.len() > MOST_REMEMBERED);
        let first = self.part_of.len() as u32;
        let (mut fresh, mut last) = (Vec::new(), first - 1);
        let numbers = match &mut self.remembered {
            Some(remembered) => remembered.insert_all(values.iter()),
            None => (values.iter().map(|value| {
                value.map_or(0, |_| {
                    last += 1;
                    last
                })
            }))
            .collect(),
        };
        for (row, &number) in (0..).zip(&numbers) {
            if number == first + fresh.len() as u32 {
                fresh.push(row);
            }
        }

        let parts = self.parts.len() as u32;
        let part = |&row: &u32| values.get(row as usize).map_or(0, |value| value.part(parts));
        let part_of: Vec<u32> = fresh.iter().map(part).collect();
        let (order, starts) = order_by(&part_of, 0, parts as usize);
        for (part, ends) in self.parts.iter_mut().zip(starts.windows(2)) {
            let order = &order[ends[0] as usize..ends[1] as usize];
            let rows = gather(&fresh, order);
            part.values.extend(values, &rows);
            part.numbers.extend(order.iter().map(|place| first + place));
            part.shards.extend(
                rows.iter().map(|&row| shards.get(row as usize).map_or(0, |&shard| shard as u16)),
            );
        }
        self.part_of.extend(part_of.iter().map(|&part| part as u16));
        numbers
    }

    /// Finds the codes that `table` has.
    pub fn look_up(&mut self, table: &Table, cache: &Cache, job: &Job) -> Result<()> {
        self.remembered = None;
        let (column, integers) = (self.column, self.integers);
        let is_indexed = cache.has_room_for_indexes(table, column);
        let wanted = self.parts.iter_mut().zip(0..).filter(|(part, _)| !part.numbers.is_empty());
        let found = job.map(wanted, |(part, index)| {
            let dictionary = table.dictionary(table.dictionary_id(column, index));
            let (values, numbers) =
                (std::mem::take(&mut part.values), std::mem::take(&mut part.numbers));
            let named =
                DictionaryPart { table: table.id, column, part: index, dictionary: &dictionary };
            // An index that the cache can't keep costs more to build than the dictionary does to read.
            let (codes, last_code) = match is_indexed {
                true => (
                    cache.with_index(named, integers, |it| it.codes(&values))?,
                    dictionary.last_code,
                ),
                false => (vec![0; values.len()], 0),
            };
            // An ID that goes with the key then gets codes in the key's order, and counting it
            // touches few cache lines.
            let missing: Vec<u32> =
                (0..).zip(&codes).filter(|(_, code)| **code == 0).map(|(place, _)| place).collect();
            let shards = std::mem::take(&mut part.shards);
            let shards: Vec<u32> =
                missing.iter().map(|&place| shards[place as usize].into()).collect();
            let missing = gather(&missing, &order_by(&shards, 0, table.shards.len()).0);
            part.missing.reserve(missing.len());
            let places = part
                .missing
                .insert_all(missing.iter().map(|&place| Some(values.get(place as usize))));
            part.waiting = missing
                .iter()
                .zip(places)
                .map(|(&at, place)| (numbers[at as usize], place - 1))
                .collect();
            (part.last_code, part.found) = (last_code, vec![0; part.missing.len()]);
            part.catch_up(named, cache)?;
            Ok::<_, WorkerError>((numbers, codes))
        })?;
        self.codes = vec![0; self.part_of.len()];
        for (numbers, codes) in found {
            let all = &mut self.codes[..];
            in_eights(&numbers, |place, number| all[number as usize] = codes[place]);
        }
        Ok(())
    }

    pub fn lacks_codes(&self) -> bool {
        self.parts.iter().any(Part::lacks_codes)
    }

    /// Skips the values that `table` has gained since the last look, and numbers the rest.
    pub fn propose(&mut self, table: &Table, cache: &Cache) -> Result<Vec<Proposal>> {
        let (column, integers, is_key) = (self.column, self.integers, self.column == table.key);
        let mut next_shared = None;
        let mut proposals = Vec::new();
        for (part, index) in self.parts.iter_mut().zip(0..).filter(|(part, _)| part.lacks_codes()) {
            let id = table.dictionary_id(column, index);
            let dictionary = table.dictionary(id);
            let named =
                DictionaryPart { table: table.id, column, part: index, dictionary: &dictionary };
            part.catch_up(named, cache)?;
            part.first_proposed =
                next_shared.filter(|_| !is_key).unwrap_or(dictionary.last_code + 1);
            let values = Physical::collect(integers, part.still_missing().map(Some));
            // The kernel rounds the number of codes up to whole words.
            let next = part
                .first_proposed
                .checked_add(values.len() as u32)
                .filter(|&next| next < u32::MAX - 64);
            next_shared = Some(next.ok_or(WorkerError::DictionaryFull)?);
            if !values.is_empty() {
                proposals.push(Proposal {
                    dictionary: id,
                    part: Some(index),
                    first_code: part.first_proposed,
                    values,
                });
            }
        }
        let total: usize = proposals.iter().map(|proposal| proposal.values.len()).sum();
        if !is_key && proposals.len() > 1 && total <= MOST_IN_MIXED_CHUNK {
            let values = Physical::collect(
                integers,
                self.parts.iter().flat_map(Part::still_missing).map(Some),
            );
            proposals = vec![Proposal { part: None, values, ..proposals.swap_remove(0) }];
        }
        Ok(proposals)
    }

    /// Gives the missing values the codes that were last proposed.
    pub fn accept(&mut self) {
        for mut part in self.parts.drain(..) {
            for (code, proposed) in
                part.found.iter_mut().filter(|code| **code == 0).zip(part.first_proposed..)
            {
                *code = proposed;
            }
            for (number, place) in part.waiting {
                self.codes[number as usize] = part.found[place as usize];
            }
        }
    }
}

impl Part {
    fn lacks_codes(&self) -> bool {
        self.found.contains(&0)
    }

    /// Looks for the missing values among those that it has not seen of the dictionary.
    fn catch_up(&mut self, named: DictionaryPart, cache: &Cache) -> Result<()> {
        cache.for_each_chunk(named, self.last_code, |values, codes| {
            let places = self.missing.find_all(values.iter()).into_iter().zip(codes);
            let found = places.filter(|(place, _)| *place > 0);
            found.for_each(|(place, &code)| self.found[place as usize - 1] = code);
        })?;
        self.last_code = named.dictionary.last_code;
        Ok(())
    }

    fn still_missing(&self) -> impl Iterator<Item = Value<'_>> {
        let values = self.missing.values().iter().zip(&self.found);
        values.filter(|&(_, &code)| code == 0).map(|(value, _)| value)
    }
}
