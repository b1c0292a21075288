//! The write loop, views and node streams: where the pure core meets I/O.
//!
//! Connections are tasks of one thread. They read the published view, and change the cluster only by handing the
//! [`write_loop`] a closure, whose result they get once its events have committed. Whatever may be slow (large
//! listings, history, the user directory, the config file, the disk) runs on other threads.

mod accounts;
mod archiver;
mod colleagues;
mod confined;
mod controller;
mod desk;
mod disk;
mod doctor;
mod doorstep;
mod errands;
mod filters;
mod following;
mod health;
mod history;
mod holders;
mod hooks;
mod importing;
mod interactive;
mod introduction;
mod keys;
mod listings;
mod mail;
mod mirroring;
mod monitoring;
mod nodes;
mod pacer;
mod past;
mod power;
mod reconfigure;
mod records;
mod relays;
mod request_limit;
mod requests;
mod rest_server;
mod roll;
mod seat;
mod serve;
mod start;
pub mod state;
mod submits;
mod tending;
mod tokens;
mod trust;
mod upkeep;
mod versions;
mod waits;
mod watches;
mod why;
mod write_loop;

pub use start::{FLAGS, main};
