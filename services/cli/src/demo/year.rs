//! A synthetic centre's year, with prices, budgets and closed months, and a server for it.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::net::SocketAddr;

use fastrand::Rng;
use itertools::Itertools;
use sledger_api::{Error, Result};
use sledger_daemon::Config;
use sledger_daemon::config::{Token, TokenRole};
use sledger_rollup::Calendar;
use sledger_server::Invitation;

use super::organisation::{self, login};
use super::perform::perform;
use super::records;
use super::workload::{self, DAY_S};
use crate::shell::Shell;

const BANNER: &str = "This is a demonstration. Every job, person and amount in it is synthetic.";

/// It has the twelve months before this one, and this one so far. The last of the twelve cannot be closed.
pub fn make(job_count: u32, shell: &mut Shell) -> Result<()> {
    let (now, zone) =
        (shell.clock.now_s(), shell.clock.zone().iana_name().unwrap_or("UTC").to_owned());
    let calendar = Calendar::named(&zone);
    let earlier =
        std::iter::successors(Some(calendar.month(now)), |it| Some(calendar.month(it.start - 1)));
    let mut months = earlier.skip(1).take(12).collect_vec();
    months.reverse();
    let (began_at, last_month) = (months[0].start, &months[11]);
    let since = calendar.date(began_at);

    let mut rng = Rng::with_seed(1);
    let (jobs, nodes) = workload::make(job_count as usize, &(began_at..now), &mut rng);
    let mut dump = BufWriter::new(File::create("jobs.psv")?);
    let runaway_days = last_month.start + DAY_S..last_month.end - 5 * DAY_S;
    records::write_jobs((&jobs, &nodes), (now, &runaway_days), &mut rng, &mut dump)?;
    dump.flush()?;
    let call = [months[3].start, calendar.month(months[3].start + 366 * DAY_S).start];
    for (name, text) in [
        ("associations.psv", organisation::associations()),
        ("events.psv", records::capacity(&nodes, began_at)),
        ("north.conf", records::settings("north")),
        ("south.conf", records::settings("south")),
        ("accounts.csv", organisation::attributes()),
        ("grants.csv", records::grants(&jobs, call.map(|at| calendar.date(at).to_string()))),
    ] {
        fs::write(name, text)?;
    }
    drop(jobs);

    shell.clock = shell.clock.fixed_at(now)?;
    for command in [
        format!(
            "import|jobs.psv|associations.psv|events.psv|north.conf|south.conf|--timezone|{zone}|--valid-from|{since}"
        ),
        format!(
            "centre|set|name=Synthetic Computing Centre|address=Nowhere|currency=EUR|invoice_prefix=DEMO-|banner={BANNER}|--reason|set-up"
        ),
        format!("account|import|accounts.csv|--from|{since}|--reason|project list"),
        format!(
            "rate|set|cpu=0.02|gres/gpu=0.9|gres/gpu:h100=1.6|--from|{since}|--reason|price list"
        ),
        format!("rate|set|--factor|0.25|--qos|scavenger|--from|{since}|--reason|price list"),
        "budget|import|grants.csv|--reason|annual call".into(),
    ] {
        perform(&command, shell)?;
    }
    for month in &months[..11] {
        perform(&format!("close|{}", calendar.month_of(month.start)), shell)?;
    }
    let month = calendar.month_of(last_month.start);
    perform(
        &format!(
            "adjust|lattice|-50|--cluster|north|--month|{month}|--reason|goodwill after an outage"
        ),
        shell,
    )
}

/// Its clock stands still, since no more jobs come.
pub fn serve(listen: Option<SocketAddr>, shell: &Shell) -> Result<()> {
    let (mut config, mut invitations) = (Config::default(), Vec::new());
    config.server.listen = listen.unwrap_or(config.server.listen);
    for (who, user, role) in [
        ("a director", "director".into(), TokenRole::Analyst),
        ("an operator", "operator".into(), TokenRole::Operator),
        ("a PI", login(0, 0), TokenRole::User),
        ("a user", login(0, 1), TokenRole::User),
    ] {
        let token = sledger_server::new_token().map_err(Error::failed)?;
        config.access.tokens.push(Token {
            user,
            role: Some(role),
            sha256: sledger_server::digest(&token),
        });
        invitations.push(Invitation { who, token });
    }
    sledger_server::serve(&shell.dir, &config, Some(shell.clock.now_s()), &invitations)
}
