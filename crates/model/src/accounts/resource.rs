//! A remote license: one that a server outside hands out, and of which each cluster may use a part.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};

use super::{ClusterId, ResourceId};
use crate::shape::Licenses;
use crate::{Text, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Resource {
    #[n(0)]
    pub id: ResourceId,
    #[n(1)]
    pub name: Text,
    #[n(2)]
    pub server: Text,
    #[n(3)]
    pub server_type: Text,
    #[n(4)]
    pub description: Text,
    /// How many the server has.
    #[n(5)]
    pub count: u32,
    /// Each cluster's part, in percent of the count unless it is `absolute`.
    #[n(6)]
    pub allowed: BTreeMap<ClusterId, u32>,
    #[n(7)]
    pub absolute: bool,
    /// `SharedPool`: the parts need not add up.
    #[n(8)]
    pub shared: bool,
    /// How many the server had handed out when the site last said so.
    #[n(9)]
    pub last_consumed: u32,
    /// How many of this cluster's part were in use elsewhere at the last change. It stands until the next, since
    /// `last_consumed` does not count the jobs that have started meanwhile.
    #[n(10)]
    pub deficit: u32,
    #[n(11)]
    pub updated_at: Timestamp,
    #[n(12)]
    pub created_at: Timestamp,
}

impl Resource {
    /// The server of one that names none.
    pub const SERVER: &str = "slurmdb";

    /// The name by which jobs ask for it.
    pub fn full_name(&self) -> Text {
        format!("{}@{}", self.name, self.server).into()
    }

    /// The sum of the clusters' parts.
    pub fn allocated(&self) -> u64 {
        self.allowed.values().copied().map(u64::from).sum()
    }

    /// This cluster's part, if it has one. The count may have been lowered beneath it.
    pub fn licenses(&self) -> Option<Licenses> {
        let allowed = *self.allowed.get(&ClusterId::LOCAL)?;
        let part = u32::try_from(u64::from(self.count) * u64::from(allowed) / 100).unwrap_or(u32::MAX);
        Some(Licenses { name: self.full_name(), count: if self.absolute { allowed.min(self.count) } else { part } })
    }

    pub fn flags(&self) -> impl Iterator<Item = &'static str> {
        self.absolute.then_some("Absolute").into_iter().chain(self.shared.then_some("SharedPool"))
    }
}
