//! Removing rows and retiring values beside other writers, and backups that are cut short.

use std::sync::Arc;

use futures::TryStreamExt;
use headcount_catalog::{Backup, Conflict, Correction, DataEdit, Edit, Manifest};
use headcount_segment::{ColumnLayout, Encoding};
use object_store::ObjectStoreExt;

use crate::{
    fixture::{DICTIONARY, TABLE, Writer},
    interleavings::assert_conflict,
};

impl Writer {
    /// Leaves only these rows.
    async fn removal(&self, kept: &str) -> Vec<Edit> {
        let old = self.log.head().table(TABLE).unwrap().segments().map(|it| it.id).collect();
        vec![Correction::RemoveRows { old, new: vec![self.segment(kept).await] }.to(TABLE)]
    }

    async fn retire_the_last_chunk(&self) {
        let dictionary = self.log.head().table(TABLE).unwrap().dictionary(DICTIONARY);
        let (old, new) = (dictionary.chunks.last().unwrap().extent, Vec::new());
        let retire = Correction::RetireValues { dictionary: DICTIONARY, old, new };
        self.log.commit(vec![retire.to(TABLE)]).await.unwrap();
    }

    /// A row whose key has the first code.
    async fn add_a_coded_row(&self) -> Vec<Edit> {
        let mut segment = Arc::unwrap_or_clone(self.segment("p").await);
        segment.layout.columns.push(ColumnLayout {
            column: DICTIONARY.column,
            span: segment.layout.key_set.unwrap(),
            encoding: Encoding::BitPacked,
            nulls: 0,
            range: Some((1, 1)),
        });
        Edit::data(TABLE, &[DataEdit::AddSegments(vec![Arc::new(segment)])])
    }

    /// Copies the objects of the newest version into `copy`, and stops short of finishing.
    async fn begin_backup(&self, copy: &Self) -> Backup {
        let (store, head) = (self.log.store(), self.log.head());
        let manifest = Manifest::new(store, head.clone()).to_bytes();
        let backup = Backup::begin(copy.log.clone(), &manifest).unwrap();
        for object in head.objects() {
            let pieces: Vec<_> = store.stream(object).await.unwrap().try_collect().await.unwrap();
            backup.receive(&object.name(), pieces.concat().into()).await.unwrap();
        }
        backup
    }
}

#[tokio::test]
async fn a_compaction_cannot_bring_deleted_rows_back() {
    let compactor = Writer::first().await;
    compactor.append("ab").await;
    compactor.append("cd").await;
    let deleter = compactor.another().await;
    let merge = compactor.compaction().await;
    deleter.log.commit(deleter.removal("ad").await).await.unwrap();
    assert_conflict(compactor.log.commit(merge).await, Conflict::Replaced);
    assert_eq!(compactor.stored_rows().await, "ad");
}

#[tokio::test]
async fn a_removal_cannot_double_rows_that_a_compaction_has_moved() {
    let deleter = Writer::first().await;
    deleter.append("abcd").await;
    let compactor = deleter.another().await;
    let removal = deleter.removal("ad").await;
    compactor.log.commit(compactor.compaction().await).await.unwrap();
    assert_conflict(deleter.log.commit(removal).await, Conflict::Replaced);
    assert_eq!(deleter.stored_rows().await, "abcd");
}

#[tokio::test]
async fn rows_that_were_encoded_before_a_retirement_are_refused() {
    let loader = Writer::first().await;
    loader.log.commit(loader.add_values("p").await).await.unwrap();
    let rows = loader.add_a_coded_row().await;
    loader.another().await.retire_the_last_chunk().await;
    assert_conflict(loader.log.commit(rows).await, Conflict::Retired);
}

#[tokio::test]
async fn the_last_code_is_not_given_out_again_once_it_is_retired() {
    let writer = Writer::first().await;
    writer.log.commit(writer.add_values("p").await).await.unwrap();
    writer.retire_the_last_chunk().await;
    assert_eq!(writer.values().await, "");
    let reusing = writer.add_values("q").await;
    assert_conflict(writer.log.commit(reusing).await, Conflict::DictionaryMoved);
}

#[tokio::test]
async fn a_backup_that_stops_before_its_last_step_leaves_the_earlier_one() {
    let (source, copy) = (Writer::first().await, Writer::open(Arc::default()).await.unwrap());
    source.append("a").await;
    source.begin_backup(&copy).await.finish().await.unwrap();
    source.append("b").await;
    drop(source.begin_backup(&copy).await);
    assert_eq!(copy.stored_rows().await, "a");

    // A later backup's checkpoint, with no floor to publish it.
    let elsewhere = Writer::open(Arc::default()).await.unwrap();
    source.append("c").await;
    source.begin_backup(&elsewhere).await.finish().await.unwrap();
    let unpublished = elsewhere.log.head().version;
    let path = format!("checkpoints/{:020}", unpublished.0).into();
    let bytes = elsewhere.storage.shared.get(&path).await.unwrap().bytes().await.unwrap();
    copy.storage.shared.put(&path, bytes.into()).await.unwrap();
    let mut expected = String::from("a");
    while copy.log.head().version < unpublished {
        copy.append("x").await;
        expected.push('x');
    }
    assert_eq!(copy.stored_rows().await, expected);
}
