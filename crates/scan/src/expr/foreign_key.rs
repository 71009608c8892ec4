//! Finds the left side's values among a dimension's, once for each code rather than each row.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use headcount_segment::Physical;

use super::{Compiler, Domain, IdExpr, ValueExpr, ids::How};
use crate::{
    Dimension, Expr, IdMap, Result,
    buffer::{BATCH, Buffer},
    context::Context,
    rows::{IdRange, Rows},
};

/// Stands for a value that the dimension lacks.
pub(crate) const ABSENT: u32 = 1 << 31;

/// What is wanted of a dimension, for each row that names one of its values.
#[derive(Clone)]
pub(crate) struct Question {
    pub foreign: Expr,
    pub dimension: Arc<Dimension>,
    pub null_matches_null: bool,
    pub wanted: Wanted,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    /// The value's number in the dimension. NULL is 0 if it matches NULL, and else `ABSENT + 1`.
    Number,
    /// 1 if the value has a row, and else 0.
    Presence,
    /// The ID in this column of the value's only row, or 0 if it has none.
    Column(usize),
}

pub(crate) struct ForeignKey<'a> {
    context: &'a Context<'a>,
    question: Question,
    source: Source<'a>,
}

enum Source<'a> {
    Tabulated(Tabulated<'a>),
    RowByRow(ValueExpr<'a>),
}

/// IDs that are few enough to look them all up.
struct Tabulated<'a> {
    ids: IdExpr<'a>,
    /// In a snowflake, the questions that lead from `ids` to the foreign key, each with the domain of
    /// its answers. They make one table together.
    path: Vec<(Question, Rc<Domain<'a>>)>,
    /// The answers for the shard last scanned.
    last: RefCell<Option<(u32, Arc<IdMap>)>>,
}

impl<'a> Tabulated<'a> {
    fn of(ids: IdExpr<'a>) -> Self {
        let IdExpr { domain, how } = ids;
        let how = match how {
            How::Foreign(inner) if matches!(inner.source, Source::Tabulated(_)) => {
                let Source::Tabulated(mut this) = inner.source else { unreachable!() };
                this.path.push((inner.question, domain));
                return this;
            }
            other => other,
        };
        Self { ids: IdExpr { domain, how }, path: Vec::new(), last: RefCell::default() }
    }
}

impl<'a> ForeignKey<'a> {
    pub fn new(left: &Compiler<'a>, question: Question) -> Result<Self> {
        let (context, widest) = (left.context, left.widest());
        let is_few = |ids: &IdExpr| match ids.domain.is_key() {
            true => ids.bound() * context.table.shard_count() as usize <= widest,
            false => ids.bound() <= widest,
        };
        let source = match left.cheap_ids(&question.foreign, widest)? {
            Some(ids) if ids.has_fixed_domain() && is_few(&ids) => {
                Source::Tabulated(Tabulated::of(ids))
            }
            _ => Source::RowByRow(left.values(&question.foreign)?),
        };
        Ok(Self { context, question, source })
    }

    pub fn dimension(&self) -> &Dimension {
        &self.question.dimension
    }

    /// Whether it calls no function as it goes, and so can't fail.
    pub fn is_infallible(&self) -> bool {
        !matches!(self.source, Source::RowByRow(ValueExpr::Call(..) | ValueExpr::Decoded(_)))
    }

    /// What is known of the answers without reading the rows.
    pub fn range(&self, rows: &Rows) -> Option<IdRange> {
        let Source::Tabulated(Tabulated { ids, .. }) = &self.source else { return None };
        // The NULL key's rows may be of other shards, whose codes the answers are not for.
        if self.context.window.get().spans_shards {
            return None;
        }
        let greatest = match self.question.wanted {
            Wanted::Number => return None,
            Wanted::Presence => 1,
            Wanted::Column(column) => self.dimension().columns[column].1.len() as u32,
        };
        let nulls = ids.range(rows)?.nulls || self.answers().ok()??.has_gaps();
        Some(IdRange { nulls, others: (greatest > 0).then_some((1, greatest)) })
    }

    pub fn answer(&mut self, rows: &Rows) -> Result<Buffer> {
        let answers = self.answers()?;
        match &mut self.source {
            Source::Tabulated(Tabulated { ids, .. }) => {
                let mut ids = ids.ids(rows)?.into_buffer(rows.len());
                answers.inspect(|answers| answers.apply(&mut ids));
                Ok(ids)
            }
            Source::RowByRow(values) => {
                let numbers = self.question.numbers(&values.physical(rows)?);
                Ok(self.question.read(numbers)?.into())
            }
        }
    }

    /// The answer for every ID, if they are tabulated.
    fn answers(&self) -> Result<Option<Arc<IdMap>>> {
        let Source::Tabulated(Tabulated { ids, path, last }) = &self.source else {
            return Ok(None);
        };
        let shard = if ids.domain.is_key() { ids.domain.shard() } else { 0 };
        let mut last = last.borrow_mut();
        if last.as_ref().is_none_or(|(made_for, _)| *made_for != shard) {
            *last = Some((shard, self.tabulate(&ids.domain, path, &self.question)?));
        }
        Ok(last.as_ref().map(|(_, answers)| answers.clone()))
    }

    /// The answer to `question` for every ID of `domain`, by way of `path`.
    fn tabulate(
        &self,
        domain: &Domain,
        path: &[(Question, Rc<Domain>)],
        question: &Question,
    ) -> Result<Arc<IdMap>> {
        let make = || {
            let mut all: Vec<u32> = (0..domain.bound() as u32).collect();
            if let Some(((before, between), path)) = path.split_last() {
                self.tabulate(domain, path, before)?.apply(&mut all);
                self.tabulate(between, &[], question)?.apply(&mut all);
            } else if question.wanted != Wanted::Number {
                let numbers = Question { wanted: Wanted::Number, ..question.clone() };
                self.tabulate(domain, &[], &numbers)?.apply(&mut all);
                all = question.read(all)?;
            } else {
                for part in all.chunks_mut(4 * BATCH) {
                    self.context.host.pause()?;
                    part.copy_from_slice(&question.numbers(&domain.physical(part)?));
                }
            }
            Ok(IdMap::new(all))
        };
        let Some(identity) = domain.identity() else { return make().map(Arc::new) };
        let questions = path.iter().map(|(before, _)| before).chain([question]);
        let recipe = [identity.len() as u64].into_iter().chain(identity);
        let recipe: Vec<_> = recipe.chain(questions.flat_map(Question::identity)).collect();
        self.context.host.id_map(&recipe, &make)
    }
}

impl Question {
    fn identity(&self) -> [u64; 3] {
        let wanted = match self.wanted {
            Wanted::Number => 0,
            Wanted::Presence => 1,
            Wanted::Column(column) => 1 + column as u64,
        };
        [self.dimension.serial, self.null_matches_null.into(), wanted]
    }

    fn numbers(&self, values: &Physical) -> Vec<u32> {
        let null = if self.null_matches_null { 0 } else { ABSENT + 1 };
        let mut numbers = self.dimension.columns[0].1.find_all(values.iter());
        for (row, number) in numbers.iter_mut().enumerate().filter(|(_, number)| **number == 0) {
            *number = if values.get(row).is_some() { ABSENT } else { null };
        }
        numbers
    }

    /// Replaces each number by what is wanted of it.
    fn read(&self, mut numbers: Vec<u32>) -> Result<Vec<u32>> {
        let rows = &self.dimension.rows;
        match self.wanted {
            Wanted::Number => {}
            Wanted::Presence => numbers.iter_mut().for_each(|it| *it = rows.has(*it).into()),
            Wanted::Column(column) => {
                let ids = rows.frame.ids(column)?;
                numbers.iter_mut().for_each(|it| *it = rows.only_row(*it).map_or(0, |at| ids[at]));
            }
        }
        Ok(numbers)
    }
}
