//! One result as a Parquet file.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::config::TableParquetOptions;
use datafusion::error::Result;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::file::metadata::KeyValue;
use datafusion::parquet::file::properties::WriterPropertiesBuilder;

use super::{Output, Spool, expect_distinct};

/// A row group ends at this size, which bounds the memory that long vectors take.
const ROW_GROUP_BYTES: usize = 128 << 20;

pub(in crate::runner) struct Parquet {
    file: Spool,
    options: TableParquetOptions,
    writer: Option<ArrowWriter<Spool>>,
}

impl Parquet {
    pub fn new(file: Spool, options: TableParquetOptions) -> Self {
        Self {
            file,
            options,
            writer: None,
        }
    }
}

impl Output for Parquet {
    fn begin(&mut self, schema: &SchemaRef, _heading: Option<&str>) -> Result<()> {
        expect_distinct(schema.fields())?;
        let mut options = self.options.clone();
        // The conversion would want the Arrow schema among the pairs; the writer adds it itself.
        let skip_arrow_metadata = std::mem::replace(&mut options.global.skip_arrow_metadata, true);
        let mut pairs: Vec<_> = options.key_value_metadata.drain().collect();
        pairs.sort();
        let pairs = pairs
            .into_iter()
            .map(|(key, value)| KeyValue { key, value });
        let properties = WriterPropertiesBuilder::try_from(&options)?
            .set_key_value_metadata(Some(pairs.collect()));
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(skip_arrow_metadata);
        let (file, schema) = (self.file.clone(), Arc::clone(schema));
        self.writer = Some(ArrowWriter::try_new_with_options(file, schema, options)?);
        Ok(())
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            writer.write(batch)?;
            if writer.in_progress_size() > ROW_GROUP_BYTES {
                writer.flush()?;
            }
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.writer.take().map(ArrowWriter::close).transpose()?;
        Ok(())
    }
}
