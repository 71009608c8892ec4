//! Writers and readers of one table, which record what they see.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

use headcount_client::{Client, ClientError, Transport};
use headcount_integration_tests::{OpenLoad, block_on, rows};
use headcount_proto::v1::LoadStart;
use tonic::Code;

use super::history::{self, History, Read, Write};
use crate::cluster::{into_t, rows_of};

/// Keeps a client whose calls fail at once from spinning, and a healthy one from hogging the cores.
const PACE: Duration = Duration::from_millis(25);

#[derive(Default)]
pub struct Clients {
    pub table: String,
    pub history: Mutex<History>,
    pub stop: AtomicBool,
    last_write: AtomicI64,
}

impl Clients {
    pub fn of(table: String) -> Self {
        Self { table, ..Self::default() }
    }

    /// How many writes have been acknowledged, and how many reads answered.
    pub fn progress(&self) -> (usize, usize) {
        let history = self.history.lock().unwrap();
        (
            history.writes.values().filter(|it| it.acknowledged.is_some()).count(),
            history.reads.len(),
        )
    }

    /// Sends each load until it is acknowledged, under one token, to each server in turn.
    pub fn keep_loading(&self, urls: &[String]) {
        let mut urls = urls.iter().cycle();
        while self.goes_on() {
            let number = self.begin_write();
            let start =
                LoadStart { table: self.table.clone(), ..into_t(Some(&number.to_string())) };
            let rows = rows_of(history::rows(number));
            // Every fifth is sent once more, as if its reply had been lost.
            let mut wanted = if number % 5 == 0 { 2 } else { 1 };
            while wanted > 0 && self.goes_on() {
                if allowed(OpenLoad::start(urls.next().unwrap(), start.clone(), &rows).finish(""))
                    .is_some()
                {
                    self.acknowledge(number);
                    wanted -= 1;
                }
            }
        }
    }

    /// Sends each statement once, so those that fail stay in doubt.
    pub fn keep_inserting(&self, urls: &[String]) {
        for url in urls.iter().cycle().take_while(|_| self.goes_on()) {
            let number = self.begin_write();
            let values = history::rows(number)
                .take(100)
                .map(|(id, tag, n)| format!("('{id}', '{tag}', {n})"));
            let values: Vec<_> = values.collect();
            let sql = format!("INSERT INTO {} VALUES {}", self.table, values.join(", "));
            if values.len() < 100 && allowed(ask(url, &sql)).is_some() {
                self.acknowledge(number);
            }
        }
    }

    /// Adds rows with a negative number, which readers leave out, and takes them away again. That
    /// rewrites the other rows' segments and dictionaries, which must change none of their counts.
    pub fn keep_correcting(&self, urls: &[String]) {
        let table = &self.table;
        for (url, round) in urls.iter().cycle().zip(1..).take_while(|_| self.goes_on()) {
            let own = format!("n = -{round}");
            let rows = rows_of(history::rows(round).take(30).map(|(id, tag, n)| (id, tag, -n)));
            let start =
                LoadStart { table: table.clone(), replace: Some(own.clone()), ..into_t(None) };
            let replace = || allowed(OpenLoad::start(url, start.clone(), &rows).finish(""));
            if replace().is_none() {
                continue;
            }
            let Some(again) = replace() else { continue };
            assert_eq!(again.removed, rows.num_rows() as u64);
            allowed(ask(url, &format!("UPDATE {table} SET tag = tag WHERE n % 9 = {}", round % 9)));
            let verb = if round % 3 == 0 { "ERASE" } else { "DELETE" };
            if allowed(ask(url, &format!("{verb} FROM {table} WHERE {own}"))).is_some()
                && let Some(left) =
                    allowed(ask(url, &format!("SELECT id FROM {table} WHERE {own}")))
            {
                assert_eq!(left, Vec::<Vec<String>>::new());
            }
        }
    }

    pub fn keep_reading(&self, url: &str) {
        while self.goes_on() {
            self.read(url);
        }
    }

    /// Whether it got an answer.
    pub fn read(&self, url: &str) -> bool {
        let counts = "count(*), count(DISTINCT id), count(DISTINCT tag)";
        let sql = format!("SELECT n, {counts} FROM {} WHERE n > 0 GROUP BY ROLLUP (n)", self.table);
        let began = Instant::now();
        let Some(rows) = allowed(ask(url, &sql)) else { return false };
        let mut read =
            Read { began, ended: Instant::now(), by_write: BTreeMap::new(), total: [0; 3] };
        for row in rows {
            let counts = [1, 2, 3].map(|column| row[column].parse().unwrap());
            match row[0].parse() {
                Ok(write) => assert_eq!(read.by_write.insert(write, counts), None),
                Err(_) => read.total = counts,
            }
        }
        self.history.lock().unwrap().reads.push(read);
        true
    }

    fn goes_on(&self) -> bool {
        std::thread::sleep(PACE);
        !self.stop.load(Ordering::Relaxed)
    }

    fn begin_write(&self) -> i64 {
        let number = self.last_write.fetch_add(1, Ordering::Relaxed) + 1;
        let write = Write { began: Instant::now(), acknowledged: None };
        self.history.lock().unwrap().writes.insert(number, write);
        number
    }

    fn acknowledge(&self, number: i64) {
        let now = Instant::now();
        self.history
            .lock()
            .unwrap()
            .writes
            .get_mut(&number)
            .unwrap()
            .acknowledged
            .get_or_insert(now);
    }
}

fn ask(url: &str, sql: &str) -> Result<Vec<Vec<String>>, ClientError> {
    block_on(async { rows(&Client::connect(url, &Transport::default())?, sql).await })
}

/// A fault may fail a call, but not as the caller's mistake or the server's bug.
fn allowed<T>(result: Result<T, ClientError>) -> Option<T> {
    let is_wrong = |it: &ClientError| {
        matches!(
            it.code(),
            Some(
                Code::InvalidArgument | Code::FailedPrecondition | Code::NotFound | Code::Internal
            )
        )
    };
    result.inspect_err(|error| assert!(!is_wrong(error), "{error:?}")).ok()
}
