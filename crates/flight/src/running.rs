//! Queries whose rows are being fetched, which another call can cancel.

use std::{collections::HashMap, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use headcount_client::Client;
use parking_lot::Mutex;
use tokio::{sync::mpsc, task::AbortHandle};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use crate::{Frames, frames, statement::Statement};

#[derive(Clone, Default)]
pub struct Running(Arc<Mutex<HashMap<String, AbortHandle>>>);

struct Listed {
    running: Running,
    run: String,
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.running.0.lock().remove(&self.run);
    }
}

impl Running {
    /// The query has a task of its own, so that it can be stopped while the client is not reading.
    pub fn start(&self, client: Client, statement: Statement) -> Frames {
        let listed = Listed { running: self.clone(), run: statement.run.clone() };
        let (sender, mut ready) = mpsc::channel(2);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let answer = statement.query(&client).await?;
            let mut frames = frames(answer.schema(), answer.map_err(Status::from));
            while let Some(frame) = frames.try_next().await? {
                sender.send(frame).await.map_err(|_| Status::cancelled("the client has gone"))?;
            }
            Ok::<_, Status>(())
        }));
        self.0.lock().insert(listed.run.clone(), task.abort_handle());
        async_stream::try_stream! {
            let _listed = listed;
            while let Some(frame) = ready.recv().await {
                yield frame;
            }
            task.await.map_err(|error| match error.is_cancelled() {
                true => Status::cancelled("the query was cancelled"),
                false => Status::internal(format!("the query failed: {error}")),
            })??;
        }
        .boxed()
    }

    /// Whether that run was under way here.
    pub fn cancel(&self, run: &str) -> bool {
        self.0.lock().get(run).inspect(|task| task.abort()).is_some()
    }
}
