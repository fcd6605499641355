//! What the samples of `mixup` and `hole_members` depend on, and how the two agree.

use datafusion::prelude::SessionContext;
use lacuna_udfs::session;

use super::support::{add_cloud, assert_same_bars, numbers, query};

async fn landscape() -> SessionContext {
    let session = session();
    add_cloud(&session, "base", 80, 3, 1);
    add_cloud(&session, "cloud", 240, 3, 2);
    let papers = "CREATE VIEW papers AS SELECT *, id % 3 AS era FROM cloud";
    query(&session, papers).await;
    session
}

const DRAWS: [&str; 2] = [
    "metric => 'euclidean', group_by => 'era', samples => 4, sample_size => 15",
    "metric => 'euclidean', group_by => 'era', samples => 4, sample_size => 50, overlap => true",
];

#[tokio::test]
async fn a_groups_samples_depend_on_the_seed_but_not_on_other_groups_or_on_types() {
    let session = landscape().await;
    for options in DRAWS {
        let of_era = async |papers: &str, seed: i32| {
            let call = format!("mixup(base, {papers}, {options}, seed => {seed})");
            query(&session, &format!("SELECT * FROM {call} WHERE era = 2")).await
        };
        let among_all = of_era("papers", 1).await;
        let alone =
            "(SELECT id::INT AS id, era::TINYINT AS era, embedding FROM papers WHERE era = 2)";
        assert_eq!(of_era(alone, 1).await, among_all);
        assert_ne!(of_era("papers", -1).await, among_all);
    }
}

#[tokio::test]
async fn hits_count_the_triangles_that_mixup_reports() {
    let session = landscape().await;
    for options in DRAWS {
        let counted = format!(
            "SELECT hole_id, era, id, count(*)
             FROM (SELECT *, unnest(added_ids) AS id FROM mixup(base, papers, {options}))
             GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
        );
        let listed = format!(
            "SELECT hole_id, era, added_id, hits FROM hole_members(base, papers, {options})
             WHERE hits > 0 ORDER BY 1, 2, 3"
        );
        let listed = query(&session, &listed).await;
        assert!(listed.len() > 20);
        assert_eq!(listed, query(&session, &counted).await);
    }
}

#[tokio::test]
async fn only_overlapping_samples_share_rows() {
    let session = landscape().await;
    let mut most_samples = Vec::new();
    for options in DRAWS {
        let sql = format!(
            "SELECT count(DISTINCT sample) AS samples
             FROM (SELECT *, unnest(added_ids) AS id FROM mixup(base, papers, {options}))
             GROUP BY id ORDER BY samples DESC LIMIT 1"
        );
        most_samples.push(numbers(&session, &sql).await[0][0]);
    }
    assert!(most_samples[0] == 1.0 && most_samples[1] > 1.0);
}

#[tokio::test]
async fn solo_mixup_is_the_mixup_of_a_group_of_one() {
    let session = landscape().await;
    let each_alone = "SELECT hole_id, id, mixup
                      FROM mixup(base, papers, metric => 'euclidean', group_by => 'id')
                      WHERE mixup > 0";
    let solo = "SELECT hole_id, added_id, solo_mixup
                FROM hole_members(base, papers, metric => 'euclidean', samples => 2, sample_size => 3)
                WHERE solo_mixup > 0";
    let solo = numbers(&session, solo).await;
    assert!(solo.len() > 20);
    assert_same_bars(&solo, &numbers(&session, each_alone).await, "solo mixup");
}

#[tokio::test]
async fn thousands_of_groups_that_share_rows_each_get_their_own_result() {
    let session = landscape().await;
    let authors = "CREATE VIEW authors AS
                   SELECT id, embedding, value AS author FROM cloud, range(4000)
                   WHERE id IN (value % 240, value % 239, value % 233)";
    query(&session, authors).await;
    let all = "CREATE TABLE result AS
               SELECT * FROM mixup(base, authors, metric => 'euclidean', group_by => 'author')";
    query(&session, all).await;
    let sizes =
        "SELECT count(DISTINCT author), count(*) / max(hole_id), count(*) > 65536 FROM result";
    assert_eq!(query(&session, sizes).await, [["4000", "4000", "true"]]);

    for author in [0, 1234, 3999] {
        let together = format!(
            "SELECT * EXCEPT (author) FROM result WHERE author = {author} ORDER BY hole_id"
        );
        let alone = format!(
            "SELECT * FROM mixup(base, (SELECT * FROM authors WHERE author = {author}),
                                 metric => 'euclidean')"
        );
        assert_eq!(
            query(&session, &together).await,
            query(&session, &alone).await
        );
    }
}

#[tokio::test]
async fn the_three_functions_number_the_holes_alike() {
    let session = landscape().await;
    let holes = "SELECT hole_id, birth, death FROM persistence(base) WHERE persistence > 0.001";
    let followed =
        "SELECT hole_id, birth, death FROM mixup(base, papers, min_persistence => 0.001)";
    let holes = query(&session, holes).await;
    assert!(holes.len() > 3);
    assert_eq!(query(&session, followed).await, holes);

    let birth_edges_on_boundaries = "
        SELECT count(*) FROM persistence(base) p
        JOIN hole_members(base, min_persistence => 0.001) m USING (hole_id)
        WHERE array_has(birth_ids, base_id)";
    let ends = numbers(&session, birth_edges_on_boundaries).await[0][0];
    assert_eq!(ends as usize, 2 * holes.len());
}
