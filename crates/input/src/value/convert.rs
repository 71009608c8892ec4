//! From a column of fields to an Arrow array.

use std::{borrow::Cow, sync::Arc};

use arrow::{
    array::{
        ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, NullBufferBuilder, PrimitiveArray,
        StringBuilder,
    },
    datatypes::{
        DataType, Date32Type, Decimal128Type, DecimalType, Float32Type, Float64Type, Int64Type,
        Time64NanosecondType, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
        UInt64Type,
    },
};
use chrono::NaiveDate;

use super::{Basis, Cell, Form, Reading, Role, USUAL_NULLS, clock::Clock, number};

/// The positions of the cells that did not fit. They are NULL in the array.
type Misfits = Vec<usize>;

impl Reading {
    pub fn convert<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = Cell<'a>>,
    ) -> (ArrayRef, Misfits) {
        let mut misfits = Vec::new();
        let column = Column { reading: self, cells, misfits: &mut misfits };
        let array = match self.data_type {
            DataType::Int64 => column.of::<Int64Type>(|cell| self.integer(cell)?.try_into().ok()),
            DataType::UInt64 => column.of::<UInt64Type>(|cell| self.integer(cell)?.try_into().ok()),
            DataType::Float64 => column.of::<Float64Type>(|cell| self.real(cell)),
            DataType::Float32 => column.of::<Float32Type>(|cell| narrowed(self.real(cell)?)),
            DataType::Decimal128(digits, scale) => column.of::<Decimal128Type>(|cell| {
                self.number(cell, |number| number.scaled(scale.into()))
                    .filter(|&value| Decimal128Type::is_valid_decimal_precision(value, digits))
            }),
            DataType::Date32 => column.of::<Date32Type>(|cell| self.date(cell)),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                column.of::<TimestampNanosecondType>(|cell| {
                    self.moment(cell)?.instant::<1_000_000_000>(self.spelling.zone)
                })
            }
            DataType::Timestamp(..) => {
                column.of::<TimestampMicrosecondType>(|cell| self.micros(cell))
            }
            DataType::Time64(_) => column.of::<Time64NanosecondType>(|cell| {
                let clock = Clock::parse(cell.text).filter(|clock| clock.offset.is_none())?;
                Some(i64::from(clock.seconds) * 1_000_000_000 + i64::from(clock.nanos))
            }),
            DataType::Boolean => {
                Arc::new(column.values(|cell| self.boolean(cell)).collect::<BooleanArray>())
            }
            DataType::Binary => Arc::new(BinaryArray::from(column.text().finish())),
            _ => Arc::new(column.text().finish()),
        };
        (array, misfits)
    }

    /// `cell` as the column spelled it when it was widened from `former`.
    fn as_formerly<'a>(&self, cell: Cell<'a>, former: &DataType) -> Cow<'a, str> {
        let trimmed = Cell { text: cell.text.trim_ascii(), ..cell };
        let respelled = match former {
            DataType::Int64 | DataType::UInt64 => {
                self.integer(trimmed).map(|value| value.to_string())
            }
            DataType::Float64 | DataType::Float32 => {
                self.real(trimmed).map(|value| value.to_string())
            }
            DataType::Decimal128(digits, scale) => self
                .number(trimmed, |number| number.scaled((*scale).into()))
                .map(|value| Decimal128Type::format_decimal(value, *digits, *scale)),
            DataType::Boolean => self.boolean(trimmed).map(|value| value.to_string()),
            DataType::Date32 => {
                self.date(trimmed).and_then(NaiveDate::from_epoch_days).map(|date| date.to_string())
            }
            _ => None,
        };
        respelled.map_or(cell.text.into(), Cow::from)
    }
}

/// A float, unless it would lose digits of an integer or overflow.
fn narrowed(value: f64) -> Option<f32> {
    let narrow = value as f32;
    let exact_enough = value.fract() != 0.0 || value.abs() > 1e19 || f64::from(narrow) == value;
    (exact_enough && narrow.is_finite() == value.is_finite()).then_some(narrow)
}

struct Column<'a, I> {
    reading: &'a Reading,
    cells: I,
    misfits: &'a mut Misfits,
}

impl<'c, I: ExactSizeIterator<Item = Cell<'c>>> Column<'_, I> {
    fn values<T>(self, read: impl Fn(Cell<'c>) -> Option<T>) -> impl Iterator<Item = Option<T>> {
        self.cells.enumerate().map(move |(row, cell)| {
            let cell = Cell { text: cell.text.trim_ascii(), ..cell };
            if cell.text.is_empty() || self.reading.spelling.nulls.contain(cell, true) {
                return None;
            }
            let value = read(cell);
            if value.is_none() {
                self.misfits.push(row);
            }
            value
        })
    }

    fn of<T: ArrowPrimitiveType>(self, read: impl Fn(Cell<'c>) -> Option<T::Native>) -> ArrayRef {
        let data_type = self.reading.data_type.clone();
        let mut nulls = NullBufferBuilder::new(self.cells.len());
        let values: Vec<T::Native> = (self.values(read))
            .map(|value| {
                nulls.append(value.is_some());
                value.unwrap_or_default()
            })
            .collect();
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(data_type))
    }

    fn text(self) -> StringBuilder {
        let Reading { basis, role, always_quoted, spelling, .. } = self.reading;
        let mut texts = StringBuilder::with_capacity(self.cells.len(), self.cells.len() * 32);
        // What a survey passes over, so that it is no surprise in a column without values.
        let says_nothing = |cell: Cell| {
            let text = cell.text.trim_ascii();
            text.is_empty()
                || spelling.nulls.contain(Cell { text, ..cell }, true)
                || (cell.form == Form::Bare && USUAL_NULLS.contains(&text))
        };
        for (row, cell) in self.cells.enumerate() {
            if spelling.nulls.contain(cell, *always_quoted) {
                texts.append_null();
            } else if (*role == Role::Key && number::is_rounded(cell.text))
                || (matches!(basis, Basis::Unseen) && !says_nothing(cell))
            {
                self.misfits.push(row);
                texts.append_null();
            } else if let Basis::Widened(former) = basis {
                texts.append_value(self.reading.as_formerly(cell, former));
            } else {
                texts.append_value(cell.text);
            }
        }
        texts
    }
}
