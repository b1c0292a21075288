//! Whether a job may use a partition: who may submit to it, and its limits on time and size.

use drover_model::config::Enforce;
use drover_model::partition::{Partition, PartitionState};
use drover_model::reason::Reason;
use drover_model::resources::Resources;
use drover_model::shape::Needs;
use drover_model::spec::{Demand, JobSpec, Owner};
use drover_model::{Code, Refusal, Shared, Text, TimeLimit, Uid, codec, hostlist, limits};
use itertools::Itertools;

use crate::State;

/// What a spec comes to on this cluster.
pub(crate) struct Admitted {
    pub needs: Needs,
    pub time_limit: TimeLimit,
    /// Why it will wait until something changes.
    pub warnings: Vec<Text>,
}

/// The longest that a job would run in the partition. With `--time-min`, the partition's limit may cut it.
pub fn time_limit_in(demand: &Demand, partition: &Partition) -> TimeLimit {
    let asked = demand.time_limit.or(partition.default_time).unwrap_or(partition.max_time);
    demand.time_min.map_or(asked, |least| asked.min(partition.max_time).max(least))
}

/// What keeps a job from starting in the partition however idle its nodes are, with the numbers.
pub fn obstacle(demand: &Demand, needs: &Needs, partition: &Partition) -> Option<(Reason, String)> {
    let name = &partition.name;
    let time = time_limit_in(demand, partition);
    let most_nodes = demand.shape.nodes.as_ref().and_then(|counts| counts.last());
    Some(match partition.state {
        _ if time > partition.max_time => {
            let most = partition.max_time;
            (Reason::PartitionTimeLimit, format!("it asks for {time}, and partition {name} allows at most {most}"))
        }
        _ if let Some(most) = partition.max_nodes.filter(|&most| needs.nodes > most) => {
            let asked = needs.nodes;
            (Reason::PartitionNodeLimit, format!("it needs {asked} nodes, and partition {name} allows at most {most}"))
        }
        _ if let Some(asked) = most_nodes.filter(|&asked| asked < partition.min_nodes) => {
            let least = partition.min_nodes;
            (
                Reason::PartitionNodeLimit,
                format!("it asks for {asked} nodes, and partition {name} needs at least {least}"),
            )
        }
        PartitionState::Down => (Reason::PartitionDown, format!("partition {name} is down")),
        PartitionState::Inactive => (Reason::PartitionInactive, format!("partition {name} is inactive")),
        PartitionState::Up | PartitionState::Drain => return None,
    })
}

impl State {
    /// Fills in the partition and checks the spec against the cluster as it stands.
    pub(crate) fn admit(&self, spec: &mut Shared<JobSpec>, owner: &Owner, by: Uid) -> Result<Admitted, Refusal> {
        let label = self.label_for(&spec.demand, owner)?;
        if label != spec.demand.mcs_label {
            spec.edit().demand.edit().mcs_label = label;
        }
        let unspecialized = spec.demand.shape.specialized.is_some() && !self.config.scheduling.allow_specialized;
        if unspecialized {
            spec.edit().demand.edit().shape.specialized = None;
        }
        let licenses = spec.demand.shape.licenses.as_ref().map(|asked| self.layout().with_full_names(asked));
        if licenses != spec.demand.shape.licenses {
            spec.edit().demand.edit().shape.licenses = licenses;
        }
        let partitions = self.partitions_for(&spec.demand)?;
        let is_unwelcome = partitions.iter().any(|it| !it.lets_in(&owner.groups)) && !self.is_operator(owner.uid);
        let unwelcome = is_unwelcome.then(|| owner.groups.clone().into());
        if unwelcome != spec.demand.unwelcome_groups {
            spec.edit().demand.edit().unwelcome_groups = unwelcome;
        }
        let enforce = self.config.jobs.enforce_partition_limits;
        let (mut usable, mut refused, mut warnings) = (Vec::new(), None, Vec::new());
        for &partition in &partitions {
            match self.admit_to(partition, &spec.demand, owner, by) {
                Ok((needs, warning)) => {
                    warnings.extend(warning.map(|why| format!("the job cannot start as things stand: {why}").into()));
                    usable.push((partition, needs));
                }
                Err(refusal) if enforce == Enforce::All => return Err(refusal),
                Err(refusal) => refused = refused.or(Some(refusal)),
            }
        }
        let names = || usable.iter().map(|(partition, _)| &partition.name);
        if !names().eq(&spec.demand.partitions) {
            spec.edit().demand.edit().partitions = names().cloned().collect();
        }
        if warnings.len() < usable.len() {
            warnings.clear();
        }
        if unspecialized {
            warnings.push("Ignoring --core-spec and --thread-spec, since AllowSpecResourcesUsage is off".into());
        }
        let Some((first, needs)) = usable.into_iter().next() else {
            return Err(refused.unwrap_or(Code::NoDefaultPartition.into()));
        };
        Ok(Admitted {
            needs,
            time_limit: time_limit_in(&spec.demand, &self.partition_for(&spec.demand, first)),
            warnings,
        })
    }

    pub(crate) fn partitions_for(&self, demand: &Demand) -> Result<Vec<&Partition>, Refusal> {
        let known =
            || self.partitions.iter().filter(|partition| !partition.hidden).map(|partition| &partition.name).join(", ");
        let named = |name: &Text| {
            let unknown = || Code::UnknownPartition.because(format!("{name:.100} is not one of {}", known()));
            self.partition(name).ok_or_else(unknown)
        };
        let reserved = demand.reservations.iter().find_map(|name| self.reservation(name).ok()?.partition.as_ref());
        let asked = if let Some(name) = reserved.filter(|_| demand.partitions.is_empty()) {
            vec![named(name)?]
        } else if demand.partitions.is_empty() {
            let none = || Code::NoDefaultPartition.because(format!("name one of {} with --partition", known()));
            vec![self.partitions.iter().find(|partition| partition.default).ok_or_else(none)?]
        } else {
            demand.partitions.iter().map(named).collect::<Result<_, _>>()?
        };
        let open = asked.into_iter().map(|partition| {
            let alternates =
                std::iter::successors(Some(partition), |closed| self.partition(closed.alternate.as_ref()?));
            &**alternates.take(self.partitions.len()).find(|partition| accepts_jobs(partition)).unwrap_or(partition)
        });
        Ok(open.sorted_by_key(|partition| std::cmp::Reverse(partition.priority_tier)).unique_by(|p| &p.name).collect())
    }

    fn admit_to(
        &self,
        partition: &Partition,
        demand: &Demand,
        owner: &Owner,
        by: Uid,
    ) -> Result<(Needs, Option<String>), Refusal> {
        let shut_out = self.check_access(partition, demand, owner, by)?;
        let partition = &*self.partition_for(demand, partition);
        let mut needs = self.layout().needs(&demand.shape, partition)?;
        let asked = Resources::requested(&needs, &demand.shape);
        let billing = |weights| self.config.scheduling.priority.billing.of(Some(weights), |name| asked.count(name));
        needs.weighted = partition.billing_weights.as_ref().map(billing);
        // Another QOS of its list may let it start.
        let restraint = self.check_limits(demand, &needs, partition)?.filter(|_| demand.qos_choices.is_none());
        self.check_reservations(partition, demand, owner)?;
        let enforced = self.config.jobs.enforce_partition_limits != Enforce::No;
        match obstacle(demand, &needs, partition) {
            Some((Reason::PartitionTimeLimit, why)) if enforced => Err(Code::BadTimeLimit.because(why)),
            Some((Reason::PartitionNodeLimit, why)) if enforced => Err(Code::BadNodeCount.because(why)),
            obstacle => Ok((needs, shut_out.or(obstacle.map(|(_, why)| why)).or(restraint))),
        }
    }

    /// Says why the job will wait, if the partition's lists of groups, accounts or QOS shut it out and are not enforced now.
    fn check_access(
        &self,
        partition: &Partition,
        demand: &Demand,
        owner: &Owner,
        by: Uid,
    ) -> Result<Option<String>, Refusal> {
        let name = &partition.name;
        let refuse = |code: Code, what: &str| Err(code.because(format!("partition {name} {what}")));
        if !accepts_jobs(partition) {
            return refuse(Code::PartitionClosed, "takes no new jobs");
        }
        if partition.root_only && !self.is_operator(by) {
            return refuse(Code::Denied, "takes jobs only from root");
        }
        if owner.uid == Uid::ROOT && partition.disable_root_jobs.unwrap_or(self.config.jobs.disable_root_jobs) {
            return refuse(Code::Denied, "runs no jobs as root");
        }
        if let Some(hosts) = &partition.submit_hosts
            && !hostlist::expand(hosts).is_ok_and(|hosts| hosts.iter().any(|host| owner.submit_host == **host))
        {
            return refuse(Code::Denied, &format!("takes jobs only from {hosts}, not from {}", owner.submit_host));
        }
        let may_wait = self.config.jobs.enforce_partition_limits == Enforce::No;
        let shut_out = match self.barred(demand, partition) {
            Some((Reason::PartitionConfig | Reason::QOSNotAllowed, refusal)) if may_wait => Some(refusal.detail),
            Some((_, refusal)) => return Err(refusal),
            None => None,
        };
        if partition.needs_reservation && demand.reservations.is_empty() {
            return refuse(Code::Denied, "takes only jobs that name a reservation");
        }
        Ok(shut_out)
    }

    /// The checks that need no partition. `before` is the spec that this one replaces.
    pub(crate) fn check_spec(&self, spec: &JobSpec, before: &JobSpec, by: Uid) -> Result<(), Refusal> {
        let (demand, labels) = (&spec.demand, &spec.labels);
        if spec.policy.reboot && !before.policy.reboot {
            self.check_reboot(by)?;
        }
        let texts = [
            ("name", Some(&spec.name)),
            ("comment", labels.comment.as_ref()),
            ("account", demand.account.as_ref()),
            ("QOS", demand.qos.as_ref()),
            ("wckey", labels.wckey.as_ref()),
            ("mail user", spec.policy.mail_user.as_ref()),
        ];
        for (what, text) in texts {
            check_size(format_args!("job's {what}"), text.map_or(0, |text| text.len()), limits::LABEL_BYTES)?;
        }
        check_size("job's description", codec::length(spec), limits::SPEC_BYTES)?;
        if !self.is_operator(by) {
            if demand.nice < before.demand.nice.min(0) {
                return Err(Code::BadNice.because("only an operator may give a value below 0"));
            }
            if (demand.priority, demand.site_factor) != (before.demand.priority, before.demand.site_factor)
                || labels.admin_comment != before.labels.admin_comment
            {
                return Err(
                    Code::Denied.because("only an operator may set a job's priority, site factor or admin comment")
                );
            }
        }
        if spec.policy.mail_user.as_ref().is_some_and(|user| user.starts_with('-')) {
            return Err(Code::BadRequest.because("a mail address cannot start with a dash"));
        }
        match (demand.time_min, demand.time_limit) {
            (Some(least), Some(most)) if least > most => {
                Err(Code::BadTimeMin.because(format!("{least} is more than the time limit of {most}")))
            }
            _ => Ok(()),
        }
    }
}

fn accepts_jobs(partition: &Partition) -> bool {
    matches!(partition.state, PartitionState::Up | PartitionState::Down)
}

pub(crate) fn check_size(what: impl std::fmt::Display, bytes: usize, limit: usize) -> Result<(), Refusal> {
    if bytes > limit {
        return Err(Code::TooLarge.because(format!("the {what} has {bytes} bytes, and the limit is {limit}")));
    }
    Ok(())
}
