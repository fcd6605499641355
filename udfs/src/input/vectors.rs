//! Reads vectors from any Arrow list of any numeric type, straight into the rows of a matrix.

use std::ops::Range;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, GenericListArray, GenericListViewArray, OffsetSizeTrait,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float16Type, Float32Type, Float64Type};
use datafusion::common::Result;
use half::slice::HalfFloatSliceExt;
use ndarray::Array2;
use rayon::prelude::*;

/// A thread converts at least this many elements at a time.
const PIECE: usize = 1 << 15;

/// Whether a column of this type can be read as vectors.
pub(crate) fn holds_vectors(column: &DataType) -> bool {
    let numeric = |element: &DataType| element.is_numeric() || element.is_null();
    column.is_null() || element_type(column).is_some_and(numeric)
}

/// The type of a list's elements; `None` for a type that is no list.
fn element_type(list: &DataType) -> Option<&DataType> {
    match list {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => Some(element.data_type()),
        _ => None,
    }
}

/// Where one vector lies.
#[derive(Clone)]
pub(crate) struct Span {
    chunk: usize,
    elements: Range<usize>,
}

impl Span {
    pub fn len(&self) -> usize {
        self.elements.len()
    }
}

/// The elements of a column's vectors: one array of floats for each batch.
#[derive(Default)]
pub(crate) struct Elements {
    chunks: Vec<ArrayRef>,
    /// The size of the chunks that are copies.
    pub copied_bytes: usize,
}

impl Elements {
    /// Adds one batch of the column, and returns the spans of its vectors that are not NULL.
    pub fn push(&mut self, column: &dyn Array) -> Result<Vec<Span>> {
        let (elements, ranges) = match column.data_type() {
            DataType::List(_) => list_parts(column.as_list::<i32>()),
            DataType::LargeList(_) => list_parts(column.as_list::<i64>()),
            DataType::ListView(_) => view_parts(column.as_list_view::<i32>()),
            DataType::LargeListView(_) => view_parts(column.as_list_view::<i64>()),
            DataType::FixedSizeList(_, size) => {
                let size = *size as usize;
                let ranges = (0..column.len()).map(|row| row * size..(row + 1) * size);
                (column.as_fixed_size_list().values(), ranges.collect())
            }
            DataType::Dictionary(_, lists) => return self.push(&cast(column, lists)?),
            // Planning lets nothing else through but a column of NULLs.
            _ => return Ok(Vec::new()),
        };
        // A batch may be a small slice of a large array.
        let start = ranges.iter().map(|it| it.start).min().unwrap_or(0);
        let end = ranges.iter().map(|it| it.end).max().unwrap_or(0);
        let mut elements = elements.slice(start, end - start);
        if !elements.data_type().is_floating() {
            elements = cast(&elements, &DataType::Float64)?;
            self.copied_bytes += elements.get_buffer_memory_size();
        }
        let chunk = self.chunks.len();
        self.chunks.push(elements);
        let present = (ranges.into_iter().enumerate()).filter(|(row, _)| column.is_valid(*row));
        let span = |(_, range): (usize, Range<usize>)| Span {
            chunk,
            elements: range.start - start..range.end - start,
        };
        Ok(present.map(span).collect())
    }

    pub fn has_null(&self, span: &Span) -> bool {
        let nulls = self.chunks[span.chunk].nulls();
        nulls.is_some_and(|nulls| {
            nulls.null_count() > 0 && nulls.slice(span.elements.start, span.len()).null_count() > 0
        })
    }

    /// The vectors at `spans`, each of `width` elements.
    pub fn matrix(&self, spans: &[Span], width: usize) -> Array2<f64> {
        let mut values = vec![0.0; spans.len() * width];
        (values.par_chunks_mut(width.max(1)).zip(spans))
            .with_min_len(PIECE.div_ceil(width.max(1)))
            .for_each(|(row, span)| self.copy(span, row));
        Array2::from_shape_vec((spans.len(), width), values).expect("the sizes agree")
    }

    /// Copies the vector at `span` into `row`, which has its length.
    pub fn copy(&self, span: &Span, row: &mut [f64]) {
        let (chunk, range) = (&self.chunks[span.chunk], span.elements.clone());
        if let Some(halves) = chunk.as_primitive_opt::<Float16Type>() {
            halves.values()[range].convert_to_f64_slice(row);
        } else if let Some(singles) = chunk.as_primitive_opt::<Float32Type>() {
            for (to, &from) in row.iter_mut().zip(&singles.values()[range]) {
                *to = f64::from(from);
            }
        } else {
            row.copy_from_slice(&chunk.as_primitive::<Float64Type>().values()[range]);
        }
    }
}

fn list_parts<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> (&ArrayRef, Vec<Range<usize>>) {
    let ranges = (lists.offsets().windows(2)).map(|ends| ends[0].as_usize()..ends[1].as_usize());
    (lists.values(), ranges.collect())
}

fn view_parts<O: OffsetSizeTrait>(
    lists: &GenericListViewArray<O>,
) -> (&ArrayRef, Vec<Range<usize>>) {
    let ranges = (lists.offsets().iter().zip(lists.sizes()))
        .map(|(start, size)| start.as_usize()..start.as_usize() + size.as_usize());
    (lists.values(), ranges.collect())
}
