//! Distinct keys, and those of them that other rows have or lack. A window's are one bitset.

use super::{Producer, Relation, Sink};
use crate::{
    JoinKind, Result, Select, Source,
    context::Context,
    expr::{Filter, Input},
    frame::{Frame, Vector},
    rows::Ids,
    simd,
    stored::Segment,
};

pub(super) struct KeySource<'a> {
    context: &'a Context<'a>,
    keys: Keys<'a>,
}

enum Keys<'a> {
    Of(Box<Relation<'a>>),
    /// The left keys that are among the right ones, or for an anti join those that are not.
    Joined {
        sides: Box<[Keys<'a>; 2]>,
        is_anti: bool,
        null_matches_null: bool,
    },
}

impl<'a> KeySource<'a> {
    /// `None` unless `source` gives nothing but keys, each of them once.
    pub fn new(
        context: &'a Context<'a>,
        source: &Source,
    ) -> Result<Option<(Self, Vec<Input<'a>>)>> {
        Ok(Keys::distinct(context, source)?.map(|keys| {
            let inputs = vec![keys.input()];
            (Self { context, keys }, inputs)
        }))
    }
}

impl Producer for KeySource<'_> {
    fn produce(&mut self, filter: &mut Filter, sink: Sink) -> Result<()> {
        let (words, mut keys) = (self.keys.words(self.context)?, Vec::new());
        simd::places_of_ones(&words, self.context.window.get().base(), &mut keys);
        filter.run(&Frame { columns: vec![Vector::Ids(keys)] }.rows(), |rows, _| sink(rows))
    }
}

impl<'a> Keys<'a> {
    fn distinct(context: &'a Context<'a>, source: &Source) -> Result<Option<Self>> {
        match source {
            Source::PerKey(plan) if plan.groups.is_empty() && plan.measures.is_empty() => {
                Self::among(context, &plan.select).map(Some)
            }
            Source::Join(join)
                if matches!(join.kind, JoinKind::Semi | JoinKind::Anti)
                    && join.lookup.is_none()
                    && join.on.is_empty()
                    && join.left.columns.is_empty()
                    && join.left.select.filter.is_empty() =>
            {
                let Some(left) = Self::distinct(context, &join.left.select.source)? else {
                    return Ok(None);
                };
                Ok(Some(Self::Joined {
                    sides: Box::new([left, Self::among(context, &join.right.select)?]),
                    is_anti: join.kind == JoinKind::Anti,
                    null_matches_null: join.null_matches_null,
                }))
            }
            _ => Ok(None),
        }
    }

    /// The keys of any rows.
    fn among(context: &'a Context<'a>, select: &Select) -> Result<Self> {
        if select.filter.is_empty()
            && let Some(keys) = Self::distinct(context, &select.source)?
        {
            return Ok(keys);
        }
        Ok(Self::Of(Box::new(Relation::new(context, select)?)))
    }

    fn input(&self) -> Input<'a> {
        match self {
            Self::Of(relation) => relation.compiler.inputs[0].clone(),
            Self::Joined { sides, .. } => sides[0].input(),
        }
    }

    /// A bit for each key of the window, from its base on.
    fn words(&mut self, context: &Context) -> Result<Vec<u64>> {
        let window = context.window.get();
        let relation = match self {
            Self::Of(relation) => relation,
            Self::Joined { sides, is_anti, null_matches_null } => {
                let (mut left, mut right) = (sides[0].words(context)?, sides[1].words(context)?);
                if window.is_null_key() && !*null_matches_null {
                    right.fill(0);
                }
                let flip = if *is_anti { u64::MAX } else { 0 };
                left.iter_mut().zip(right).for_each(|(left, right)| *left &= right ^ flip);
                return Ok(left);
            }
        };
        let mut words = vec![0; window.width().div_ceil(64)];
        relation.produce(&mut |rows| {
            let whole = rows.whole_segment().filter(|_| !window.is_null_key());
            if let Some(keys) = whole.map_or(Ok(None), Segment::key_set)? {
                window.add_keys(keys, &mut words);
                return Ok(());
            }
            rows.batches().try_for_each(|batch| {
                let mut keys = batch.keys()?;
                simd::combine(&mut keys, &Ids::Constant(0), 0, window.base().wrapping_neg());
                simd::set_close_bits(&mut words, &keys);
                Ok(())
            })
        })?;
        Ok(words)
    }
}
