//! The Rust client.
//!
//! ```no_run
//! # async fn count() -> Result<(), headcount_client::ClientError> {
//! use headcount_client::{Client, Transport};
//!
//! let client = Client::connect("http://127.0.0.1:7433", &Transport::default())?;
//! let mut answer = client.query("SELECT count(DISTINCT visitor) FROM visits").await?;
//! let batches = answer.collect_batches().await?;
//! # Ok(())
//! # }
//! ```

mod answer;
mod append;
mod backup;
mod error;
mod server;
pub mod text;
mod watch;
mod wire;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt, stream};
use headcount_proto::ipc;
use headcount_proto::v1::{
    DescribeRequest, GetTableRequest, GetTableResponse, LoadRequest, LoadResponse, QueryRequest,
    RowFormat, StatusRequest, StatusResponse,
};
use headcount_transport::{Access, InProcess};
pub use headcount_transport::{Tls, Token, Transport};
use parking_lot::Mutex;
use tonic::Code;

use crate::server::ServerList;
pub use crate::{
    answer::Answer,
    error::ClientError,
    server::{Failover, Server},
    watch::Event,
};

/// Talks to one coordinator at a time. Clones share their connections and settings.
#[derive(Clone)]
pub struct Client {
    current: Arc<Mutex<Server>>,
    failover: Arc<dyn Failover>,
    /// The `SET` statements that have succeeded, which go with every later statement.
    settings: Arc<Mutex<Vec<String>>>,
}

impl Client {
    /// A client of the first server that answers, out of a comma-separated list of URLs.
    pub fn connect(servers: &str, transport: &Transport) -> Result<Self, ClientError> {
        let servers = servers.split(',').map(|address| Server::new(address.trim(), transport));
        let servers: Vec<_> = servers.collect::<Result<_, _>>()?;
        Ok(Self::with_failover(servers[0].clone(), Arc::new(ServerList(servers))))
    }

    /// A client of this process's own coordinator, which can do what `access` allows.
    pub fn in_process(api: &InProcess, access: Access) -> Self {
        let server = Server::in_process(api.routes(access));
        Self::with_failover(server.clone(), Arc::new(ServerList(vec![server])))
    }

    pub fn with_failover(first: Server, failover: Arc<dyn Failover>) -> Self {
        Self { current: Arc::new(Mutex::new(first)), failover, settings: Arc::default() }
    }

    /// Runs one statement. However many servers it is sent to, it applies once.
    pub async fn query(&self, sql: &str) -> Result<Answer, ClientError> {
        self.execute(QueryRequest { sql: sql.to_owned(), ..Default::default() }).await
    }

    /// As [`Self::query`], for a statement with parameters or a token of the caller's own.
    pub async fn execute(&self, mut request: QueryRequest) -> Result<Answer, ClientError> {
        request.token.get_or_insert_with(|| uuid::Uuid::new_v4().to_string());
        request.set_format(RowFormat::Arrow);
        request.settings.splice(..0, self.settings.lock().iter().cloned());
        let request = &request;
        if keyword(&request.sql) == "SET" {
            let answer =
                self.call(|_| true, |server| Answer::start(server, request.clone())).await?;
            let mut settings = self.settings.lock();
            settings.retain(|earlier| *earlier != request.sql);
            settings.push(request.sql.clone());
            return Ok(answer);
        }
        if is_repeatable(&request.sql) {
            return self.call(|_| true, |server| Answer::start(server, request.clone())).await;
        }
        let never_sent = |error: &ClientError| matches!(error, ClientError::Unreachable { .. });
        let attempt = |server: Server| async move {
            server.probe().await?;
            Answer::start(server, request.clone()).await
        };
        self.call(never_sent, attempt).await
    }

    /// The columns that a statement returns, and the parameters that it takes.
    pub async fn describe(&self, sql: &str) -> Result<(SchemaRef, SchemaRef), ClientError> {
        let attempt = |server: Server| async move {
            let reply = server.api().describe(DescribeRequest { sql: sql.to_owned() }).await;
            reply.map(tonic::Response::into_inner).map_err(|status| server.error(status))
        };
        let reply = self.call(|_| true, attempt).await?;
        Ok((ipc::decode(reply.schema)?.0, ipc::decode(reply.parameter_schema)?.0))
    }

    /// One atomic load. Ending `requests` without a finish abandons it.
    pub async fn load(
        &self,
        requests: impl Stream<Item = LoadRequest> + Send + 'static,
    ) -> Result<LoadResponse, ClientError> {
        // An attempt takes the stream only once it is connected; until then another can have it.
        let unsent = Arc::new(Mutex::new(Some(requests)));
        let attempt = |server: Server| {
            let unsent = unsent.clone();
            async move {
                server.probe().await?;
                let reply = server.api().load(taken_when_polled(unsent)).await;
                reply.map(tonic::Response::into_inner).map_err(|status| server.error(status))
            }
        };
        let never_sent = |error: &ClientError| {
            matches!(error, ClientError::Unreachable { .. }) && unsent.lock().is_some()
        };
        self.call(never_sent, attempt).await
    }

    /// A table's definition and the files it holds, or `None` if there is no such table.
    pub async fn get_table(&self, table: &str) -> Result<Option<GetTableResponse>, ClientError> {
        let attempt = |server: Server| async move {
            match server.api().get_table(GetTableRequest { table: table.to_owned() }).await {
                Ok(reply) => Ok(Some(reply.into_inner())),
                Err(status) if status.code() == Code::NotFound => Ok(None),
                Err(status) => Err(server.error(status)),
            }
        };
        self.call(|_| true, attempt).await
    }

    /// Nodes, tables and running jobs.
    pub async fn status(&self) -> Result<StatusResponse, ClientError> {
        let attempt = |server: Server| async move {
            let reply = server.api().status(StatusRequest {}).await;
            reply.map(tonic::Response::into_inner).map_err(|status| server.error(status))
        };
        self.call(|_| true, attempt).await
    }

    async fn call<T, Attempt: Future<Output = Result<T, ClientError>>>(
        &self,
        safe_to_repeat: impl Fn(&ClientError) -> bool,
        attempt: impl Fn(Server) -> Attempt,
    ) -> Result<T, ClientError> {
        let mut server = self.current.lock().clone();
        let mut attempts_left = self.failover.attempts();
        // What a live server said tells the user more than a later server being down.
        let mut answered = None;
        loop {
            let error = match attempt(server.clone()).await {
                Err(error) if error.another_server_may_succeed() && safe_to_repeat(&error) => error,
                outcome => return outcome,
            };
            attempts_left -= 1;
            match error {
                ClientError::Unreachable { cause, .. } if attempts_left == 0 => {
                    let server = self.failover.describe();
                    return Err(answered.unwrap_or(ClientError::Unreachable { server, cause }));
                }
                _ if attempts_left == 0 => return Err(error),
                ClientError::Refused { .. } => answered = Some(error),
                _ => {}
            }
            server = self.failover.replace(&server).await?;
            *self.current.lock() = server.clone();
        }
    }
}

fn taken_when_polled<S: Stream>(slot: Arc<Mutex<Option<S>>>) -> impl Stream<Item = S::Item> {
    stream::once(async move { stream::iter(slot.lock().take()).flatten() }).flatten()
}

/// A statement's first word, in capitals.
pub fn keyword(sql: &str) -> String {
    let lines = sql.lines().filter(|line| !line.trim_start().starts_with("--"));
    let mut words = lines.flat_map(|line| line.split([' ', '\t', '(', '*', ';']));
    words.find(|word| !word.is_empty()).unwrap_or_default().to_ascii_uppercase()
}

/// A read is, and so is an INSERT, whose token the server remembers.
fn is_repeatable(sql: &str) -> bool {
    let repeatable = ["SELECT", "WITH", "VALUES", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "INSERT"];
    repeatable.contains(&keyword(sql).as_str())
}

#[cfg(test)]
mod tests {
    use super::is_repeatable;

    #[test]
    fn only_statements_known_to_be_harmless_twice_are_repeatable() {
        for sql in ["SELECT 1", "\n (select*from t)", "-- drop\nSHOW TABLES;", "explain select 1"] {
            assert!(is_repeatable(sql), "{sql}");
        }
        for sql in
            ["", "CREATE TABLE t AS SELECT 1", "-- select\nDROP TABLE t", "/* select */ drop"]
        {
            assert!(!is_repeatable(sql), "{sql}");
        }
    }
}
