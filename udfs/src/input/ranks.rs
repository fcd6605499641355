//! Replaces values of any type by their ranks, so that sorting and grouping work on integers.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use datafusion::arrow::compute::{SortOptions, take};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::utils::normalize_float_zero;
use datafusion::common::{HashMap, Result};
use rayon::prelude::*;

/// A column as positions in the list of its distinct values.
pub(crate) struct Ranks {
    /// Ascending, with NULL last.
    pub distinct: ArrayRef,
    /// For each row, its value's position in `distinct`.
    pub of_row: Vec<u32>,
}

impl Ranks {
    /// Ranks a column of fewer than 2^32 rows.
    pub fn new(column: &ArrayRef) -> Result<Self> {
        // As in GROUP BY, -0.0 is 0.0.
        let column = &normalize_float_zero(column);
        let order = SortOptions::default().nulls_last();
        let field = SortField::new_with_options(column.data_type().clone(), order);
        let rows = RowConverter::new(vec![field])?.convert_columns(&[Arc::clone(column)])?;

        // Values repeat in groups and in pairs, so only the first row of each is sorted.
        let mut first_rows = HashMap::new();
        let first_of_row: Vec<u32> = (rows.iter().zip(0..))
            .map(|(value, row)| *first_rows.entry(value.data()).or_insert(row))
            .collect();
        let mut sorted: Vec<(&[u8], u32)> = first_rows.into_iter().collect();
        sorted.par_sort_unstable();

        let mut of_row = vec![0; column.len()];
        for (rank, &(_, first)) in (0..).zip(&sorted) {
            of_row[first as usize] = rank;
        }
        for (row, first) in first_of_row.into_iter().enumerate() {
            of_row[row] = of_row[first as usize];
        }
        let firsts = UInt32Array::from_iter_values(sorted.iter().map(|&(_, first)| first));
        Ok(Self {
            distinct: pick(column, &firsts)?,
            of_row,
        })
    }
}

/// The values at `positions`, holding no memory of the others.
pub(crate) fn pick(values: &dyn Array, positions: &UInt32Array) -> Result<ArrayRef> {
    let picked = take(values, positions, None)?;
    Ok(match picked.as_string_view_opt() {
        Some(views) => Arc::new(views.gc()),
        None => picked,
    })
}
