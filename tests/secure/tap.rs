//! A relay to the test stack's master that keeps what the sink sends.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Tap {
    /// The line of `[hbase]` that leads through it.
    pub servers: String,
    sent: Arc<Mutex<Vec<u8>>>,
}

impl Tap {
    pub fn new() -> Tap {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let servers = format!("servers = 'localhost:{}'", listener.local_addr().unwrap().port());
        let tap = Tap { servers, sent: Arc::default() };
        let sent = Arc::clone(&tap.sent);
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut server = TcpStream::connect("127.0.0.1:16100").unwrap();
                let (mut replies, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut replies, &mut back));
                let mut buffer = [0; 4096];
                while let Ok(length @ 1..) = client.read(&mut buffer) {
                    sent.lock().unwrap().extend(&buffer[..length]);
                    server.write_all(&buffer[..length]).unwrap();
                }
            }
        });
        tap
    }

    pub fn count(&self, bytes: &[u8]) -> usize {
        memchr::memmem::find_iter(&self.sent.lock().unwrap(), bytes).count()
    }
}
