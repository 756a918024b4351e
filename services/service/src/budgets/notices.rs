//! Raising notices about grants, and keeping the record of their delivery.
//!
//! A notice is journalled before it is sent, and each delivery after it. So a kill can repeat one
//! message, under the same id, and can lose none.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;
use sledger_api::Rows;
use sledger_api::requests::ListNotices;
use sledger_billing::budget::notices::{NEWS_S, Occasions, due};
use sledger_daemon::config;
use sledger_events::{Additions, Body, Delivery, Event, Notice, Source};
use sledger_ledger::Live;
use sledger_query::RaisedNotice;
use sledger_reports::budgets::notice_table;
use sledger_slurm::time::UnixSeconds;

use crate::call::Call;

pub fn list(_: &ListNotices, call: &Call<'_>) -> Result<Rows> {
    call.send_table(notice_table(&call.read()?.query().notices()?))
}

/// A server's notices.
pub struct Outbox<'a> {
    pub live: &'a Live,
    pub settings: &'a config::Notices,
}

impl Outbox<'_> {
    /// Records those that have become due.
    pub fn raise(&self, now: UnixSeconds) -> Result<()> {
        let config::Notices { used_percent, days_before_end, smtp, webhook, .. } = self.settings;
        let ledger = self.live.read()?;
        let query = ledger.query();
        let (balances, earlier) =
            (query.balances(&[], now)?.0, query.balances(&[], now - NEWS_S)?.0);
        let raised: HashSet<String> = query.notices()?.into_iter().map(|it| it.notice.id).collect();
        let addresses_of = query.addresses(now)?;
        drop(ledger);

        let due = due(&Occasions { used_percent, days_before_end }, &balances, &earlier, now);
        let grants =
            balances.iter().filter_map(|it| it.grant.as_ref()).into_group_map_by(|it| &it.id);
        let addressed = due.into_iter().filter(|it| !raised.contains(&it.id)).map(|notice| {
            let by_email = smtp.iter().flat_map(|smtp| {
                addresses_of(grants[&notice.grant][0]).into_iter().chain(smtp.to.clone())
            });
            let by_webhook = webhook.iter().map(|_| Notice::WEBHOOK.into());
            Notice {
                destinations: by_email
                    .chain(by_webhook)
                    .unique_by(|it| it.to_lowercase())
                    .collect(),
                ..notice
            }
        });
        let bodies =
            addressed.filter(|it| !it.destinations.is_empty()).map(|it| Body::Notice(Box::new(it)));
        self.record(bodies.collect(), now)
    }

    /// Those that some destination has yet to take, oldest first.
    pub fn waiting(&self) -> Result<Vec<RaisedNotice>> {
        let mut notices = self.live.read()?.query().notices()?;
        notices.retain(|it| it.waiting().next().is_some());
        Ok(notices)
    }

    /// Durable on return.
    pub fn conclude(&self, delivery: Delivery, now: UnixSeconds) -> Result<()> {
        self.record(vec![Body::Delivery(Box::new(delivery))], now)
    }

    fn record(&self, bodies: Vec<Body>, now: UnixSeconds) -> Result<()> {
        if bodies.is_empty() {
            return Ok(());
        }
        let event =
            |body| Event { cluster: "".into(), source: Source::Operator, as_of: Some(now), body };
        let mut turn = self.live.stream(now);
        turn.add(
            None,
            Additions { events: bodies.into_iter().map(event).collect(), notes: Vec::new() },
        )?;
        Ok(turn.close()?)
    }
}
