//! The `Load` call.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use headcount_proto::{
    ipc,
    v1::{LoadRequest, LoadResponse, LoadStart, load_request::Part},
};
use tonic::{Status, Streaming};

use crate::{
    cancel,
    coordinator::Coordinator,
    correct,
    write::{Definition, Input, Intent, Leader, Load, Origin, Route, Token},
};

const TOKEN_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub(super) async fn load(
    coordinator: &Arc<Coordinator>,
    origin: Origin,
    mut messages: Streaming<LoadRequest>,
) -> Result<LoadResponse, Status> {
    let out_of_order = || Status::invalid_argument("a load is a start, any rows, then a finish");
    let Some(Part::Start(start)) = messages.message().await?.and_then(|it| it.part) else {
        return Err(out_of_order());
    };
    if let Route::Leader(mut leader) = coordinator.route(origin).await? {
        let messages = async_stream::stream! {
            yield LoadRequest { part: Some(Part::Start(start)) };
            // If the client's stream breaks, this one ends without its finish, and changes nothing.
            while let Ok(Some(message)) = messages.message().await {
                yield message;
            }
        };
        let response = leader.client.load(Leader::request(messages)).await;
        return Ok(response.map_err(Leader::failure)?.into_inner());
    }

    let LoadStart { table, schema, key, time, shards, timezone, token, replace } = start;
    let (schema, _) = ipc::decode(schema).map_err(|error| {
        Status::invalid_argument(format!("the load's schema is not an Arrow IPC stream: {error}"))
    })?;
    let input = messages.map(move |message| match message?.part {
        Some(Part::Rows(rows)) => Ok(Input::Rows(rows)),
        Some(Part::Finish(finish)) => Ok(Input::Finish(finish)),
        Some(Part::Start(_)) | None => Err(out_of_order()),
    });
    let _permit = coordinator.write_admission.admit().await?;
    let _loading = coordinator.writes.name_lock(&table).read_owned().await;
    let definition = Definition { key, time, shards, timezone, ..Definition::new(&table, schema) };
    let token = token.map(|text| Token { text, lifetime: TOKEN_LIFETIME });
    let load = Load { definition, intent: Intent::Load, token };
    let loading = async {
        match replace {
            Some(condition) => correct::replace(coordinator, load, &condition, input.boxed()).await,
            None => load.run(coordinator, input.boxed()).await,
        }
    };
    cancel::scope(Default::default(), loading).await.ok_or_else(cancel::cancelled)?
}
