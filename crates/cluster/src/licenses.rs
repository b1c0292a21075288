//! How many licenses jobs may have, and what follows from a change to a remote one.

use drover_model::accounts::Resource;
use drover_model::reservation::Reservation;
use drover_model::shape::Licenses;

use crate::State;

impl State {
    /// How many of the cluster's licenses of one name are not in use outside it.
    pub fn usable_licenses(&self, all: &Licenses) -> u32 {
        all.count.saturating_sub(self.accounts.resource(&all.name).map_or(0, |remote| remote.deficit))
    }

    /// How many licenses of one name would have to come back for so many to be free, beyond those that the `others`
    /// keep for their own jobs.
    pub fn license_shortfall<'a>(
        &self,
        Licenses { name, count }: &Licenses,
        others: impl IntoIterator<Item = &'a Reservation>,
    ) -> u32 {
        let all = self.layout().license(name).map_or(0, |known| self.usable_licenses(known));
        let spare = others.into_iter().map(|other| self.spare_licenses(other, name));
        let taken = spare.fold(self.licenses_in_use(name), u32::saturating_add);
        if *count == 0 { 0 } else { taken.saturating_add(*count).saturating_sub(all) }
    }

    /// To be called before the accounts take the change. A site reports `LastConsumed` often, so that leaves the
    /// layout and the order of the queue as they are.
    pub(crate) fn expect_resource(&mut self, resource: &Resource, stays: bool) {
        let (old, new) = (self.accounts.resource(&resource.full_name()), stays.then_some(resource));
        if old.and_then(|old| old.licenses()) != new.and_then(Resource::licenses) {
            self.forget_layout();
            self.forget_standing();
        } else if old.map(|old| old.deficit) != new.map(|new| new.deficit) {
            self.index.revisions.availability += 1;
        }
    }
}
