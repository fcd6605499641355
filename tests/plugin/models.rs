//! Models as files: they work when read back, whoever stored them.

use lacuna_udfs::session;

use super::support::{DOCS, add_pipeline, in_repository, query};

/// What the models give, if they are the tables or views `m` and `f`.
const USES: [&str; 3] = [
    "SELECT * FROM embed(docs, m) ORDER BY id",
    "SELECT * FROM umap_transform(embedded, f) ORDER BY id",
    "SELECT * FROM topics(f, min_cluster_size => 10)",
];

#[tokio::test]
async fn a_model_works_as_before_when_read_back() {
    let (folder, session) = (tempfile::tempdir().unwrap(), session());
    add_pipeline(&session).await;
    let as_written = ["SELECT * FROM model", "SELECT * FROM fitted"];
    // The types that pandas and polars leave, in another order of rows and columns.
    let as_rewritten = [
        "SELECT text_model, arrow_cast(kind, 'Dictionary(Int8, Utf8)') AS \"Kind\",
                arrow_cast(id, 'LargeUtf8') AS id, count::DOUBLE AS count, 0 AS __index_level_0__,
                arrow_cast(embedding, 'LargeList(Float32)') AS embedding, weights::DOUBLE[] AS weights
         FROM model ORDER BY md5(id)",
        "SELECT id::INT AS id, arrow_cast(embedding, 'FixedSizeList(2, Float32)') AS embedding,
                source_embedding::DOUBLE[] AS source_embedding, 'new' AS note,
                arrow_cast(umap_model, 'Dictionary(Int32, Utf8)') AS umap_model
         FROM fitted ORDER BY id DESC",
    ];
    let mut first = None;
    for (models, stored) in [
        (as_written, false),
        (as_written, true),
        (as_rewritten, true),
    ] {
        for (name, sql) in ["m", "f"].into_iter().zip(models) {
            let mut source = format!("({sql})");
            if stored {
                let path = format!("'{}/{name}.parquet'", folder.path().display());
                query(&session, &format!("COPY {source} TO {path}")).await;
                source = path;
            }
            let view = format!("CREATE OR REPLACE VIEW {name} AS SELECT * FROM {source}");
            query(&session, &view).await;
        }
        let mut results = Vec::new();
        for sql in USES {
            results.push(query(&session, sql).await);
        }
        assert!(results.iter().all(|rows| !rows.is_empty()));
        assert_eq!(&results, first.get_or_insert_with(|| results.clone()));
    }
}

/// The files are `model` and `fitted` of the pipeline as format 1 stored them, the latter without
/// its texts. Users have such files, so these are never written again; a new format adds its own.
#[tokio::test]
async fn models_of_format_1_still_open() {
    let session = session();
    query(&session, DOCS).await;
    let [model, fitted] = ["doc2vec", "umap"].map(|kind| {
        let path = in_repository(&format!("tests/plugin/stored/{kind}_format_1.parquet"));
        format!("'{}'", path.display())
    });
    let sizes = format!("SELECT size FROM topics({fitted}, min_cluster_size => 25)");
    assert_eq!(query(&session, &sizes).await, [["40"]; 3]);

    for (placed, vector) in [
        (format!("embed(docs, {model})"), "NULL"),
        (
            format!("umap_transform(embed(docs, {model}), {fitted})"),
            "'embedding'",
        ),
    ] {
        let beside_their_theme = format!(
            "SELECT count(*) FROM nearest({placed}, {fitted}, metric => 'euclidean', vector => {vector})
             WHERE id % 3 = neighbor_id % 3"
        );
        assert_eq!(query(&session, &beside_their_theme).await, [["120"]]);
    }
}
