//! `EXPLAIN` says how each count runs, and `EXPLAIN ANALYZE` what that cost.

use std::{sync::Arc, time::Instant};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::{
    common::human_readable_size, error::Result, execution::SendableRecordBatchStream,
    logical_expr::LogicalPlan, physical_plan::memory::MemoryStream, sql::sqlparser::ast::Statement,
};
use futures::TryStreamExt;

use super::{
    Query,
    scatter::{Report, Scan},
};

/// The smallest ID that another engine could shuffle.
const ID_BYTES: u64 = 4;

#[derive(Clone, Copy)]
pub(super) struct Explain {
    analyze: bool,
    verbose: bool,
}

/// The statement to plan, and whether to explain it.
pub(super) fn unwrap(statement: Statement) -> (Statement, Option<Explain>) {
    match statement {
        Statement::Explain { statement, analyze, verbose, .. } => {
            (*statement, Some(Explain { analyze, verbose }))
        }
        other => (other, None),
    }
}

impl Explain {
    pub async fn run(
        self,
        query: &Query<'_>,
        plan: &LogicalPlan,
    ) -> Result<SendableRecordBatchStream> {
        let began = Instant::now();
        let mut rows = 0;
        if self.analyze {
            let count = |rows, batch: RecordBatch| async move { Ok(rows + batch.num_rows()) };
            rows = query.execute(plan).await?.try_fold(0, count).await?;
        }
        let mut lines = Vec::new();
        for (scan, number) in query.scans.iter().zip(1..) {
            let (name, shards, all) =
                (&scan.table.name, scan.request.shards.len(), scan.table.shard_count());
            lines.push(format!("Scan {number}: {name}, {shards} of {all} shards"));
            let costs = if self.analyze { costs(scan) } else { Vec::new() };
            lines.extend(scan.description.iter().chain(&costs).map(|line| format!("  {line}")));
        }
        lines.extend(query.notes.iter().flatten().cloned());
        if self.verbose || query.scans.is_empty() {
            lines.push("On the coordinator:".into());
            lines.extend(plan.display_indent().to_string().lines().map(|line| format!("  {line}")));
        }
        if self.analyze {
            lines.push(format!("Result: {rows} rows in {:.1?}", began.elapsed()));
        }
        let batch =
            RecordBatch::try_from_iter([("plan", Arc::new(StringArray::from(lines)) as ArrayRef)])?;
        Ok(Box::pin(MemoryStream::try_new(vec![batch.clone()], batch.schema(), None)?))
    }
}

fn costs(scan: &Scan) -> Vec<String> {
    let reports = scan.reports.lock();
    let size = |bytes: u64| human_readable_size(bytes as usize);
    let line = |Report { worker, covered, time, bytes }: &Report| {
        let (rows, read, skipped) =
            (covered.rows_read, covered.segments_read, covered.segments_skipped);
        let sent = size(*bytes);
        format!(
            "{worker}: {time:.1?}, {rows} rows read in {read} segments, {skipped} segments skipped, {sent} sent"
        )
    };
    let mut lines: Vec<_> = reports.iter().map(line).collect();
    lines.sort();
    let sent: u64 = reports.iter().map(|report| report.bytes).sum();
    let kept: u64 = reports.iter().map(|report| report.covered.rows_kept).sum();
    let mut total = format!("Sent {sent} bytes ({})", size(sent));
    if scan.distinct_measures > 0 {
        let shuffled = size(kept * ID_BYTES * scan.distinct_measures as u64);
        total += &format!("; shuffling {ID_BYTES}-byte IDs would have sent {shuffled}");
    }
    lines.push(total);
    lines
}
