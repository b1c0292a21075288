//! Accounts and QOS for the cluster in memory, made with the words of `sacctmgr`.

use drover_cluster::{Actor, Decision, Holder};
use drover_model::accounts::{AssociationId, Edit, Entity, TresId};
use drover_model::{Refusal, Uid};

use crate::world::World;

pub fn edit(decision: &mut Decision, line: &str) {
    try_edit(decision, line).expect(line);
}

pub fn try_edit(decision: &mut Decision, line: &str) -> Result<(), Refusal> {
    let words: Vec<_> = line.split_whitespace().collect();
    let entity = match words[1] {
        "account" => Entity::Account,
        "user" => Entity::User,
        "resource" => Entity::Resource,
        "cluster" => Entity::Cluster,
        _ => Entity::Qos,
    };
    let edit = match words[0] {
        "add" => Edit::Add,
        "delete" => Edit::Delete,
        _ => Edit::Modify,
    };
    let edit = edit(entity, words[2..].iter().map(|&word| word.into()).collect());
    decision.edit_accounts(&edit, &Actor { uid: Uid::ROOT, name: "root".into() }, None).map(drop)
}

impl World {
    /// Each command ends with a semicolon or a line.
    pub fn manage(&mut self, commands: &str) {
        self.decide(|decision| commands.split([';', '\n']).for_each(|line| edit(decision, line)));
    }

    /// The first association of a user, or that of an account.
    pub fn association(&self, name: &str) -> AssociationId {
        let mut all = self.state.accounts().associations();
        all.find(|it| *it.user.as_ref().unwrap_or(&it.account) == name).expect(name).id
    }

    pub fn set_usage(&mut self, name: &str, raw: u64) {
        let holder = Holder::Association(self.association(name));
        self.decide(|decision| decision.set_usage(holder, &[(TresId::BILLING, raw)]));
    }

    pub fn raw_usage(&self, name: &str) -> u64 {
        self.state.spent(&Holder::Association(self.association(name)), TresId::BILLING, self.now).round() as u64
    }
}
