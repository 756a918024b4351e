//! The billing TRES: checked against a partition's weights, and computed anew on request.

use sledger_events::gate::LARGEST_COUNT;
use sledger_slurm::billing::{Formula, Weights};
use sledger_slurm::tres::{self, BILLING, CPU, GPU, MEM, NODE};

use crate::site::Site;
use crate::{Allocation, CauseCode, Finding, Kind, Origin, Run};

/// Slurm drops the fraction of a sum of doubles, which may land just beside a whole number.
const ROUNDING: f64 = 1e-6;

pub fn check_or_rebill(run: &mut Run<'_>, site: &Site, findings: &mut Vec<Finding>) {
    let Some(at) = run.timing.started_at else { return };
    let partition = run.record.partition.as_deref();
    let formula = site.billing_formula(at);
    if run.allocation.entry(BILLING).is_some_and(|entry| entry.origin == Origin::Corrected) {
        return;
    }
    let own_weights = partition.and_then(|partition| site.billing_weights(partition, at));
    let own_weights = own_weights.filter(|known| known.is_dated).map(|known| known.value);
    let Some(rebill) = site.rules.rebill(partition, at) else {
        let known = own_weights.zip(run.allocation.get(BILLING));
        return findings
            .extend(known.and_then(|(weights, recorded)| check(run, recorded, weights, formula)));
    };
    let obstacle = match rebill.weights.as_ref().or(own_weights) {
        None => CauseCode::WeightsUnknown.into(),
        Some(weights) if let Some(name) = weights.names().find(|name| is_unknown(run, name)) => {
            CauseCode::WeightedTresUnknown.of(&[&name])
        }
        Some(weights) => {
            let value =
                weigh(&run.allocation, weights, formula.unwrap_or(Formula::Sum), 1.0, |_| true);
            let billing = ((value + ROUNDING) as u64).min(LARGEST_COUNT);
            if run.allocation.get(BILLING) != Some(billing) {
                run.allocation.set(
                    BILLING,
                    billing,
                    (Origin::Corrected, "recomputed by a rebill correction"),
                );
            }
            return;
        }
    };
    let message = format!("A rebill covers this run, but cannot be applied: {obstacle}.");
    findings.push(Finding::new(
        Kind::RebillImpossible,
        obstacle,
        message,
        "Its billing stays as recorded.",
    ));
}

/// The run's billing with its fraction, if the weights reproduce the recorded whole number.
/// Otherwise the recorded billing or, if there is none, the weighted value or the CPU count.
pub fn rate(run: &Run<'_>, site: &Site) -> f64 {
    let weighed = run.timing.started_at.and_then(|at| {
        let partition = run.record.partition.as_deref();
        let rebilled = site.rules.rebill(partition, at).and_then(|rebill| rebill.weights.as_ref());
        let weights = rebilled.or_else(|| Some(site.billing_weights(partition?, at)?.value))?;
        let formula = site.billing_formula(at).unwrap_or(Formula::Sum);
        Some(weigh(&run.allocation, weights, formula, 1.0, |_| true).min(LARGEST_COUNT as f64))
    });
    match (weighed, run.allocation.get(BILLING)) {
        (Some(value), Some(billing)) if (value + ROUNDING) as u64 == billing => {
            value.max(billing as f64)
        }
        (_, Some(billing)) => billing as f64,
        (value, None) => value.unwrap_or(run.allocation.get(CPU).unwrap_or(0) as f64),
    }
}

fn is_unknown(run: &Run<'_>, name: &str) -> bool {
    match name {
        CPU | MEM | NODE => run.allocation.get(name).is_none(),
        GPU => run.gpus.is_none(),
        _ => {
            tres::gpu_model(name).is_some()
                && (run.gpus.is_none() || run.allocation.untyped_gpus() > 0)
        }
    }
}

fn weigh(
    allocation: &Allocation,
    weights: &Weights,
    formula: Formula,
    mem_scale: f64,
    counts: fn(Origin) -> bool,
) -> f64 {
    let count_of = |name: &str| {
        let count = allocation
            .entry(name)
            .filter(|entry| counts(entry.origin))
            .map_or(0, |entry| entry.count);
        count as f64 * if name == MEM { mem_scale } else { 1.0 }
    };
    weights.apply(count_of, formula)
}

fn check(
    run: &Run<'_>,
    recorded: u64,
    weights: &Weights,
    formula: Option<Formula>,
) -> Option<Finding> {
    let may_be_rounded =
        run.record.execution.alloc_tres.as_deref().is_some_and(tres::may_be_rounded);
    let slack = if may_be_rounded { 0.01 } else { 0.0 };
    let formulas = formula.as_ref().map_or(&Formula::ALL[..], std::slice::from_ref);
    // Slurm billed by what it recorded; a repair of that is reported elsewhere.
    let explains = |formula, counts| {
        let low = weigh(&run.allocation, weights, formula, 1.0 - slack, counts) - ROUNDING;
        let high = weigh(&run.allocation, weights, formula, 1.0 + slack, counts) + ROUNDING;
        (low as u64..=high as u64).contains(&recorded)
    };
    if formulas.iter().any(|&formula| {
        explains(formula, |_| true) || explains(formula, |origin| origin == Origin::Recorded)
    }) {
        return None;
    }
    let expected = (weigh(&run.allocation, weights, formulas[0], 1.0, |_| true) + ROUNDING) as u64;
    let partition = run.record.partition.as_deref().unwrap_or_default();
    let cause = match run.record.job.het_job_id {
        Some(_) => CauseCode::HetjobWeights.of(&[&partition]),
        None => CauseCode::PartitionWeights.of(&[&partition]),
    };
    let message = format!(
        "Slurm recorded billing={recorded}, but the weights of partition {partition} give {expected}."
    );
    let difference = i128::from(recorded.abs_diff(expected)) * i128::from(run.timing.held_s());
    let direction = if recorded < expected { "fewer" } else { "more" };
    let effect = format!("Charged {difference} billing-seconds {direction} than the weights give.");
    Some(Finding::new(Kind::BillingMismatch, cause, message, effect))
}
