//! Drives a job through its input, with a chance to save or stop several times a second.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use super::progress_and_stopping::{Monitor, POLL_TIME};
use super::reading::CellBlock;
use super::rollout_schedule::score_rollouts;
use super::run_in_progress::Job;
use crate::error::{Error, Result};
use crate::source::Table;

/// Called wherever the job could be resumed from. It is told the cells that were taken since
/// the last call, and may stop the work with an error.
pub type Pause<'a> = &'a mut dyn FnMut(&mut Job, &[f64]) -> Result<()>;

impl Job {
    /// Learns all the `blocks` of `source`. If a fault or the user stops that, the job is saved as it stands.
    pub fn learn_input(
        &mut self,
        source: &Table,
        blocks: &Receiver<CellBlock>,
        monitor: &mut Monitor,
    ) -> Result<()> {
        monitor.setup_seconds = monitor.started.elapsed().as_secs_f64();
        monitor.start_predicting(self, source)?;
        let stopped_by = loop {
            let block = match blocks.recv_timeout(POLL_TIME) {
                Ok(block) => block,
                Err(RecvTimeoutError::Timeout) => {
                    self.trainer.catch_up();
                    CellBlock::default()
                }
                // A pipe that was cut off only seems to have ended.
                Err(_) if monitor.stop.is_raised() => break Some(Error::Interrupted),
                Err(_) => break None,
            };
            let kept_back = if block.unterminated { self.width() } else { 0 };
            let mut cells = &block.cells[..];
            match self
                .learn_cells(&mut cells, kept_back, &mut |job, taken| monitor.pause(job, taken))
            {
                Ok(()) => self.record.unlearned.extend(cells),
                Err(Error::Interrupted) if monitor.reads_pipe => {
                    self.record.unlearned.extend(cells);
                    self.record.unlearned.extend(blocks.iter().flat_map(|block| block.cells));
                    break Some(Error::Interrupted);
                }
                Err(Error::Interrupted) => break Some(Error::Interrupted),
                // A row that is out of time order leaves the learners as they were.
                Err(Error::Data(cause))
                    if self.trainer.is_sound()
                        && self.trainer.pipeline().assembler.clock.is_some() =>
                {
                    let row = self.record.last_span().rest().start;
                    break Some(Error::Data(format!("{}, row {row}: {cause}", source.name)));
                }
                Err(error) => return Err(error),
            }
            if block.fault.is_some() {
                break block.fault;
            }
        };
        source.notes().into_iter().for_each(|note| self.record.add_note(note));
        self.trainer.catch_up();
        let Some(cause) = stopped_by.or_else(|| {
            self.learn_cells(&mut &[][..], 0, &mut |job, _| monitor.pause(job, &[])).err()
        }) else {
            return Ok(());
        };
        if !self.trainer.is_sound() {
            return Err(cause);
        }
        if self.saved_rows() > 0 {
            monitor.save(self.saved_rows(), &mut |out| self.save(out))?;
            self.trainer.wait()?;
            monitor.predict(self, &[]).ok();
        }
        Err(cause)
    }

    /// Learns `cells` but for the last `kept_back`, and moves them on past what it has learned.
    pub fn learn_cells(
        &mut self,
        cells: &mut &[f64],
        kept_back: usize,
        pause: Pause,
    ) -> Result<()> {
        loop {
            self.record.traces.follow(&mut self.trainer)?;
            while self.trainer.train_step()? {
                self.record.traces.follow(&mut self.trainer)?;
                pause(self, &[])?;
            }
            pause(self, &[])?;
            if cells.len() <= kept_back {
                return Ok(());
            }
            if self.record.rollouts_at == Some(self.trainer.rows())
                && self.record.already_learned == 0
            {
                score_rollouts(self, cells)?;
            }
            let taken = self.learn_piece(&cells[..cells.len() - kept_back])?;
            let width = self.width();
            self.record.last_span().take(taken, width);
            *cells = &cells[taken.len()..];
            pause(self, taken)?;
        }
    }

    /// Learns up to the next row at which something is due, and returns the cells that it took.
    fn learn_piece<'a>(&mut self, cells: &'a [f64]) -> Result<&'a [f64]> {
        if self.record.already_learned > 0 {
            let (rows, taken) =
                self.trainer.assemble(cells, self.record.already_learned.min(1024))?;
            self.record.already_learned -= rows.len() as u64;
            return Ok(taken);
        }
        let rows = self.trainer.rows();
        let rollouts_at = self.record.rollouts_at.filter(|&stop| stop > rows).unwrap_or(u64::MAX);
        let most = self.record.traces.rows_to_next_point(rows).min(rollouts_at - rows);
        self.trainer.learn_cells(cells, most)
    }

    /// Learns the cells that were read but not learned. Nothing may be saved meanwhile.
    pub fn learn_unlearned(&mut self, monitor: &mut Monitor) -> Result<()> {
        let cells = std::mem::take(&mut self.record.unlearned);
        self.learn_cells(&mut &cells[..], 0, &mut |job, taken| {
            monitor.predict(job, taken).and_then(|()| monitor.check())
        })
    }

    /// Ends the stream, and does all the learning that is left.
    pub fn finish(&mut self, monitor: &mut Monitor) -> Result<()> {
        self.learn_unlearned(monitor)?;
        self.trainer.end_stream()?;
        while self.trainer.train_step()? {
            monitor.check()?;
        }
        self.trainer.finish()?;
        monitor.predict(self, &[])
    }
}
