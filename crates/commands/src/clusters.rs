//! `--clusters`, which may name only the cluster that the command already talks to.

use drover_model::Text;
use drover_wire::client::Client;
use drover_wire::request::{Reply, Request};

use crate::program::Failure;

/// Returns the cluster's name if `list` is that name or `all`.
pub fn check(client: &mut Client, list: &str) -> Result<Text, Failure> {
    let Reply::About(about) = client.call(&Request::About)? else { return Err(Failure::unexpected_reply()) };
    let is_ours = |name: &str| name.eq_ignore_ascii_case(&about.cluster) || name.eq_ignore_ascii_case("all");
    match list.split(',').map(str::trim).find(|name| !name.is_empty() && !is_ours(name)) {
        Some(other) => Err(Failure::new(format_args!(
            "No cluster '{other}' known: this is '{}'; set SLURM_CONF to reach another",
            about.cluster
        ))),
        None => Ok(about.cluster),
    }
}
