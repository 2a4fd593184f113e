//! Just enough HTTP/1.1 to load a server, or be one, at the cost of two system calls a message.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub(crate) const KEY: &str = "bench-key-0123456789abcdef";

pub(crate) struct Connection(BufReader<TcpStream>);

#[derive(Default)]
pub(crate) struct Message {
    pub first_line: String,
    pub body: Vec<u8>,
    /// When the body had reached each length.
    pub arrivals: Vec<(usize, Instant)>,
}

pub(crate) fn listen() -> Result<(TcpListener, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}

/// A request's bytes, made before the clock starts.
pub(crate) fn post(port: u16, path: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\nauthorization: Bearer {KEY}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

impl Connection {
    pub(crate) fn to(port: u16) -> Result<Self> {
        Self::on(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?)
    }

    pub(crate) fn on(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        Ok(Self(BufReader::with_capacity(64 << 10, stream)))
    }

    pub(crate) fn send(&mut self, message: &str) -> Result<()> {
        Ok(self.0.get_mut().write_all(message.as_bytes())?)
    }

    pub(crate) fn exchange(&mut self, request: &str) -> Result<Message> {
        self.send(request)?;
        let response = self.receive()?;
        let Message { first_line, body, .. } = &response;
        ensure!(
            first_line.contains(" 200"),
            "{first_line}: {:.400}",
            String::from_utf8_lossy(body)
        );
        Ok(response)
    }

    pub(crate) fn receive(&mut self) -> Result<Message> {
        let mut line = String::new();
        let mut message =
            Message { first_line: self.line(&mut line)?.into(), ..Message::default() };
        let (mut length, mut chunked) = (0, false);
        while let Some((name, value)) = self.line(&mut line)?.split_once(':') {
            if name.eq_ignore_ascii_case("content-length") {
                length = value.trim().parse()?;
            }
            chunked |= name.eq_ignore_ascii_case("transfer-encoding");
        }
        self.read_body(length, &mut message)?;
        while chunked {
            let length = usize::from_str_radix(self.line(&mut line)?, 16)?;
            self.read_body(length, &mut message)?;
            self.line(&mut line)?;
            chunked = length > 0;
        }
        Ok(message)
    }

    fn read_body(&mut self, length: usize, message: &mut Message) -> Result<()> {
        let read = self.0.by_ref().take(length as u64).read_to_end(&mut message.body)?;
        ensure!(read == length, "the body was cut short");
        message.arrivals.push((message.body.len(), Instant::now()));
        Ok(())
    }

    fn line<'a>(&mut self, line: &'a mut String) -> Result<&'a str> {
        line.clear();
        self.0.read_line(line)?;
        line.strip_suffix("\r\n").context("the connection was closed")
    }
}
