//! One process's view of shared storage, which misbehaves as a test tells it to.

use std::{
    collections::VecDeque,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, memory::InMemory, path::Path,
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// What happens to one write.
#[derive(Debug)]
pub enum Cue {
    /// It waits before it is made: the sender says that it is waiting, the receiver lets it go.
    Pause(oneshot::Sender<()>, oneshot::Receiver<()>),
    /// It is made, and its reply is lost.
    LoseReply,
    /// It times out, and is made only by [`Scripted::land`].
    Delay,
    /// It overwrites whatever is there.
    IgnoreCondition,
    Pass,
}

#[derive(Debug, Default)]
pub struct Scripted {
    pub shared: Arc<InMemory>,
    cues: Mutex<VecDeque<Cue>>,
    delayed: Mutex<Vec<(Path, PutPayload, PutOptions)>>,
    reads: AtomicUsize,
    /// Whether the next delete's connection breaks.
    pub breaks_delete: AtomicBool,
}

impl Scripted {
    pub fn over(shared: &Arc<InMemory>) -> Arc<Self> {
        Arc::new(Self { shared: shared.clone(), ..Self::default() })
    }

    pub fn cue(&self, cues: impl IntoIterator<Item = Cue>) {
        self.cues.lock().extend(cues);
    }

    /// Pauses the next write. The first result says when it has, and the second resumes it.
    pub fn pause(&self) -> (oneshot::Receiver<()>, oneshot::Sender<()>) {
        let ((arrive, arrived), (resume, resumed)) = (oneshot::channel(), oneshot::channel());
        self.cue([Cue::Pause(arrive, resumed)]);
        (arrived, resume)
    }

    pub async fn land(&self) {
        let delayed = std::mem::take(&mut *self.delayed.lock());
        for (path, payload, options) in delayed {
            let _ = self.shared.put_opts(&path, payload, options).await;
        }
    }

    /// The reads since the last call.
    pub fn take_reads(&self) -> usize {
        self.reads.swap(0, Ordering::Relaxed)
    }
}

impl fmt::Display for Scripted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("scripted")
    }
}

#[async_trait]
impl ObjectStore for Scripted {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        mut options: PutOptions,
    ) -> Result<PutResult> {
        let timed_out =
            Err(object_store::Error::Generic { store: "test", source: "timed out".into() });
        let cue = self.cues.lock().pop_front();
        match cue.unwrap_or(Cue::Pass) {
            Cue::Pause(arrive, resumed) => {
                arrive.send(()).unwrap();
                resumed.await.unwrap();
            }
            Cue::LoseReply => {
                return self.shared.put_opts(path, payload, options).await.and(timed_out);
            }
            Cue::Delay => {
                self.delayed.lock().push((path.clone(), payload, options));
                return timed_out;
            }
            Cue::IgnoreCondition => options = PutOptions::default(),
            Cue::Pass => {}
        }
        self.shared.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.shared.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.shared.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        if self.breaks_delete.swap(false, Ordering::Relaxed) {
            let reset = object_store::Error::Generic { store: "test", source: "reset".into() };
            return Box::pin(stream::iter([Err(reset)]));
        }
        self.shared.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.shared.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.shared.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.shared.copy_opts(from, to, options).await
    }
}
