//! Disjoint sets of small numbers.

pub(crate) struct Groups(Vec<u32>);

impl Groups {
    /// Each number below `count` by itself.
    pub fn new(count: usize) -> Groups {
        Groups((0..count as u32).collect())
    }

    /// The least number of the group.
    pub fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] as usize != member {
            self.0[member] = self.0[self.0[member] as usize];
            member = self.0[member] as usize;
        }
        member
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b) as u32;
    }
}
