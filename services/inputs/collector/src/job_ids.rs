//! The order in which a controller gives out job ids.

use anyhow::Result;

use crate::Slurm;

/// In a federation, the bits above these are the number of the cluster that gave the id.
const LOCAL_BITS: u32 = (1 << 26) - 1;
const DEFAULT_MAX_JOB_ID: u32 = 67_043_328;

/// Ids run from FirstJobId to just below MaxJobId, and then begin again.
#[derive(Clone, Copy, Debug)]
pub struct IdSpace {
    pub first: u32,
    pub max: u32,
    /// The id that the next job will get, if the controller says.
    pub next: Option<u32>,
}

impl IdSpace {
    pub fn of(slurm: &Slurm) -> Result<Self> {
        let settings = slurm.settings(["FirstJobId", "MaxJobId", "NEXT_JOB_ID"])?;
        let [first, max, next] = settings.map(|text| text.parse::<u32>().ok().filter(|&id| id > 0));
        let first = first.unwrap_or(1).min(LOCAL_BITS - 1);
        Ok(Self {
            first,
            max: max.unwrap_or(DEFAULT_MAX_JOB_ID).clamp(first + 1, LOCAL_BITS),
            next,
        })
    }

    /// How many ids there are before they repeat.
    pub fn len(self) -> u32 {
        self.max - self.first
    }

    /// Whether the controller is not known to have given out any.
    pub fn is_unused(self) -> bool {
        self.next.is_none_or(|next| next & LOCAL_BITS == self.first)
    }

    pub fn after(self, id: u32) -> u32 {
        match (id & LOCAL_BITS) + 1 >= self.max {
            true => id & !LOCAL_BITS | self.first,
            false => id + 1,
        }
    }

    /// An id below FirstJobId is from before that was raised, and follows the one below it.
    pub fn before(self, id: u32) -> u32 {
        match id & LOCAL_BITS == self.first || id & LOCAL_BITS <= 1 {
            true => id & !LOCAL_BITS | (self.max - 1),
            false => id - 1,
        }
    }

    /// The id that was given out `age` ids before the next one. It assumes that the ids have
    /// wrapped around, if `age` reaches past FirstJobId.
    pub fn issued_ago(self, age: u32) -> Option<u32> {
        let next = self.next?;
        let offset = i64::from(next & LOCAL_BITS) - i64::from(self.first) - i64::from(age);
        Some(next & !LOCAL_BITS | (self.first + offset.rem_euclid(self.len().into()) as u32))
    }

    /// How many ids ago this one was given out. Without the next id, higher ids count as later.
    pub fn age_of(self, id: u32) -> u32 {
        match self.next {
            Some(next) if next & !LOCAL_BITS == id & !LOCAL_BITS => {
                (i64::from(next) - i64::from(id)).rem_euclid(self.len().into()) as u32
            }
            _ => u32::MAX - id,
        }
    }

    /// From the latest backwards.
    pub fn latest(self) -> impl Iterator<Item = u32> {
        (1..=self.len()).map_while(move |age| self.issued_ago(age))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_wrap_around_within_their_cluster_of_a_federation() {
        for cluster in [0, 2 << 26] {
            let ids = IdSpace { first: 100, max: 200, next: Some(cluster + 101) };

            assert_eq!(ids.after(cluster + 199), cluster + 100);
            assert_eq!(ids.before(cluster + 100), cluster + 199);
            assert!(ids.latest().take(3).eq([100, 199, 198].map(|id| cluster + id)));
            assert_eq!(ids.age_of(cluster + 198), 3);
        }
    }
}
