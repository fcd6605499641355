//! Reads CSV files through once, to give each column a type that loses nothing and to refuse a file
//! that DataFusion's reader would take wrongly.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use csv::{ErrorKind, ReaderBuilder, StringRecord};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::functions::regex::expr_fn::regexp_replace;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::logical_expr::utils::disjunction;
use datafusion::prelude::{ident, lit};

use super::files::Files;
use crate::runner::output::{GUARD_PATTERN, is_guarded};
use crate::runner::spelling::{self, Kind};
use crate::runner::{error, list};

/// A line that is put after each file. It is a record of its own unless a quote was left open.
const END: &str = "\0end of file";

/// What one pass over the files found.
#[derive(Default)]
pub(super) struct Survey {
    columns: Vec<Column>,
    has_blank_rows: bool,
}

#[derive(Default)]
struct Column {
    name: String,
    /// None while every cell has been empty.
    kind: Option<Kind>,
    has_guards: bool,
    /// How many cells are numbers, and how many are something else.
    numbers: usize,
    others: usize,
    first_other: Option<String>,
}

impl Survey {
    pub fn of(files: &Files) -> Result<Self> {
        let mut survey = Self::default();
        for path in &files.paths {
            survey.add(files, path).map_err(|cause| {
                plan_datafusion_err!("{}", files.fault(path, error::message(&cause)))
            })?;
        }
        Ok(survey)
    }

    pub fn schema(&self) -> SchemaRef {
        let fields = self.columns.iter().map(Column::field);
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// A line for each column that is text although a user would take it for numbers.
    pub fn surprises(&self) -> impl Iterator<Item = String> {
        let mostly_numbers = |column: &&Column| column.numbers >= column.others && !column.is_id();
        self.columns
            .iter()
            .filter(mostly_numbers)
            .filter_map(|column| {
                let (name, cell) = (&column.name, column.first_other.as_ref()?);
                Some(format!(
                    "the column {name} is text, not numbers, because of cells such as '{cell}'; \
                 TRY_CAST makes numbers of the others"
                ))
            })
    }

    /// `table` without the rows of empty cells that spreadsheets leave, and without the apostrophes
    /// that guard formulas.
    pub fn tidy(&self, table: Arc<dyn TableProvider>) -> Result<Arc<dyn TableProvider>> {
        if !self.has_blank_rows && !self.columns.iter().any(|column| column.has_guards) {
            return Ok(table);
        }
        let schema = table.schema();
        let mut plan = LogicalPlanBuilder::scan("csv", provider_as_source(table), None)?;
        let filled = self.columns.iter().map(|c| ident(&c.name).is_not_null());
        if let Some(any_filled) = disjunction(filled).filter(|_| self.has_blank_rows) {
            plan = plan.filter(any_filled)?;
        }
        let cells = schema.fields().iter().enumerate().map(|(index, field)| {
            let cell = ident(field.name());
            match self.columns.get(index).is_some_and(|c| c.has_guards) {
                true => {
                    regexp_replace(cell, lit(GUARD_PATTERN), lit("$1"), None).alias(field.name())
                }
                false => cell,
            }
        });
        Ok(Arc::new(ViewTable::new(
            plan.project(cells)?.build()?,
            None,
        )))
    }

    fn add(&mut self, files: &Files, path: &Path) -> Result<()> {
        let ending = format!("\n{END}");
        let mut reader = ReaderBuilder::new()
            .delimiter(files.kind.delimiter())
            .has_headers(false)
            .flexible(true)
            .from_reader(files.read(path)?.chain(ending.as_bytes()));
        let mut record = StringRecord::new();
        let mut has_header = false;
        while reader.read_record(&mut record).map_err(unreadable)? {
            let line = record.position().map_or(0, csv::Position::line);
            if record.as_slice() == END {
                break;
            } else if record.as_slice().ends_with(END) {
                return plan_err!("a quote in the row on line {line} is never closed");
            } else if !std::mem::replace(&mut has_header, true) {
                self.header(&record)?;
            } else if record.len() != self.columns.len() {
                return plan_err!(
                    "the number of cells is {} in the header and {} on line {line}; the first line \
                     must name the columns, and a cell that holds a separator must be in quotes",
                    self.columns.len(),
                    record.len()
                );
            } else {
                self.has_blank_rows |= record.as_slice().is_empty() && record.len() > 1;
                (self.columns.iter_mut().zip(&record)).for_each(|(column, cell)| column.see(cell));
            }
        }
        match has_header {
            true => Ok(()),
            false => plan_err!("there is no header line"),
        }
    }

    fn header(&mut self, record: &StringRecord) -> Result<()> {
        let names = column_names(record)?;
        if self.columns.is_empty() {
            self.columns = names.into_iter().map(Column::new).collect();
        } else if !self.columns.iter().map(|column| &column.name).eq(&names) {
            return plan_err!(
                "the columns are {}, but those of the first file are {}",
                list(names),
                list(self.columns.iter().map(|column| &column.name))
            );
        }
        Ok(())
    }
}

impl Column {
    fn new(name: String) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    fn see(&mut self, cell: &str) {
        if cell.is_empty() {
            return;
        }
        self.has_guards |= is_guarded(cell);
        let own = spelling::kind(cell);
        self.kind = Some(self.kind.map_or(own, |kind| kind.or(own)));
        if matches!(own, Kind::Integer | Kind::Number) {
            self.numbers += 1;
        } else {
            self.others += 1;
            self.first_other
                .get_or_insert_with(|| cell.chars().take(40).collect());
        }
    }

    fn is_id(&self) -> bool {
        let name = self.name.to_lowercase();
        name == "id" || name.ends_with("_id")
    }

    fn field(&self) -> Field {
        let data_type = match self.kind {
            Some(Kind::Integer) => DataType::Int64,
            // 2101.10 and 2101.1 are one number but two ids.
            Some(kind) if !self.is_id() => kind.data_type(),
            _ => DataType::Utf8,
        };
        Field::new(&self.name, data_type, true)
    }
}

fn column_names(header: &StringRecord) -> Result<Vec<String>> {
    if header.as_slice().contains('\0') {
        return plan_err!("it is not UTF-8 text; save it as CSV UTF-8");
    }
    let others = [
        (';', "semicolons"),
        ('\t', "tabs"),
        ('|', "bars"),
        (',', "commas"),
    ];
    let is_alone = |mark: char| header.as_slice().matches(mark).count() >= header.len();
    if let Some((_, marks)) = others.iter().find(|(mark, _)| is_alone(*mark)) {
        return plan_err!(
            "its columns are separated by {marks}; a .csv file must have commas and a .tsv file tabs"
        );
    }
    let mut names: Vec<String> = Vec::new();
    for (number, name) in (1..).zip(header) {
        let name = match name {
            // R and pandas write the row names under an empty heading.
            "" if number == 1 => "column_1",
            "" => return plan_err!("column {number} has no name; the first line must name each"),
            _ if name != name.trim() => {
                return plan_err!("the column name '{name}' has spaces round it; remove them");
            }
            _ => &name[usize::from(is_guarded(name))..],
        };
        if names.iter().any(|earlier| earlier == name) {
            return plan_err!("two columns are named '{name}'; rename one");
        }
        names.push(name.into());
    }
    Ok(names)
}

fn unreadable(error: csv::Error) -> datafusion::error::DataFusionError {
    match error.kind() {
        ErrorKind::Utf8 { pos: Some(at), .. } => {
            plan_datafusion_err!("line {} is not UTF-8 text; save it as CSV UTF-8", at.line())
        }
        _ => plan_datafusion_err!("{error}"),
    }
}
