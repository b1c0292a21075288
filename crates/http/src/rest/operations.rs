//! The table of operations, from which both the routes and the OpenAPI document are made.

use axum::routing::MethodFilter;
use drover_json::Version;
use drover_json::shape::{Kind, Shape};
use drover_model::accounts::Entity::{Account, Association, Cluster, Qos, Tres, User, Wckey};

use super::call::{Answered, Call};
use super::{PLUGINS, account_edits as edits, accounts, database, history, job_orders, jobs, nodes, submit};

#[derive(Clone, Copy)]
pub struct Operation {
    pub method: &'static str,
    /// Without its version.
    pub path: &'static str,
    /// The end of its `operationId`, after which generated clients name it.
    pub name: &'static str,
    /// The name of a shape.
    pub reply: &'static str,
    /// The names of tables in `requests/`; empty for none.
    pub query: &'static str,
    pub body: &'static str,
    pub since: Version,
    pub run: fn(&mut Call<'_>) -> Answered,
}

/// Made when a server starts, so that no command pays for relocating it.
#[rustfmt::skip]
pub fn all() -> Vec<Operation> {
    let [get, post, delete] = ["GET", "POST", "DELETE"].map(|method| {
        move |path, name, reply, run| Operation { method, path, name, reply, query: "", body: "", since: Version::ALL[0], run }
    });
    vec![
        get("/slurm/ping/", "ping", "pings_reply", nodes::ping),
        get("/slurm/reconfigure/", "reconfigure", "empty", nodes::reconfigure),
        get("/slurm/conf", "conf", "config_reply", nodes::config).query("showing").since(45),
        get("/slurm/diag/", "diag", "statistics_reply", nodes::statistics),
        get("/slurm/shares", "shares", "shares_reply", accounts::shares).query("shares_query"),
        get("/slurm/licenses/", "licenses", "licenses_reply", nodes::licenses),

        post(submit::PATH, "job_submit", "submit_reply", submit::batch).body("submit"),
        post("/slurm/job/allocate", "job_allocate", "allocate_reply", submit::allocate).body("allocate"),
        get("/slurm/jobs/", "jobs", "jobs_reply", jobs::list).query("showing"),
        get("/slurm/jobs/state/", "jobs_state", "job_states_reply", jobs::states).query("job_ids"),
        get("/slurm/job/{job_id}", "job", "jobs_reply", jobs::show).query("showing"),
        get("/slurm/resources/{job_id}", "resources", "resources_reply", jobs::resources).since(44),
        post("/slurm/job/{job_id}", "job", "update_reply", job_orders::update).body("job"),
        delete("/slurm/job/{job_id}", "job", "signal_reply", job_orders::signal_one).query("signal"),
        delete("/slurm/jobs/", "jobs", "signal_reply", job_orders::signal_many).body("signals"),
        get("/slurm/job/{job_id}/requeue", "job_requeue", "requeue_reply", job_orders::requeue_one).query("requeue").since(45),
        post("/slurm/jobs/requeue", "jobs_requeue", "requeues_reply", job_orders::requeue_many).body("requeues").since(45),

        get("/slurm/nodes/", "nodes", "nodes_reply", nodes::nodes).query("showing"),
        get("/slurm/node/{node_name}", "node", "nodes_reply", nodes::node).query("showing"),
        post("/slurm/nodes/", "nodes", "empty", nodes::update_nodes).body("node"),
        post("/slurm/node/{node_name}", "node", "empty", nodes::update_nodes).body("node"),
        post("/slurm/new/node/", "new_node", "empty", nodes::create_nodes).body("new_node").since(44),
        delete("/slurm/node/{node_name}", "node", "empty", nodes::delete_node),
        get("/slurm/partitions/", "partitions", "partitions_reply", nodes::partitions).query("showing"),
        get("/slurm/partition/{partition_name}", "partition", "partitions_reply", nodes::partition).query("showing"),
        post("/slurm/partitions/", "partitions", "empty", nodes::put_partitions).body("partitions").since(45),
        delete("/slurm/partition/{partition_name}", "partition", "empty", nodes::delete_partition).since(45),
        get("/slurm/reservations/", "reservations", "reservations_reply", nodes::reservations).query("showing"),
        get("/slurm/reservation/{reservation_name}", "reservation", "reservations_reply", nodes::reservation).query("showing"),
        post("/slurm/reservation", "reservation", "reserved_reply", nodes::put_reservations).body("reservation").since(43),
        post("/slurm/reservations/", "reservations", "reserved_reply", nodes::put_reservations).body("reservations").since(43),
        delete("/slurm/reservation/{reservation_name}", "reservation", "empty", nodes::delete_reservation),

        get("/slurmdb/ping/", "ping", "database_pings_reply", nodes::ping),
        get("/slurmdb/jobs/", "jobs", "runs_reply", history::list).query("runs"),
        get("/slurmdb/job/{job_id}", "job", "runs_reply", history::show),
        post("/slurmdb/job/{job_id}", "job", "amended_reply", history::amend_one).body("amendment").since(44),
        post("/slurmdb/jobs/", "jobs", "amended_reply", history::amend_many).body("amendments").since(44),
        get("/slurmdb/diag/", "diag", "database_statistics_reply", nodes::statistics),
        get("/slurmdb/conf", "conf", "database_config_reply", database::config).since(45),
        get("/slurmdb/instances/", "instances", "instances_reply", database::instances).query("instance_query"),
        get("/slurmdb/instance/", "instance", "instances_reply", database::instances).query("instance_query"),
        get("/slurmdb/config", "config", "records_reply", accounts::everything),
        post("/slurmdb/config", "config", "empty", edits::everything).body("records"),
        post("/slurmdb/tres/", "tres", "empty", database::add_tres).body("tres_list"),
        get("/slurmdb/tres/", "tres", "tres_reply", |call| accounts::list(call, Tres)),

        get("/slurmdb/accounts/", "accounts", "accounts_reply", |call| accounts::list(call, Account)).query("account_query"),
        get("/slurmdb/account/{account_name}", "account", "accounts_reply", |call| accounts::list(call, Account)).query("account_query"),
        post("/slurmdb/accounts/", "accounts", "empty", edits::one_kind).body("accounts"),
        post("/slurmdb/accounts_association/", "accounts_association", "added_accounts_reply", |call| edits::add(call, Account, "association_condition.accounts")).body("new_accounts"),
        delete("/slurmdb/account/{account_name}", "account", "removed_accounts_reply", |call| accounts::delete(call, Account)),
        get("/slurmdb/users/", "users", "users_reply", |call| accounts::list(call, User)).query("user_query"),
        get("/slurmdb/user/{name}", "user", "users_reply", |call| accounts::list(call, User)).query("user_query"),
        post("/slurmdb/users/", "users", "empty", edits::one_kind).body("users"),
        post("/slurmdb/users_association/", "users_association", "added_users_reply", |call| edits::add(call, User, "association_condition.users")).body("new_users"),
        delete("/slurmdb/user/{name}", "user", "removed_users_reply", |call| accounts::delete(call, User)),
        get("/slurmdb/associations/", "associations", "associations_reply", |call| accounts::list(call, Association)).query("association_query"),
        get("/slurmdb/association/", "association", "associations_reply", |call| accounts::list(call, Association)).query("association_query"),
        post("/slurmdb/associations/", "associations", "empty", edits::one_kind).body("associations"),
        delete("/slurmdb/associations/", "associations", "removed_associations_reply", |call| accounts::delete_associations(call, usize::MAX)).query("association_query"),
        delete("/slurmdb/association/", "association", "removed_associations_reply", |call| accounts::delete_associations(call, 1)).query("association_query"),
        get("/slurmdb/qos/", "qos", "qos_reply", |call| accounts::list(call, Qos)).query("qos_query"),
        get("/slurmdb/qos/{qos}", "single_qos", "qos_reply", |call| accounts::list(call, Qos)).query("qos_query"),
        post("/slurmdb/qos/", "qos", "empty", edits::one_kind).body("qos_list"),
        delete("/slurmdb/qos/{qos}", "single_qos", "removed_qos_reply", |call| accounts::delete(call, Qos)),
        get("/slurmdb/wckeys/", "wckeys", "wckeys_reply", |call| accounts::list(call, Wckey)).query("wckey_query"),
        get("/slurmdb/wckey/{id}", "wckey", "wckeys_reply", |call| accounts::list(call, Wckey)),
        post("/slurmdb/wckeys/", "wckeys", "empty", edits::one_kind).body("wckeys"),
        delete("/slurmdb/wckey/{id}", "wckey", "removed_wckeys_reply", accounts::delete_wckey),
        get("/slurmdb/clusters/", "clusters", "clusters_reply", |call| accounts::list(call, Cluster)).query("cluster_query"),
        get("/slurmdb/cluster/{cluster_name}", "cluster", "clusters_reply", |call| accounts::list(call, Cluster)).query("cluster_query"),
        post("/slurmdb/clusters/", "clusters", "empty", edits::one_kind).body("clusters"),
        delete("/slurmdb/cluster/{cluster_name}", "cluster", "removed_clusters_reply", |call| accounts::delete(call, Cluster)),

        post("/util/hostnames", "hostnames", "hostnames_reply", nodes::expand_hosts).body("hostlist").since(44),
        post("/util/hostlist", "hostlist", "hostlist_reply", nodes::fold_hosts).body("hostnames").since(44),
    ]
}

impl Operation {
    fn query(self, query: &'static str) -> Operation {
        Operation { query, ..self }
    }

    fn body(self, body: &'static str) -> Operation {
        Operation { body, ..self }
    }

    fn since(self, version: u8) -> Operation {
        Operation { since: Version(version), ..self }
    }

    /// The first part of its path.
    pub fn root(&self) -> &'static str {
        self.path.split('/').nth(1).unwrap_or_default()
    }

    pub fn plugin(&self) -> &'static str {
        PLUGINS.iter().find(|plugin| plugin.0 == self.root()).map_or("", |plugin| plugin.1)
    }

    pub fn path_in(&self, version: Version) -> String {
        format!("/{}/{version}{}", self.root(), &self.path[1 + self.root().len()..])
    }

    /// The shape of a refusal. It keeps the reply's lists, empty, and loses what would be made up, such as a job's id.
    pub fn refusal_in(&self, version: Version) -> &'static str {
        let mut members = Shape::named(self.reply).members(version);
        if members.any(|member| member.kind == Kind::Integer && !member.path.contains('.')) {
            "empty"
        } else {
            self.reply
        }
    }

    pub fn filter(&self) -> MethodFilter {
        match self.method {
            "GET" => MethodFilter::GET,
            "POST" => MethodFilter::POST,
            _ => MethodFilter::DELETE,
        }
    }
}
