//! The fields of `sprio`, and its listing.

use std::fmt;

use drover_cluster::{Factors, State};
use drover_model::filter::JobFilter;
use drover_model::job::Job;
use drover_model::priority::PrioritySettings;
use drover_model::{Code, LazyTable, Refusal, Text, lazy_table};
use drover_wire::cells;
use drover_wire::listing::Listing;

use crate::Scene;
use crate::answer::{self, Sink};
use crate::cell::Cell;
use crate::field::Field;

pub struct Row<'a> {
    state: &'a State,
    /// `None` in the row of the weights.
    job: Option<(&'a Job, &'a Text)>,
    priority: Option<u32>,
    age: f64,
    factors: Factors<'a>,
}

type Value = fn(&Row<'_>, Cell<'_>);

const fn field(key: &'static str, letter: char, heading: &'static str, value: Value) -> Field<Value> {
    Field::new(key, value).column(heading).letter(letter).unset("")
}

#[rustfmt::skip]
pub static FIELDS: LazyTable<Field<Value>> = lazy_table![
    field("JobID", 'i', "JOBID", |r, c| match r.job() { Some(job) => c.put(job.id), None => c.put("Weights") }),
    field("SLUID", 's', "SLUID", |r, c| c.show_some(r.job().map(|job| job.run_id().sluid()))),
    field("Partition", 'r', "PARTITION", |r, c| c.put(r.job.map(|it| it.1))),
    field("User", 'u', "USER", |r, c| c.put(r.job().map(|job| &job.owner.user))),
    field("Account", 'o', "ACCOUNT", |r, c| c.put(r.job().and_then(|job| job.spec.demand.account.as_ref()))),
    field("QOSName", 'n', "QOSNAME", |r, c| c.put(r.job().and_then(|job| job.spec.demand.qos.as_ref()))),
    field("Cluster", 'c', "CLUSTER", |_, c| c.put(cells::Value::Unset)).unset("(null)"),
    field("Priority", 'Y', "PRIORITY", |r, c| c.put(r.priority)),
    field("NormPriority", 'y', "PRIORITY", |r, c| c.show_some(r.priority.map(fraction))),
    field("Site", 'S', "SITE", |r, c| c.put(r.job().map_or(1, |job| job.spec.demand.site_factor.unwrap_or(0)))),
    field("Nice", 'N', "NICE", |r, c| c.put(r.job().map(|job| job.spec.demand.nice))),
    field("Age", 'A', "AGE", |r, c| r.weighted(c, r.age, |it| it.weight_age)),
    field("NormAge", 'a', "AGE", |r, c| r.plain(c, r.age, |it| it.weight_age)),
    field("Assoc", 'B', "ASSOC", |r, c| r.weighted(c, r.factors.association, |it| it.weight_association)),
    field("NormAssoc", 'b', "ASSOC", |r, c| r.plain(c, r.factors.association, |it| it.weight_association)),
    field("FairShare", 'F', "FAIRSHARE", |r, c| r.weighted(c, r.factors.fair_share, |it| it.weight_fair_share)),
    field("NormFairShare", 'f', "FAIRSHARE", |r, c| r.plain(c, r.factors.fair_share, |it| it.weight_fair_share)),
    field("JobSize", 'J', "JOBSIZE", |r, c| r.weighted(c, r.factors.job_size, |it| it.weight_job_size)),
    field("NormJobSize", 'j', "JOBSIZE", |r, c| r.plain(c, r.factors.job_size, |it| it.weight_job_size)),
    field("PartitionFactor", 'P', "PARTITION", |r, c| r.weighted(c, r.factors.partition, |it| it.weight_partition)),
    field("NormPartition", 'p', "PARTITION", |r, c| r.plain(c, r.factors.partition, |it| it.weight_partition)),
    field("QOS", 'Q', "QOS", |r, c| r.weighted(c, r.factors.qos, |it| it.weight_qos)),
    field("NormQOS", 'q', "QOS", |r, c| r.plain(c, r.factors.qos, |it| it.weight_qos)),
    field("TRES", 'T', "TRES", weighted_tres),
    field("NormTRES", 't', "TRES", |r, c| c.list(r.tres().map(|(name, factor, _)| format!("{name}={factor:.2}")))),
];

impl Row<'_> {
    fn job(&self) -> Option<&Job> {
        self.job.map(|it| it.0)
    }

    fn weighted(&self, cell: Cell<'_>, factor: f64, weight: fn(&PrioritySettings) -> u32) {
        let weight = f64::from(weight(&self.state.config().scheduling.priority));
        cell.put(if self.job.is_some() { factor * weight } else { weight }.round_ties_even() as i64);
    }

    fn plain(&self, cell: Cell<'_>, factor: f64, weight: fn(&PrioritySettings) -> u32) {
        match self.job {
            Some(_) => cell.ranked((factor * 1e9) as i64, |cell| cell.show(format_args!("{factor:.7}"))),
            None => self.weighted(cell, factor, weight),
        }
    }

    fn tres(&self) -> impl Iterator<Item = (&Text, f64, i32)> {
        self.factors.tres.iter().copied().filter(|tres| tres.1 > 0.0)
    }
}

/// A priority as its share of the highest possible.
pub(crate) fn fraction(priority: u32) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{:.14}", f64::from(priority) / f64::from(u32::MAX)))
}

fn weighted_tres(row: &Row<'_>, cell: Cell<'_>) {
    if row.job.is_none() {
        let shown = row.state.config().shown.iter().find(|(key, _)| *key == "PriorityWeightTRES");
        return cell.put(shown.map(|(_, list)| list));
    }
    cell.list(row.tres().map(|(name, factor, weight)| format!("{name}={:.0}", factor * f64::from(weight))));
}

pub fn list(scene: &Scene<'_>, filter: &JobFilter, listing: &Listing, sink: Sink<'_>) -> Result<(), Refusal> {
    let (state, mut rows) = (scene.state, Vec::new());
    let competes =
        |job: &Job| job.is_pending() && job.hold.is_none() && job.eligible_at.or(job.accruing_since()).is_some();
    let is_listed = |job: &Job| competes(job) && scene.may_see(job);
    for job in state.select(filter).map(|picked| &**picked.job).filter(|job| is_listed(job)) {
        let (demand, since) = (&job.spec.demand, job.accruing_since());
        let names = demand.partitions.iter().filter(|name| super::takes(&filter.partitions, name));
        for partition in names.filter_map(|name| state.partition(name)) {
            let merit = state.merit(demand, &job.needs, partition);
            let factors = demand.priority.is_none().then(|| state.factors(demand, &job.needs, partition));
            rows.push(Row {
                state,
                job: Some((job, &partition.name)),
                priority: Some(merit.priority(since, scene.now)),
                age: merit.age_factor(since, scene.now),
                factors: factors.unwrap_or_default(),
            });
        }
    }
    if rows.is_empty() && !filter.jobs.is_empty() && !state.jobs().values().any(|job| is_listed(job)) {
        return Err(Code::UnknownJob.because("no job waits"));
    }
    answer::send(&rows, &FIELDS, listing, sink)
}

pub fn list_weights(scene: &Scene<'_>, listing: &Listing, sink: Sink<'_>) -> Result<(), Refusal> {
    let row = Row { state: scene.state, job: None, priority: None, age: 0.0, factors: Factors::default() };
    answer::send(&[row], &FIELDS, listing, sink)
}
