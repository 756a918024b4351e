//! Bundles the portal with npm, unless `SLEDGER_PORTAL_DIR` has a bundle.

use std::path::PathBuf;
use std::{env, fs};

use sledger_npm::{Result, run};

const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];

fn main() {
    println!("cargo::rerun-if-env-changed=SLEDGER_PORTAL_DIR");
    let dir = match env::var_os("SLEDGER_PORTAL_DIR") {
        Some(dir) => std::path::absolute(dir).map_err(Into::into),
        None => bundle(),
    };
    match dir {
        Ok(dir) => println!("cargo::rustc-env=PORTAL_DIR={}", dir.display()),
        Err(error) => println!(
            "cargo::error=the portal was not built ({error}): install npm, or set SLEDGER_PORTAL_DIR"
        ),
    }
}

/// The packages are installed in the build's own folder, since the source may be read-only.
fn bundle() -> Result<PathBuf> {
    let (source, out) = (env::current_dir()?, PathBuf::from(env::var("OUT_DIR")?));
    let is_current = |name: &&str| fs::read(out.join(name)).ok() == fs::read(name).ok();
    let is_installed =
        MANIFESTS.iter().all(is_current) && out.join("node_modules/.package-lock.json").exists();
    println!("cargo::rerun-if-changed=app");
    for name in MANIFESTS.into_iter().chain(["bundle.js"]) {
        println!("cargo::rerun-if-changed={name}");
        fs::copy(name, out.join(name))?;
    }
    if !is_installed {
        run(&out, "npm", &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
    }
    let app = source.join("app");
    run(&out, "node", &["bundle.js", &app.to_string_lossy()])?;
    Ok(out.join("dist"))
}
