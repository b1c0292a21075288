//! Adds, changes and deletes remote licenses, and the clusters' parts of them.

use drover_model::accounts::{AdminLevel, ClusterId, Record, Resource, ResourceId};
use drover_model::{Refusal, Shared, Text};
use itertools::Itertools;

use super::{Editor, refuse};
use crate::accounts::selection::Selection;
use crate::accounts::settings::{number, set_resource};
use crate::accounts::words::{Key, Words, new_name};

impl<'a> Editor<'a> {
    /// One that exists only gains the clusters that it lacks.
    pub(super) fn add_resources(&mut self, mut terms: Words<'_>) -> Result<(), Refusal> {
        self.require(AdminLevel::Administrator, "add a resource")?;
        let names = terms.take_names(Key::Name)?;
        let server = new_name(terms.take_one(Key::Server).map_or(Resource::SERVER, |term| term.value))?;
        let clusters = if terms.has(Key::Cluster) { self.take_clusters(&mut terms)? } else { Vec::new() };
        let allowed = terms.take_one(Key::Allowed).as_ref().map(number).transpose()?;
        if names.is_empty() {
            return refuse("Need name of resource to add");
        }
        if names.iter().chain([&server]).any(|name| name.contains(['@', ':', ';', '*', ' '])) {
            return refuse("write the Name and the Server of a resource apart, and without @ : ; * or blanks");
        }
        if allowed.is_none() && !clusters.is_empty() {
            return refuse("give the cluster's part as Allowed=PERCENT, or as a number with Flags=Absolute");
        }
        let (mut lines, mut last) = (Vec::new(), None);
        for name in names {
            let blank = self.new_resource(name, server.clone());
            let old = self.before.resource(&blank.full_name());
            if old.is_none() && !terms.has(Key::Count) {
                return refuse(format!(
                    "Need to designate a resource count to initially add '{}': write Count=N",
                    blank.name
                ));
            }
            let mut resource = old.map_or(blank, |old| Resource::clone(old));
            let joining = clusters.iter().filter(|id| !resource.allowed.contains_key(id)).zip(allowed.iter().cycle());
            let joining = joining.map(|(&id, &allowed)| (id, allowed)).collect_vec();
            if old.is_none() {
                terms.0.iter().try_for_each(|term| set_resource(&mut resource, term))?;
                resource.absolute |= self.state.config().accounting.absolute_resources;
            } else if joining.is_empty() {
                continue;
            }
            lines.push(resource.full_name().to_string());
            lines.extend(joining.iter().map(|&(id, allowed)| format!(" {}\t{allowed}", self.cluster_line(id))));
            resource.allowed.extend(joining);
            last = Some(self.put_resource(resource)?);
        }
        self.list("Adding Resource(s)", lines);
        if let Some(resource) = last {
            let spelled = self.accounts.spell(&Record::Resource(resource.clone()));
            let names = [(Key::Name, resource.name.to_string()), (Key::Server, resource.server.to_string())];
            let all = names.into_iter().chain(spelled).filter(|(key, _)| *key != Key::Allowed);
            let all = all.chain([(Key::Type, "License".into())]);
            self.list("Settings", all.map(|(key, value)| format!("{:<14} = {value}", key.name())));
        }
        Ok(())
    }

    pub(super) fn modify_resources(&mut self, picked: &Selection<'a>, mut settings: Words<'_>) -> Result<(), Refusal> {
        self.require(AdminLevel::Administrator, "change a resource")?;
        let allowed = settings.take_one(Key::Allowed).as_ref().map(number).transpose()?;
        if allowed.is_some() && picked.values(Key::Cluster).is_none() {
            return refuse("Can't change \"allowed\" without specifying a cluster: write where Cluster=NAME");
        }
        let mut lines = Vec::new();
        for old in self.before.resources().filter(|resource| picked.picks_resource(resource)) {
            let mut resource = Resource::clone(old);
            settings.0.iter().try_for_each(|term| set_resource(&mut resource, term))?;
            let parts = resource.allowed.iter_mut().filter(|(id, _)| picked.admits_cluster(**id));
            parts.for_each(|(_, part)| *part = allowed.unwrap_or(*part));
            lines.extend(self.resource_lines(old, picked, !settings.0.is_empty()));
            self.put_resource(resource)?;
        }
        self.list("Modified server resource ...", lines);
        Ok(())
    }

    /// With `Cluster=`, only the parts of those clusters.
    pub(super) fn delete_resources(&mut self, picked: &Selection<'a>) -> Result<(), Refusal> {
        self.require(AdminLevel::Administrator, "delete a resource")?;
        let (whole, mut lines) = (picked.values(Key::Cluster).is_none(), Vec::new());
        for old in self.before.resources().filter(|resource| picked.picks_resource(resource)) {
            lines.extend(self.resource_lines(old, picked, whole));
            if whole {
                self.remove(Record::Resource(old.clone()));
            } else {
                let mut resource = old.clone();
                resource.edit().allowed.retain(|&id, _| !picked.admits_cluster(id));
                self.put(Record::Resource(resource))?;
            }
        }
        self.list("Deleting resource(s)...", lines);
        Ok(())
    }

    fn new_resource(&self, name: Text, server: Text) -> Resource {
        let id = ResourceId(self.accounts.last.resource.0 + 1);
        Resource { id, description: name.clone(), name, server, created_at: self.now, ..Resource::default() }
    }

    /// What the server has handed out beyond the others' parts and this cluster's jobs is missing from this part.
    fn put_resource(&mut self, mut resource: Resource) -> Result<Shared<Resource>, Refusal> {
        let (most, unit) = if resource.absolute { (resource.count, "") } else { (100, "%") };
        let largest = resource.allowed.values().max().map_or(0, |&part| part.into());
        let given = if resource.shared { largest } else { resource.allocated() };
        // A lower count is the server's word, so only a change of the parts is held to it.
        let old = self.before.resource(&resource.full_name());
        let changes_parts = |old: &Resource| {
            (&old.allowed, old.absolute) != (&resource.allowed, resource.absolute) || old.shared && !resource.shared
        };
        if given > most.into() && old.is_none_or(|old| changes_parts(old)) {
            return refuse(format!(
                "You can not allocate more than 100% of a resource: the clusters would have {given}{unit} of {}, and \
                 the most is {most}{unit}",
                resource.full_name()
            ));
        }
        resource.deficit = resource.licenses().map_or(0, |own| {
            let elsewhere = resource.last_consumed.saturating_sub(self.state.licenses_in_use(&own.name));
            elsewhere.saturating_sub(resource.count.saturating_sub(own.count))
        });
        resource.updated_at = self.now;
        let resource = Shared::new(resource);
        self.put(Record::Resource(resource.clone()))?;
        Ok(resource)
    }

    /// Its name if the edit concerns the `whole`, then the parts that are picked.
    fn resource_lines(&self, resource: &Resource, picked: &Selection<'_>, whole: bool) -> Vec<String> {
        let name = resource.full_name();
        let parts = resource.allowed.keys().filter(|&&id| picked.admits_cluster(id));
        let parts = parts.map(|&id| format!("{}\t- {name}", self.cluster_line(id)));
        whole.then(|| name.to_string()).into_iter().chain(parts).collect()
    }

    fn cluster_line(&self, id: ClusterId) -> String {
        format!("Cluster - {}", self.accounts.cluster(id).map_or("", |cluster| &cluster.name))
    }
}
