//! Names the store's version after everything that decides its rows, so that no change to a rule
//! can leave users with answers that the old rule gave.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

const INPUTS: [&str; 14] = [
    "src",
    "../../domain/events/src",
    "../../domain/billing/src",
    "../../domain/slurm/src",
    "../../domain/normalizer/src",
    "../../domain/rollup/src",
    "../../domain/fairshare/src",
    "../ledger/src",
    "../../../queries/charges.sql",
    "../../../queries/fairshare.sql",
    "../../../queries/macros.sql",
    "../../../queries/store",
    "../../../queries/tables.sql",
    "../../../queries/views.sql",
];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        hash(Path::new(input), &mut hasher)?;
    }
    println!("cargo::rustc-env=STORE_VERSION={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        hasher.write(&fs::read(path)?);
        return Ok(());
    }
    let mut paths: Vec<_> =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash(path, hasher))
}
