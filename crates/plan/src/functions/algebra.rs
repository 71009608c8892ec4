//! Combining sets, whichever dictionaries they come from.

use std::{borrow::Cow, fmt, sync::Arc};

use arrow::datatypes::DataType;
use datafusion::{
    common::exec_datafusion_err,
    error::{DataFusionError, Result},
};
use headcount_segment::{Physical, cast};
use headcount_sketch::{DictionaryName, ExactSet, Members, SetOperation, SketchError};
use roaring::RoaringTreemap;

pub trait Dictionaries: Send + Sync {
    /// The values of `codes`, each of which has the key's shard in its high half.
    fn decode(&self, dictionary: DictionaryName, codes: &RoaringTreemap) -> Result<Physical>;
}

/// Without dictionaries, it refuses whatever needs a code's value.
#[derive(Clone, Default)]
pub struct Algebra(pub Option<Arc<dyn Dictionaries>>);

impl fmt::Debug for Algebra {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Algebra")
    }
}

pub(super) fn sketch_error(error: SketchError) -> DataFusionError {
    exec_datafusion_err!("{error}")
}

impl Algebra {
    /// The set's real members.
    pub(super) fn members(&self, set: &ExactSet) -> Result<Physical> {
        match (&set.members, &self.0) {
            (Members::Codes(name, codes), Some(dictionaries)) => dictionaries.decode(*name, codes),
            (Members::Codes(..), None) => Err(sketch_error(SketchError::DifferentDictionaries)),
            _ => {
                let values = set.values().into_iter().flatten().map(Some);
                Ok(Physical::collect(Physical::is_integer(&set.element), values))
            }
        }
    }

    /// The same set with no codes, and with members of type `element`.
    pub(super) fn translate<'s>(
        &self,
        set: &'s ExactSet,
        element: &DataType,
    ) -> Result<Cow<'s, ExactSet>> {
        if set.is_empty() {
            return Ok(Cow::Owned(ExactSet::default()));
        }
        if set.dictionary().is_none() && set.element == *element {
            return Ok(Cow::Borrowed(set));
        }
        let members = cast(&self.members(set)?.to_array(&set.element)?, element)?;
        ExactSet::of_array(&members).map(Cow::Owned).map_err(sketch_error)
    }

    pub(super) fn apply(
        &self,
        set: &mut ExactSet,
        operation: SetOperation,
        other: &ExactSet,
    ) -> Result<()> {
        let alike = set.dictionary() == other.dictionary() && set.element == other.element;
        if alike || set.is_empty() || other.is_empty() {
            return set.apply(operation, other).map_err(sketch_error);
        }
        let element = set.element.clone();
        if let Cow::Owned(translated) = self.translate(set, &element)? {
            *set = translated;
        }
        set.apply(operation, &*self.translate(other, &element)?).map_err(sketch_error)
    }
}
