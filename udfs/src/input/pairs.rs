//! Reads precomputed distances. Ids repeat in nearly every row, so each thread numbers those of
//! its batches as it meets them, and only the distinct ones are ranked.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Float64Type, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::new_group_values;
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use lacuna::Control;
use rayon::prelude::*;

use super::Layout;
use super::sorting::{Key, group_ranges, joined, present};
use crate::operator::engine_error;

pub(super) type Pair = (u32, u32, f64);

/// The pairs of a relation, with their ends numbered piece by piece.
pub(super) struct Pairs {
    pairs: Vec<Pair>,
    /// For each piece, how many pairs and how many distinct ends it has.
    pieces: Vec<(usize, usize)>,
}

impl Pairs {
    /// Returns the pairs, and the id and group of each piece's distinct ends.
    pub fn read(
        layout: &Layout,
        batches: &[RecordBatch],
        distance: usize,
        control: &Control,
    ) -> Result<(Self, ArrayRef, Option<ArrayRef>)> {
        // Partitions arrive interleaved. Pairs that were stored in order need no sorting if their
        // batches are put back in order.
        let first_pair = |batch: &RecordBatch| -> Result<Vec<ScalarValue>> {
            let first = |&key: &usize| ScalarValue::try_from_array(batch.column(key), 0);
            layout.keys.iter().map(first).collect()
        };
        let filled = batches.iter().filter(|batch| batch.num_rows() > 0);
        let batches = filled.map(|batch| Ok((first_pair(batch)?, batch)));
        let mut batches = batches.collect::<Result<Vec<_>>>()?;
        batches.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));
        let batches: Vec<&RecordBatch> = batches.into_iter().map(|(_, batch)| batch).collect();

        let count =
            |batch: &&RecordBatch| batch.num_rows() - batch.column(distance).logical_null_count();
        let mut pairs = vec![Pair::default(); batches.iter().map(count).sum()];
        let mut rest = &mut pairs[..];
        let per_piece = batches.len().div_ceil(rayon::current_num_threads()).max(1);
        let pieces = batches.chunks(per_piece).filter_map(|batches| {
            Some((
                batches,
                rest.split_off_mut(..batches.iter().map(count).sum())?,
            ))
        });
        let pieces = pieces
            .collect::<Vec<_>>()
            .into_par_iter()
            .map(|(batches, pairs)| {
                Ok((
                    pairs.len(),
                    number_ends(layout, batches, distance, pairs, control)?,
                ))
            });
        let pieces = pieces.collect::<Result<Vec<_>>>()?;
        let column = |index: usize, data_type| {
            joined(
                pieces.iter().map(|it| Ok(Arc::clone(&it.1[index]))),
                data_type,
            )
        };
        let ids = column(0, &layout.id_type)?;
        let groups = layout
            .group
            .as_ref()
            .map(|group| column(1, &group.data_type))
            .transpose()?;
        let pieces = pieces
            .iter()
            .map(|(pairs, ends)| (*pairs, ends[0].len()))
            .collect();
        Ok((Self { pairs, pieces }, ids, groups))
    }

    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    /// Given the key of each piece's ends, returns the distinct keys in order, and each group's
    /// pairs with their ends counted from the group's first key.
    pub fn by_group(mut self, ends: &[Key], groups: usize) -> (Vec<Key>, Vec<Vec<Pair>>) {
        let mut keys = ends.to_vec();
        keys.par_sort_unstable();
        keys.dedup();
        let ranges = group_ranges(&keys, groups);
        let row = |end: &Key| {
            (keys.partition_point(|key| key < end) - ranges[end.0 as usize].start) as u32
        };
        let rows: Vec<u32> = ends.par_iter().map(row).collect();
        let mut grouped = vec![Vec::new(); groups];
        let (mut rest, mut first) = (&mut self.pairs[..], 0);
        for &(count, distinct) in &self.pieces {
            let (ends, rows) = (&ends[first..], &rows[first..]);
            let renumbered =
                |(a, b, distance): Pair| (rows[a as usize], rows[b as usize], distance);
            let pairs = rest.split_off_mut(..count).unwrap_or_default();
            if groups == 1 {
                pairs
                    .par_iter_mut()
                    .for_each(|pair| *pair = renumbered(*pair));
            } else {
                for &mut pair in pairs {
                    grouped[ends[pair.0 as usize].0 as usize].push(renumbered(pair));
                }
            }
            first += distinct;
        }
        (
            keys,
            if groups == 1 {
                vec![self.pairs]
            } else {
                grouped
            },
        )
    }
}

/// Fills `pairs` from `batches`, and returns the id and, if there is one, the group of each number.
fn number_ends(
    layout: &Layout,
    batches: &[&RecordBatch],
    distance: usize,
    mut pairs: &mut [Pair],
    control: &Control,
) -> Result<Vec<ArrayRef>> {
    let group = layout.group.as_ref();
    let types = std::iter::once(&layout.id_type).chain(group.map(|it| &it.data_type));
    let fields: Vec<Field> = types.map(|it| Field::new("", it.clone(), true)).collect();
    let mut known = new_group_values(Arc::new(Schema::new(fields)), &GroupOrdering::None)?;
    let mut numbers = [Vec::new(), Vec::new()];
    for batch in batches {
        control.check().map_err(engine_error)?;
        let read = |column, to| present(batch, column, to, distance);
        let groups = group.map(|it| read(it.index, &it.data_type)).transpose()?;
        for (&key, numbers) in layout.keys.iter().zip(&mut numbers) {
            let columns = std::iter::once(read(key, &layout.id_type)?).chain(groups.clone());
            known.intern(&columns.collect::<Vec<_>>(), numbers)?;
        }
        let distances = read(distance, &DataType::Float64)?;
        let distances = distances.as_primitive::<Float64Type>().values();
        let own = pairs.split_off_mut(..distances.len()).unwrap_or_default();
        for (row, pair) in own.iter_mut().enumerate() {
            *pair = (
                numbers[0][row] as u32,
                numbers[1][row] as u32,
                distances[row],
            );
        }
    }
    known.emit(EmitTo::All)
}
