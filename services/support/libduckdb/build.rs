//! Finds DuckDB's prebuilt library, because compiling DuckDB takes over half an hour.
//!
//! `DUCKDB_LIB_DIR` is used if set, and otherwise the library that DuckDB's makers publish on npm.

use std::path::PathBuf;
use std::{env, fs};

use sledger_npm::{Package, Result};

const VERSION: &str = "2.0.0-r.1";

/// Cargo's names for the system and the processor, npm's for both, and the tarball's SHA-256.
#[rustfmt::skip]
const PLATFORMS: [(&str, &str, &str, &str); 4] = [
    ("linux", "x86_64", "linux-x64", "2f9b6e86ad150db10be37ba9488840ef80d13e5bc19cc9c38a67f0969ef3e556"),
    ("linux", "aarch64", "linux-arm64", "7beb1a3497a24a5ae4de0fbd530d369ef32c557e64fef2ccf332ae4e1308a2d5"),
    ("macos", "x86_64", "darwin-x64", "ecbc922062aaea4150916e35d242553aa5dcfe22f9009867b27b9c7303bdabec"),
    ("macos", "aarch64", "darwin-arm64", "8a9423d21189b73bdff0436eebbf42aeaa2ae6b13fc97c0d9ca293e27ba06877"),
];

fn main() {
    println!("cargo::rerun-if-env-changed=DUCKDB_LIB_DIR");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_none()
        && let Err(error) = link()
    {
        println!(
            "cargo::error=no DuckDB library ({error}): install npm, or set DUCKDB_LIB_DIR to a folder \
             with libduckdb 2.0, or compile it with `--features bundled` (slow)"
        );
    }
}

fn link() -> Result<()> {
    let os = env::var("CARGO_CFG_TARGET_OS")?;
    let name = if os == "macos" { "libduckdb.dylib" } else { "libduckdb.so" };
    let dir = match env::var_os("DUCKDB_LIB_DIR") {
        Some(dir) => std::path::absolute(dir)?,
        None => fetch(&os, name)?,
    };
    let library = dir.join(name);
    fs::metadata(&library).map_err(|error| format!("{}: {error}", library.display()))?;

    // Cargo puts link paths inside the target folder on the loader's path when it runs tests.
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let _ = fs::remove_file(out_dir.join(name));
    std::os::unix::fs::symlink(&library, out_dir.join(name))?;
    println!("cargo::rustc-link-search=native={}", out_dir.display());
    println!("cargo::rerun-if-changed={}", library.display());
    println!("cargo::metadata=dir={}", dir.display());
    Ok(())
}

fn fetch(os: &str, name: &str) -> Result<PathBuf> {
    let arch = env::var("CARGO_CFG_TARGET_ARCH")?;
    let (_, _, platform, sha256) = PLATFORMS
        .into_iter()
        .find(|platform| (platform.0, platform.1) == (os, &arch))
        .ok_or(format!("none is published for {os} on {arch}"))?;
    let package = format!("@duckdb/node-bindings-{platform}");
    let mut path = Package { name: &package, version: VERSION, sha256 }.file(name)?;
    path.pop();
    Ok(path)
}
