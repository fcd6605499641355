//! Ready sessions, and the plugin's entry into a host's own.

use std::sync::Arc;

use datafusion::catalog::{DynamicFileCatalog, MemoryCatalogProviderList};
use datafusion::common::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::listener::{Listener, with_listener};
use crate::lookup::{self, PathCatalog, QuotedPaths};

/// How [`session_with`] sets up a session.
#[derive(Default, Clone)]
pub struct SessionOptions {
    /// DataFusion's target partitions; by default one per core. The algorithms run on rayon's
    /// global pool, which the program sizes itself.
    pub threads: Option<usize>,
    /// The bytes that running queries may hold; by default four fifths of the memory of the
    /// machine or its container.
    pub memory_limit: Option<usize>,
    /// Who gets notices and progress; by default notices go to the [`log`] crate.
    pub listener: Option<Arc<dyn Listener>>,
}

/// A session with Lacuna's functions, `information_schema`, and quoted paths as tables.
pub fn session() -> SessionContext {
    session_with(SessionOptions::default()).expect("the default options are valid")
}

/// As [`session`], with options.
pub fn session_with(options: SessionOptions) -> Result<SessionContext> {
    let mut config = SessionConfig::new().with_information_schema(true);
    if let Some(threads) = options.threads {
        config = config.with_target_partitions(threads);
    }
    if let Some(listener) = options.listener {
        config = with_listener(config, listener);
    }
    let mut runtime = RuntimeEnvBuilder::new();
    if let Some(limit) = options.memory_limit.or_else(default_memory_limit) {
        runtime = runtime.with_memory_limit(limit, 1.0);
    }
    let paths = Arc::new(PathCatalog::default());
    let tables = Arc::new(MemoryCatalogProviderList::new());
    let state = SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime.build_arc()?)
        .with_default_features()
        .with_catalog_list(Arc::new(DynamicFileCatalog::new(tables, paths.clone())))
        .build();
    let context = SessionContext::new_with_state(state);
    paths.serve(&context);
    context.register_relation_planner(Arc::new(QuotedPaths))?;
    lookup::register(&context);
    Ok(context)
}

/// `None` where the system does not say how much memory it has.
fn default_memory_limit() -> Option<usize> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0)?;
    let container = system.cgroup_limits().map(|limits| limits.total_memory);
    usize::try_from(machine.min(container.unwrap_or(machine)) / 5 * 4).ok()
}
