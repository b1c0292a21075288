//! Gives a job its account, association, QOS and wckey, and says whether it may have them.

use std::borrow::Cow;
use std::cmp::Reverse;

use drover_model::accounts::{Association, ClusterId, Qos};
use drover_model::partition::Partition;
use drover_model::reason::Reason;
use drover_model::spec::{Demand, JobSpec, Owner};
use drover_model::{Code, Refusal, Shared, Text, Uid};
use itertools::Itertools;

use crate::State;

/// Marks a wckey that the job did not name itself.
const DEFAULT_MARK: char = '*';
/// Of a longer list of QOS, the lowest are left out. The scheduler holds a job once for each.
const MOST_QOS: usize = 16;

/// The name as the records have it.
pub(crate) fn lower(name: &Text) -> Cow<'_, Text> {
    if name.contains(char::is_uppercase) { Cow::Owned(name.to_lowercase().into()) } else { Cow::Borrowed(name) }
}

impl State {
    /// Fills in what the spec leaves open, and returns a warning if it is not charged as it asked. If
    /// `grantor` is an operator, the job may have a QOS that its association lacks.
    pub(crate) fn charge(
        &self,
        spec: &mut Shared<JobSpec>,
        owner: &Owner,
        grantor: Option<Uid>,
    ) -> Result<Option<Text>, Refusal> {
        let grantor = grantor.filter(|&by| self.is_operator(by));
        let (user, demand) = (lower(&owner.user), &spec.demand);
        let own = self.association_to_charge(&user, demand)?;
        let account = own.map(|own| &own.account).or(demand.account.as_ref()).cloned();
        let asked = demand.account.as_ref().zip(own).filter(|(asked, own)| *lower(asked) != own.account);
        let warning = asked.map(|(asked, own)| {
            format!("{user} has no association with account {asked:.100}, so the job is charged to {}", own.account)
                .into()
        });
        let asked = self.qos_to_charge(own, demand, grantor.is_some())?;
        let choices = self.ranked_qos(&asked);
        let qos = choices.first().cloned().unwrap_or(asked);
        let is_lacked =
            own.zip(self.accounts.qos_named(&qos)).is_some_and(|(own, qos)| !self.accounts.allows_qos(own.id, qos.id));
        let granted_by = grantor.filter(|_| is_lacked);
        let charge = (account, own.map(|own| own.id), Some(qos), granted_by);
        if charge != (demand.account.clone(), demand.association, demand.qos.clone(), demand.qos_granted_by) {
            let demand = spec.edit().demand.edit();
            (demand.account, demand.association, demand.qos, demand.qos_granted_by) = charge;
        }
        if choices.len() > 1 {
            spec.edit().demand.edit().qos_choices = Some(choices.into());
        }
        if self.config.accounting.track_wckeys {
            spec.edit().labels.edit().wckey = Some(self.wckey_to_charge(&user, spec.labels.wckey.as_ref())?);
        }
        Ok(warning)
    }

    fn association_to_charge(&self, user: &Text, demand: &Demand) -> Result<Option<&Association>, Refusal> {
        let (accounts, enforced) = (&self.accounts, self.config.accounting.enforced.associations);
        let invalid = |why: String| if enforced { Err(Code::BadAccount.because(why)) } else { Ok(None) };
        let Some(default) = accounts.default_account(user) else {
            return invalid(format!("{user} is in no account; an operator adds one with sacctmgr add user"));
        };
        let partitions = self.partitions_for(demand)?;
        let under = |account: &Text| partitions.iter().find_map(|it| accounts.association_for(user, account, &it.name));
        let asked = demand.account.as_ref().map_or(Cow::Borrowed(default), lower);
        if let Some(own) = under(&asked).or_else(|| under(default).filter(|_| !enforced)) {
            return Ok(Some(own));
        }
        let own = accounts.associations_of(user).filter(|own| own.cluster == ClusterId::LOCAL);
        let mut own =
            own.map(|own| own.partition.iter().fold(own.account.to_string(), |it, name| format!("{it} in {name}")));
        let partitions = partitions.iter().map(|it| &it.name).join(",");
        invalid(format!("{user} cannot use account {asked:.100} in partition {partitions}, only {}", own.join(", ")))
    }

    /// One name, or a list of them.
    fn qos_to_charge(&self, own: Option<&Association>, demand: &Demand, any: bool) -> Result<Text, Refusal> {
        let accounts = &self.accounts;
        let only = |own: &Association| accounts.allowed_qos(own.id).exactly_one().ok();
        let default = || own.and_then(|own| accounts.default_qos_of(own.id).or_else(|| only(own)));
        let default = || {
            default()
                .or_else(|| accounts.qos_named(Qos::NORMAL))
                .map_or_else(|| Qos::NORMAL.into(), |it| it.name.clone())
        };
        let asked = demand.qos.as_ref().map_or_else(default, |asked| lower(asked).into_owned());
        let is_allowed = |qos: &&Shared<Qos>| own.is_none_or(|own| accounts.allows_qos(own.id, qos.id)) || any;
        if self.config.accounting.enforced.qos
            && let Some(name) = asked.split(',').find(|name| accounts.qos_named(name).filter(is_allowed).is_none())
        {
            let allowed = own.iter().flat_map(|own| accounts.allowed_qos(own.id)).map(|qos| &qos.name).join(", ");
            let account = own.map_or("", |own| &own.account);
            return Err(
                Code::BadQos.because(format!("{name:.100} is not among the user's in account {account}: {allowed}"))
            );
        }
        Ok(asked)
    }

    /// The known ones of a list, the highest priority first. Empty for a single name.
    fn ranked_qos(&self, list: &str) -> Vec<Text> {
        if !list.contains(',') {
            return Vec::new();
        }
        let known = list.split(',').filter_map(|name| self.accounts.qos_named(name)).unique_by(|qos| qos.id);
        known.sorted_by_key(|qos| Reverse(qos.priority)).take(MOST_QOS).map(|qos| qos.name.clone()).collect()
    }

    fn wckey_to_charge(&self, user: &Text, asked: Option<&Text>) -> Result<Text, Refusal> {
        let own = || self.accounts.wckeys_of(user).filter(|wckey| wckey.cluster == ClusterId::LOCAL);
        let asked = asked.filter(|asked| !asked.starts_with(DEFAULT_MARK)).map(lower);
        let found = own().find(|wckey| asked.as_ref().map_or(wckey.default, |asked| wckey.name == **asked));
        if found.is_none() && self.config.accounting.enforced.wckeys {
            let own = own().map(|wckey| &wckey.name).join(", ");
            return Err(Code::BadWckey.because(format!("name one of {user}'s with --wckey, which are: {own}")));
        }
        let default = || format!("{DEFAULT_MARK}{}", found.map_or("", |wckey| &wckey.name)).into();
        Ok(asked.map_or_else(default, Cow::into_owned))
    }

    /// Why a job may not use the partition under its groups, account and QOS, which may have come about while it waited.
    pub fn barred(&self, demand: &Demand, partition: &Partition) -> Option<(Reason, Refusal)> {
        let (accounts, name) = (&self.accounts, &partition.name);
        let (account, qos) = (demand.account.as_ref(), demand.qos.as_ref());
        let is_named = |list: &[Text], value: &Text| list.iter().any(|it| it.eq_ignore_ascii_case(value));
        let has_account = |list: &[Text]| accounts.with_those_above(account).iter().any(|it| is_named(list, it));
        let has_qos = |list: &[Text]| qos.is_some_and(|qos| is_named(list, qos));
        let bars = |allowed: &Option<Vec<Text>>, denied: &[Text], has: &dyn Fn(&[Text]) -> bool| match allowed {
            Some(allowed) => (!has(allowed)).then(|| format!("is only for {}", allowed.iter().join(", "))),
            None => (!denied.is_empty() && has(denied)).then(|| format!("is not for {}", denied.iter().join(", "))),
        };
        let shown = |value: Option<&'_ Text>| value.map_or("(none)".into(), Text::clone);
        let enforced = self.config.accounting.enforced;
        if enforced.associations {
            let Some(own) = accounts.association_in(demand, name) else {
                let why = format!("its user has no association with account {} in partition {name}", shown(account));
                return Some((Reason::InvalidAccount, Code::BadAccount.because(why)));
            };
            let is_allowed = |qos: &Shared<Qos>| demand.qos_granted_by.is_some() || accounts.allows_qos(own.id, qos.id);
            if enforced.qos && !accounts.qos_of(demand).is_some_and(is_allowed) {
                let why = format!("its QOS {} is not among its user's in account {}", shown(qos), own.account);
                return Some((Reason::InvalidQOS, Code::BadQos.because(why)));
            }
        }
        if demand.unwelcome_groups.as_ref().is_some_and(|groups| !partition.lets_in(groups)) {
            let why =
                format!("partition {name} is for the groups {}", partition.allow_groups.iter().flatten().join(", "));
            return Some((Reason::PartitionConfig, Code::GroupNotAllowed.because(why)));
        }
        if let Some(why) = bars(&partition.allow_accounts, &partition.deny_accounts, &has_account) {
            let why = format!("its account is {}, and partition {name} {why}", shown(account));
            return Some((Reason::PartitionConfig, Code::BadAccount.because(why)));
        }
        let why = bars(&partition.allow_qos, &partition.deny_qos, &has_qos)?;
        Some((
            Reason::QOSNotAllowed,
            Code::BadQos.because(format!("its QOS is {}, and partition {name} {why}", shown(qos))),
        ))
    }
}
