//! Decodes a Parquet footer, with two quirks of older writers that the library does not allow for.

use parquet::{
    errors::Result,
    file::metadata::{
        ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    },
};

pub fn decode(footer: &[u8]) -> Result<ParquetMetaData> {
    // Every row is read, so statistics are of no use.
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let mut walk = Walk { bytes: footer.to_vec(), at: 0, path: Vec::new() };
    // The library says better what is wrong with a footer that cannot be walked.
    walk.value(STRUCT, 0);
    let decoded = ParquetMetaDataReader::decode_metadata_with_options(&walk.bytes, Some(&options))?;

    let mut metadata = decoded.into_builder();
    let mut groups = metadata.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        // No page starts at zero, which some write for "none".
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(metadata.set_row_groups(groups).build())
}

// Types of Thrift's compact protocol.
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// The field IDs that lead to a column's `bloom_filter_length`.
const BLOOM_FILTER_LENGTH: [u64; 4] = [4, 1, 3, 15];
const MAX_DEPTH: usize = 32;

/// Dremio kept a list in the field that later became `bloom_filter_length`. This gives it an ID that
/// is not in use, so that the library skips it.
struct Walk {
    bytes: Vec<u8>,
    at: usize,
    path: Vec<u64>,
}

impl Walk {
    fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        let length = match kind {
            _ if depth > MAX_DEPTH => return None,
            1..=3 => 1,
            4..=6 => self.varint().map(|_| 0)?,
            7 => 8,
            8 => self.varint()?,
            LIST => {
                let header = self.byte()?;
                let count = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
                return (0..count).try_for_each(|_| self.value(header & 15, depth + 1));
            }
            STRUCT => return self.fields(depth + 1),
            _ => return None,
        };
        self.at =
            self.at.checked_add(length.try_into().ok()?).filter(|&at| at <= self.bytes.len())?;
        Some(())
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut id = 0u64;
        loop {
            let header = self.byte()?;
            let (step, kind) = (header >> 4, header & 15);
            if kind == 0 {
                return Some(());
            }
            id = if step == 0 { self.varint()? >> 1 } else { id.checked_add(step.into())? };
            self.path.push(id);
            if self.path == BLOOM_FILTER_LENGTH && kind == LIST && step != 0 {
                self.bytes[self.at - 1] |= 0xf0;
            }
            // A boolean field's value is in its type.
            if kind > 2 {
                self.value(kind, depth)?;
            }
            self.path.pop();
        }
    }
}
