//! `system.jobs`, `system.queries` and `CANCEL`, and calculated columns beside other writes.

use headcount_integration_tests::{Fleet, Layout, OpenLoad, Wired, block_on, wait_until};
use tonic::Code;

use super::{
    COUNTS, PART_ROWS, half_done_load,
    interleavings::{split_brain, wait_for_counts},
    into_t, load, lone, numbered,
};

fn two_coordinators() -> Fleet {
    Fleet::start(Layout { coordinators: 2, workers: 1, etcd_members: 1, ..Layout::default() })
}

fn wait_for_a_row(node: &Wired, sql: &str) -> String {
    wait_until("the row is listed", || !node.sql(sql).is_empty());
    node.sql(sql)
}

#[test]
fn a_load_is_listed_and_cancelled_through_any_coordinator() {
    let fleet = two_coordinators();
    let (leader, other) = (fleet.leader(), 1 - fleet.leader());
    let (leader, other) = (&fleet.coordinators[leader], &fleet.coordinators[other]);
    load(leader, 0..10);
    let open = OpenLoad::start(&leader.url(), into_t(None), &numbered(10..20));
    let running = "SELECT id FROM system.jobs WHERE kind = 'load' AND progress = '10 rows' \
        AND table_name = 't' AND state = 'running'";
    let id = wait_for_a_row(other, running);
    other.sql(&format!("CANCEL JOB {id}"));
    let state = format!("SELECT state FROM system.jobs WHERE id = {id} AND state <> 'running'");
    assert_eq!(wait_for_a_row(other, &state), "cancelled");
    assert_eq!(open.finish("").unwrap_err().code(), Some(Code::Cancelled));
    assert_eq!(other.sql(COUNTS), "10,10,10");
    assert_eq!(other.try_sql(&format!("CANCEL {id}")).unwrap_err().code(), Some(Code::NotFound));
    assert!(other.try_sql("CANCEL everything").unwrap_err().to_string().contains("CANCEL JOB"));
}

#[test]
fn cancelling_a_query_that_nobody_reads_lets_an_erasure_finish() {
    let fleet = two_coordinators();
    let [one, other] = &fleet.coordinators[..] else { unreachable!() };
    load(one, 0..10);
    one.try_sql("SELECT nosuch FROM t WHERE id = 'id5'").unwrap_err();
    let failed = "SELECT error FROM system.queries WHERE state = 'failed'";
    assert!(one.sql(failed).contains("nosuch"));

    block_on(async {
        let endless = "SELECT * FROM range(1000000000000) -- endless";
        let mut unread = one.client().query(endless).await.unwrap();
        let running = "SELECT id FROM system.queries WHERE state = 'running' AND sql LIKE '%less'";
        other.sql(&format!("CANCEL QUERY '{}'", one.sql(running)));
        other.sql("ERASE FROM t WHERE id = 'id5'");
        assert_eq!(unread.collect_batches().await.unwrap_err().code(), Some(Code::Cancelled));
    });
    for node in [one, other] {
        let quoting = "SELECT count(*) FROM system.queries WHERE sql LIKE '%id' || '5%'";
        assert_eq!(node.sql(quoting), "0");
    }
}

#[test]
fn a_bulk_load_that_lacks_a_calculated_column_has_it_filled_in() {
    let fleet = lone(2);
    let server = &fleet.coordinators[0];
    server.sql("CREATE TABLE t (id TEXT, tag TEXT, n BIGINT) WITH (key = 'id', shards = 8)");
    server.sql("ALTER TABLE t ADD COLUMN label GENERATED ALWAYS AS (tag || '/' || (n % 3))");
    load(server, 0..40_000);
    let wrong = "count(*) FILTER (WHERE label IS DISTINCT FROM (tag || '/' || (n % 3)))";
    assert_eq!(server.sql(&format!("SELECT count(DISTINCT label), {wrong} FROM t")), "3000,0");
}

#[test]
fn a_rival_leaders_load_cannot_leave_a_new_calculated_column_empty() {
    let fleet = split_brain();
    let [one, other] = &fleet.coordinators[..] else { unreachable!() };
    load(one, 0..10);
    wait_for_counts(&fleet, "10,10,10");
    let stale = half_done_load(one, None, 0..PART_ROWS);
    other.sql("ALTER TABLE t ADD COLUMN twice GENERATED ALWAYS AS (n * 2)");
    assert_eq!(stale.finish("").unwrap_err().code(), Some(Code::Aborted));
    assert_eq!(one.sql("SELECT count(*), sum(twice) FROM t"), "10,90");
}
