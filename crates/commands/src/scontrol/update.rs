//! `scontrol update`, `create` and `delete`: which record is meant, and the orders for partitions.

use std::io::Write;

use drover_model::Text;
use drover_model::order::PartitionOrder;
use drover_model::partition::Partition;
use drover_model::reservation::ReservationOrder;
use drover_model::upkeep::UpkeepOrder;
use drover_wire::request::{Reply, Request};
use drover_wire::upkeep::Upkeep;

use super::words::{self, Setting};
use super::{Session, job_changes, jobs, node_changes, reservations, unsupported, upkeep};
use crate::program::{self, Failure};

#[derive(Clone, Copy, PartialEq)]
enum Record {
    Job,
    Step,
    Reservation,
    Partition,
    Node,
}

/// The first of these keys that a command has names its record, since a job has a partition and a partition nodes.
const NAMING: [(&str, Record); 7] = [
    ("JobId", Record::Job),
    ("JobName", Record::Job),
    ("Name", Record::Job),
    ("StepId", Record::Step),
    ("ReservationName", Record::Reservation),
    ("PartitionName", Record::Partition),
    ("NodeName", Record::Node),
];

struct Target<'a> {
    record: Record,
    /// The key that names it, in full.
    key: &'static str,
    name: &'a str,
    settings: Vec<Setting<'a>>,
}

impl<'a> Target<'a> {
    fn of(command: &str, words: &[&'a str]) -> Result<Target<'a>, Failure> {
        let mut settings = Setting::list(words);
        let find = |(key, record)| Some((key, record, settings.iter().position(|setting| setting.is(key))?));
        let (key, record, place) = NAMING.into_iter().find_map(find).ok_or_else(|| {
            Failure::plain(format_args!(
                "No valid entity in {command} command: give JobId=, NodeName=, PartitionName= or ReservationName="
            ))
        })?;
        Ok(Target { record, key, name: settings.remove(place).plain_value()?, settings })
    }
}

/// The request that the words after `update` stand for. [`create`] and [`delete`] give theirs.
pub fn update(words: &[&str]) -> Result<Request, Failure> {
    if words.first().and_then(|word| word.get(..10)).is_some_and(|start| start.eq_ignore_ascii_case("SuspendExc")) {
        return upkeep::exempt(&Setting::list(words));
    }
    let Target { record, key, name, settings } = Target::of("update", words)?;
    match record {
        _ if settings.is_empty() => Err(no_changes()),
        Record::Job => job_changes::update(name, key != "JobId", &settings),
        Record::Node => node_changes::update(name, &settings),
        Record::Partition => {
            let order = PartitionOrder::Update { name: name.into(), settings: partition_settings(&settings)? };
            Ok(Request::Partition(order))
        }
        Record::Reservation => reservations::update(name, &settings),
        Record::Step => job_changes::update_step(name, &settings),
    }
}

pub fn create(words: &[&str]) -> Result<Request, Failure> {
    let (naming, others): (Vec<_>, Vec<_>) = Setting::list(words).into_iter().partition(|it| it.is("ReservationName"));
    if !naming.is_empty() {
        return reservations::create(naming.iter().find_map(|setting| setting.value), &others);
    }
    let Target { record, name, settings, .. } = partition_or_node("create", words)?;
    if record == Record::Node {
        return upkeep::create_nodes(name, &settings);
    }
    // This default is 0 in slurm.conf alone.
    let settings = [&[Setting::of("MinNodes=1")][..], &settings].concat();
    let order = PartitionOrder::Create { name: name.into(), settings: partition_settings(&settings)? };
    Ok(Request::Partition(order))
}

pub fn delete(words: &[&str]) -> Result<Request, Failure> {
    if let Target { record: Record::Reservation, name, .. } = Target::of("delete", words)? {
        return Ok(Request::Reservation(ReservationOrder::Delete(name.into())));
    }
    let Target { record, name, settings, .. } = partition_or_node("delete", words)?;
    if !settings.is_empty() {
        return Err(Failure::plain("too many arguments for keyword:delete"));
    }
    if record == Record::Node {
        return Ok(Request::Upkeep(Upkeep::Order(UpkeepOrder::Delete(name.into()))));
    }
    Ok(Request::Partition(PartitionOrder::Delete { name: name.into() }))
}

/// Sends the request, and tells how it went in Slurm's words for its kind.
pub fn carry_out(session: &mut Session<'_>, request: Request) -> Result<(), Failure> {
    let complaint = match &request {
        Request::Jobs(order) => return jobs::update(session, order),
        Request::Partition(PartitionOrder::Create { .. }) => "Error creating the partition".into(),
        Request::Partition(PartitionOrder::Delete { name }) => format!("delete_partition {name}"),
        Request::Reservation(ReservationOrder::Create(..)) => "Error creating the reservation".into(),
        Request::Reservation(ReservationOrder::Delete(name)) => format!("delete_reservation ReservationName={name}"),
        Request::Upkeep(Upkeep::Order(UpkeepOrder::Create(_))) => "Error creating node(s)".into(),
        Request::Upkeep(Upkeep::Order(UpkeepOrder::Delete(names))) => format!("delete_node nodename={names}"),
        _ => "slurm_update error".to_owned(),
    };
    let reply = session.ask(&request).map_err(|refusal| Failure::plain(refusal).context(complaint))?;
    match (request, reply) {
        (Request::Reservation(ReservationOrder::Create(..)), Reply::Reservation(name)) => {
            writeln!(session.output, "Reservation created: {}", program::escaped(&name))?;
        }
        (Request::Reservation(ReservationOrder::Update(..) | ReservationOrder::Skip(_)), _) => {
            writeln!(session.output, "Reservation updated.")?;
        }
        _ => {}
    }
    Ok(())
}

pub fn no_changes() -> Failure {
    Failure::plain("No changes specified")
}

fn partition_or_node<'a>(command: &str, words: &[&'a str]) -> Result<Target<'a>, Failure> {
    let target = Target::of(command, words)?;
    let why = "it is for nodes, partitions and reservations";
    if matches!(target.record, Record::Partition | Record::Node) {
        Ok(target)
    } else {
        Err(unsupported(&format!("{command} {}", target.key), why))
    }
}

/// Spells out shortened keys. The controller judges the rest.
fn partition_settings(settings: &[Setting<'_>]) -> Result<Vec<(Text, Text)>, Failure> {
    let known = drover_config::partition_settings(&Partition::named(Text::default()));
    let known: Vec<_> = known.iter().map(|&(key, _)| (key, key)).collect();
    let spell = |setting: &Setting<'_>| {
        let key = words::look_up(&known, setting.key).unwrap_or(setting.key).chars().chain(setting.sign);
        Ok((key.collect::<String>().into(), Setting { sign: None, ..*setting }.plain_value()?.into()))
    };
    settings.iter().map(spell).collect()
}
