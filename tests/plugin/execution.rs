//! How a call runs: what reaches the scan, its metrics, its memory, and its cancellation.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use futures::StreamExt;
use lacuna_udfs::{Listener, SessionOptions, session, session_with};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::support::{add_cloud, failure, query};

/// The line of a query's plan that holds `operator`.
pub async fn plan_line(session: &SessionContext, sql: &str, operator: &str) -> String {
    let plan = query(session, sql).await.concat().join("\n");
    let line = plan.lines().find(|line| line.contains(operator));
    line.unwrap_or_else(|| panic!("{plan}")).to_owned()
}

#[tokio::test]
async fn filters_and_projections_inside_a_relation_reach_the_parquet_scan() {
    let (folder, session) = (tempfile::tempdir().unwrap(), session());
    let path = format!("'{}/papers.parquet'", folder.path().display());
    add_cloud(&session, "cloud", 50, 3, 0);
    let papers = "SELECT 'a title' AS title, id, 2000 + id AS year, embedding FROM cloud";
    query(&session, &format!("COPY ({papers}) TO {path}")).await;

    let whole = format!("EXPLAIN SELECT birth FROM persistence({path}) WHERE hole_id < 3");
    let scan = plan_line(&session, &whole, "DataSourceExec").await;
    assert!(scan.contains("projection=[id, embedding]"), "{scan}");
    assert!(!scan.contains("predicate"), "{scan}");

    let part =
        format!("EXPLAIN SELECT * FROM persistence((SELECT * FROM {path} WHERE year > 2020))");
    let scan = plan_line(&session, &part, "DataSourceExec").await;
    assert!(scan.contains("projection=[id, year, embedding]"), "{scan}");
    assert!(scan.contains("predicate=year@2 > 2020"), "{scan}");
}

#[tokio::test]
async fn no_filter_outside_a_call_reaches_its_input() {
    let session = session();
    add_cloud(&session, "cloud", 200, 3, 0);
    for filter in [
        "random() < 0.5",
        "random() < (SELECT max(id) / 400.0 FROM cloud)",
        "hole_id > 2 AND random() < 0.5",
        "(SELECT max(id) FROM cloud) > 0",
    ] {
        let sql = format!("SELECT * FROM persistence(cloud) WHERE {filter}");
        let call = plan_line(&session, &format!("EXPLAIN ANALYZE {sql}"), "LacunaExec").await;
        assert!(call.contains("input_rows=200,"), "{filter}: {call}");
    }
}

#[tokio::test]
async fn explain_analyze_counts_the_work() {
    let session = session();
    add_cloud(&session, "base", 60, 3, 0);
    add_cloud(&session, "cloud", 100, 3, 1);
    let sql = "EXPLAIN ANALYZE SELECT * FROM mixup(base,
                 (SELECT id, id % 2 AS era, CASE WHEN id > 2 THEN embedding END AS embedding
                  FROM cloud), group_by => 'era', samples => 5)";
    let line = plan_line(&session, sql, "LacunaExec").await;
    assert!(line.contains("mixup(base, added, group_by => 'era', samples => 5)"));
    let metric = |name: &str| {
        let (_, rest) = line.split_once(&format!("{name}=")).expect(&line);
        rest.split([',', ']']).next().unwrap().to_owned()
    };
    let counts = ["input_rows", "null_rows", "groups", "jobs"].map(metric);
    assert_eq!(counts, ["160", "3", "2", "10"]);
    for name in ["output_rows", "edges", "passes", "peak_memory"] {
        assert!(!metric(name).starts_with('0'), "{name}: {line}");
    }
}

pub fn reserved(session: &SessionContext) -> usize {
    session.runtime_env().memory_pool.reserved()
}

#[tokio::test]
async fn work_beyond_the_memory_limit_is_refused_and_its_memory_returned() {
    // The first limit does not hold the input, and the second not the engine's work on it.
    for (limit, shown) in [(1 << 16, "64.0 KB"), (1 << 23, "8.0 MB")] {
        let options = SessionOptions {
            memory_limit: Some(limit),
            ..SessionOptions::default()
        };
        let session = session_with(options).unwrap();
        add_cloud(&session, "large", 20_000, 8, 0);
        add_cloud(&session, "small", 8, 3, 0);
        let refusal = failure(&session, "SELECT * FROM persistence(large)").await;
        for part in ["persistence: the work needs about", shown, "landmarks"] {
            assert!(refusal.contains(part), "{refusal}");
        }
        assert_eq!(reserved(&session), 0);
        if limit > 1 << 16 {
            let small = "SELECT * FROM persistence(small, dimension => 0)";
            assert_eq!(query(&session, small).await.len(), 8);
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Event {
    Progress(String),
    Finished,
}

pub struct Events(pub UnboundedSender<Event>);

impl Listener for Events {
    fn notice(&self, _message: &str) {}

    fn progress(&self, _task: u64, label: &str, share: f64) {
        assert!((0.0..=1.0).contains(&share));
        self.0.send(Event::Progress(label.to_owned())).unwrap();
    }

    fn finished(&self, _task: u64) {
        self.0.send(Event::Finished).unwrap();
    }
}

/// The query gives no row until its hours of work are done, so only cancellation ends this test.
#[tokio::test]
async fn dropping_the_stream_stops_the_work() {
    let (sender, mut events) = unbounded_channel();
    let options = SessionOptions {
        listener: Some(Arc::new(Events(sender))),
        ..SessionOptions::default()
    };
    let session = session_with(options).unwrap();
    add_cloud(&session, "base", 500, 5, 0);
    add_cloud(&session, "cloud", 8000, 5, 1);
    let sql = "SELECT * FROM hole_members(base, (SELECT *, id % 2 AS era FROM cloud),
                 group_by => 'era', samples => 100000, overlap => true, sample_size => 3000)";
    let frame = session.sql(sql).await.unwrap();
    let mut stream = frame.execute_stream().await.unwrap();

    let sampling = Event::Progress("hole_members: adding samples".to_owned());
    tokio::select! {
        batch = stream.next() => panic!("the query ended with {batch:?}"),
        () = async { while events.recv().await.unwrap() != sampling {} } => {}
    }
    assert!(reserved(&session) > 0);
    drop(stream);
    while events.recv().await.unwrap() != Event::Finished {}
    assert_eq!(reserved(&session), 0);
}
