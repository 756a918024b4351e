//! Lets the binary find DuckDB's library: in `../lib` beside it, or else where it was linked from.

use std::env;

fn main() {
    if let Ok(dir) = env::var("DEP_SLEDGER_LIBDUCKDB_DIR") {
        let is_macos = env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos");
        let origin = if is_macos { "@executable_path" } else { "$ORIGIN" };
        println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{origin}/../lib");
        println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{dir}");
    }
}
