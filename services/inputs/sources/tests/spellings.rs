//! Random jobs and accounts, written in each format, read back as they were.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

use std::io::Cursor;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use sledger_events::{Body, Subject};
use sledger_sources::{Input, Options};

fn read(text: &str) -> Vec<Body> {
    let options = Options {
        zone: TimeZone::UTC,
        fields: Vec::new(),
        delimiter: None,
        time_format: None,
        valid_from: 0,
        now: 4_100_000_000,
    };
    let input = Input::open(Cursor::new(text.to_owned()), Path::new("-"), &options).unwrap();
    input.flat_map(|batch| batch.unwrap().events).map(|event| event.body).collect()
}

fn subjects(text: &str) -> impl Iterator<Item = Subject> {
    read(text).into_iter().filter_map(|body| match body {
        Body::Fact(fact) => Some(fact.subject),
        _ => None,
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_job_is_the_same_in_every_format(
        id in 1..67_000_000_u32,
        name in r#"[a-z]([a-z0-9 |,;'"=\\{}é-]{0,8}[a-z])?"#,
        account in "[a-z]{1,8}",
        started_at in 1_000_000_000..4_000_000_000_i64,
        elapsed_s in 1..1_000_000_i64,
        cpus in 1..100_000_u32,
    ) {
        let ended_at = started_at + elapsed_s;
        let [start, end] = [started_at, ended_at].map(|at| Timestamp::from_second(at).unwrap().strftime("%FT%T").to_string());
        let padding = " ".repeat(20 - name.len());
        let rule = [10, 20, 10, 19, 19, 20].map(|width| "-".repeat(width)).join(" ");
        let texts = [
            format!("JobID|JobName|Start|End|Account|AllocTRES\n{id}|{name}|{start}|{ended_at}|{account}|cpu={cpus}\n"),
            format!("jobid,jobname,start,end,account,alloctres\r\n{id},\"{}\",{start},{end},{account},cpu={cpus}\r\n", name.replace('"', "\"\"")),
            format!(
                "{:10} {:>20} {:>10} {:>19} {:>19} {:>20}\n{rule}\n{id:<10} {padding}{name} {account:>10} {start} {end} {:>20}\n",
                "JobID", "JobName", "Account", "Start", "End", "AllocTRES", format!("cpu={cpus}"),
            ),
            format!(
                "JobId={id} JobName={name}\n   UserId=ana(1) Account={account}\n   JobState=COMPLETED StartTime={start} EndTime={end}\n   \
                 NodeList=n1 AllocTRES=cpu={cpus}\n"
            ),
            format!(
                "JobId={id} UserId=ana(1) GroupId=ana(1) Name={name} JobState=COMPLETED Partition=p TimeLimit=5 StartTime={start} \
                 EndTime={end} NodeList=n1 NodeCnt=1 ProcCnt={cpus} WorkDir=/ Account={account}\n"
            ),
            json!({
                "jobid": id, "job_name": name, "account": account, "state": "COMPLETED", "nodes": "n1",
                "@start": start, "@end": end, "total_cpus": cpus,
            }).to_string(),
            format!("{:#}", json!({"jobs": [{
                "job_id": id, "name": name, "account": account, "state": {"current": ["COMPLETED"]},
                "time": {"start": started_at, "end": ended_at}, "tres": {"allocated": [{"type": "cpu", "count": cpus}]},
            }]})),
        ];
        for text in texts {
            let [Body::Job(job)] = &read(&text)[..] else { panic!("{text}") };
            let run = &job.execution;
            let held = run.cpus.map(u64::from).or_else(|| sledger_slurm::tres::count(run.alloc_tres.as_ref()?, "cpu"));

            prop_assert_eq!(
                (job.job.keys().next(), run.name.as_deref(), run.account.as_deref(), run.started_at, run.ended_at, held),
                (Some(sledger_events::JobKey::raw(id)), Some(&*name), Some(&*account), Some(started_at), Some(ended_at), Some(cpus.into())),
                "{}", text
            );
        }
    }

    #[test]
    fn an_account_is_the_same_in_every_format(account in "[a-z][a-z0-9_-]{0,9}", parent in "p[a-z]{0,9}", shares in 0..1_000_000_u32) {
        prop_assume!(account != parent);
        let texts = [
            format!("Account|User|ParentName|Share\n{account}||{parent}|{shares}\n"),
            format!("\"SHARE\";\"ACCOUNT\";\"USER\";\"PAR NAME\"\r\n{shares};\"{account}\";;\"{parent}\"\r\n"),
            format!("   Account User   Par Name     Share\n---------- ---- ---------- ---------\n{account:>10}      {parent:>10} {shares:>9}\n"),
            format!("Parent - '{parent}'\nAccount - '{account}':Description='a: b':Fairshare={shares}\n"),
            json!({"associations": [{"account": account, "parent_account": parent, "shares_raw": shares}]}).to_string(),
        ];
        for text in texts {
            let Some(Subject::Association(fact)) = subjects(&text).last() else { panic!("{text}") };

            prop_assert_eq!((&fact.account, fact.parent, fact.shares), (&account, Some(parent.clone()), Some(shares.to_string())));
        }
    }

    #[test]
    fn a_node_is_the_same_in_every_format(node in "[a-z]{1,6}[0-9]{1,3}", gres in "gpu:[a-z][a-z0-9]{0,6}:[1-9]") {
        let texts = [
            format!("NodeName={node} CPUs=4 Gres={gres}\n"),
            format!("nodename=DEFAULT gres=\"{gres}\" # all\r\nnodename={node} \\\r\n  cpus=4\r\n"),
            format!("NodeName={node}\u{a0}CPUs=4\u{a0}Gres={gres}\n"),
            format!("HOSTNAMES,GRES\n{node},{gres}\n"),
            format!("NodeName={node} Arch=x86_64\n   CPUAlloc=0\n   Gres={gres}\n"),
        ];
        for text in texts {
            let Some(Subject::Node(fact)) = subjects(&text).last() else { panic!("{text}") };

            prop_assert_eq!((&fact.nodes, &fact.gres), (&node, &gres));
        }
    }
}
