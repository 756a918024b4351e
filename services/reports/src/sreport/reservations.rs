//! `reservation Utilization`: each reservation that touches the period, over the whole of its time.

use itertools::Itertools;
use sledger_query::Query;
use sledger_slurm::sacctmgr::RESERVATIONS;
use sledger_slurm::{duration, hostlist, tres};
use sledger_store::ReservationRecord;

use super::columns::Field;
use super::sheet::Cell;
use super::{Request, Result, Sheet, is_among, lacks};

fn is_wanted(record: &ReservationRecord, request: &Request) -> bool {
    let wanted = &request.selection;
    let mut flags = record.flags.as_deref().unwrap_or_default().split(',');
    let nodes = hostlist::expand(record.nodes.as_deref().unwrap_or_default()).unwrap_or_default();
    !record.period.is_empty()
        && is_among(&wanted.names, Some(&record.name))
        && is_among(&request.options.reservation_ids, record.id.map(|id| id.to_string()).as_deref())
        && flags.any(|flag| is_among(&wanted.flags, Some(flag)))
        && wanted.nodes.as_ref().is_none_or(|wanted| nodes.iter().any(|node| wanted.contains(node)))
}

pub fn fill(sheet: &mut Sheet, query: Query<'_>, request: &Request) -> Result<()> {
    request.tres_shown(query, sheet)?;
    for window in request.windows() {
        let (cluster, wanted) = (window.cluster, &request.selection);
        let mut records = query.reservations(&cluster.name, &window.period)?;
        if records.is_empty() && query.unknowns(&window)?.reservations > 0 {
            return Err(lacks(cluster, "the reservations", RESERVATIONS));
        } else if query.reservations(&cluster.name, &(0..i64::MAX))?.is_empty() {
            sheet.warnings.push(format!("no reservation of {} is known. If it has had any, import the output of: {RESERVATIONS}", cluster.name));
        }
        let is_unknown = |record: &ReservationRecord| {
            (record.flags.is_none() && !wanted.flags.is_empty())
                || (record.nodes.is_none() && wanted.nodes.is_some())
                || (record.id.is_none() && !request.options.reservation_ids.is_empty())
        };
        if records.iter().any(is_unknown) {
            return Err(lacks(cluster, "the ids, flags or nodes of reservations", RESERVATIONS));
        }
        request.check(sheet, query, &window, false)?;
        records.retain(|record| is_wanted(record, request));
        for (record, used) in records.iter().zip(query.reservation_use(&window, &records)?) {
            let length_s = record.period.end - record.period.start;
            // Slurm has them in order of id, where only cpu is built in.
            let held =
                tres::parse(&record.tres).flatten().sorted_by_key(|(name, _)| *name != tres::CPU);
            for (name, count) in
                held.filter(|(name, _)| request.tres.is_empty() || request.asks_for(name))
            {
                let (total, used) = (
                    i128::from(count) * i128::from(length_s),
                    used.get(name).copied().unwrap_or(0),
                );
                sheet.push(|field| {
                    Some(match field {
                        Field::Cluster => Cell::text(Some(&cluster.name)),
                        Field::Name => Cell::text(Some(&record.name)),
                        Field::Id => Cell::Count(record.id?.to_string()),
                        Field::Start => Cell::Time(record.period.start),
                        Field::End => Cell::Time(record.period.end),
                        Field::Nodes => Cell::text(record.nodes.as_deref()),
                        Field::Flags => Cell::text(record.flags.as_deref()),
                        Field::Associations => Cell::text(record.association_ids.as_deref()),
                        Field::TresName => Cell::text(Some(name)),
                        Field::TresCount => Cell::Count(count.to_string()),
                        Field::TotalTime => Cell::Count(duration::format_seconds(length_s)),
                        Field::TresTime => {
                            Cell::Count(duration::format_seconds(total.try_into().ok()?))
                        }
                        Field::Allocated => Cell::amount(request.unit, used, total),
                        Field::Idle => Cell::amount(request.unit, (total - used).max(0), total),
                        _ => return None,
                    })
                });
            }
        }
    }
    Ok(())
}
