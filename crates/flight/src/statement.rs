//! A statement with its parameters, as handles and tickets carry it.

use arrow::{
    array::RecordBatch,
    compute::concat_batches,
    datatypes::{Schema, SchemaRef},
};
use arrow_flight::{decode::FlightRecordBatchStream, error::FlightError};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use headcount_client::{Answer, Client, keyword};
use headcount_proto::{ipc, v1::QueryRequest};
use prost::Message;
use tonic::Status;

use crate::{Frames, internal, unreadable};

/// A query's parameters go back to the client in its handle, and stock clients take 4 MiB.
pub const MAX_QUERY_PARAMETER_BYTES: usize = 1 << 20;
pub const MAX_UPDATE_PARAMETER_BYTES: usize = 32 << 20;

#[derive(Clone, Message)]
pub struct Statement {
    #[prost(string, tag = "1")]
    pub sql: String,
    /// An Arrow IPC stream, or nothing.
    #[prost(bytes = "bytes", tag = "2")]
    pub parameters: Bytes,
    #[prost(bool, tag = "3")]
    pub returns_rows: bool,
    /// Names one run, so that it can be cancelled.
    #[prost(string, tag = "4")]
    pub run: String,
}

impl Statement {
    pub fn new(sql: String) -> Self {
        Self { sql, ..Self::default() }
    }

    /// The statement, its columns and its parameters.
    pub async fn prepare(
        client: &Client,
        sql: String,
    ) -> Result<(Self, SchemaRef, SchemaRef), Status> {
        let (columns, parameters) = client.describe(&sql).await?;
        let returns_rows = !columns.fields().is_empty();
        Ok((Self { returns_rows, ..Self::new(sql) }, columns, parameters))
    }

    pub fn from_handle(handle: Bytes) -> Result<Self, Status> {
        Self::decode(handle).map_err(unreadable)
    }

    pub fn handle(&self) -> Bytes {
        self.encode_to_vec().into()
    }

    /// Takes the uploaded rows as its parameters. An upload with no columns leaves them as they are.
    pub async fn bind(mut self, upload: Frames, max_bytes: usize) -> Result<Self, Status> {
        let mut received = 0;
        let bounded = upload.and_then(move |data| {
            received += data.data_body.len();
            let limit = max_bytes >> 20;
            let refusal = || Status::invalid_argument(format!("the parameters pass {limit} MiB"));
            std::future::ready(if received > max_bytes { Err(refusal()) } else { Ok(data) })
        });
        let mut uploaded = batches(bounded.boxed());
        let batches: Vec<_> = (&mut uploaded).try_collect().await.map_err(unreadable)?;
        if let Some(schema) = uploaded.schema().filter(|schema| !schema.fields().is_empty()) {
            self.parameters = ipc::encode(schema, &batches).map_err(internal)?;
        }
        Ok(self)
    }

    pub async fn query(self, client: &Client) -> Result<Answer, Status> {
        let (sql, arrow_parameters) = (self.sql, self.parameters);
        Ok(client.execute(QueryRequest { sql, arrow_parameters, ..Default::default() }).await?)
    }

    /// Runs it for every row of parameters, and says how many rows it changed. An `INSERT` takes
    /// them all in one commit.
    pub async fn update(self, client: &Client) -> Result<i64, Status> {
        if self.parameters.is_empty() {
            return self.changed_rows(client).await;
        }
        let (schema, batches) = ipc::decode(self.parameters.clone()).map_err(unreadable)?;
        let rows = concat_batches(&schema, &batches).map_err(unreadable)?;
        if keyword(&self.sql) == "INSERT" && rows.num_rows() > 0 {
            return self.changed_rows(client).await;
        }
        let mut changed = 0;
        for row in 0..rows.num_rows() {
            changed += self.with(&schema, rows.slice(row, 1))?.changed_rows(client).await?;
        }
        Ok(changed)
    }

    fn with(&self, schema: &Schema, row: RecordBatch) -> Result<Self, Status> {
        let parameters = ipc::encode(schema, &[row]).map_err(internal)?;
        Ok(Self { parameters, ..Self::new(self.sql.clone()) })
    }

    async fn changed_rows(self, client: &Client) -> Result<i64, Status> {
        let mut answer = self.query(client).await?;
        while answer.try_next().await?.is_some() {}
        Ok(answer.summary().map_or(0, |summary| summary.rows as i64))
    }
}

/// The rows of an upload. Its first message may hold nothing but the command.
pub fn batches(upload: Frames) -> FlightRecordBatchStream {
    let data = upload.try_filter(|data| std::future::ready(!data.data_header.is_empty()));
    FlightRecordBatchStream::new_from_flight_data(data.map_err(FlightError::from))
}
