//! The plugin in a host's own session, with parameters bound by DataFusion.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::scalar::ScalarValue;
use lacuna_udfs::{LacunaExtensionPlanner, register, session, with_listener};

use super::support::{Notices, SQUARE, cells, failure, query};

async fn host() -> SessionContext {
    let session = SessionContext::new();
    query(&session, SQUARE).await;
    register(&session).unwrap();
    session
}

async fn assert_finds_the_square(session: &SessionContext, relation: &str) {
    let sql = format!("SELECT birth, death FROM persistence({relation}, metric => 'euclidean')");
    assert_eq!(query(session, &sql).await, [["1.0", "1.4142135623730951"]]);
}

#[tokio::test]
async fn names_paths_and_globs_are_found_on_a_runtime_of_one_thread() {
    let (folder, session) = (tempfile::tempdir().unwrap(), host().await);
    let folder = folder.path().display();
    query(
        &session,
        &format!("COPY square TO '{folder}/Whole.parquet'"),
    )
    .await;
    // More files than tokio lets a task poll before it must yield.
    for part in 0..300 {
        let sql = format!(
            "COPY (SELECT * FROM square WHERE id = {part}) TO '{folder}/parts/{part}.parquet'"
        );
        query(&session, &sql).await;
    }
    assert_finds_the_square(&session, "square").await;
    for path in ["Whole.parquet", "parts/*.parquet", "parts"] {
        assert_finds_the_square(&session, &format!("'{folder}/{path}'")).await;
    }
    let missing = failure(&session, "SELECT * FROM persistence('no/such.parquet')").await;
    assert!(missing.contains("persistence") && missing.contains("no/such.parquet"));
}

#[tokio::test]
async fn a_ready_session_takes_a_path_wherever_a_table_can_stand() {
    let (folder, session) = (tempfile::tempdir().unwrap(), session());
    let path = format!("'{}/square.parquet'", folder.path().display());
    query(&session, SQUARE).await;
    query(&session, &format!("COPY square TO {path}")).await;
    assert_finds_the_square(&session, &format!("(SELECT s.* FROM {path} AS s)")).await;
    assert_eq!(query(&session, &format!("DESCRIBE {path}")).await.len(), 2);
    let missing = failure(&session, "SELECT * FROM 'no/such.parquet'").await;
    assert!(missing.contains("no/such.parquet"), "{missing}");
}

#[derive(Debug, Default)]
struct OwnPlanner {
    plans: AtomicUsize,
}

#[async_trait]
impl QueryPlanner for OwnPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.plans.fetch_add(1, Relaxed);
        let extensions = vec![Arc::new(LacunaExtensionPlanner) as _];
        let planner = DefaultPhysicalPlanner::with_extension_planners(extensions);
        planner.create_physical_plan(plan, session).await
    }
}

#[tokio::test]
async fn a_host_keeps_its_own_planner_and_gets_the_notices() {
    let (planner, notices) = (
        Arc::new(OwnPlanner::default()),
        Arc::new(Notices::default()),
    );
    let state = SessionStateBuilder::new_with_default_features()
        .with_config(with_listener(SessionConfig::new(), notices.clone()))
        .with_query_planner(planner.clone());
    let session = SessionContext::new_with_state(state.build());
    register(&session).unwrap();
    query(&session, SQUARE).await;

    let before = planner.plans.load(Relaxed);
    assert_finds_the_square(&session, "(SELECT * FROM square UNION ALL SELECT 5, NULL)").await;
    assert_eq!(planner.plans.load(Relaxed), before + 1);
    let notice = "persistence: 1 row of points took no part, having a NULL vector";
    assert_eq!(notices.take(), [notice]);
}

async fn bound(sql: &str, parameters: &[(&str, ScalarValue)]) -> Result<Vec<Vec<String>>> {
    let frame = host().await.sql(sql).await?;
    let frame = frame.with_param_values(parameters.to_vec())?;
    Ok(cells(&frame.collect().await?))
}

#[tokio::test]
async fn named_parameters_reach_options_and_subqueries() {
    let sql = "SELECT sample, n_added, mixup
               FROM mixup((SELECT id, embedding AS v FROM square WHERE id <= $last),
                          (SELECT value AS id, [$at, $at] AS v FROM range(20)),
                          metric => $metric, vector => $column, samples => CAST($n AS BIGINT),
                          overlap => $overlap, sample_fraction => CASE WHEN $overlap THEN 0.1 END)";
    for (overlap, size) in [(true, "2"), (false, "10")] {
        let parameters = [
            ("last", 4.into()),
            ("at", 0.5.into()),
            ("metric", "euclidean".into()),
            ("column", "v".into()),
            ("n", "2".into()),
            ("overlap", overlap.into()),
        ];
        let expected = [["1", size, "1.0"], ["2", size, "1.0"]];
        assert_eq!(bound(sql, &parameters).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_parameter_is_checked_when_it_is_bound() {
    let sql = "SELECT * FROM persistence(square, dimension => $d)";
    let error = bound(sql, &[("d", 2.into())]).await.unwrap_err();
    let message = "persistence: dimension must be an integer from 0 to 1, not 2";
    assert!(error.to_string().ends_with(message), "{error}");
    let unbound = failure(&host().await, sql).await;
    assert!(
        unbound.contains("dimension => ?) has no value"),
        "{unbound}"
    );
}
