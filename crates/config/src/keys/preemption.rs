//! The values and options of the cluster's keys for preemption.

use drover_model::config::Config;
use drover_model::partition::PreemptMode;
use drover_model::preemption::PreemptRule;
use drover_model::{LazyTable, lazy_table};

use crate::key::{Key, holds, no_effect, put, works};
use crate::value::number;
use crate::value::seconds;

pub static TYPES: LazyTable<Key<Config>> = lazy_table![
    holds("none"),
    works("partition_prio", |c, _| put(&mut c.scheduling.preemption.rule, Some(PreemptRule::Partition))),
    works("qos", |c, _| put(&mut c.scheduling.preemption.rule, Some(PreemptRule::Qos))),
];

pub static MODES: LazyTable<Key<Config>> = lazy_table![
    holds("OFF"),
    works("CANCEL", |c, _| put(&mut c.scheduling.preempt_mode, PreemptMode::Cancel)),
    works("REQUEUE", |c, _| put(&mut c.scheduling.preempt_mode, PreemptMode::Requeue)),
    works("SUSPEND", |c, _| put(&mut c.scheduling.preempt_mode, PreemptMode::Suspend)),
    works("GANG", |c, _| put(&mut c.scheduling.preemption.gang, true)),
    works("PRIORITY", |c, _| put(&mut c.scheduling.preemption.by_priority, true)),
    works("WITHIN", |c, _| put(&mut c.scheduling.preemption.within, true)),
];

pub static PARAMETERS: LazyTable<Key<Config>> = lazy_table![
    works("min_exempt_priority", |c, v| put(&mut c.scheduling.preemption.exempt_priority, Some(number(v)?))),
    works("reclaim_licenses", |c, _| put(&mut c.scheduling.preemption.reclaim_licenses, true)),
    works("send_user_signal", |c, _| put(&mut c.scheduling.preemption.send_user_signal, true)),
    works("youngest_first", |c, _| put(&mut c.scheduling.preemption.youngest_first, true)),
    no_effect("reorder_count strict_order", "no job is preempted that the new one can do without"),
    works("suspend_grace_time", |c, v| put(&mut c.agents.suspend_grace, Some(seconds(v)?))),
];

/// `PreemptMode` as Slurm spells it.
pub fn modes(config: &Config) -> Option<String> {
    let (mode, settings) = (config.scheduling.preempt_mode, &config.scheduling.preemption);
    let own = format!("{mode:?}").to_uppercase();
    let words = [
        (settings.gang, "GANG"),
        (settings.by_priority, "PRIORITY"),
        (settings.within, "WITHIN"),
        (mode != PreemptMode::Off || !settings.gang, &own),
    ];
    Some(itertools::join(words.iter().filter(|word| word.0).map(|word| word.1), ","))
}
