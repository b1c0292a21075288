//! The commands of `scontrol` that are about the daemons and their config.

use std::io::Write;
use std::time::Instant;

use drover_json::List;
use drover_model::Text;
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::controllers::ControllersOrder;
use drover_wire::listing::{Listing, NodeQuery, Subject};
use drover_wire::request::{Reply, Request};
use drover_wire::socket;

use super::Session;
use crate::dates::{self, TimeFormat};
use crate::json;
use crate::program::{self, Failure};
use crate::rows::Answer;
use crate::shown::Shown;

pub fn ping(session: &mut Session<'_>, _: &[&str]) -> Result<(), Failure> {
    let asked_at = Instant::now();
    let (controllers, outcome) = match Client::default().call_once(&Request::About) {
        Ok(Reply::About(about)) => (about.controllers, Ok(())),
        Ok(_) => return Err(Failure::unexpected_reply()),
        Err(refusal) => {
            program::hint(refusal);
            (configured_controllers()?.into_iter().map(|name| (name, false)).collect(), Err(Failure::silent(1)))
        }
    };
    if let Some(export) = session.settings.export {
        let micros = asked_at.elapsed().as_micros();
        let caller = Client::connect_once().ok().and_then(|mut it| json::introduce(&mut it).ok()).unwrap_or_default();
        let pings = |_: &str, list: &mut List<'_, '_>| json::pings(&controllers, micros, list);
        return export.print_as(&caller, "pings_reply", &[], session.output, pings).and(outcome);
    }
    for (rank, (name, up)) in controllers.iter().enumerate() {
        let role = json::role(rank, controllers.len());
        writeln!(session.output, "Slurmctld({role}) at {name} is {}", if *up { "UP" } else { "DOWN" })?;
    }
    outcome
}

/// Slurm takes the name of a key too, and still prints them all.
pub fn config(session: &mut Session<'_>, _: &[&str]) -> Result<(), Failure> {
    let Shown(settings) = Shown::ask(&mut Client::connect()?)?;
    if let Some(export) = session.settings.export {
        let cells = json::config_cells(&settings);
        return export.print("config_reply", &cells, &mut Client::connect()?, session.output, |_, _, _| Ok(()));
    }
    writeln!(session.output, "Configuration data as of {}", TimeFormat::from_environment().show(dates::now()))?;
    for (key, value) in settings {
        writeln!(session.output, "{key:23} = {}", program::escaped(&value))?;
    }
    writeln!(session.output)?;
    ping(session, &[])
}

pub fn shutdown(session: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    if let Some(word) =
        words.first().filter(|word| !["controller", "slurmctld"].iter().any(|name| word.eq_ignore_ascii_case(name)))
    {
        return Err(Failure::plain(format_args!(
            "invalid shutdown argument:{word}: write controller, or nothing for all daemons"
        )));
    }
    session.tell(&Request::Shutdown { agents: words.is_empty() }, "slurm_shutdown error")
}

pub fn takeover(session: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    let rank = words.first().map_or(Ok(1), |word| word.parse()).map_err(|_| {
        Failure::plain("Invalid backup controller index: count the SlurmctldHost lines, from 0 for the primary")
    })?;
    session.tell(&Request::Controllers(ControllersOrder::Takeover(rank)), "slurm_takeover error")
}

/// `show daemons`: those that the config has for this host.
pub fn expected(session: &mut Session<'_>, _: &[&str]) -> Result<(), Failure> {
    let host = this_host()?;
    let controller = configured_controllers()?.iter().any(|name| short(name.as_bytes()) == short(host.as_bytes()));
    let agent = if nodes_on(&host)?.is_empty() { "" } else { "slurmd" };
    Ok(writeln!(session.output, "{}{agent}", if controller { "slurmctld " } else { "" })?)
}

pub fn aliases(session: &mut Session<'_>, hosts: &[&str]) -> Result<(), Failure> {
    let nodes = nodes_on(&hosts.first().map_or_else(this_host, |host| Ok(host.to_string()))?)?;
    if nodes.is_empty() { Ok(()) } else { Ok(writeln!(session.output, "{}", nodes.join(" "))?) }
}

/// Where `srun` on this host would call the nodes.
pub fn addresses(session: &mut Session<'_>, lists: &[&str]) -> Result<(), Failure> {
    let query = NodeQuery { nodes: Some(lists[0].into()), ..NodeQuery::default() };
    let listing = Listing { hidden: true, ..Listing::new(Subject::Nodes(query), ["NodeList", "NodeAddr", "Port"]) };
    let mut speller = crate::rows::Speller::new("");
    let shown = Answer::to(listing, &mut Client::connect()?)?.each_row(|row| {
        let &[node, host, port] = row else { return Err(Failure::unexpected_reply()) };
        let [node, host, port] = [node, host, port].map(|value| speller.spell(value, "").escape_ascii().to_string());
        let found = std::net::ToSocketAddrs::to_socket_addrs(&(&*host, port.parse().unwrap_or(0)));
        let found = found.ok().and_then(|mut all| all.next()).map_or(format!("{host} is unknown"), |it| it.to_string());
        Ok(writeln!(session.output, "{node}: {found}")?)
    })?;
    if shown == 0 { Err(drover_model::Code::UnknownNode.because(lists[0]).into()) } else { Ok(()) }
}

fn configured_controllers() -> Result<Vec<Text>, Failure> {
    let contact = drover_config::contact(&socket::conf_path()).map_err(Failure::new)?;
    Ok(contact.hosts.into_iter().map(|host| host.name).collect())
}

fn nodes_on(host: &str) -> Result<Vec<String>, Failure> {
    let query = NodeQuery { future: true, ..NodeQuery::default() };
    let listing = Listing { hidden: true, ..Listing::new(Subject::Nodes(query), ["NodeList", "NodeHost"]) };
    let mut nodes = Vec::new();
    Answer::to(listing, &mut Client::connect()?)?.each_row(|row| {
        let [Value::Text(node), Value::Text(its_host)] = row else { return Err(Failure::unexpected_reply()) };
        if short(its_host) == short(host.as_bytes()) {
            nodes.push(node.escape_ascii().to_string());
        }
        Ok(())
    })?;
    Ok(nodes)
}

pub fn this_host() -> Result<String, Failure> {
    Ok(nix::unistd::gethostname().map_err(Failure::new)?.to_string_lossy().into_owned())
}

/// A host's name without its domain.
fn short(name: &[u8]) -> &[u8] {
    name.split(|&byte| byte == b'.').next().unwrap_or(name)
}

/// What the change does to jobs and nodes goes to standard error, since Slurm prints nothing.
pub fn reconfigure(session: &mut Session<'_>, _: &[&str]) -> Result<(), Failure> {
    let refused = |refusal| Failure::plain(refusal).context("slurm_reconfigure error");
    let Reply::Configured(changes) = session.ask(&Request::Reconfigure).map_err(refused)? else {
        return Err(Failure::unexpected_reply());
    };
    changes.iter().flat_map(|change| &change.consequences).for_each(crate::program::say);
    Ok(())
}

/// `errnumstr`: the system's numbers, and those of Slurm's that Drover gives.
pub fn error_text(session: &mut Session<'_>, numbers: &[&str]) -> Result<(), Failure> {
    let number: i32 = super::words::number(numbers[0])?;
    let own = drover_json::errno::phrase(number.into());
    Ok(writeln!(session.output, "{}", own.unwrap_or_else(|| nix::Error::from_raw(number).desc()))?)
}
