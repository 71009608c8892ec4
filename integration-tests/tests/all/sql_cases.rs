//! The cases in `integration-tests/sql`, on one worker, on three, and with restarts.

use headcount_client::ClientError;
use headcount_integration_tests::*;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

struct Database {
    cluster: Cluster,
    /// Whether to kill and restart the cluster between a write and the next query.
    restarts: bool,
    written: bool,
}

impl DB for Database {
    type Error = ClientError;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, ClientError> {
        let reads = sql.starts_with("SELECT") || sql.starts_with("WITH");
        if std::mem::replace(&mut self.written, !reads) && reads && self.restarts {
            self.cluster.restart();
        }
        let rows = block_on(async { rows(&self.cluster.client(), sql).await })?;
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }
}

fn run(file: &str, workers: usize, restarts: bool) {
    let database = move || async move {
        Ok(Database { cluster: Cluster::start(workers), restarts, written: false })
    };
    let path = repository().join("integration-tests/sql").join(file).with_extension("slt");
    Runner::new(database).run_file(path).unwrap_or_else(|error| panic!("{}", error.display(false)));
}

macro_rules! cases {
    ($($file:ident)*) => {$(
        mod $file {
            #[test]
            fn on_one_worker() {
                super::run(stringify!($file), 1, false);
            }

            #[test]
            fn on_three_workers_with_restarts() {
                super::run(stringify!($file), 3, true);
            }
        }
    )*};
}

cases!(corrections million names plans sets shortcuts time values);
