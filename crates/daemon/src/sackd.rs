//! `sackd`: the daemon of a login host, which only relays its commands' requests.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use crate::{Audience, LocalSocket, Options, Role, Signal, Signals, Uplink, process};

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    crate::run("sackd", &[], arguments, serve)
}

fn serve(options: Options) -> anyhow::Result<()> {
    let (contact, host) = (drover_config::contact(&options.conf)?, process::host_name());
    let addresses = contact.hosts.into_iter().map(|controller| controller.address).collect();
    let uplink = Uplink::new(&options.conf, addresses, contact.port, Role::Login, &host)?;
    // It runs nothing, so whom to serve is the controller's to say.
    let local = LocalSocket::bind(&options.conf, &format!("login-{host}"), Audience::Everyone)?;
    process::detach(&options)?;
    let runtime = process::runtime()?;
    let served = runtime.block_on(async {
        let mut signals = Signals::new()?;
        tracing::info!("relaying this host's commands to cluster {}", contact.cluster_name);
        process::ready(&options)?;
        tokio::select! {
            served = local.serve(Arc::new(uplink)) => Ok(served?),
            () = async { while signals.next().await != Signal::Stop {} } => Ok(()),
        }
    });
    runtime.shutdown_background();
    served
}
