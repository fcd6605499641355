//! Sorts pairs of slots into near, far and unsure, by their lattice distance.
//!
//! In high dimension this is a blocked matrix product. In low dimension most panels lie wholly
//! out of reach, and a ball round each rules them out thirty-two at a time.

use std::ops::Range;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::lanes::{Lanes, Line, Plain, Roots, with_lanes};
use super::lattice::Lattice;
use crate::{Control, Result, bits};

/// Balls rule little out in more dimensions than this.
const BALLS_UP_TO: usize = 12;

/// Lattice distances: below `near` a pair is surely before some range of scales, and from `far`
/// on surely after it. They hold for rounded roots too.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub near: u16,
    pub far: u16,
}

impl Bounds {
    #[inline(always)]
    pub fn squared(self) -> [i32; 2] {
        [self.near, self.far].map(|root| i32::from(root).saturating_mul(i32::from(root)))
    }
}

/// The balls round thirty-two consecutive panels.
pub(crate) struct Balls {
    centres: [Vec<Line>; 2],
    radii: Roots,
}

impl Balls {
    /// The balls of all panels; none in high dimension.
    pub fn all(lattice: &Lattice, dims: usize) -> Vec<Self> {
        let len = lattice.rows.len() as u32;
        let ball = |first: u32| {
            let rows = (first.min(len - 1)..len.min(first + 16)).map(|slot| lattice.slot(slot));
            let mut centre = vec![0; lattice.stride()];
            let (length, cells) = centre.split_at_mut(1);
            for (k, cell) in cast_slice_mut::<i32, i16>(cells).iter_mut().enumerate() {
                let sum: i32 = rows
                    .clone()
                    .map(|row| i32::from(cast_slice::<i32, i16>(&row[1..])[k]))
                    .sum();
                *cell = (sum / rows.len() as i32) as i16;
                length[0] += i32::from(*cell).pow(2);
            }
            let squared = rows.map(|row| Plain.pair(row, &centre)).max().unwrap_or(0);
            (centre, squared.isqrt() as u16 + 2)
        };
        let starts = (0..len).step_by(32 * 16).filter(|_| dims <= BALLS_UP_TO);
        let of_panels = |start: u32| {
            let balls: [_; 32] = std::array::from_fn(|panel| ball(start + 16 * panel as u32));
            let panel = |first: usize| {
                (0..lattice.stride())
                    .map(|k| std::array::from_fn(|lane| balls[first + lane].0[k]))
                    .collect()
            };
            Self {
                centres: [panel(0), panel(16)],
                radii: balls.each_ref().map(|ball| ball.1),
            }
        };
        starts.map(of_panels).collect()
    }

    /// A bit for each panel that may have a slot within `far` of `row`.
    #[inline(always)]
    pub fn within(&self, lanes: impl Lanes, row: &[i32], far: u16) -> u32 {
        let low = lanes.roots(&lanes.block([row], &self.centres[0])[0]);
        let high = lanes.roots(&lanes.block([row], &self.centres[1])[0]);
        lanes.at_least(
            self.radii,
            lanes.shrunk(pulp::cast([low, high]), far, u16::MAX),
        )
    }
}

/// Calls `visit` with an index into `slots`, one of `words` of columns, the columns that are near
/// and those that are unsure. Words that are all far are left out.
#[inline(always)]
pub(crate) fn screen(
    lattice: &Lattice,
    slots: &[u32],
    words: Range<usize>,
    bounds: Bounds,
    control: &Control,
    mut visit: impl FnMut(usize, usize, u64, u64),
) -> Result<()> {
    let (squared, len) = (bounds.squared(), lattice.rows.len());
    if !lattice.balls.is_empty() {
        with_lanes!(|lanes| for (index, &slot) in slots.iter().enumerate() {
            let row = lattice.slot(slot);
            for group in words.start / 8..words.end.div_ceil(8) {
                let mut panels = lattice.balls[group].within(lanes, row, bounds.far);
                while panels != 0 {
                    let shift = panels.trailing_zeros() & !3;
                    let word = group * 8 + shift as usize / 4;
                    panels &= !(15 << shift);
                    if words.contains(&word) {
                        let mut masks = [[0; 2]];
                        for quarter in 0..4 {
                            mark(
                                lanes,
                                lanes.block([row], lattice.panel(word * 4 + quarter)),
                                squared,
                                quarter,
                                &mut masks,
                            );
                        }
                        let ([[near, within]], real) = (masks, bits::word_below(word, len));
                        visit(index, word, near & real, within & !near & real);
                    }
                }
            }
        });
        return control.check();
    }
    let rows: Vec<&[i32]> = slots.iter().map(|&slot| lattice.slot(slot)).collect();
    let (fours, rest) = rows.as_chunks::<4>();
    let mut masks = vec![[0u64; 2]; slots.len()];
    with_lanes!(|lanes| {
        for word in words.clone() {
            control.check()?;
            for quarter in 0..4 {
                let panel = lattice.panel(word * 4 + quarter);
                let (of_fours, of_rest) = masks.split_at_mut(fours.len() * 4);
                for (&rows, masks) in fours.iter().zip(of_fours.as_chunks_mut().0) {
                    mark(lanes, lanes.block(rows, panel), squared, quarter, masks);
                }
                for (&row, masks) in rest.iter().zip(of_rest.as_chunks_mut().0) {
                    mark(lanes, lanes.block([row], panel), squared, quarter, masks);
                }
            }
            let real = bits::word_below(word, len);
            for (index, masks) in masks.iter_mut().enumerate() {
                if masks[1] != 0 {
                    let [near, within] = std::mem::take(masks);
                    visit(index, word, near & real, within & !near & real);
                }
            }
        }
        Ok(())
    })
}

/// Sets, in one quarter of each row's two masks, the columns below each of two bounds.
#[inline(always)]
fn mark<const R: usize>(
    lanes: impl Lanes,
    block: [Line; R],
    [near, far]: [i32; 2],
    quarter: usize,
    masks: &mut [[u64; 2]; R],
) {
    for (line, masks) in block.iter().zip(masks) {
        masks[0] |= u64::from(lanes.below(line, near)) << (16 * quarter);
        masks[1] |= u64::from(lanes.below(line, far)) << (16 * quarter);
    }
}
