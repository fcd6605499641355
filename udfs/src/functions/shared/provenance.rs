//! Which model vectors came from, so that those of two models are never compared.
//!
//! The name travels in the column `embedding_model`, since Parquet scans drop a field's metadata.
//! Vectors without a name are taken on trust.

use std::sync::OnceLock;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};

use crate::input::{EMBEDDING_MODEL, Input};
use crate::operator::{Column, ColumnType};
use crate::wording::counted;

pub(crate) const MODEL_NAME: Column = Column::new(
    EMBEDDING_MODEL,
    ColumnType::Text,
    "The kind and fingerprint of the model behind the text vectors. Keep it, and vectors of \
     another model are refused instead of compared.",
);

/// The value of `embedding_model` for a model.
pub(crate) fn model_name(kind: &str, fingerprint: u64) -> String {
    format!("{kind}:{fingerprint:016x}")
}

/// What the vectors of a relation have in common, and what others must have to be comparable.
pub(crate) struct Provenance {
    pub relation: &'static str,
    pub model: Option<String>,
    /// `None` if there are no vectors.
    pub width: Option<usize>,
    /// Without a `model`: the first that a checked row named, and that row.
    pub first_named: OnceLock<(String, String)>,
}

impl Provenance {
    /// Fails if the rows of `input` name more than one model.
    pub fn of(input: &Input) -> Result<Self> {
        let names = names(input)?;
        let first = named_rows(names.as_ref()).next();
        if let Some((row, model)) = first {
            check_model(input, names.as_ref(), model, &input.describe_row(row))?;
        }
        Ok(Self {
            relation: input.name(),
            model: first.map(|(_, model)| model.to_owned()),
            width: input.width(0),
            first_named: OnceLock::new(),
        })
    }

    /// Fails unless every vector of `input` is comparable with these.
    pub fn check(&self, input: &Input) -> Result<()> {
        let relation = self.relation;
        let names = names(input)?;
        if let Some(model) = &self.model {
            check_model(input, names.as_ref(), model, relation)?;
        } else if let Some((row, model)) = named_rows(names.as_ref()).next() {
            let first = || (model.to_owned(), input.describe_row(row));
            let (model, whose) = self.first_named.get_or_init(first);
            check_model(input, names.as_ref(), model, whose)?;
        }
        let Some(width) = self.width else {
            return Ok(());
        };
        match (0..input.len()).find(|&row| input.width(row) != Some(width)) {
            Some(row) => exec_err!(
                "the vector of {} has {}, but those of {relation} have {width}; use vectors of \
                 one model, or name their column with vector =>",
                input.describe_row(row),
                counted(input.width(row).unwrap_or(0), "element")
            ),
            None => Ok(()),
        }
    }
}

fn names(input: &Input) -> Result<Option<ArrayRef>> {
    input.extra(EMBEDDING_MODEL, &DataType::Utf8View)
}

fn named_rows(names: Option<&ArrayRef>) -> impl Iterator<Item = (usize, &str)> {
    let names = names.into_iter().flat_map(|it| it.as_string_view());
    names.enumerate().filter_map(|(row, it)| Some((row, it?)))
}

fn check_model(input: &Input, names: Option<&ArrayRef>, model: &str, whose: &str) -> Result<()> {
    match named_rows(names).find(|(_, it)| *it != model) {
        Some((row, other)) => exec_err!(
            "the vector of {} is from the model {other}, but the model of {whose} is {model}; \
             embed all texts with one model",
            input.describe_row(row)
        ),
        None => Ok(()),
    }
}
