//! Whether a controller can enforce budgets without harming a job.

use anyhow::{Result, bail};
use itertools::Itertools;
use sledger_api::{Error, QosEffect, Warning};
use sledger_collector::Slurm;
use sledger_events::setting::{ENFORCE, PRIORITY_TYPE};

const MULTIFACTOR: &str = "priority/multifactor";

pub fn check(slurm: &Slurm) -> Result<()> {
    let [enforced, priority_type] = slurm.settings([ENFORCE, PRIORITY_TYPE])?;
    let flags = enforced.split(',').filter(|flag| !["", "none"].contains(flag)).collect_vec();
    if !flags.contains(&"safe") && !flags.contains(&"all") {
        let consequence = match flags.contains(&"limits") {
            true => "and without safe Slurm kills running jobs at a limit",
            false => "so Slurm enforces no limit",
        };
        bail!(Error::UnsafeToEnforce {
            setting: ENFORCE.into(),
            value: if flags.is_empty() { "not set".into() } else { enforced.clone() },
            consequence: consequence.into(),
            needed: flags.into_iter().chain(["associations", "limits", "safe"]).unique().join(","),
        });
    }
    if priority_type != MULTIFACTOR {
        bail!(Error::UnsafeToEnforce {
            setting: PRIORITY_TYPE.into(),
            value: priority_type,
            consequence: "so sshare does not show the controller's counters".into(),
            needed: MULTIFACTOR.into(),
        });
    }
    Ok(())
}

pub fn qos_warnings(slurm: &Slurm) -> Result<Vec<Warning>> {
    let listing = slurm
        .text("sacctmgr", &["-nP", "show", "qos", "format=Name,Flags,UsageFactor,GrpTRESMins"])?;
    let rows = listing.lines().filter_map(|line| line.split('|').collect_tuple());
    let warnings = rows.flat_map(|(qos, flags, factor, limits): (&str, &str, &str, &str)| {
        let effects = [
            (QosEffect::OwnLimit, !limits.is_empty()),
            (QosEffect::LowUsageFactor, factor.parse().is_ok_and(|factor: f64| factor < 1.0)),
            (QosEffect::DenyOnLimit, flags.split(',').contains(&"DenyOnLimit")),
        ];
        let present = effects.into_iter().filter(|(_, is_present)| *is_present);
        present.map(|(effect, _)| Warning::QosWeakensLimits { qos: qos.into(), effect })
    });
    Ok(warnings.collect())
}

/// Set if some partition bills a GRES by its type.
pub fn typed_weights(slurm: &Slurm) -> Result<Option<Warning>> {
    let listing = slurm.text("scontrol", &["-a", "-o", "show", "partition"])?;
    let found = listing.lines().find_map(|line| {
        let value = |key| line.split(' ').find_map(|word| word.strip_prefix(key));
        value("PartitionName=")
            .filter(|_| value("TRESBillingWeights=").is_some_and(|it| it.contains(':')))
    });
    Ok(found.map(|partition| Warning::BilledByType { partition: partition.into() }))
}
