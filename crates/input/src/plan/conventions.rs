//! Settles decimal marks and the order of dates, or asks.
//!
//! The user's word comes first. Then the column's own values decide, then its file's other
//! columns, and then the other files and the table, if they agree.

use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{Column, Facts, memory, remarks::Notes};
use crate::{
    error::{InputError, Result, excerpt},
    evidence::{Clues, Evidence, Example},
    value::{Convention, DateFormat, DateOrder, DecimalMark, Role},
};

const ASK_MARK: &str = "could have a decimal mark or a thousands separator, and no other number shows \
    which; pass --decimal point or --decimal comma";
const ASK_ORDER: &str = "could be day-first or month-first, and no other date shows which; pass \
    --date-format day-first or --date-format month-first";

pub(super) struct Shown<C> {
    given: Option<C>,
    by_file: Vec<Option<C>>,
    /// What every file and the table agree on.
    agreed: Option<C>,
    /// Nothing anywhere shows either convention.
    is_silent: bool,
}

impl<C: Convention> Shown<C> {
    fn new(given: Option<C>, remembered: Option<C>, by_file: Vec<Vec<C>>) -> Self {
        let mut all = by_file.iter().flatten().copied().chain(remembered).peekable();
        Self {
            given,
            is_silent: all.peek().is_none(),
            agreed: all.all_equal_value().ok(),
            by_file: by_file
                .into_iter()
                .map(|shown| shown.into_iter().all_equal_value().ok())
                .collect(),
        }
    }

    fn of(&self, file: usize, clues: &Clues<C>) -> Option<C> {
        // With no doubt so far nothing is assumed, so that a later doubt is noticed.
        let assumed = clues.doubt.as_ref().and(self.by_file[file].or(self.agreed));
        self.given.or(clues.shown).or(assumed)
    }

    pub fn to_remember(&self) -> Option<C> {
        self.given.or(self.agreed)
    }
}

pub(super) struct Conventions {
    pub marks: Shown<DecimalMark>,
    pub orders: Shown<DateOrder>,
    delimiters: Vec<Option<u8>>,
}

impl Conventions {
    pub fn shown(facts: Facts, columns: &[Column]) -> Self {
        let mut marks = vec![Vec::new(); facts.files.len()];
        let mut orders = vec![Vec::new(); facts.files.len()];
        for column in columns.iter().filter(|column| column.role != Role::Id) {
            for (file, part) in column.parts() {
                let Evidence { fits, .. } = part.evidence;
                let (is_measure, is_time) = match column.exists {
                    true => (column.read_as().is_numeric(), column.read_as().is_temporal()),
                    false => (fits.has_measure(), fits.has_time()),
                };
                marks[file].extend(part.evidence.marks.shown.filter(|_| is_measure));
                orders[file].extend(part.evidence.orders.shown.filter(|_| is_time));
            }
        }
        let order = |format: Option<&DateFormat>| match format {
            Some(DateFormat::Order(order)) => Some(*order),
            _ => None,
        };
        let (options, table) = (facts.options, facts.destination.table.as_ref());
        let remembered_order = order(table.and_then(memory::date_format).as_ref());
        Self {
            marks: Shown::new(options.decimal_mark, table.and_then(memory::decimal_mark), marks),
            orders: Shown::new(order(options.date_format.as_ref()), remembered_order, orders),
            delimiters: facts
                .files
                .iter()
                .map(|file| Some(file.csv()?.dialect.delimiter))
                .collect(),
        }
    }

    /// The conventions of one column of one file, as far as they are known.
    pub fn of(&self, file: usize, evidence: &Evidence) -> (Option<DecimalMark>, Option<DateOrder>) {
        // Where the decimal mark is a comma, spreadsheets put semicolons between fields.
        let usual = evidence.marks.doubt.as_ref().filter(|doubt| match self.delimiters[file] {
            Some(b';') => false,
            Some(b',') => self.marks.is_silent,
            _ => self.marks.is_silent && doubt.value.contains('.'),
        });
        let mark = self.marks.of(file, &evidence.marks).or(usual.map(|_| DecimalMark::Point));
        (mark, self.orders.of(file, &evidence.orders))
    }

    /// The conventions by which `file` is read for `column`, whose type is final.
    pub fn settle(
        &self,
        facts: Facts,
        file: usize,
        column: &Column,
        notes: &mut Notes,
    ) -> Result<(Option<DecimalMark>, Option<DateOrder>)> {
        let Some(part) = facts.surveys[file].get(&crate::names::fold(&column.name)) else {
            return Ok((None, None));
        };
        let (mark, order) = self.of(file, &part.evidence);
        let ask = |doubt: &Example, question| InputError::Ambiguous {
            file: facts.files[file].name().into(),
            line: doubt.line,
            column: column.name.clone(),
            value: doubt.value.clone(),
            question,
        };
        let name = &column.name;
        // Text holds a doubtful value as it is.
        let must_know = column.data_type != DataType::Utf8;
        let is_measure = column.data_type.is_numeric()
            && !(column.role.is_id() && column.data_type.is_integer());
        if let Some(doubt) = part.evidence.marks.doubt.as_ref().filter(|_| is_measure) {
            let mark = mark.ok_or_else(|| ask(doubt, ASK_MARK))?;
            let is_plain = mark == DecimalMark::Point && doubt.value.contains('.');
            if self.marks.given.is_none() && !is_plain {
                let (value, mark) = (excerpt(&doubt.value), mark.name());
                notes.once(
                    format!("{name} {mark}"),
                    format!("Read {name} with a decimal {mark}, as in {value}; --decimal decides"),
                );
            }
        }
        if let Some(doubt) = part
            .evidence
            .orders
            .doubt
            .as_ref()
            .filter(|_| must_know && column.read_as().is_temporal())
        {
            let order = DateFormat::Order(order.ok_or_else(|| ask(doubt, ASK_ORDER))?);
            if self.orders.given.is_none() {
                let value = excerpt(&doubt.value);
                notes.once(
                    format!("{name} {order}"),
                    format!("Read {name} as {order}, as in {value}; --date-format decides"),
                );
            }
        }
        Ok((mark, order))
    }
}
