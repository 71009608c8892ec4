//! A statement's result as it streams in.

use std::{
    collections::VecDeque,
    pin::Pin,
    task::{Context, Poll, ready},
};

use arrow::{
    array::RecordBatch,
    datatypes::{Schema, SchemaRef},
};
use futures::{Stream, StreamExt, TryStreamExt};
use headcount_proto::{
    ipc::PageReader,
    v1::{QueryRequest, QueryResponse, Summary, query_response::Part},
};
use tonic::Streaming;

use crate::{ClientError, Server};

/// A stream of Arrow batches. It ends only after the whole result; dropping it cancels the query.
pub struct Answer {
    server: Server,
    replies: Streaming<QueryResponse>,
    pages: PageReader,
    unread: VecDeque<RecordBatch>,
    summary: Option<Summary>,
    ended: bool,
}

impl Answer {
    /// Waits for the end or a second batch. Most results are one batch, and so can move to another
    /// server whenever this one fails.
    pub(crate) async fn start(server: Server, request: QueryRequest) -> Result<Self, ClientError> {
        let replies = server.api().query(request).await.map_err(|status| server.error(status))?;
        let mut answer = Self {
            server,
            replies: replies.into_inner(),
            pages: PageReader::default(),
            unread: VecDeque::new(),
            summary: None,
            ended: false,
        };
        while answer.unread.len() < 2 && !answer.ended {
            let reply = answer.replies.next().await;
            answer.absorb(reply)?;
        }
        Ok(answer)
    }

    /// Has no fields for a statement that returns no rows.
    pub fn schema(&self) -> SchemaRef {
        self.pages.schema().unwrap_or_else(|| Schema::empty().into())
    }

    /// Present once the stream has ended.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    /// Reads all the remaining batches into memory.
    pub async fn collect_batches(&mut self) -> Result<Vec<RecordBatch>, ClientError> {
        self.try_collect().await
    }

    fn absorb(&mut self, reply: Option<tonic::Result<QueryResponse>>) -> Result<(), ClientError> {
        let Some(reply) = reply else {
            self.ended = true;
            let cut_short = || ClientError::Malformed("it ended before its summary".into());
            return self.summary.as_ref().map(drop).ok_or_else(cut_short);
        };
        match reply.map_err(|status| self.server.error(status))?.part {
            Some(Part::Arrow(page)) => self.unread.extend(self.pages.read(page)?),
            Some(Part::Summary(summary)) => self.summary = Some(summary),
            Some(Part::Header(_) | Part::Rows(_)) | None => {}
        }
        Ok(())
    }
}

impl Stream for Answer {
    type Item = Result<RecordBatch, ClientError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        while self.unread.is_empty() && !self.ended {
            let reply = ready!(self.replies.poll_next_unpin(cx));
            if let Err(error) = self.absorb(reply) {
                self.ended = true;
                return Poll::Ready(Some(Err(error)));
            }
        }
        Poll::Ready(self.unread.pop_front().map(Ok))
    }
}
