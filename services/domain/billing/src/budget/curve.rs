//! Usage over time, from which any period's part can be read exactly.

use itertools::Itertools;
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;

use super::unit::Parts;

/// An amount that was used evenly over a period, which is not empty.
#[derive(Clone, Debug)]
pub(super) struct Spell {
    pub period: Period,
    pub parts: Parts,
}

impl Spell {
    /// In whole parts, which add up exactly however the spell is cut.
    pub fn before(&self, at: UnixSeconds) -> Parts {
        let Period { start, end } = self.period;
        if at >= end {
            return self.parts;
        }
        let (length, passed) = (Parts::from(end - start), Parts::from((at - start).max(0)));
        self.parts / length * passed + self.parts % length * passed / length
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Curve {
    /// In order of their starts, each with the sum of those before it.
    spells: Vec<(Spell, Parts)>,
    longest_s: i64,
    total: Parts,
}

impl Curve {
    pub fn new(mut spells: Vec<Spell>) -> Self {
        spells.sort_unstable_by_key(|spell| (spell.period.start, spell.period.end));
        let merged = spells.into_iter().coalesce(|a, b| match a.period == b.period {
            true => Ok(Spell { parts: a.parts + b.parts, ..a }),
            false => Err((a, b)),
        });
        let mut curve = Self::default();
        for spell in merged {
            curve.longest_s = curve.longest_s.max(spell.period.end - spell.period.start);
            let earlier = curve.total;
            curve.total += spell.parts;
            curve.spells.push((spell, earlier));
        }
        curve
    }

    pub fn before(&self, at: UnixSeconds) -> Parts {
        let surely_over =
            self.spells.partition_point(|(it, _)| it.period.start + self.longest_s <= at);
        let rest = &self.spells[surely_over..];
        let begun = rest.iter().take_while(|(spell, _)| spell.period.start < at);
        rest.first().map_or(self.total, |&(_, earlier)| earlier)
            + begun.map(|(spell, _)| spell.before(at)).sum::<Parts>()
    }

    pub fn during(&self, period: &Period) -> Parts {
        if period.is_empty() { 0 } else { self.before(period.end) - self.before(period.start) }
    }

    /// When its last spell ends.
    pub fn end(&self) -> Option<UnixSeconds> {
        self.spells.iter().map(|(spell, _)| spell.period.end).max()
    }
}
