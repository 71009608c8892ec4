//! Loading a file as the browser sends it.

use std::io::{self, Read};

use axum::{
    Extension, Json,
    body::Body,
    extract::{Query, rejection::QueryRejection},
};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use headcount_client::Client;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tonic::Status;

use crate::{Caller, failure::Failure};

/// Reads the file, loads it through the client and returns notes for the user. It may block.
pub type LoadFile = fn(Client, Upload, Box<dyn Read + Send>) -> Result<Vec<String>, Status>;

/// The settings of `headcount load` that a browser may give. None of them names a server's file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Upload {
    pub table: String,
    /// For messages, and for its extension.
    pub file_name: String,
    pub key: Option<String>,
    pub time: Option<String>,
    pub timezone: Option<String>,
    pub date_format: Option<String>,
    pub decimal: Option<String>,
    pub encoding: Option<String>,
    pub delimiter: Option<String>,
}

pub async fn load(
    caller: Caller,
    Extension(load_file): Extension<LoadFile>,
    upload: Result<Query<Upload>, QueryRejection>,
    body: Body,
) -> Result<Json<Value>, Failure> {
    let Query(upload) = upload.map_err(Failure::invalid)?;
    // Only a `None` ends the file. If the sender goes without one, the upload was cut short.
    let (sender, receiver) = mpsc::channel::<Option<Bytes>>(4);
    let cut_short = stream::iter([Err(io::Error::other("the upload was interrupted"))]);
    let pieces = ReceiverStream::new(receiver).map(Ok).chain(cut_short);
    let pieces = pieces.try_take_while(|piece| std::future::ready(Ok(piece.is_some())));
    let file = SyncIoBridge::new(StreamReader::new(pieces.map_ok(Option::unwrap_or_default)));
    let loaded =
        tokio::task::spawn_blocking(move || load_file(caller.client, upload, Box::new(file)));

    // A browser shows no reply that comes before it has sent everything, so a load that has failed
    // is still read to its end.
    let mut body = body.into_data_stream();
    while let Some(piece) = body.try_next().await.map_err(Failure::invalid)? {
        sender.send(Some(piece)).await.ok();
    }
    sender.send(None).await.ok();
    let notes = loaded.await.map_err(|error| Failure(Status::internal(error.to_string())))?;
    Ok(Json(json!({"notes": notes.map_err(Failure)?})))
}
