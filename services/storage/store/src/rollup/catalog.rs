//! The ids of payers and TRES, and the dates of periods, that the rollups' rows refer to.

use foldhash::HashSet;
use itertools::Itertools;
use sledger_events::Text;
use sledger_rollup::{Calendar, Catalog, Payer, Use};
use sledger_slurm::time::UnixSeconds;

use super::SQL;
use crate::charges::ReservationNames;
use crate::columns::Columns;
use crate::sql::{params, statement};
use crate::{Cells, Result, Store};

/// A cluster's catalog, how much of it is in the store, and the names that its payers' reservations
/// go by.
pub struct StoredCatalog {
    pub catalog: Catalog,
    pub reservations: ReservationNames,
    payers: usize,
    tres: usize,
    /// The periods in `internal.dates`.
    pub(super) dated: HashSet<UnixSeconds>,
}

impl Store {
    /// Lets a writer use a cluster's catalog, and stores what it adds.
    pub(crate) fn with_catalog<T>(
        &self,
        cluster: &str,
        work: impl FnOnce(&mut StoredCatalog) -> Result<T>,
    ) -> Result<T> {
        let kept = self.catalogs.borrow_mut().remove(cluster);
        let mut stored = kept.map_or_else(|| self.stored_catalog(cluster), Ok)?;
        let outcome = work(&mut stored)?;
        self.extend_catalog(cluster, &stored)?;
        (stored.payers, stored.tres) = (stored.catalog.payers.len(), stored.catalog.tres.len());
        self.catalogs.borrow_mut().insert(cluster.to_owned(), stored);
        Ok(outcome)
    }

    fn stored_catalog(&self, cluster: &str) -> Result<StoredCatalog> {
        let (catalog, tres) = (self.catalog(cluster)?, self.tres_names(cluster)?.len());
        let dated =
            self.map_rows(statement(SQL, "dates"), &params!["cluster" => cluster], |row| {
                row.get(0)
            })?;
        Ok(StoredCatalog {
            reservations: ReservationNames::of(self, cluster)?,
            payers: catalog.payers.len(),
            tres,
            catalog,
            dated: dated.into_iter().collect(),
        })
    }

    /// Makes sure that the store has the date of each day in `days`, and of its month.
    pub(super) fn add_dates(
        &self,
        cluster: &str,
        calendar: &Calendar,
        days: impl IntoIterator<Item = UnixSeconds>,
        stored: &mut StoredCatalog,
    ) -> Result<()> {
        let periods = days.into_iter().dedup().flat_map(|day| [day, calendar.month(day).start]);
        let periods = periods.filter(|&period| stored.dated.insert(period)).collect_vec();
        let dates = Columns::of(&periods)
            .constant("cluster", cluster)
            .int("period", |day| *day)
            .owned_text("date", |day| Some(calendar.date(*day).to_string()));
        self.append("dates", &dates.finish())
    }

    /// Every TRES that has appeared in the cluster's rollups.
    pub fn tres_names(&self, cluster: &str) -> Result<Vec<String>> {
        self.map_rows(statement(SQL, "tres_names"), &params!["cluster" => cluster], |row| {
            row.get(0)
        })
    }

    /// The ids of payers and TRES that the stored rollups use.
    pub fn catalog(&self, cluster: &str) -> Result<Catalog> {
        let (mut catalog, params) = (Catalog::default(), params!["cluster" => cluster]);
        let tres = self.tres_names(cluster)?;
        catalog.tres.extend(tres.iter().map(Text::from));
        self.stream(statement(SQL, "payers"), &params, &mut |batch| {
            let [kind, account, user, partition, qos, wckey, reservation] =
                ["kind", "account", "user_name", "partition", "qos", "wckey", "reservation"]
                    .map(|name| Cells::of(&batch, name).text());
            catalog.payers.extend((0..batch.num_rows()).map(|row| {
                Payer {
                    kind: Use::ALL
                        .into_iter()
                        .find(|known| Some(known.name()) == kind(row))
                        .expect("we wrote it"),
                    account: account(row).map(Text::from),
                    user: user(row).map(Text::from),
                    partition: partition(row).map(Text::from),
                    qos: qos(row).map(Text::from),
                    wckey: wckey(row).map(Text::from),
                    reservation: reservation(row).map(Text::from),
                }
            }));
            Ok(())
        })?;
        Ok(catalog)
    }

    fn extend_catalog(&self, cluster: &str, stored: &StoredCatalog) -> Result<()> {
        let catalog = &stored.catalog;
        let payers = (0..).zip(&catalog.payers).skip(stored.payers).collect_vec();
        let payers = Columns::of(&payers)
            .constant("cluster", cluster)
            .uint("payer", |(id, _)| *id)
            .text("kind", |(_, payer)| payer.kind.name())
            .text("account", |(_, payer)| payer.account.as_deref())
            .text("user_name", |(_, payer)| payer.user.as_deref())
            .text("partition", |(_, payer)| payer.partition.as_deref())
            .text("qos", |(_, payer)| payer.qos.as_deref())
            .text("wckey", |(_, payer)| payer.wckey.as_deref())
            .text("reservation", |(_, payer)| payer.reservation.as_deref());
        self.append("payers", &payers.finish())?;
        let tres = (0..).zip(&catalog.tres).skip(stored.tres).collect_vec();
        let tres = Columns::of(&tres)
            .constant("cluster", cluster)
            .uint("tres_id", |(id, _)| *id)
            .text("tres", |(_, name)| name.as_str());
        self.append("tres_names", &tres.finish())
    }
}
