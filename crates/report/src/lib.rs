//! One field table per record, and the listings made from them.

pub mod answer;
pub mod cell;
pub mod field;
