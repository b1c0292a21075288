//! `scontrol show node`, `partition`, `licenses`, `reservation` and `topology`.

use std::collections::BTreeSet;

use drover_report::field::{self, Names};
use drover_report::{licenses, nodes, reservations, topology};
use drover_wire::client::Client;
use drover_wire::listing::{NodeQuery, Subject, TopologyQuery};

use super::words::Setting;
use super::{Session, hostnames, show};
use crate::form::Form;
use crate::program::Failure;
use crate::rows::Answer;

// The first field of a form names the record.

const NODE: &str = "NodeName={NodeList} <Arch={Arch} ><CpuBind={CpuBind} >CoresPerSocket={Cores} \n   \
    CPUAlloc={CPUAlloc} CPUEfctv={CPUEfctv} CPUTot={CPUs} CPULoad={CPUsLoad}\n   \
    AvailableFeatures={Features}\n   \
    ActiveFeatures={features_act}\n   \
    Gres={Gres}\
    <+\n   GresDrain=N/A\n   GresUsed={GresUsed|(null)}>\n   \
    NodeAddr={NodeAddr} NodeHostName={NodeHost} <Port={OwnPort} ><Version={Version}>\
    <\n   OS={OS} >\n   \
    RealMemory={Memory} AllocMem={AllocMem} FreeMem={FreeMem} Sockets={Sockets} Boards={Boards}\
    <\n   {Specialized}>\n   \
    State={NodeState} ThreadsPerCore={Threads} TmpDisk={Disk} Weight={Weight} Owner={Owner} MCS_label={MCSLabel}\
    <\n   NextState={NextState}>\
    <\n   Partitions={Partitions} >\n   \
    BootTime={BootTime} SlurmdStartTime={SlurmdStartTime}\n   \
    LastBusyTime={LastBusyTime} ResumeAfterTime={ResumeAfterTime} SuspendTime={SuspendTime}\n   \
    CfgTRES={CfgTRES}\n   \
    AllocTRES={AllocTRES}\n   \
    CurrentWatts=0 AveWatts=0\
    <\n   Reason={Reason} [{User}@{TimeStamp}]>\
    <\n   ReservationName={Reservation}>\
    <\n   MemoryMismatch={MemoryMismatch}>\
    <\n   Comment={Comment}>\
    <\n   Extra={Extra}>\
    <\n   {Instance}>\n";

const PARTITION: &str = "PartitionName={PartitionName}\n   \
    {AccessSettings}\n   \
    {RoutingSettings}\n   \
    {ConductSettings}\n   \
    {LimitSettings}\n   \
    Nodes={PartitionNodes}\n   \
    {PrioritySettings}\n   \
    {EndingSettings}\
    <\n   Topology={Topology}>\n   \
    State={PartitionState} TotalCPUs={TotalCPUs} TotalNodes={Nodes} SelectTypeParameters={SelectTypeParameters}\n   \
    JobDefaults={JobDefaults}\n   \
    {MemorySettings}\n   \
    TRES={TRES}\
    <\n   TRESBillingWeights={TRESBillingWeights}>\
    <\n   {PowerSettings}>\n";

const LICENSE: &str = "LicenseName={Name}\n    Total={Total} Used={Used} Free={Free} Reserved={Reserved} Remote={Remote}\
    <\n    LastConsumed={LastConsumed} LastDeficit={LastDeficit} LastUpdate={LastUpdate}>";

const RESERVATION: &str = "ReservationName={Name} StartTime={Start} EndTime={End} Duration={Duration}\n   \
    Nodes={Nodes} NodeCnt={NodeCnt} CoreCnt={CoreCnt} Features={Features} PartitionName={Partition} Flags={Flags}\
    <\n     {Cores;}>\n   \
    TRES={TRES}\n   \
    AllowedPartitions={AllowedPartitions} QOS={QOS}\n   \
    Users={Users} Groups={Groups} Accounts={Accounts} Licenses={Licenses} State={State} BurstBuffer=(null)\n   \
    MaxStartDelay=(null)\
    <\n   Comment={Comment}>\n";

const TOPOLOGY: &str = "<SwitchName={Switch} Level={Level} LinkSpeed={Size} Nodes={Nodes}>< Switches={Children}>\
    <BlockName={Block} BlockIndex={Index} Nodes={Nodes} BlockSize={Size}>\
    <AggregatedBlock={Blocks} BlockIndex={Index} Nodes={Nodes} BlockSize={Size}>";

pub fn nodes(session: &mut Session<'_>, lists: &[&str]) -> Result<(), Failure> {
    let list = lists.first().copied().filter(|list| !list.eq_ignore_ascii_case("all"));
    let wanted = list.map(hostnames::names).transpose()?.unwrap_or_default();
    let query = NodeQuery { nodes: list.map(Into::into), future: session.settings.future, ..NodeQuery::default() };
    if let Some(export) = session.settings.export {
        return session.export(export, "nodes_reply", Subject::Nodes(query));
    }
    let shown = print(session, Subject::Nodes(query), NODE, &field::names(nodes::fields()))?;
    account_for(session, "Node", &wanted, &shown)
}

pub fn partitions(session: &mut Session<'_>, names: &[&str]) -> Result<(), Failure> {
    let subject = Subject::Partitions(names.first().map(|&name| name.into()));
    if let Some(export) = session.settings.export {
        return session.export(export, "partitions_reply", subject);
    }
    let shown = print(session, subject, PARTITION, &field::names(nodes::fields()))?;
    account_for(session, "Partition", names, &shown)
}

pub fn licenses(session: &mut Session<'_>, names: &[&str]) -> Result<(), Failure> {
    let subject = Subject::Licenses(names.first().map(|&name| name.into()));
    if let Some(export) = session.settings.export {
        return session.export(export, "licenses_reply", subject);
    }
    match (print(session, subject, LICENSE, &field::names(&licenses::FIELDS))?.is_empty(), names) {
        (false, _) => Ok(()),
        (true, [name]) => Err(Failure::new(format_args!("query {name:?} matched zero licenses."))),
        (true, _) => session.notice("No licenses configured in Slurm."),
    }
}

pub fn reservations(session: &mut Session<'_>, names: &[&str]) -> Result<(), Failure> {
    let subject = Subject::Reservations(names.first().map(|&name| name.into()));
    if let Some(export) = session.settings.export {
        return session.export(export, "reservations_reply", subject);
    }
    let shown = print(session, subject, RESERVATION, &field::names(&reservations::FIELDS))?;
    account_for(session, "Reservation", names, &shown)
}

pub fn topology(session: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    let mut query = TopologyQuery::default();
    for setting in words.iter().copied().map(Setting::of) {
        match setting.value {
            None => query.name = Some(setting.key.into()),
            Some(hosts) if setting.is("nodes") => query.nodes = Some(hosts.into()),
            Some(name) if ["unit", "switch", "block"].iter().any(|key| setting.is(key)) => {
                query.unit = Some(name.into())
            }
            Some(_) => {
                return Err(Failure::plain(format_args!(
                    "Invalid input: {}: write unit=NAME or node=HOSTS",
                    setting.key
                )));
            }
        }
    }
    let picks = query.unit.is_some() || query.nodes.is_some();
    match print(session, Subject::Topology(query), TOPOLOGY, &field::names(&topology::FIELDS))?.is_empty() {
        true if picks => Err(Failure::new("the topology has no such switch or block")),
        true => session.notice("No topology information available"),
        false => Ok(()),
    }
}

/// Fails if a record that was asked for by name was not shown.
fn account_for(
    session: &mut Session<'_>,
    kind: &str,
    wanted: &[impl AsRef<str>],
    shown: &BTreeSet<Vec<u8>>,
) -> Result<(), Failure> {
    if wanted.is_empty() && shown.is_empty() {
        return session.notice(format_args!("No {}s in the system", kind.to_lowercase()));
    }
    let missing: Vec<_> = wanted.iter().map(AsRef::as_ref).filter(|name| !shown.contains(name.as_bytes())).collect();
    missing.iter().try_for_each(|name| session.notice(format_args!("{kind} {name} not found")))?;
    if missing.is_empty() { Ok(()) } else { Err(Failure::silent(1)) }
}

/// Returns the names of the records.
fn print(
    session: &mut Session<'_>,
    subject: Subject,
    form: &str,
    table: &[&'static Names],
) -> Result<BTreeSet<Vec<u8>>, Failure> {
    let detail = show::detail(&session.settings);
    let form =
        Form::read(form, detail, |key| table.iter().find(|field| field.key == key).map_or("", |field| field.unset));
    let mut names = BTreeSet::new();
    form.print(Answer::to(form.listing(subject), &mut Client::connect()?)?, session.output, |name| {
        _ = names.insert(name.to_vec())
    })?;
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_a_form_is_in_its_table() {
        let nodes = field::names(nodes::fields());
        for (form, table) in [
            (NODE, &nodes),
            (PARTITION, &nodes),
            (LICENSE, &field::names(&licenses::FIELDS)),
            (RESERVATION, &field::names(&reservations::FIELDS)),
            (TOPOLOGY, &field::names(&topology::FIELDS)),
        ] {
            for key in Form::all_keys(form) {
                assert!(table.iter().any(|field| key == field.key), "{key}");
            }
        }
    }
}
