//! The fields of licenses, and their listing.

use drover_cluster::State;
use drover_model::accounts::Resource;
use drover_model::shape::Licenses;
use drover_model::{LazyTable, Refusal, Shared, Text, lazy_table};
use drover_wire::listing::Listing;

use crate::answer::{self, Sink};
use crate::cell::Cell;
use crate::field::Field;

pub struct Stock {
    all: Licenses,
    usable: u32,
    used: u32,
    remote: Option<Shared<Resource>>,
    reserved: u32,
}

type Value = fn(&Stock, Cell<'_>);

pub static FIELDS: LazyTable<Field<Value>> = lazy_table![
    Field::new("Name", |stock, cell| cell.put(&stock.all.name)),
    Field::new("Total", |stock, cell| cell.put(stock.all.count)),
    Field::new("Used", |stock, cell| cell.put(stock.used)),
    Field::new("Reserved", |stock, cell| cell.put(stock.reserved)),
    Field::new("Free", |stock, cell| cell.put(stock.usable.saturating_sub(stock.used))),
    Field::new("Remote", |stock, cell| cell.put(if stock.remote.is_some() { "yes" } else { "no" })),
    Field::new("IsRemote", |stock, cell| cell.put(stock.remote.is_some())),
    Field::new("LastConsumed", |stock, cell| cell.put(stock.remote.as_ref().map(|it| it.last_consumed))),
    Field::new("LastDeficit", |stock, cell| cell.put(stock.remote.as_ref().map(|it| it.deficit))),
    Field::new("LastUpdate", |stock, cell| cell.put(stock.remote.as_ref().map(|it| it.updated_at))),
];

pub fn list(state: &State, name: Option<&Text>, listing: &Listing, sink: Sink<'_>) -> Result<(), Refusal> {
    let named = state.layout().licenses().iter().filter(|all| name.is_none_or(|name| all.name == *name));
    let active = state.reservations().iter().filter(|reservation| reservation.active_at.is_some());
    let reserved = |all: &Licenses| active.clone().map(|it| it.license_count(&all.name)).fold(0, u32::saturating_add);
    let stocks: Vec<_> = named
        .map(|all| Stock {
            all: all.clone(),
            usable: state.usable_licenses(all),
            remote: state.accounts().resource(&all.name).cloned(),
            used: state.licenses_in_use(&all.name),
            reserved: reserved(all),
        })
        .collect();
    answer::send(&stocks, &FIELDS, listing, sink)
}
