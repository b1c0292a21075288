//! A question for rows and columns, and its answer.

use drover_model::filter::JobFilter;
use drover_model::{Bytes, Text};
use minicbor::{Decode, Encode};

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Listing {
    #[n(0)]
    pub filter: JobFilter,
    #[n(1)]
    pub fields: Vec<Text>,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Rows {
    #[n(0)]
    pub cells: Bytes,
}
