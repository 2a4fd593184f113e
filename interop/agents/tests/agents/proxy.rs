//! A company's proxy. Only it can find the model's host, and it cannot reach the user's loopback.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::lab::Lab;

const MODEL_HOST: &str = "model.test";

pub(crate) struct Proxy {
    pub url: String,
    /// The scripted model's address behind it.
    pub model_url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub(crate) async fn start(lab: &Lab) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            model_url: lab.model.url().replace("127.0.0.1", MODEL_HOST),
            asked: Arc::default(),
        };
        let (model, asked) = (lab.model.url().replace("http://", ""), proxy.asked.clone());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(relay(socket, model.clone(), asked.clone()));
            }
        });
        proxy
    }

    /// The requests for loopback that came to it.
    pub(crate) fn misdirected(&self) -> Vec<String> {
        let asked = self.asked.lock().unwrap();
        let is_local = |line: &&String| line.contains("127.0.0.") || line.contains("localhost");
        asked.iter().filter(is_local).cloned().collect()
    }
}

async fn relay(
    socket: TcpStream,
    model: String,
    asked: Arc<Mutex<Vec<String>>>,
) -> std::io::Result<()> {
    let (mut agent, mut head) = (BufReader::new(socket), String::new());
    while !head.ends_with("\r\n\r\n") && agent.read_line(&mut head).await? > 0 {}
    let request = head.lines().next().unwrap_or_default();
    asked.lock().unwrap().push(request.into());
    if !request.contains(MODEL_HOST) {
        return agent.write_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n").await;
    }
    let mut model = TcpStream::connect(model).await?;
    match request.starts_with("CONNECT") {
        true => agent.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        false => model.write_all(head.as_bytes()).await?,
    }
    copy_bidirectional(&mut agent, &mut model).await.map(drop)
}
