//! `COPY` replaces its own output whole, or leaves everything as it was.

use std::process::Child;
use std::time::Duration;

use serde_json::json;

use super::{Desk, ENDLESS};

const FOUR_ROWS: &str = "SELECT value AS id, value % 2 AS part FROM range(4)";
/// Fails after many batches have been written.
const FAILS_LATE: &str = "SELECT 1 / (100000 - value) AS id, value % 2 AS part FROM range(200000)";
const TARGETS: [&str; 4] = [
    "'out/file.csv'",
    "'out/file.parquet'",
    "'out/folder/' STORED AS CSV",
    "'out/parts' STORED AS JSON PARTITIONED BY (part)",
];

fn copy(query: &str, target: &str) -> String {
    format!("COPY ({query}) TO {target}")
}

/// Starts an endless `COPY`, and waits until it has written rows.
fn start_writing(desk: &Desk, target: &str) -> Child {
    let sql = copy(ENDLESS, target);
    let mut child = desk.command(&["-c", &sql]).spawn().unwrap();
    let is_staged =
        |(name, bytes): (&String, &Vec<u8>)| name.contains("staging") && bytes.len() > 99;
    while !desk.files("").iter().any(is_staged) {
        assert!(child.try_wait().unwrap().is_none(), "{sql} ended");
        std::thread::sleep(Duration::from_millis(10));
    }
    child
}

#[test]
fn a_failed_copy_changes_nothing() {
    for target in TARGETS {
        let desk = Desk::new();
        desk.fails(&["-c", &copy(FAILS_LATE, target)], 1, "Divide by zero");
        assert!(!desk.path("out").exists());
        desk.ok(&["-c", &copy(FOUR_ROWS, target)]);
        let before = desk.files("");
        desk.fails(&["-c", &copy(FAILS_LATE, target)], 1, "Divide by zero");
        assert_eq!(desk.files(""), before, "{target}");
    }
}

#[test]
fn a_killed_copy_changes_nothing_and_the_next_clears_up() {
    for target in TARGETS {
        let desk = Desk::new();
        desk.ok(&["-c", &copy(FOUR_ROWS, target)]);
        let before = desk.files("");
        let mut child = start_writing(&desk, target);
        child.kill().unwrap();
        child.wait().unwrap();
        let mut after = desk.files("");
        after.retain(|name, _| !name.starts_with("out/.lacuna-staging-"));
        assert_eq!(after, before, "{target}");
        desk.write("out/.lacuna-staging-half-removed/new/file", "no lock");
        desk.ok(&["-c", &copy(FOUR_ROWS, target)]);
        assert_eq!(desk.files(""), before, "{target}");
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_exits_with_130_and_changes_nothing() {
    let desk = Desk::new();
    desk.write("old.csv", "id\n1\n");
    let child = start_writing(&desk, "'old.csv'");
    // Another run in the same folder must leave the first one's unfinished file alone.
    desk.ok(&["-c", &copy(FOUR_ROWS, "'other.csv'")]);
    let is_still_staged = desk.names("").iter().any(|name| name.contains("staging"));
    let interrupt = format!("kill -INT {}", child.id());
    let mut shell = std::process::Command::new("sh");
    assert!(shell.args(["-c", &interrupt]).status().unwrap().success());
    let (status, _, err) = super::outcome(child.wait_with_output().unwrap());
    assert_eq!((status, &*err), (130, "interrupted\n"));
    assert_eq!(desk.read("old.csv"), "id\n1\n");
    assert!(is_still_staged);
}

#[test]
fn a_rerun_replaces_its_own_files_and_no_others() {
    for has_other_files in [false, true] {
        let desk = Desk::new();
        let mut expected = vec!["lacuna-part.parquet"];
        if has_other_files {
            desk.write("out/mine.txt", "notes");
            desk.write("out/part=1/mine.txt", "more");
            expected.extend(["mine.txt", "part=1/mine.txt"]);
        }
        desk.ok(&["-c", &copy(FOUR_ROWS, "'out' PARTITIONED BY (part)")]);
        desk.ok(&["-c", &copy(FOUR_ROWS, "'out'")]);
        desk.ok(&["-c", &copy("SELECT 7 AS id", "'out'")]);
        assert_eq!(desk.names("out"), expected);
        assert_eq!(desk.csv("SELECT * FROM 'out'"), "id\n7\n");
    }
}

#[test]
fn a_partitioned_copy_replaces_only_the_partitions_that_it_writes() {
    for has_other_files in [false, true] {
        let desk = Desk::new();
        let target = "'out' PARTITIONED BY (part)";
        desk.ok(&["-c", &copy(FOUR_ROWS, target)]);
        if has_other_files {
            desk.write("out/part=1/mine.txt", "notes");
        }
        // The table was opened before the COPY, and must see the new partition all the same.
        let rerun = copy(
            "SELECT value + 6 AS id, value AS part FROM range(1, 3)",
            target,
        );
        let sql = format!("{rerun}; SELECT * FROM t ORDER BY id");
        let out = desk.ok(&["--table=t=out", "--format=csv", "-c", &sql]);
        assert_eq!(out, "id,part\n0,0\n2,0\n7,1\n8,2\n");
        assert_eq!(desk.path("out/part=1/mine.txt").exists(), has_other_files);
        let other_key = copy(FOUR_ROWS, "'out' PARTITIONED BY (id)");
        desk.fails(&["-c", &other_key], 1, "partitioned by part, not by id");
    }
}

#[test]
fn a_failure_while_moving_files_in_puts_the_old_ones_back() {
    let desk = Desk::new();
    let target = "'out' PARTITIONED BY (part)";
    desk.ok(&["-c", &copy("SELECT 9 AS id, 0 AS part", target)]);
    desk.write("out/part=1", "a file where a folder is needed");
    let before = desk.files("");
    desk.fails(&["-c", &copy(FOUR_ROWS, target)], 1, "cannot write out");
    assert_eq!(desk.files(""), before);
}

#[test]
fn any_partition_value_comes_back_as_it_was() {
    let desk = Desk::new();
    let query = "SELECT * FROM (VALUES (1, '../up', NULL), (2, NULL, 0), (3, '', 0),
                 (4, '50% é=*', 0)) AS t(id, unit, year)";
    desk.ok(&["-c", &copy(query, "'out' PARTITIONED BY (unit, year)")]);
    assert!(desk.names("").iter().all(|n| n.starts_with("out/unit=")));
    assert_eq!(
        desk.rows("SELECT * FROM 'out' ORDER BY id"),
        desk.rows(query)
    );
}

#[test]
fn a_file_can_be_rewritten_from_itself_and_keeps_its_order() {
    let desk = Desk::new();
    desk.ok(&["-c", &copy("SELECT * FROM range(50000)", "'t.parquet'")]);
    let reversed = "SELECT * FROM 't.parquet' ORDER BY value DESC";
    desk.ok(&["-c", &copy(reversed, "'t.parquet'")]);
    let expected: String = (0..50000).rev().map(|n| format!("{n}\n")).collect();
    assert!(desk.csv("SELECT * FROM 't.parquet'") == format!("value\n{expected}"));
    desk.ok(&["-c", &copy("SELECT 1 AS x WHERE false", "'t.parquet'")]);
    assert_eq!(desk.rows("SELECT x FROM 't.parquet'"), json!([]));
}

#[test]
fn text_files_keep_lists_and_infinity_and_take_options() {
    let desk = Desk::new();
    let query = "SELECT [1, 2] AS ids, CAST('inf' AS DOUBLE) AS death";
    desk.ok(&["-c", &copy(query, "'t.jsonl'")]);
    assert_eq!(
        desk.read("t.jsonl"),
        "{\"ids\":[1,2],\"death\":\"Infinity\"}\n"
    );
    let options = "'t.csv' OPTIONS (delimiter ';', has_header 'false')";
    desk.ok(&["-c", &copy(query, options)]);
    assert_eq!(desk.read("t.csv"), "[1,2];Infinity\n");
    let refusals = [
        ("'t.csv' OPTIONS (quote '|')", "no option 'format.quote'"),
        (
            "'t.parquet' OPTIONS (compression 'none such')",
            "compression",
        ),
        ("'t.csv.gz'", "does not compress"),
        ("'t.xlsx'", "COPY writes Parquet"),
        ("'t.csv' PARTITIONED BY (death)", "t.csv is a file"),
    ];
    for (target, words) in refusals {
        desk.fails(&["-c", &copy(query, target)], 1, words);
    }
    let explain = format!("EXPLAIN ANALYZE {}", copy(query, "'t.csv'"));
    desk.fails(&["-c", &explain], 1, "cannot run a COPY safely");
    assert_eq!(desk.names(""), ["t.csv", "t.jsonl"]);
}

#[cfg(unix)]
#[test]
fn links_and_permissions_outlast_a_rerun() {
    use std::fs::{Permissions, metadata, set_permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};
    let desk = Desk::new();
    let real = desk.write("real.csv", "old").path("real.csv");
    set_permissions(&real, Permissions::from_mode(0o600)).unwrap();
    symlink("real.csv", desk.path("link.csv")).unwrap();
    desk.ok(&["-c", &copy("SELECT 1 AS x", "'link.csv'")]);
    assert_eq!(desk.read("real.csv"), "x\n1\n");
    assert_eq!(metadata(&real).unwrap().permissions().mode() & 0o777, 0o600);
    set_permissions(&real, Permissions::from_mode(0o400)).unwrap();
    desk.fails(&["-c", &copy(FOUR_ROWS, "'real.csv'")], 1, "is read-only");
}
