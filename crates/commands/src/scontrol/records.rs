//! `scontrol show node`, `partition`, `licenses`, `reservation` and `topology`.

use std::collections::BTreeSet;
use std::io::Write;

use drover_report::field::{self, Names};
use drover_report::{licenses, nodes, reservations, topology};
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::listing::{Listing, NodeQuery, Subject, TopologyQuery};

use super::words::Setting;
use super::{Session, hostnames};
use crate::program::Failure;
use crate::rows::{Answer, Speller};

// In a form, `{Key}` is a field. What stands between `<` and `>` is left out if its first field is unset. The first
// field names the record. Blanks at the ends of lines are Slurm's.

const NODE: &str = "NodeName={NodeList} <Arch={Arch} >CoresPerSocket={Cores} \n   \
    CPUAlloc={CPUAlloc} CPUEfctv={CPUEfctv} CPUTot={CPUs} CPULoad={CPUsLoad}\n   \
    AvailableFeatures={Features}\n   \
    ActiveFeatures={features_act}\n   \
    Gres={Gres}";

const NODE_DETAILS: &str = "\n   GresDrain=N/A\n   GresUsed={GresUsed}";

const NODE_REST: &str = "\n   \
    NodeAddr={NodeAddr} NodeHostName={NodeHost} <Port={OwnPort} ><Version={Version}>\
    <\n   OS={OS} >\n   \
    RealMemory={Memory} AllocMem={AllocMem} FreeMem={FreeMem} Sockets={Sockets} Boards={Boards}\
    <\n   {Specialized}>\n   \
    State={NodeState} ThreadsPerCore={Threads} TmpDisk={Disk} Weight={Weight} Owner={Owner} MCS_label=N/A\
    <\n   Partitions={Partitions} >\n   \
    BootTime={BootTime} SlurmdStartTime={SlurmdStartTime}\n   \
    LastBusyTime={LastBusyTime} ResumeAfterTime={ResumeAfterTime} SuspendTime=INFINITE\n   \
    CfgTRES={CfgTRES}\n   \
    AllocTRES={AllocTRES}\n   \
    CurrentWatts=0 AveWatts=0\
    <\n   Reason={Reason} [{User}@{TimeStamp}]>\
    <\n   ReservationName={Reservation}>\
    <\n   MemoryMismatch={MemoryMismatch}>\
    <\n   Comment={Comment}>\
    <\n   Extra={Extra}>\n";

const PARTITION: &str = "PartitionName={PartitionName}\n   \
    {AccessSettings}\n   \
    {RoutingSettings}\n   \
    {ConductSettings}\n   \
    {LimitSettings}\n   \
    Nodes={PartitionNodes}\n   \
    {PrioritySettings}\n   \
    {EndingSettings}\n   \
    State={PartitionState} TotalCPUs={TotalCPUs} TotalNodes={Nodes} SelectTypeParameters={SelectTypeParameters}\n   \
    JobDefaults={JobDefaults}\n   \
    {MemorySettings}\n   \
    TRES={TRES}\
    <\n   TRESBillingWeights={TRESBillingWeights}>\n";

const LICENSE: &str = "LicenseName={Name}\n    Total={Total} Used={Used} Free={Free} Reserved={Reserved} Remote=no";

const RESERVATION: &str = "ReservationName={Name} StartTime={Start} EndTime={End} Duration={Duration}\n   \
    Nodes={Nodes} NodeCnt={NodeCnt} CoreCnt={CoreCnt} Features={Features} PartitionName={Partition} Flags={Flags}\
    <\n     {Cores}>\n   \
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
    let form = [NODE, if session.settings.details { NODE_DETAILS } else { "" }, NODE_REST].concat();
    let shown = print(session, Subject::Nodes(query), &form, &field::names(nodes::fields()))?;
    account_for(session, "Node", &wanted, &shown)
}

pub fn partitions(session: &mut Session<'_>, names: &[&str]) -> Result<(), Failure> {
    let subject = Subject::Partitions(names.first().map(|&name| name.into()));
    let shown = print(session, subject, PARTITION, &field::names(nodes::fields()))?;
    account_for(session, "Partition", names, &shown)
}

pub fn licenses(session: &mut Session<'_>, names: &[&str]) -> Result<(), Failure> {
    let subject = Subject::Licenses(names.first().map(|&name| name.into()));
    match (print(session, subject, LICENSE, &field::names(licenses::FIELDS))?.is_empty(), names) {
        (false, _) => Ok(()),
        (true, [name]) => Err(Failure::new(format_args!("query {name:?} matched zero licenses."))),
        (true, _) => session.notice("No licenses configured in Slurm."),
    }
}

pub fn reservations(session: &mut Session<'_>, names: &[&str]) -> Result<(), Failure> {
    let subject = Subject::Reservations(names.first().map(|&name| name.into()));
    let shown = print(session, subject, RESERVATION, &field::names(reservations::FIELDS))?;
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
    match print(session, Subject::Topology(query), TOPOLOGY, &field::names(topology::FIELDS))?.is_empty() {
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

/// A stretch of a form: texts, each with the field that follows it.
struct Stretch<'a> {
    optional: bool,
    fields: Vec<(&'a str, &'static Names)>,
    end: &'a str,
}

fn read<'a>(form: &'a str, table: &[&'static Names]) -> Vec<Stretch<'a>> {
    let stretch = |(place, text): (usize, &'a str)| {
        let (fields, end) = text.rsplit_once('}').unwrap_or(("", text));
        let fields = fields.split('}').filter_map(|piece| piece.split_once('{')).map(|(text, key)| {
            (text, *table.iter().find(|field| field.key == key).expect("a form names only fields of its table"))
        });
        Stretch { optional: place % 2 == 1, fields: fields.collect(), end }
    };
    form.split(['<', '>']).enumerate().map(stretch).collect()
}

/// Returns the names of the records.
fn print(
    session: &mut Session<'_>,
    subject: Subject,
    form: &str,
    table: &[&'static Names],
) -> Result<BTreeSet<Vec<u8>>, Failure> {
    let one_line = session.settings.one_line.then(|| form.trim_end().replace("\n    ", " ").replace("\n   ", " "));
    let stretches = read(one_line.as_deref().unwrap_or(form), table);
    let keys = stretches.iter().flat_map(|stretch| &stretch.fields).map(|(_, field)| field.key);
    let listing = Listing { hidden: session.settings.all, ..Listing::new(subject, keys) };
    let (mut speller, mut names, output) = (Speller::new("Unknown"), BTreeSet::new(), &mut *session.output);
    Answer::to(listing, &mut Client::connect()?)?.each_row(|mut row| {
        names.insert(speller.spell(row[0], "").to_vec());
        for stretch in &stretches {
            let values;
            (values, row) = row.split_at(stretch.fields.len());
            if stretch.optional && values.first() == Some(&Value::Unset) {
                continue;
            }
            for ((text, field), &value) in stretch.fields.iter().zip(values) {
                output.write_all(text.as_bytes())?;
                let value = speller.spell(value, field.unset);
                // A reservation's cores take a line for each node.
                for (place, part) in value.split(|&byte| byte == b';' && field.key == "Cores").enumerate() {
                    output.write_all(if place == 0 { b"" } else { text.as_bytes() })?;
                    output.write_all(part)?;
                }
            }
            output.write_all(stretch.end.as_bytes())?;
        }
        Ok(writeln!(output)?)
    })?;
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_a_form_is_in_its_table() {
        let (nodes, licenses) = (field::names(nodes::fields()), field::names(licenses::FIELDS));
        let forms = [NODE, NODE_DETAILS, NODE_REST, PARTITION].map(|form| (form, &nodes));
        for (form, table) in forms.into_iter().chain([(LICENSE, &licenses)]) {
            let found: usize = read(form, table).iter().map(|stretch| stretch.fields.len()).sum();
            assert_eq!(found, form.matches('{').count());
        }
    }
}
