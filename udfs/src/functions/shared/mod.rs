//! What several functions use.

pub(super) mod columns;
pub(super) mod diagnosis;
pub(super) mod metric;
pub(super) mod samples;
pub(super) mod study;
