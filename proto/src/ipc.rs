//! Arrow batches as the bytes that messages carry.

use arrow::{
    array::RecordBatch,
    buffer::Buffer,
    datatypes::{Schema, SchemaRef},
    error::ArrowError,
    ipc::{reader::StreamDecoder, writer::StreamWriter},
};
use bytes::Bytes;

/// Well under the 4 MiB that stock gRPC clients accept.
const PAGE_BYTES: usize = 1 << 20;

/// Writes a whole IPC stream, for a message that stands alone.
pub fn encode(schema: &Schema, batches: &[RecordBatch]) -> Result<Bytes, ArrowError> {
    let size: usize = batches.iter().map(RecordBatch::get_array_memory_size).sum();
    let capacity = size.min(crate::MAX_ROWS_BYTES) + 4096;
    let mut writer = StreamWriter::try_new(Vec::with_capacity(capacity), schema)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner()?.into())
}

/// Reads a whole IPC stream.
pub fn decode(bytes: Bytes) -> Result<(SchemaRef, Vec<RecordBatch>), ArrowError> {
    let mut reader = PageReader::default();
    let batches = reader.read(bytes)?;
    reader.decoder.finish()?;
    let schema = reader.schema().ok_or_else(|| ArrowError::IpcError("no schema".into()))?;
    Ok((schema, batches))
}

/// Cuts one IPC stream into pages, so that a batch of any size fits in messages.
pub struct PageWriter {
    writer: StreamWriter<Vec<u8>>,
}

impl PageWriter {
    pub fn new(schema: &Schema) -> Result<Self, ArrowError> {
        Ok(Self { writer: StreamWriter::try_new(Vec::new(), schema)? })
    }

    /// The pages that carry `batch`, after the schema if it has not gone yet.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Bytes>, ArrowError> {
        self.writer.write(batch)?;
        Ok(self.take_pages())
    }

    /// The pages that end the stream.
    pub fn finish(mut self) -> Result<Vec<Bytes>, ArrowError> {
        self.writer.finish()?;
        Ok(self.take_pages())
    }

    /// The pages that carry a last `batch` and end the stream.
    pub fn finish_with(mut self, batch: &RecordBatch) -> Result<Vec<Bytes>, ArrowError> {
        self.writer.write(batch)?;
        self.finish()
    }

    fn take_pages(&mut self) -> Vec<Bytes> {
        let bytes = Bytes::from(std::mem::take(self.writer.get_mut()));
        bytes.chunks(PAGE_BYTES).map(|page| bytes.slice_ref(page)).collect()
    }
}

/// Reads what a [`PageWriter`] wrote.
#[derive(Default)]
pub struct PageReader {
    decoder: StreamDecoder,
}

impl PageReader {
    /// The batches that `page` completes.
    pub fn read(&mut self, page: Bytes) -> Result<Vec<RecordBatch>, ArrowError> {
        let mut page = Buffer::from(page);
        let mut batches = Vec::new();
        while !page.is_empty() {
            batches.extend(self.decoder.decode(&mut page)?);
        }
        Ok(batches)
    }

    /// The stream's schema, once it has arrived.
    pub fn schema(&self) -> Option<SchemaRef> {
        self.decoder.schema()
    }
}
