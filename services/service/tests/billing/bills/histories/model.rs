//! What a history of jobs and decisions comes to, by the manual's rules and plain arithmetic.

use std::collections::BTreeMap;

/// The hours of 2025 at which January to May begin.
pub const MONTH_STARTS_H: [i64; 5] = [0, 744, 1416, 2160, 2880];

#[derive(Clone, Debug)]
pub struct Job {
    pub cluster: &'static str,
    pub account: &'static str,
    pub partition: &'static str,
    pub cpus: i64,
    pub start_h: i64,
    pub end_h: i64,
}

#[derive(Clone, Debug)]
pub struct Price {
    pub cents: i64,
    pub account: Option<&'static str>,
    pub partition: Option<&'static str>,
    pub cluster: Option<&'static str>,
    /// Counted from 0.
    pub from_month: usize,
}

#[derive(Clone, Debug)]
pub enum Decision {
    Price(Price),
    Refund { job: usize },
    Move { job: usize, account: &'static str },
}

/// Cents by cluster, account and month of usage. No amount is zero.
pub type Amounts = BTreeMap<(String, String, String), i64>;

#[derive(Default)]
pub struct Model {
    pub jobs: Vec<Job>,
    /// Those in force, oldest first, with their ids.
    pub decisions: Vec<(String, Decision)>,
}

pub fn month_name(month: usize) -> String {
    format!("2025-{:02}", month + 1)
}

impl Model {
    pub fn is_refunded(&self, number: usize) -> bool {
        self.decisions
            .iter()
            .any(|(_, it)| matches!(it, Decision::Refund { job } if *job == number))
    }

    fn account_of(&self, number: usize) -> &'static str {
        let latest_move = self.decisions.iter().rev().find_map(|(_, decision)| match decision {
            Decision::Move { job, account } if *job == number => Some(*account),
            _ => None,
        });
        latest_move.unwrap_or(self.jobs[number].account)
    }

    fn cents_an_hour(&self, job: &Job, account: &str, month: usize) -> i64 {
        let prices = self.decisions.iter().filter_map(|(_, decision)| match decision {
            Decision::Price(price) => Some(price),
            _ => None,
        });
        let holding = prices.filter(|price| {
            price.from_month <= month
                && price.account.is_none_or(|it| it == account)
                && price.partition.is_none_or(|it| it == job.partition)
                && price.cluster.is_none_or(|it| it == job.cluster)
        });
        // Of equals, this takes the last.
        let winner = holding.max_by_key(|it| {
            (it.account.is_some(), it.partition.is_some(), it.cluster.is_some(), it.from_month)
        });
        winner.map_or(0, |price| price.cents)
    }

    pub fn amounts(&self) -> Amounts {
        let mut amounts = Amounts::new();
        for (number, job) in self.jobs.iter().enumerate().filter(|(it, _)| !self.is_refunded(*it)) {
            let account = self.account_of(number);
            for (month, edges) in MONTH_STARTS_H.windows(2).enumerate() {
                let hours = (job.end_h.min(edges[1]) - job.start_h.max(edges[0])).max(0);
                let key = (job.cluster.into(), account.into(), month_name(month));
                *amounts.entry(key).or_default() +=
                    hours * job.cpus * self.cents_an_hour(job, account, month);
            }
        }
        amounts.retain(|_, cents| *cents != 0);
        amounts
    }
}
