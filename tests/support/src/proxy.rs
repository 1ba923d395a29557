use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
};
use tokio_util::io::InspectReader;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Silent,
    Refusing,
    Garbling,
}

/// A TCP link to one server that a test can cut and mend.
pub struct Proxy {
    /// Connect here in place of the server.
    pub url: String,
    link: watch::Sender<Link>,
    sends: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Forwards a new loopback port to the server at `url`.
    pub async fn to(url: &str) -> Self {
        let (scheme, target) = url.split_once("://").expect("a URL");
        let (target, listener) = (target.to_owned(), TcpListener::bind("127.0.0.1:0").await.expect("a free port"));
        let url = format!("{scheme}://{}", listener.local_addr().expect("bound"));
        let (link, state) = watch::channel(Link::Up);
        let sends = Arc::<AtomicUsize>::default();
        let counter = sends.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(forward(client, target.clone(), state.clone(), counter.clone()));
            }
        });
        Self { url, link, sends, task }
    }

    /// Closes the open connections and each new one, as a dead host's neighbour would.
    pub fn refuse(&self) {
        self.link.send_replace(Link::Refusing);
    }

    /// Passes nothing more and says nothing, as a cut cable would.
    pub fn cut(&self) {
        self.link.send_replace(Link::Silent);
    }

    /// Answers each connection with noise, and closes it.
    pub fn garble(&self) {
        self.link.send_replace(Link::Garbling);
    }

    /// How often a client has sent something. Each round trip counts at least once.
    pub fn sends(&self) -> usize {
        self.sends.load(Ordering::Relaxed)
    }

    /// Passes new connections again. Those from before the cut are closed.
    pub fn mend(&self) {
        self.link.send_replace(Link::Up);
    }
}

async fn forward(
    mut client: TcpStream,
    target: String,
    mut link: watch::Receiver<Link>,
    sends: Arc<AtomicUsize>,
) -> Option<()> {
    let mut server = TcpStream::connect(target).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    let (requests, replies) = client.split();
    let requests = InspectReader::new(requests, |_| _ = sends.fetch_add(1, Ordering::Relaxed));
    let mut client = tokio::io::join(requests, replies);
    tokio::select! {
        biased;
        _ = async { link.wait_for(|link| *link != Link::Up).await.map(drop) } => {}
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return None,
    }
    let ending = *link.wait_for(|link| *link != Link::Silent).await.ok()?;
    if ending == Link::Garbling {
        let noise: Vec<u8> = (0..4096_u32).map(|index| (index * index / 7) as u8).collect();
        client.write_all(&noise).await.ok()?;
    }
    Some(())
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}
