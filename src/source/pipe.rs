//! A pipe that can be read from the top more than once, and that is never waited for in vain.

use std::fs::File;
use std::io::{Error, ErrorKind, Read, Result};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::table::Pass;
use crate::limits;

/// How long a wait lasts before the stop signal is looked at again.
const WAIT_STEP: Duration = Duration::from_millis(20);
/// The kind of error with which a pipe's bytes end early, so that `WholeLines` can tell that from
/// their real end.
pub const GAVE_UP: ErrorKind = ErrorKind::TimedOut;

/// How long looking ahead may wait in all, once a pipe has given enough lines.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    enough_lines: usize,
    wait: Duration,
}

impl Patience {
    /// Where the columns are known, and whoever writes a row may be waiting for its answer.
    pub const FOR_FIRST_ROW: Self = Self { enough_lines: 2, wait: Duration::from_millis(100) };
}

impl Default for Patience {
    fn default() -> Self {
        Self { enough_lines: 100, wait: Duration::from_secs(2) }
    }
}

/// Asks the readers of a pipe to end after the last whole line that has arrived.
#[derive(Clone, Debug, Default)]
pub struct StopSignal(Arc<AtomicBool>);

impl StopSignal {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub struct Pipe {
    state: Mutex<PipeState>,
    stop: StopSignal,
    patience: Patience,
    is_cut_short: AtomicBool,
}

struct PipeState {
    file: File,
    /// Everything that came before the last pass began.
    recorded: Vec<u8>,
    lines: usize,
    /// How long looking ahead has waited since there were enough lines.
    waited: Duration,
    has_ended: bool,
    /// After the stop signal: how many of the bytes that had arrived are still unread.
    left_at_stop: Option<u64>,
}

impl Pipe {
    /// `-` is standard input.
    pub fn open(path: &Path, stop: &StopSignal, patience: Patience) -> Result<Arc<Self>> {
        let state = PipeState {
            file: if path == "-" { system::standard_input()? } else { open_named(path, stop)? },
            recorded: Vec::new(),
            lines: 0,
            waited: Duration::ZERO,
            has_ended: false,
            left_at_stop: None,
        };
        Ok(Arc::new(Self {
            state: state.into(),
            stop: stop.clone(),
            patience,
            is_cut_short: false.into(),
        }))
    }

    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short.load(Ordering::Relaxed)
    }

    pub fn read_from_top(self: Arc<Self>, pass: Pass) -> impl Read + Send {
        PipeReader { pipe: self, pass, position: 0 }
    }

    /// Reads bytes that no reader has had yet.
    fn read_new(&self, state: &mut PipeState, pass: Pass, buffer: &mut [u8]) -> Result<usize> {
        loop {
            if self.stop.is_raised() {
                self.is_cut_short.store(false, Ordering::Relaxed);
                return state.read_after_stop(buffer);
            }
            if pass == Pass::LookAhead && state.waited >= self.patience.wait {
                self.is_cut_short.store(true, Ordering::Relaxed);
                return Err(GAVE_UP.into());
            }
            let started = Instant::now();
            let is_readable = system::wait_until_readable(&state.file, WAIT_STEP);
            if pass == Pass::LookAhead && state.lines >= self.patience.enough_lines {
                state.waited += started.elapsed();
            }
            if is_readable {
                let count = state.file.read(buffer)?;
                state.has_ended = count == 0;
                self.is_cut_short.fetch_and(!state.has_ended, Ordering::Relaxed);
                return Ok(count);
            }
        }
    }
}

impl PipeState {
    fn read_after_stop(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let left = self.left_at_stop.get_or_insert_with(|| system::unread_bytes(&self.file));
        let count = (&self.file).take(*left).read(buffer)?;
        *left -= count as u64;
        if count == 0 { Err(GAVE_UP.into()) } else { Ok(count) }
    }
}

/// Opening a named pipe blocks until it has a writer, so another thread does it.
fn open_named(path: &Path, stop: &StopSignal) -> Result<File> {
    let (sender, opened) = channel();
    let path = path.to_owned();
    std::thread::spawn(move || sender.send(File::open(path)));
    loop {
        match opened.recv_timeout(WAIT_STEP) {
            Ok(file) => return file,
            Err(RecvTimeoutError::Timeout) if !stop.is_raised() => {}
            Err(_) => return Err(GAVE_UP.into()),
        }
    }
}

struct PipeReader {
    pipe: Arc<Pipe>,
    pass: Pass,
    position: usize,
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let state = &mut *self.pipe.state.lock().unwrap_or_else(PoisonError::into_inner);
        let count = match state.recorded.get(self.position..) {
            Some(mut recorded @ [_, ..]) => recorded.read(buffer)?,
            _ if state.has_ended || buffer.is_empty() => 0,
            _ if self.pass == Pass::Last => self.pipe.read_new(state, self.pass, buffer)?,
            _ if self.position > limits::KEPT_BYTES => {
                return Err(Error::other(format!(
                    "looking ahead is past the limit of {} GiB; use a file",
                    limits::KEPT_BYTES >> 30
                )));
            }
            _ => {
                let count = self.pipe.read_new(state, self.pass, buffer)?;
                state.recorded.extend(&buffer[..count]);
                state.lines += buffer[..count].iter().filter(|&&byte| byte == b'\n').count();
                count
            }
        };
        self.position += count;
        Ok(count)
    }
}

/// Holds back a pipe's text after its last line end, and drops it if the pipe is given up on.
pub struct WholeLines<R> {
    text: R,
    held: Vec<u8>,
    /// How many of the held bytes may be handed over.
    released: usize,
}

impl<R> WholeLines<R> {
    pub fn new(text: R) -> Self {
        Self { text, held: Vec::new(), released: 0 }
    }
}

impl<R: Read> Read for WholeLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while self.released == 0 {
            let count = match self.text.read(buffer) {
                Err(error) if error.kind() == GAVE_UP => return Ok(0),
                outcome => outcome?,
            };
            let new = &buffer[..count];
            self.held.extend(new);
            if let Some(partial) = new.iter().rev().position(|byte| b"\r\n".contains(byte)) {
                self.released = self.held.len() - partial;
            } else if count == 0 || self.held.len() as u64 > limits::LINE_BYTES {
                // The parser judges a last line without an end, and a line that is too long.
                self.released = self.held.len();
                break;
            }
        }
        let count = (&self.held[..self.released]).read(buffer)?;
        self.held.drain(..count);
        self.released -= count;
        Ok(count)
    }
}

#[cfg(unix)]
mod system {
    use std::fs::File;
    use std::os::fd::AsFd;
    use std::time::Duration;

    use rustix::event::{PollFd, PollFlags, poll};

    /// Standard input without the standard library's buffer, which `poll` could not see into.
    pub fn standard_input() -> std::io::Result<File> {
        Ok(std::io::stdin().as_fd().try_clone_to_owned()?.into())
    }

    pub fn wait_until_readable(file: &File, longest: Duration) -> bool {
        let ready = poll(&mut [PollFd::new(file, PollFlags::IN)], longest.try_into().ok().as_ref());
        // Reading reports any other error.
        !matches!(ready, Ok(0) | Err(rustix::io::Errno::INTR))
    }

    pub fn unread_bytes(file: &File) -> u64 {
        // Standard input may be a file, whose rest has not arrived in a pipe's sense.
        let is_file = file.metadata().is_ok_and(|about| about.is_file());
        if is_file { 0 } else { rustix::io::ioctl_fionread(file).unwrap_or(0) }
    }
}

/// Windows cannot wait on a pipe with a time limit, so there a read blocks until bytes come.
#[cfg(windows)]
mod system {
    use std::fs::File;
    use std::os::windows::io::AsHandle;

    pub fn standard_input() -> std::io::Result<File> {
        Ok(std::io::stdin().as_handle().try_clone_to_owned()?.into())
    }

    pub fn wait_until_readable(_: &File, _: std::time::Duration) -> bool {
        true
    }

    pub fn unread_bytes(_: &File) -> u64 {
        0
    }
}
