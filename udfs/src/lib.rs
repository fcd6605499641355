//! Lacuna's plugin for Apache DataFusion: SQL functions that find the holes in a landscape of
//! embeddings, and what fills them.

mod listener;
mod lookup;
pub mod reference;
pub mod runner;
mod session;

pub use listener::{Listener, with_listener};
pub use session::{SessionOptions, session, session_with};
