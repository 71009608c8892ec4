//! Picks the cheapest way to evaluate each expression over a source's columns.

use std::{rc::Rc, sync::Arc};

use arrow::{array::Int64Array, datatypes::DataType};
use headcount_segment::{ColumnId, Physical};

use super::{
    Domain, Filter, ForeignKey, Grid, IdExpr, Question, Tuples, ValueExpr, ids::How, memo::Memo,
    test::Test, tuples::combinations,
};
use crate::{
    Expr, Formula, Function, Result, ScanError, Shortcut, context::Context, frame::Vector,
    rows::Rows,
};

/// So many IDs are cheap to index directly, or to try one by one, however few the rows.
const FEW: usize = 1 << 12;
const MOST_PREFILLED: usize = 1 << 20;
const MOST_INDEXED: usize = 1 << 24;

/// How a source holds one of its columns.
#[derive(Clone)]
pub(crate) enum Input<'a> {
    Ids(Rc<Domain<'a>>),
    /// The integers of a stored column, whose range is known.
    Integers(ColumnId, DataType),
    Values(DataType),
    /// Not held at all: a dimension has it, as IDs of this domain.
    Foreign(Rc<Domain<'a>>, Question),
}

impl Input<'_> {
    pub fn data_type(&self) -> &DataType {
        match self {
            Self::Ids(domain) | Self::Foreign(domain, _) => &domain.data_type,
            Self::Integers(_, data_type) | Self::Values(data_type) => data_type,
        }
    }
}

/// A column of a frame to be: IDs where they come cheaply, else values.
pub(crate) enum VectorExpr<'a> {
    Ids(IdExpr<'a>),
    Values(ValueExpr<'a>),
}

impl<'a> VectorExpr<'a> {
    /// `from` is how the source holds its columns.
    pub fn input(&self, from: &[Input<'a>]) -> Input<'a> {
        match self {
            Self::Ids(ids) => Input::Ids(ids.domain.clone()),
            Self::Values(ValueExpr::Column(column, _)) => from[*column].clone(),
            Self::Values(values) => Input::Values(values.data_type().clone()),
        }
    }

    pub fn vector(&mut self, rows: &Rows) -> Result<Vector> {
        match self {
            Self::Ids(ids) => Ok(Vector::Ids(ids.ids(rows)?.into_buffer(rows.len()).to_vec())),
            Self::Values(values) => Ok(Vector::Array(values.array(rows)?)),
        }
    }
}

pub(crate) struct Compiler<'a> {
    pub context: &'a Context<'a>,
    pub inputs: Vec<Input<'a>>,
    /// What each column of a formula stands for.
    pub columns: Vec<Expr>,
}

impl<'a> Compiler<'a> {
    /// Formulas name the `inputs` themselves.
    pub fn new(context: &'a Context<'a>, inputs: Vec<Input<'a>>) -> Self {
        Self { context, columns: (0..inputs.len()).map(Expr::Column).collect(), inputs }
    }

    pub fn bind(&self, formula: &Formula) -> Result<Expr> {
        let types = self.columns.iter().map(|column| self.data_type(column));
        let types = types.collect::<Result<Vec<_>>>()?;
        self.context.binder.bind(formula, &types)?.over(&self.columns)
    }

    pub fn data_type(&self, expr: &Expr) -> Result<DataType> {
        match *expr {
            Expr::Call(ref function, _) => Ok(function.data_type().clone()),
            Expr::Column(column) | Expr::Floored { column, .. } => {
                Ok(self.input(column)?.data_type().clone())
            }
        }
    }

    /// The IDs mean the same in every shard.
    pub fn ids(&self, expr: &Expr) -> Result<IdExpr<'a>> {
        match self.cheap_ids(expr, self.widest())?.filter(|ids| !ids.domain.is_key()) {
            Some(ids) => Ok(ids),
            None => Ok(self.met(self.values(expr)?)),
        }
    }

    pub fn key_offset(&self) -> Result<IdExpr<'a>> {
        let Input::Ids(domain) = self.input(0)? else {
            return Err(ScanError::InvalidPlan("the key has no codes"));
        };
        Ok(IdExpr { domain: domain.clone(), how: How::KeyOffset(self.context) })
    }

    pub fn tuples(&self, columns: Vec<IdExpr<'a>>) -> Tuples<'a> {
        Tuples::new(columns, self.widest().min(MOST_INDEXED))
    }

    pub fn values(&self, expr: &Expr) -> Result<ValueExpr<'a>> {
        let (function, args) = match expr {
            Expr::Call(function, args) => (function, args),
            &Expr::Column(column) | &Expr::Floored { column, .. } => {
                return Ok(match self.input(column)? {
                    Input::Ids(domain) => ValueExpr::Decoded(IdExpr {
                        domain: domain.clone(),
                        how: How::Column(column),
                    }),
                    Input::Foreign(domain, question) => {
                        ValueExpr::Decoded(self.foreign(domain, question)?)
                    }
                    other => ValueExpr::Column(column, other.data_type().clone()),
                });
            }
        };
        // Arithmetic on plain numbers is quicker than looking its results up.
        let plain = |arg: &Expr| matches!(arg, &Expr::Column(c) if !matches!(self.inputs.get(c), Some(Input::Ids(_) | Input::Foreign(..))));
        if !args.iter().all(plain)
            && let Some(memo) = self.cheap_ids(expr, self.widest().min(MOST_PREFILLED))?
        {
            return Ok(ValueExpr::Decoded(memo));
        }
        let args = args.iter().map(|arg| self.values(arg)).collect::<Result<_>>()?;
        Ok(ValueExpr::Call(function.clone(), args))
    }

    pub fn vector(&self, expr: &Expr) -> Result<VectorExpr<'a>> {
        let cheap = self.cheap_ids(expr, self.widest().min(MOST_PREFILLED))?;
        if let Some(ids) = cheap.filter(|ids| !ids.domain.is_key()) {
            return Ok(VectorExpr::Ids(ids));
        }
        let values = self.values(expr)?;
        // These types have few values, so whatever is computed from them can be remembered.
        Ok(if matches!(values.data_type(), DataType::Date32 | DataType::Boolean) {
            VectorExpr::Ids(self.met(values))
        } else {
            VectorExpr::Values(values)
        })
    }

    pub fn filter(&self, conditions: &[Formula]) -> Result<Filter<'a>> {
        let tests = conditions.iter().map(|condition| self.test(&self.bind(condition)?));
        Ok(Filter { tests: tests.collect::<Result<_>>()? })
    }

    fn test(&self, expr: &Expr) -> Result<Test<'a>> {
        if let Expr::Call(function, args) = expr
            && let (Some(shortcut), &[Expr::Column(column)]) = (function.shortcut(), &args[..])
        {
            match (shortcut, self.input(column)?) {
                (Shortcut::Between(low, high), Input::Integers(..)) => {
                    return Ok(Test::Between(column, low, high));
                }
                (Shortcut::NotNull, Input::Integers(..)) => {
                    return Ok(Test::Between(column, i64::MIN, i64::MAX));
                }
                (Shortcut::NotNull, Input::Ids(domain)) => {
                    let ids = IdExpr { domain: domain.clone(), how: How::Column(column) };
                    return Ok(Test::Ids(ids, 1, u32::MAX));
                }
                (Shortcut::NotNull, Input::Foreign(domain, question)) => {
                    return Ok(Test::Ids(self.foreign(domain, question)?, 1, u32::MAX));
                }
                _ => {}
            }
        }
        if self.data_type(expr)? != DataType::Boolean {
            return Ok(Test::Values(self.values(expr)?));
        }
        if let Some(test) = self.tried_on_every_value(expr)? {
            return Ok(test);
        }
        Ok(match self.cheap_ids(expr, self.widest())? {
            Some(ids @ IdExpr { how: How::Memo(_), .. }) => {
                let yes = ids.domain.meet(&Physical::Ints(Int64Array::from(vec![1])))[0];
                Test::Ids(ids, yes, yes)
            }
            _ => Test::Values(self.values(expr)?),
        })
    }

    /// `None` unless `condition` has one argument, whose values are known and few enough.
    fn tried_on_every_value(&self, condition: &Expr) -> Result<Option<Test<'a>>> {
        let Expr::Call(function, args) = condition else { return Ok(None) };
        let ([arg], true) = (&args[..], function.is_repeatable()) else { return Ok(None) };
        let most = if function.shortcut().is_some() { usize::MAX } else { MOST_PREFILLED };
        let fits = |arg: &IdExpr| {
            arg.has_fixed_domain() && !arg.domain.is_key() && arg.bound() <= self.widest().min(most)
        };
        let arg = self.cheap_ids(arg, self.widest())?.filter(fits);
        // A value that fails may be in no row that the query keeps. If it is, it fails again.
        Ok(arg.and_then(|arg| Test::among(arg, &**function).ok()))
    }

    /// IDs that need no lookup for each row. A function may have `widest` tuples of arguments.
    pub fn cheap_ids(&self, expr: &Expr, widest: usize) -> Result<Option<IdExpr<'a>>> {
        let (column, step) = match *expr {
            Expr::Call(ref function, ref args) => return self.memo(function, args, widest),
            Expr::Column(column) => (column, 1),
            Expr::Floored { column, step } => (column, step),
        };
        Ok(match self.input(column)? {
            Input::Ids(domain) => Some(IdExpr { domain: domain.clone(), how: How::Column(column) }),
            Input::Integers(id, data_type) => {
                Grid::covering(self.range(*id), step).map(|grid| IdExpr {
                    domain: Rc::new(Domain::cells(self.context, data_type, grid)),
                    how: How::Cells(column, grid),
                })
            }
            Input::Foreign(domain, question) => Some(self.foreign(domain, question)?),
            Input::Values(_) => None,
        })
    }

    fn memo(
        &self,
        function: &Arc<dyn Function>,
        args: &[Expr],
        widest: usize,
    ) -> Result<Option<IdExpr<'a>>> {
        let args = args.iter().map(|arg| self.cheap_ids(arg, widest));
        let Some(args) = args.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
        let tuples = combinations(&args);
        if tuples > widest || !function.is_repeatable() {
            return Ok(None);
        }
        let domain = Rc::new(Domain::met(self.context, function.data_type()));
        let mut memo = Memo::new(function.clone(), self.tuples(args));
        if tuples <= MOST_PREFILLED {
            memo.prefill(&domain);
        }
        Ok(Some(IdExpr { domain, how: How::Memo(Box::new(memo)) }))
    }

    pub fn foreign(&self, domain: &Rc<Domain<'a>>, question: &Question) -> Result<IdExpr<'a>> {
        let foreign = ForeignKey::new(self, question.clone())?;
        Ok(IdExpr { domain: domain.clone(), how: How::Foreign(Box::new(foreign)) })
    }

    fn met(&self, values: ValueExpr<'a>) -> IdExpr<'a> {
        let domain = Rc::new(Domain::met(self.context, values.data_type()));
        IdExpr { domain, how: How::Met(Box::new(values)) }
    }

    /// More IDs than this are not worth a table of their own.
    pub fn widest(&self) -> usize {
        let host = self.context.host;
        (host.expected_rows() / 2).min(host.budget() / 16).max(FEW)
    }

    fn range(&self, column: ColumnId) -> (i64, i64) {
        let table = self.context.table;
        let segments = (0..table.shard_count()).flat_map(|shard| table.segments(shard));
        let ranges = segments.filter_map(|segment| segment.column(column)?.range);
        ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
    }

    fn input(&self, column: usize) -> Result<&Input<'a>> {
        self.inputs.get(column).ok_or(ScanError::InvalidPlan("a column is out of range"))
    }
}
