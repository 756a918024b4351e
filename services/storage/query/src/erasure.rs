//! What an erasure needs to know of the people in a ledger.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sledger_erasure::{
    Footprint, Identifiers, OwnedJobs, PERSONAL_KEYS, PSEUDONYM_PREFIX, People, Person, Tenure,
};
use sledger_events::{Extent, JobRef};
use sledger_slurm::time::UnixSeconds;
use sledger_store::sql::{list, params, statement};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/erasure.sql");

/// Each with its clusters, if it is someone else's on the others.
pub type Logins = BTreeMap<String, Option<Vec<String>>>;

pub fn on_all_clusters(logins: &Logins) -> BTreeSet<String> {
    logins
        .iter()
        .filter(|(_, clusters)| clusters.is_none())
        .map(|(login, _)| login.clone())
        .collect()
}

/// Sums that no erasure may change, each with the words for it.
pub type Totals = BTreeSet<(String, String)>;

impl Query<'_> {
    pub fn account_totals(&self) -> Result<Totals> {
        Ok(self.rows(statement(SQL, "totals"), &[])?.into_iter().collect())
    }

    pub fn logins(&self) -> Result<BTreeSet<String>> {
        Ok(self.map_rows(statement(SQL, "logins"), &[], |row| row.get(0))?.into_iter().collect())
    }

    pub fn has_decided(&self, login: &str) -> Result<bool> {
        Ok(self.one::<(_,)>(statement(SQL, "has_decided"), &params!["login" => login])?.0)
    }

    /// With every login that a rename has made one with any of them.
    pub fn with_renamed(&self, logins: impl IntoIterator<Item = String>) -> Result<Logins> {
        let renames: Vec<(String, String, String)> = self.rows(statement(SQL, "renames"), &[])?;
        let mut all: Logins = logins.into_iter().map(|login| (login, None)).collect();
        let mut linked = BTreeSet::<(&String, &String)>::new();
        while let Some(more) = renames.iter().find_map(|(cluster, former, name)| {
            let is_in = |login| all.contains_key(login) || linked.contains(&(login, cluster));
            (is_in(former) != is_in(name))
                .then(|| (if is_in(former) { name } else { former }, cluster))
        }) {
            linked.insert(more);
        }
        for (login, renamed_on) in linked.into_iter().into_group_map() {
            let params = params!["login" => login];
            let used_on: Vec<String> =
                self.map_rows(statement(SQL, "clusters_of"), &params, |row| row.get(0))?;
            let is_also_anothers = used_on.iter().any(|cluster| !renamed_on.contains(&cluster));
            all.insert(
                login.clone(),
                is_also_anothers.then(|| renamed_on.into_iter().cloned().collect()),
            );
        }
        Ok(all)
    }

    /// Their names and addresses.
    pub fn personal_values(&self, logins: &BTreeSet<String>) -> Result<Vec<String>> {
        let params = params!["logins" => list(logins), "keys" => list(PERSONAL_KEYS)];
        self.map_rows(statement(SQL, "personal_values"), &params, |row| row.get(0))
    }

    pub fn departed_users(&self, before: UnixSeconds, now: UnixSeconds) -> Result<Vec<String>> {
        self.map_rows(
            statement(SQL, "departed"),
            &params!["before" => before, "now" => now],
            |row| row.get(0),
        )
    }

    pub fn identifiers(&self, logins: &Logins) -> Result<Vec<Identifiers>> {
        let params = params!["logins" => list(on_all_clusters(logins))];
        let uids = self.rows::<(String, String, u32)>(statement(SQL, "uids"), &params)?.into_iter();
        let mut uids = uids.map(|(login, cluster, uid)| (login, (cluster, uid))).into_group_map();
        let mut wckeys = self
            .rows::<(String, String)>(statement(SQL, "own_wckeys"), &params)?
            .into_iter()
            .into_group_map();
        let mut first_runs: BTreeMap<String, Option<String>> =
            self.rows(statement(SQL, "first_runs"), &params)?.into_iter().collect();
        let each = logins.iter().map(|(login, clusters)| Identifiers {
            login: login.clone(),
            clusters: clusters.clone(),
            uids: uids.remove(login).unwrap_or_default(),
            wckeys: wckeys.remove(login).unwrap_or_default(),
            first_run: first_runs.remove(login).flatten(),
        });
        Ok(each.collect())
    }

    pub fn footprint(
        &self,
        logins: &BTreeSet<String>,
        before: Option<UnixSeconds>,
    ) -> Result<Footprint> {
        let params =
            params!["logins" => list(logins), "before" => before, "prefix" => PSEUDONYM_PREFIX];
        let (
            runs,
            steps,
            unended_runs,
            associations,
            billed_lines,
            attributes,
            old_runs,
            other_users,
            quarantined_messages,
        ) = self.one(statement(SQL, "footprint"), &params)?;
        Ok(Footprint {
            runs,
            steps,
            unended_runs,
            associations,
            billed_lines,
            attributes,
            old_runs,
            other_users,
            quarantined_messages,
        })
    }

    pub fn last_record_of(&self, logins: &BTreeSet<String>) -> Result<Option<UnixSeconds>> {
        Ok(self.one::<(_,)>(statement(SQL, "last_at"), &params!["logins" => list(logins)])?.0)
    }

    /// Each with its kind, but for the wckeys that only `logins` have used.
    pub fn names_of_things(&self, logins: &BTreeSet<String>) -> Result<Vec<(String, String)>> {
        self.rows(statement(SQL, "other_names"), &params!["logins" => list(logins)])
    }

    /// Those of the people who were erased by name, whether the store has their `pseudonyms` yet or not.
    pub fn jobs_of(&self, people: &People, pseudonyms: &[&str]) -> Result<OwnedJobs> {
        let is_theirs = |login: &str, at| {
            pseudonyms.contains(&login)
                || people.with_login("", login, at).is_some_and(Person::is_named)
        };
        let mut logins: Vec<String> =
            self.map_rows(statement(SQL, "owners"), &[], |row| row.get(0))?;
        logins.retain(|login| is_theirs(login, None));
        let mut jobs = OwnedJobs::default();
        self.map_rows(statement(SQL, "jobs"), &params!["logins" => list(logins)], |row| {
            let (
                cluster,
                login,
                job_id,
                array_job_id,
                array_task_id,
                het_job_id,
                het_job_offset,
                submitted_at,
                started_at,
                ended_at,
            ): (String, String, _, _, _, _, _, Option<_>, _, _) = row.try_into()?;
            let job = JobRef {
                job_id,
                array_job_id,
                array_task_id,
                het_job_id,
                het_job_offset,
                submitted_at,
                ..JobRef::default()
            };
            if is_theirs(&login, submitted_at.or(started_at)) {
                jobs.add(&cluster, &job, [started_at, ended_at]);
            }
            Ok(())
        })?;
        Ok(jobs)
    }

    /// A cluster, and the text of a row that may be a job's there.
    pub fn rejected_jobs(&self) -> Result<Vec<(String, String)>> {
        self.rows(statement(SQL, "rejected_jobs"), &[])
    }

    /// Where the journal has the jobs of retracted imports.
    pub fn retracted_jobs(&self) -> Result<Vec<Extent>> {
        self.extents(statement(SQL, "retracted"), &[])
    }

    pub fn tenure(&self, login: &str, person: &Person) -> Result<Tenure> {
        let (has_new_jobs,) = self.one(statement(SQL, "has_jobs"), &params!["login" => login])?;
        let mut tenure = Tenure { has_new_jobs, ..Tenure::default() };
        let params = params!["login" => login, "pseudonym" => person.pseudonym];
        for (cluster, account, is_anothers) in self.rows(statement(SQL, "tenure"), &params)? {
            let places = if is_anothers { &mut tenure.taken_over } else { &mut tenure.standing };
            places.insert((cluster, account));
        }
        Ok(tenure)
    }
}
