//! An exact set of values, held as dictionary codes where it can be.

use arrow::{array::Array, datatypes::DataType};
use headcount_segment::{ColumnId, Physical, Value, ValueSet};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::{CodeList, SketchError};

const TAG: u8 = b'S';

/// The dictionary whose codes a set holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DictionaryName {
    pub table: u64,
    pub column: ColumnId,
}

#[derive(Clone, Debug)]
pub enum Members {
    /// Each is a code, with the key's shard in its high half.
    Codes(DictionaryName, RoaringTreemap),
    /// Physical integers that lie close together, each through [`integer_to_bit`].
    Integers(RoaringTreemap),
    /// Any other physical values.
    Listed(ValueSet),
}

#[derive(Clone, Debug)]
pub struct ExactSet {
    /// `Null` only for an empty set of no particular type.
    pub element: DataType,
    pub members: Members,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SetOperation {
    And,
    Or,
    Xor,
    AndNot,
}

#[derive(Serialize, Deserialize)]
enum Form {
    Codes(DictionaryName),
    Integers,
    ListedIntegers,
    ListedBytes,
}

/// Keeps the order, so that neighbours share a container on both sides of zero.
pub fn integer_to_bit(integer: i64) -> u64 {
    (integer ^ i64::MIN) as u64
}

fn bit_to_integer(bit: u64) -> i64 {
    bit as i64 ^ i64::MIN
}

impl Default for ExactSet {
    fn default() -> Self {
        Self { element: DataType::Null, members: Members::Integers(RoaringTreemap::new()) }
    }
}

impl ExactSet {
    /// The set of an array's values, less NULL.
    pub fn of_array(array: &dyn Array) -> Result<Self, SketchError> {
        Ok(Self::of_physical(array.data_type(), &Physical::of(array)?))
    }

    pub fn of_physical(element: &DataType, values: &Physical) -> Self {
        let members = match values {
            Physical::Ints(ints) if lie_close(ints.iter().flatten()) => {
                let mut bits: Vec<u64> = ints.iter().flatten().map(integer_to_bit).collect();
                bits.sort_unstable();
                Members::Integers(bits.into_iter().collect())
            }
            _ => Members::Listed(listed(values.holds_integers(), values.iter().flatten())),
        };
        // The header has no room for a nested type, whose values are only ever counted.
        let element = if element.is_nested() { DataType::Binary } else { element.clone() };
        Self { element, members }
    }

    pub fn len(&self) -> u64 {
        match &self.members {
            Members::Codes(_, bits) | Members::Integers(bits) => bits.len(),
            Members::Listed(values) => values.len() as u64,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn dictionary(&self) -> Option<DictionaryName> {
        match self.members {
            Members::Codes(name, _) => Some(name),
            _ => None,
        }
    }

    /// The members, unless they are codes.
    pub fn values(&self) -> Option<Box<dyn Iterator<Item = Value<'_>> + '_>> {
        match &self.members {
            Members::Codes(..) => None,
            Members::Integers(bits) => {
                Some(Box::new(bits.iter().map(bit_to_integer).map(Value::Int)))
            }
            Members::Listed(values) => Some(Box::new(values.values().iter())),
        }
    }

    /// Whether `value` is a member, unless the members are codes.
    pub fn contains(&self, value: Value) -> Option<bool> {
        match &self.members {
            Members::Codes(..) => None,
            Members::Integers(bits) => {
                Some(value.integer().is_some_and(|int| bits.contains(integer_to_bit(int))))
            }
            Members::Listed(values) => Some(values.find(value).is_some()),
        }
    }

    /// Combines `other` into this set. Unless one is empty, both must have the same type, and
    /// the same dictionary or none.
    pub fn apply(&mut self, operation: SetOperation, other: &Self) -> Result<(), SketchError> {
        use SetOperation::*;
        if self.is_empty() || other.is_empty() {
            let takes_other =
                if self.is_empty() { matches!(operation, Or | Xor) } else { operation == And };
            if takes_other && !other.is_empty() {
                self.clone_from(other);
            } else if takes_other {
                self.members = Self::default().members;
            }
            return Ok(());
        }
        if self.element != other.element {
            return Err(SketchError::DifferentTypes(self.element.clone(), other.element.clone()));
        }
        if self.dictionary() != other.dictionary() {
            return Err(SketchError::DifferentDictionaries);
        }
        match (&mut self.members, &other.members) {
            (Members::Codes(_, ours), Members::Codes(_, theirs))
            | (Members::Integers(ours), Members::Integers(theirs)) => match operation {
                And => *ours &= theirs,
                Or => *ours |= theirs,
                Xor => *ours ^= theirs,
                AndNot => *ours -= theirs,
            },
            (Members::Listed(ours), _) if operation == Or => {
                ours.reserve(other.len() as usize);
                ours.insert_all(other.values().into_iter().flatten().map(Some));
            }
            _ => {
                let in_other = |&value: &Value| other.contains(value) == Some(true);
                let ours = self.values().into_iter().flatten();
                let ours =
                    ours.filter(|value| operation == Or || in_other(value) == (operation == And));
                let theirs = other.values().filter(|_| matches!(operation, Or | Xor));
                let theirs = theirs.into_iter().flatten();
                let theirs = theirs.filter(|&value| self.contains(value) == Some(false));
                let values = listed(Physical::is_integer(&self.element), ours.chain(theirs));
                self.members = Members::Listed(values);
            }
        }
        Ok(())
    }

    /// Appends the set's bytes to `out`.
    pub fn write(&self, out: &mut impl std::io::Write) -> std::io::Result<()> {
        let form = match &self.members {
            Members::Codes(name, _) => Form::Codes(*name),
            Members::Integers(_) => Form::Integers,
            Members::Listed(values) if values.values().holds_integers() => Form::ListedIntegers,
            Members::Listed(_) => Form::ListedBytes,
        };
        postcard::to_io(&(TAG, &self.element, form), &mut *out).map_err(std::io::Error::other)?;
        match &self.members {
            Members::Codes(_, bits) | Members::Integers(bits) => bits.serialize_into(out),
            Members::Listed(values) => values.values().iter().try_for_each(|value| match value {
                Value::Int(int) => out.write_all(&int.to_le_bytes()),
                Value::Bytes(bytes) => {
                    out.write_all(&(bytes.len() as u32).to_le_bytes())?;
                    out.write_all(bytes)
                }
            }),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes).expect("a vector takes every write");
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SketchError> {
        let listed = || CodeList::parse(bytes).map(|list| list.to_set());
        Self::parse(bytes).or_else(listed).ok_or(SketchError::NotASet)
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.strip_prefix(&[TAG])?;
        let ((element, form), mut body) =
            postcard::take_from_bytes::<(DataType, Form)>(bytes).ok()?;
        let integers = Physical::is_integer(&element);
        let members = match form {
            Form::Codes(name) => Members::Codes(name, RoaringTreemap::deserialize_from(body).ok()?),
            Form::Integers => {
                let bits = RoaringTreemap::deserialize_from(body).ok();
                Members::Integers(bits.filter(|bits| integers || bits.is_empty())?)
            }
            Form::ListedIntegers if integers => {
                let ints = body.as_chunks().0.iter().copied().map(i64::from_le_bytes);
                Members::Listed(listed(true, ints.map(Value::Int)))
            }
            Form::ListedBytes if !integers => {
                let mut values = ValueSet::new(false);
                while let Some((len, rest)) = body.split_first_chunk() {
                    let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
                    values.insert(Value::Bytes(value));
                    body = rest;
                }
                Members::Listed(values)
            }
            Form::ListedIntegers | Form::ListedBytes => return None,
        };
        Some(Self { element, members })
    }

    /// Roughly what the set holds in memory.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.members {
                Members::Codes(_, bits) | Members::Integers(bits) => bits.serialized_size(),
                Members::Listed(values) => values.memory_bytes(),
            }
    }
}

/// A treemap spends a whole bitmap on each integer that has no neighbour within 2^32.
fn lie_close(ints: impl Iterator<Item = i64>) -> bool {
    let (least, greatest) = ints.fold((i64::MAX, i64::MIN), |(a, b), n| (a.min(n), b.max(n)));
    least > greatest || least.abs_diff(greatest) < 1 << 34
}

fn listed<'a>(integers: bool, values: impl Iterator<Item = Value<'a>>) -> ValueSet {
    let mut set = ValueSet::new(integers);
    set.reserve(values.size_hint().1.unwrap_or(0));
    set.insert_all(values.map(Some));
    set
}
