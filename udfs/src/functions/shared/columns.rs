//! Result columns that several functions have, and builders of plain columns.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float32Builder, Float64Array, Int64Array, ListBuilder, StringArray, StringBuilder,
};
use ndarray::ArrayView1;

use crate::operator::{Column, ColumnType};

pub(crate) const GROUP: Column = Column::new(
    "group",
    ColumnType::Group,
    "The column that `group_by` names, under its own name.",
);

pub(crate) const INPUT: Column = Column::new(
    "in.*",
    ColumnType::Input,
    "Every row and column of the first relation. The columns below replace those of their names, \
     and are NULL in a row that took no part.",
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

/// A column of Utf8 with one value, or NULL, for each of `rows`.
pub(crate) fn texts<'a, T, V: AsRef<str>>(
    rows: &'a [T],
    value: impl Fn(&'a T) -> Option<V>,
) -> Option<ArrayRef> {
    Some(Arc::new(rows.iter().map(value).collect::<StringArray>()))
}

/// A column with these lists of Utf8.
pub(crate) fn text_lists<L: AsRef<[String]>>(lists: impl Iterator<Item = Option<L>>) -> ArrayRef {
    let mut column = ListBuilder::new(StringBuilder::new());
    for list in lists {
        column.append_option(list.as_ref().map(|it| it.as_ref().iter().map(Some)));
    }
    Arc::new(column.finish())
}

/// A column of lists of Float32 with one vector, or NULL, for each of `rows`.
pub(crate) fn vectors<'a, 'v, T, V: Into<ArrayView1<'v, f32>>>(
    rows: &'a [T],
    value: impl Fn(&'a T) -> Option<V>,
) -> Option<ArrayRef> {
    let vectors: Vec<_> = rows.iter().map(|row| value(row).map(V::into)).collect();
    let elements = vectors.iter().flatten().map(|it| it.len()).sum();
    let mut column =
        ListBuilder::with_capacity(Float32Builder::with_capacity(elements), rows.len());
    for vector in vectors {
        if let Some(vector) = vector {
            match vector.as_slice() {
                Some(elements) => column.values().append_slice(elements),
                None => column.values().append_slice(&vector.to_vec()),
            }
        }
        column.append(vector.is_some());
    }
    Some(Arc::new(column.finish()))
}
