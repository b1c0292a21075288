//! A command's connection to its cluster.

use drover_model::{Code, Refusal};

use crate::request::{Reply, Request};

pub struct Client {}

impl Client {
    /// Finds the cluster that `SLURM_CONF` names.
    pub fn connect() -> Result<Client, Refusal> {
        Err(Code::Unreachable.into())
    }

    /// Sends the request and returns the first reply. `Reply::Refused` becomes the error.
    pub fn call(&mut self, _request: &Request) -> Result<Reply, Refusal> {
        Err(Code::Unreachable.into())
    }

    /// The next reply to the same request.
    pub fn next_reply(&mut self) -> Result<Reply, Refusal> {
        Err(Code::Unreachable.into())
    }
}
