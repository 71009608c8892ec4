//! The `Watch` call.

use std::sync::Arc;

use arrow::{array::RecordBatch, error::ArrowError};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use headcount_catalog::Version;
use headcount_proto::{
    ipc::PageWriter,
    v1::{RowFormat, WatchKind, WatchRequest, WatchResponse},
};
use itertools::Itertools;
use tonic::Status;

use super::{
    answer::{columns, unwritable},
    values,
};
use crate::{coordinator::Coordinator, live::Event};

const POSITIONS_PER_PAGE: usize = 1 << 17;

pub(super) async fn watch(
    coordinator: &Arc<Coordinator>,
    request: WatchRequest,
) -> Result<BoxStream<'static, Result<WatchResponse, Status>>, Status> {
    let format = request.format();
    let mut events = coordinator.watch(&request.sql, Version(request.min_version)).await?;
    let replies = async_stream::try_stream! {
        while let Some(event) = events.try_next().await? {
            for message in messages(event, format).map_err(unwritable)? {
                yield message;
            }
        }
    };
    Ok(replies.boxed())
}

/// Each has up to a page of upserts, one of deletes and one of positions.
fn messages(event: Event, format: RowFormat) -> Result<Vec<WatchResponse>, ArrowError> {
    fn fill<T>(
        messages: &mut Vec<WatchResponse>,
        pages: Vec<T>,
        put: impl Fn(&mut WatchResponse, T),
    ) {
        messages.resize(messages.len().max(pages.len()), WatchResponse::default());
        messages.iter_mut().zip(pages).for_each(|(message, page)| put(message, page));
    }
    let mut first = WatchResponse::default();
    if event.is_snapshot {
        first.columns = columns(event.upserts.schema_ref());
        first.key = event.key.iter().map(|&column| column as u32).collect();
    }
    let mut messages = vec![first];
    match format {
        RowFormat::Values => {
            fill(&mut messages, values::pages(&event.upserts)?, |it, page| it.upserts = page.rows);
            fill(&mut messages, values::pages(&event.deletes)?, |it, page| it.deletes = page.rows);
        }
        RowFormat::Arrow => {
            fill(&mut messages, pages(&event.upserts)?, |it, page| it.arrow_upserts = page);
            if event.deletes.num_rows() > 0 {
                fill(&mut messages, pages(&event.deletes)?, |it, page| it.arrow_deletes = page);
            }
        }
    }
    if !event.is_snapshot {
        let pages = event.positions.chunks(POSITIONS_PER_PAGE).collect_vec();
        fill(&mut messages, pages, |it, page| it.positions = page.into());
    }
    let kind = if event.is_snapshot { WatchKind::Snapshot } else { WatchKind::Change };
    let last = messages.len() - 1;
    for (index, message) in messages.iter_mut().enumerate() {
        (message.version, message.kind, message.more) =
            (event.version.0, kind.into(), index < last);
    }
    Ok(messages)
}

fn pages(batch: &RecordBatch) -> Result<Vec<Bytes>, ArrowError> {
    PageWriter::new(batch.schema_ref())?.finish_with(batch)
}
