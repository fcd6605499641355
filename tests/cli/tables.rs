//! Files, globs and folders as tables: the right rows, or an error that names the cause.

use serde_json::json;

use super::Desk;

#[track_caller]
fn refused(desk: &Desk, path: &str, words: &str) {
    let table = format!("t={path}");
    desk.fails(&["--table", &table, "-c", "SELECT * FROM t"], 1, words);
}

#[test]
fn csv_columns_get_types_that_lose_nothing() {
    let desk = Desk::new();
    let text = "\u{feff}id,code,big,year,score,ok,title\r\n\
                2101.10,007,12345678901234567890,2020,1,true,\"two\nlines\"\r\n\
                ,,,,,,\r\n\
                2101.1,12,1,,0.5,FALSE,\r\n";
    desk.write("t.CSV", text);
    let expected = json!([
        {"id": "2101.10", "code": "007", "big": "12345678901234567890", "year": 2020,
         "score": 1.0, "ok": true, "title": "two\nlines"},
        {"id": "2101.1", "code": "12", "big": "1", "year": null,
         "score": 0.5, "ok": false, "title": null},
    ]);
    assert_eq!(desk.rows("SELECT * FROM 't.CSV' ORDER BY code"), expected);
}

#[test]
fn the_last_row_counts_as_much_as_the_first() {
    let desk = Desk::new();
    desk.write("t.csv", format!("n\n{}007\n", "7\n".repeat(5000)));
    let counts = desk.csv("SELECT n, count(*) AS rows FROM 't.csv' GROUP BY n ORDER BY n");
    assert_eq!(counts, "n,rows\n007,1\n7,5000\n");
    let lines = "{\"n\":1}\n".repeat(5000) + "{\"n\":1.5,\"late\":true}";
    desk.write("t.jsonl", lines);
    let late = desk.csv("SELECT n, late FROM 't.jsonl' WHERE late");
    assert_eq!(late, "n,late\n1.5,true\n");
}

#[test]
fn numbers_that_stay_text_are_pointed_out() {
    let desk = Desk::new();
    desk.write("t.csv", "id,year\n1,2020\n2a,NA\n");
    let (_, out, err) = desk.run(&["--format=csv", "-c", "SELECT year FROM 't.csv'"]);
    assert_eq!(out, "year\n2020\nNA\n");
    assert_eq!(err.lines().count(), 1, "{err}");
    assert!(
        err.contains("year is text") && err.contains("'NA'"),
        "{err}"
    );
}

#[test]
fn tsv_and_json_arrays_are_read() {
    let desk = Desk::new();
    desk.write("t.tsv", "id\ttitle\n1\ta, b\n");
    desk.write("t.json", " [\n  {\"id\": 1,\n \"title\": \"a, b\"}\n]\n");
    for sql in ["SELECT * FROM 't.tsv'", "SELECT * FROM 't.json'"] {
        assert_eq!(desk.rows(sql), json!([{"id": 1, "title": "a, b"}]));
    }
}

#[test]
fn a_file_that_would_be_misread_is_refused() {
    let desk = Desk::new();
    let cases: [(&str, &[u8], &str); 17] = [
        ("a.csv", b"id;score\n1;2\n", "separated by semicolons"),
        ("b.csv", b"id\tscore\n1\t2\n", "separated by tabs"),
        ("c.csv", b"Report\nid,score\n1,2\n", "and 2 on line 2"),
        ("d.csv", b"Report,\nid,score\n1,2\n", "column 2 has no name"),
        ("e.csv", b"id,t\n1,\"open\n2,b\n", "line 2 is never closed"),
        ("f.csv", b"id,t\n1,caf\xe9\n", "line 2 is not UTF-8"),
        ("g.csv", b"i\0d\0\n\x001\0", "not UTF-8"),
        ("h.csv", b"id,id\n1,2\n", "two columns are named 'id'"),
        ("i.csv", b"id, year\n1, 2\n", "' year' has spaces"),
        ("j.json", b"\xef\xbb\xbf{}", "byte-order mark"),
        ("cut.json", b"[{\"n\":1},{\"n\":", "JSON is not valid"),
        ("open.json", b"[{\"n\":1},", "closing bracket"),
        ("two.json", b"[{\"n\":1},{\"n\":\"x\"}]", "one type in all"),
        ("bare.json", b"[1, 2]", "array of objects"),
        ("k.parquet", b"", "k.parquet is empty"),
        (
            "l.parquet",
            b"not a parquet file",
            "cannot read 'l.parquet'",
        ),
        ("m.xlsx", b"PK", "does not end in .parquet"),
    ];
    for (name, content, words) in cases {
        refused(desk.write(name, content), name, words);
    }
    refused(&desk, "absent.csv", "no such file");
    refused(&desk, "absent*.csv", "matches no");
}

#[test]
fn a_glob_or_a_folder_is_all_its_data_files() {
    let desk = Desk::new();
    desk.write("d/a[1].csv", "n\n1\n")
        .write("d/sub/b.csv", "n\n2.5\n");
    desk.write("d/._a.csv", "junk")
        .write("d/_tmp/c.csv", "n\n9\n");
    desk.write("d/README.md", "notes");
    let sums = [
        ("d", "3.5"),
        ("./d/**/*.csv", "3.5"),
        ("d/*.csv", "1"),
        ("d/a[1].csv", "1"),
        ("*/sub", "2.5"),
    ];
    for (path, sum) in sums {
        let sql = format!("SELECT sum(n) AS n FROM '{path}'");
        assert_eq!(desk.csv(&sql), format!("n\n{sum}\n"), "{path}");
    }
    refused(desk.write("d/e.csv", "m\n1\n"), "d", "the columns are m");
    refused(desk.write("d/f.json", "{}"), "d", "differ in format");
}

#[test]
fn partition_folders_are_typed_columns() {
    let desk = Desk::new();
    desk.write("d/year=999/unit=007/a.csv", "id\n1\n");
    desk.write("d/year=2020/unit=R%26D/a.csv", "id\n2\n");
    desk.write("d/year=__HIVE_DEFAULT_PARTITION__/unit=12/a.csv", "id\n3\n");
    desk.write("d/_SUCCESS", "");
    let expected = json!([
        {"id": 1, "year": 999, "unit": "007"},
        {"id": 2, "year": 2020, "unit": "R&D"},
        {"id": 3, "year": null, "unit": "12"},
    ]);
    assert_eq!(desk.rows("SELECT * FROM 'd' ORDER BY id"), expected);
    assert_eq!(
        desk.rows("SELECT * FROM 'd/*/*/*.csv' ORDER BY id"),
        expected
    );
    let sql = "SELECT id FROM t WHERE year > 1000 AND unit = 'R&D'";
    let out = desk.ok(&["--table=T=d/", "--format=csv", "-c", sql]);
    assert_eq!(out, "id\n2\n");
    refused(&desk, "d/year=2*", "choose partitions with WHERE");
    refused(desk.write("d/loose.csv", "id\n4\n"), "d", "same columns");
}

#[test]
fn a_partition_column_may_be_in_the_files_too() {
    let desk = Desk::new();
    desk.write("d/year=2020/a.csv", "id,year\n1,2020\n");
    assert_eq!(desk.csv("SELECT * FROM 'd'"), "id,year\n1,2020\n");
}
