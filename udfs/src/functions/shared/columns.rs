//! The result columns that describe a hole, and builders of plain columns.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array};

use crate::operator::{Column, ColumnType};

pub(crate) const GROUP: Column = Column::new(
    "group",
    ColumnType::Group,
    "The column that `group_by` names, under its own name.",
);

pub(crate) const HOLE_ID: Column = Column::new(
    "hole_id",
    ColumnType::Integer,
    "The rank by persistence, from 1. The same rows and metric give the same rank in every \
     function; other rows give unrelated ranks.",
);

pub(crate) const BIRTH: Column = Column::new(
    "birth",
    ColumnType::Number,
    "The distance at which the hole appears.",
);

pub(crate) const PERSISTENCE: Column =
    Column::new("persistence", ColumnType::Number, "`death - birth`.");

/// A column of Int64 with one value, or NULL, for each of `rows`.
pub(crate) fn integers<T, V: Into<Option<usize>>>(
    rows: &[T],
    value: impl Fn(&T) -> V,
) -> Option<ArrayRef> {
    let values = rows.iter().map(|row| Some(value(row).into()? as i64));
    Some(Arc::new(values.collect::<Int64Array>()))
}

/// A column of Float64 with one value, or NULL, for each of `rows`.
pub(crate) fn numbers<T, V: Into<Option<f64>>>(
    rows: &[T],
    value: impl Fn(&T) -> V,
) -> Option<ArrayRef> {
    let values = rows.iter().map(|row| value(row).into());
    Some(Arc::new(values.collect::<Float64Array>()))
}
