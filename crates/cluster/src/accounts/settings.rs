//! Puts a term's value into a record.

use drover_model::accounts::{
    Account, AdminLevel, Association, Cluster, Factor, Limit, Limits, Measure, Qos, QosFlag, QosId, QosList,
    QosPreemption, Resource, Shares, TresId,
};
use drover_model::partition::PreemptMode;
use drover_model::{Code, Mebibytes, Refusal, Seconds, TimeLimit};
use itertools::Itertools;

use super::Accounts;
use super::words::{Key, Term, new_name, shortens, split_sign};

/// How a dump spells `Fairshare=parent`.
pub const PARENT_SHARES: u32 = 0x7fff_ffff;
/// What `+=` can reach.
const HIGHEST: u64 = u64::MAX - 15;

impl Key {
    pub fn is_of_association(self) -> bool {
        matches!(self, Key::Shares | Key::Priority | Key::Qos | Key::DefaultQos | Key::Comment | Key::Limit(..))
    }
}

impl Accounts {
    pub(super) fn set_association(&self, own: &mut Association, term: &Term<'_>) -> Result<(), Refusal> {
        match term.key {
            Key::Qos => self.set_qos_list(&mut own.qos, term)?,
            Key::Limit(limit, tres) if limit.fits_association() => {
                self.set_limit(&mut own.limits, limit, tres, term)?
            }
            Key::Shares if term.value.eq_ignore_ascii_case("parent") => own.shares = Shares::Parent,
            Key::Shares => {
                own.shares = match optional(term, number)? {
                    Some(PARENT_SHARES) => Shares::Parent,
                    count => count.map_or(Shares::default(), Shares::Count),
                }
            }
            Key::Priority => own.priority = optional(term, number)?,
            Key::DefaultQos => own.default_qos = optional(term, |term| self.qos_id(term.value))?,
            Key::Comment => own.comment = optional(term, Term::text)?,
            _ => return Err(term.out_of_place()),
        }
        Ok(())
    }

    pub(super) fn set_qos(&self, qos: &mut Qos, term: &Term<'_>) -> Result<(), Refusal> {
        let factor =
            |term: &Term<'_>| Factor::parse(term.value).ok_or_else(|| term.invalid("write a number from 0 up"));
        let span = |term: &Term<'_>| Seconds::parse(term.value).map_err(|bad| term.invalid(bad.remedy));
        match term.key {
            Key::Limit(limit, tres) if limit.fits_qos() => self.set_limit(&mut qos.limits, limit, tres, term)?,
            // The description that `normal` starts with is not in lower case, and comes back in every dump.
            Key::Description if qos.description.eq_ignore_ascii_case(term.value) => {}
            Key::Description => qos.description = term.text()?,
            Key::Priority => qos.priority = optional(term, number)?.unwrap_or(0),
            Key::Flags => set_list(&mut qos.flags, term, |word| flag(word, term))?,
            Key::Preempt => set_list(&mut qos.preemption.victims, term, |name| self.qos_id(name))?,
            Key::PreemptMode => set_preempt_mode(&mut qos.preemption, term)?,
            Key::GraceTime if term.value.contains(':') => {
                qos.preemption.grace_time = optional(term, span)?.unwrap_or_default()
            }
            Key::GraceTime => qos.preemption.grace_time = Seconds(optional(term, number)?.unwrap_or(0).into()),
            Key::PreemptExemptTime => qos.preemption.exempt_time = optional(term, span)?,
            Key::UsageFactor => qos.usage_factor = optional(term, factor)?.filter(|&it| it != Factor::ONE),
            Key::UsageThreshold => qos.usage_threshold = optional(term, factor)?,
            Key::LimitFactor => qos.limit_factor = optional(term, factor)?,
            _ => return Err(term.out_of_place()),
        }
        Ok(())
    }

    pub(super) fn qos_id(&self, name: &str) -> Result<QosId, Refusal> {
        let found = self.qos_named(&name.to_lowercase()).or_else(|| self.qos(QosId(name.parse().ok()?)));
        let unknown = || Code::BadQos.because(format!("there is no QOS {name:.100}; sacctmgr show qos lists them"));
        found.map(|qos| qos.id).ok_or_else(unknown)
    }

    /// A list of its own is changed in place. Without one, additions and removals apply to the parent's.
    fn set_qos_list(&self, list: &mut QosList, term: &Term<'_>) -> Result<(), Refusal> {
        if term.clears() && term.sign.is_none() {
            *list = QosList::default();
            return Ok(());
        }
        if signed(term).any(|(sign, _)| sign.is_none()) {
            *list = QosList { only: Some(Vec::new()), ..QosList::default() };
        }
        for (sign, name) in signed(term) {
            let (id, wanted) = (self.qos_id(name)?, sign != Some('-'));
            match &mut list.only {
                Some(only) => include(only, id, wanted),
                None => {
                    include(&mut list.added, id, wanted);
                    include(&mut list.removed, id, !wanted);
                }
            }
        }
        Ok(())
    }

    fn set_limit(&self, all: &mut Limits, limit: Limit, tres: Option<TresId>, term: &Term<'_>) -> Result<(), Refusal> {
        let minutes = |term: &Term<'_>| match TimeLimit::parse(term.value).map_err(|bad| term.invalid(bad.remedy))? {
            TimeLimit::Minutes(minutes) => Ok(Some(minutes.into())),
            TimeLimit::Unlimited => Ok(None),
        };
        match (limit.measure(), tres) {
            (Measure::Count, _) => all.set(limit, None, optional(term, number)?.map(u64::from)),
            (Measure::Minutes, _) => all.set(limit, None, optional(term, minutes)?.flatten()),
            (Measure::Tres, Some(tres)) => set_amount(all, limit, tres, term)?,
            (Measure::Tres, None) if term.clears() => {
                self.tres().iter().for_each(|it| all.set(limit, Some(it.id), None))
            }
            (Measure::Tres, None) => {
                for item in term.items() {
                    let (name, value) = item.split_once('=').ok_or_else(|| term.invalid("write TRES=COUNT,..."))?;
                    let (name, sign) = split_sign(name.trim());
                    let untracked =
                        || term.invalid(format!("no TRES {name:.100} is known; add it to AccountingStorageTRES"));
                    let tres = self.tres_named(name).ok_or_else(untracked)?;
                    set_amount(all, limit, tres, &Term { value: value.trim(), sign: sign.or(term.sign), ..*term })?;
                }
            }
        }
        Ok(())
    }
}

pub fn set_account(account: &mut Account, term: &Term<'_>) -> Result<(), Refusal> {
    match term.key {
        Key::Description => account.description = term.text()?,
        Key::Organization => account.organization = term.text()?,
        Key::Flags if shortens(term.value, "UsersAreCoords") => account.users_coordinate = term.sign != Some('-'),
        Key::Flags if term.clears() || shortens(term.value, "NoUsersAreCoords") || shortens(term.value, "None") => {
            account.users_coordinate = false
        }
        Key::Flags => return Err(term.invalid("write UsersAreCoords or NoUsersAreCoords")),
        _ => return Err(term.out_of_place()),
    }
    Ok(())
}

pub fn set_cluster(cluster: &mut Cluster, term: &Term<'_>) -> Result<(), Refusal> {
    match term.key {
        Key::Classification => cluster.classification = term.text()?,
        Key::Features => set_list(&mut cluster.features, term, new_name)?,
        _ => return Err(term.out_of_place()),
    }
    Ok(())
}

pub fn set_resource(resource: &mut Resource, term: &Term<'_>) -> Result<(), Refusal> {
    match term.key {
        Key::Count => resource.count = optional(term, number)?.unwrap_or(0),
        Key::LastConsumed => resource.last_consumed = optional(term, number)?.unwrap_or(0),
        Key::Description => resource.description = term.text()?,
        Key::ServerType => resource.server_type = term.text()?,
        Key::Type if shortens(term.value, "License") => {}
        Key::Type => return Err(term.invalid("write License")),
        Key::Flags => {
            let known = ["Absolute", "SharedPool"];
            let read = |word: &str| {
                known
                    .into_iter()
                    .find(|name| shortens(word, name))
                    .ok_or_else(|| term.invalid("write Absolute or SharedPool"))
            };
            let mut flags = resource.flags().collect();
            set_list(&mut flags, term, read)?;
            [resource.absolute, resource.shared] = known.map(|name| flags.contains(&name));
        }
        _ => return Err(term.out_of_place()),
    }
    Ok(())
}

pub fn admin_level(term: &Term<'_>) -> Result<AdminLevel, Refusal> {
    let levels = [AdminLevel::None, AdminLevel::Operator, AdminLevel::Administrator];
    let named = levels.into_iter().find(|level| shortens(term.value, level.name()));
    let named = named.or(shortens(term.value, "SuperUser").then_some(AdminLevel::Administrator));
    named.ok_or_else(|| term.invalid("write None, Operator or Admin"))
}

/// `None` for `-1` and the empty value.
fn optional<'a, T>(term: &Term<'a>, read: impl Fn(&Term<'a>) -> Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    match term.sign {
        Some(sign) => Err(term.invalid(format!("{sign}= is for lists and TRES; write ="))),
        None if term.clears() => Ok(None),
        None => read(term).map(Some),
    }
}

pub fn number(term: &Term<'_>) -> Result<u32, Refusal> {
    term.value.parse().map_err(|_| term.invalid(format!("write a whole number up to {}, or -1 for none", u32::MAX)))
}

fn set_amount(all: &mut Limits, limit: Limit, tres: TresId, term: &Term<'_>) -> Result<(), Refusal> {
    let amount = || {
        let scaled = || match tres {
            TresId::MEMORY => Mebibytes::parse(term.value).ok().map(|size| size.0),
            _ => drover_config::count(term.value).ok(),
        };
        let amount = term.value.parse().ok().or_else(scaled);
        amount.ok_or_else(|| term.invalid("write a whole number, with K, M, G, T or P if you like, or -1 for none"))
    };
    let present = all.get(limit, Some(tres)).unwrap_or(0);
    let new = match term.sign {
        None if term.clears() => None,
        None => Some(amount()?),
        Some('+') => Some(present.saturating_add(amount()?)),
        Some(_) => Some(present.saturating_sub(amount()?)),
    };
    all.set(limit, Some(tres), new.map(|new: u64| new.min(HIGHEST)));
    Ok(())
}

/// Each item with its own `+` or `-`, else the term's.
fn signed<'a>(term: &Term<'a>) -> impl Iterator<Item = (Option<char>, &'a str)> + use<'a> {
    let sign = term.sign;
    term.items().map(move |item| item.strip_prefix(['+', '-']).map_or((sign, item), |rest| (item.chars().next(), rest)))
}

fn set_list<T: Ord>(
    list: &mut Vec<T>,
    term: &Term<'_>,
    read: impl Fn(&str) -> Result<T, Refusal>,
) -> Result<(), Refusal> {
    if term.sign.is_none() && (term.clears() || signed(term).any(|(sign, _)| sign.is_none())) {
        list.clear();
    }
    for (sign, item) in signed(term).filter(|_| !term.clears()) {
        include(list, read(item)?, sign != Some('-'));
    }
    Ok(())
}

/// Keeps the list sorted.
pub fn include<T: Ord>(list: &mut Vec<T>, item: T, wanted: bool) {
    match (list.binary_search(&item), wanted) {
        (Err(place), true) => list.insert(place, item),
        (Ok(place), false) => _ = list.remove(place),
        _ => {}
    }
}

fn flag(word: &str, term: &Term<'_>) -> Result<QosFlag, Refusal> {
    let all = QosFlag::ALL.iter().copied();
    let found = all.clone().find(|flag| shortens(word, flag.name()));
    found.ok_or_else(|| term.invalid(format!("write any of {}", all.map(QosFlag::name).join(", "))))
}

fn set_preempt_mode(own: &mut QosPreemption, term: &Term<'_>) -> Result<(), Refusal> {
    (own.mode, own.within, own.by_priority, own.gang) = (None, false, false, false);
    for word in term.items() {
        match (&*word.to_lowercase(), own.mode) {
            ("cluster" | "off" | "-1", _) => {}
            ("cancel", None) => own.mode = Some(PreemptMode::Cancel),
            ("requeue", None) => own.mode = Some(PreemptMode::Requeue),
            ("suspend", None) => own.mode = Some(PreemptMode::Suspend),
            ("within", _) => own.within = true,
            ("priority", _) => own.by_priority = true,
            ("gang", _) => own.gang = true,
            _ => return Err(term.invalid("write one of cluster, cancel, requeue and suspend, and within or priority")),
        }
    }
    Ok(())
}
