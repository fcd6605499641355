//! From a spanning tree to clusters: merges rows along its edges, least first, and keeps the
//! clusters whose excess of mass is no less than that of the best clusters inside them.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::spanning::Edge;
use crate::space::sets::DisjointSets;
use crate::{Control, Result};

/// The bytes that a row takes here.
pub(super) const ROW_BYTES: usize = 96;

/// A node of the merge tree: first the rows, then the merges in their order.
#[derive(Clone, Copy, Default)]
struct Node {
    parent: usize,
    size: usize,
    /// The sum, over the rows, of the density at which each leaves the cluster that this is part of.
    densities: f64,
    /// The excess of mass of the best clusters into which that cluster splits.
    inner: f64,
    /// Whether this is the whole of a cluster that is better than those.
    chosen: bool,
}

/// The cluster of each row of the tree with these edges. A cluster above `max_size` gives way to
/// those inside it, if it has any.
pub(super) fn clusters(
    mut edges: Vec<Edge>,
    min_size: usize,
    max_size: usize,
    control: &Control,
) -> Result<Vec<Option<u32>>> {
    edges.par_sort_unstable();
    let rows = edges.len() + 1;
    let mut nodes = Vec::with_capacity(2 * rows);
    nodes.resize(
        rows,
        Node {
            size: 1,
            ..Node::default()
        },
    );
    let (mut sets, mut tops) = (DisjointSets::new(rows), Vec::from_iter(0..rows));
    for edge in edges {
        control.check()?;
        let children = edge.ends.map(|end| tops[sets.find(end) as usize]);
        let density = edge.reach().sqrt().recip();
        let splits = children.iter().all(|&child| nodes[child].size >= min_size);
        let (mut merged, parent) = (Node::default(), nodes.len());
        for child in children {
            let child = &mut nodes[child];
            let leaving = density * child.size as f64;
            child.parent = parent;
            merged.size += child.size;
            if splits {
                let excess = child.densities - leaving;
                let is_better = excess >= child.inner && child.size <= max_size;
                child.chosen = is_better || child.inner == 0.0;
                merged.inner += if child.chosen {
                    excess.max(child.inner)
                } else {
                    child.inner
                };
            }
            if splits || child.size < min_size {
                merged.densities += leaving;
            } else {
                merged.densities += child.densities;
                merged.inner = child.inner;
            }
        }
        if let Some(root) = sets.join(edge.ends[0], edge.ends[1]) {
            tops[root as usize] = parent;
        }
        nodes.push(merged);
    }
    Ok(labels(&nodes, rows))
}

/// Numbers the topmost chosen nodes by size, then by first row, and hands the numbers to the rows.
fn labels(nodes: &[Node], rows: usize) -> Vec<Option<u32>> {
    let mut owners = vec![None; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev().skip(1) {
        owners[index] = owners[node.parent].or(node.chosen.then_some(index));
    }
    owners.truncate(rows);
    let mut numbers = vec![None; nodes.len()];
    let unseen = |owner: &usize| numbers[*owner].replace(0).is_none();
    let mut order: Vec<usize> = owners.iter().flatten().copied().filter(unseen).collect();
    order.sort_by_key(|&owner| Reverse(nodes[owner].size));
    for (number, owner) in (0..).zip(order) {
        numbers[owner] = Some(number);
    }
    owners.into_iter().map(|owner| numbers[owner?]).collect()
}
