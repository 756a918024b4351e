//! Jobs and steps.

use sledger_events::{Execution, JobEvent, StepEvent, Text};
use sledger_normalizer::{is_login, jobstats::has_summary};
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::time::UnixSeconds;

use crate::{ERASED, Eraser, Person};

/// That of the user nobody, and of its group.
const NOBODY: u32 = 65_534;
/// Slurm gives these names, and rules tell records by them.
const GIVEN_NAMES: [&str; 4] = ["allocation", "batch", "extern", "interactive"];

impl Eraser<'_> {
    pub(crate) fn erase_job(
        &mut self,
        job: &mut JobEvent,
        cluster: &str,
        as_of: Option<UnixSeconds>,
    ) {
        let (owner, at) = (
            self.rules.owner_of(job, cluster, as_of),
            job.job.submitted_at.or(job.execution.started_at).or(as_of),
        );
        let names_no_one = !job.user_name.as_deref().is_some_and(is_login);
        let is_theirs =
            owner.is_some() || names_no_one && self.rules.jobs.has(cluster, &job.job, at);
        job.group_name.iter_mut().filter(|_| !is_theirs).for_each(|it| _ = self.rename(it, at));
        if is_theirs {
            let own_uid = job.uid.filter(|&uid| uid != 0).inspect(|_| job.uid = Some(NOBODY));
            let is_a_name = job
                .user_name
                .as_deref()
                .is_some_and(|it| !names_no_one || self.holder_of(it, at).is_some());
            job.user_name = match owner.filter(|_| is_a_name) {
                Some(person) => Some(person.pseudonym.as_str().into()),
                None => job.user_name.take().filter(|name| name == "nobody"),
            };
            job.execution
                .cancelled_by_uid
                .iter_mut()
                .filter(|it| Some(**it) == own_uid)
                .for_each(|it| *it = NOBODY);
            self.erase_group(job, own_uid, owner);
        }
        self.erase_execution(&mut job.execution, is_theirs || self.is_old(as_of), at);
    }

    /// Many sites give each user a group of their own, with the same name and number.
    fn erase_group(&self, job: &mut JobEvent, uid: Option<u32>, owner: Option<&Person>) {
        let gid = job.execution.other_fields.get_mut(Field::Gid.name());
        let has_their_number =
            uid.is_some_and(|uid| gid.as_deref().is_some_and(|gid| *gid == uid.to_string()));
        if has_their_number
            || job
                .group_name
                .as_deref()
                .is_some_and(|it| self.mentions(it, None) || self.holder_of(it, None).is_some())
        {
            gid.into_iter().for_each(|gid| *gid = NOBODY.to_string().into());
            let name = owner.map_or(ERASED, |it| &it.pseudonym);
            job.group_name.iter_mut().for_each(|group| *group = name.into());
        }
    }

    pub(crate) fn erase_step(
        &mut self,
        step: &mut StepEvent,
        cluster: &str,
        as_of: Option<UnixSeconds>,
    ) {
        let at = step.execution.started_at.or(step.job.submitted_at).or(as_of);
        let user = step.execution.other_fields.get(Field::User.name());
        let is_theirs = self.rules.jobs.has(cluster, &step.job, at)
            || user.is_some_and(|it| self.holder_of(it, at).is_some());
        self.erase_execution(&mut step.execution, is_theirs || self.is_old(as_of), at);
    }

    /// Unless it `loses_all_text`, only what names an erased person goes.
    fn erase_execution(
        &mut self,
        execution: &mut Execution,
        loses_all_text: bool,
        at: Option<UnixSeconds>,
    ) {
        let (people, keeps_summary) = (&self.rules.people, has_summary(execution));
        let cluster = self.cluster.clone();
        let is_erased_uid =
            |uid: &str| people.with_uid(&cluster, uid.trim_end_matches(".0"), at).is_some();
        execution
            .cancelled_by_uid
            .iter_mut()
            .filter(|it| is_erased_uid(&it.to_string()))
            .for_each(|it| *it = NOBODY);
        for name in execution.name.iter_mut().filter(|it| !GIVEN_NAMES.contains(&it.as_str())) {
            self.erase_text(name, loses_all_text, at);
        }
        for (column, value) in &mut execution.other_fields {
            match Field::find(column.trim_end_matches('+')) {
                Some(Field::AdminComment) if keeps_summary && !value.trim().contains(' ') => {}
                Some(Field::Uid | Field::Gid) if is_erased_uid(value) => {
                    *value = NOBODY.to_string().into()
                }
                Some(Field::User | Field::Group | Field::KilledBy) => _ = self.rename(value, at),
                Some(Field::WcKey) => {
                    // The star marks a default.
                    let (star, wckey) = value.split_at(usize::from(value.starts_with('*')));
                    if let Some(other) = people.for_wckey(wckey, at) {
                        *value = format!("{star}{other}").into();
                    }
                }
                Some(field) if field.shape() != Shape::Text && field != Field::McsLabel => {}
                // A column that sacct does not have may hold anything.
                _ => self.erase_text(value, loses_all_text, at),
            }
        }
    }

    fn erase_text(&mut self, text: &mut Text, is_certain: bool, at: Option<UnixSeconds>) {
        let people = &self.rules.people;
        let names_someone = |text: &str, at| people.mentioned_in(text, at, Person::is_named);
        let mut may_name_someone = || match self.searched.get(text.as_str()) {
            Some(&found) => found,
            None => *self.searched.entry(text.clone()).or_insert(names_someone(text, None)),
        };
        if !text.is_empty()
            && (is_certain || people.reaches(at) && may_name_someone() && names_someone(text, at))
        {
            *text = ERASED.into();
        }
    }
}
