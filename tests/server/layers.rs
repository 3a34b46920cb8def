//! The folders of `src` are layers, and imports point only down.

use std::{fs, path::Path};

use regex::Regex;

/// From the top down. A folder may import from the rows below its own, so no circle can form.
const ROWS: [&[&str]; 12] = [
    &["cli"],
    &["demo"],
    &["server"],
    &["web", "jobs", "responders", "runner", "witness"],
    &["tools", "identity"],
    &["workflow"],
    &["memory", "receipts"],
    &["integrations"],
    &["store"],
    &["catalog", "db"],
    &["settings", "redaction", "monitoring"],
    &["model"],
];

fn row(folder: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&folder))
}

/// The names at the crate's root that a file mentions, where `depth` is how many modules lie between it and the root.
fn named_in(source: &str, depth: usize) -> Vec<String> {
    let code = Regex::new(r"(?m)^\s*//.*").unwrap().replace_all(source, "");
    let root = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})")).unwrap();
    let first_word =
        |path: &str| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().map(String::from);
    let mut names = Vec::new();
    for rest in root.find_iter(&code).map(|found| &code[found.end()..]) {
        if !rest.starts_with('{') {
            names.extend(first_word(rest));
            continue;
        }
        let mut level = 0;
        for (at, c) in rest.char_indices() {
            level += i32::from(c == '{') - i32::from(c == '}');
            match (level, c) {
                (0, _) => break,
                (1, '{' | ',') => names.extend(first_word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

fn wrong_imports(folder: &str, source: &str, depth: usize) -> Vec<String> {
    let own = row(folder).unwrap_or_else(|| panic!("src/{folder} is in no layer"));
    let is_wrong = |name: &String| name != folder && row(name).is_some_and(|theirs| theirs <= own);
    named_in(source, depth).into_iter().filter(is_wrong).collect()
}

#[test]
fn every_import_points_down_the_layers() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut wrong, mut files) = (Vec::new(), 0);
    for file in countersign::model::files::find(&src, &["rs"]).unwrap() {
        let path = file.strip_prefix(&src).unwrap().to_str().unwrap();
        if ["lib.rs", "main.rs"].contains(&path) {
            continue;
        }
        let depth = path.trim_end_matches("/mod.rs").split('/').count();
        let imports = wrong_imports(path.split('/').next().unwrap(), &fs::read_to_string(&file).unwrap(), depth);
        wrong.extend(imports.iter().map(|name| format!("{path} imports {name}")));
        files += 1;
    }
    assert_eq!(wrong, [""; 0]);
    assert!(files > 200);
}

#[test]
fn an_import_that_points_up_or_sideways_is_found_however_it_is_written() {
    let source = "use crate::{Result, db::{Db, Tx}, web::{self, App}};\n// crate::cli\nfn f() { crate::tools::call(); }
        use super::super::receipts::Notary;";
    assert_eq!(wrong_imports("memory", source, 2), ["web", "tools", "receipts"]);
}
