//! The operations that add and change the records of `sacctmgr`. Each record of a body is one edit or a few.

use drover_model::Text;
use drover_model::accounts::{Edit, Entity};
use drover_wire::cells::Value;

use super::accounts::{self, commit, find};
use super::call::{Answered, Call};
use super::fields::{Fields, Word};
use crate::Fault;

type Put = fn(&mut Call<'_>, &Fields) -> Answered;

/// Each list of a body with an edit for its records. A record comes after those that it can name.
const EDITS: [(&str, Put); 8] = [
    ("clusters", |call, cluster| put_named(call, Entity::Cluster, cluster, Vec::new())),
    ("qos", qos),
    ("qos", |call, qos| {
        put_named(call, Entity::Qos, qos, qos.settings().into_iter().filter(names_other_qos).collect())
    }),
    ("accounts", |call, account| put_named(call, Entity::Account, account, account.settings())),
    ("associations", association),
    ("users", user),
    ("accounts", coordinators),
    ("wckeys", wckey),
];

/// For a body whose one list has the name of the operation.
pub fn one_kind(call: &mut Call<'_>) -> Answered {
    call.body.require(call.asked.operation.name)?;
    everything(call)
}

pub fn everything(call: &mut Call<'_>) -> Answered {
    for (list, edit) in EDITS {
        call.body.get(list).iter().flat_map(|it| &it.objects).try_for_each(|record| edit(call, record))?;
    }
    call.done()
}

fn coordinators(call: &mut Call<'_>, account: &Fields) -> Answered {
    for coordinator in account.get("coordinators").iter().flat_map(|it| &it.objects) {
        if coordinator.get("direct").is_none_or(|direct| direct.is_on()) {
            let words = vec![one("Account", account, "name")?, one("Name", coordinator, "name")?];
            commit(call, Edit::Add(Entity::Coordinator, words), &[])?;
        }
    }
    Ok(())
}

/// A new user needs a default account, since a user is made along with an association.
fn user(call: &mut Call<'_>, user: &Fields) -> Answered {
    let (name, settings) = (one("Name", user, "name")?, filled(user.settings()));
    if user.require("old_name").is_ok() {
        let words = vec![one("Name", user, "old_name")?, "set".into(), one("NewName", user, "name")?];
        commit(call, Edit::Modify(Entity::User, words), &[])?;
    }
    let exists = has(call, Entity::User, vec![name.clone()])?;
    let account = (!exists).then(|| one("Account", user, "default.account")).transpose()?;
    put(call, Entity::User, exists, [name].into_iter().chain(account).collect(), settings)
}

fn association(call: &mut Call<'_>, own: &Fields) -> Answered {
    let text = |path| own.get(path).map_or("", |field| &field.text);
    let cluster = own.require("cluster").map_or(&*call.asked.session.caller.cluster, |field| &field.text);
    let (account, user) = (one("Account", own, "account")?, text("user"));
    let (entity, mut conditions) = accounts::association(cluster, text("account"), user, text("partition"));
    let found = find(call, Entity::Association, conditions.clone(), ["User"])?;
    let exists = found.iter().any(|[its]| its.eq_ignore_ascii_case(user));
    conditions.retain(|word| exists || !word.ends_with('='));
    let mut settings = own.settings();
    settings.retain(|(field, _)| field.row.path != "parent_account" || user.is_empty() && !field.text.is_empty());
    // As in Slurm, a list of resources is the whole limit, where `sacctmgr` keeps those that are not named.
    let lists = settings.iter().filter(|(field, _)| field.row.kind == "tres" && !field.text.is_empty());
    let cleared: Vec<_> = lists.map(|&(field, _)| (field, format!("{}=", field.row.targets))).collect();
    put(call, entity, exists, conditions, [cleared, settings].concat())?;
    if own.has("is_default") && !user.is_empty() {
        let words = [format!("Name={user}"), format!("Cluster={cluster}"), "set".into(), format!("Default{account}")];
        commit(call, Edit::Modify(Entity::User, words.map(Text::from).into()), &[])?;
    }
    Ok(())
}

fn qos(call: &mut Call<'_>, qos: &Fields) -> Answered {
    let (mut settings, mut flags) = (qos.settings(), qos.list::<String>("flags"));
    let [adds, removes, unset] =
        ["ADD", "REMOVE", "NOT_SET"].map(|verb| flags.extract_if(.., |it| it == verb).count() > 0);
    settings.retain(|word| !names_other_qos(word));
    let sign = if removes { "-" } else { ["", "+"][usize::from(adds)] };
    settings
        .extend(qos.get("flags").filter(|_| !unset).map(|field| (field, format!("Flags{sign}={}", flags.join(",")))));
    put_named(call, Entity::Qos, qos, settings)
}

fn names_other_qos((field, _): &Word<'_>) -> bool {
    field.row.path == "preempt.list" && !field.text.is_empty()
}

fn wckey(call: &mut Call<'_>, wckey: &Fields) -> Answered {
    wckey.require("user").and(wckey.require("name"))?;
    put(call, Entity::User, false, Vec::new(), wckey.settings())
}

/// Adds accounts or users, each with the same associations.
pub fn add(call: &mut Call<'_>, entity: Entity, names: &str) -> Answered {
    call.body.require(names)?;
    let shared = call.body.get("association_condition.association").into_iter().flat_map(|it| &it.objects);
    let words = filled(shared.flat_map(Fields::settings).chain(call.body.settings()).collect());
    let summary = commit(call, Edit::Add(entity, texts(&words).collect()), &words)?;
    call.reply(&[("summary", Value::Text(summary.text.as_bytes()))], |_, _, _| Ok(()))
}

/// `KEY=` and a field that must hold one name.
fn one(key: &str, record: &Fields, path: &str) -> Result<Text, Fault> {
    let word = |name: &str| if name.contains(',') { Err("write one name") } else { Ok(format!("{key}={name}").into()) };
    record.require(path)?.read(word)
}

fn has(call: &mut Call<'_>, entity: Entity, conditions: Vec<Text>) -> Result<bool, Fault> {
    Ok(!find(call, entity, conditions, ["Name"])?.is_empty())
}

fn put_named(call: &mut Call<'_>, entity: Entity, record: &Fields, settings: Vec<Word<'_>>) -> Answered {
    let name = vec![one("Name", record, "name")?];
    let exists = has(call, entity, name.clone())?;
    put(call, entity, exists, name, settings)
}

/// An empty setting clears that of a record which exists.
fn put(call: &mut Call<'_>, entity: Entity, exists: bool, mut words: Vec<Text>, settings: Vec<Word<'_>>) -> Answered {
    if exists && settings.is_empty() {
        return Ok(());
    }
    let settings = if exists { settings } else { filled(settings) };
    words.extend(exists.then(|| "set".into()).into_iter().chain(texts(&settings)));
    commit(call, if exists { Edit::Modify } else { Edit::Add }(entity, words), &settings).map(drop)
}

fn filled(mut words: Vec<Word<'_>>) -> Vec<Word<'_>> {
    words.retain(|(_, word)| !word.ends_with('='));
    words
}

fn texts(words: &[Word<'_>]) -> impl Iterator<Item = Text> {
    words.iter().map(|word| word.1.as_str().into())
}
