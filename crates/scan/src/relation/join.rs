//! Joins that make new rows. The right side is held, and the left side's rows stream past it.
//!
//! On the key, it is the right side's rows in the window. On anything else, it is all of them.

use std::{rc::Rc, sync::Arc};

use arrow::array::new_null_array;

use super::{Held, Producer, Relation, Sink, projector::Projector};
use crate::{
    Dimension, Join, JoinKind, Lookup, Result, ScanError,
    buffer::Buffer,
    context::Context,
    expr::{ABSENT, Compiler, Domain, Filter, ForeignKey, Input, Question, Wanted},
    frame::{Frame, Vector},
    simd,
};

pub(super) struct JoinSource<'a> {
    left: Projector<'a>,
    right: Right<'a>,
    matcher: Matcher<'a>,
}

enum Right<'a> {
    SameKey { rows: Projector<'a>, null_matches_null: bool },
    Dimension(ForeignKey<'a>),
}

/// Makes the join's rows from a frame of the left side.
struct Matcher<'a> {
    context: &'a Context<'a>,
    kind: JoinKind,
    /// The right side's columns, but for the first.
    right_inputs: Vec<Input<'a>>,
    on: Filter<'a>,
}

impl<'a> JoinSource<'a> {
    pub fn new(
        left: Relation<'a>,
        join: &Join,
        lookup: Option<(&Lookup, Arc<Dimension>)>,
    ) -> Result<(Self, Vec<Input<'a>>)> {
        let (context, &Join { kind, null_matches_null, .. }) = (left.compiler.context, join);
        let left = Projector::over(left, &join.left.columns, false)?;
        let (right, right_inputs) = match lookup {
            None => {
                let rows = Projector::new(context, &join.right, false)?;
                let inputs = rows.inputs().split_off(1);
                (Right::SameKey { rows, null_matches_null }, inputs)
            }
            Some((lookup, dimension)) => {
                let domains =
                    dimension.columns.iter().skip(1).map(|(data_type, values)| {
                        Domain::listed(context, data_type, values.clone())
                    });
                let inputs = domains.map(|domain| Input::Ids(Rc::new(domain))).collect();
                let left = Compiler::new(context, left.inputs());
                let foreign = left.bind(&lookup.foreign)?;
                let question =
                    Question { foreign, dimension, null_matches_null, wanted: Wanted::Number };
                let foreign = ForeignKey::new(&left, question)?;
                (Right::Dimension(foreign), inputs)
            }
        };
        let both = Compiler::new(context, [left.inputs(), right_inputs.clone()].concat());
        let matcher = Matcher { context, kind, right_inputs, on: both.filter(&join.on)? };
        let inputs = if kind.has_right_columns() { both.inputs } else { left.inputs() };
        Ok((Self { left, right, matcher }, inputs))
    }
}

impl Producer for JoinSource<'_> {
    fn produce(&mut self, filter: &mut Filter, sink: Sink) -> Result<()> {
        let Self { left, right, matcher } = self;
        let mut emit = |frame: &Frame| filter.run(&frame.rows(), |rows, _| sink(rows));
        match right {
            Right::SameKey { rows, null_matches_null } => {
                let held = matcher.hold_window(rows, *null_matches_null)?;
                left.frames(|left| {
                    let keys = Buffer::of(left.keys().iter().copied());
                    matcher.join(left, &keys, &held, &mut emit)
                })
            }
            Right::Dimension(foreign) => left.frames(|left| {
                let numbers = foreign.answer(&left.rows())?;
                matcher.join(left, &numbers, &foreign.dimension().rows, &mut emit)
            }),
        }
    }
}

impl Matcher<'_> {
    fn needs_pairs(&self) -> bool {
        self.kind.has_right_columns() || !self.on.is_empty()
    }

    fn hold_window(&self, rows: &mut Projector, null_matches_null: bool) -> Result<Held> {
        let window = self.context.window.get();
        let (mut frames, mut bytes) = (vec![nulls(&rows.inputs(), 0)], 0);
        if null_matches_null || !window.is_null_key() {
            rows.frames(|frame| {
                bytes += frame.columns.iter().map(Vector::memory_bytes).sum::<usize>();
                frames.push(frame);
                let fits = bytes * 3 <= self.context.host.budget();
                fits.then_some(()).ok_or(ScanError::OverBudget("one side of a join"))
            })?;
        }
        let hold = if self.needs_pairs() { Held::new } else { Held::with_one_row_each };
        Ok(hold(Frame::concat(&frames)?, window.base(), window.width()))
    }

    /// `numbers` has what each row of `left` is looked up by.
    fn join(
        &mut self,
        mut left: Frame,
        numbers: &[u32],
        right: &Held,
        emit: &mut dyn FnMut(&Frame) -> Result<()>,
    ) -> Result<()> {
        let needs_pairs = self.needs_pairs();
        let mut matched: Vec<bool> = match self.kind {
            // A NULL on either side may be a match, unless there is nothing at all to match.
            JoinKind::NotIn if right.frame.keys().is_empty() || right.has(0) => {
                vec![right.has(0); numbers.len()]
            }
            JoinKind::NotIn => numbers.iter().map(|&number| number != ABSENT).collect(),
            _ if needs_pairs => vec![false; numbers.len()],
            _ => numbers.iter().map(|&number| right.has(number)).collect(),
        };
        if needs_pairs {
            right.pairs(numbers, |lefts, rights| {
                self.context.host.pause()?;
                let width = left.columns.len();
                let all_once = lefts.len() == numbers.len() && right.is_unique();
                let mut picked = if all_once { None } else { Some(left.at(lefts)?) };
                let pairs = picked.as_mut().unwrap_or(&mut left);
                for column in &right.frame.columns[1..] {
                    pairs.columns.push(column.at(rights)?);
                }
                let kept = self.on.places(&pairs.rows())?;
                if self.kind != JoinKind::Inner {
                    kept.iter().for_each(|&pair| matched[lefts[pair as usize] as usize] = true);
                }
                match self.kind.has_right_columns() {
                    true if kept.len() == lefts.len() => emit(pairs)?,
                    true => emit(&pairs.at(&kept)?)?,
                    false => {}
                }
                pairs.columns.truncate(width);
                Ok(())
            })?;
        }
        if self.kind == JoinKind::Inner {
            return Ok(());
        }
        let mut rest = left.at(&simd::places_of(&matched, self.kind == JoinKind::Semi))?;
        if self.kind == JoinKind::Left {
            rest.columns.extend(nulls(&self.right_inputs, rest.keys().len()).columns);
        }
        emit(&rest)
    }
}

fn nulls(inputs: &[Input], rows: usize) -> Frame {
    let column = |input: &Input| match input {
        Input::Ids(_) => Vector::Ids(vec![0; rows]),
        other => Vector::Array(new_null_array(other.data_type(), rows)),
    };
    Frame { columns: inputs.iter().map(column).collect() }
}
