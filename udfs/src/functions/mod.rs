//! The SQL functions, one to a file, and under `shared` what several of them use.

mod hole_members;
mod mixup;
pub(crate) mod permutation_test;
mod persistence;
mod shared;

use crate::operator::Function;

/// Every table function, in the order of the manual.
pub(crate) static TABLE_FUNCTIONS: &[&Function] = &[
    &persistence::FUNCTION,
    &mixup::FUNCTION,
    &hole_members::FUNCTION,
];
