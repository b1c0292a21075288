//! Frees large collections a little at a time: dropping a long queue's order or plan at once would stall a run.

/// The items that one run frees.
const SLICE: usize = 512;

#[derive(Default)]
pub(crate) struct Scrap(Vec<Box<dyn Iterator<Item = ()> + Send>>);

impl Scrap {
    pub fn add<T: 'static>(&mut self, items: impl IntoIterator<Item = T, IntoIter: Send + 'static>) {
        self.0.push(Box::new(items.into_iter().map(drop)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn free_some(&mut self) {
        for _ in 0..SLICE {
            let Some(items) = self.0.last_mut() else { break };
            if items.next().is_none() {
                self.0.pop();
            }
        }
    }
}
