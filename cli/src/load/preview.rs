//! What `--dry-run` shows.

use std::io::{Write, stdout};

use anyhow::Result;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use headcount_input::{Chunk, Plan};
use headcount_segment::sql_name;

use crate::{human, printable::printable};

const FIRST_ROWS: usize = 10;

#[derive(Default)]
pub struct Preview {
    first_rows: Vec<Vec<String>>,
    rows: u64,
    bad_rows: u64,
}

impl Preview {
    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        let options = FormatOptions::new().with_null("NULL");
        for row in 0..chunk.batch.num_rows().min(FIRST_ROWS - self.first_rows.len()) {
            let value =
                |array| ArrayFormatter::try_new(array, &options)?.value(row).try_to_string();
            let values = chunk.batch.columns().iter().map(|array| value(array.as_ref()));
            self.first_rows.push(values.collect::<Result<_, _>>()?);
        }
        self.rows += chunk.batch.num_rows() as u64;
        self.bad_rows += chunk.bad_rows.len() as u64;
        Ok(())
    }

    pub fn print(self, table: &str, plan: &Plan, is_new: bool) -> Result<()> {
        let fields = plan.schema.fields();
        let columns = fields.iter().map(|field| {
            let name = field.name();
            let roles = [(plan.key == *name, "key"), (plan.time.as_ref() == Some(name), "time")];
            let roles: Vec<&str> =
                roles.into_iter().filter_map(|(has, role)| has.then_some(role)).collect();
            vec![name.clone(), sql_name(field.data_type()), roles.join(", ")]
        });
        let mut out = stdout().lock();
        writeln!(out, "{}", human::table(["column", "type", "role"], columns))?;
        writeln!(
            out,
            "{}",
            human::table(fields.iter().map(|field| field.name()), self.first_rows)
        )?;
        let mut summary = format!("Would load {} into ", human::rows(self.rows));
        summary += &if is_new {
            format!("a new table {table} with {}", roles(plan))
        } else {
            table.into()
        };
        if self.bad_rows > 0 {
            summary += &format!(", and reject {}", human::rows(self.bad_rows));
        }
        Ok(writeln!(out, "{}", printable(&summary))?)
    }
}

pub fn roles(plan: &Plan) -> String {
    match &plan.time {
        Some(time) => format!("key {} and time column {time} ({})", plan.key, plan.timezone),
        None => format!("key {} and no time column", plan.key),
    }
}
