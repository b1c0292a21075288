//! `slurmctld`'s start: what needs root is done first, and then root is given up for good.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{IpAddr, TcpListener};
use std::os::unix::fs::chown;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use drover_config::Contact;
use drover_daemon::process::{self, PidFile};
use drover_daemon::users::{self, User};
use drover_daemon::{Audience, Flag, LocalSocket, Options, log};
use drover_model::Uid;
use drover_model::config::Config;
use drover_transport::ClusterKey;
use drover_wire::socket;
use nix::unistd::{self, geteuid};

use crate::reconfigure;
use crate::serve::{Started, serve};
use crate::state::moving::{self, Trail};

const FLAGS: [Flag; 3] = [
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
    require_primary(&contact)?;
    let config = reconfigure::load(&options.conf);
    let (user, me) = (slurm_user(&contact.user)?, Uid(geteuid().as_raw()));
    let (is_root, wants_root) = (me == Uid::ROOT, user.uid == Uid::ROOT);
    ensure!(
        is_root || wants_root || me == user.uid,
        "SlurmUser is {}, but this is uid {me}; start slurmctld as that user or as root",
        user.name
    );

    let key = ClusterKey::find(&options.conf)?;
    let personal = !is_root && (wants_root || config.as_ref().is_ok_and(agents_lack_root));
    let audience = if personal { Audience::own_user() } else { Audience::Everyone };
    let local = bind_local(&options.conf, audience)?;
    let audience = local.as_ref().map_or(audience, LocalSocket::audience);
    let network = bind_network(&contact, audience)?;
    let open_files = process::allow_many_files();
    let state_folder = std::path::absolute(&*contact.state_folder).context("StateSaveLocation")?;

    let trail = local.as_ref().and_then(|local| Trail::open(&local.note("state-folder")).ok());

    process::detach(&options)?;
    let _pid_file = PidFile::write(process::expand(&contact.controller_pid_file, ""));
    if is_root && !wants_root {
        become_user(&user, &state_folder).with_context(|| format!("cannot become SlurmUser {}", user.name))?;
    }
    trail.map_or(Ok(()), |trail| trail.follow(&state_folder))?;
    let runtime = process::runtime()?;
    let started = Started { options, contact, config, key, audience, local, network, open_files, state_folder };
    let served = runtime.block_on(serve(started));
    // A listing that nobody reads, or a look-up that hangs, must not hold up the exit.
    runtime.shutdown_background();
    served
}

pub fn slurm_user(name: &str) -> anyhow::Result<User> {
    let named = unistd::User::from_name(name).context("cannot look up SlurmUser")?.map(|user| user.uid.as_raw());
    let uid = named.or(name.parse().ok()).with_context(|| format!("SlurmUser={name} is no user of this host"))?;
    users::look_up(Uid(uid)).context("SlurmUser")
}

fn require_primary(contact: &Contact) -> anyhow::Result<()> {
    let host = process::host_name();
    match contact.hosts.iter().position(|listed| listed.name.split('.').next() == Some(&host)) {
        None | Some(0) => Ok(()),
        Some(_) => bail!("backup controllers are not supported yet; start slurmctld on {}", contact.hosts[0].name),
    }
}

fn agents_lack_root(config: &Config) -> bool {
    let names_another = |user: &str| user.split('(').next() != Some("root");
    config.shown.iter().any(|(key, user)| *key == "SlurmdUser" && names_another(user))
}

/// Under Slurm's own unit file the controller may have nowhere to put a socket, and needs none beside a `sackd`.
fn bind_local(conf: &Path, audience: Audience) -> anyhow::Result<Option<LocalSocket>> {
    match LocalSocket::bind(conf, socket::CONTROLLER, audience) {
        Ok(local) => Ok(Some(local)),
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == ErrorKind::AddrInUse) => {
            Err(error)
        }
        Err(error) => {
            tracing::warn!("commands on this host need its slurmd or sackd: {error:#}");
            Ok(None)
        }
    }
}

/// On every address, except that a personal cluster on one machine is not opened to the network.
fn bind_network(contact: &Contact, audience: Audience) -> anyhow::Result<TcpListener> {
    let port = contact.port;
    let named = contact.hosts.first().and_then(|host| host.address.parse::<IpAddr>().ok());
    let only = named.filter(|address| address.is_loopback() && audience != Audience::Everyone);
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
