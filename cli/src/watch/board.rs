//! A watched answer as a table, which remembers the cells that have just changed.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::Result;
use arrow::{array::RecordBatch, datatypes::Fields};
use comfy_table::{Attribute, CellAlignment, Color, ContentArrangement};
use headcount_client::{Event, text::formatters};

use crate::{human, printable::printable};

const FLASH: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct Board {
    version: u64,
    fields: Fields,
    rows: Vec<Row>,
}

/// NULL is apart from the text "NULL".
type Key = Vec<Option<String>>;

struct Row {
    key: Key,
    cells: Vec<Cell>,
}

struct Cell {
    text: String,
    /// Its colour, and until when.
    flash: Option<(Color, Instant)>,
}

impl Board {
    pub fn apply(&mut self, event: &Event) -> Result<()> {
        let deleted = rows(&event.deletes, &event.key)?.into_iter().map(|row| row.key);
        let mut gone: HashSet<Key> = deleted.collect();
        let upserts = rows(&event.upserts, &event.key)?;
        let fields = event.upserts.schema_ref().fields();
        let flashes = self.fields == *fields;
        // A row that is named by all its columns replaces none: it is one more of its kind.
        if event.key.len() < fields.len() {
            gone.extend(upserts.iter().map(|row| row.key.clone()));
        }
        let is_gone = |row: &mut Row| event.is_snapshot || gone.contains(&row.key);
        let before: HashMap<_, _> =
            self.rows.extract_if(.., is_gone).map(|row| (row.key, row.cells)).collect();

        let mut kept = std::mem::take(&mut self.rows).into_iter();
        for (mut row, &position) in upserts.into_iter().zip(&event.positions) {
            let old = before.get(&row.key);
            for (column, cell) in row.cells.iter_mut().enumerate().filter(|_| flashes) {
                cell.flash = flash(old.map(|cells| &cells[column]), &cell.text);
            }
            let above = (position as usize).saturating_sub(self.rows.len());
            self.rows.extend(kept.by_ref().take(above).chain([row]));
        }
        self.rows.extend(kept);
        (self.version, self.fields) = (event.version, fields.clone());
        Ok(())
    }

    /// With a `width` it is for a terminal, and has colours.
    pub fn draw(&self, max_rows: usize, width: Option<u16>) -> String {
        let mut table = human::table(self.fields.iter().map(|field| field.name()), []);
        let now = Instant::now();
        for row in self.rows.iter().take(max_rows) {
            let cells = row.cells.iter().zip(&self.fields).map(|(cell, field)| {
                let mut drawn = comfy_table::Cell::new(printable(&cell.text));
                if field.data_type().is_numeric() {
                    drawn = drawn.set_alignment(CellAlignment::Right);
                }
                match cell.flash.filter(|(_, until)| width.is_some() && *until > now) {
                    Some((colour, _)) => drawn.fg(colour).add_attribute(Attribute::Reverse),
                    None => drawn,
                }
            });
            let mut drawn = comfy_table::Row::from(cells);
            if width.is_some() {
                drawn.max_height(1);
            }
            table.add_row(drawn);
        }
        if let Some(width) = width {
            table.enforce_styling().set_content_arrangement(ContentArrangement::Dynamic);
            table.set_width(width);
        }
        let all = human::rows(self.rows.len() as u64);
        let shown = if self.rows.len() > max_rows { format!("{max_rows} of {all}") } else { all };
        format!("{table}\n{shown} at version {}", self.version)
    }

    /// When the next flash ends.
    pub fn next_fade(&self) -> Option<Instant> {
        let (now, cells) = (Instant::now(), self.rows.iter().flat_map(|row| &row.cells));
        cells.filter_map(|cell| Some(cell.flash?.1)).filter(|until| *until > now).min()
    }
}

fn flash(old: Option<&Cell>, text: &str) -> Option<(Color, Instant)> {
    let number = |text: &str| text.parse::<f64>().ok();
    let colour = match old {
        Some(old) if old.text == text => return old.flash,
        Some(old) => match number(&old.text).zip(number(text)) {
            Some((old, new)) if new < old => Color::Red,
            Some(_) => Color::Green,
            None => Color::Yellow,
        },
        None => Color::Green,
    };
    Some((colour, Instant::now() + FLASH))
}

fn rows(batch: &RecordBatch, key: &[usize]) -> Result<Vec<Row>> {
    let columns = formatters(batch, "NULL")?;
    let row = |row| {
        let texts = columns.iter().map(|column| column.value(row).try_to_string());
        let texts = texts.collect::<Result<Vec<_>, _>>()?;
        let part =
            |&column: &usize| batch.column(column).is_valid(row).then(|| texts[column].clone());
        let key = key.iter().map(part).collect();
        Ok(Row { key, cells: texts.into_iter().map(|text| Cell { text, flash: None }).collect() })
    };
    (0..batch.num_rows()).map(row).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, StringArray};

    use super::*;

    fn batch(rows: &[(&str, i64)]) -> RecordBatch {
        let names: ArrayRef = Arc::new(StringArray::from_iter_values(rows.iter().map(|it| it.0)));
        let counts: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|it| it.1)));
        RecordBatch::try_from_iter([("name", names), ("count", counts)]).unwrap()
    }

    #[test]
    fn rows_take_their_new_places_and_changed_cells_flash() {
        let snapshot = Event {
            version: 1,
            is_snapshot: true,
            key: vec![0],
            upserts: batch(&[("a", 9), ("b", 7), ("c", 5), ("d", 3)]),
            positions: vec![0, 1, 2, 3],
            deletes: batch(&[]),
        };
        let change = Event {
            is_snapshot: false,
            upserts: batch(&[("c", 10), ("a", 1)]),
            positions: vec![0, 2],
            deletes: batch(&[("d", 3)]),
            ..snapshot.clone()
        };
        let mut board = Board::default();
        board.apply(&snapshot).unwrap();
        assert_eq!(board.next_fade(), None);
        board.apply(&change).unwrap();
        let seen = board.rows.iter().map(|Row { cells, .. }| {
            assert!(cells[0].flash.is_none());
            (&*cells[0].text, &*cells[1].text, cells[1].flash.map(|flash| flash.0))
        });
        let expected =
            [("c", "10", Some(Color::Green)), ("b", "7", None), ("a", "1", Some(Color::Red))];
        assert_eq!(seen.collect::<Vec<_>>(), expected);
    }
}
