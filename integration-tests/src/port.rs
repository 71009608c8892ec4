//! Ports that stay free while their server restarts.

use std::{fs::File, net::TcpListener, ops::Range, sync::Mutex};

/// Below the range from which the kernel picks ports for outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;

/// A loopback port that no other test, in this process or another, will be given.
pub fn free_port() -> u16 {
    static CLAIMS: Mutex<Vec<File>> = Mutex::new(Vec::new());
    let folder = std::env::temp_dir().join("headcount-test-ports");
    std::fs::create_dir_all(&folder).expect("the temporary folder is writable");
    for port in PORTS {
        let claim = File::create(folder.join(port.to_string())).expect("a claim can be written");
        if claim.try_lock().is_ok() && TcpListener::bind(("127.0.0.1", port)).is_ok() {
            CLAIMS.lock().expect("no panic holds the claims").push(claim);
            return port;
        }
    }
    panic!("no port is free in {PORTS:?}");
}
