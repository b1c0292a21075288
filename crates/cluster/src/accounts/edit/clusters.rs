//! Adds, changes and deletes clusters.

use drover_model::accounts::{AdminLevel, Association, AssociationId, Cluster, ClusterId, Qos, ROOT, Record};
use drover_model::{Refusal, Text};
use itertools::Itertools;

use super::{Editor, refuse};
use crate::accounts::selection::Selection;
use crate::accounts::settings::set_cluster;
use crate::accounts::words::{Key, Words};

impl<'a> Editor<'a> {
    pub(super) fn add_clusters(&mut self, mut terms: Words<'_>) -> Result<(), Refusal> {
        self.require(AdminLevel::Administrator, "add clusters")?;
        let names = terms.take_names(Key::Cluster)?;
        if names.is_empty() {
            return refuse("Need name of cluster to add");
        }
        let (old, new): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| self.before.cluster_named(name).is_some());
        old.iter().for_each(|name| self.say(format_args!(" This cluster {name} already exists.  Not adding.")));
        self.list("Adding Cluster(s)", new.iter().map(|name| format!("Name           = {name}")));
        for name in &new {
            let id = self.make_cluster(name)?;
            self.set_cluster(id, terms.clone())?;
        }
        Ok(())
    }

    pub(super) fn make_cluster(&mut self, name: &Text) -> Result<ClusterId, Refusal> {
        let (last, root) = (self.accounts.last, Text::from(ROOT));
        let id = ClusterId(last.cluster.0 + 1);
        self.put(Record::Cluster(
            Cluster { id, name: name.clone(), created_at: self.now, ..Cluster::default() }.into(),
        ))?;
        let mut top = Association {
            id: AssociationId(last.association.0 + 1),
            cluster: id,
            account: root.clone(),
            created_at: self.now,
            ..Association::default()
        };
        top.qos.only = self.accounts.qos_named(Qos::NORMAL).map(|qos| vec![qos.id]);
        let top = self.put_association(top, &[])?;
        self.put_association(Association { user: Some(root), default: true, ..self.child_of(&top) }, &[])?;
        Ok(id)
    }

    /// Its limits are those of its root association.
    pub(super) fn set_cluster(&mut self, id: ClusterId, mut terms: Words<'_>) -> Result<(), Refusal> {
        let limits = terms.take(|key| key.is_of_association() || key == Key::RawUsage);
        if let Some(mut cluster) = self.accounts.cluster(id).cloned() {
            terms.0.iter().try_for_each(|term| set_cluster(cluster.edit(), term))?;
            self.put(Record::Cluster(cluster))?;
        }
        self.modify_associations(&[self.account_in(id, &ROOT.into())?], limits)
    }

    pub(super) fn modify_clusters(&mut self, picked: &Selection<'a>, settings: Words<'_>) -> Result<(), Refusal> {
        self.require(AdminLevel::Operator, "change clusters")?;
        let clusters = self.before.clusters().filter(|cluster| picked.picks_cluster(cluster)).collect_vec();
        clusters.iter().try_for_each(|cluster| self.set_cluster(cluster.id, settings.clone()))?;
        let lines = clusters.iter().map(|cluster| format!("C = {:<10} A = {ROOT}", cluster.name));
        self.list("Modified cluster defaults for associations...", lines);
        Ok(())
    }

    pub(super) fn delete_clusters(&mut self, picked: &Selection<'a>) -> Result<(), Refusal> {
        self.require(AdminLevel::Administrator, "delete clusters")?;
        let before = self.before;
        let clusters = before.clusters().filter(|cluster| picked.picks_cluster(cluster)).collect_vec();
        for &cluster in &clusters {
            if cluster.id == ClusterId::LOCAL {
                return refuse(format!(
                    "{} is the cluster that holds these records; load clean empties it",
                    cluster.name
                ));
            }
            let associations = before.associations().filter(|it| it.cluster == cluster.id).cloned();
            let wckeys = before.wckeys().filter(|it| it.cluster == cluster.id).cloned();
            associations
                .map(Record::Association)
                .chain(wckeys.map(Record::Wckey))
                .for_each(|record| self.remove(record));
            for mut resource in self.accounts.resources().cloned().collect_vec() {
                resource.edit().allowed.remove(&cluster.id);
                self.put(Record::Resource(resource))?;
            }
            self.remove(Record::Cluster(cluster.clone()));
        }
        self.list("Deleting clusters...", clusters.iter().map(|cluster| &cluster.name));
        Ok(())
    }
}
