//! The heads and lines of a statement's invoices.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use sledger_billing::{InvoiceLine, Money};
use sledger_events::avro::Avro;
use sledger_events::{Details, InvoiceHead, PayerShare};
use sledger_organisation::key;
use sledger_rollup::reports::ReportFilter;
use sledger_rollup::{Calendar, Month, Period};
use sledger_slurm::time::{self, UnixSeconds};
use sledger_store::sql::{list, params, statement};
use sledger_store::{Cluster, StoreError};

use crate::periods::{self, with_periods};
use crate::report::{Source, fill};
use crate::{Query, Result, Statement};

const SQL: &str = include_str!("../../../../queries/invoices.sql");

type ClusterAndAccount = (String, Option<String>);

/// One cluster's part of an invoice.
pub struct InvoicePart {
    /// As its lines name it.
    pub cluster: String,
    pub head: InvoiceHead,
}

/// An account's attributes within a month: each key and value, with the time in which it held.
#[derive(Default)]
struct History(Vec<(String, String, Period)>);

impl History {
    fn at(&self, moment: UnixSeconds) -> Details {
        let holding = self.0.iter().filter(|(.., period)| period.contains(&moment));
        holding.map(|(key, value, _)| (key.into(), value.into())).collect()
    }

    /// Each PI and charge code that it had, with the time from which it had them.
    fn payers(&self, month: &Period) -> Vec<(UnixSeconds, [Option<String>; 2])> {
        let changes = self.0.iter().flat_map(|(.., period)| [period.start, period.end]);
        let payer_at =
            |at| [key::PI, key::CODE].map(|key| self.at(at).remove(key).map(String::from));
        let starts = periods::edges(month, changes).into_iter().dropping_back(1);
        starts.map(|at| (at, payer_at(at))).dedup_by(|a, b| a.1 == b.1).collect()
    }
}

fn day_or_time(at: UnixSeconds, calendar: &Calendar) -> String {
    if calendar.day(at).start == at {
        calendar.date(at).to_string()
    } else {
        time::format(at, &calendar.0)
    }
}

impl Query<'_> {
    /// The greatest serial number that an invoice for a month has ever had.
    pub fn last_invoice_serial(&self, month: Month) -> Result<u64> {
        Ok(self
            .one::<(_,)>(statement(SQL, "last_serial"), &params!["month" => month.to_string()])?
            .0)
    }

    /// Of a month's invoices on some clusters, those that are not void.
    pub fn invoice_numbers(&self, month: Month, clusters: &[&str]) -> Result<Vec<String>> {
        let params = params!["month" => month.to_string(), "clusters" => list(clusters)];
        self.map_rows(statement(SQL, "standing_numbers"), &params, |row| row.get(0))
    }

    /// For each of some accounts, what its jobs cost from each of `cuts` and each change of price
    /// to the next, in millionths.
    fn costs_between(
        &self,
        cluster: &Cluster,
        period: &Period,
        cuts: impl Iterator<Item = UnixSeconds>,
        accounts: &[&String],
    ) -> Result<HashMap<String, Vec<(UnixSeconds, i64)>>> {
        if accounts.is_empty() {
            return Ok(HashMap::new());
        }
        let edges = self.tariff_edges(cluster, period)?;
        let source = Source {
            cluster: Some(&cluster.name),
            filter: &ReportFilter::default(),
            choices: &[],
            attributes: Vec::new(),
            priced: vec![(edges.clone(), self.known_tariffs(cluster, &edges)?)],
        };
        let edges = periods::edges(period, cuts.chain(source.changes(*self)?));
        let table = with_periods("totals_during($edges)", &edges, &cluster.calendar());
        let sql = fill(statement(SQL, "costs"), &[("{totals}", &source.sql(&table, &[]))]);
        let rows: Vec<(String, i64, i64)> =
            self.rows(&sql, &params!["accounts" => list(accounts)])?;
        Ok(rows.into_iter().map(|(account, from, cost)| (account, (from, cost))).into_group_map())
    }
}

impl Statement<'_> {
    /// A head for each account that a cluster's lines charge or credit, by what is known now. They
    /// have no number and no date.
    pub fn invoice_heads(&self, cluster: &Cluster) -> Result<Vec<InvoiceHead>> {
        let params = params!["cluster" => cluster.name.as_str(), "month" => self.month.to_string()];
        let void: Vec<(Option<String>, String)> =
            self.query.rows(statement(SQL, "replaced"), &params)?;
        let mut void = void.into_iter().into_group_map();
        let heads = self.heads_for(cluster, &cluster.name)?.into_iter().map(|head| InvoiceHead {
            replaces: void.remove(&head.account).unwrap_or_default(),
            ..head
        });
        Ok(heads.collect())
    }

    fn heads_for(&self, cluster: &Cluster, recorded_cluster: &str) -> Result<Vec<InvoiceHead>> {
        let (query, calendar) = (self.query, cluster.calendar());
        let (month, centre) = (calendar.period_of(self.month), query.centre()?);
        let params = params![
            "cluster" => cluster.name.as_str(), "recorded" => recorded_cluster,
            "from" => month.start, "to" => month.end, "keys" => list(key::STANDARD),
        ];
        let mut histories: HashMap<String, History> = HashMap::new();
        for (account, key, value, from, to) in
            query.rows::<(_, _, _, _, _)>(statement(SQL, "attributes"), &params)?
        {
            histories.entry(account).or_default().0.push((key, value, from..to));
        }
        let payers = histories.iter().map(|(account, history)| (account, history.payers(&month)));
        let payers: HashMap<_, _> = payers.filter(|(_, payers)| payers.len() > 1).collect();
        let cuts = payers.values().flatten().map(|(from, _)| *from);
        let costs =
            query.costs_between(cluster, &month, cuts, &payers.keys().copied().collect_vec())?;
        let full_names: BTreeMap<String, String> =
            query.rows(statement(SQL, "full_names"), &params)?.into_iter().collect();
        let users = query
            .rows::<(Option<String>, String)>(statement(SQL, "users"), &params)?
            .into_iter()
            .into_group_map();

        let mut totals: Vec<(Option<String>, i64)> =
            query.rows(statement(SQL, "totals"), &params)?;
        totals.retain(|(account, _)| {
            query.viewer.is_none_or(|it| it.sees(&cluster.name, account.as_deref(), None))
        });
        let heads = totals.into_iter().map(|(account, amount_millionths)| {
            let name = account.clone().unwrap_or_default();
            let attributes =
                histories.get(&name).map(|it| it.at(month.end - 1)).unwrap_or_default();
            let payers = payers.get(&name).map_or(&[][..], Vec::as_slice);
            let costs = costs.get(&name).map_or(&[][..], Vec::as_slice);
            let shares = shares(payers, costs, amount_millionths, &calendar);
            let pis = shares
                .iter()
                .filter_map(|it| it.pi.as_deref())
                .chain(attributes.get(key::PI).map(|it| it.as_str()));
            let logins = users.get(&account).into_iter().flatten().map(String::as_str).chain(pis);
            InvoiceHead {
                full_names: logins
                    .filter_map(|login| Some((login.into(), full_names.get(login)?.into())))
                    .collect(),
                account,
                amount_millionths,
                decimals: centre.decimals(),
                centre: centre.0.clone(),
                attributes,
                shares,
                ..InvoiceHead::default()
            }
        });
        Ok(heads.collect())
    }

    /// Those of a cluster's closing, whose lines must have been added.
    pub fn issued_invoices(&self, cluster: &Cluster) -> Result<Vec<InvoicePart>> {
        type Row = (String, String, Option<String>, Option<Vec<u8>>, UnixSeconds);
        let params = params!["cluster" => cluster.name.as_str(), "month" => self.month.to_string()];
        let (mut parts, mut known_now) = (Vec::new(), HashMap::new());
        for (recorded, number, account, head, closed_at) in
            self.query.rows::<Row>(statement(SQL, "issued"), &params)?
        {
            let head = match head {
                Some(bytes) => InvoiceHead::decode(&mut &bytes[..])
                    .map_err(|error| StoreError::Damaged(error.to_string()))?,
                // The closing is from before there were invoices, and does not say who paid.
                None => {
                    if !known_now.contains_key(&recorded) {
                        known_now.insert(recorded.clone(), self.heads_for(cluster, &recorded)?);
                    }
                    let Some(head) = known_now[&recorded].iter().find(|it| it.account == account)
                    else {
                        continue;
                    };
                    let issued_on = cluster.calendar().date(closed_at).to_string();
                    InvoiceHead { number, issued_on, shares: Vec::new(), ..head.clone() }
                }
            };
            parts.push(InvoicePart { cluster: recorded, head });
        }
        Ok(parts)
    }

    pub fn invoice_lines(&self) -> Result<HashMap<ClusterAndAccount, Vec<InvoiceLine>>> {
        const JOBS_NAMED: u32 = 10;
        let lines = self.query.map_rows(
            statement(SQL, "lines"),
            &params!["examples" => JOBS_NAMED],
            |row| {
                let line = InvoiceLine {
                    cluster: row.get("cluster")?,
                    kind: row.get("kind")?,
                    usage_month: row.get("usage_month")?,
                    user: row.get("user_name")?,
                    reservation: row.get("reservation")?,
                    tres: row.get("tres")?,
                    jobs: row.get("jobs")?,
                    job_ids: row
                        .get::<_, String>("job_ids")?
                        .split_whitespace()
                        .map(String::from)
                        .collect(),
                    quantity: row.get("quantity")?,
                    unit: row.get("unit")?,
                    price_billionths: row.get("price_billionths")?,
                    exact: Money::from_millionths(row.get("amount")?),
                    reason: row.get("reason")?,
                };
                Ok(((line.cluster.clone(), row.get("account")?), line))
            },
        )?;
        Ok(lines.into_iter().into_group_map())
    }
}

/// Each payer has the cost of the jobs in its own time. The last also has whatever has no time,
/// such as fees and settlements, so that the shares add up to the total.
fn shares(
    payers: &[(UnixSeconds, [Option<String>; 2])],
    costs: &[(UnixSeconds, i64)],
    total_millionths: i64,
    calendar: &Calendar,
) -> Vec<PayerShare> {
    let owed_before = |end: Option<UnixSeconds>| match end {
        Some(end) => costs.iter().filter(|(from, _)| *from < end).map(|(_, cost)| cost).sum(),
        None => total_millionths,
    };
    let ends = payers.iter().skip(1).map(|(from, _)| Some(*from)).chain([None]);
    let shares = payers.iter().cloned().zip(ends).map(|((from, [pi, code]), end)| PayerShare {
        since: day_or_time(from, calendar),
        pi,
        code,
        amount_millionths: owed_before(end) - owed_before(Some(from)),
    });
    shares.collect()
}
