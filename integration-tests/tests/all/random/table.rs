//! Random tables, made by arithmetic that both engines do alike.

use rand::{RngExt, rngs::StdRng};

const COLUMNS: &str = "name TEXT, wide BIGINT, dense BIGINT, small BIGINT, tag TEXT, page TEXT, \
                       note TEXT, cents BIGINT, score DOUBLE, flag BOOLEAN";

/// `t` has the key, and `u` has a few of its rows under another.
pub struct Table {
    pub key: &'static str,
    pub shards: u32,
    pub rows: u64,
    pub zone: &'static str,
}

impl Table {
    pub fn definition(&self) -> Vec<String> {
        let Self { key, shards, zone, .. } = self;
        let create = |name, key, shards| {
            let options =
                format!("key = '{key}', time = 'ts', shards = {shards}, timezone = '{zone}'");
            format!("CREATE TABLE {name} ({COLUMNS}, ts TIMESTAMP) WITH ({options})")
        };
        vec![create("t", *key, *shards), create("u", "name", 3)]
    }

    pub fn oracle_definition(&self) -> Vec<String> {
        let create = |name| format!("CREATE TABLE {name} ({COLUMNS}, ts TIMESTAMPTZ)");
        vec![format!("SET TimeZone = '{}'", self.zone), create("t"), create("u")]
    }

    pub fn loads(&self, random: &mut StdRng) -> Vec<String> {
        let parts = [("t", self.rows * 3 / 4), ("t", 3), ("t", self.rows / 4), ("u", 300)];
        parts.into_iter().map(|(table, rows)| self.load(random, table, rows)).collect()
    }

    fn load(&self, random: &mut StdRng, table: &str, rows: u64) -> String {
        let mut below = |bound: u64| {
            let [a, b, c, d] = [(); 4].map(|()| random.random_range(1000..999_999));
            format!("((i * {a} + {b}) % 1000003 * ((i * {c} + {d}) % 1000033) % 1000037 % {bound})")
        };
        let people = self.rows / 2;
        let columns = [
            (20, format!("'u' || {}", below(people))),
            (15, format!("({} - 99) * 281474976710 * 7", below(people))),
            (4, format!("{} - 50", below(people))),
            (9, format!("{} * 10", below(40))),
            (8, format!("substr('abcABC', {} + 1, 1)", below(6))),
            (30, format!("'/s' || {} || '/' || {}", below(7), below(900))),
            (50, format!("'n' || i || '-' || {}", below(3))),
            (1, format!("{} * 5", below(2000))),
            (6, format!("CAST({} - 20 AS DOUBLE) / 4", below(80))),
            (5, format!("{} = 0", below(3))),
            // Six days from 2025-10-24, in which Berlin's clocks go back.
            (60, format!("to_timestamp(1761264000 + {} * 3600 + {})", below(6 * 24), below(3600))),
        ];
        let columns = columns.map(|(per_null, value)| match per_null {
            1 => format!("CASE WHEN {} = 0 THEN {value} END", below(12)),
            _ => format!("CASE WHEN {} > 0 THEN {value} END", below(per_null)),
        });
        format!(
            "INSERT INTO {table} SELECT {} FROM generate_series(1, {rows}) AS s(i)",
            columns.join(", ")
        )
    }
}
