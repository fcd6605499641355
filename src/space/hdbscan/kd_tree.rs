//! Searches in few dimensions. Distances are squared, and those to boxes are summed in the same
//! order as those to rows, so that rounding never puts a box farther than a row in it.

use rayon::prelude::*;

use super::spanning::{Edge, Probe, Round, Search};
use crate::bits::ones;
use crate::control::Reservation;
use crate::simd::with_simd;
use crate::space::Points;
use crate::{Control, Result};

/// Rows in a leaf. Only the last leaf may have fewer.
const LEAF: usize = 32;
/// Children of a node.
const FAN: usize = 8;
/// Rows in a parallel task.
const CHUNK: usize = 256;
/// Stands for the component of a node whose rows have several.
const MIXED: u32 = u32::MAX;

/// The lowest and the highest values of one coordinate in each child of a node.
type Sides = [[f64; FAN]; 2];

/// Node `i` of level 0 is the leaf of rows `LEAF * i..`, and node `i` of a higher level has the
/// children `FAN * i..` on the level below.
pub(super) struct KdTree<'a> {
    points: &'a Points,
    rows: Vec<u32>,
    /// By leaf and dimension.
    coordinates: Vec<[f64; LEAF]>,
    /// By the children's level, then by parent and dimension.
    boxes: Vec<Vec<Sides>>,
    _memory: Reservation,
}

/// What a walk from a point looks for.
trait Goal {
    /// The distance beyond which nothing is of use.
    fn radius(&self) -> f64;
    /// Whether to enter a node at a distance within the radius.
    fn enters(&self, level: usize, node: usize, distance: f64) -> bool;
    fn offer(&mut self, row: u32, distance: f64);
}

impl<'a> KdTree<'a> {
    pub fn new(points: &'a Points, mut rows: Vec<u32>, control: &Control) -> Result<Self> {
        let dims = points.dims();
        let memory = control.reserve((rows.len() + 8 * LEAF) * (10 * dims + 8))?;
        arrange(points, &mut rows, control)?;
        let mut coordinates = vec![[f64::INFINITY; LEAF]; rows.len().div_ceil(LEAF) * dims];
        for (slot, &row) in rows.iter().enumerate() {
            for (k, &x) in points.row(row).iter().enumerate() {
                coordinates[slot / LEAF * dims + k][slot % LEAF] = x;
            }
        }
        let (mut boxes, mut span) = (Vec::new(), LEAF);
        while span < rows.len() {
            control.check()?;
            let empty = [[f64::INFINITY; FAN], [f64::NEG_INFINITY; FAN]];
            let mut level = vec![empty; rows.len().div_ceil(span * FAN) * dims];
            for (node, rows) in rows.chunks(span).enumerate() {
                for (k, (low, high)) in extent(points, rows).into_iter().enumerate() {
                    let [lows, highs] = &mut level[node / FAN * dims + k];
                    (lows[node % FAN], highs[node % FAN]) = (low, high);
                }
            }
            boxes.push(level);
            span *= FAN;
        }
        Ok(Self {
            points,
            rows,
            coordinates,
            boxes,
            _memory: memory,
        })
    }

    /// Shows `goal` the rows under a node, nearer children first.
    fn walk(&self, level: usize, node: usize, point: &[f64], goal: &mut impl Goal) {
        with_simd!({
            if level == 0 {
                return self.visit_leaf(node, point, goal);
            }
            let mut distances = [0.0; FAN];
            let sides = &self.boxes[level - 1][node * point.len()..];
            for ([lows, highs], x) in sides.iter().zip(point) {
                for child in 0..FAN {
                    let gap = larger(larger(lows[child] - x, x - highs[child]), 0.0);
                    distances[child] += gap * gap;
                }
            }
            let mut left = within(&distances, goal.radius());
            while left != 0 {
                let nearer = |a: usize, b: usize| if distances[b] < distances[a] { b } else { a };
                let child = ones(0, left)
                    .map(|child| child as usize)
                    .reduce(nearer)
                    .unwrap_or(0);
                let (index, distance) = (node * FAN + child, distances[child]);
                if goal.enters(level - 1, index, distance) {
                    match level {
                        1 => self.visit_leaf(index, point, goal),
                        _ => self.walk(level - 1, index, point, goal),
                    }
                }
                left &= !(1 << child) & within(&distances, goal.radius());
            }
        });
    }

    #[inline(always)]
    fn visit_leaf(&self, leaf: usize, point: &[f64], goal: &mut impl Goal) {
        let mut distances = [0.0; LEAF];
        for (values, x) in self.coordinates[leaf * point.len()..].iter().zip(point) {
            for lane in 0..LEAF {
                distances[lane] += (values[lane] - x) * (values[lane] - x);
            }
        }
        let rows = &self.rows[leaf * LEAF..];
        for lane in ones(0, within(&distances, goal.radius())).map(|lane| lane as usize) {
            if let Some(&row) = rows.get(lane) {
                goal.offer(row, distances[lane]);
            }
        }
    }

    fn run(&self, row: u32, goal: &mut impl Goal) {
        self.walk(self.boxes.len(), 0, self.points.row(row), goal);
    }

    /// For each level and node, the component of all its rows and their least core distance.
    fn summaries(&self, round: &Round) -> Vec<Vec<(u32, f64)>> {
        let merge =
            |a: (u32, f64), b: (u32, f64)| (if a.0 == b.0 { a.0 } else { MIXED }, a.1.min(b.1));
        let own = |&row: &u32| (round.components[row as usize], round.cores[row as usize]);
        let leaves = self
            .rows
            .chunks(LEAF)
            .filter_map(|rows| rows.iter().map(own).reduce(merge));
        let parents = |level: &Vec<(u32, f64)>| {
            let nodes = level.chunks(FAN);
            Some(
                nodes
                    .filter_map(|nodes| nodes.iter().copied().reduce(merge))
                    .collect(),
            )
        };
        let levels = std::iter::successors(Some(leaves.collect()), parents);
        levels.take(self.boxes.len()).collect()
    }
}

impl Search for KdTree<'_> {
    fn rows(&self) -> &[u32] {
        &self.rows
    }

    fn nearest<T: Send>(
        &self,
        k: usize,
        control: &Control,
        keep: impl Fn(u32, &[(u32, f64)]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let _memory = control.reserve(rayon::current_num_threads() * 16 * k)?;
        let stage = control.stage(self.rows.len());
        let task = |rows: &[u32]| {
            let mut nearest = Nearest(Vec::new());
            stage.advance(rows.len());
            let search = |&row: &u32| {
                control.check()?;
                nearest.0.clear();
                nearest.0.resize(k, (u32::MAX, f64::MAX));
                self.run(row, &mut nearest);
                Ok(keep(row, &nearest.0))
            };
            rows.iter().map(search).collect()
        };
        let chunks: Vec<Vec<T>> = self
            .rows
            .par_chunks(CHUNK)
            .map(task)
            .collect::<Result<_>>()?;
        Ok(chunks.into_iter().flatten().collect())
    }

    fn probe(&self, rows: &[u32], round: &Round, control: &Control) -> Result<Vec<Edge>> {
        let summaries = &self.summaries(round);
        let search = |&row: &u32| {
            control.check()?;
            let probe = round.probe(row);
            let mut outward = Outward { probe, summaries };
            self.run(row, &mut outward);
            Ok(outward.probe.best)
        };
        let edges = rows.par_iter().with_min_len(CHUNK).map(search).collect();
        control.stage(1).advance(1);
        edges
    }
}

/// The nearest rows so far and their distances, in order.
struct Nearest(Vec<(u32, f64)>);

impl Goal for Nearest {
    #[inline(always)]
    fn radius(&self) -> f64 {
        self.0[self.0.len() - 1].1
    }

    #[inline(always)]
    fn enters(&self, _: usize, _: usize, _: f64) -> bool {
        true
    }

    #[inline(always)]
    fn offer(&mut self, row: u32, distance: f64) {
        let before = |other: (u32, f64)| distance < other.1 || distance == other.1 && row < other.0;
        let mut place = self.0.len() - 1;
        if before(self.0[place]) {
            while place > 0 && before(self.0[place - 1]) {
                self.0[place] = self.0[place - 1];
                place -= 1;
            }
            self.0[place] = (row, distance);
        }
    }
}

struct Outward<'a> {
    probe: Probe<'a>,
    summaries: &'a [Vec<(u32, f64)>],
}

impl Goal for Outward<'_> {
    #[inline(always)]
    fn radius(&self) -> f64 {
        self.probe.limit().min(f64::MAX)
    }

    #[inline(always)]
    fn enters(&self, level: usize, node: usize, distance: f64) -> bool {
        let (component, core) = self.summaries[level][node];
        component != self.probe.component && self.probe.wants(distance, core)
    }

    #[inline(always)]
    fn offer(&mut self, row: u32, distance: f64) {
        if self.probe.admits(row) {
            self.probe.offer(row, distance);
        }
    }
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// A bit for each distance up to `radius`.
#[inline(always)]
fn within<const N: usize>(distances: &[f64; N], radius: f64) -> u64 {
    let mut mask = 0;
    for (lane, &distance) in distances.iter().enumerate() {
        mask |= u64::from(distance <= radius) << lane;
    }
    mask
}

/// The lowest and highest value of each coordinate.
fn extent(points: &Points, rows: &[u32]) -> Vec<(f64, f64)> {
    let mut extent = vec![(f64::INFINITY, f64::NEG_INFINITY); points.dims()];
    for &row in rows {
        for ((low, high), &x) in extent.iter_mut().zip(points.row(row)) {
            (*low, *high) = (if x < *low { x } else { *low }, larger(x, *high));
        }
    }
    extent
}

/// Orders rows by cutting them across their widest side, where one node ends and another begins.
fn arrange(points: &Points, rows: &mut [u32], control: &Control) -> Result<()> {
    if rows.len() <= LEAF {
        return Ok(());
    }
    control.check()?;
    let widths = extent(points, rows)
        .into_iter()
        .map(|(low, high)| high - low);
    let widest = widths.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
    let k = widest.map_or(0, |(k, _)| k);
    let cut = rows.len().next_power_of_two() / 2;
    rows.select_nth_unstable_by(cut, |&a, &b| points.row(a)[k].total_cmp(&points.row(b)[k]));
    let (low, high) = rows.split_at_mut(cut);
    let half = |rows| arrange(points, rows, control);
    if cut < 4 * CHUNK {
        return half(low).and(half(high));
    }
    let (low, high) = rayon::join(|| half(low), || half(high));
    low.and(high)
}
