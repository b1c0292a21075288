//! Answers `drover why` from a view and from history.

use std::ops::ControlFlow;
use std::sync::Arc;

use drover_history::Selection;
use drover_model::{Refusal, Uid};
use drover_report::{Scene, why};
use drover_wire::story::{Story, Topic};

use crate::controller::{Controller, aside, now};
use crate::past::unreadable;

impl Controller {
    pub async fn why(self: &Arc<Self>, caller: Uid, topic: Topic) -> Result<Story, Refusal> {
        let groups = self.users.user_if_quick(caller).await.map(|user| user.group_names.clone()).unwrap_or_default();
        let turn = self.listings.take(caller).await;
        let (controller, state) = (self.clone(), self.view());
        aside(move || {
            let _turn = turn;
            let vitals = |node| controller.links.vitals(node);
            let scene = Scene { state: &state, caller, user: "", groups: &groups, now: now(), vitals: &vitals };
            let name = match topic {
                Topic::Node(name) => return why::node(&scene, &name),
                Topic::Job(name) => name,
            };
            let mut dossier = why::Dossier::new(&scene, &name);
            let selection = Selection::of(std::slice::from_ref(&name));
            let read = controller.history.runs(&selection, state.outbox().0, &mut |job| {
                dossier.add(job);
                ControlFlow::Continue(())
            });
            read.map_err(unreadable)?;
            dossier.tell()
        })
        .await
    }
}
