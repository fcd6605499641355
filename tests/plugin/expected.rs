//! Reproduces through SQL the barcodes that other libraries gave for public data, which lies
//! beside the repository in `../shared/data` and is not part of it.

use std::path::PathBuf;

use lacuna_udfs::session;

use super::support::{Random, assert_same_bars, in_repository, numbers, points, query};

fn shared_data() -> Option<PathBuf> {
    let folder = in_repository("../shared/data").canonicalize().ok();
    if folder.is_none() {
        // Written past the test harness, which hides what a passing test prints.
        let note = b"skipped: there is no folder ../shared/data\n";
        std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
    }
    folder
}

/// The query that should give the rows of `expected/{name}.csv`.
fn query_for(name: &str, data: &str) -> String {
    let topics = format!("'{data}/acl/topics.parquet'");
    let cloud = |metric| {
        format!(
            "SELECT birth, death
             FROM persistence('{data}/clouds/{name}.parquet', metric => '{metric}')"
        )
    };
    match name {
        "acl_topics" => format!("SELECT birth, death FROM persistence({topics})"),
        "acl_topics_mixup" => format!(
            "SELECT birth, mixup_death, death
             FROM mixup({topics}, (SELECT * FROM '{data}/acl/documents.parquet'
                                   WHERE year = 2023 ORDER BY id LIMIT 2014))"
        ),
        "celegans" | "fractal_ties" => cloud("precomputed"),
        _ => cloud("euclidean"),
    }
}

#[tokio::test]
async fn every_expected_barcode_is_reproduced() {
    let Some(data) = shared_data() else { return };
    let mut checked = 0;
    for file in data.join("expected").read_dir().unwrap() {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&path).unwrap();
        let parse = |line: &str| line.split(',').map(|it| it.parse().unwrap()).collect();
        let expected: Vec<Vec<f64>> = text.lines().skip(1).map(parse).collect();

        let actual = numbers(&session(), &query_for(name, data.to_str().unwrap())).await;
        assert_same_bars(&actual, &expected, name);
        checked += 1;
    }
    assert!(checked >= 8);
}

#[tokio::test]
async fn the_total_mixup_of_real_documents_is_reproduced() {
    let Some(data) = shared_data() else { return };
    let sql = query_for("acl_topics_mixup", data.to_str().unwrap());
    let sql = sql.replace(
        "birth, mixup_death, death",
        "round(sum(mixup), 4), count(*)",
    );
    assert_eq!(query(&session(), &sql).await, [["200.7395", "252"]]);
}

/// Cosines of small counts tie in many ways that rounding can turn into bars. Here the reference
/// is computed from integers, so that distances that are equal in theory are equal in fact.
#[tokio::test]
async fn rounding_adds_no_bars_to_vectors_of_small_counts() {
    let session = session();
    let mut counts = Random(5).vectors(150, 16, 3);
    counts.iter_mut().flatten().for_each(|count| *count -= 1.0);
    session.register_batch("counts", points(&counts)).unwrap();
    let exact = "
        WITH cells AS (SELECT id, unnest(embedding) AS n, unnest(range(16)) AS i FROM counts),
             dots AS (SELECT a.id AS source, b.id AS target, sum(a.n * b.n) AS dot,
                             sum(a.n * a.n) * sum(b.n * b.n) AS norms
                      FROM cells a JOIN cells b ON a.i = b.i AND a.id < b.id GROUP BY 1, 2)
        SELECT birth, death
        FROM persistence((SELECT *, 1 - sqrt(dot * dot / norms) AS distance FROM dots),
                         metric => 'precomputed')";
    let measured = "SELECT birth, death FROM persistence(counts)";
    let exact = numbers(&session, exact).await;
    assert!(exact.len() > 50);
    assert_same_bars(&numbers(&session, measured).await, &exact, "small counts");
}
