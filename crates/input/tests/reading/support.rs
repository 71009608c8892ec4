use std::sync::Arc;

use arrow::{
    datatypes::{DataType, Schema},
    util::display::{ArrayFormatter, FormatOptions},
};
use headcount_input::{
    BadRow, Destination, FileRecord, Input, InputError, Options, Plan, Source, Table,
};
use headcount_segment::sql_name;

pub const NULL: &str = "∅";

#[derive(Debug)]
pub struct Read {
    pub plan: Plan,
    pub rows: Vec<Vec<String>>,
    pub bad_rows: Vec<BadRow>,
    pub files: Vec<FileRecord>,
    pub notes: String,
}

impl Read {
    /// Such as `id BIGINT, name TEXT`.
    pub fn columns(&self) -> String {
        let fields = self.plan.schema.fields().iter();
        let columns: Vec<_> = fields
            .map(|field| format!("{} {}", field.name(), sql_name(field.data_type())))
            .collect();
        columns.join(", ")
    }

    pub fn column(&self, name: &str) -> Vec<&str> {
        let index = self.plan.schema.index_of(name).unwrap();
        self.rows.iter().map(|row| row[index].as_str()).collect()
    }

    /// The table that this load would create.
    pub fn table(&self) -> Table {
        Table {
            schema: self.plan.schema.clone(),
            key: self.plan.key.clone(),
            time: self.plan.time.clone(),
            timezone: self.plan.timezone,
            remembered: self.plan.remember.clone(),
            files: self.files.clone(),
        }
    }
}

/// `table` as the server leaves it after `ALTER COLUMN column TYPE TEXT`.
pub fn widened(mut table: Table, column: &str) -> Table {
    let (index, field) = table.schema.column_with_name(column).unwrap();
    table.remembered.insert(format!("widened_from:{column}"), sql_name(field.data_type()));
    let mut fields = table.schema.fields().to_vec();
    fields[index] = Arc::new(field.clone().with_data_type(DataType::Utf8));
    Table { schema: Arc::new(Schema::new(fields)), ..table }
}

#[derive(Clone, Default)]
pub struct Load {
    pub sources: Vec<Source>,
    pub options: Options,
    pub table: Option<Table>,
}

pub fn csv(text: impl AsRef<[u8]>) -> Load {
    Load::default().and("a.csv", text)
}

pub fn json(text: impl AsRef<[u8]>) -> Load {
    Load::default().and("a.json", text)
}

impl Load {
    pub fn and(mut self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.sources.push(Source::from_bytes(name, bytes.as_ref().to_vec()));
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    pub fn onto(self, table: Table) -> Self {
        Self { table: Some(table), ..self }
    }

    pub fn open(&self, block_bytes: usize) -> Result<Input, InputError> {
        let destination = Destination { name: "t".into(), table: self.table.clone() };
        Input::open_in_blocks(self.sources.clone(), self.options.clone(), destination, block_bytes)
    }

    pub fn in_blocks(&self, block_bytes: usize) -> Result<Read, InputError> {
        let mut input = self.open(block_bytes)?;
        match attempt(&input) {
            Err(InputError::SampleMisled) => {
                input.survey(|_| Ok(()))?;
                attempt(&input)
            }
            outcome => outcome,
        }
    }

    #[track_caller]
    pub fn reads(&self) -> Read {
        self.in_blocks(usize::MAX).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Checks that the load fails with a message that has all of `parts`.
    #[track_caller]
    pub fn fails_with(&self, parts: &[&str]) {
        let message = self.in_blocks(usize::MAX).expect_err("the load should fail").to_string();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}

pub fn attempt(input: &Input) -> Result<Read, InputError> {
    let plan = input.plan()?;
    let (mut rows, mut bad_rows) = (Vec::new(), Vec::new());
    let format = FormatOptions::new().with_null(NULL);
    let report = input.read(&plan, |chunk| {
        let columns = chunk.batch.columns().iter();
        let columns: Vec<_> =
            columns.map(|array| ArrayFormatter::try_new(array, &format).unwrap()).collect();
        for row in 0..chunk.batch.num_rows() {
            rows.push(columns.iter().map(|column| column.value(row).to_string()).collect());
        }
        bad_rows.extend(chunk.bad_rows);
        Ok(())
    })?;
    let notes = [input.skip_notes(), &plan.notes, &report.notes].concat().join("\n");
    Ok(Read { plan, rows, bad_rows, files: report.files, notes })
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

/// A folder of `../shared/data`, if it is there.
pub fn shared_data(name: &str) -> Option<std::path::PathBuf> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    Some(folder.join(name)).filter(|folder| folder.exists())
}
