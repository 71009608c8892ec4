//! Races between writers, each forced into its worst order.

use std::sync::Arc;

use headcount_catalog::{CatalogError, Conflict, Edit, Receipt, TableEdit, TableId, Version};

use crate::{
    fixture::{TABLE, Writer, create_table},
    scripted::Cue,
};

#[track_caller]
pub fn assert_conflict<T>(result: Result<T, CatalogError>, expected: Conflict) {
    match result.map(drop) {
        Err(CatalogError::Conflict(conflict)) => assert_eq!(conflict, expected),
        other => panic!("expected {expected:?}, got {other:?}"),
    }
}

#[track_caller]
fn assert_unknown<T>(result: Result<T, CatalogError>) {
    let result = result.map(drop);
    assert!(matches!(result, Err(CatalogError::OutcomeUnknown { .. })), "{result:?}");
}

#[tokio::test]
async fn a_lagging_writer_cannot_give_a_value_a_second_code() {
    let first = Writer::first().await;
    let lagging = first.another().await;
    first.log.commit(first.add_values("pq").await).await.unwrap();

    let stale = lagging.log.commit(lagging.add_values("qr").await).await;
    assert_conflict(stale, Conflict::DictionaryMoved);
    lagging.log.commit(lagging.add_values("qr").await).await.unwrap();
    assert_eq!(lagging.values().await, "pqr");
}

#[tokio::test]
async fn a_chunk_is_refused_if_an_append_adds_its_value_just_before_its_create() {
    let bulk = Writer::first().await;
    let appender = bulk.another().await;
    let chunk = bulk.add_values("pq").await;
    let (paused, resume) = bulk.storage.pause();
    let append = async {
        paused.await.unwrap();
        appender.log.commit(appender.add_values("p").await).await.unwrap();
        resume.send(()).unwrap();
    };
    assert_conflict(tokio::join!(bulk.log.commit(chunk), append).0, Conflict::DictionaryMoved);
    assert_eq!(bulk.values().await, "p");
}

#[tokio::test]
async fn two_writers_that_both_pass_the_token_check_apply_once() {
    let first = Writer::first().await;
    let second = first.another().await;
    let (token, digest, version) = ("once".into(), "same".into(), Version(2));
    let receipt = Arc::new(Receipt { token, digest, rows: 2, version, issued: 0, expires: 60 });
    let keep = vec![Edit::Table(TABLE, TableEdit::KeepReceipt(receipt))];
    let twin = [second.add_rows("ab").await, keep.clone()].concat();

    first.log.commit([first.add_rows("ab").await, keep].concat()).await.unwrap();
    assert_conflict(second.log.commit(twin).await, Conflict::TokenUsed("once".into()));
    assert_eq!(first.stored_rows().await, "ab");
}

#[tokio::test]
async fn rows_encoded_for_a_dropped_table_do_not_enter_its_namesake() {
    let loader = Writer::first().await;
    let rows = loader.add_rows("ab").await;
    let other = loader.another().await;
    other.log.commit(vec![Edit::DropTable(TABLE)]).await.unwrap();
    let same_id = other.log.commit(vec![create_table(TABLE)]).await;
    assert_conflict(same_id, Conflict::Malformed("table ID"));
    other.log.commit(vec![create_table(TableId(2))]).await.unwrap();

    assert_conflict(loader.log.commit(rows).await, Conflict::TableGone);
    assert_eq!(loader.log.head().table_named("t").unwrap().rows(), 0);
}

#[tokio::test]
async fn a_writer_that_sleeps_through_a_collection_cannot_commit_its_deleted_upload() {
    let sleeper = Writer::first().await;
    let rows = sleeper.add_rows("z").await;
    let other = sleeper.another().await;
    other.append("a").await;
    other.collect().await;

    assert_conflict(sleeper.log.commit(rows).await, Conflict::BelowFloor);
    assert_eq!(other.stored_rows().await, "a");
}

#[tokio::test]
async fn a_writer_that_creates_a_collected_version_again_is_not_acknowledged_or_read() {
    let sleeper = Writer::first().await;
    let (other, lagging_reader) = (sleeper.another().await, sleeper.another().await);
    let rows = sleeper.add_rows("z").await;
    let (paused, resume) = sleeper.storage.pause();
    let meanwhile = async {
        paused.await.unwrap();
        assert_eq!(other.append("a").await, Version(2));
        other.append("b").await;
        other.collect().await;
        resume.send(()).unwrap();
    };
    assert_unknown(tokio::join!(sleeper.log.commit(rows), meanwhile).0);

    // The false version 2 now lies right after the version that this reader has.
    assert!(matches!(lagging_reader.log.at(Version(2)).await, Err(CatalogError::Collected(_))));
    for process in [&lagging_reader, &sleeper] {
        let newest = process.log.newest().await.unwrap();
        assert_eq!(process.rows_at(&newest).await.unwrap(), "ab");
    }
    sleeper.append("c").await;
    assert_eq!(other.stored_rows().await, "abc");
}

#[tokio::test]
async fn a_commit_during_a_collection_keeps_its_objects() {
    let collector = Writer::first().await;
    let floor = collector.append("a").await;
    let writer = collector.another().await;
    let rows = writer.add_rows("b").await;
    collector.log.commit(vec![Edit::RaiseFloor(floor)]).await.unwrap();
    collector.log.collect_garbage().await.unwrap();

    writer.log.commit(rows).await.unwrap();
    assert_eq!(collector.stored_rows().await, "ab");
}

#[tokio::test]
async fn an_old_job_that_commits_just_before_the_floor_rises_keeps_its_objects() {
    let writer = Writer::first().await;
    let old_job = writer.add_rows("b").await;
    let floor = writer.append("a").await;
    writer.log.commit(old_job).await.unwrap();
    writer.log.commit(vec![Edit::RaiseFloor(floor)]).await.unwrap();
    writer.log.collect_garbage().await.unwrap();
    assert_eq!(writer.stored_rows().await, "ab");
}

#[tokio::test]
async fn a_compaction_is_refused_once_its_segments_have_been_replaced() {
    let first = Writer::first().await;
    first.append("a").await;
    first.append("b").await;
    let second = first.another().await;
    let late = second.compaction().await;
    first.log.commit(first.compaction().await).await.unwrap();

    assert_conflict(second.log.commit(late).await, Conflict::Replaced);
    assert_eq!(first.stored_rows().await, "ab");
}

#[tokio::test]
async fn a_create_whose_reply_is_lost_is_recognised_as_ones_own() {
    let writer = Writer::first().await;
    let rows = writer.add_rows("a").await;
    writer.storage.cue([Cue::LoseReply]);
    assert_eq!(writer.log.commit(rows).await.unwrap().version, Version(2));
    assert_eq!(writer.stored_rows().await, "a");
}

#[tokio::test]
async fn a_create_that_times_out_reads_back_absent_and_then_lands_has_its_objects() {
    let writer = Writer::first().await;
    let rows = writer.add_rows("a").await;
    writer.storage.cue([Cue::Delay, Cue::Delay, Cue::Delay]);
    assert_unknown(writer.log.commit(rows).await);
    assert_eq!(writer.stored_rows().await, "");

    writer.storage.land().await;
    writer.append("b").await;
    writer.collect().await;
    assert_eq!(writer.stored_rows().await, "ab");
}

#[tokio::test]
async fn writers_that_race_all_commit_once() {
    let first = Writer::first().await;
    let (second, third) = (first.another().await, first.another().await);
    let append = async |writer: &Writer, letter| {
        for _ in 0..30 {
            writer.append(letter).await;
            tokio::task::yield_now().await;
        }
    };
    tokio::join!(append(&first, "a"), append(&second, "b"), append(&third, "c"));
    let rows = first.stored_rows().await;
    assert_eq!(["a", "b", "c"].map(|letter| rows.matches(letter).count()), [30; 3]);
}
