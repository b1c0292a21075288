//! `slurmctld`'s start: what needs root is done first, and then root is given up for good.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{IpAddr, TcpListener};
use std::os::unix::fs::chown;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use drover_cluster::CLUSTER_VERSION;
use drover_config::Contact;
use drover_daemon::process::{self, PidFile};
use drover_daemon::users::{self, User};
use drover_daemon::{Audience, Flag, LocalSocket, Options, log};
use drover_model::config::ControllerHost;
use drover_model::{Text, Uid};
use drover_transport::{ClusterKey, own_address};
use drover_wire::socket;
use nix::unistd::{self, geteuid};

use crate::colleagues::Colleagues;
use crate::reconfigure;
use crate::serve::{Served, Started, serve};
use crate::state::moving::{self, Trail};

#[rustfmt::skip]
pub const FLAGS: [Flag; 6] = [
    Flag { short: None, long: "hold-version", value: Some("N"), help: "keep the cluster version from rising above this" },
    Flag { short: Some('c'), long: "clear", value: None, help: "refused: to start afresh, move StateSaveLocation away" },
    Flag { short: Some('n'), long: "nice", value: Some("N"), help: "refused: start it with nice, or with Nice= in its unit" },
    Flag { short: Some('i'), long: "ignore-errors", value: None, help: "no effect: damaged state is repaired" },
    Flag { short: Some('r'), long: "recover", value: None, help: "no effect: all state is always recovered" },
    Flag { short: Some('R'), long: "recover-all", value: None, help: "no effect: all state is always recovered" },
];

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    drover_daemon::run("slurmctld", &FLAGS, arguments, start)
}

fn start(options: Options) -> anyhow::Result<()> {
    // Only the lines that lead to the state folder must be sound: the last good config is in there.
    let contact = drover_config::contact(&options.conf)?;
    log::configure(&contact.controller_log, "");
    let name = own_name(&contact)?;
    let config = reconfigure::load(&options.conf);
    let (user, me) = (slurm_user(&contact.user)?, Uid(geteuid().as_raw()));
    let (is_root, wants_root) = (me == Uid::ROOT, user.uid == Uid::ROOT);
    ensure!(
        is_root || wants_root || me == user.uid,
        "SlurmUser is {}, but this is uid {me}; start slurmctld as that user or as root",
        user.name
    );

    let (key, follows) = (ClusterKey::find(&options.conf)?, highest_version(&options)?);
    let colleagues = Arc::new(Colleagues::new(name.clone(), key, &contact.hosts, contact.port, follows)?);
    let personal = !is_root && (wants_root || config.as_ref().is_ok_and(|config| config.controller.agents_lack_root));
    let audience = if personal { Audience::own_user() } else { Audience::Everyone };
    let local = bind_local(&options.conf, (contact.hosts.len() > 1).then_some(&name), audience)?;
    let audience = local.as_ref().map_or(audience, LocalSocket::audience);
    let network = bind_network(&contact, &name, audience)?;
    let open_files = process::allow_many_files();
    process::give_back_large_blocks();
    let state_folder = std::path::absolute(&*contact.state_folder).context("StateSaveLocation")?;

    let trail = local.as_ref().and_then(|local| Trail::open(&local.note("state-folder")).ok());

    process::detach(&options)?;
    let _pid_file = PidFile::write(process::expand(&contact.controller_pid_file, ""));
    if is_root && !wants_root {
        become_user(&user, &state_folder).with_context(|| format!("cannot become SlurmUser {}", user.name))?;
    }
    trail.map_or(Ok(()), |trail| trail.follow(&state_folder))?;
    let started =
        Arc::new(Started { options, contact, config, audience, local, network, open_files, state_folder, colleagues });
    loop {
        let runtime = process::runtime()?;
        let served = runtime.block_on(serve(started.clone()));
        // A listing that nobody reads, or a look-up that hangs, must not hold up the exit. The folder's lock lasts
        // until the last task that could write to it has ended.
        runtime.shutdown_background();
        if served? == Served::Stopped {
            return Ok(());
        }
    }
}

fn highest_version(options: &Options) -> anyhow::Result<u32> {
    let Some(held) = options.value("hold-version") else { return Ok(CLUSTER_VERSION) };
    let number = held.to_str().and_then(|text| text.parse().ok());
    Ok(CLUSTER_VERSION.min(number.with_context(|| format!("--hold-version {held:?}: give a whole number"))?))
}

pub fn slurm_user(name: &str) -> anyhow::Result<User> {
    let named = unistd::User::from_name(name).context("cannot look up SlurmUser")?.map(|user| user.uid.as_raw());
    let uid = named.or(name.parse().ok()).with_context(|| format!("SlurmUser={name} is no user of this host"))?;
    users::look_up(Uid(uid)).context("SlurmUser")
}

/// The only controller may run on any host.
fn own_name(contact: &Contact) -> anyhow::Result<Text> {
    let host = process::host_name();
    let is_this = |name: &Text| name.split('.').next().is_some_and(|short| short.eq_ignore_ascii_case(&host));
    let own = contact.hosts.iter().find(|listed| contact.hosts.len() == 1 || is_this(&listed.name));
    own.map(|own| own.name.clone()).with_context(|| format!("no SlurmctldHost line names this host, {host}"))
}

/// Under Slurm's own unit file the controller may have nowhere to put a socket, and needs none beside a `sackd`.
/// One of several, which has a `name`, may share its host with another.
fn bind_local(conf: &Path, name: Option<&Text>, audience: Audience) -> anyhow::Result<Option<LocalSocket>> {
    let is_taken = |error: &anyhow::Error| {
        error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == ErrorKind::AddrInUse)
    };
    let bound = LocalSocket::bind(conf, socket::CONTROLLER, audience).or_else(|error| match name {
        Some(name) if is_taken(&error) => LocalSocket::bind(conf, &format!("{}-{name}", socket::CONTROLLER), audience),
        _ => Err(error),
    });
    match bound {
        Ok(local) => Ok(Some(local)),
        Err(error) if is_taken(&error) => Err(error),
        Err(error) => {
            tracing::warn!("commands on this host need its slurmd or sackd: {error:#}");
            Ok(None)
        }
    }
}

/// On every address, except that a personal cluster on one machine is not opened to the network, and that
/// several controllers on one machine keep to their own.
fn bind_network(contact: &Contact, name: &Text, audience: Audience) -> anyhow::Result<TcpListener> {
    let port = contact.port;
    let (own, others): (Vec<_>, Vec<_>) = contact.hosts.iter().partition(|host| host.name == *name);
    let local_address = |host: &&ControllerHost| own_address(&host.address).ok();
    let named = own.first().and_then(|host| host.address.parse::<IpAddr>().ok());
    let only = match others.iter().find_map(local_address) {
        _ if contact.one_address => {
            Some(own_address(own.first().map_or(name, |it| &it.address)).context("NoCtldInAddrAny")?)
        }
        Some(_) => own.first().and_then(local_address),
        None => named.filter(|address| address.is_loopback() && audience != Audience::Everyone),
    };
    drover_transport::open_port(only, port).with_context(|| format!("cannot listen on SlurmctldPort={port}"))
}

fn become_user(user: &User, state_folder: &Path) -> anyhow::Result<()> {
    let (uid, gid) = (unistd::Uid::from(user.uid.0), unistd::Gid::from(user.gid.0));
    // Where root may not make the folder, as on NFS, the user may; if not, opening it says so.
    if !state_folder.exists() && std::fs::create_dir_all(state_folder).is_ok() {
        chown(state_folder, Some(uid.as_raw()), Some(gid.as_raw()))?;
    }
    if let Err(error) = moving::hand_over(state_folder, user) {
        tracing::warn!("cannot give the state in {} to {}: {error}", state_folder.display(), user.name);
    }
    if let Err(error) = log::hand_over(uid.as_raw(), gid.as_raw()) {
        tracing::warn!("cannot give the log file to {}: {error}", user.name);
    }
    unistd::setgroups(&user.groups.iter().map(|group| group.0.into()).collect::<Vec<_>>())?;
    unistd::setresgid(gid, gid, gid)?;
    Ok(unistd::setresuid(uid, uid, uid)?)
}
