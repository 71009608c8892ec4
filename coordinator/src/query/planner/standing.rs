//! An aggregate that is read from a standing grouping, in place of a scan.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::{
    common::{
        DFSchema,
        tree_node::{Transformed, TransformedResult, TreeNode},
    },
    error::{DataFusionError, Result},
    logical_expr::{Expr, ExprSchemable, LogicalPlan},
};
use headcount_catalog::Table;
use headcount_plan::{Fragment, column, column_index, functions::TUPLE, partial_type, schema_of};
use headcount_scan::{self as scan, Aggregation, MeasureKind, Plan, Select, Source};
use headcount_segment::ColumnId;
use itertools::Itertools;
use parking_lot::Mutex;

use super::{
    Planner,
    measures::Measures,
    relation::{Relation, formulas},
    renamed, source,
};
use crate::query::{
    Query,
    standing::{Grouping, Measure, Reading, Rollup, Sets, Shape, Sources, Standing},
    views::with_time_ranges,
};

impl Relation {
    /// The table's column behind each of its inputs, if each of its rows comes from one of the
    /// table's and from nothing else.
    fn reads_one_table(&self) -> Option<Vec<ColumnId>> {
        let Source::Table(columns) = &self.source else { return None };
        let columns = [&[self.table.key], &columns[..]].concat();
        self.whole.then_some(columns)
    }
}

impl Planner<'_, '_> {
    /// What stands in for `plan`, an aggregate of `relation`, if a standing grouping can answer it.
    pub(super) fn standing(
        &mut self,
        relation: &Relation,
        groups: &[Expr],
        measures: &Measures,
        plan: &LogicalPlan,
    ) -> Result<Option<LogicalPlan>> {
        if matches!(self.query.sources, Sources::Scans) {
            return Ok(None);
        }
        let Some(wanted) = self.grouping(relation, groups, measures)? else {
            self.note(|| "No view is used for an aggregate of a join or a subquery".into());
            return Ok(None);
        };
        let counted =
            measures.all().iter().map(|it| it.counted || it.kind == MeasureKind::DistinctCount);
        let sets = counted.map(|it| if it { Sets::Counted } else { Sets::Whole }).collect_vec();
        let merged_types = measures.types().zip(&sets).map(|(data_type, sets)| match sets {
            Sets::Counted => DataType::Int64,
            _ => data_type,
        });
        let schema = Arc::new(schema_of(relation.types(groups)?.into_iter().chain(merged_types)));

        let table = &relation.table;
        let Some(reading) = self.reading(wanted, &sets, table, schema)? else { return Ok(None) };
        let merged = source("merged", reading)?;
        let results = measures.results(|measure| column(groups.len() + measure), false);
        let columns = (0..groups.len()).map(column).chain(results);
        renamed(merged.build()?, columns, plan.schema()).map(Some)
    }

    fn reading(
        &mut self,
        wanted: Grouping,
        sets: &[Sets],
        table: &Arc<Table>,
        schema: SchemaRef,
    ) -> Result<Option<Reading>> {
        let Query { engine, session, snapshot, sources, notes, .. } = &mut *self.query;
        let reading = |standing, rollup, at| Reading {
            standing,
            at,
            rollup: Arc::new(rollup),
            session: session.clone(),
            schema,
            prepared: Arc::default(),
        };
        match sources {
            Sources::Scans => Ok(None),
            Sources::Own(own) => {
                let rollup = Rollup::whole(wanted.groups.len(), sets);
                let kept = if own.is_view { with_time_ranges(wanted, table) } else { wanted };
                let shape = shape(kept, table)?;
                let same = |it: &&Arc<Standing>| it.shape.fragment == shape.fragment;
                let known = own.made.iter().chain(&own.earlier).find(same).cloned();
                let (services, context) = (engine.services.clone(), session.context.clone());
                let standing = known.unwrap_or_else(|| Standing::new(shape, services, context));
                if !own.made.iter().any(|made| Arc::ptr_eq(made, &standing)) {
                    own.made.push(standing.clone());
                }
                Ok(Some(reading(standing, rollup, own.at.clone())))
            }
            Sources::Views(choice) => {
                let Some((offer, rollup)) = choice.cheapest(&wanted, sets, table, notes) else {
                    return Ok(None);
                };
                let at = Arc::new(Mutex::new(snapshot.clone()));
                let reading = reading(offer.standing.clone(), rollup, at);
                choice.taken.push((offer, reading.clone()));
                Ok(Some(reading))
            }
        }
    }

    /// `None` unless its result over some rows and over the rest can be merged.
    fn grouping(
        &self,
        relation: &Relation,
        groups: &[Expr],
        measures: &Measures,
    ) -> Result<Option<Grouping>> {
        let Some(ids) = relation.reads_one_table() else { return Ok(None) };
        let by_id = |exprs: &[Expr]| renumbered(exprs, |input| ids[input].0 as usize);
        let measures = measures.all().iter().map(|measure| {
            let (kind, args) = match (measure.kind, by_id(&measure.args)?) {
                // A key can come back, so counts of keys do not add up over time.
                (MeasureKind::DistinctCount, args) if args.len() > 1 => {
                    (MeasureKind::Set, vec![self.functions.call(TUPLE, args)])
                }
                (MeasureKind::DistinctCount, args) => (MeasureKind::Set, args),
                other => other,
            };
            Ok(Measure { kind, args, filter: by_id(&measure.filter)? })
        });
        let grouping = Grouping {
            table: relation.table.id,
            timezone: self.query.timezone.clone(),
            filter: by_id(&relation.filter)?,
            groups: by_id(groups)?,
            measures: measures.collect::<Result<_>>()?,
        };
        let by_chance = grouping.exprs().any(Expr::is_volatile);
        Ok((!by_chance).then_some(grouping))
    }
}

impl Grouping {
    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let measures = self.measures.iter().flat_map(|it| it.args.iter().chain(&it.filter));
        self.filter.iter().chain(&self.groups).chain(measures)
    }

    /// The columns that it reads, in order of ID.
    pub fn columns(&self) -> Vec<ColumnId> {
        let columns = self.exprs().flat_map(Expr::column_refs).cloned().map(Expr::Column);
        let ids = columns.filter_map(|column| column_index(&column));
        ids.map(|id| ColumnId(id as u32)).sorted().dedup().collect()
    }
}

fn renumbered(exprs: &[Expr], number: impl Fn(usize) -> usize) -> Result<Vec<Expr>> {
    let renumber = |expr: Expr| match column_index(&expr) {
        Some(index) => Ok(Transformed::yes(column(number(index)))),
        None => Ok(Transformed::no(expr)),
    };
    exprs.iter().map(|expr| expr.clone().transform_up(renumber).data()).collect()
}

/// The same grouping has the same fragment, whatever the query that it came from.
fn shape(grouping: Grouping, table: &Arc<Table>) -> Result<Shape> {
    let others = grouping.columns().into_iter().filter(|id| *id != table.key).collect_vec();
    let ids = [&[table.key], &others[..]].concat();
    let inputs = ids.iter().filter_map(|id| Some(table.column(*id)?.data_type.clone()));
    let inputs = DFSchema::try_from(schema_of(inputs))?;
    let place = |id| ids.iter().position(|other| other.0 as usize == id).unwrap_or_default();
    let bound = |exprs: &[Expr]| formulas(&renumbered(exprs, place)?);
    let types = |exprs: &[Expr]| {
        renumbered(exprs, place)?.iter().map(|it| it.get_type(&inputs)).collect::<Result<Vec<_>>>()
    };

    let (mut measures, mut outputs) = (Vec::new(), types(&grouping.groups)?);
    for Measure { kind, args, filter } in &grouping.measures {
        measures.push(scan::Measure { kind: *kind, args: bound(args)?, filter: bound(filter)? });
        outputs.push(partial_type(*kind, types(args)?.first().unwrap_or(&DataType::Null)));
    }
    let select = Select { source: Source::Table(others), filter: bound(&grouping.filter)? };
    let plan = Plan::Partials(Aggregation { select, groups: bound(&grouping.groups)?, measures });
    let fragment = Fragment { table: table.id.0, timezone: grouping.timezone.clone(), plan };
    let fragment = fragment.to_bytes().map_err(|it| DataFusionError::External(Box::new(it)))?;
    Ok(Shape { grouping, fragment, schema: Arc::new(schema_of(outputs)) })
}
