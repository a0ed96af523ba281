//! In every crate, the top-level modules import one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// For each top-level module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|entry| files_under(entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path],
    }
}

/// The first name after `crate::`, and that of each item in `crate::{a, b::{c, d}}`.
fn modules_named_in(source: &str) -> BTreeSet<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Regex::new("//.*").unwrap().replace_all(code, "");
    let tails = Regex::new(r"(::\w+)*(::\{[^{}]*\})?").unwrap();
    let paths = Regex::new(r"\bcrate::(?:(\w+)|\{([^;]*)\};)").unwrap();
    let mut names = BTreeSet::new();
    for path in paths.captures_iter(&code) {
        let items = path.get(1).or(path.get(2)).unwrap().as_str();
        let items = tails.replace_all(items, "");
        names.extend(items.split(',').map(|name| name.trim().to_owned()));
    }
    names
}

fn imports_of(name: &str) -> Imports {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let source = crates.join(name).join("src");
    let mut imports = Imports::new();
    for file in files_under(source.clone()) {
        let top = file.strip_prefix(&source).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        let is_code = file.extension().is_some_and(|end| end == "rs");
        if is_code && !file.ends_with("tests.rs") && !["lib", "main"].contains(&module) {
            let mut names = modules_named_in(&fs::read_to_string(&file).unwrap());
            names.remove(module);
            imports.entry(module.to_owned()).or_default().extend(names);
        }
    }
    imports
}

/// Takes away the modules that import none of those left. What remains is in a circle, or imports one.
fn in_circles(mut imports: Imports) -> Imports {
    loop {
        let left: BTreeSet<String> = imports.keys().cloned().collect();
        imports.retain(|_, names| !names.is_disjoint(&left));
        if imports.len() == left.len() {
            return imports;
        }
    }
}

#[test]
fn no_crate_has_a_circle() {
    for name in [
        "aq-cli",
        "aq-core",
        "autoreview-exchange",
        "compact-score",
        "optimizer-gate",
    ] {
        let imports = imports_of(name);
        assert!(imports.len() > 5, "{name}");
        assert_eq!(in_circles(imports), Imports::new(), "{name}");
    }
}

#[test]
fn only_main_imports_the_commands() {
    for (module, names) in imports_of("aq-cli") {
        assert!(!names.contains("commands"), "{module}");
    }
}

#[test]
fn a_circle_is_found() {
    let sources = [
        ("a", "use crate::{d, b::{One, Two}};"),
        ("b", "fn f() { crate::a::g() } // crate::c"),
        ("c", "use crate::d;"),
        ("d", ""),
    ];
    let imports = sources.map(|(module, source)| (module.to_owned(), modules_named_in(source)));
    let circle: Vec<String> = in_circles(imports.into()).into_keys().collect();
    assert_eq!(circle, ["a", "b"]);
}
