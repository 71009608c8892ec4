//! Packs segments and dictionary chunks into one object.

use bytes::Bytes;

use crate::{
    ColumnId, ColumnLayout, FormatError, KeySet, Physical, SegmentLayout, Span, column::Encoded,
};

/// Starts every object. The last byte is the format version.
const MAGIC: &[u8] = b"HEADCNT\x01";

/// One column of a segment's rows.
pub enum ColumnRows {
    /// Dictionary codes, with 0 for NULL.
    Codes(Vec<u32>),
    Plain(Physical),
}

pub struct ObjectWriter {
    bytes: Vec<u8>,
}

impl Default for ObjectWriter {
    fn default() -> Self {
        Self { bytes: MAGIC.to_vec() }
    }
}

impl ObjectWriter {
    /// Adds a segment. `keys` are the key's codes, in order, and `others` the remaining columns.
    pub fn segment(
        &mut self,
        (key, keys): (ColumnId, &[u32]),
        others: impl IntoIterator<Item = (ColumnId, ColumnRows)>,
    ) -> Result<SegmentLayout, FormatError> {
        let rows = keys.len() as u32;
        let mut columns = vec![self.column(key, &Encoded::of_codes(keys))?];
        let key_set = KeySet::new(keys).map(|set| {
            self.span(|out| {
                set.write(out);
                Ok(())
            })
        });
        for (column, values) in others {
            let encoded = match values {
                ColumnRows::Codes(codes) => Encoded::of_codes(&codes),
                ColumnRows::Plain(values) => Encoded::of_values(&values)?,
            };
            if encoded.nulls < rows {
                columns.push(self.column(column, &encoded)?);
            }
        }
        Ok(SegmentLayout { rows, columns, key_set: key_set.transpose()? })
    }

    /// Adds a dictionary chunk, in which a NULL stands for a code that is no longer in use.
    pub fn chunk(&mut self, values: &Physical) -> Result<Span, FormatError> {
        let encoded = Encoded::of_values(values)?;
        self.span(|out| encoded.write(out))
    }

    /// Moves in the segments that another thread has written, and corrects their layouts.
    pub fn append(&mut self, other: Self, layouts: &mut [SegmentLayout]) {
        let shift = (self.bytes.len() - MAGIC.len()) as u64;
        self.bytes.extend_from_slice(&other.bytes[MAGIC.len()..]);
        for SegmentLayout { columns, key_set, .. } in layouts {
            let spans = columns.iter_mut().map(|column| &mut column.span).chain(key_set);
            spans.for_each(|span| span.offset += shift);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.len() == MAGIC.len()
    }

    pub fn finish(self) -> Bytes {
        self.bytes.into()
    }

    fn column(&mut self, column: ColumnId, encoded: &Encoded) -> Result<ColumnLayout, FormatError> {
        let span = self.span(|out| encoded.write(out))?;
        let Encoded { nulls, range, .. } = *encoded;
        Ok(ColumnLayout { column, span, encoding: encoded.encoding(), nulls, range })
    }

    fn span(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), FormatError>,
    ) -> Result<Span, FormatError> {
        let offset = self.bytes.len();
        write(&mut self.bytes)?;
        let written = &self.bytes[offset..];
        let len = u32::try_from(written.len()).map_err(|_| FormatError::TooLarge)?;
        Ok(Span { offset: offset as u64, len, checksum: crc32fast::hash(written) })
    }
}
