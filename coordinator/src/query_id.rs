//! The ID under which a statement appears in the logs of its coordinator and its workers.

tokio::task_local! {
    static CURRENT: String;
}

pub(crate) fn fresh() -> String {
    format!("{:016x}", rand::random::<u64>())
}

/// Gives `id` to every query that `work` plans, as an INSERT or an ALTER may.
pub(crate) fn scope<T>(id: String, work: impl Future<Output = T>) -> impl Future<Output = T> {
    CURRENT.scope(id, work)
}

/// The running statement's ID, or a new one for background work.
pub(crate) fn current() -> String {
    CURRENT.try_get().unwrap_or_else(|_| fresh())
}
