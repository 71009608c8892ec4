//! The files of one load, from the first look at them to their last row.

use std::{cmp::Reverse, collections::HashSet};

use arrow::{
    array::{AsArray, RecordBatch},
    compute::cast,
    datatypes::DataType,
};

use crate::{
    assemble::Assembler,
    error::{BadRow, InputError, Result},
    file::{BLOCK_BYTES, File, Job, jobs_of, probe_all},
    history,
    names::fold,
    options::{Destination, FileRecord, Options, TimeChoice},
    parallel,
    plan::{self, Facts, Plan},
    source::Source,
    survey::{Survey, Surveyor},
    tally::Tally,
    value::Spelling,
};

/// How much text is surveyed before the first attempt: in all, and at least for each file.
const SAMPLE_BYTES: usize = 4 << 20;
const MIN_SAMPLE_BYTES: usize = 32 << 10;
/// How many rows show which column has the most values.
const KEY_SAMPLE_ROWS: usize = 10_000;

/// Some rows of the input, in order.
pub struct Chunk {
    /// In the plan's schema, but that text may be dictionary-encoded. It may have no rows.
    pub batch: RecordBatch,
    /// Empty without [`Options::keep_going`].
    pub bad_rows: Vec<BadRow>,
    /// How many bytes of the files this accounts for.
    pub bytes: u64,
    pub ends_file: bool,
}

/// What a whole read found.
#[derive(Debug)]
pub struct Report {
    /// The files that had rows.
    pub files: Vec<FileRecord>,
    /// Identifies the input as a whole.
    pub digest: String,
    pub notes: Vec<String>,
}

/// Every method blocks, and works on threads of its own.
pub struct Input {
    files: Vec<File>,
    surveys: Vec<Survey>,
    options: Options,
    destination: Destination,
    spelling: Spelling,
    skip_notes: Vec<String>,
    block_bytes: usize,
}

impl Input {
    /// Looks at the start of each file, and drops those that the table holds.
    pub fn open(sources: Vec<Source>, options: Options, destination: Destination) -> Result<Self> {
        Self::open_in_blocks(sources, options, destination, BLOCK_BYTES)
    }

    /// As [`Self::open`], with text cut into blocks of about `block_bytes`. No result depends on it.
    pub fn open_in_blocks(
        sources: Vec<Source>,
        options: Options,
        destination: Destination,
        block_bytes: usize,
    ) -> Result<Self> {
        let files = probe_all(sources, &options, &destination)?;
        Self::of_files(files, options, destination, block_bytes)
    }

    pub(crate) fn of_files(
        files: Vec<File>,
        options: Options,
        destination: Destination,
        block_bytes: usize,
    ) -> Result<Self> {
        let spelling = plan::spelling(&options, destination.table.as_ref());
        let (surveys, skip_notes) = Default::default();
        let block_bytes = block_bytes.clamp(1, BLOCK_BYTES);
        let mut input =
            Self { files, surveys, options, destination, spelling, skip_notes, block_bytes };
        if !input.options.reload {
            let (files, mut notes) = (std::mem::take(&mut input.files), Vec::new());
            input.files = history::drop_repeats(files, input.held(), &mut notes)?;
            input.skip_notes = notes;
        }
        let share =
            (SAMPLE_BYTES / input.files.len().max(1)).max(MIN_SAMPLE_BYTES).min(block_bytes);
        let surveyor = input.surveyor();
        input.surveys = parallel::map(input.files.iter(), |file| surveyor.sample(file, share))?;
        Ok(input)
    }

    /// Which files were dropped, and why.
    pub fn skip_notes(&self) -> &[String] {
        &self.skip_notes
    }

    /// How many files are left to read.
    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// The size of the files, unless one is a pipe that has not ended.
    pub fn bytes(&self) -> Option<u64> {
        self.files.iter().map(|file| file.source.known_size()).sum()
    }

    /// Reads all the rows for their types. After it, nothing fails with
    /// [`InputError::SampleMisled`]. `progress` is told of bytes as they are read.
    pub fn survey(&mut self, mut progress: impl FnMut(u64) -> Result<()>) -> Result<()> {
        let mut surveys = self.surveys.clone();
        let unsure =
            || self.files.iter().enumerate().filter(|(index, _)| !self.surveys[*index].is_complete);
        unsure().for_each(|(index, _)| surveys[index] = Survey::default());
        let surveyor = self.surveyor();
        parallel::in_order(
            jobs_of(unsure(), self.block_bytes),
            |(index, job), emit| match job {
                Job::Block(text, block) => {
                    emit((index, surveyor.block(&self.files[index], text, &block)?, block.consumed))
                }
                Job::RowGroup(..) => Ok(()),
            },
            |(index, survey, bytes)| {
                surveys[index].merge(survey)?;
                progress(bytes)
            },
        )?;
        unsure().for_each(|(index, file)| surveyor.add_folders(file, &mut surveys[index]));
        self.surveys = surveys;
        Ok(())
    }

    /// Decides the columns, their types, the key and the time from the rows seen so far.
    pub fn plan(&self) -> Result<Plan> {
        let (plan, key_is_last_resort) = self.decide(None)?;
        if !key_is_last_resort {
            return Ok(plan);
        }
        let mut likely_key = None;
        let read = self.read(&plan, |chunk| {
            likely_key = most_varied(&chunk.batch, &plan);
            if chunk.batch.num_rows() == 0 { Ok(()) } else { Err(InputError::Stopped) }
        });
        match read {
            Ok(_) | Err(InputError::Stopped) => Ok(self.decide(likely_key.as_deref())?.0),
            Err(error) => Err(error),
        }
    }

    /// Gives `take` every row, by a plan of this input. The rows count only if this succeeds.
    pub fn read(&self, plan: &Plan, mut take: impl FnMut(Chunk) -> Result<()>) -> Result<Report> {
        let time_column =
            plan.time.as_ref().and_then(|time| plan.positions.get(&fold(time)).copied());
        let mut tally = Tally::new(self.files.len(), time_column);
        let (table, is_certain, keep_going) =
            (&self.destination.name, self.is_certain(), self.options.keep_going);
        parallel::in_order(
            jobs_of(self.files.iter().enumerate(), self.block_bytes),
            |(index, job), emit| {
                let (file, survey) = (&self.files[index], &self.surveys[index]);
                Assembler { plan, table, index, file, survey, is_certain, keep_going }
                    .run(job, emit)
            },
            |piece| {
                tally.add(&piece);
                let (batch, bad_rows) = (piece.batch, piece.bad_rows);
                take(Chunk { batch, bad_rows, bytes: piece.bytes, ends_file: piece.ends_file })
            },
        )?;

        let (mut files, mut digests) = (Vec::new(), String::new());
        for (index, file) in self.files.iter().enumerate() {
            let record = tally.record(index, file);
            digests += &record.digest;
            if record.rows > 0 && !self.options.reload {
                history::check_unchanged(file, &record, self.held())?;
            }
            files.extend((record.rows > 0).then_some(record));
        }
        let digest = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(digests.as_bytes()));
        Ok(Report { files, digest, notes: tally.notes(&self.files) })
    }

    fn decide(&self, likely_key: Option<&str>) -> Result<(Plan, bool)> {
        let Self { files, surveys, options, destination, spelling, .. } = self;
        let decided =
            plan::decide(Facts { files, surveys, options, destination, spelling, likely_key });
        decided.map_err(|error| {
            let later_rows_may_settle_it = match error {
                InputError::Ambiguous { .. } => true,
                InputError::MissingColumn { .. } | InputError::NoColumns => {
                    files.iter().any(File::is_json)
                }
                _ => false,
            };
            if later_rows_may_settle_it && !self.is_certain() {
                InputError::SampleMisled
            } else {
                error
            }
        })
    }

    fn is_certain(&self) -> bool {
        self.surveys.iter().all(|survey| survey.is_complete)
    }

    fn held(&self) -> &[FileRecord] {
        self.destination.table.as_ref().map_or(&[], |table| &table.files)
    }

    fn surveyor(&self) -> Surveyor<'_> {
        let time = match (&self.destination.table, &self.options.time) {
            (Some(table), _) => table.time.as_deref(),
            (None, TimeChoice::Column(name)) => Some(name.as_str()),
            (None, _) => None,
        };
        Surveyor {
            spelling: &self.spelling,
            time: time.map(fold),
            keep_going: self.options.keep_going,
        }
    }
}

/// The column of text or integers with the most values, which spreads rows most evenly.
fn most_varied(batch: &RecordBatch, plan: &Plan) -> Option<String> {
    let batch = batch.slice(0, batch.num_rows().min(KEY_SAMPLE_ROWS));
    let in_every_file = |position: usize| {
        plan.readings
            .iter()
            .all(|file| file[position].is_some() || file.iter().all(Option::is_none))
    };
    let columns = plan.schema.fields().iter().zip(batch.columns()).enumerate();
    let variety = columns.filter_map(|(position, (field, array))| {
        let can_be_id = field.data_type().is_integer()
            || matches!(field.data_type(), DataType::Utf8 | DataType::Binary);
        let texts =
            cast(array, &DataType::Utf8).ok().filter(|_| can_be_id && in_every_file(position))?;
        let distinct: HashSet<_> = texts.as_string::<i32>().iter().flatten().collect();
        Some((distinct.len(), Reverse(position), field.name()))
    });
    variety.max().map(|(.., name)| name.clone())
}
