//! The cases in `integration-tests/sql`, on one worker, on three with restarts, and with views.

use headcount_client::{Client, ClientError};
use headcount_integration_tests::*;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

struct Database {
    cluster: Cluster,
    /// Whether to kill and restart the cluster between a write and the next query.
    restarts: bool,
    written: bool,
    /// If each query is first made into a materialized view where it can be: those that exist.
    views: Option<Vec<String>>,
}

impl Database {
    /// Views stay through later writes, and serve any later query that they fit.
    async fn manage_views(client: &Client, views: &mut Vec<String>, sql: &str, reads: bool) {
        // A view stands in the way of a change to its table's names.
        if sql.starts_with("ALTER") {
            for view in views.drain(..) {
                rows(client, &format!("DROP MATERIALIZED VIEW IF EXISTS {view}")).await.unwrap();
            }
        }
        let name = format!("view_{}", views.len());
        if reads && rows(client, &format!("CREATE MATERIALIZED VIEW {name} AS {sql}")).await.is_ok()
        {
            views.push(name);
            assert!(crate::views::uses_a_view(client, sql).await, "{sql} does not use its view");
        }
    }
}

impl DB for Database {
    type Error = ClientError;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, ClientError> {
        let reads = sql.starts_with("SELECT") || sql.starts_with("WITH");
        if std::mem::replace(&mut self.written, !reads) && reads && self.restarts {
            self.cluster.restart();
        }
        let rows = block_on(async {
            let client = self.cluster.client();
            if let Some(views) = &mut self.views {
                Self::manage_views(&client, views, sql, reads).await;
            }
            rows(&client, sql).await
        })?;
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }
}

fn run(file: &str, workers: usize, restarts: bool, with_views: bool) {
    let database = move || async move {
        let views = with_views.then(Vec::new);
        Ok(Database { cluster: Cluster::start(workers), restarts, written: false, views })
    };
    let path = repository().join("integration-tests/sql").join(file).with_extension("slt");
    Runner::new(database).run_file(path).unwrap_or_else(|error| panic!("{}", error.display(false)));
}

macro_rules! cases {
    ($($file:ident)*) => {$(
        mod $file {
            #[test]
            fn on_one_worker() {
                super::run(stringify!($file), 1, false, false);
            }

            #[test]
            fn on_three_workers_with_restarts() {
                super::run(stringify!($file), 3, true, false);
            }

            #[test]
            fn with_materialized_views() {
                super::run(stringify!($file), 2, false, true);
            }
        }
    )*};
}

cases!(corrections million models names plans sets shortcuts time values);
