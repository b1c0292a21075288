//! Spells what is set on a record, in the form that [`super::settings`] reads.

use drover_model::Mebibytes;
use drover_model::accounts::{
    Account, Association, Cluster, Limit, Limits, Measure, Qos, QosId, QosList, QosPreemption, Record, Shares, TresId,
};
use drover_model::partition::PreemptMode;
use itertools::Itertools;

use super::Accounts;
use super::settings::PARENT_SHARES;
use super::words::Key;

/// Only the keys that have a value.
pub type Spelled = Vec<(Key, String)>;

fn given(pairs: impl IntoIterator<Item = (Key, String)>) -> Spelled {
    pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Accounts {
    /// Such as `cpu=4,mem=2G`, in the order of the names.
    pub fn spell_tres(&self, counts: impl IntoIterator<Item = (TresId, u64)>) -> String {
        let named = counts.into_iter().map(|(id, count)| (self.tres_name(id), id, count)).sorted();
        let spelled = |(name, id, count)| match id {
            TresId::MEMORY if count > 0 => format!("{name}={}", Mebibytes(count)),
            _ => format!("{name}={count}"),
        };
        named.map(spelled).join(",")
    }

    /// In the order of the names.
    pub fn spell_qos_ids(&self, ids: &[QosId], sign: &str) -> String {
        ids.iter().filter_map(|&id| self.qos(id)).map(|qos| format!("{sign}{}", qos.name)).sorted().join(",")
    }

    pub fn spell_qos_list(&self, list: &QosList) -> String {
        let parts = [(list.only.as_deref().unwrap_or_default(), ""), (&list.added, "+"), (&list.removed, "-")];
        parts.into_iter().filter(|part| !part.0.is_empty()).map(|(ids, sign)| self.spell_qos_ids(ids, sign)).join(",")
    }

    fn spell_limits<'a>(&'a self, limits: &'a Limits) -> impl Iterator<Item = (Key, String)> + 'a {
        limits.iter().dedup_by(|a, b| a.0 == b.0).map(|(limit, _, value): (Limit, _, _)| {
            let is_tres = limit.measure() == Measure::Tres;
            (Key::Limit(limit, None), if is_tres { self.spell_tres(limits.per_tres(limit)) } else { value.to_string() })
        })
    }

    pub(super) fn spell_association(&self, own: &Association) -> Spelled {
        let shares = if let Shares::Count(count) = own.shares { count } else { PARENT_SHARES };
        let first = [
            (Key::Comment, or_empty(own.comment.as_ref())),
            (Key::DefaultQos, self.spell_qos_ids(own.default_qos.as_slice(), "")),
            (Key::Shares, shares.to_string()),
        ];
        let last = [(Key::Priority, or_empty(own.priority)), (Key::Qos, self.spell_qos_list(&own.qos))];
        given(first.into_iter().chain(self.spell_limits(&own.limits)).chain(last))
    }

    pub(super) fn spell_qos(&self, qos: &Qos) -> Spelled {
        let preemption = &qos.preemption;
        let first = [
            (Key::Description, qos.description.to_string()),
            (Key::Flags, qos.flags.iter().map(|flag| flag.name()).join(",")),
            (Key::GraceTime, or_empty(Some(preemption.grace_time.0).filter(|&seconds| seconds > 0))),
        ];
        let last = [
            (Key::Preempt, self.spell_qos_ids(&preemption.victims, "")),
            (Key::PreemptMode, spell_preempt_mode(preemption)),
            (Key::PreemptExemptTime, or_empty(preemption.exempt_time)),
            (Key::Priority, or_empty(Some(qos.priority).filter(|&priority| priority > 0))),
            (Key::UsageFactor, or_empty(qos.usage_factor)),
            (Key::UsageThreshold, or_empty(qos.usage_threshold)),
            (Key::LimitFactor, or_empty(qos.limit_factor)),
        ];
        given(first.into_iter().chain(self.spell_limits(&qos.limits)).chain(last))
    }

    /// All that can change in a record.
    pub(super) fn spell(&self, record: &Record) -> Spelled {
        match record {
            Record::Cluster(cluster) => spell_cluster(cluster),
            Record::Account(account) => spell_account(account),
            Record::User(user) => given([
                (Key::AdminLevel, user.level.name().to_owned()),
                (Key::Coordinator, user.coordinates.iter().join(",")),
            ]),
            Record::Association(own) => {
                let parent = own.parent.and_then(|id| self.association(id)).filter(|_| own.user.is_none());
                let place = [
                    (Key::Account, own.account.to_string()),
                    (Key::User, or_empty(own.user.as_ref())),
                    (Key::Partition, or_empty(own.partition.as_ref())),
                    (Key::Parent, or_empty(parent.map(|parent| &parent.account))),
                    (Key::DefaultAccount, or_empty(own.default.then_some(&own.account))),
                ];
                given(place.into_iter().chain(self.spell_association(own)))
            }
            Record::Qos(qos) => self.spell_qos(qos),
            Record::Resource(resource) => {
                let part = |(&id, allowed)| Some(format!("{}:{allowed}", self.cluster(id)?.name));
                given([
                    (Key::Description, resource.description.to_string()),
                    (Key::ServerType, resource.server_type.to_string()),
                    (Key::Count, resource.count.to_string()),
                    (Key::LastConsumed, or_empty(Some(resource.last_consumed).filter(|&count| count > 0))),
                    (Key::Flags, resource.flags().join(",")),
                    (Key::Allowed, resource.allowed.iter().filter_map(part).join(",")),
                ])
            }
            Record::Wckey(wckey) => given([
                (Key::Wckey, wckey.name.to_string()),
                (Key::User, wckey.user.to_string()),
                (Key::DefaultWckey, or_empty(wckey.default.then_some(&wckey.name))),
            ]),
        }
    }
}

pub fn spell_account(account: &Account) -> Spelled {
    given([
        (Key::Description, account.description.to_string()),
        (Key::Organization, account.organization.to_string()),
        (Key::Flags, or_empty(account.users_coordinate.then_some("UsersAreCoords"))),
    ])
}

pub fn spell_cluster(cluster: &Cluster) -> Spelled {
    given([
        (Key::Classification, cluster.classification.to_string()),
        (Key::Features, cluster.features.iter().join(",")),
    ])
}

/// Empty where it is all the cluster's.
pub fn spell_preempt_mode(own: &QosPreemption) -> String {
    let mode = own.mode.map(|mode| match mode {
        PreemptMode::Off => "off",
        PreemptMode::Cancel => "cancel",
        PreemptMode::Requeue => "requeue",
        PreemptMode::Suspend => "suspend",
    });
    let words =
        [own.gang.then_some("gang"), own.within.then_some("within"), own.by_priority.then_some("priority"), mode];
    words.into_iter().flatten().join(",")
}
