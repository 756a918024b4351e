use sledger_events::*;

use crate::*;

const UNTIL: i64 = 1_750_000_000;

fn rules() -> Rules {
    let ada = Identifiers {
        login: "ada.l".into(),
        uids: vec![("lab".into(), 1001)],
        wckeys: vec!["thesis".into()],
        ..Default::default()
    };
    let people = vec![ada.erased_as("erased-1".into(), "salt")];
    let erasure = Erasure {
        author: "root".into(),
        reason: "r".into(),
        text_before: None,
        until: UNTIL,
        salt: "salt".into(),
        people,
    };
    let mut rules = Rules::of([&erasure].into_iter());
    rules.people.tell_apart_from(["bo".into(), "ada.l.2".into()]);
    rules
}

fn erased(rules: &Rules, tenure: &Tenure, as_of: i64, body: Body) -> Vec<Body> {
    let mut event =
        Event { cluster: "lab".into(), source: Source::Sacct, as_of: Some(as_of), body };
    let mut tenure_of = |_: &str, _: &Person| tenure.clone();
    let mut eraser = rules.eraser(&mut tenure_of);
    eraser.erase_event(&mut event);
    [event].into_iter().chain(eraser.consequences).map(|it| it.body).collect()
}

/// Its user, uid, name and other fields afterwards.
fn job(user: Option<&str>, uid: u32, submitted_at: i64, fields: &[(&str, &str)]) -> String {
    let other_fields =
        fields.iter().map(|&(column, value)| (column.into(), value.into())).collect();
    let job = JobEvent {
        job: JobRef { job_id: Some(7), submitted_at: Some(submitted_at), ..JobRef::default() },
        execution: Execution { name: Some("run".into()), other_fields, ..Execution::default() },
        user_name: user.map(Text::from),
        uid: Some(uid),
        ..JobEvent::default()
    };
    let bodies = erased(&rules(), &Tenure::default(), UNTIL + 9, Body::Job(Box::new(job)));
    let [Body::Job(job)] = &bodies[..] else { panic!("{bodies:?}") };
    let texts = job.execution.name.iter().chain(job.execution.other_fields.values());
    format!(
        "{} {} {}",
        job.user_name.as_deref().unwrap_or("-"),
        job.uid.unwrap_or(0),
        texts.cloned().collect::<Vec<_>>().join(" ")
    )
}

#[test]
fn a_job_is_theirs_if_it_was_submitted_while_they_had_the_login_or_the_uid() {
    let fields =
        [("AdminComment", "JS1:H4sI"), ("Mail", "a@b"), ("Priority", "5"), ("WorkDir", "/w")];
    assert_eq!(
        job(Some("ada.l"), 1001, UNTIL, &fields),
        "erased-1 65534 (erased) JS1:H4sI (erased) 5 (erased)"
    );
    assert_eq!(job(None, 1001, UNTIL, &[]), "- 65534 (erased)");
    assert_eq!(job(Some("ada.l"), 1001, UNTIL + 1, &fields), "ada.l 1001 run JS1:H4sI a@b 5 /w");
    assert_eq!(job(Some("bo"), 1001, UNTIL, &[]), "bo 1001 run");
}

#[test]
fn anothers_job_loses_only_what_names_them() {
    let fields = [
        ("Comment", "for ada.lee"),
        ("KilledBy", "ada.l"),
        ("WCKey", "*lab"),
        ("WorkDir", "/home/Ada_L/x"),
    ];
    assert_eq!(job(Some("bo"), 7, UNTIL, &fields), "bo 7 run for ada.lee erased-1 *lab (erased)");
    assert_eq!(
        job(Some("ada.l.2"), 8, UNTIL, &[("WorkDir", "/home/ada.l.2/x")]),
        "ada.l.2 8 run /home/ada.l.2/x"
    );
    assert!(job(Some("ada.l"), 1001, UNTIL, &[("WCKey", "*thesis")]).contains(" *erased-"));
}

#[test]
fn a_later_listing_is_of_the_erased_person_until_the_login_is_anothers() {
    let optics = || [("lab".to_owned(), "optics".to_owned())].into();
    let listed = |tenure: &Tenure, account: &str, is_deleted| {
        let fact = AssociationFact {
            account: account.into(),
            user: Some("ada.l".into()),
            is_deleted,
            ..Default::default()
        };
        let body = Body::Fact(Box::new(SiteFact { subject: Subject::Association(fact) }));
        let each = erased(&rules(), tenure, UNTIL + 1, body).into_iter().map(|body| match &body {
            Body::Fact(fact) if let Subject::Association(it) = &fact.subject => {
                format!("{} {}", it.user.as_deref().unwrap_or("-"), it.is_deleted)
            }
            other => panic!("{other:?}"),
        });
        each.collect::<Vec<_>>()
    };
    let standing = Tenure { standing: optics(), ..Tenure::default() };

    assert_eq!(listed(&standing, "optics", false), ["erased-1 false"]);
    assert_eq!(listed(&standing, "genomes", false), ["ada.l false"]);
    assert_eq!(listed(&Tenure::default(), "optics", true), ["erased-1 true"]);
    assert_eq!(listed(&Tenure::default(), "optics", false), ["ada.l false"]);
    assert_eq!(
        listed(&Tenure { has_new_jobs: true, ..standing }, "optics", false),
        ["ada.l false", "erased-1 true"]
    );
    assert_eq!(
        listed(&Tenure { taken_over: optics(), ..Tenure::default() }, "optics", true),
        ["ada.l true"]
    );
}
