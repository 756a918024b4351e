//! `sledger status`.

use std::io::Write;

use anyhow::Result;
use indicatif::HumanBytes;
use sledger_reports::table::Format;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Show only the imports, and all of them
    #[arg(long)]
    imports: bool,

    /// table, or csv, json or parquet for the clusters or the imports alone
    #[arg(long, default_value = "table")]
    format: Format,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        const LATEST_IMPORTS: usize = 20;
        let ledger = context.read()?;
        let imports = ledger.store().import_table()?;
        if self.imports {
            return context.print_table(&imports, self.format);
        }
        let clusters = ledger.store().cluster_table()?;
        if self.format != Format::Table {
            return context.print_table(&clusters, self.format);
        }
        let (journal, store) =
            (HumanBytes(ledger.journal_bytes()), HumanBytes(ledger.store_bytes()));
        let in_force = ledger.corrections()?.in_force().count();
        writeln!(
            context.out,
            "Ledger {}: journal {journal}, store {store}, corrections in force {in_force}\n",
            context.dir.display()
        )?;
        context.print_table(&clusters, self.format)?;
        writeln!(context.out)?;
        let earlier = imports.num_rows().saturating_sub(LATEST_IMPORTS);
        context.print_table(&imports.slice(earlier, imports.num_rows() - earlier), self.format)?;
        if earlier > 0 {
            writeln!(context.out, "--imports also lists the {earlier} before these.")?;
        }
        Ok(())
    }
}
