//! Splits packed rows into cells round centres (k-means), so that a query can skip most of them.

use rayon::prelude::*;

use super::panels::Panels;
use crate::space::lattice::round_into;
use crate::{Control, Result};

/// Rows per centre in the sample that the centres are fitted to.
const SAMPLE: usize = 32;
const ROUNDS: usize = 4;
/// Rows in a parallel task.
const CHUNK: usize = 256;

/// Returns `count` centres, and for each the indices of the rows that are nearest to it.
pub(super) fn partition(
    packed: &[i32],
    stride: usize,
    count: usize,
    control: &Control,
) -> Result<(Panels, Vec<Vec<u32>>)> {
    let len = packed.len() / stride;
    let row = |index: u32| &packed[index as usize * stride..][..stride];
    let spread = |taken: usize| (0..taken).map(move |index| (index * len / taken) as u32);
    let sample: Vec<u32> = spread(len.min(SAMPLE * count)).collect();
    let mut centres: Vec<Vec<i32>> = spread(count).map(|index| row(index).to_vec()).collect();
    let panels = |centres: &[Vec<i32>]| {
        Panels::new(
            &centres.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            stride,
            control,
        )
    };
    for _ in 0..ROUNDS {
        let cells = assign(packed, stride, &sample, &panels(&centres)?, control)?;
        let filled = centres.par_iter_mut().zip(cells);
        filled.for_each(|(centre, cell)| move_to_mean(centre, cell.into_iter().map(row)));
    }
    let (centres, all) = (panels(&centres)?, spread(len).collect::<Vec<_>>());
    let cells = assign(packed, stride, &all, &centres, control)?;
    Ok((centres, cells))
}

fn move_to_mean<'a>(centre: &mut [i32], rows: impl ExactSizeIterator<Item = &'a [i32]>) {
    let (count, mut sums) = (rows.len(), vec![0i64; 2 * (centre.len() - 1)]);
    for row in rows {
        let cells: &[i16] = bytemuck::cast_slice(&row[1..]);
        for (sum, &cell) in sums.iter_mut().zip(cells) {
            *sum += i64::from(cell);
        }
    }
    if count > 0 {
        // Dividing towards 0 keeps the mean inside the grid's ball.
        round_into(centre, sums.iter().map(|sum| (sum / count as i64) as f64));
    }
}

/// Sorts `rows` by their nearest centre; the first, if several are as near.
fn assign(
    packed: &[i32],
    stride: usize,
    rows: &[u32],
    centres: &Panels,
    control: &Control,
) -> Result<Vec<Vec<u32>>> {
    let mut nearest = vec![0; rows.len()];
    let tasks = nearest.par_chunks_mut(CHUNK).zip(rows.par_chunks(CHUNK));
    tasks.try_for_each(|(nearest, rows)| {
        let own = rows
            .iter()
            .map(|&row| &packed[row as usize * stride..][..stride]);
        let own = own.collect::<Vec<_>>().concat();
        let queries: Vec<u32> = (0..rows.len() as u32).collect();
        let bounds = &mut [i32::MAX; CHUNK];
        centres.scan(&own, &queries, bounds, control, |query, centre, squared| {
            nearest[query] = centre;
            squared
        })
    })?;
    let mut cells = vec![Vec::new(); centres.len()];
    for (&row, centre) in rows.iter().zip(nearest) {
        cells[centre].push(row);
    }
    Ok(cells)
}
