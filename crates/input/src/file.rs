//! One file of a load, in any format, as jobs that can run in parallel.

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::{
    error::Result,
    options::{Destination, Options},
    parallel,
    parquet::ParquetFile,
    source::Source,
    text::{Block, Blocks, Syntax, TextFile},
};

/// Large enough to make one good message.
pub const BLOCK_BYTES: usize = 8 << 20;

pub struct File {
    pub source: Source,
    pub format: Format,
}

pub enum Format {
    Text(TextFile),
    Parquet(ParquetFile),
}

pub enum Job<'a> {
    Block(&'a TextFile, Block),
    RowGroup(&'a ParquetFile, usize),
}

impl File {
    pub fn probe(source: Source, options: &Options, destination: &Destination) -> Result<Self> {
        let format = match ParquetFile::probe(&source)? {
            Some(parquet) => Format::Parquet(parquet),
            None => Format::Text(TextFile::probe(&source, options, destination)?),
        };
        Ok(Self { source, format })
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub fn csv(&self) -> Option<&crate::csv::Layout> {
        match &self.format {
            Format::Text(TextFile { syntax: Syntax::Csv(layout), .. }) => Some(layout),
            _ => None,
        }
    }

    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::Text(TextFile { syntax: Syntax::Json(_), .. }))
    }

    pub fn jobs(
        &self,
        block_bytes: usize,
    ) -> Box<dyn Iterator<Item = Result<Job<'_>>> + Send + '_> {
        match &self.format {
            Format::Parquet(parquet) => {
                Box::new((0..parquet.row_groups()).map(|group| Ok(Job::RowGroup(parquet, group))))
            }
            Format::Text(text) => match Blocks::open(&self.source, text, block_bytes) {
                Ok(blocks) => Box::new(blocks.map(|block| Ok(Job::Block(text, block?)))),
                Err(error) => Box::new(std::iter::once(Err(error))),
            },
        }
    }

    /// How the file's digest starts, which is known without reading it all. The same bytes under
    /// another `day=` folder are other rows.
    pub fn digest_prefix(&self) -> String {
        let hash = match &self.format {
            Format::Text(text) => text.head_hash,
            Format::Parquet(parquet) => parquet.footer_hash,
        };
        let mut bytes = hash.to_le_bytes().to_vec();
        for (column, value) in &self.source.folder_values {
            bytes.extend([column.as_bytes(), b"=", value.as_bytes(), b"/"].concat());
        }
        format!("{:016x}", xxh3_64(&bytes))
    }

    /// The file's digest, from the hashes that its jobs gave.
    pub fn digest_of(&self, hashes: &[u128]) -> String {
        let mut all = Xxh3::new();
        hashes.iter().for_each(|hash| all.update(&hash.to_le_bytes()));
        format!("{}-{:032x}", self.digest_prefix(), all.digest128())
    }

    /// Reads the whole file, only for its digest.
    pub fn digest(&self) -> Result<String> {
        let hash = |job| match job? {
            Job::Block(_, block) => Ok(block.file_hash),
            Job::RowGroup(parquet, group) => {
                Ok(Some(parquet.fetch(&self.source, group, &parquet.columns)?.hash()))
            }
        };
        let hashes: Vec<Option<u128>> = self.jobs(BLOCK_BYTES).map(hash).collect::<Result<_>>()?;
        Ok(self.digest_of(&hashes.into_iter().flatten().collect::<Vec<_>>()))
    }
}

/// The jobs of `files`, each with the index of its file.
pub fn jobs_of<'a>(
    files: impl Iterator<Item = (usize, &'a File)> + Send,
    block_bytes: usize,
) -> impl Iterator<Item = Result<(usize, Job<'a>)>> + Send {
    files.flat_map(move |(index, file)| file.jobs(block_bytes).map(move |job| Ok((index, job?))))
}

pub fn probe_all(
    sources: Vec<Source>,
    options: &Options,
    destination: &Destination,
) -> Result<Vec<File>> {
    parallel::map(sources.into_iter(), |source| File::probe(source, options, destination))
}
