//! Writes a result as it streams in.

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::{Result, bail};
use arrow::{
    array::RecordBatch,
    datatypes::SchemaRef,
    json::{WriterBuilder, writer::LineDelimited},
};
use comfy_table::CellAlignment;
use headcount_client::text::{csv_header, csv_rows, formatters};
use parquet::{
    arrow::ArrowWriter,
    basic::{Compression, ZstdLevel},
    file::properties::WriterProperties,
};

use crate::{human, printable::printable};

/// A table must hold its rows to size its columns, so a long result is drawn as several.
const TABLE_ROWS: usize = 10_000;
const ROW_GROUP_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For reading
    Table,
    /// With a header
    Csv,
    /// One object a line
    Json,
    /// Needs --output
    Parquet,
}

impl Format {
    pub fn of_file(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match extension.to_str() {
            Some("parquet") => Self::Parquet,
            Some("csv") => Self::Csv,
            Some("json" | "jsonl" | "ndjson") => Self::Json,
            _ => bail!(
                "cannot tell a format from the name {}; end it in .parquet, .csv or .jsonl, \
                 or give --format",
                path.display()
            ),
        })
    }
}

pub struct Output<W: Write + Send> {
    out: W,
    schema: SchemaRef,
    is_terminal: bool,
    encoder: Encoder,
}

enum Encoder {
    Table { rows: Vec<Vec<String>>, drawn: bool },
    Csv,
    Json,
    Parquet(Box<ArrowWriter<Vec<u8>>>),
}

impl<W: Write + Send> Output<W> {
    /// Only a terminal gets CSV and JSON with control characters escaped: a file gets exact values.
    pub fn start(format: Format, schema: SchemaRef, out: W, is_terminal: bool) -> Result<Self> {
        let encoder = match format {
            Format::Table => Encoder::Table { rows: Vec::new(), drawn: false },
            Format::Csv => Encoder::Csv,
            Format::Json => Encoder::Json,
            Format::Parquet => {
                let zstd = Compression::ZSTD(ZstdLevel::default());
                let properties = WriterProperties::builder().set_compression(zstd).build();
                let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties))?;
                Encoder::Parquet(Box::new(writer))
            }
        };
        let mut output = Self { out, schema, is_terminal, encoder };
        if format == Format::Csv {
            output.emit(&csv_header(&output.schema)?)?;
        }
        Ok(output)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let bytes = match &mut self.encoder {
            Encoder::Table { rows, .. } => {
                let columns = formatters(batch, "NULL")?;
                for row in 0..batch.num_rows() {
                    let cells = columns.iter().map(|column| column.value(row).try_to_string());
                    rows.push(cells.collect::<Result<_, _>>()?);
                }
                if rows.len() < TABLE_ROWS {
                    return Ok(());
                }
                return Ok(self.draw_table()?);
            }
            Encoder::Csv => csv_rows(batch)?,
            Encoder::Json => {
                let builder = WriterBuilder::new().with_explicit_nulls(true);
                let mut writer = builder.build::<_, LineDelimited>(Vec::new());
                writer.write(batch)?;
                writer.into_inner()
            }
            Encoder::Parquet(writer) => {
                writer.write(batch)?;
                if writer.in_progress_size() > ROW_GROUP_BYTES {
                    writer.flush()?;
                }
                std::mem::take(writer.inner_mut())
            }
        };
        Ok(self.emit(&bytes)?)
    }

    pub fn finish(mut self) -> Result<()> {
        match self.encoder {
            Encoder::Table { .. } => self.draw_table()?,
            Encoder::Parquet(writer) => self.out.write_all(&writer.into_inner()?)?,
            Encoder::Csv | Encoder::Json => {}
        }
        Ok(self.out.flush()?)
    }

    fn draw_table(&mut self) -> io::Result<()> {
        let Encoder::Table { rows, drawn } = &mut self.encoder else { return Ok(()) };
        if std::mem::replace(drawn, true) && rows.is_empty() {
            return Ok(());
        }
        let fields = self.schema.fields();
        let mut table = human::table(fields.iter().map(|field| field.name()), rows.drain(..));
        for (column, field) in table.column_iter_mut().zip(fields) {
            if field.data_type().is_numeric() {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.out.write_all(format!("{table}\n").as_bytes())
    }

    fn emit(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.is_terminal {
            return self.out.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes());
        }
        self.out.write_all(bytes)
    }
}
