//! Rows that an operator has made within one window.

use arrow::{
    array::{Array, ArrayRef, UInt32Array},
    compute::{concat, take},
};

use crate::{
    Result, ScanError,
    rows::{Origin, Rows},
    simd,
};

#[derive(Clone)]
pub(crate) enum Vector {
    Ids(Vec<u32>),
    Array(ArrayRef),
}

impl Vector {
    pub fn at(&self, places: &[u32]) -> Result<Self> {
        Ok(match self {
            Self::Ids(ids) => Self::Ids(simd::gather(ids, places)),
            Self::Array(array) => {
                Self::Array(take(array, &UInt32Array::from(places.to_vec()), None)?)
            }
        })
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Ids(ids) => ids.len() * 4,
            Self::Array(array) => array.to_data().get_slice_memory_size().unwrap_or_default(),
        }
    }
}

/// Column 0 holds the key's codes.
#[derive(Clone)]
pub(crate) struct Frame {
    pub columns: Vec<Vector>,
}

impl Frame {
    pub fn keys(&self) -> &[u32] {
        self.ids(0).unwrap_or_default()
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows::new(Origin::Frame(self), 0..self.keys().len())
    }

    pub fn ids(&self, column: usize) -> Result<&[u32]> {
        match self.columns.get(column) {
            Some(Vector::Ids(ids)) => Ok(ids),
            _ => Err(ScanError::InvalidPlan("a column does not hold IDs")),
        }
    }

    pub fn array(&self, column: usize) -> Result<&dyn Array> {
        match self.columns.get(column) {
            Some(Vector::Array(array)) => Ok(array),
            _ => Err(ScanError::InvalidPlan("a column does not hold values")),
        }
    }

    pub fn at(&self, places: &[u32]) -> Result<Self> {
        Ok(Self {
            columns: self.columns.iter().map(|column| column.at(places)).collect::<Result<_>>()?,
        })
    }

    /// Joins one or more frames of the same columns.
    pub fn concat(frames: &[Self]) -> Result<Self> {
        let column = |(index, first): (usize, &Vector)| match first {
            Vector::Ids(_) => {
                let parts = frames.iter().map(|frame| frame.ids(index));
                Ok(Vector::Ids(parts.collect::<Result<Vec<_>>>()?.concat()))
            }
            Vector::Array(_) => {
                let parts = frames.iter().map(|frame| frame.array(index));
                Ok(Vector::Array(concat(&parts.collect::<Result<Vec<_>>>()?)?))
            }
        };
        Ok(Self {
            columns: frames[0].columns.iter().enumerate().map(column).collect::<Result<_>>()?,
        })
    }
}
