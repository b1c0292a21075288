//! Dealing a step's CPUs to its tasks, over sockets and then over cores, as `--distribution` says.

use drover_model::binding::Binding;
use drover_model::shape::Dealing;

use super::Slot;

/// Groups that are taken from in turn.
struct Wheel<T> {
    groups: Vec<T>,
    at: usize,
    dealing: Dealing,
    /// The task at hand has taken from the group at hand.
    touched: bool,
}

impl<T> Wheel<T> {
    fn new(groups: impl Iterator<Item = T>, dealing: Dealing) -> Wheel<T> {
        Wheel { groups: groups.collect(), at: 0, dealing, touched: false }
    }

    fn take<S>(&mut self, mut from: impl FnMut(&mut T) -> Option<S>) -> Option<S> {
        let (count, start) = (self.groups.len(), self.at);
        let mut places = (start..start + count).map(|place| place % count);
        let (place, taken) = places.find_map(|place| Some((place, from(&mut self.groups[place])?)))?;
        (self.at, self.touched) = (place + usize::from(self.dealing == Dealing::FullCyclic), true);
        Some(taken)
    }

    fn next_task(&mut self) {
        self.at += usize::from(std::mem::take(&mut self.touched) && self.dealing == Dealing::Cyclic);
    }
}

/// The slots of one task after another. They are sorted by socket and core, and are dealt again when all are taken.
pub fn hands<'a>(slots: &'a [Slot], each: usize, asked: &Binding) -> impl Iterator<Item = Vec<&'a Slot>> {
    let over_sockets = asked.over_sockets.unwrap_or(Dealing::Cyclic);
    let over_cores = asked.over_cores.unwrap_or(over_sockets);
    let cores =
        move |socket: &'a [Slot]| Wheel::new(socket.chunk_by(|a, b| a.core == b.core).map(<[_]>::iter), over_cores);
    let fresh = move || Wheel::new(slots.chunk_by(|a, b| a.socket == b.socket).map(cores), over_sockets);
    let mut sockets = fresh();
    std::iter::repeat_with(move || {
        let mut hand = Vec::new();
        while hand.len() < each.min(slots.len()) {
            match sockets.take(|cores| cores.take(Iterator::next)) {
                Some(slot) => hand.push(slot),
                None => sockets = fresh(),
            }
        }
        sockets.next_task();
        sockets.groups.iter_mut().for_each(Wheel::next_task);
        hand
    })
}
