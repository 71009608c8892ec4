//! Runs a plan over shards, one window of keys at a time.

use std::{cell::Cell, sync::Arc};

use arrow::{
    array::{ArrayRef, RecordBatch, RecordBatchOptions},
    datatypes::{DataType, Field, Schema, SchemaRef},
};

use crate::{
    Binder, Host, Plan, Progress, Result, TableReader,
    aggregate::Aggregator,
    context::{Context, Window},
    expr::ValueExpr,
    relation::Relation,
};

/// So few rows of a shard fit in the cache whatever their keys, and are one window.
const FEW_ROWS: u64 = 1 << 12;
/// Starting on a segment costs as much as a few hundred of its rows, so a window takes this many.
const ROWS_PER_VISIT: u64 = 1 << 9;
const WIDEST_WINDOW: u32 = 1 << 18;
/// Fixed, so that rows made per key come in the same order on any worker.
const PER_KEY_WINDOW: u32 = 1 << 15;

/// Takes the scan's results.
pub type Emit<'e> = &'e mut dyn FnMut(RecordBatch) -> Result<()>;

/// One thread's work on one plan.
pub struct Scanner<'a> {
    context: &'a Context<'a>,
    plan: &'a Plan,
    relation: Relation<'a>,
    output: Output<'a>,
    schema: SchemaRef,
}

enum Output<'a> {
    Rows(Vec<ValueExpr<'a>>),
    Partials(Aggregator<'a>),
}

/// Compiles `plan` and lends `work` the scanner.
pub fn with_scanner<T>(
    plan: &Plan,
    table: &dyn TableReader,
    binder: &dyn Binder,
    host: &dyn Host,
    work: impl FnOnce(&mut Scanner) -> Result<T>,
) -> Result<T> {
    let context =
        Context { table, binder, host, window: Cell::default(), progress: Cell::default() };
    let relation = Relation::new(&context, plan.select())?;
    let output = Output::new(plan, &relation)?;
    let types: Vec<DataType> = match &output {
        Output::Rows(columns) => columns.iter().map(|column| column.data_type().clone()).collect(),
        Output::Partials(aggregator) => aggregator.output_types(),
    };
    let field = |(index, data_type)| Field::new(format!("c{index}"), data_type, true);
    let schema =
        Arc::new(Schema::new(types.into_iter().enumerate().map(field).collect::<Vec<_>>()));
    work(&mut Scanner { context: &context, plan, relation, output, schema })
}

impl<'a> Output<'a> {
    fn new(plan: &Plan, relation: &Relation<'a>) -> Result<Self> {
        let compiler = &relation.compiler;
        match plan {
            Plan::Rows(projection) => {
                let columns =
                    projection.columns.iter().map(|c| compiler.values(&compiler.bind(c)?));
                columns.collect::<Result<_>>().map(Self::Rows)
            }
            Plan::Partials(plan) => Aggregator::new(compiler, plan, false).map(Self::Partials),
        }
    }
}

impl Scanner<'_> {
    /// Scans a shard that it has not scanned before. Rows are emitted as they are made, and
    /// partial results only when they outgrow the memory budget.
    pub fn scan(&mut self, shard: u32, emit: Emit) -> Result<()> {
        let table = self.context.table;
        let per_key = self.plan.select().source.is_per_key();
        // The NULL key's rows are spread over all shards. Where they belong together, shard 0 has them.
        if !per_key || shard == 0 {
            self.scan_window(Window { shard, start: 0, end: 1, spans_shards: per_key }, emit)?;
        }
        let end_of_keys = (table.last_code(table.key(), shard) + 1).next_multiple_of(64);
        let mut start = table.next_key(shard, 1);
        let segments = table.segments(shard);
        let rows: u64 = segments.iter().map(|it| u64::from(it.rows)).sum();
        let least = u64::from(end_of_keys) * ROWS_PER_VISIT * segments.len() as u64 / rows.max(1);
        let least = least.min(WIDEST_WINDOW.into()) as u32;
        while start < end_of_keys {
            let best = match &self.output {
                _ if per_key => PER_KEY_WINDOW,
                Output::Partials(aggregator) if rows > FEW_ROWS => {
                    aggregator.best_window().clamp(least, WIDEST_WINDOW)
                }
                _ => u32::MAX,
            };
            let size = 1_u32 << best.ilog2();
            let end = (start - start % size).saturating_add(size).min(end_of_keys);
            self.scan_window(Window { shard, start, end, spans_shards: false }, emit)?;
            start = table.next_key(shard, end);
        }
        Ok(())
    }

    fn scan_window(&mut self, window: Window, emit: Emit) -> Result<()> {
        self.context.window.set(window);
        let aggregator = match &mut self.output {
            Output::Partials(aggregator) => aggregator,
            Output::Rows(columns) => {
                return self.relation.produce(&mut |rows| {
                    rows.batches().try_for_each(|batch| {
                        let arrays = columns.iter_mut().map(|column| column.array(&batch));
                        emit(record_batch(
                            &self.schema,
                            arrays.collect::<Result<_>>()?,
                            batch.len(),
                        )?)
                    })
                });
            }
        };
        self.relation.produce(&mut |rows| aggregator.add(rows))?;
        aggregator.end_window()?;
        if !self.context.host.may_hold(aggregator.memory_bytes()) {
            self.finish(emit)?;
            self.output = Output::new(self.plan, &self.relation)?;
        }
        Ok(())
    }

    /// Emits the partial results of the shards scanned so far.
    pub fn finish(&mut self, emit: Emit) -> Result<()> {
        let Output::Partials(aggregator) = &mut self.output else { return Ok(()) };
        aggregator.take_arrays(|arrays, rows| emit(record_batch(&self.schema, arrays, rows)?))
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn progress(&self) -> Progress {
        self.context.progress.get()
    }
}

fn record_batch(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
}
