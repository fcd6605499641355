//! The definitions, computed the slow way: textbook distances, every triangle, and a plain
//! reduction of the boundary matrix. It shares no code with the engine.

use crate::space::Metric;

pub type Matrix = Vec<Vec<f64>>;
pub type Pair = [u32; 2];
/// An edge's length and rows.
pub type Edge = (f64, Pair);

pub fn distances(vectors: &[Vec<f64>], metric: Metric) -> Matrix {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    let entropy = |p: &[f64]| {
        -p.iter()
            .filter(|&&x| x > 0.0)
            .map(|x| x * x.log2())
            .sum::<f64>()
    };
    let shares = |a: &[f64]| {
        a.iter()
            .map(|x| x / a.iter().sum::<f64>())
            .collect::<Vec<_>>()
    };
    let distance = |a: &[f64], b: &[f64]| match metric {
        Metric::Cosine => (1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).max(0.0),
        Metric::Euclidean => a
            .iter()
            .zip(b)
            .map(|(x, y)| (x - y).powi(2))
            .sum::<f64>()
            .sqrt(),
        Metric::JensenShannon => {
            let (p, q) = (shares(a), shares(b));
            let mean: Vec<f64> = p.iter().zip(&q).map(|(x, y)| (x + y) / 2.0).collect();
            let divergence = entropy(&mean) - (entropy(&p) + entropy(&q)) / 2.0;
            if divergence < 1e-14 {
                0.0
            } else {
                divergence.sqrt()
            }
        }
    };
    vectors
        .iter()
        .map(|a| vectors.iter().map(|b| distance(a, b)).collect())
        .collect()
}

/// A reduced Rips filtration, in which the edges of the first `base` rows are the first rows of
/// the matrix. With `base` below the number of rows its pairs are those of the image.
pub struct Reduction {
    pub edges: Vec<Edge>,
    /// The matrix row of each edge.
    rows: Vec<Vec<usize>>,
    /// By its last row, each reduced column with the place in `edges` at which it enters.
    columns: Vec<Option<(Vec<usize>, usize)>>,
}

impl Reduction {
    pub fn new(matrix: &Matrix, base: usize) -> Self {
        let len = matrix.len() as u32;
        let pairs = (0..len).flat_map(|a| (a + 1..len).map(move |b| [a, b]));
        let mut edges: Vec<_> = pairs
            .map(|[a, b]| (matrix[a as usize][b as usize], [a, b]))
            .collect();
        edges.retain(|(length, _)| length.is_finite());
        edges.sort_by(|x, y| x.0.total_cmp(&y.0));
        let is_added = |pair: Pair| pair[1] as usize >= base;
        for ties in edges.chunk_by_mut(|x, y| y.0 - x.0 < 1e-13) {
            ties.sort_by_key(|&(_, pair)| (is_added(pair), pair));
        }
        let mut by_row: Vec<Pair> = edges.iter().map(|&(_, pair)| pair).collect();
        by_row.sort_by_key(|&pair| is_added(pair));
        let mut rows = vec![vec![usize::MAX; matrix.len()]; matrix.len()];
        for (row, [a, b]) in by_row.into_iter().enumerate() {
            (rows[a as usize][b as usize], rows[b as usize][a as usize]) = (row, row);
        }
        let columns = vec![None; edges.len()];
        let mut reduction = Self {
            edges,
            rows,
            columns,
        };
        let mut entered = vec![vec![false; matrix.len()]; matrix.len()];
        for (place, (_, [a, b])) in reduction.edges.clone().into_iter().enumerate() {
            let joined =
                |w: &u32| entered[a as usize][*w as usize] && entered[b as usize][*w as usize];
            for w in (0..len).filter(joined) {
                let (column, _) = reduction.reduce(&[[a, b], [a, w], [b, w]]);
                if let Some(&last) = column.last() {
                    reduction.columns[last] = Some((column, place));
                }
            }
            (
                entered[a as usize][b as usize],
                entered[b as usize][a as usize],
            ) = (true, true);
        }
        reduction
    }

    /// What is left of a chain, and the last place whose triangles it took to get there.
    fn reduce(&self, chain: &[Pair]) -> (Vec<usize>, usize) {
        let mut rest: Vec<usize> = chain
            .iter()
            .map(|&[a, b]| self.rows[a as usize][b as usize])
            .collect();
        rest.sort_unstable();
        assert!(rest.is_sorted_by(|a, b| a < b), "an edge is repeated");
        let mut latest = 0;
        while let Some((column, place)) = rest.last().and_then(|&last| self.columns[last].as_ref())
        {
            for row in column {
                match rest.binary_search(row) {
                    Ok(at) => _ = rest.remove(at),
                    Err(at) => rest.insert(at, *row),
                }
            }
            latest = latest.max(*place);
        }
        (rest, latest)
    }

    /// The edge whose triangles first make `cycle` a boundary.
    pub fn filled_at(&self, cycle: &[Pair]) -> Option<Edge> {
        let (rest, place) = self.reduce(cycle);
        rest.is_empty().then(|| self.edges[place])
    }

    /// The edge at which the class born with `birth` dies.
    pub fn death(&self, birth: Pair) -> Option<Edge> {
        let row = self.rows[birth[0] as usize][birth[1] as usize];
        self.columns[row]
            .as_ref()
            .map(|&(_, place)| self.edges[place])
    }

    /// The edges that join two components, each with the higher of their lowest rows; and those
    /// that close a cycle.
    pub fn merges_and_births(&self, len: usize) -> (Vec<(f64, u32)>, Vec<Edge>) {
        let mut lowest: Vec<u32> = (0..len as u32).collect();
        let (mut merges, mut births) = (Vec::new(), Vec::new());
        for &(length, pair) in &self.edges {
            let [a, b] = pair.map(|row| lowest[row as usize]);
            if a == b {
                births.push((length, pair));
            } else {
                lowest
                    .iter_mut()
                    .filter(|row| **row == a.max(b))
                    .for_each(|row| *row = a.min(b));
                merges.push((length, a.max(b)));
            }
        }
        (merges, births)
    }
}
