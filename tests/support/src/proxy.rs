use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
};

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Silent,
    Refusing,
}

/// A TCP link to one server that a test can cut and mend.
pub struct Proxy {
    /// Connect here in place of the server.
    pub url: String,
    link: watch::Sender<Link>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Forwards a new loopback port to the server at `url`.
    pub async fn to(url: &str) -> Self {
        let (scheme, target) = url.split_once("://").expect("a URL");
        let (target, listener) = (target.to_owned(), TcpListener::bind("127.0.0.1:0").await.expect("a free port"));
        let url = format!("{scheme}://{}", listener.local_addr().expect("bound"));
        let (link, state) = watch::channel(Link::Up);
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(forward(client, target.clone(), state.clone()));
            }
        });
        Self { url, link, task }
    }

    /// Closes the open connections and each new one, as a dead host's neighbour would.
    pub fn refuse(&self) {
        self.link.send_replace(Link::Refusing);
    }

    /// Passes nothing more and says nothing, as a cut cable would.
    pub fn cut(&self) {
        self.link.send_replace(Link::Silent);
    }

    /// Passes new connections again. Those from before the cut are closed.
    pub fn mend(&self) {
        self.link.send_replace(Link::Up);
    }
}

async fn forward(mut client: TcpStream, target: String, mut link: watch::Receiver<Link>) -> Option<()> {
    let mut server = TcpStream::connect(target).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    tokio::select! {
        biased;
        _ = async { link.wait_for(|link| *link != Link::Up).await.map(drop) } => {}
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return None,
    }
    link.wait_for(|link| *link != Link::Silent).await.ok().map(drop)
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}
