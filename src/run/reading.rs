//! Reads an input's cells on another thread, while the learners compute.

use std::sync::mpsc::{Receiver, sync_channel};

use crate::error::{Error, Result, fail};
use crate::source::{Reader, WantedColumn};
use crate::{limits, memory};

/// Cells in one block: enough to be worth handing to another thread, yet within a cache.
const BLOCK_CELLS: usize = 1 << 17;
/// Blocks that the reader may get ahead of the learners.
const BLOCKS_AHEAD: usize = 4;

/// Whole rows of cells.
#[derive(Default)]
pub struct CellBlock {
    pub cells: Vec<f64>,
    /// Whether the input ends with the last of these rows, and with no line end after it.
    pub unterminated: bool,
    /// What stopped the reading after them.
    pub fault: Option<Error>,
}

/// The rows of `width` cells in one block.
pub fn block_rows(width: usize) -> usize {
    (BLOCK_CELLS / width.max(1)).max(64)
}

/// `reader`, once it has passed over its first `rows` rows.
pub fn skip_to(mut reader: Box<dyn Reader>, row: u64) -> Result<Box<dyn Reader>> {
    let skipped = reader.skip(row)?;
    if skipped < row {
        fail!(Data, "the input has {skipped} rows, so it cannot be read from row {row}");
    }
    Ok(reader)
}

/// Reads up to `rows` rows. The thread is left to itself, since it may be waiting on a pipe when
/// the run stops.
pub fn read_ahead(
    mut reader: Box<dyn Reader>,
    mut wanted: Vec<WantedColumn>,
    mut rows: u64,
) -> Receiver<CellBlock> {
    let (sender, blocks) = sync_channel(BLOCKS_AHEAD);
    let width = wanted.len().max(1);
    std::thread::spawn(move || {
        while rows > 0 {
            let count = rows.min(block_rows(width) as u64) as usize;
            let mut block =
                CellBlock { cells: Vec::with_capacity(count * width), ..CellBlock::default() };
            match reader.read(&mut wanted, count, &mut block.cells) {
                Ok(0) => return,
                Ok(count) => {
                    rows -= count as u64;
                    block.unterminated = reader.last_row_is_unterminated();
                }
                Err(fault) => {
                    rows = 0;
                    block.fault = Some(fault);
                }
            }
            // A writer may finish that line at any moment, and its rest must not be taken for a row.
            let is_last = block.unterminated;
            if sender.send(block).is_err() || is_last {
                return;
            }
        }
    });
    blocks
}

/// All the blocks as one, for an ensemble.
pub fn join(blocks: Receiver<CellBlock>) -> Result<CellBlock> {
    let mut cells = Vec::new();
    let mut last = CellBlock::default();
    for block in blocks {
        let bytes = (cells.len() + block.cells.len()) * size_of::<f64>();
        if bytes > limits::KEPT_BYTES {
            let most = limits::KEPT_BYTES >> 30;
            fail!(
                Data,
                "the transitions are past the limit of {most} GiB; use `rows`, and `resume` for the rest"
            );
        } else if block.cells.len() > cells.capacity() - cells.len() {
            memory::check(2 * bytes, "the transitions", "use `rows`, and `resume` for the rest")?;
        }
        cells.extend_from_slice(&block.cells);
        last = block;
    }
    Ok(CellBlock { cells, ..last })
}

/// A block, in the form that `read_ahead` gives.
pub fn only(block: CellBlock) -> Receiver<CellBlock> {
    let (sender, blocks) = sync_channel(1);
    sender.send(block).expect("the receiver is here");
    blocks
}
