//! Turns a set of edges into loops to walk.

use crate::topology::edge::Edge;

/// A row of a loop, and the edge to the next.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub row: u32,
    pub edge: Edge,
}

pub(super) type Loop = Vec<Step>;

/// Splits a cycle into loops that repeat no row. The first starts along the cycle's first edge.
pub(super) fn split(cycle: &[Edge]) -> Vec<Loop> {
    // Both ends of every edge, by row. A row is known by the place of its first end.
    let mut ends: Vec<(u32, usize)> = cycle
        .iter()
        .enumerate()
        .flat_map(|(index, edge)| edge.rows().map(|row| (row, index)))
        .collect();
    ends.sort_unstable();
    let place = |row: u32| ends.partition_point(|end| end.0 < row);
    let mut is_walked = vec![false; cycle.len()];
    let mut place_on_path = vec![None; ends.len()];
    let mut loops = Vec::new();
    for (index, start) in cycle.iter().enumerate() {
        let (mut path, mut row, first) = (Loop::new(), start.rows()[0], loops.len());
        // Every row has an even number of edges, so the walk can stop only where it began.
        while !(is_walked[index] && path.is_empty()) {
            let at = place(row);
            if let Some(from) = place_on_path[at] {
                loops.push(path.split_off(from));
                loops[loops.len() - 1]
                    .iter()
                    .for_each(|step| place_on_path[place(step.row)] = None);
                continue;
            }
            let (_, next) = *ends[at..]
                .iter()
                .find(|end| !is_walked[end.1])
                .expect("a cycle has no dead end");
            (is_walked[next], place_on_path[at]) = (true, Some(path.len()));
            path.push(Step {
                row,
                edge: cycle[next],
            });
            let [a, b] = cycle[next].rows();
            row = if a == row { b } else { a };
        }
        if loops.len() > first {
            loops[first..].rotate_right(1);
        }
    }
    loops
}
