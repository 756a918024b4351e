//! Writing invoices into a folder of the caller's.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::Path;

use anyhow::Context as _;
use sledger_api::requests::InvoiceFiles;
use sledger_api::{Result, Role, Warning};
use sledger_daemon::privacy;

use crate::call::Call;

/// It replaces files of the same names, and removes none.
pub fn write(made: &InvoiceFiles, dir: &Path, call: &Call<'_>) -> Result<()> {
    call.run_as(Role::User, || {
        privacy::keep_as_private_as(dir, "invoices.csv");
        fs::create_dir_all(dir).with_context(|| dir.display().to_string())?;
        for (name, text) in &made.files {
            anyhow::ensure!(
                Path::new(name).file_name() == Some(name.as_ref()),
                "{name} is not a file's name"
            );
            // A full disk must not leave half an invoice.
            let (draft, path) = (dir.join(".invoice.draft"), dir.join(name));
            fs::write(&draft, text)
                .and_then(|()| fs::rename(&draft, &path))
                .with_context(|| path.display().to_string())?;
        }
        let own: HashSet<&str> = made.files.iter().map(|(name, _)| name.as_str()).collect();
        let present =
            fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut others = present.collect::<io::Result<Vec<String>>>()?;
        others.retain(|name| {
            !own.contains(name.as_str()) && (name.ends_with(".html") || name.ends_with(".csv"))
        });
        if let Some(example) = others.iter().min() {
            let (folder, count) = (dir.display().to_string(), others.len() as u64);
            call.warn(Warning::OtherFiles { folder, count, example: example.clone() });
        }
        Ok(())
    })
}
