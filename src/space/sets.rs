//! Disjoint sets of rows (union-find). The lowest row of a set stands for it.

pub(crate) struct DisjointSets {
    parents: Vec<u32>,
}

impl DisjointSets {
    /// Each of `len` rows on its own.
    pub fn new(len: usize) -> Self {
        Self {
            parents: (0..len as u32).collect(),
        }
    }

    /// The lowest row of the set that holds `row`.
    #[inline]
    pub fn find(&mut self, mut row: u32) -> u32 {
        while self.parents[row as usize] != row {
            let grandparent = self.parents[self.parents[row as usize] as usize];
            self.parents[row as usize] = grandparent;
            row = grandparent;
        }
        row
    }

    /// Makes the sets of two rows one and returns its lowest row, or `None` if they were one.
    #[inline]
    pub fn join(&mut self, a: u32, b: u32) -> Option<u32> {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b) as usize] = a.min(b);
        (a != b).then_some(a.min(b))
    }

    /// The rows of each set, ascending, in the order of the sets' lowest rows.
    pub fn groups(mut self) -> Vec<Vec<u32>> {
        let mut groups = vec![Vec::new(); self.parents.len()];
        for row in 0..self.parents.len() as u32 {
            groups[self.find(row) as usize].push(row);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }
}
