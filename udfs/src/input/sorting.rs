//! Makes an [`Input`] of gathered batches: drops the rows that take no part, and sorts the rest.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_empty_array};
use datafusion::arrow::compute::{cast, concat, filter, is_not_null};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{HashMap, Result, exec_err, internal_err};
use lacuna::Control;
use rayon::prelude::*;

use super::vectors::{Elements, Span};
use super::{Gathered, Input, Layout, Payload, Ranks, Shape};
use crate::operator::engine_error;
use crate::wording::counted;

/// Rows are numbered in 32 bits, and a pair has two ends.
const MAX_ROWS: usize = i32::MAX as usize;

/// What an id or a group value takes besides two copies of itself, while it is being ranked.
const RANKING_BYTES: usize = 64;

/// What is kept of an id in a row: its position, and a span or half a pair and the engine's copy.
const KEPT_BYTES: usize = 32;

/// A row's place in the order: the rank of its group, and of its id.
type Key = (u32, u32);

impl Input {
    pub fn new(layout: &Layout, gathered: Gathered, control: &Control) -> Result<Self> {
        let Some(payload) = layout.payload else {
            return internal_err!("a call was run before its options were bound");
        };
        let batches = &gathered.batches[..];
        let all_rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        if all_rows > MAX_ROWS {
            let (rows, limit) = (all_rows, MAX_ROWS);
            return Err(engine_error(lacuna::Error::TooManyRows { rows, limit }));
        }
        let read = |columns: &[usize], to: &DataType| present(batches, columns, to, payload);
        let ids = read(&layout.keys, &layout.id_type)?;
        if ids.logical_null_count() > 0 {
            return exec_err!(
                "{} has {} in {}; give every row one, or leave those rows out",
                layout.relation,
                counted(ids.logical_null_count(), "NULL"),
                layout.shape.keys().join(" or ")
            );
        }
        let groups = layout.group.as_ref();
        let groups = (groups.map(|it| read(&[it.index], &it.data_type))).transpose()?;
        let rows = ids.len() / layout.keys.len();

        let ranking = |it: &ArrayRef| 2 * it.get_buffer_memory_size() + it.len() * RANKING_BYTES;
        let kept = ids.len() * KEPT_BYTES;
        let ranking = ranking(&ids) + groups.as_ref().map_or(0, ranking);
        let mut memory = control.reserve(kept + ranking).map_err(engine_error)?;
        let (ids, groups) = rayon::join(|| Ranks::new(&ids), || groups.as_ref().map(Ranks::new));
        let (ids, groups) = (ids?, groups.transpose()?);
        control.check().map_err(engine_error)?;

        let group_count = groups.as_ref().map_or(1, |it| it.distinct.len());
        let group_of = |row: usize| groups.as_ref().map_or(0, |it| it.of_row[row % rows]);
        let keys = (ids.of_row.iter().enumerate()).map(|(row, &id)| (group_of(row), id));
        let keys: Vec<Key> = keys.collect();
        let (sorted, payload) = match layout.shape {
            Shape::Points => sort_points(keys, batches, payload)?,
            Shape::Pairs => sort_pairs(&keys, &read(&[payload], &DataType::Float64)?, group_count),
        };
        let copied = match &payload {
            Payload::Vectors(elements, _) => elements.copied_bytes,
            Payload::Distances(_) => 0,
        };
        let kept = kept + copied + ids.distinct.get_buffer_memory_size();
        memory.resize(kept).map_err(engine_error)?;

        let input = Self {
            layout: layout.clone(),
            ids: ids.distinct,
            id_of_row: sorted.iter().map(|&(_, id)| id).collect(),
            groups: group_ranges(&sorted, group_count),
            group_values: groups.map(|it| it.distinct),
            payload,
            null_rows: all_rows - rows,
            _memory: [gathered.memory, memory],
        };
        match sorted.windows(2).position(|pair| pair[0] == pair[1]) {
            Some(row) => exec_err!(
                "{} is in more than one row; keep one row for each id",
                input.describe_row(row)
            ),
            None => Ok(input),
        }
    }
}

/// The given columns one after another, as type `to`, without the rows whose payload is NULL.
fn present(
    batches: &[RecordBatch],
    columns: &[usize],
    to: &DataType,
    payload: usize,
) -> Result<ArrayRef> {
    let mut pieces = vec![new_empty_array(to)];
    for &column in columns {
        for batch in batches {
            let kept = filter(batch.column(column), &is_not_null(batch.column(payload))?)?;
            pieces.push(cast(&kept, to)?);
        }
    }
    let pieces: Vec<&dyn Array> = pieces.iter().map(AsRef::as_ref).collect();
    Ok(concat(&pieces)?)
}

fn sort_points(
    keys: Vec<Key>,
    batches: &[RecordBatch],
    column: usize,
) -> Result<(Vec<Key>, Payload)> {
    let mut elements = Elements::default();
    let mut spans = Vec::with_capacity(keys.len());
    for batch in batches {
        spans.extend(elements.push(batch.column(column))?);
    }
    let mut rows: Vec<(Key, Span)> = keys.into_iter().zip(spans).collect();
    rows.par_sort_unstable_by_key(|(key, _)| *key);
    let (keys, spans) = rows.into_iter().unzip();
    Ok((keys, Payload::Vectors(elements, spans)))
}

/// `ends` holds every source and then every target.
fn sort_pairs(ends: &[Key], distances: &ArrayRef, groups: usize) -> (Vec<Key>, Payload) {
    let mut row_of: HashMap<Key, u32> = HashMap::new();
    ends.iter().for_each(|&end| _ = row_of.insert(end, 0));
    let mut keys: Vec<Key> = row_of.keys().copied().collect();
    keys.par_sort_unstable();
    for rows in group_ranges(&keys, groups) {
        row_of.extend(keys[rows].iter().copied().zip(0..));
    }
    let (sources, targets) = ends.split_at(distances.len());
    let distances = distances.as_primitive::<Float64Type>().values();
    let mut pairs = vec![Vec::new(); groups];
    for ((source, target), &distance) in sources.iter().zip(targets).zip(distances) {
        pairs[source.0 as usize].push((row_of[source], row_of[target], distance));
    }
    (keys, Payload::Distances(pairs))
}

fn group_ranges(sorted: &[Key], groups: usize) -> Vec<Range<usize>> {
    let start = |group: usize| sorted.partition_point(|key| (key.0 as usize) < group);
    (0..groups).map(|it| start(it)..start(it + 1)).collect()
}
