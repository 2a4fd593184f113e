//! Connections, endpoints and bodies: all of the gateway's I/O.

mod access;
mod body;
mod generate;
mod loop_detection;
mod middleware;
mod routes;
mod server;
mod stream;
mod turn;

pub(crate) use routes::router;
pub(crate) use server::serve;
