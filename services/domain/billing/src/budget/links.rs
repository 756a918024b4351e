//! Finding what must be worked out together.

/// Numbered things, some of which are linked, directly or through others.
pub(super) struct Links(Vec<usize>);

impl Links {
    pub fn among(count: usize) -> Self {
        Self((0..count).collect())
    }

    pub fn join(&mut self, all: impl IntoIterator<Item = usize>) {
        let mut all = all.into_iter();
        let Some(first) = all.next().map(|first| self.group_of(first)) else { return };
        for other in all {
            let group = self.group_of(other);
            self.0[group] = first;
        }
    }

    /// The same number for all that are linked.
    pub fn group_of(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }
}
