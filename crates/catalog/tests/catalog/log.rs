//! Versions, checkpoints and garbage.

use std::sync::atomic::Ordering;

use futures::TryStreamExt;
use headcount_catalog::{CatalogError, Edit, Version};
use object_store::{ObjectStore, ObjectStoreExt, path::Path};

use crate::fixture::Writer;

async fn objects_in(writer: &Writer, folder: &str) -> usize {
    let listed = writer.storage.list(Some(&folder.into())).try_collect::<Vec<_>>().await;
    listed.unwrap().len()
}

fn version_path(version: u64) -> Path {
    format!("versions/{version:020}").into()
}

#[tokio::test]
async fn every_version_reads_the_same_in_any_order_and_process() {
    let writer = Writer::first().await;
    let mut snapshots = vec![writer.log.head()];
    for _ in 0..250 {
        writer.append("a").await;
        writer.log.checkpoint_if_due().await.unwrap();
        snapshots.push(writer.log.head());
    }
    let reader = writer.another().await;
    assert!(reader.storage.take_reads() < 60, "it should have begun at a checkpoint");
    for step in 0..snapshots.len() {
        let expected = &snapshots[step * 97 % snapshots.len()];
        assert_eq!(&reader.log.at(expected.version).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn recent_versions_and_the_commits_between_them_cost_no_reads() {
    let writer = Writer::first().await;
    let reader = writer.another().await;
    let edits = writer.add_rows("a").await;
    writer.log.commit(edits.clone()).await.unwrap();
    reader.log.at(Version(2)).await.unwrap();

    reader.storage.take_reads();
    reader.log.at(Version(1)).await.unwrap();
    reader.log.at(Version(2)).await.unwrap();
    assert_eq!(reader.log.commits(Version(1), Version(2)).await.unwrap()[0].edits, edits);
    assert_eq!(reader.storage.take_reads(), 0);
}

#[tokio::test]
async fn a_collection_keeps_what_versions_from_the_floor_on_need_and_no_more() {
    let writer = Writer::first().await;
    writer.append("a").await;
    let floor = writer.append("b").await;
    writer.log.commit(writer.compaction().await).await.unwrap();
    writer.log.commit(vec![Edit::RaiseFloor(floor)]).await.unwrap();
    assert_eq!(writer.log.collect_garbage().await.unwrap().objects, 0);
    let reader = writer.another().await;
    assert_eq!(reader.rows_at(&reader.log.at(floor).await.unwrap()).await.unwrap(), "ab");

    writer.collect().await;
    assert_eq!(objects_in(&writer, "data").await, 1);
    assert_eq!(objects_in(&writer, "versions").await, 2);
    assert_eq!(objects_in(&writer, "checkpoints").await, 1);
    assert_eq!(writer.stored_rows().await, "ab");
    let too_old = reader.rows_at(&reader.log.at(floor).await.unwrap()).await;
    assert!(matches!(too_old, Err(CatalogError::Missing { .. })), "{too_old:?}");
}

#[tokio::test]
async fn a_damaged_or_missing_version_is_named_and_never_skipped() {
    let writer = Writer::first().await;
    writer.append("a").await;
    writer.append("b").await;
    let error = async || writer.try_another().await.err().unwrap().to_string();

    let mut bytes =
        writer.storage.get(&version_path(2)).await.unwrap().bytes().await.unwrap().to_vec();
    bytes[3] ^= 1;
    writer.storage.put(&version_path(2), bytes.into()).await.unwrap();
    assert_eq!(
        error().await,
        format!("bucket/{} is damaged: it fails its checksum", version_path(2))
    );

    writer.storage.copy(&version_path(3), &version_path(2)).await.unwrap();
    assert!(error().await.contains("is damaged"));

    writer.storage.delete(&version_path(2)).await.unwrap();
    assert_eq!(error().await, format!("bucket/{} is missing", version_path(2)));
}

#[tokio::test]
async fn a_delete_outlasts_a_broken_connection() {
    let writer = Writer::first().await;
    let probe = writer.log.store().put_probe().await.unwrap();
    writer.storage.breaks_delete.store(true, Ordering::Relaxed);
    writer.log.store().delete_probe(&probe).await.unwrap();
    assert_eq!(objects_in(&writer, "probes").await, 0);
}
