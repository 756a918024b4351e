//! A value that changes over time.

use std::ops::Range;

use crate::time::UnixSeconds;

/// Values, each with the time from which it applies. Consecutive values always differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline<T>(Vec<(UnixSeconds, T)>);

#[derive(Clone, Copy)]
pub struct Known<T> {
    pub value: T,
    /// False if the value was first seen after the moment asked about, or that moment is unknown.
    pub is_dated: bool,
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Timeline<T> {
    /// The values must be in order of time. If several have the same time, the first is kept.
    pub fn new(statements: impl IntoIterator<Item = (UnixSeconds, T)>) -> Self {
        let mut values: Vec<_> = statements.into_iter().collect();
        values.dedup_by_key(|(from, _)| *from);
        values.dedup_by(|later, earlier| later.1 == earlier.1);
        Self(values)
    }

    pub fn at(&self, at: Option<UnixSeconds>) -> Option<Known<&T>> {
        let begun = self.0.partition_point(|(from, _)| at.is_none_or(|at| *from <= at));
        let (_, value) = self.0.get(begun.saturating_sub(1))?;
        Some(Known { value, is_dated: at.is_some() && begun > 0 })
    }

    pub fn changes(&self) -> impl Iterator<Item = (UnixSeconds, &T)> {
        self.0.iter().map(|(from, value)| (*from, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn map<U: PartialEq>(&self, convert: impl Fn(&T) -> U) -> Timeline<U> {
        Timeline::new(self.changes().map(|(from, value)| (from, convert(value))))
    }

    /// Splits `period` wherever the value changes. The first value also applies before its own
    /// time.
    pub fn pieces<'a>(
        &'a self,
        period: &Range<UnixSeconds>,
    ) -> impl Iterator<Item = (Range<UnixSeconds>, &'a T)> + use<'a, T> {
        let Range { start, end } = *period;
        self.0.iter().enumerate().filter_map(move |(at, (from, value))| {
            let from = if at == 0 { start } else { start.max(*from) };
            let until = self.0.get(at + 1).map_or(end, |(next, _)| end.min(*next));
            (from < until).then_some((from..until, value))
        })
    }

    /// The earliest moment for which `at` may answer differently in `other`.
    pub fn first_difference(&self, other: &Self) -> Option<UnixSeconds> {
        let same = self.0.iter().zip(&other.0).take_while(|(a, b)| a == b).count();
        let next = [self, other].into_iter().filter_map(|timeline| timeline.0.get(same));
        // The first value also applies to all earlier times, so a difference in it has no lower
        // bound.
        next.map(|(from, _)| if same == 0 { UnixSeconds::MIN } else { *from }).min()
    }
}
