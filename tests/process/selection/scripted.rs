//! An HTTP server whose answers a test writes: a model hub, an embeddings API or an LLM.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Debug)]
pub struct Received {
    /// The request line and the headers.
    pub head: String,
    pub body: String,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The text of a chat's user message.
    pub fn prompt(&self) -> String {
        self.json()["messages"][1]["content"].as_str().unwrap().to_owned()
    }
}

/// A status and a body; `None` never answers.
pub type Reply = Option<(u16, Vec<u8>)>;

pub struct Scripted {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    _task: AbortOnDropHandle<()>,
}

impl Scripted {
    pub async fn start(answer: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, received) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
        let (log, answer) = (received.clone(), Arc::new(answer));
        let task = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (log, answer) = (log.clone(), answer.clone());
                tokio::spawn(serve(socket, move |request| {
                    log.lock().push(request.clone());
                    answer(request)
                }));
            }
        });
        Self { url, received, _task: AbortOnDropHandle::new(task) }
    }

    /// Gives `replies` in turn, and then 500.
    pub async fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        Self::start(move |_| replies.lock().pop_front().unwrap_or(Some((500, Vec::new())))).await
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().clone()
    }
}

/// A chat completion of 100 tokens in and 7 out.
pub fn says(content: impl ToString) -> Reply {
    let message = json!({"role": "assistant", "content": content.to_string()});
    let body = json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 100, "completion_tokens": 7}});
    Some((200, body.to_string().into()))
}

async fn serve(socket: TcpStream, answer: impl FnOnce(&Received) -> Reply) -> std::io::Result<()> {
    let (mut socket, mut head) = (BufReader::new(socket), String::new());
    while !head.ends_with("\r\n\r\n") && socket.read_line(&mut head).await? > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    socket.read_exact(&mut body).await?;
    let Some((status, body)) = answer(&Received { head, body: String::from_utf8(body).unwrap() }) else {
        return socket.read_u8().await.map(drop);
    };
    let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
    socket.write_all(&[head.as_bytes(), &body].concat()).await
}
