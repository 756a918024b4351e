//! A partition's `TRESBillingWeights`, and the billing TRES that they give.

use std::str::FromStr;

use crate::units::Unit;
use crate::{NotationError, tres};

/// How weighted TRES are combined; set by `PriorityFlags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    Sum,
    /// The largest of cpu, mem, node and each GRES, plus the rest.
    MaxTres,
    /// The largest of cpu, mem and node, plus the rest.
    MaxTresGres,
}

impl Formula {
    pub const ALL: [Self; 3] = [Self::Sum, Self::MaxTres, Self::MaxTresGres];

    pub fn from_priority_flags(flags: &str) -> Self {
        let has = |name: &str| flags.split(',').any(|flag| flag.trim().eq_ignore_ascii_case(name));
        match (has("MAX_TRES_GRES"), has("MAX_TRES")) {
            (true, _) => Self::MaxTresGres,
            (_, true) => Self::MaxTres,
            _ => Self::Sum,
        }
    }
}

/// The weight of one base unit of each TRES, by lower-case name. With no weights, Slurm bills CPUs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights(Vec<(String, f64)>);

impl Weights {
    /// The TRES that the result depends on.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let weighted =
            self.0.iter().filter(|(_, weight)| *weight > 0.0).map(|(name, _)| name.as_str());
        weighted.chain(self.0.is_empty().then_some(tres::CPU))
    }

    /// The billing value before Slurm drops its fraction.
    pub fn apply(&self, count_of: impl Fn(&str) -> f64, formula: Formula) -> f64 {
        if self.0.is_empty() {
            return count_of(tres::CPU);
        }
        let (mut largest, mut sum) = (0_f64, 0_f64);
        for (name, weight) in self.0.iter().filter(|(name, _)| name != tres::BILLING) {
            let of_the_node = [tres::CPU, tres::MEM, tres::NODE].contains(&name.as_str());
            let competes = match formula {
                Formula::Sum => false,
                Formula::MaxTres => of_the_node || name.starts_with("gres/"),
                Formula::MaxTresGres => of_the_node,
            };
            let value = count_of(name) * weight;
            if competes { largest = largest.max(value) } else { sum += value }
        }
        largest + sum
    }
}

impl FromStr for Weights {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let weights = entries.map(|entry| {
            read_weight(entry)
                .ok_or_else(|| NotationError::new(entry, "a weight such as CPU=1.0 or Mem=0.25G"))
        });
        weights.collect::<Result<_, _>>().map(Self)
    }
}

fn read_weight(entry: &str) -> Option<(String, f64)> {
    let (name, value) = entry.split_once('=')?;
    let name = name.to_ascii_lowercase();
    let base = tres::base_unit(&name);
    let (number, per) = match value.chars().last().and_then(Unit::from_letter) {
        Some(unit) => (&value[..value.len() - 1], unit),
        None => (value, base),
    };
    let weight =
        number.parse::<f64>().ok().filter(|weight| weight.is_finite() && *weight >= 0.0)?;
    Some((name, weight / 1024_f64.powi(per as i32 - base as i32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_of(name: &str) -> f64 {
        match name {
            "cpu" => 4.0,
            "mem" => 32_768.0,
            "gres/gpu" => 2.0,
            "license/matlab" => 1.0,
            _ => 0.0,
        }
    }

    #[test]
    fn each_formula_combines_the_same_weighted_values() {
        let weights: Weights = "CPU=1.0,Mem=0.25G,GRES/gpu=3,license/matlab=1.5".parse().unwrap();
        assert_eq!(weights.apply(count_of, Formula::Sum), 4.0 + 8.0 + 6.0 + 1.5);
        assert_eq!(weights.apply(count_of, Formula::MaxTres), 8.0 + 1.5);
        assert_eq!(weights.apply(count_of, Formula::MaxTresGres), 8.0 + 6.0 + 1.5);
    }

    #[test]
    fn with_no_weights_cpus_are_billed() {
        assert_eq!("".parse::<Weights>().unwrap().apply(count_of, Formula::Sum), 4.0);
    }
}
