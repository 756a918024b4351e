//! The reports of who used how much: by account, user, QOS and wckey.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_query::{Amounts, Query, Usage};
use sledger_rollup::{Payer, TresSeconds, Use};
use sledger_slurm::release::Release;
use sledger_slurm::sacctmgr::{ASSOCIATIONS, RESERVATIONS};
use sledger_slurm::tres::{CPU, ENERGY, NODE};

use super::columns::Field;
use super::sheet::Cell;
use super::tree::{self, Key, Tree};
use super::{Report, Request, Result, Sheet, SreportError, is_among};
use crate::lacking;

#[derive(Default)]
struct Line<'a> {
    account: Option<String>,
    user: Option<&'a str>,
    partition: Option<&'a str>,
    qos: Option<&'a str>,
    wckey: Option<&'a str>,
    amounts: Amounts,
}

pub fn fill(sheet: &mut Sheet, query: Query<'_>, request: &Request) -> Result<()> {
    let (report, unit) = (request.report, request.unit);
    if unit.has_percent && request.tres.iter().any(|tres| tres.eq_ignore_ascii_case(NODE)) {
        return Err(SreportError::Usage(
            "jobs share nodes, so node usage cannot be given as a percentage. Use --tres=cpu instead".into(),
        ));
    }
    let shown = request.tres_shown(query, sheet)?;
    let has = |field| sheet.columns.iter().any(|column| column.field == field);
    let (with_energy, with_qos_id) = (has(Field::Energy), has(Field::QosId));
    let (mut widest, mut widest_energy) = (0, 0);
    for window in request.windows() {
        let (cluster, by_account) =
            (window.cluster, matches!(report, Report::AccountByUser | Report::AccountByQos));
        let associations = tree::associations(query, cluster, by_account)?;
        request.check(sheet, query, &window, unit.has_percent)?;
        let usage = query.usage(&window, &|tres| {
            unit.has_percent && (request.asks_for(tres) || tres == ENERGY)
        })?;
        let qos_ids = if with_qos_id { query.qos_ids(&cluster.name)? } else { BTreeMap::new() };
        let tree = Tree::new(&associations);
        if by_account {
            tree.warn_of_unknown_accounts(
                usage.payers.iter().filter_map(|(payer, _)| payer.account.as_deref()),
                sheet,
            );
        }
        warn_of_unattributed_usage(&usage, &cluster.name, report, sheet);
        let id = |name: &str| usage.tres.iter().position(|known| known.eq_ignore_ascii_case(name));
        let seconds = |line: &Line<'_>, tres: &str| {
            id(tres).and_then(|id| line.amounts.get(id).copied()).unwrap_or(0)
        };
        let total = |tres: &str| {
            id(tres)
                .and_then(|id| usage.utilization.get(&(id as u32)))
                .map_or(0, |sum| sum.reported())
        };
        let sort = |lines: &mut Vec<Line<'_>>, tres: &str| {
            let by_time = !request.options.sort_by_name;
            lines.sort_by_cached_key(|line| {
                (by_time.then(|| Reverse(seconds(line, tres))), line.user.map(str::to_owned))
            });
        };

        let mut lines = match report {
            Report::AccountByUser | Report::AccountByQos => by_accounts(&usage, &tree, request),
            Report::UserByWckey | Report::WckeyByUser => by_wckeys(&usage, request),
            _ => by_users(&usage, &tree, request),
        };
        if matches!(report, Report::UserByAccount | Report::UserByWckey | Report::TopUsage) {
            sort(&mut lines, CPU);
        }
        // Slurm sizes the columns by the first line, or without one by the cluster's whole time.
        if let Some(first) = lines.first() {
            let sized_by = if with_energy { &[CPU.to_owned()] } else { &shown[..] };
            widest =
                sized_by.iter().map(|tres| seconds(first, tres)).fold(widest, TresSeconds::max);
            widest_energy = widest_energy.max(seconds(first, ENERGY));
        } else {
            let is_sized_by =
                |tres: &str| if with_energy { tres == CPU } else { request.asks_for(tres) };
            let whole = query.usage(&window, &is_sized_by)?.utilization;
            widest = whole.values().map(|sum| sum.reported()).fold(widest, TresSeconds::max);
        }
        if report == Report::TopUsage {
            sort(&mut lines, &shown[0]);
            lines.truncate(request.top_count().max(1));
        }
        for (line, tres) in lines.iter().cartesian_product(&shown) {
            sheet.push(|field| {
                Some(match field {
                    Field::Cluster => Cell::text(Some(&cluster.name)),
                    Field::Account => Cell::text(line.account.as_deref()),
                    Field::Login => Cell::text(line.user),
                    Field::ProperName => Cell::ProperName(line.user?.to_owned()),
                    Field::Partition => Cell::text(line.partition),
                    Field::Qos => Cell::text(line.qos),
                    Field::QosId => Cell::Count(qos_ids.get(line.qos?)?.to_string()),
                    Field::Wckey => Cell::text(line.wckey),
                    Field::TresName => Cell::text(Some(tres)),
                    Field::Used => Cell::amount(unit, seconds(line, tres), total(tres)),
                    Field::Energy => Cell::amount(unit, seconds(line, ENERGY), total(ENERGY)),
                    // sreport's manual has it in an example, though these reports never fill it.
                    Field::TresCount if request.release < Release(23, 2) => Cell::Count("0".into()),
                    _ => return None,
                })
            });
        }
    }
    sheet.widen(Field::Used, widest);
    sheet.widen(Field::Energy, widest_energy);
    Ok(())
}

/// Warns of usage that no line shows, because its account, user, QOS or wckey is unknown.
fn warn_of_unattributed_usage(usage: &Usage, cluster: &str, report: Report, sheet: &mut Sheet) {
    let of_kind =
        |kind| usage.payers.iter().map(|(payer, _)| payer).filter(move |payer| payer.kind == kind);
    let mut warn_if = |is_so: bool, text: String| sheet.warnings.extend(is_so.then_some(text));
    if matches!(report, Report::UserByWckey | Report::WckeyByUser) {
        let has_none = of_kind(Use::Job).next().is_some()
            && of_kind(Use::Job).all(|payer| payer.wckey.is_none());
        return warn_if(has_none, lacking("wckeys"));
    }
    warn_if(
        of_kind(Use::Job).any(|payer| payer.account.is_none() || payer.user.is_none()),
        format!(
            "some runs on {cluster} have no known account or user, so this report has no line for them. `sledger report usage --by account,user` shows them"
        ),
    );
    warn_if(
        report == Report::AccountByQos && of_kind(Use::Job).any(|payer| payer.qos.is_none()),
        format!("some runs on {cluster} have no known QOS. Import a dump with the QOS column"),
    );
    let unheld = of_kind(Use::IdleReservation)
        .chain(of_kind(Use::Maintenance))
        .filter(|payer| payer.account.is_none());
    let names = unheld.filter_map(|payer| payer.reservation.as_deref()).sorted().join(", ");
    warn_if(
        !names.is_empty(),
        format!(
            "idle time of the reservations {names} is left out, as their associations are unknown. Import the output of: {RESERVATIONS}; {ASSOCIATIONS}"
        ),
    );
}

/// Sums each payer's usage under each of its keys.
fn sums<'a, K: Ord, I: IntoIterator<Item = K>>(
    usage: &'a Usage,
    keys: impl Fn(&'a Payer) -> I,
) -> BTreeMap<K, Amounts> {
    let mut sums: BTreeMap<K, Amounts> = BTreeMap::new();
    for (payer, amounts) in &usage.payers {
        keys(payer).into_iter().for_each(|key| add(sums.entry(key).or_default(), amounts));
    }
    sums
}

fn add(sum: &mut Amounts, amounts: &Amounts) {
    sum.resize(sum.len().max(amounts.len()), 0);
    sum.iter_mut().zip(amounts).for_each(|(sum, seconds)| *sum += seconds);
}

/// A line for each account, including all usage below it, followed by its users and then its
/// sub-accounts.
fn by_accounts<'a>(usage: &'a Usage, tree: &Tree<'a>, request: &Request) -> Vec<Line<'a>> {
    let (wanted, by_qos) = (&request.selection, request.report == Report::AccountByQos);
    let own = sums(usage, |payer| {
        let qos = payer.qos.as_deref();
        tree.key_of(payer)
            .map(|key| (key, qos.filter(|_| by_qos)))
            .filter(|_| is_among(&wanted.qos, qos))
    });
    // Lines are ordered by their path from the highest account that is listed.
    let mut lines: BTreeMap<(Vec<&str>, Key<'a>, Option<&str>), Amounts> = BTreeMap::new();
    for ((key, qos), amounts) in &own {
        let path = tree.path(key.account);
        let Some(top) = path.iter().position(|account| is_among(&wanted.accounts, Some(account)))
        else {
            continue;
        };
        let listed = if wanted.users.is_empty() { &path[top..] } else { &[] };
        for depth in 0..listed.len() {
            add(
                lines
                    .entry((listed[..=depth].to_vec(), Key::of_account(listed[depth]), *qos))
                    .or_default(),
                amounts,
            );
        }
        // When users are given too, a requested account includes its sub-accounts only from 23.11
        // on.
        let is_reached = wanted.users.is_empty()
            || request.release >= Release(23, 11)
            || is_among(&wanted.accounts, Some(key.account));
        if key.user.is_some() && !by_qos && is_reached && is_among(&wanted.users, key.user) {
            add(lines.entry((listed.to_vec(), *key, None)).or_default(), amounts);
        }
    }
    let lines = lines.into_iter().sorted_by_cached_key(|((path, key, qos), _)| {
        (path.clone(), key.user, tree.table_order(*key), *qos)
    });
    let line = |((path, Key { account, user, .. }, qos), amounts): ((Vec<&str>, Key<'a>, _), _)| {
        let depth = if request.options.tree {
            (path.len() + usize::from(user.is_some() && !path.is_empty())).saturating_sub(1)
        } else {
            0
        };
        Line {
            account: Some(format!("{:depth$}{account}", "")),
            user,
            qos,
            amounts,
            ..Line::default()
        }
    };
    lines.map(line).collect()
}

fn by_users<'a>(usage: &'a Usage, tree: &Tree<'a>, request: &Request) -> Vec<Line<'a>> {
    let (wanted, is_top) = (&request.selection, request.report == Report::TopUsage);
    let own = sums(usage, |payer| {
        let key = tree.key_of(payer)?;
        (key.user.is_some()
            && is_among(&wanted.users, key.user)
            && is_among(&wanted.accounts, Some(key.account)))
        .then_some(key)
    });
    let mut lines: BTreeMap<_, (usize, Vec<&str>, Line<'a>)> = BTreeMap::new();
    let in_order = own.iter().sorted_by_cached_key(|(key, _)| tree.table_order(**key));
    for (position, (&Key { account, user, partition }, amounts)) in in_order.enumerate() {
        let partition = partition.filter(|_| is_top && !request.options.group);
        let key = (user, Some(account).filter(|_| !request.options.group), partition);
        let (_, accounts, line) = lines.entry(key).or_insert((
            position,
            Vec::new(),
            Line { user, partition, ..Line::default() },
        ));
        accounts.push(account);
        add(&mut line.amounts, amounts);
    }
    let lines = lines.into_values().sorted_by_key(|(position, ..)| *position);
    lines
        .map(|(_, accounts, line)| Line {
            account: Some(accounts.iter().unique().join(", ")),
            ..line
        })
        .collect()
}

fn by_wckeys<'a>(usage: &'a Usage, request: &Request) -> Vec<Line<'a>> {
    let wanted = &request.selection;
    let own = sums(usage, |payer| {
        let (wckey, user) = (payer.wckey.as_deref(), payer.user.as_deref());
        let is_wanted = wckey.is_some()
            && user.is_some()
            && is_among(&wanted.wckeys, wckey)
            && is_among(&wanted.users, user);
        let total = (request.report == Report::WckeyByUser).then_some((wckey, None));
        [Some((wckey, user)), total].into_iter().flatten().filter(move |_| is_wanted)
    });
    own.into_iter()
        .map(|((wckey, user), amounts)| Line { wckey, user, amounts, ..Line::default() })
        .collect()
}
