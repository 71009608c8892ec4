//! A join on the key. The right side's rows in the window are held, and the left's stream past.

use arrow::array::new_null_array;

use super::{Producer, Sink, projector::Projector};
use crate::{
    Join, JoinKind, Result, ScanError,
    context::{Context, Window},
    expr::{Compiler, Filter, Input},
    frame::{Frame, Vector},
    simd,
};

/// The most pairs of rows that are made at once.
const PAIRS: usize = 2048;

pub(super) struct JoinSource<'a> {
    context: &'a Context<'a>,
    left: Projector<'a>,
    right: Projector<'a>,
    kind: JoinKind,
    null_matches_null: bool,
    on: Filter<'a>,
}

impl<'a> JoinSource<'a> {
    pub fn new(context: &'a Context<'a>, join: &Join) -> Result<(Self, Vec<Input<'a>>)> {
        let left = Projector::new(context, &join.left, false)?;
        let right = Projector::new(context, &join.right, false)?;
        let both = Compiler { context, inputs: [&left.inputs(), &right.inputs()[1..]].concat() };
        let on = both.filter(&join.on)?;
        let inputs = if has_right_columns(join.kind) { both.inputs } else { left.inputs() };
        let Join { kind, null_matches_null, .. } = *join;
        Ok((Self { context, left, right, kind, null_matches_null, on }, inputs))
    }

    fn hold_right(&mut self) -> Result<Held> {
        let (host, window) = (self.context.host, self.context.window.get());
        let (mut frames, mut bytes) = (vec![nulls(&self.right.inputs(), 0)], 0);
        if self.null_matches_null || !window.is_null_key() {
            self.right.frames(|frame| {
                bytes += frame.columns.iter().map(Vector::memory_bytes).sum::<usize>();
                frames.push(frame);
                let fits = bytes * 3 <= host.budget();
                fits.then_some(()).ok_or(ScanError::OverBudget("one side of a join"))
            })?;
        }
        Ok(Held::new(Frame::concat(&frames)?, window))
    }
}

impl Producer for JoinSource<'_> {
    fn produce(&mut self, filter: &mut Filter, sink: Sink) -> Result<()> {
        let right = self.hold_right()?;
        let Self { context, left, kind, on, .. } = self;
        let right_inputs = self.right.inputs();
        let mut emit = |frame: &Frame| filter.run(&frame.rows(), |rows, _| sink(rows));
        left.frames(|left| {
            let needs_pairs = has_right_columns(*kind) || !on.is_empty();
            let has_any = |&key: &u32| !needs_pairs && !right.matches(key).is_empty();
            let mut matched: Vec<bool> = left.keys().iter().map(has_any).collect();
            if needs_pairs {
                right.pairs(left.keys(), |lefts, rights| {
                    context.host.pause()?;
                    let mut pairs = left.at(lefts)?;
                    for column in &right.frame.columns[1..] {
                        pairs.columns.push(column.at(rights)?);
                    }
                    let kept = on.places(&pairs.rows())?;
                    kept.iter().for_each(|&pair| matched[lefts[pair as usize] as usize] = true);
                    match kind {
                        JoinKind::Semi | JoinKind::Anti => Ok(()),
                        _ if kept.len() == lefts.len() => emit(&pairs),
                        _ => emit(&pairs.at(&kept)?),
                    }
                })?;
            }
            if *kind == JoinKind::Inner {
                return Ok(());
            }
            let mut rest = left.at(&simd::places_of(&matched, *kind == JoinKind::Semi))?;
            if *kind == JoinKind::Left {
                rest.columns.extend(nulls(&right_inputs[1..], rest.keys().len()).columns);
            }
            emit(&rest)
        })
    }
}

/// The right side's rows, and where each key's are.
struct Held {
    frame: Frame,
    base: u32,
    /// The rows in order of key.
    order: Vec<u32>,
    starts: Vec<u32>,
}

impl Held {
    fn new(frame: Frame, window: Window) -> Self {
        let base = window.base();
        let (order, starts) = simd::order_by(frame.keys(), base, window.width());
        Self { frame, base, order, starts }
    }

    #[inline(always)]
    fn matches(&self, key: u32) -> &[u32] {
        let offset = (key - self.base) as usize;
        &self.order[self.starts[offset] as usize..self.starts[offset + 1] as usize]
    }

    /// Calls `each` with the left and right rows of a bounded number of pairs at a time.
    fn pairs(
        &self,
        keys: &[u32],
        mut each: impl FnMut(&[u32], &[u32]) -> Result<()>,
    ) -> Result<()> {
        let (mut lefts, mut rights) = (Vec::with_capacity(PAIRS), Vec::with_capacity(PAIRS));
        for (left, &key) in keys.iter().enumerate() {
            for &right in self.matches(key) {
                lefts.push(left as u32);
                rights.push(right);
                if lefts.len() == PAIRS {
                    each(&lefts, &rights)?;
                    lefts.clear();
                    rights.clear();
                }
            }
        }
        if lefts.is_empty() { Ok(()) } else { each(&lefts, &rights) }
    }
}

fn has_right_columns(kind: JoinKind) -> bool {
    matches!(kind, JoinKind::Inner | JoinKind::Left)
}

fn nulls(inputs: &[Input], rows: usize) -> Frame {
    let column = |input: &Input| match input {
        Input::Ids(_) => Vector::Ids(vec![0; rows]),
        other => Vector::Array(new_null_array(other.data_type(), rows)),
    };
    Frame { columns: inputs.iter().map(column).collect() }
}
