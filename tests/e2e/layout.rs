//! The imports point one way, as docs/architecture.md says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

const SERVICES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A crate may depend only on those of its own part, or of a later one.
const PARTS: [&str; 12] = [
    "cli", "server", "agent", "portal", "client", "service", "api", "reports", "storage", "inputs",
    "domain", "support",
];

type Graph = BTreeMap<String, BTreeSet<String>>;

fn files_below(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| !path.ends_with("node_modules"));
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

fn reachable<'a>(from: &str, graph: &'a Graph) -> BTreeSet<&'a String> {
    let (mut found, mut waiting) = (BTreeSet::new(), graph[from].iter().collect_vec());
    while let Some(next) = waiting.pop() {
        if found.insert(next) {
            waiting.extend(graph.get(next).into_iter().flatten());
        }
    }
    found
}

#[test]
fn crates_depend_only_on_lower_parts_and_the_client_on_no_duckdb() {
    let (mut graph, mut part_of) = (Graph::new(), BTreeMap::new());
    for (rank, part) in PARTS.iter().enumerate() {
        for manifest in files_below(&Path::new(SERVICES).join(part))
            .iter()
            .filter(|path| path.ends_with("Cargo.toml"))
        {
            let name =
                format!("sledger-{}", manifest.parent().unwrap().file_name().unwrap().display());
            let text = fs::read_to_string(manifest).unwrap();
            let lines = text
                .lines()
                .skip_while(|line| *line != "[dependencies]")
                .skip(1)
                .take_while(|line| !line.is_empty());
            graph.insert(
                name.clone(),
                lines.map(|line| line.split(['.', ' ']).next().unwrap().into()).collect(),
            );
            part_of.insert(name, rank);
        }
    }

    for (name, dependencies) in &graph {
        let upward = dependencies
            .iter()
            .find(|other| part_of.get(*other).is_some_and(|rank| *rank < part_of[name]));
        assert_eq!(upward, None, "{name}");
    }
    let has_duckdb = |name| reachable(name, &graph).iter().any(|other| other.contains("duckdb"));
    assert_eq!(
        ["sledger-client", "sledger-agent", "sledger-service"].map(has_duckdb),
        [false, false, true]
    );
}

/// Which modules each module of a crate names, as `crate::a::b`.
fn module_graph(src: &Path) -> Graph {
    let module = |path: &Path| {
        let words = path.strip_prefix(src).unwrap().with_extension("");
        let words = words
            .iter()
            .map(|word| word.to_str().unwrap())
            .filter(|word| !["mod", "lib", "main"].contains(word));
        ["crate"].into_iter().chain(words).join("::")
    };
    let texts: BTreeMap<_, _> = files_below(src)
        .iter()
        .map(|path| (module(path), fs::read_to_string(path).unwrap()))
        .collect();
    let named_by = |(own, text): (&String, &String)| {
        let code = text
            .split("#[cfg(test)]")
            .next()
            .unwrap()
            .lines()
            .filter(|line| !line.trim().starts_with("//"))
            .join(" ");
        let parent = own.rsplit_once("::").map_or("", |(parent, _)| parent);
        let code = code.replace("super::", &format!("{parent}::"));
        // In `crate::{a, b}`, each name gets the prefix.
        let groups = code
            .split("use ")
            .filter_map(|rest| rest.split(';').next()?.strip_suffix('}')?.split_once('{'));
        let grouped = groups.flat_map(|(prefix, names)| {
            names.split(',').map(move |name| format!("{prefix}{}", name.trim()))
        });
        let words =
            code.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).map(String::from);
        let module_of = |path: String| {
            let path = if path.starts_with("crate::") {
                path
            } else {
                format!("{own}::{}", path.contains("::").then_some(&path)?)
            };
            texts
                .keys()
                .filter(|module| format!("{path}::").starts_with(&format!("{module}::")))
                .max_by_key(|it| it.len())
                .cloned()
        };
        let paths = words.chain(grouped).filter(|path| !path.ends_with("::"));
        (own.clone(), paths.filter_map(module_of).filter(|other| other != own).collect())
    };
    texts.iter().map(named_by).collect()
}

#[test]
fn the_upper_crates_have_no_circle_of_modules() {
    for name in ["cli", "server", "client", "service", "api"] {
        let graph = module_graph(&Path::new(SERVICES).join(name).join("src"));

        assert!(graph.values().flatten().count() > graph.len(), "{graph:?}");
        let in_a_circle = graph.keys().filter(|module| reachable(module, &graph).contains(module));
        assert_eq!(in_a_circle.collect_vec(), [""; 0], "{name}");
    }
}

#[test]
fn a_circle_is_noticed_in_each_way_of_naming_a_module() {
    let src = tempfile::tempdir().unwrap();
    fs::create_dir(src.path().join("b")).unwrap();
    for (file, code) in [
        ("a.rs", "use crate::{b, x};"),
        ("b/mod.rs", "mod c; use c::C;"),
        ("b/c.rs", "fn f() { super::d::g() }"),
        ("b/d.rs", "use crate::a::A;"),
    ] {
        fs::write(src.path().join(file), code).unwrap();
    }

    let graph = module_graph(src.path());

    assert_eq!(
        reachable("crate::a", &graph).into_iter().collect_vec(),
        ["crate::a", "crate::b", "crate::b::c", "crate::b::d"]
    );
}
