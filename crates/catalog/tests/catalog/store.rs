//! Opening a store, and reading from it.

use std::{fs, path::Path, sync::Arc};

use bytes::Bytes;
use headcount_catalog::{CacheOptions, CatalogError, Extent, Store, StoreOptions, Version};
use tempfile::TempDir;

use crate::{
    fixture::{TABLE, creating, span},
    scripted::{Cue, Scripted},
};

const PIECE_BYTES: usize = 8192;

/// One object of `count` pieces, each filled with its own number.
async fn put_pieces(store: &Store, count: u8) -> (Vec<Extent>, Vec<Bytes>) {
    let pieces: Vec<_> = (0..count).map(|piece| Bytes::from(vec![piece; PIECE_BYTES])).collect();
    let object = store.put(TABLE, Version(1), pieces.concat().into()).await.unwrap();
    let extent =
        |(place, bytes): (usize, &Bytes)| Extent { object, span: span(place * PIECE_BYTES, bytes) };
    (pieces.iter().enumerate().map(extent).collect(), pieces)
}

fn files_in(folder: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

async fn cached(bucket: &Arc<Scripted>, cache: &TempDir, max_bytes: u64) -> Store {
    let cache = Some(CacheOptions { folder: cache.path().into(), max_bytes });
    Store::over(bucket.clone(), "bucket", StoreOptions { create: true, cache }).await.unwrap()
}

#[tokio::test]
async fn extents_come_back_in_the_order_asked_and_neighbours_share_a_request() {
    let (folder, bucket) = (TempDir::new().unwrap(), Arc::<Scripted>::default());
    let on_disk = Store::open(folder.path().to_str().unwrap(), creating()).await.unwrap();
    for store in [on_disk, Store::over(bucket.clone(), "bucket", creating()).await.unwrap()] {
        let (extents, pieces) = put_pieces(&store, 100).await;
        let order = [99, 2, 0, 2, 98];
        bucket.take_reads();
        assert_eq!(
            store.read(&order.map(|it| extents[it])).await.unwrap(),
            order.map(|it| pieces[it].clone())
        );
    }
    assert_eq!(bucket.take_reads(), 2);
}

#[tokio::test]
async fn a_damaged_object_is_named() {
    let folder = TempDir::new().unwrap();
    let store = Store::open(folder.path().to_str().unwrap(), creating()).await.unwrap();
    let (extents, _) = put_pieces(&store, 2).await;
    let file = files_in(&folder.path().join("data")).remove(0);
    for contents in [vec![7; 2 * PIECE_BYTES], vec![0; PIECE_BYTES]] {
        fs::write(&file, contents).unwrap();
        let error = store.read(&extents).await.unwrap_err().to_string();
        assert!(error.starts_with(&format!("{} is damaged", file.display())), "{error}");
    }
}

#[tokio::test]
async fn the_disk_cache_outlasts_a_restart_and_mends_a_damaged_file() {
    let (cache, bucket) = (TempDir::new().unwrap(), Arc::<Scripted>::default());
    let store = cached(&bucket, &cache, 1 << 20).await;
    let (extents, pieces) = put_pieces(&store, 4).await;
    store.read(&extents).await.unwrap();

    let store = cached(&bucket, &cache, 1 << 20).await;
    let reads_needed = async || {
        bucket.take_reads();
        assert_eq!(store.read(&extents).await.unwrap(), pieces);
        bucket.take_reads()
    };
    assert_eq!(reads_needed().await, 0);
    fs::write(&files_in(&files_in(cache.path())[0])[0], [9; PIECE_BYTES]).unwrap();
    assert_eq!(reads_needed().await, 1);
    assert_eq!(reads_needed().await, 0);
}

#[tokio::test]
async fn the_disk_cache_keeps_to_its_size() {
    let (cache, bucket) = (TempDir::new().unwrap(), Arc::<Scripted>::default());
    for (max_pieces, at_least) in [(20, 10), (5, 1), (0, 0)] {
        let store = cached(&bucket, &cache, (max_pieces * PIECE_BYTES) as u64).await;
        let (extents, pieces) = put_pieces(&store, 100).await;
        assert_eq!(store.read(&extents).await.unwrap(), pieces);
        let kept = files_in(&files_in(cache.path())[0]).len();
        assert!((at_least..=max_pieces).contains(&kept), "{kept} files, of at most {max_pieces}");
    }
}

#[tokio::test]
async fn a_missing_store_is_not_created_by_reading_it() {
    let parent = TempDir::new().unwrap();
    for folder in [parent.path().join("absent"), parent.path().into()] {
        let opened = Store::open(folder.to_str().unwrap(), StoreOptions::default()).await;
        assert!(matches!(opened, Err(CatalogError::NoStore { .. })));
    }
    assert!(files_in(parent.path()).is_empty());
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("headcount.json"), r#"{"format": 99}"#).unwrap();
    let opened = Store::open(folder.path().to_str().unwrap(), creating()).await;
    assert!(matches!(opened, Err(CatalogError::NewerFormat { found: 99, .. })));
    assert_eq!(files_in(folder.path()).len(), 1);
}

#[tokio::test]
async fn a_bucket_that_ignores_conditional_writes_is_refused() {
    let bucket = Arc::<Scripted>::default();
    bucket.cue([Cue::Pass, Cue::IgnoreCondition]);
    let error = Store::over(bucket, "bucket", creating()).await.err().unwrap();
    assert!(error.to_string().contains("ignores conditional writes"), "{error}");
}
