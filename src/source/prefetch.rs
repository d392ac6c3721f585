//! Reads and unzips a file on another thread, while its text is parsed.

use std::io::{Cursor, Read, Result};
use std::sync::mpsc::{Receiver, sync_channel};

/// Enough text to be worth parsing on several cores.
pub const CHUNK_BYTES: usize = 2 << 20;
const CHUNKS_AHEAD: usize = 2;

pub struct Prefetcher {
    chunks: Receiver<Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
}

impl Prefetcher {
    pub fn new(mut file: impl Read + Send + 'static) -> Self {
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        std::thread::spawn(move || {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK_BYTES);
                let outcome = file.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
                // The bytes before a fault are still good.
                let is_wanted = chunk.is_empty() || sender.send(Ok(chunk)).is_ok();
                match outcome {
                    Ok(1..) if is_wanted => {}
                    Ok(_) => return Ok(()),
                    Err(error) => return sender.send(Err(error)),
                }
            }
        });
        Self { chunks, chunk: Cursor::default() }
    }
}

impl Read for Prefetcher {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            self.chunk = Cursor::new(self.chunks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.chunk.read(buffer)
    }
}
