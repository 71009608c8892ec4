//! A loopback relay between two of a test's processes, which the test can cut.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp},
    sync::{oneshot, watch},
};

use crate::free_port;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Open,
    /// Connections stay up and nothing moves, until it opens again.
    Frozen,
    /// Connections are closed.
    Cut,
}

struct Shared {
    target: String,
    wire: watch::Sender<Wire>,
    /// How many more bytes may come back before the wire is cut.
    reply_allowance: AtomicU64,
}

pub struct Proxy {
    address: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Proxy {
    /// Relays to `HOST:PORT` until it is dropped.
    pub fn to(target: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let listener = std::net::TcpListener::bind(&address).expect("the port is free");
        listener.set_nonblocking(true).expect("a socket can be non-blocking");
        let (wire, reply_allowance) = (watch::Sender::new(Wire::Open), AtomicU64::new(u64::MAX));
        let shared = Arc::new(Shared { target: target.into(), wire, reply_allowance });
        let (stop, stopped) = oneshot::channel();
        let accepting = accept(listener, shared.clone());
        std::thread::spawn(|| {
            crate::block_on(async {
                tokio::select! { _ = accepting => {}, _ = stopped => {} }
            })
        });
        Self { address, shared, _stop: stop }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn set(&self, wire: Wire) {
        self.shared.reply_allowance.store(u64::MAX, Ordering::Relaxed);
        self.shared.wire.send_replace(wire);
    }

    pub fn wire(&self) -> Wire {
        *self.shared.wire.borrow()
    }

    /// Cuts the wire once the target has sent that many more bytes.
    pub fn cut_after_replying(&self, bytes: u64) {
        self.shared.reply_allowance.store(bytes, Ordering::Relaxed);
    }

    /// How many bytes the target has sent since the last [`Self::set`].
    pub fn replied_bytes(&self) -> u64 {
        u64::MAX - self.shared.reply_allowance.load(Ordering::Relaxed)
    }
}

async fn accept(listener: std::net::TcpListener, shared: Arc<Shared>) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        tokio::spawn(relay(listener.accept().await?.0, shared.clone()));
    }
}

async fn relay(mut caller: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    let mut target = TcpStream::connect(&shared.target).await?;
    caller.set_nodelay(true)?;
    target.set_nodelay(true)?;
    let ((from_caller, to_caller), (from_target, to_target)) = (caller.split(), target.split());
    let (mut wire, unlimited) = (shared.wire.subscribe(), AtomicU64::new(u64::MAX));
    let both_ways = async {
        tokio::try_join!(
            copy(from_caller, to_target, &shared, &unlimited),
            copy(from_target, to_caller, &shared, &shared.reply_allowance),
        )
    };
    tokio::select! {
        biased;
        _ = wire.wait_for(|wire| *wire == Wire::Cut) => Ok(()),
        copied = both_ways => copied.map(drop),
    }
}

async fn copy(
    mut from: tcp::ReadHalf<'_>,
    mut to: tcp::WriteHalf<'_>,
    shared: &Shared,
    allowance: &AtomicU64,
) -> io::Result<()> {
    let (mut buffer, mut wire) = (vec![0; 64 << 10], shared.wire.subscribe());
    loop {
        let read = from.read(&mut buffer).await?;
        let _ = wire.wait_for(|wire| *wire == Wire::Open).await.map(drop);
        if read == 0 {
            return to.shutdown().await;
        }
        let allowed = allowance.load(Ordering::Relaxed).min(read as u64);
        allowance.fetch_sub(allowed, Ordering::Relaxed);
        to.write_all(&buffer[..allowed as usize]).await?;
        if allowed < read as u64 {
            shared.wire.send_replace(Wire::Cut);
        }
    }
}
