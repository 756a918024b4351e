//! The controller's associations, and their GrpTRESMins.

use anyhow::{Context as _, Result};
use itertools::Itertools;
use sledger_billing::budget::limits::{Association, Minutes};
use sledger_collector::Slurm;
use sledger_events::{AssociationRef, LimitChange};
use sledger_slurm::names::ClusterName;

const COLUMNS: &str = "Account,User,Partition,GrpTRESMins,GrpTRESRaw,TRESRunMins";

/// Parents come before their children. Also gives the TRES that the controller counts.
pub fn read(slurm: &Slurm) -> Result<(Vec<Association>, Vec<String>)> {
    // sacctmgr would round a large limit on memory, and lacks the counters.
    parse(&slurm.text("sshare", &["-a", "-m", "-n", "-P", "-o", COLUMNS])?)
}

fn parse(listing: &str) -> Result<(Vec<Association>, Vec<String>)> {
    let (mut associations, mut counted) = (Vec::new(), Vec::new());
    // The accounts above the present row, each with how far its own is indented.
    let mut above: Vec<(usize, usize)> = Vec::new();
    for line in listing.lines().filter(|line| !line.trim().is_empty()) {
        let mut association = row(line).with_context(|| format!("sshare printed {line:?}"))?;
        let indent = line.len() - line.trim_start().len();
        above.retain(|&(own_indent, _)| own_indent < indent);
        association.parent = above.last().map(|&(_, at)| at);
        above.extend(association.name.user.is_none().then_some((indent, associations.len())));
        if counted.is_empty() {
            counted = association.counters.keys().cloned().collect();
        }
        association.counters.retain(|_, minutes| *minutes > 0);
        association.running.retain(|_, minutes| *minutes > 0);
        associations.push(association);
    }
    anyhow::ensure!(!associations.is_empty(), "sshare shows no association");
    Ok((associations, counted))
}

fn row(line: &str) -> Option<Association> {
    let (account, user, partition, limits, counters, running) =
        line.trim_start().split('|').collect_tuple()?;
    let [user, partition] =
        [user, partition].map(|name| (!name.is_empty()).then(|| name.to_owned()));
    Some(Association {
        name: AssociationRef { account: account.into(), user, partition },
        parent: None,
        limits: minutes(limits)?,
        counters: minutes(counters)?,
        running: minutes(running)?,
        recent_runs: Vec::new(),
    })
}

fn minutes(list: &str) -> Option<Minutes> {
    let entry = |entry: &str| {
        let (tres, minutes) = entry.split_once('=')?;
        Some((tres.to_lowercase(), minutes.parse().ok()?))
    };
    list.split(',').filter(|entry| !entry.is_empty()).map(entry).collect()
}

/// `changes` are all of one association. Its limits on other TRES stay.
pub fn set(slurm: &Slurm, cluster: &ClusterName, changes: &[LimitChange]) -> Result<()> {
    let Some(LimitChange { association, .. }) = changes.first() else { return Ok(()) };
    let AssociationRef { account, user, partition } = association;
    let which = match user {
        None => vec!["account".into(), "where".into(), format!("Name={account}")],
        Some(user) => {
            // Without an empty partition, it would also mean the user's associations that have one.
            let partition = format!("Partition={}", partition.as_deref().unwrap_or_default());
            vec![
                "user".into(),
                "where".into(),
                format!("Name={user}"),
                format!("Account={account}"),
                partition,
            ]
        }
    };
    // -1 removes a limit.
    let mut limits =
        changes.iter().map(|it| format!("{}={}", it.tres, it.after_minutes.map_or(-1, i128::from)));
    let rest =
        [format!("Cluster={cluster}"), "set".into(), format!("GrpTRESMins={}", limits.join(","))];
    let arguments =
        ["-i", "modify"].into_iter().chain(which.iter().chain(&rest).map(String::as_str));
    slurm
        .run("sacctmgr", &arguments.collect_vec())
        .map(drop)
        .with_context(|| association.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_is_read_from_the_indents() {
        let listing = "root||||cpu=9,mem=0|cpu=0\n science|||cpu=20|cpu=9|\n  physics||||cpu=9|\n   physics|bob|gpu||cpu=9|cpu=4\n teaching||||cpu=0|\n";

        let (associations, counted) = parse(listing).unwrap();

        let places = associations.iter().map(|it| (it.name.to_string(), it.parent)).collect_vec();
        let expected = [
            ("root", None),
            ("science", Some(0)),
            ("physics", Some(1)),
            ("physics/bob/gpu", Some(2)),
            ("teaching", Some(0)),
        ];
        assert_eq!(places, expected.map(|(name, parent)| (name.to_owned(), parent)));
        assert_eq!(
            (counted, associations[1].limits["cpu"]),
            (vec!["cpu".to_owned(), "mem".into()], 20)
        );
        assert!(parse("root|||cpu=5M|cpu=0|\n").is_err());
    }
}
