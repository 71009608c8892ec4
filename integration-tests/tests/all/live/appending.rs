//! The `Append` call.

use std::collections::BTreeSet;

use arrow::array::Float64Array;
use headcount_proto::{
    ipc,
    v1::{
        AppendRequest, AppendResponse, AppendRows, AppendStart, Row, Value, append_request::Part,
        headcount_client::HeadcountClient, value::Kind,
    },
};
use tonic::{Code, Status};

use super::*;

/// Rows of an ID and an amount.
fn values(sequence: u64, rows: &[(Kind, &str)]) -> AppendRows {
    let row = |(id, cents): &(Kind, &str)| Row {
        values: [id.clone(), Kind::Text((*cents).into())].map(|it| Value { kind: Some(it) }).into(),
    };
    AppendRows { sequence, values: rows.iter().map(row).collect(), ..Default::default() }
}

fn one(sequence: u64) -> AppendRows {
    values(sequence, &[(Kind::Unsigned(sequence), "1")])
}

/// The acknowledgements of one call, and the error that ended it.
async fn call(cluster: &Cluster, rows: Vec<AppendRows>) -> (Vec<AppendResponse>, Option<Status>) {
    let columns = vec!["ID".into(), "cents".into()];
    let start = AppendStart { table: "t".into(), producer: Some("till-1".into()), columns };
    let parts = [Part::Start(start)].into_iter().chain(rows.into_iter().map(Part::Rows));
    let requests = tokio_stream::iter(parts.map(|part| AppendRequest { part: Some(part) }));
    let mut api = HeadcountClient::connect(cluster.server.url()).await.unwrap();
    let mut replies = api.append(requests).await.unwrap().into_inner();
    let mut acknowledged = Vec::new();
    loop {
        match replies.message().await {
            Ok(Some(reply)) => acknowledged.push(reply),
            end => return (acknowledged, end.err()),
        }
    }
}

#[tokio::test]
async fn a_resend_applies_once_even_after_a_kill_and_a_gap_is_refused() {
    let mut cluster = cluster_with_table(2);
    let (replies, error) = call(&cluster, (1..=3).map(one).collect()).await;
    assert!(error.is_none() && replies.len() == 3);
    cluster.restart();
    let (replies, error) = call(&cluster, [2, 3, 4, 4, 6, 5].map(one).into()).await;
    let repeats: Vec<_> = replies.iter().map(|reply| (reply.sequence, reply.repeated)).collect();
    assert_eq!(repeats, [(2, true), (3, true), (4, false), (4, true)]);
    let error = error.unwrap();
    assert_eq!(error.code(), Code::FailedPrecondition);
    assert_eq!(error.message(), "message 5 has sequence number 6, but the next is 5");
    assert_eq!(cluster.sql("SELECT id FROM t ORDER BY 1"), "1\n2\n3\n4");
}

#[tokio::test]
async fn a_bad_row_is_named_and_only_the_messages_before_it_stay() {
    let cluster = cluster_with_table(1);
    let id = |text: &str| Kind::Text(text.into());
    let good =
        values(1, &[(id("007"), "1"), (Kind::Unsigned(u64::MAX), "2"), (Kind::Real(7.0), "3")]);
    let bad = values(2, &[(id("a"), "1"), (id("b"), "2"), (id("c"), "2.5"), (id("d"), "x")]);
    let (replies, error) = call(&cluster, vec![good, bad, one(2)]).await;
    let error = error.unwrap();
    assert_eq!((replies.len(), error.code()), (1, Code::InvalidArgument));
    assert!(error.message().starts_with("message 2, row 3: column cents takes BIGINT"), "{error}");

    let arrow = |name, column: ArrayRef| {
        let id: ArrayRef = Arc::new(StringArray::from(vec!["a"; column.len()]));
        let batch = RecordBatch::try_from_iter([("id", id), (name, column)]).unwrap();
        let arrow = ipc::encode(&batch.schema(), std::slice::from_ref(&batch)).unwrap();
        AppendRows { sequence: 2, arrow, values: Vec::new() }
    };
    let fractions = || Arc::new(Float64Array::from(vec![1.0, 1.5]));
    let garbage = AppendRows { arrow: vec![7; 64].into(), ..Default::default() };
    let short = AppendRows { values: vec![Row::default()], ..Default::default() };
    for (message, complaint) in [
        (arrow("cents", fractions()), "message 1, row 2: column cents takes BIGINT: 1.5 would"),
        (arrow("price", fractions()), "message 1: t has no column price"),
        (garbage, "message 1: it is not an Arrow IPC stream"),
        (short, "message 1: row 1 has 0 values, for 2 columns"),
    ] {
        let error = call(&cluster, vec![message]).await.1.unwrap();
        assert!(error.message().starts_with(complaint), "{error}");
    }
    let expected = format!("007,1\n{},2\n7,3", u64::MAX);
    assert_eq!(cluster.sql("SELECT id, cents FROM t ORDER BY 2"), expected);
}

#[tokio::test]
async fn many_small_messages_from_several_producers_commit_in_groups() {
    let cluster = cluster_with_table(2);
    let client = cluster.client();
    let producer = |name: &'static str| {
        let visit = move |n: i64| batch(&[(format!("u{}", n % 150), name.into(), n)]);
        client.append("t", tokio_stream::iter((0..300).map(visit))).collect::<Result<Vec<_>, _>>()
    };
    let (left, right) = tokio::try_join!(producer("NO"), producer("SE")).unwrap();
    let commits: BTreeSet<_> = left.iter().chain(&right).map(|reply| reply.version).collect();
    assert_eq!(left.len() + right.len(), 600);
    assert!(commits.len() < 300, "it took {} commits", commits.len());
    let counts = cluster.sql("SELECT count(*), count(DISTINCT id), sum(cents) FROM t");
    assert_eq!(counts, format!("600,150,{}", 299 * 300));
}
