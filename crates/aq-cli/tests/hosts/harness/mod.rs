//! A real [`Host`] in a scratch home, logged in to a scripted [`Model`] on loopback.

mod background;
mod host;
mod model;
mod seal;

use std::net::{Ipv4Addr, TcpListener};
use std::time::{Duration, Instant};

pub(crate) use background::Background;
pub(crate) use host::Host;
pub(crate) use model::{Api, Finding, Model, Purpose, Reply, Request};
pub(crate) use seal::modules;

/// How long anything may take. It is only ever used up by a test that fails.
const PATIENCE: Duration = Duration::from_secs(300);

/// Polls until `probe` has a value.
pub(crate) fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(probe).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

/// A loopback port on which nothing listens.
pub(crate) fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match probe() {
            None if start.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(50)),
            outcome => return outcome,
        }
    }
}
