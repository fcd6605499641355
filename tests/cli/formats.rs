//! The three formats in which results are printed.

use serde_json::json;

use super::Desk;

const MIXED: &str = "SELECT * FROM (VALUES
    (1, 'a, \"b\"', CAST('inf' AS DOUBLE), [0.5, CAST('-inf' AS DOUBLE)], {k: 'v'}),
    (20, NULL, 0.1, NULL, NULL)) AS t(id, name, death, list, pair)";

#[test]
fn json_is_an_array_for_each_result_and_names_infinity() {
    let desk = Desk::new();
    let expected = json!([
        {"id": 1, "name": "a, \"b\"", "death": "Infinity", "list": [0.5, "-Infinity"], "pair": {"k": "v"}},
        {"id": 20, "name": null, "death": 0.1, "list": null, "pair": null},
    ]);
    assert_eq!(desk.rows(MIXED), expected);
    let out = desk.ok(&["--format=json", "-c", "SELECT 1 WHERE false; SELECT 2 AS x"]);
    assert_eq!(out, "[]\n[{\"x\":2}]\n");
}

#[test]
fn csv_holds_lists_and_structs_as_json() {
    let desk = Desk::new();
    let expected = r#"id,name,death,list,pair
1,"a, ""b""",Infinity,"[0.5,""-Infinity""]","{""k"":""v""}"
20,,0.1,,
"#;
    assert_eq!(desk.csv(MIXED), expected);
    assert_eq!(desk.csv("SELECT 1 AS x WHERE false"), "x\n");
}

#[test]
fn csv_guards_formulas_and_reads_them_back_unchanged() {
    let desk = Desk::new();
    let sql = "SELECT column1 AS \"=t\", -1 AS n
               FROM (VALUES ('=1+1'), ('@x'), ('''=y'), ('-5'), ('''tis'), ('a=b'))";
    let (_, out, err) = desk.run(&["--format=csv", "-c", sql]);
    let guarded = "'=t,n\n'=1+1,-1\n'@x,-1\n''=y,-1\n-5,-1\n'tis,-1\na=b,-1\n";
    assert_eq!(out, guarded);
    assert!(err.contains("(cells: 4); --keep-formulas"), "{err}");
    let kept = desk.ok(&["--format=csv", "--keep-formulas", "-c", sql]);
    assert!(kept.starts_with("=t,n\n=1+1,-1\n@x,-1\n'=y,-1\n"), "{kept}");

    desk.ok(&["-c", &format!("COPY ({sql}) TO 'out.csv'")]);
    assert_eq!(desk.read("out.csv"), guarded);
    assert_eq!(desk.rows("SELECT * FROM 'out.csv'"), desk.rows(sql));
}

#[test]
fn a_table_is_aligned_and_cannot_steer_the_terminal() {
    let sql = "SELECT * FROM (VALUES ('日本', 5), ('a' || chr(27) || '[2J', NULL),
                                     ('b' || chr(10) || 'c' || chr(13), 100)) AS t(text, n)";
    let expected = r" text       |    n
------------+------
 日本       |    5
 a\u{1b}[2J | NULL
 b          |  100
 c\r        |
";
    assert_eq!(Desk::new().ok(&["-c", sql]), expected);
}

#[test]
fn only_the_table_cuts_a_long_vector_short() {
    let desk = Desk::new();
    let sql = "SELECT range(300) AS v, range(5) AS w";
    let table = desk.ok(&["-c", sql]);
    let expected = " [0, 1, 2, ... 300 values] | [0, 1, 2, 3, 4]\n";
    assert!(table.ends_with(expected), "{table}");
    assert_eq!(desk.rows(sql)[0]["v"], json!(Vec::from_iter(0..300)));
    assert!(desk.csv(sql).contains(",298,299]"));
}
