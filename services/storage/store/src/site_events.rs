//! The site facts and corrections from which the normalizer's view of each site is made.

use itertools::Itertools;
use sledger_events::Event;
use sledger_events::avro::Avro;
use sledger_normalizer::{Restated, SiteEvents};

use crate::columns::Columns;
use crate::index::SQL;
use crate::sql::{params, statement};
use crate::{Cells, Result, Store, StoreError};

impl Store {
    pub fn site_events(&self) -> Result<SiteEvents> {
        let (mut associations, mut others) = (Vec::new(), Vec::new());
        for batch in self.batches(statement(SQL, "site_events"), &[])? {
            let (restated_at, bytes) =
                (Cells::of(&batch, "restated_at").int(), Cells::of(&batch, "event").bytes());
            for row in 0..batch.num_rows() {
                let event = Event::decode(&mut bytes(row).unwrap_or_default())
                    .map_err(StoreError::damaged)?;
                match restated_at(row) {
                    Some(restated_at) => associations.push(Restated { event, restated_at }),
                    None => others.push(event),
                }
            }
        }
        Ok(SiteEvents::from_parts(associations, others))
    }

    /// Writes what `now` has beside `before`, which the store has. `None` replaces everything.
    pub fn set_site_events(&self, before: Option<&SiteEvents>, now: &SiteEvents) -> Result<()> {
        let drop_kind = |is_association: bool| {
            self.execute(
                statement(SQL, "drop_site_events"),
                &params!["is_association" => is_association],
            )
        };
        if before.is_none() {
            drop_kind(false)?;
        }
        let others = &now.others()[before.map_or(0, |before| before.others().len())..];
        let mut rows = others.iter().map(|event| (None, event.encoded())).collect_vec();
        if before.is_none_or(|before| !before.associations().eq(now.associations())) {
            drop_kind(true)?;
            rows.extend(now.associations().map(|it| (Some(it.restated_at), it.event.encoded())));
        }
        let columns = Columns::of(&rows)
            .flag("is_association", |(restated_at, _)| restated_at.is_some())
            .int("restated_at", |(restated_at, _)| *restated_at)
            .bytes("event", |(_, event)| &event[..]);
        self.append("site_events", &columns.finish())
    }
}
