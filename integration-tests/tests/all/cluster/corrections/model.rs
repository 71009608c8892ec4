//! Random writes of every kind, beside a list of rows that is plainly right.
//!
//! `MODEL_STEPS` and `MODEL_SEED` choose a longer or another run.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::{Arc, Mutex},
};

use arrow::{
    array::{ArrayRef, AsArray, Date32Array, Int64Array, RecordBatch, StringArray},
    datatypes::Int64Type,
};
use headcount_client::{Client, Event};
use headcount_integration_tests::{Cluster, OpenLoad, block_on, rows, wait_until};
use headcount_proto::v1::LoadStart;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio_stream::StreamExt;

use super::{EAGER, write};

const BY_TAG: &str = "SELECT tag, count(*) AS n, count(DISTINCT id) AS ids FROM t GROUP BY tag";
const DAYS: i32 = 6;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    id: Option<String>,
    day: i32,
    tag: String,
    n: i64,
}

type ByTag = BTreeMap<String, [i64; 2]>;
/// A condition in SQL, and the same in Rust.
type Condition = (String, Box<dyn Fn(&Row) -> bool>);

struct Model {
    cluster: Cluster,
    random: StdRng,
    rows: Vec<Row>,
    /// IDs and tags drift upwards, so that old ones fall out of use and some come back.
    age: u32,
}

fn batch(rows: &[Row]) -> RecordBatch {
    let columns: [(&str, ArrayRef); 4] = [
        ("id", Arc::new(StringArray::from_iter(rows.iter().map(|row| row.id.clone())))),
        ("day", Arc::new(Date32Array::from_iter_values(rows.iter().map(|row| row.day)))),
        ("tag", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.tag)))),
        ("n", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.n)))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

impl Model {
    fn id(&mut self) -> String {
        format!("u{}", self.random.random_range(0..40 + self.age * 3))
    }

    fn tag(&mut self) -> String {
        format!("t{}", self.random.random_range(0..4 + self.age / 4))
    }

    fn new_rows(&mut self, most: usize, day: Option<i32>) -> Vec<Row> {
        let count = self.random.random_range(1..=most);
        let row = |_| Row {
            id: self.random.random_ratio(19, 20).then(|| self.id()),
            day: day.unwrap_or_else(|| self.random.random_range(0..DAYS)),
            tag: self.tag(),
            n: self.random.random_range(0..100),
        };
        (0..count).map(row).collect()
    }

    fn condition(&mut self) -> Condition {
        let (tag, n) = (self.tag(), self.random.random_range(0..100));
        let ids: BTreeSet<_> = (0..12).map(|_| self.id()).collect();
        let has_id = |ids: BTreeSet<String>| -> Box<dyn Fn(&Row) -> bool> {
            Box::new(move |row| row.id.as_ref().is_some_and(|id| ids.contains(id)))
        };
        match self.random.random_range(0..5) {
            0 => on_day(self.random.random_range(0..DAYS)),
            1 => (format!("tag = '{tag}'"), Box::new(move |row| row.tag == tag)),
            2 => (
                format!("n < {n} AND (id IS NULL OR id LIKE '%1')"),
                Box::new(move |row| {
                    row.n < n && row.id.as_ref().is_none_or(|id| id.ends_with('1'))
                }),
            ),
            3 => (format!("id IN ('{}')", Vec::from_iter(ids.clone()).join("', '")), has_id(ids)),
            _ => {
                let rows = self.rows.iter().filter(|row| row.n == n);
                let ids = rows.filter_map(|row| row.id.clone()).collect();
                (format!("id IN (SELECT id FROM t WHERE n = {n})"), has_id(ids))
            }
        }
    }

    fn load(&mut self, rows: Vec<Row>, replace: Option<Condition>) {
        let (replace, matches) = replace.unzip();
        let start = LoadStart { table: "t".into(), replace, ..LoadStart::default() };
        let load = OpenLoad::start(&self.cluster.server.url(), start, &batch(&rows));
        let removed = matches.map_or(0, |it| self.rows.extract_if(.., |row| it(row)).count());
        assert_eq!(load.finish("").unwrap().removed, removed as u64);
        self.rows.extend(rows);
    }

    /// Runs `statement` with a random condition, and takes the matching rows out of the list.
    fn take(&mut self, statement: &str) -> Vec<Row> {
        let (condition, matches) = self.condition();
        let sql = format!("{statement} WHERE {condition}");
        println!("{sql}");
        let taken: Vec<_> = self.rows.extract_if(.., |row| matches(row)).collect();
        assert_eq!(write(&self.cluster.server, &sql).rows, taken.len() as u64);
        taken
    }

    fn step(&mut self) {
        self.age += 1;
        let choice = self.random.random_range(0..40);
        println!("step {}: {choice}", self.age);
        match choice {
            0..9 => {
                let rows = self.new_rows(400, None);
                self.load(rows, None);
            }
            9..17 => {
                let rows = self.new_rows(20, None);
                let (server, batches) = (&self.cluster.server, tokio_stream::once(batch(&rows)));
                block_on(async { pin!(server.client().append("t", batches)).next().await })
                    .unwrap()
                    .unwrap();
                self.rows.extend(rows);
            }
            17..22 => drop(self.take("DELETE FROM t")),
            22..27 => drop(self.take("ERASE FROM t")),
            27..32 => {
                let id = self.id();
                let old = self.take(&format!("UPDATE t SET id = '{id}', n = 99 - n"));
                let updated = |row: Row| Row { id: Some(id.clone()), n: 99 - row.n, ..row };
                self.rows.extend(old.into_iter().map(updated));
            }
            32..37 => {
                let day = self.random.random_range(0..DAYS);
                let rows = self.new_rows(100, Some(day));
                self.load(rows, Some(on_day(day)));
            }
            37..39 => self.cluster.restart(),
            _ => {
                write(&self.cluster.server, "TRUNCATE t");
                self.rows.clear();
            }
        }
    }

    fn by_tag(&self) -> ByTag {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.rows.iter().for_each(|row| groups.entry(row.tag.clone()).or_default().push(&row.id));
        let counts = |ids: Vec<&Option<String>>| {
            [ids.len(), ids.into_iter().flatten().collect::<BTreeSet<_>>().len()].map(|n| n as i64)
        };
        groups.into_iter().map(|(tag, ids)| (tag, counts(ids))).collect()
    }

    fn check(&mut self, watched: &Mutex<ByTag>) {
        let ask = |sql| block_on(async { rows(&self.cluster.client(), sql).await }).unwrap();
        let parse = |row: Vec<String>| Row {
            id: Some(row[0].clone()).filter(|id| id != "NULL"),
            day: row[1].parse().unwrap(),
            tag: row[2].clone(),
            n: row[3].parse().unwrap(),
        };
        let stored = ask("SELECT id, CAST(day AS INT), tag, n FROM t");
        let mut stored: Vec<_> = stored.into_iter().map(parse).collect();
        stored.sort();
        self.rows.sort();
        assert_eq!(stored, self.rows);

        let expected = self.by_tag();
        for sql in [BY_TAG, "SELECT * FROM by_tag"] {
            let parse =
                |row: Vec<String>| (row[0].clone(), [1, 2].map(|at| row[at].parse().unwrap()));
            assert_eq!(ask(sql).into_iter().map(parse).collect::<ByTag>(), expected, "{sql}");
        }
        let ids = self.rows.iter().filter_map(|row| row.id.as_ref()).collect::<BTreeSet<_>>();
        assert_eq!(ask("SELECT count(DISTINCT id) FROM t WHERE n >= 0"), [[ids.len().to_string()]]);
        wait_until("the watcher agrees", || *watched.lock().unwrap() == expected);
    }
}

fn on_day(day: i32) -> Condition {
    (format!("day = '1970-01-0{}'", day + 1), Box::new(move |row| row.day == day))
}

async fn keep_watching(client: Client, watched: Arc<Mutex<ByTag>>) {
    let rows = |batch: &RecordBatch| {
        let counts = |row| [1, 2].map(|at| batch.column(at).as_primitive::<Int64Type>().value(row));
        let row = |row| (batch.column(0).as_string::<i32>().value(row).to_owned(), counts(row));
        (0..batch.num_rows()).map(row).collect::<ByTag>()
    };
    let mut events = pin!(client.watch(BY_TAG));
    while let Some(event) = events.next().await {
        let Event { is_snapshot, upserts, deletes, .. } = event.unwrap();
        let (mut watched, deleted) = (watched.lock().unwrap(), rows(&deletes));
        watched.retain(|tag, _| !is_snapshot && !deleted.contains_key(tag));
        watched.extend(rows(&upserts));
    }
}

#[test]
fn tables_views_and_watchers_agree_with_the_model_after_every_write() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let random = StdRng::seed_from_u64(setting("MODEL_SEED", 1));
    let cluster = Cluster::start_with(2, &EAGER);
    let columns = "(id TEXT, day DATE, tag TEXT, n BIGINT) WITH (time = 'day', shards = 4)";
    write(&cluster.server, &format!("CREATE TABLE t {columns}"));
    write(&cluster.server, &format!("CREATE MATERIALIZED VIEW by_tag AS {BY_TAG}"));

    let (runtime, watched) = (tokio::runtime::Runtime::new().unwrap(), Arc::default());
    let client = runtime.block_on(async { cluster.client() });
    runtime.spawn(keep_watching(client, Arc::clone(&watched)));
    let mut model = Model { cluster, random, rows: Vec::new(), age: 0 };
    let first = model.new_rows(400, None);
    model.load(first, None);
    for _ in 0..setting("MODEL_STEPS", 80) {
        model.check(&watched);
        model.step();
    }
    model.check(&watched);
    model.cluster.run(&["verify"]).succeeds();
}
