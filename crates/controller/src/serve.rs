//! Opens the state, and runs the write loop with the tasks around it until the controller is stopped.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::bail;
use drover_cluster::State;
use drover_config::Contact;
use drover_consensus::{Company, Log};
use drover_daemon::{Audience, LocalSocket, Options, Signal, Signals, Uplink, last_run, process};
use drover_history::History;
use drover_model::Refusal;
use drover_model::config::Config;
use drover_store::Store;
use drover_transport::{Listener, Service};
use futures_util::TryFutureExt;
use tokio::sync::{mpsc, watch};

use crate::colleagues::Colleagues;
use crate::controller::{Controller, now};
use crate::desk::Desk;
use crate::doorstep::{self, Admission};
use crate::seat::Arrangement;
use crate::write_loop::WriteLoop;
use crate::{archiver, disk, errands, holders, keys, nodes, records, relays, state, tending};

/// Connections that may be in their handshake at once.
const STRANGERS: usize = 16_384;

pub struct Started {
    pub options: Options,
    pub contact: Contact,
    pub config: Result<Config, Refusal>,
    pub audience: Audience,
    pub local: Option<LocalSocket>,
    pub network: std::net::TcpListener,
    pub open_files: usize,
    pub state_folder: PathBuf,
    pub colleagues: Arc<Colleagues>,
}

#[derive(PartialEq, Eq)]
pub enum Served {
    Stopped,
    /// A backup has let the primary have the folder, and is to stand by again.
    Yielded,
}

pub async fn serve(started: Arc<Started>) -> anyhow::Result<Served> {
    let (mut signals, Contact { hosts, port, .. }) = (Signals::new()?, &started.contact);
    let uplink = Uplink::with_dialler(started.colleagues.dialler(), &started.options.conf, hosts.clone(), *port);
    let desk = Arc::new(Desk { controller: Default::default(), uplink: Some(uplink.into()) });
    let opened = tokio::select! {
        opened = open(&started, &desk) => opened.inspect_err(|error| explain_damage(error, &started.state_folder))?,
        () = async { while signals.next().await != Signal::Stop {} } => None,
    };
    let Some((store, history, log, state)) = opened else { return Ok(Served::Stopped) };
    let owner = &state.config().cluster_name;
    // By the same file, another name is a new name for the same cluster.
    let conf = started.options.conf.to_string_lossy();
    let is_renamed = state.config().shown.iter().any(|(key, path)| *key == "SLURM_CONF" && *path == *conf);
    match &started.config {
        Err(refusal) if state.config_version() == 0 && log.leads() => bail!("{}", refusal.detail),
        _ if state.config_version() > 0 && *owner != started.contact.cluster_name && !is_renamed => bail!(
            "{} holds the state of cluster {owner}; set ClusterName back, or give this cluster another \
             StateSaveLocation",
            started.state_folder.display()
        ),
        _ => {}
    }
    let (inbox, inputs) = mpsc::unbounded_channel();
    let controller = Arc::new(Controller {
        conf: started.options.conf.clone(),
        contact: started.contact.clone(),
        started_at: now(),
        audience: started.audience,
        store,
        disk: Default::default(),
        history: history.reader(),
        views: watch::Sender::new(Arc::new(state.clone())),
        inbox,
        outage: Default::default(),
        seat: Default::default(),
        colleagues: started.colleagues.clone(),
        errands: Default::default(),
        users: Default::default(),
        links: Default::default(),
        hooks: Default::default(),
        filters: crate::filters::Filters::new(&started.options.conf),
        monitoring: crate::monitoring::Monitoring::new(&started.options.conf),
        mirroring: Default::default(),
        relays: Default::default(),
        waiters: Default::default(),
        watchers: Default::default(),
        holders: Default::default(),
        lines: Default::default(),
        buckets: Default::default(),
        sequels: Default::default(),
        listings: Default::default(),
        census: Default::default(),
        tokens: Default::default(),
        reconfiguring: Default::default(),
        revising: Default::default(),
        stop: Default::default(),
    });
    controller.seat.archived.send_replace(history.next_sequence());
    _ = desk.controller.set(controller.clone());
    tokio::spawn(tending::follow_config(controller.clone()));
    tokio::spawn(keys::follow_trust(controller.clone()));
    tokio::spawn(archiver::run(controller.clone(), history));
    tokio::spawn(disk::watch(controller.clone()));
    tokio::spawn(crate::rest_server::keep(controller.clone()));
    tokio::spawn(obey(controller.clone(), signals));
    let farewell = crate::monitoring::announce_leadership(controller.clone());
    let doors = tokio::spawn(open_doors(controller.clone(), started, desk));
    tokio::select! {
        () = WriteLoop::new(controller.clone(), inputs).run((log, state)) => {}
        failed = doors => match failed?? {},
    }
    farewell.await;
    let yields = controller.errands.yields.load(Ordering::Relaxed);
    tracing::info!("{}", if yields { "the primary takes over" } else { "stopped" });
    Ok(if yields { Served::Yielded } else { Served::Stopped })
}

/// `None` if it is told to stop while it waits for the folder, or to be admitted.
async fn open(started: &Started, desk: &Arc<Desk>) -> anyhow::Result<Option<(Store, History, Log, State)>> {
    let (store, company) = match Arrangement::of(&started.contact.hosts) {
        Arrangement::Alone => (open_own(&started.state_folder)?, None),
        Arrangement::Pair => {
            serve_commands(started, desk)?;
            let Some(store) = doorstep::stand_by(started).await? else { return Ok(None) };
            (store, None)
        }
        Arrangement::Voters => {
            let store = open_own(&started.state_folder).map_err(|error| match error {
                drover_store::Error::Locked(_) => {
                    anyhow::Error::from(error).context("each of three or more controllers needs a folder of its own")
                }
                other => other.into(),
            })?;
            serve_commands(started, desk)?;
            let Some(company) = join(started, &store).await? else { return Ok(None) };
            (store, Some(company))
        }
    };
    let history = History::open(&store)?;
    // The first key of a process takes 20 ms of gathering entropy, which passes while another thread replays the log.
    let replaying = records::open(store.clone(), company, false).err_into();
    let ((log, state), ()) = tokio::try_join!(biased; replaying, async { started.colleagues.keys.open(&store) })?;
    Ok(Some((store, history, log, state)))
}

fn open_own(state_folder: &Path) -> Result<Store, drover_store::Error> {
    Store::open(state_folder).inspect(|store| last_run::keep(&store.folder().join("last-run")))
}

async fn join(started: &Started, store: &Store) -> anyhow::Result<Option<Company>> {
    let mut founds = false;
    if !drover_consensus::has_voted(store) {
        match doorstep::await_admission(started).await? {
            None => return Ok(None),
            Some(Admission::Founder) => founds = true,
            Some(Admission::Member(ring)) => keys::keep(store, &ring)?,
        }
    }
    Ok(Some(started.colleagues.company(founds)?))
}

/// One of several controllers does this from its start, since it can pass commands on to another.
fn serve_commands(started: &Started, desk: &Arc<Desk>) -> anyhow::Result<()> {
    process::ready(&started.options)?;
    if let Some(local) = &started.local {
        let serving = local.try_clone()?.serve(desk.clone());
        tokio::spawn(async { serving.await.inspect_err(|error| tracing::error!("cannot serve commands: {error}")) });
    }
    Ok(())
}

fn explain_damage(error: &anyhow::Error, state_folder: &Path) {
    if !matches!(error.downcast_ref(), Some(drover_store::Error::Locked(_)))
        && let Ok(account) = state::verify(state_folder)
        && !account.lost.is_empty()
    {
        account.lines().for_each(|line| tracing::error!("{line}"));
        tracing::error!("nothing was discarded; `drover state repair` does the above and keeps all else");
    }
}

/// A controller that starts puts its file in force, unless it finds another in charge.
async fn enact_file(controller: &Arc<Controller>, started: &Started) -> anyhow::Result<()> {
    let mut bearing = controller.seat.bearing.subscribe();
    let first = bearing.wait_for(|bearing| bearing.term > 0).await?.leader.clone();
    controller.seat.elected().await;
    let enacted = match Arrangement::of(&started.contact.hosts) {
        Arrangement::Alone => async { controller.configure(started.config.clone()?, None).await }.await,
        _ if first != controller.colleagues.name && controller.view().config_version() > 0 => return Ok(()),
        _ => controller.clone().reconfigure(None).await,
    };
    match enacted {
        Ok(_) => {}
        Err(refusal) if controller.view().config_version() == 0 => return Err(refusal.into()),
        Err(refusal) => tracing::error!("{refusal}; going on with the last good configuration"),
    }
    Ok(())
}

/// A controller that is alone lets nobody in before the config is in force.
async fn open_doors(controller: Arc<Controller>, started: Arc<Started>, desk: Arc<Desk>) -> anyhow::Result<Infallible> {
    let is_alone = Arrangement::of(&started.contact.hosts) == Arrangement::Alone;
    if is_alone {
        controller.adopt_history().await?;
        enact_file(&controller, &started).await?;
    }
    let (keeper, open_files) = (controller.clone(), started.open_files);
    let listener = Listener::new(controller.colleagues.keys.realms.clone(), move |peer| keeper.admit(peer));
    let (scraped, probed) = (controller.clone(), controller.clone());
    let listener = listener.with_probes(move || (!probed.view().config().api.no_http).then_some(true));
    let listener = listener.with_http(move |stream| scraped.serve_metrics(stream));
    let host = controller.clone();
    let listener = listener.awaiting(move || host.links.missing(&host.view()).min(open_files / 2));
    let (network, linked) = (tokio::net::TcpListener::from_std(started.network.try_clone()?)?, controller.clone());
    tokio::spawn(listener.serve(network, STRANGERS.min(open_files / 4), move |link| {
        let controller = linked.clone();
        match link.service {
            Service::Node => _ = tokio::spawn(nodes::serve(controller, link.peer, link.stream)),
            Service::Relay => _ = tokio::spawn(relays::serve(controller, link.peer, link.stream, open_files / 2)),
            Service::Watch => _ = tokio::spawn(errands::tell_bearings(controller, link.stream)),
            Service::Voter => _ = errands::seat_voter(&controller, link),
            Service::Errand | Service::Knock => _ = tokio::spawn(errands::serve(controller, link)),
        }
    }));
    tokio::spawn(controller.clone().while_leading(crate::history::purge_hourly));
    tokio::spawn(controller.clone().while_leading(crate::mirroring::mirror));
    tokio::spawn(controller.clone().while_leading(holders::watch));
    tokio::spawn(controller.clone().while_leading(crate::watches::close_unwatched));
    tokio::spawn(controller.clone().while_leading(tending::raise_version));
    let Contact { cluster_name, port, .. } = &controller.contact;
    let (version, jobs) = (env!("CARGO_PKG_VERSION"), controller.view().jobs().len());
    tracing::info!("Drover {version} controls cluster {cluster_name} on port {port}, with {jobs} job records");
    if is_alone { serve_commands(&started, &desk) } else { enact_file(&controller, &started).await }?;
    std::future::pending().await
}

async fn obey(controller: Arc<Controller>, mut signals: Signals) {
    while signals.next().await == Signal::Reload {
        if controller.seat.leads() {
            tokio::spawn(controller.clone().reconfigure(None));
        }
    }
    controller.stop.notify_one();
}
