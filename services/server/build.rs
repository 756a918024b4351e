//! Finds Chart.js (MIT) for the dashboard: the file in `CHART_JS`, or else its makers' on npm.

use std::env;

use sledger_npm::Package;

const CHART_JS: Package<'_> = Package {
    name: "chart.js",
    version: "4.6.4",
    sha256: "a04f842bfea01c4823062901f3ce7f7cb707cc2e8f54dce35061fe607ee15aa5",
};

fn main() {
    println!("cargo::rerun-if-env-changed=CHART_JS");
    let path = match env::var_os("CHART_JS") {
        Some(path) => std::path::absolute(path).map_err(Into::into),
        None => CHART_JS.file("dist/chart.umd.min.js"),
    };
    match path {
        Ok(path) => {
            println!("cargo::rustc-env=CHART_JS={0}\ncargo::rerun-if-changed={0}", path.display())
        }
        Err(error) => println!(
            "cargo::error=no Chart.js ({error}): install npm, or set CHART_JS to its chart.umd.min.js"
        ),
    }
}
