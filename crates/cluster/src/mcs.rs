//! The labels of `MCSPlugin`, which say which jobs may share a node.

use drover_model::config::LabelSource;
use drover_model::shape::Sharing;
use drover_model::spec::{Demand, Owner};
use drover_model::{Code, Refusal, Text};
use itertools::Itertools;

use crate::State;

impl State {
    /// The label that a job gets: the one that it asks for if that is its own, else its first if it needs one.
    pub(crate) fn label_for(&self, demand: &Demand, owner: &Owner) -> Result<Option<Text>, Refusal> {
        let mcs = &self.config.scheduling.mcs;
        let own: Vec<&Text> = match mcs.source {
            None | Some(LabelSource::Job) => return Ok(demand.mcs_label.clone()),
            Some(LabelSource::User) => vec![&owner.user],
            Some(LabelSource::Account) => demand.account.iter().collect(),
            Some(LabelSource::Group) if mcs.groups.is_empty() => {
                [&owner.group].into_iter().chain(&owner.groups).collect()
            }
            Some(LabelSource::Group) => mcs.groups.iter().filter(|group| owner.groups.contains(group)).collect(),
        };
        let needed = mcs.enforced || demand.shape.sharing == Some(Sharing::ExclusiveMcs);
        match &demand.mcs_label {
            Some(asked) if !own.contains(&asked) => Err(Code::BadLabel
                .because(format!("{asked:.100} is not among the job's: {}", own.iter().unique().join(", ")))),
            None if needed => Ok(own.first().copied().cloned()),
            asked => Ok(asked.clone()),
        }
    }
}
