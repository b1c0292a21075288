//! The fields of events, transactions and reservations as the history has them, and their listing.

use drover_cluster::{Selection, State};
use drover_model::accounts::{AccountsQuery, ClusterId, Entity, Limit, Outage, Transaction, TresId};
use drover_model::history::{Note, Tenure};
use drover_model::reservation::Credential;
use drover_model::{LazyTable, Refusal, Shared, Timestamp, hostlist, lazy_table};
use drover_wire::cells;
use drover_wire::listing::Listing;
use itertools::Itertools;

use super::Key;
use crate::Scene;
use crate::answer::{self, Sink};
use crate::cell::Cell;
use crate::field::Field;

/// It has one of the three records.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    state: &'a State,
    now: Timestamp,
    outage: Option<&'a Outage>,
    transaction: Option<&'a Transaction>,
    tenure: Option<&'a Tenure>,
}

type Value = fn(&Row<'_>, Cell<'_>);

const fn field(heading: &'static str, other_names: &'static str, width: i8, value: Value) -> Field<Value> {
    Field::new(heading, value).sacct_as(other_names, width)
}

#[rustfmt::skip]
pub static JOURNAL_FIELDS: LazyTable<Field<Value>> = lazy_table![
    field("Cluster", "Clusters", 10, |r, c| c.put(r.state.accounts().cluster(ClusterId::LOCAL).map(|it| &it.name))),
    field("Cluster Nodes", "ClusterNodes", 20, |r, c| c.put(r.outage.map(|it| &it.cluster_nodes))),
    field("Name", "", 15, |r, c| c.put(r.tenure.map(|it| &it.name))),
    field("NodeName", "NodeNames Nodes", -15, |r, c| c.put(r.outage.and_then(|it| it.node.as_ref()).or(r.tenure.map(|it| &it.nodes)))),
    field("Time", "TimeStamp", 19, |r, c| c.put(r.start())),
    field("TimeStart", "Start", 19, |r, c| c.put(r.start())),
    field("TimeEnd", "End", 19, |r, c| c.time(r.end())),
    field("Duration", "", 13, |r, c| c.put(r.end().unwrap_or(r.now).since(r.start()))),
    field("State", "", 6, |r, c| c.put(r.outage.map(|it| &it.state))),
    field("StateRaw", "", 8, |r, c| c.put(r.outage.map(|it| STATES.iter().find(|row| it.state == row.0).map_or(0, |row| row.1)))),
    field("Event", "", 7, |r, c| c.put(r.outage.map(kind))),
    field("EventRaw", "", 8, |r, c| c.put(r.outage.map(|it| 1 + u8::from(it.node.is_some())))),
    field("Reason", "", 30, |r, c| c.put(r.outage.map(|it| &it.reason))),
    field("User", "Users", 10, |r, c| match r.transaction { Some(it) => c.list(&it.users), None => c.put(r.outage.and_then(|it| it.by).map(cells::Value::UserAndId)) }),
    field("Account", "Accounts", 10, |r, c| c.list(r.transaction.iter().flat_map(|it| &it.accounts))),
    field("TRES", "", 20, tres),
    field("Action", "", 20, |r, c| c.put(r.transaction.map(|it| &it.action))),
    field("Actor", "", 10, |r, c| c.put(r.transaction.map(|it| &it.actor))),
    field("Where", "", 20, |r, c| c.put(r.transaction.map(|it| &it.subject))),
    field("Info", "", 20, |r, c| c.put(r.transaction.map(|it| &it.info))),
    field("ID", "", 6, |r, c| c.put(r.tenure.map(|it| it.id).filter(|&id| id != NO_ID))),
    field("Flags", "", 20, |r, c| c.list(r.tenure.iter().flat_map(|it| &it.flags).map(|flag| flag.name()))),
    field("Assocs", "Associations", 10, associations),
    field("UnusedWall", "", 10, |_, _| {}),
];

/// A reservation gets its id when it begins.
const NO_ID: u32 = 0;

/// The numbers that Slurm prints for an idle node in each state.
const STATES: [(&str, u32); 5] = [("DOWN", 1), ("FUTURE", 6), ("DRAIN", 514), ("POWERED_DOWN", 4098), ("FAIL", 8194)];

impl Row<'_> {
    fn start(&self) -> Timestamp {
        let start = self.outage.map(|it| it.start).or(self.tenure.map(|it| it.start));
        start.or(self.transaction.map(|it| it.at)).unwrap_or_default()
    }

    fn end(&self) -> Option<Timestamp> {
        self.outage.and_then(|it| it.end).or(self.tenure.map(|it| it.end)).or(self.transaction.map(|it| it.at))
    }
}

fn kind(outage: &Outage) -> &'static str {
    if outage.node.is_some() { "Node" } else { "Cluster" }
}

fn tres(row: &Row<'_>, cell: Cell<'_>) {
    let accounts = row.state.accounts();
    let reserved = row.tenure.iter().flat_map(|it| &it.counts);
    let reserved = reserved.filter_map(|(name, count)| Some((accounts.tres_named(name)?, *count)));
    cell.put(accounts.spell_tres(row.outage.iter().flat_map(|it| it.tres.iter().copied()).chain(reserved)));
}

/// Those of today that the reservation's users and accounts name.
fn associations(row: &Row<'_>, cell: Cell<'_>) {
    let Some(tenure) = row.tenure else { return };
    let named =
        |credential| tenure.access.get(&credential).filter(|access| !access.denies).map(|access| &*access.names);
    let (users, accounts) = (named(Credential::User), named(Credential::Account));
    let all = users
        .or(accounts)
        .map(|_| row.state.accounts().associations_among(users.unwrap_or_default(), accounts.unwrap_or_default()));
    cell.list(all.into_iter().flatten().map(|own| own.id));
}

pub(super) fn list(
    scene: &Scene<'_>,
    query: &AccountsQuery,
    picked: &Selection<'_>,
    notes: &[Shared<Note>],
    listing: &Listing,
    sink: Sink<'_>,
) -> Result<(), Refusal> {
    let (state, private) = (scene.state, scene.state.config().controller.private);
    let blank = Row { state, now: scene.now, outage: None, transaction: None, tenure: None };
    let past = notes.iter().map(|note| &**note);
    let coming: Vec<_>;
    let mut rows = match query.entity {
        Entity::Event => {
            if private.events || private.nodes {
                state.require_operator(scene.caller, "see events, because of PrivateData")?;
            }
            let past = past.filter_map(|note| if let Note::Outage(it) = note { Some(it) } else { None });
            let all = past.chain(state.outages()).filter(|it| picks_outage(picked, it));
            all.map(|it| Row { outage: Some(it), ..blank }).collect_vec()
        }
        Entity::Transaction => {
            if private.users || private.accounts {
                state.require_operator(scene.caller, "see transactions, because of PrivateData")?;
            }
            let all = past.filter_map(|note| if let Note::Transaction(it) = note { Some(it) } else { None });
            all.filter(|it| picks_transaction(picked, it))
                .map(|it| Row { transaction: Some(it), ..blank })
                .collect_vec()
        }
        _ => {
            let names_me = |it: &Tenure| {
                it.access
                    .get(&Credential::User)
                    .is_some_and(|own| !own.denies && own.names.contains(&scene.user.into()))
            };
            let past = past.filter_map(|note| if let Note::Tenure(it) = note { Some(it) } else { None });
            let waiting = state.reservations().iter().filter(|it| it.active_at.is_none() && it.start > scene.now);
            coming = waiting.map(|it| state.tenure(it, NO_ID)).collect();
            let all = past.chain(state.tenures().map(|it| &**it)).chain(&coming).filter(|it| picks_tenure(picked, it));
            let shown = all.filter(|it| !private.reservations || scene.is_operator() || names_me(it));
            shown.map(|it| Row { tenure: Some(it), ..blank }).collect_vec()
        }
    };
    let until = query.until.unwrap_or(scene.now);
    rows.retain(|row| row.start().seconds() <= until.seconds() && row.end().is_none_or(|end| end >= query.from));
    rows.retain(|_| picked.admits_cluster(ClusterId::LOCAL));
    rows.sort_by_key(Row::start);
    answer::send(&rows, &JOURNAL_FIELDS, listing, sink)
}

/// `User=` is given as uids.
fn picks_outage(picked: &Selection<'_>, outage: &Outage) -> bool {
    let cpus = outage.tres.iter().find(|(id, _)| *id == TresId::CPU).map_or(0, |(_, count)| *count);
    let fits = picked.settings().iter().all(|term| match (term.key, term.value.parse::<u64>()) {
        (Key::Limit(Limit::MinTres, _), Ok(least)) => cpus >= least,
        (_, most) => most.is_ok_and(|most| cpus <= most),
    });
    fits && picked.admits(Key::Event, kind(outage))
        && picked.admits_any(Key::Nodes, || &outage.node)
        && picked.admits(Key::State, &outage.state)
        && picked.admits_any(Key::User, || outage.by)
        && picked.admits(Key::CondFlags, if outage.end.is_none() { "open" } else { "" })
        && picked
            .values(Key::Reason)
            .is_none_or(|parts| parts.iter().any(|it| outage.reason.to_lowercase().contains(&**it)))
}

fn picks_transaction(picked: &Selection<'_>, transaction: &Transaction) -> bool {
    picked.admits(Key::Action, &transaction.action)
        && picked.admits(Key::Actor, &transaction.actor)
        && picked.admits_any(Key::Account, || &transaction.accounts)
        && picked.admits_any(Key::User, || &transaction.users)
}

fn picks_tenure(picked: &Selection<'_>, tenure: &Tenure) -> bool {
    picked.admits(Key::Name, &tenure.name)
        && picked.admits_any(Key::Id, || [tenure.id])
        && picked.admits_any(Key::Nodes, || hostlist::expand(&tenure.nodes).unwrap_or_default())
}
