//! A streamed relation: the body takes it in pieces of a bounded size, each an [`Input`].
//!
//! One piece is worked on at a time, by all of rayon's threads, while the next batch is read. How
//! rows fall into pieces depends on the plan, so a row's result must not depend on its piece.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::stats::Precision;
use datafusion::common::{DataFusionError, Result, internal_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext, execute_stream};
use futures::StreamExt;
use lacuna::Control;
use tokio::sync::mpsc::{Receiver, channel};

use super::{Run, engine_error};
use crate::input::{Gathered, Input};

/// How a function wants its streamed relation cut.
pub(crate) struct Pieces {
    /// Enough rows to keep a thread busy for a moment. Pieces are smaller if memory is short.
    pub rows_per_thread: usize,
    /// What the function holds for each row of a piece.
    pub row_bytes: usize,
}

/// What the operator itself holds for each row of a piece.
const ROW_BYTES: usize = 256;

/// The batches of a streamed relation, on their way to the body's thread.
pub(super) struct Feed {
    batches: Receiver<Result<RecordBatch>>,
    /// What the last piece left of its last batch.
    rest: Option<RecordBatch>,
    expected_rows: usize,
}

impl Feed {
    /// Reads `input` in a task that ends with the call's `output`.
    pub fn start(
        input: &Arc<dyn ExecutionPlan>,
        context: &Arc<TaskContext>,
        output: &mut RecordBatchReceiverStreamBuilder,
    ) -> Result<Self> {
        let mut stream = execute_stream(Arc::clone(input), Arc::clone(context))?;
        let (sender, batches) = channel(1);
        output.spawn(async move {
            while let Some(batch) = stream.next().await {
                let failed = batch.is_err();
                if sender.send(batch).await.is_err() || failed {
                    break;
                }
            }
            Ok(())
        });
        Ok(Self {
            batches,
            rest: None,
            expected_rows: expected_rows(input.as_ref()).unwrap_or(usize::MAX),
        })
    }

    /// The next `rows` rows; fewer at the end.
    fn take(&mut self, mut rows: usize) -> Result<Vec<RecordBatch>> {
        let mut piece = Vec::new();
        while rows > 0
            && let Some(batch) = (self.rest.take().map(Ok)).or_else(|| self.batches.blocking_recv())
        {
            let batch = batch.map_err(|error| DataFusionError::Shared(Arc::new(error)))?;
            let taken = rows.min(batch.num_rows());
            let left = batch.num_rows() - taken;
            self.rest = (left > 0).then(|| batch.slice(taken, left));
            piece.extend((taken > 0).then(|| batch.slice(0, taken)));
            rows -= taken;
        }
        Ok(piece)
    }
}

/// The streamed relation's own error, which passes as it is; any other comes back as `Err`.
pub(super) fn upstream_error(error: DataFusionError) -> Result<DataFusionError> {
    match error {
        DataFusionError::Shared(shared) => {
            Ok(Arc::try_unwrap(shared).unwrap_or_else(DataFusionError::Shared))
        }
        own => Err(own),
    }
}

/// How many rows a plan gives, for showing progress. What a filter keeps is only guessed, so the
/// rows before it count: progress then ends early, and does not stand still at the end.
fn expected_rows(plan: &dyn ExecutionPlan) -> Option<usize> {
    let statistics = StatisticsContext::new().compute(plan, &StatisticsArgs::new());
    let rows = statistics.ok()?.num_rows;
    if let Precision::Exact(rows) = rows {
        return Some(rows);
    }
    let inputs = plan.children().into_iter();
    let before = inputs.filter_map(|input| expected_rows(input.as_ref()));
    before.max().or(rows.get_value().copied())
}

impl Run {
    /// Runs `work` on rayon's pool for each piece of the streamed relation, and hands its result
    /// to `take`, which emits it.
    pub fn stream<T: Send>(
        &self,
        label: &'static str,
        pieces: Pieces,
        work: impl Fn(&Input, &Control) -> Result<T> + Sync,
        mut take: impl FnMut(&Input, T) -> Result<()>,
    ) -> Result<()> {
        let Some(mut feed) = self.feed.lock().take() else {
            return internal_err!("there is no relation to stream");
        };
        let layout = &self.binding.layouts[0];
        let (input_rows, null_rows) = (self.counter("input_rows"), self.counter("null_rows"));
        let jobs = self.counter("jobs");
        let row_bytes = pieces.row_bytes.saturating_add(ROW_BYTES);
        let wanted = pieces.rows_per_thread * rayon::current_num_threads();
        self.progress.begin(label, feed.expected_rows);
        loop {
            let affordable = self.control.available_memory() / 8 / row_bytes;
            let batches = feed.take(wanted.min(affordable).max(1))?;
            self.control.check().map_err(engine_error)?;
            let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
            if rows == 0 {
                self.report_null_rows(layout, null_rows.value());
                return Ok(());
            }
            let memory = self.reserve(rows * row_bytes)?;
            let job = |control: &Control| -> Result<_> {
                let piece = Input::new(layout, Gathered { batches, memory }, control)?;
                Ok((work(&piece, control)?, piece))
            };
            let (result, piece) =
                rayon::scope(|_| self.progress.track(0, rows, &self.control, job))?;
            input_rows.add(rows);
            null_rows.add(piece.null_rows());
            jobs.add(1);
            take(&piece, result)?;
        }
    }
}
