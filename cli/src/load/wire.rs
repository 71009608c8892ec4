//! Between the reader's terms and the API's messages.

use anyhow::{Context, Result, anyhow, ensure};
use headcount_input::{FileRecord, Plan, Report, Table, TimeChoice};
use headcount_proto::{
    ipc,
    v1::{GetTableResponse, LoadFinish, LoadStart, LoadedFile},
};

use super::LoadArgs;

pub fn table(response: GetTableResponse) -> Result<Table> {
    let table = response.table.context("the server did not describe the table")?;
    let record = |file: LoadedFile| FileRecord {
        times: file.first_time.zip(file.last_time),
        name: file.name,
        digest: file.digest,
        rows: file.rows,
    };
    Ok(Table {
        schema: ipc::decode(response.schema)?.0,
        key: table.key,
        time: table.time,
        timezone: table.timezone.parse().map_err(|_| anyhow!("unknown zone {}", table.timezone))?,
        remembered: response.reading.into_iter().collect(),
        files: response.files.into_iter().map(record).collect(),
    })
}

/// Flags that define a table must agree with the one that exists.
pub fn check_flags(args: &LoadArgs, table: &Table) -> Result<()> {
    let (name, options) = (&args.table, args.options());
    let same = |left: &str, right: &str| left.to_lowercase() == right.to_lowercase();
    let key_agrees = options.key.is_none_or(|key| same(&key, &table.key));
    ensure!(key_agrees, "table {name} has the key {}, which a load cannot change", table.key);
    let time_agrees = match (&options.time, &table.time) {
        (TimeChoice::Guess, _) | (TimeChoice::None, None) => true,
        (TimeChoice::Column(wanted), Some(time)) => same(wanted, time),
        _ => false,
    };
    let time = table
        .time
        .as_ref()
        .map_or("no time column".into(), |time| format!("the time column {time}"));
    ensure!(time_agrees, "table {name} has {time}, which a load cannot change");
    Ok(())
}

pub fn start(args: &LoadArgs, plan: &Plan, is_new: bool) -> Result<LoadStart> {
    Ok(LoadStart {
        table: args.table.clone(),
        schema: ipc::encode(&plan.schema, &[])?,
        key: is_new.then(|| plan.key.clone()),
        time: plan.time.clone().filter(|_| is_new),
        shards: args.shards,
        timezone: is_new.then(|| plan.timezone.name().into()),
        token: args.load_id.clone(),
        replace: args.replace.clone(),
    })
}

pub fn finish(plan: &Plan, report: &Report) -> LoadFinish {
    let file = |record: &FileRecord| LoadedFile {
        name: record.name.clone(),
        digest: record.digest.clone(),
        rows: record.rows,
        first_time: record.times.map(|(first, _)| first),
        last_time: record.times.map(|(_, last)| last),
    };
    LoadFinish {
        digest: report.digest.clone(),
        files: report.files.iter().map(file).collect(),
        reading: plan.remember.clone().into_iter().collect(),
    }
}
