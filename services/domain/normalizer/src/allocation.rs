//! What a run or step held, under the names that the site uses.

use compact_str::CompactString;
use sledger_events::Execution;
use sledger_events::gate::impossible_count;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{self, CPU, ENERGY, GPU, NODE};
use sledger_slurm::units::Scaling;
use sledger_slurm::{INFINITE64, NO_VAL64, gres};

use crate::identity::{identify_gres, identify_tres};
use crate::site::Site;
use crate::{CauseCode, Finding, Kind, quantities};

/// How a value came to be known. The less direct sorts later.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum Origin {
    /// Slurm said so.
    Recorded,
    /// Evidence proves it.
    Resolved,
    /// Evidence makes it likely.
    Inferred,
    /// An operator said so.
    Corrected,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recorded => "recorded",
            Self::Resolved => "resolved",
            Self::Inferred => "inferred",
            Self::Corrected => "corrected",
        }
    }
}

/// An origin, with the reason in words.
pub type Basis = (Origin, &'static str);
pub const AS_RECORDED: Basis = (Origin::Recorded, "");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tres {
    pub name: CompactString,
    pub count: u64,
    pub origin: Origin,
    /// Empty if recorded.
    pub reason: &'static str,
}

/// TRES in order of name. `gres/gpu` is always the total, of which each `gres/gpu:MODEL` is a part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Allocation {
    entries: Vec<Tres>,
    /// Whether this says anything other than the recorded AllocTRES does.
    pub is_repaired: bool,
}

impl Allocation {
    pub fn entries(&self) -> &[Tres] {
        &self.entries
    }

    pub fn entry(&self, name: &str) -> Option<&Tres> {
        self.entries.iter().find(|tres| tres.name == name)
    }

    pub fn get(&self, name: &str) -> Option<u64> {
        self.entry(name).map(|tres| tres.count)
    }

    /// Each GPU model, with its entry.
    pub fn gpu_models(&self) -> impl Iterator<Item = (&str, &Tres)> {
        self.entries.iter().filter_map(|entry| Some((tres::gpu_model(&entry.name)?, entry)))
    }

    /// The GPUs whose model is not known.
    pub fn untyped_gpus(&self) -> u64 {
        let typed: u64 = self.gpu_models().map(|(_, entry)| entry.count).sum();
        self.get(GPU).unwrap_or(0).saturating_sub(typed)
    }

    /// As sacct would print it.
    pub fn to_text(&self) -> String {
        tres::format(
            self.entries.iter().map(|tres| (tres.name.as_str(), tres.count)),
            Scaling::Exact,
        )
    }

    pub(crate) fn set(&mut self, name: &str, count: u64, (origin, reason): Basis) {
        self.is_repaired |= origin != Origin::Recorded;
        let entry = Tres { name: name.into(), count, origin, reason };
        // Slurm prints names in order, so the usual place is the end.
        match self.entries.iter().rposition(|other| other.name.as_str() <= name) {
            Some(at) if self.entries[at].name == name => self.entries[at] = entry,
            before => self.entries.insert(before.map_or(0, |at| at + 1), entry),
        }
    }

    pub(crate) fn remove(&mut self, unwanted: impl Fn(&Tres) -> bool) {
        let before = self.entries.len();
        self.entries.retain(|entry| !unwanted(entry));
        self.is_repaired |= self.entries.len() < before;
    }

    /// Reads a record's AllocTRES, and fills in from its other columns what that lacks.
    ///
    /// A step's AllocGRES only repeats its job's, and a step may hold no CPU.
    pub(crate) fn read(
        execution: &Execution,
        is_job: bool,
        site: &Site,
        at: Option<UnixSeconds>,
        findings: &mut Vec<Finding>,
    ) -> Self {
        let mut allocation = Self::from_tres(
            execution.alloc_tres.as_deref().unwrap_or_default(),
            site,
            at,
            findings,
        );
        let rules: [(_, fn(&Execution) -> _); 2] =
            [(CPU, quantities::cpus), (NODE, quantities::nodes)];
        for (name, derive) in rules {
            allocation.remove(|entry| is_job && entry.name == name && entry.count == 0);
            if allocation.get(name).is_none()
                && let Some(derived) = derive(execution)
            {
                let reason = if derived.origin == Origin::Recorded { "" } else { derived.from };
                allocation.add(name, derived.value, (derived.origin, reason), findings);
            }
        }
        if let Some(text) =
            execution.alloc_gres.as_deref().filter(|text| is_job && !text.is_empty())
        {
            allocation.fill_from_gres(Self::from_gres(text, site, findings), findings);
        }
        allocation
    }

    pub(crate) fn from_tres(
        text: &str,
        site: &Site,
        at: Option<UnixSeconds>,
        findings: &mut Vec<Finding>,
    ) -> Self {
        let mut allocation = Self { entries: Vec::with_capacity(6), is_repaired: false };
        for entry in tres::parse(text) {
            match entry {
                Ok((name, count)) => {
                    let (name, basis) = identify_tres(name, site, at, findings);
                    allocation.add(&name, count, basis, findings);
                }
                Err(error) => findings.push(unreadable("AllocTRES", error)),
            }
        }
        allocation.total_typed_gres(findings);
        allocation
    }

    /// Reads a GRES list, in which typed and untyped entries are separate devices.
    pub(crate) fn from_gres(text: &str, site: &Site, findings: &mut Vec<Finding>) -> Self {
        let mut allocation = Self::default();
        let list = gres::parse(text).map_err(|error| findings.push(unreadable("AllocGRES", error)));
        for gres in list.unwrap_or_default().into_iter().filter(|gres| gres.count > 0) {
            let (name, basis) = identify_gres(&gres.name, gres.model.as_deref(), site, findings);
            allocation.add(&name, gres.count, basis, findings);
            if let Some((total, _)) = name.split_once(':') {
                allocation.add(total, gres.count, basis, &mut Vec::new());
            }
        }
        allocation
    }

    /// Adds to a count. Slurm's marker values, such as NO_VAL64, are not treated as counts.
    fn add(&mut self, name: &str, count: u64, basis: Basis, findings: &mut Vec<Finding>) {
        let is_marker = count > i64::MAX as u64;
        match count {
            NO_VAL64 => {}
            _ if is_marker && name.starts_with("gres/") => {
                let reason = "Slurm's marker for a GRES that is granted and not used up";
                self.set(name, 0, (Origin::Resolved, reason));
            }
            INFINITE64 => {}
            _ if is_marker && name == ENERGY => {}
            _ if count >= impossible_count(name) => {
                let message = format!(
                    "The record has {count} of {name}, which is more than any job can have."
                );
                let effect = "The value is treated as unknown.";
                findings.push(Finding::new(
                    Kind::ImpossibleValue,
                    CauseCode::ImpossibleCount.of(&[&name]),
                    message,
                    effect,
                ));
                self.is_repaired = true;
            }
            // Two names can become one through an alias.
            _ => match self.entry(name) {
                Some(other) => {
                    self.set(name, other.count + count, basis.max((other.origin, other.reason)))
                }
                None => self.set(name, count, basis),
            },
        }
    }

    /// Gives a total to each GRES of which only types were recorded.
    pub(crate) fn total_typed_gres(&mut self, findings: &mut Vec<Finding>) {
        let mut sums: Vec<(CompactString, u64)> = Vec::new();
        for entry in self.entries.iter().filter(|entry| entry.name.starts_with("gres/")) {
            match (entry.name.split_once(':'), sums.last_mut()) {
                (Some((name, _)), Some((last, sum))) if *last == name => *sum += entry.count,
                (Some((name, _)), _) => sums.push((name.into(), entry.count)),
                (None, _) => {}
            }
        }
        for (name, sum) in sums {
            match self.get(&name) {
                None => self.set(&name, sum, (Origin::Resolved, "the sum of its types")),
                Some(total) if total < sum => {
                    let message = format!(
                        "The counts for each type of {name} add up to {sum}, but the recorded total is {total}."
                    );
                    let effect = "The total is used, and the counts by type are ignored.";
                    findings.push(Finding::new(
                        Kind::ImpossibleValue,
                        CauseCode::ImpossibleTypes.of(&[&name]),
                        message,
                        effect,
                    ));
                    self.remove(|entry| is_type_of(&entry.name, &name));
                }
                Some(_) => {}
            }
        }
    }

    fn fill_from_gres(&mut self, from_gres: Self, findings: &mut Vec<Finding>) {
        for total in from_gres.entries.iter().filter(|entry| !entry.name.contains(':')) {
            let recorded = self.get(&total.name);
            if let Some(count) = recorded.filter(|&count| count != total.count && count > 0) {
                let message = format!(
                    "AllocTRES has {count} of {}, but AllocGRES has {}.",
                    total.name, total.count
                );
                let cause = CauseCode::TresAgainstGres;
                findings.push(Finding::new(
                    Kind::SourcesDisagree,
                    cause,
                    message,
                    "The count in AllocTRES is charged.",
                ));
            } else if recorded != Some(0)
                && !self.entries.iter().any(|entry| is_type_of(&entry.name, &total.name))
            {
                let types =
                    from_gres.entries.iter().filter(|entry| is_type_of(&entry.name, &total.name));
                for entry in types.chain(recorded.is_none().then_some(total)) {
                    self.set(&entry.name, entry.count, (entry.origin, entry.reason));
                    self.is_repaired = true;
                }
            }
        }
    }

    /// Applies an operator's TRES, and keeps each GRES's total and types in step with it.
    pub(crate) fn correct(&mut self, text: &str) {
        const BASIS: Basis = (Origin::Corrected, "set by a correction");
        let given: Vec<(String, u64)> =
            tres::parse(text).flatten().map(|(name, count)| (name.to_lowercase(), count)).collect();
        let is_given = |name: &str| given.iter().any(|(other, _)| other == name);
        for (name, count) in &given {
            let total = name.split(':').next().unwrap_or(name);
            let types: Vec<&(String, u64)> =
                given.iter().filter(|(name, _)| is_type_of(name, total)).collect();
            let mut had = self.entries.iter().filter(|entry| is_type_of(&entry.name, total));
            match (had.next().cloned(), had.next()) {
                (Some(only), None)
                    if types.is_empty() && Some(only.count) == self.get(total) && *count > 0 =>
                {
                    self.set(&only.name, *count, BASIS);
                }
                _ if types.is_empty() && self.get(total) == Some(*count) => {}
                _ => self.remove(|entry| is_type_of(&entry.name, total) && !is_given(&entry.name)),
            }
            if !is_given(total) {
                self.set(total, types.iter().map(|(_, count)| count).sum(), BASIS);
            }
            self.set(name, *count, BASIS);
        }
    }
}

fn is_type_of(name: &str, total: &str) -> bool {
    name.strip_prefix(total).is_some_and(|rest| rest.starts_with(':'))
}

fn unreadable(field: &str, error: impl std::fmt::Display) -> Finding {
    let cause = CauseCode::Unreadable.of(&[&field]);
    Finding::new(
        Kind::ImpossibleValue,
        cause,
        format!("{field}: {error}."),
        "The value is treated as unknown.",
    )
}
