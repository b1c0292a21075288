//! Fits one request to nodes.

mod layout;
mod usage;

pub use layout::Layout;
pub use usage::{Claim, GresUse, Usage};
