//! `cluster Utilization`: where the cluster's own time went.

use sledger_query::Query;
use sledger_rollup::{TresSeconds, Utilization};
use sledger_slurm::sacctmgr::{EVENTS, RESERVATIONS};
use sledger_slurm::tres::{ENERGY, NODE};

use super::columns::Field;
use super::sheet::Cell;
use super::{Request, Result, Sheet, SreportError};

type Part = fn(&Utilization) -> TresSeconds;

const PARTS: [(Field, Part); 7] = [
    (Field::Allocated, |sum| sum.allocated),
    (Field::Down, |sum| sum.down),
    (Field::PlannedDown, |sum| sum.planned_down),
    (Field::Idle, |sum| sum.idle),
    (Field::Planned, |sum| sum.planned),
    (Field::Overcommitted, |sum| sum.overcommitted),
    (Field::Reported, Utilization::reported),
];

pub fn fill(sheet: &mut Sheet, query: Query<'_>, request: &Request) -> Result<()> {
    if request.tres.iter().any(|tres| tres.eq_ignore_ascii_case(NODE)) {
        return Err(SreportError::Usage(
            "jobs share nodes, so utilization cannot be given for the TRES node. Use --tres=cpu instead".into(),
        ));
    }
    let (shown, period) = (request.tres_shown(query, sheet)?, request.period());
    let mut printed = Vec::new();
    for window in request.windows() {
        let cluster = &window.cluster.name;
        request.check(sheet, query, &window, true)?;
        if query.reservations(cluster, &period)?.iter().any(|record| record.flags.is_none()) {
            sheet.warnings.push(format!("reservations on {cluster} whose flags are unknown count as allocated, even if for maintenance. Import the output of: {RESERVATIONS}"));
        }
        let usage = query.usage(&window, &|tres| request.asks_for(tres) || tres == ENERGY)?;
        if usage.utilization.is_empty() {
            sheet.warnings.push(format!("no capacity of {cluster} is known in this period. If it had any, import the output of: {EVENTS}"));
        }
        let sum_of = |name: &str| {
            usage
                .utilization
                .values()
                .find(|sum| usage.tres[sum.tres as usize].eq_ignore_ascii_case(name))
        };
        let energy = sum_of(ENERGY).map_or(0, |sum| sum.allocated);
        for (tres, sum) in shown.iter().filter_map(|tres| Some((tres, sum_of(tres)?))) {
            let possible = match i128::from(sum.count) * i128::from(period.end - period.start) {
                0 if tres == ENERGY => sum.reported(),
                possible => possible,
            };
            sheet.push(|field| {
                Some(match field {
                    Field::Cluster => Cell::text(Some(cluster)),
                    Field::TresName => Cell::text(Some(tres)),
                    Field::TresCount => Cell::Count(sum.count.to_string()),
                    Field::Energy => Cell::amount(request.unit, energy, energy),
                    Field::Reported => Cell::amount(request.unit, sum.reported(), possible),
                    _ => {
                        let (_, part) = PARTS.iter().find(|(own, _)| *own == field)?;
                        Cell::amount(request.unit, part(sum), sum.reported())
                    }
                })
            });
            printed.push(*sum);
        }
    }
    for (field, part) in PARTS.into_iter().chain([(Field::Energy, PARTS[0].1)]) {
        sheet.widen(field, printed.iter().map(part).max().unwrap_or(0));
    }
    Ok(())
}
