//! Numbers for payers and TRES, so that a rollup's rows hold no text.

use compact_str::CompactString;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use sledger_slurm::tres;

pub type PayerId = u32;
pub type TresId = u32;

pub(crate) const CPU: TresId = 0;
pub(crate) const ENERGY: TresId = 1;

/// What time was spent on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Use {
    #[default]
    Job,
    /// CPUs that a suspended job gave back. It is not usage.
    Suspended,
    /// A share of what a reservation held and no job used.
    IdleReservation,
    /// The same, for a maintenance reservation. Slurm counts it like other idle time, but it is
    /// never billed.
    Maintenance,
}

impl Use {
    pub const ALL: [Self; 4] =
        [Self::Job, Self::Suspended, Self::IdleReservation, Self::Maintenance];

    pub fn name(self) -> &'static str {
        ["job", "suspended", "reservation", "maintenance"][self as usize]
    }
}

/// The combination of attributes by which usage is summed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Payer {
    pub kind: Use,
    pub account: Option<CompactString>,
    pub user: Option<CompactString>,
    pub partition: Option<CompactString>,
    pub qos: Option<CompactString>,
    pub wckey: Option<CompactString>,
    pub reservation: Option<CompactString>,
}

/// Ids are positions, in order of first use.
pub struct Catalog {
    pub payers: IndexSet<Payer, RandomState>,
    pub tres: IndexSet<CompactString, RandomState>,
}

impl Default for Catalog {
    fn default() -> Self {
        let tres = [tres::CPU, tres::ENERGY].into_iter().map(Into::into).collect();
        Self { payers: IndexSet::default(), tres }
    }
}

impl Catalog {
    pub fn payer_id(&mut self, payer: &Payer) -> PayerId {
        let known = self.payers.get_index_of(payer);
        known.unwrap_or_else(|| self.payers.insert_full(payer.clone()).0) as PayerId
    }

    pub fn tres_id(&mut self, name: &str) -> TresId {
        let known = self.tres.get_index_of(name);
        known.unwrap_or_else(|| self.tres.insert_full(name.into()).0) as TresId
    }

    /// The counts in a list such as `cpu=4,mem=8G`. Slurm's special values, such as NO_VAL64, are
    /// skipped.
    pub fn counts<'a>(&'a mut self, list: &'a str) -> impl Iterator<Item = (TresId, u64)> {
        let counts = tres::parse(list).flatten().filter(|(_, count)| i64::try_from(*count).is_ok());
        counts.map(|(name, count)| (self.tres_id(name), count))
    }
}
