//! The fields of clusters, accounts, users, associations, QOS, wckeys, remote licenses and TRES.

use std::collections::BTreeMap;

use drover_cluster::{Accounts, spell_preempt_mode};
use drover_model::accounts::{Association, ClusterId, Entity, Factor, Limit, Measure, Shares, TresId};
use drover_model::{LazyTable, Seconds, Text, lazy_table};
use itertools::Itertools;

use super::{Key, Row};
use crate::cell::Cell;
use crate::field::Field;

/// The version of Slurm's protocol that goes with the dialect. Tools tell releases apart by it.
const RPC_VERSION: u32 = 11520;

type Value = fn(&Row<'_>, Cell<'_>);

/// Its key is its heading, and one of its names.
const fn field(heading: &'static str, other_names: &'static str, width: i8, value: Value) -> Field<Value> {
    Field::new(heading, value).sacct_as(other_names, width)
}

/// [`Key::named`] knows a limit's other names.
macro_rules! limit {
    ($heading:literal, $width:literal, $limit:ident $(, $tres:ident)?) => {
        field($heading, "", $width, |r, c| r.limit(Limit::$limit, None$(.or(Some(TresId::$tres)))?, c))
    };
}

#[rustfmt::skip]
pub static FIELDS: LazyTable<Field<Value>> = lazy_table![
    field("Account", "Acct Accounts", 10, account),
    field("User", "Users", 10, |r, c| c.put(r.user_name())),
    field("Cluster", "Clusters", 10, |r, c| c.put(r.cluster.map(|it| &it.name).or_else(|| Some(&r.accounts().cluster(r.cluster_id()?)?.name)))),
    field("Name", "", 10, name),
    field("Partition", "Partitions", 10, |r, c| c.put(r.association.and_then(|it| it.partition.as_ref()))),
    field("ID", "", 6, |r, c| c.put(r.cluster.map(|_| 0).or(r.association.map(|it| it.id.0)).or(r.qos.map(|it| it.id.0)).or(r.wckey.map(|it| it.id.0)).or(r.tres.map(|it| it.id.0)).or(r.resource.map(|it| it.id.0)))),
    field("Descr", "Description", 20, |r, c| c.put(r.account.map(|it| &it.description).or(r.qos.map(|it| &it.description)).or(r.resource.map(|it| &it.description)))),
    field("Org", "Organization", 20, |r, c| c.put(r.account.map(|it| &it.organization))),
    field("Admin", "AdminLevel", 9, |r, c| c.put(r.user.map(|it| it.level.name()))),
    field("Def Acct", "DefaultAccount", 10, |r, c| c.put(r.user.filter(|it| r.accounts().user(&it.name).is_some_and(|live| **live == **it)).and_then(|it| r.accounts().default_account(&it.name)))),
    field("Def QOS", "DefaultQOS", 9, |r, c| c.put(r.inherited(|it| it.default_qos).and_then(|id| Some(&r.accounts().qos(id)?.name)))),
    field("Def WCKey", "DefaultWCKey", 10, |r, c| c.put(r.user.and_then(|user| r.accounts().wckeys_of(&user.name).find(|it| it.default)).map(|it| &it.name))),
    field("Coord Accounts", "Coordinators", 20, |r, c| if let Some(all) = posts(r) { c.list(all.keys()) }),
    field("Comment", "", 20, |r, c| c.put(r.association.and_then(|it| it.comment.as_ref()))),
    field("Flags", "", 20, flags),
    field("Share", "Shares Fairshare", 9, |r, c| match r.association.map(|it| it.shares) { Some(Shares::Count(count)) => c.put(count), shares => c.put(shares.map(|_| "parent")) }),
    field("Priority", "", 10, |r, c| c.put(r.qos.map(|it| it.priority).or_else(|| r.inherited(|it| it.priority)))),
    field("QOS", "QosLevel", 20, qos),
    field("QOS_RAW", "QosRaw", 10, |r, c| c.list(r.association.iter().flat_map(|it| r.accounts().allowed_qos(it.id)).map(|it| it.id).sorted())),
    field("ParentName", "", 10, |r, c| c.put(r.parent().filter(|_| r.association.is_some_and(|it| it.user.is_none())).map(|it| &it.account))),
    field("ParentID", "", 8, |r, c| c.put(r.association.map(|_| r.parent().map_or(0, |it| it.id.0)))),
    field("AssocID", "", 7, |r, c| c.put(r.association.map(|it| it.id.0))),
    field("IsDefault", "", 9, |r, c| c.put(r.association.map(|it| it.default))),
    field("Lineage", "", -20, |r, c| c.put(r.association.map(|it| r.accounts().path_of(it)))),
    field("GraceTime", "", 10, |r, c| c.put(r.qos.map(|it| it.preemption.grace_time))),
    field("Preempt", "", 10, |r, c| c.put(r.qos.map(|it| r.accounts().spell_qos_ids(&it.preemption.victims, "")))),
    field("PreemptMode", "", 11, |r, c| c.put(r.qos.map(|it| Some(spell_preempt_mode(&it.preemption)).filter(|it| !it.is_empty()).unwrap_or("cluster".into())))),
    field("PreemptExemptTime", "", 19, |r, c| c.put(r.qos.and_then(|it| it.preemption.exempt_time))),
    field("UsageFactor", "", 11, |r, c| c.show_some(r.qos.map(|it| it.usage_factor.unwrap_or(Factor::ONE)))),
    field("UsageThres", "UsageThreshold", 10, |r, c| c.show_some(r.qos.and_then(|it| it.usage_threshold))),
    field("LimitFactor", "", 11, |r, c| c.show_some(r.qos.and_then(|it| it.limit_factor))),
    field("WCKey", "WCKeys", 10, |r, c| c.put(r.wckey.map(|it| &it.name))),
    field("Type", "", 8, |r, c| c.put(r.tres.map(|it| it.kind_and_name().0).or(r.resource.map(|_| "License")))),
    field("Problem", "Problems", 40, |r, c| c.put(r.problem)),
    field("Class", "Classification", 9, |r, c| c.put(r.cluster.map(|it| &it.classification))),
    field("Features", "", 20, |r, c| c.list(r.cluster.iter().flat_map(|it| &it.features))),
    field("ControlHost", "", 15, |r, c| c.put(r.local().and_then(|it| it.config().controller.hosts.first()).map(|it| &it.address))),
    field("ControlPort", "", 12, |r, c| c.put(r.cluster.map(|_| r.local().map_or(0, |it| it.config().controller.port)))),
    field("RPC", "", 5, |r, c| c.put(r.cluster.map(|_| r.local().map_or(0, |_| RPC_VERSION)))),
    field("NodeCount", "", 9, |r, c| c.put(r.local().map(|it| it.nodes().count()))),
    field("NodeName", "NodeNames", -15, |r, c| c.put(r.local().filter(|_| !r.context.private().nodes).and_then(|it| it.outages().next()).map(|it| &it.cluster_nodes))),
    field("TRES", "", 20, |r, c| c.put(r.local().and_then(|it| it.outages().next()).map(|it| r.accounts().spell_tres(it.tres.iter().copied())))),
    field("Federation", "", 10, |_, _| {}),
    field("FedState", "FedStateRaw", 12, |r, c| c.put(r.cluster.map(|_| "NA"))),
    field("Server", "", 10, |r, c| c.put(r.resource.map(|it| &it.server))),
    field("ServerType", "", 10, |r, c| c.put(r.resource.map(|it| &it.server_type))),
    field("Count", "", 6, |r, c| c.put(r.resource.map(|it| it.count))),
    field("LastConsumed", "", 12, |r, c| c.put(r.resource.map(|it| it.last_consumed))),
    field("Allocated", "", 9, |r, c| c.put(r.resource.map(|it| it.allocated()))),
    field("Allowed", "", 8, |r, c| c.put(r.resource.map(|_| r.part.map_or(0, |(_, allowed)| allowed)))),
    limit!("GrpJobs", 7, GrpJobs),
    limit!("GrpJobsAccrue", 13, GrpJobsAccrue),
    limit!("GrpSubmit", 9, GrpSubmitJobs),
    limit!("GrpTRES", 13, GrpTres),
    limit!("GrpTRESMins", 13, GrpTresMins),
    limit!("GrpTRESRunMins", 13, GrpTresRunMins),
    limit!("GrpWall", 11, GrpWall),
    limit!("MaxJobs", 7, MaxJobs),
    limit!("MaxJobsAccrue", 13, MaxJobsAccrue),
    limit!("MaxSubmit", 9, MaxSubmitJobs),
    limit!("MaxTRES", 13, MaxTres),
    limit!("MaxTRESMins", 13, MaxTresMins),
    limit!("MaxTRESPerNode", 14, MaxTresPerNode),
    limit!("MaxWall", 11, MaxWall),
    limit!("MinPrioThres", 12, MinPrioThreshold),
    limit!("MaxJobsPA", 9, MaxJobsPerAccount),
    limit!("MaxJobsPU", 9, MaxJobsPerUser),
    limit!("MaxJobsAccruePA", 15, MaxJobsAccruePerAccount),
    limit!("MaxJobsAccruePU", 15, MaxJobsAccruePerUser),
    limit!("MaxSubmitPA", 11, MaxSubmitJobsPerAccount),
    limit!("MaxSubmitPU", 11, MaxSubmitJobsPerUser),
    limit!("MaxTRESPA", 13, MaxTresPerAccount),
    limit!("MaxTRESPU", 13, MaxTresPerUser),
    limit!("MaxTRESRunMinsPA", 22, MaxTresRunMinsPerAccount),
    limit!("MaxTRESRunMinsPU", 22, MaxTresRunMinsPerUser),
    limit!("MinTRES", 13, MinTres),
    limit!("GrpCPUs", 8, GrpTres, CPU),
    limit!("GrpMem", 7, GrpTres, MEMORY),
    limit!("GrpNodes", 8, GrpTres, NODE),
    limit!("GrpCPUMins", 11, GrpTresMins, CPU),
    limit!("GrpCPURunMins", 13, GrpTresRunMins, CPU),
    limit!("MaxCPUs", 8, MaxTres, CPU),
    limit!("MaxNodes", 8, MaxTres, NODE),
    limit!("MaxCPUMins", 11, MaxTresMins, CPU),
    limit!("MaxCPUsPU", 9, MaxTresPerUser, CPU),
    limit!("MaxNodesPU", 10, MaxTresPerUser, NODE),
    limit!("MinCPUs", 8, MinTres, CPU),

    // What only JSON has.
    Field::new("Posts", |r, c| c.list(posts(r).iter().flatten().sorted_by_key(|post| !post.1).map(|(name, &direct)| format!("{name}={}", u8::from(direct))))),
    Field::new("DefaultQosID", default_qos_id),
];

impl<'a> Row<'a> {
    fn accounts(&self) -> &'a Accounts {
        self.context.accounts
    }

    fn cluster_id(&self) -> Option<ClusterId> {
        self.association
            .map(|it| it.cluster)
            .or(self.wckey.map(|it| it.cluster))
            .or(self.part.map(|(cluster, _)| cluster))
    }

    fn user_name(&self) -> Option<&'a Text> {
        let own = self.association.and_then(|it| it.user.as_ref());
        self.user.map(|it| &it.name).or(own).or(self.wckey.map(|it| &it.user))
    }

    /// The state, in the row of the cluster that it describes.
    fn local(&self) -> Option<&'a drover_cluster::State> {
        self.cluster.filter(|it| it.id == ClusterId::LOCAL).map(|_| self.context.scene.state)
    }

    fn parent(&self) -> Option<&'a Association> {
        let parent = self.association?.parent.filter(|_| !self.context.has(Key::WithoutParent))?;
        self.accounts().association(parent).map(|it| &**it)
    }

    fn inherited<T>(&self, value: impl Fn(&Association) -> Option<T>) -> Option<T> {
        let own = self.association?;
        let above =
            own.parent.filter(|_| self.context.inherits()).into_iter().flat_map(|id| self.accounts().lineage(id));
        value(own).or_else(|| above.into_iter().find_map(|it| value(it)))
    }

    fn limit(&self, limit: Limit, tres: Option<TresId>, cell: Cell<'_>) {
        let entity = if self.qos.is_some() { Entity::Qos } else { Entity::Association };
        let Key::Limit(limit, _) = Key::Limit(limit, tres).of(entity) else { return };
        match (limit.measure(), tres) {
            (Measure::Tres, None) => {
                cell.put(Some(self.accounts().spell_tres(self.limits.per_tres(limit))).filter(|it| !it.is_empty()))
            }
            (Measure::Minutes, _) => cell.put(self.limits.get(limit, None).map(|it| Seconds(it.saturating_mul(60)))),
            _ => cell.put(self.limits.get(limit, tres)),
        }
    }
}

fn account(row: &Row<'_>, cell: Cell<'_>) {
    let name = row.account.map(|it| &it.name).or(row.association.map(|it| &it.account));
    cell.show_some(name.map(|name| format!("{:depth$}{name}", "", depth = row.depth)));
}

fn name(row: &Row<'_>, cell: Cell<'_>) {
    let own = [row.qos.map(|it| &it.name), row.cluster.map(|it| &it.name), row.account.map(|it| &it.name)];
    let own = own
        .into_iter()
        .chain([row.user.map(|it| &it.name), row.wckey.map(|it| &it.name), row.resource.map(|it| &it.name)])
        .flatten()
        .next();
    cell.put(own.map(|name| &**name).or(row.tres.map(|it| it.kind_and_name().1)));
}

fn flags(row: &Row<'_>, cell: Cell<'_>) {
    let deleted = row.deleted.then_some("Deleted");
    match (row.qos, row.account, row.cluster) {
        (Some(qos), ..) => cell.list(deleted.into_iter().chain(qos.flags.iter().map(|flag| flag.name()))),
        (_, Some(account), _) if account.users_coordinate => cell.list(deleted.into_iter().chain(["UsersAreCoords"])),
        (.., Some(_)) => cell.put(deleted),
        _ if let Some(resource) = row.resource => cell.list(deleted.into_iter().chain(resource.flags())),
        _ => cell.put(deleted.unwrap_or("None")),
    }
}

fn qos(row: &Row<'_>, cell: Cell<'_>) {
    let (accounts, context) = (row.accounts(), row.context);
    match row.association {
        None => cell.put(row.qos.map(|it| &it.name)),
        Some(own) if !context.inherits() && context.has(Key::WithRawQos) => cell.put(accounts.spell_qos_list(&own.qos)),
        Some(own) if !context.inherits() || row.deleted => {
            cell.put(accounts.spell_qos_ids(own.qos.only.as_ref().unwrap_or(&own.qos.added), ""))
        }
        Some(own) if context.has(Key::WithRawQos) => {
            let lists = accounts.lineage(own.id).map(|it| &it.qos).take_while_inclusive(|list| list.only.is_none());
            let spelled = lists.map(|list| accounts.spell_qos_list(list)).filter(|list| !list.is_empty());
            cell.list(spelled.collect_vec().into_iter().rev());
        }
        Some(own) => cell.list(accounts.allowed_qos(own.id).map(|it| &it.name)),
    }
}

/// That of a user's default association.
fn default_qos_id(row: &Row<'_>, cell: Cell<'_>) {
    let mut own = row.user.into_iter().flat_map(|user| row.accounts().associations_of(&user.name));
    let default = own.find(|it| it.cluster == ClusterId::LOCAL && it.default);
    cell.put(default.and_then(|it| row.accounts().default_qos_of(it.id)).map(|qos| qos.id.0));
}

/// An account's coordinators, or the accounts that a user coordinates, each with whether it was named for the post.
fn posts<'a>(row: &Row<'a>) -> Option<BTreeMap<&'a Text, bool>> {
    let (accounts, context) = (row.accounts(), row.context);
    let top = |name| context.top(ClusterId::LOCAL, name);
    match (row.user, row.account.and_then(|it| top(&it.name))) {
        _ if !context.has(Key::WithCoord) => None,
        (Some(user), _) => {
            let beneath = accounts.coordinated(user).filter_map(top).flat_map(|top| accounts.subtree(top.id));
            Some(beneath.map(|(_, own)| (&own.account, user.coordinates.contains(&own.account))).collect())
        }
        (None, Some(own)) => {
            let all =
                || accounts.users().flat_map(|user| accounts.coordinated(user).map(|account| (&user.name, account)));
            let above = accounts.lineage(own.id).map(|it| &it.account).collect_vec();
            let posts = context.posts.get_or_init(|| all().collect()).iter().filter(|post| above.contains(&post.1));
            let is_direct = |name| accounts.user(name).is_some_and(|user| user.coordinates.contains(&own.account));
            let names = posts.map(|post| post.0).filter(|name| context.may_see_user(name));
            Some(names.map(|name| (name, is_direct(name))).collect())
        }
        (None, None) => None,
    }
}
