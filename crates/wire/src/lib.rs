//! The messages between programs, and the local socket that commands use.

pub mod api;
pub mod cells;
pub mod client;
pub mod config;
pub mod controllers;
pub mod doctor;
pub mod frame;
pub mod history;
pub mod import;
pub mod interactive;
pub mod listing;
pub mod monitoring;
pub mod node;
pub mod request;
pub mod request_kind;
pub mod socket;
pub mod standing;
pub mod statistics;
pub mod story;
pub mod trust;
pub mod upkeep;
pub mod watch;

drover_model::compile_codec!(request::Request, request::Relayed, request::Reply, node::ToNode, node::FromNode);
