//! Slurm's `/slurm`, `/slurmdb` and `/util` API: routes each operation of each version to its one implementation.

mod account_edits;
mod accounts;
mod body;
mod call;
mod database;
mod fields;
mod history;
mod job_orders;
mod jobs;
mod nodes;
pub mod openapi;
mod operations;
pub mod refusal;
mod sink;
mod submit;

use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::extract::{Query, RawPathParams};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::routing::{get, on};
use axum::{Extension, Router};
use call::{Asked, Call, Said};
use drover_json::{Syntax, Version};
use futures_util::future::Either;
use operations::Operation;
use sink::Sink;

use crate::session::joined;
use crate::{Fault, Peer, Session};

/// The first part of a path, with Slurm's name for what lies under it.
pub const PLUGINS: [(&str, &str); 3] = [("slurm", "slurmctld"), ("slurmdb", "slurmdbd"), ("util", "util")];

/// What a server serves of the API, and how.
#[derive(Clone)]
pub struct Offer {
    pub versions: Vec<Version>,
    pub plugins: Vec<&'static str>,
    pub json: Syntax,
}

impl Default for Offer {
    fn default() -> Offer {
        Offer { versions: Version::ALL.into(), plugins: PLUGINS.map(|plugin| plugin.1).into(), json: Syntax::Compact }
    }
}

impl Offer {
    /// Each operation in each of its versions.
    fn operations(&self) -> impl Iterator<Item = (Operation, Version)> {
        let offered = operations::all().into_iter().filter(|operation| self.plugins.contains(&operation.plugin()));
        offered.flat_map(move |operation| {
            let has = move |version: &Version| self.versions.contains(version) && *version >= operation.since;
            Version::ALL.into_iter().filter(has).map(move |version| (operation, version))
        })
    }
}

pub fn routes(offer: &Offer) -> Router {
    let (mut router, json, described) = (Router::new(), offer.json, offer.clone());
    for (operation, version) in offer.operations() {
        let handler = async move |Extension(session), Extension(peer), path, uri, headers: HeaderMap, body| {
            let syntax = if names_yaml(&headers, ACCEPT.as_str()) { Syntax::Yaml } else { json };
            let (name, query) = parameters(&path, &uri)?;
            let asked = Asked { operation, version, syntax, name, query, session, peer };
            answer(asked, &headers, body).await
        };
        let path = operation.path_in(version);
        for ending in ["", "/"] {
            router = router.route(&format!("{}{ending}", path.trim_end_matches('/')), on(operation.filter(), handler));
        }
    }
    let document = Arc::new(LazyLock::new(move || openapi::document(&described).to_string()));
    let describe = get(async move || ([(CONTENT_TYPE, "application/json")], String::clone(&document)));
    ["/openapi", "/openapi.json", "/openapi/v3"].into_iter().fold(router, |all, path| all.route(path, describe.clone()))
}

/// The path's one parameter, if it has one, and the query's.
fn parameters(path: &RawPathParams, uri: &Uri) -> Result<(String, Vec<(String, String)>), Fault> {
    let Query(query) = Query::try_from_uri(uri).map_err(|rejection| Fault::in_field("the query", rejection))?;
    Ok((path.iter().map(|(_, value)| value).collect(), query))
}

/// Whether YAML is the first type in the header.
fn names_yaml(headers: &HeaderMap, name: &str) -> bool {
    let types = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    types.split([',', ';']).next().is_some_and(|first| first.trim().ends_with("yaml"))
}

async fn answer(asked: Asked, headers: &HeaderMap, body: Body) -> Result<Response, Fault> {
    let body = body::receive(body, names_yaml(headers, CONTENT_TYPE.as_str())).await?;
    let (sink, response) = Sink::new(asked.syntax);
    let (session, Peer { address, .. }): (Session, _) = (asked.session.clone(), asked.peer.clone());
    let (method, path) = (asked.operation.method, asked.operation.path);
    // To hand a request to a thread and back costs as much as all else that a submit takes here.
    let said = (path == submit::PATH && body.is_small()).then(|| Said::read(&asked, &body));
    let working = match said {
        // It is carried out even if the caller hangs up.
        Some(mut said) if submit::is_plain(&said) => Either::Left(joined(tokio::spawn(async move {
            let heard = async { asked.session.call(submit::plain_batch(&mut said)?).await }.await;
            let tell = |call: &mut Call<'_>| submit::tell_of_batch(call, heard?);
            Call::answer(&asked, said, &mut asked.session.spare_client(), sink, tell)
        }))),
        said => Either::Right(session.ask(move |client| {
            let said = said.unwrap_or_else(|| Said::read(&asked, &body));
            Call::answer(&asked, said, client, sink, asked.operation.run)
        })),
    };
    let response = match response.await {
        Ok(response) => response,
        // The work could not begin.
        Err(_) => return working.await.map(|()| Response::default()),
    };
    let (user, status) = (&session.caller.user, response.status());
    tracing::info!(target: drover_daemon::log::DETAIL, "{method} {path} by {user} from {address}: {status}");
    Ok(response)
}
