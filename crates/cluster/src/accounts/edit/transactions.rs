//! Words each change of an edit for `sacctmgr show transactions`.

use drover_model::accounts::{Record, Transaction};
use itertools::Itertools;

use super::Editor;
use crate::accounts::words::Key;

impl Editor<'_> {
    pub(super) fn note_put(&mut self, old: Option<&Record>, new: &Record) {
        let (before, after) = (old.map(|old| self.accounts.spell(old)).unwrap_or_default(), self.accounts.spell(new));
        let set = after.iter().filter(|pair| !before.contains(pair)).map(|(key, value)| (*key, &**value));
        let cleared =
            before.iter().filter(|(key, _)| after.iter().all(|kept| kept.0 != *key)).map(|(key, _)| (*key, ""));
        let differences = set.chain(cleared).collect_vec();
        let info = differences.iter().map(|(key, value)| format!("{}='{value}'", key.name())).join(", ");
        match (old, new) {
            (Some(Record::User(old)), Record::User(user)) if matches!(differences[..], [(Key::Coordinator, _)]) => {
                let verb = if user.coordinates.len() > old.coordinates.len() { "Add" } else { "Remove" };
                self.note(format!("{verb} Account Coord"), new, info)
            }
            _ => self.note(format!("{} {}", if old.is_some() { "Modify" } else { "Add" }, kind(new)), new, info),
        }
    }

    pub(super) fn note_removal(&mut self, record: &Record) {
        let info =
            if let Record::Association(own) = record { self.label(own).trim_end().into() } else { String::new() };
        self.note(format!("Remove {}", kind(record)), record, info);
    }

    fn note(&mut self, action: String, record: &Record, info: String) {
        let (subject, account, user) = match record {
            Record::Cluster(cluster) => (cluster.name.clone(), None, None),
            Record::Account(account) => (account.name.clone(), Some(&account.name), None),
            Record::User(user) => (user.name.clone(), None, Some(&user.name)),
            Record::Association(own) => (format!("id_assoc={}", own.id).into(), Some(&own.account), own.user.as_ref()),
            Record::Qos(qos) => (qos.name.clone(), None, None),
            Record::Resource(resource) => (resource.full_name(), None, None),
            Record::Wckey(wckey) => (format!("id_wckey={}", wckey.id).into(), None, Some(&wckey.user)),
        };
        self.plan.transactions.push(Transaction {
            at: self.now,
            action: action.into(),
            actor: self.actor.name.clone(),
            subject,
            info: info.into(),
            accounts: Vec::from_iter(account.cloned()),
            users: Vec::from_iter(user.cloned()),
        });
    }
}

fn kind(record: &Record) -> &'static str {
    match record {
        Record::Cluster(_) => "Clusters",
        Record::Account(_) => "Accounts",
        Record::User(_) => "Users",
        Record::Association(_) => "Associations",
        Record::Qos(_) => "QOS",
        Record::Wckey(_) => "WCKeys",
        Record::Resource(_) => "Resources",
    }
}
