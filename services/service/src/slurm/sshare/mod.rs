//! `sledger sshare`.

mod args;
mod compare;
mod show;
mod what_if;

use anyhow::Result;
pub use args::Args;
pub use compare::read_listing;

use crate::slurm::context::{Context, usage};
use crate::slurm::{options, version};

pub fn run(args: &Args, context: &mut Context<'_>) -> Result<()> {
    match (&args.compare.compare, &context.caller.listing) {
        _ if args.version => version::print(&args.clusters, false, context),
        _ if options::asks_for_layouts(args.json.as_ref()) => {
            options::print_layouts("sshare", context)
        }
        _ if args.helpformat => Ok(sledger_reports::sshare::write_field_names(&mut context.out)?),
        (None, _) => args.show_each_cluster(context),
        (Some(_), Some(listing)) => args.compare(listing, context),
        (Some(_), None) => Err(usage(
            "--compare reads a listing, which sledger-client cannot do. Use `sledger sshare`",
        )),
    }
}
