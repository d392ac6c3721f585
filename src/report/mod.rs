//! Results for people: text for a terminal, CSV for a spreadsheet, and a page for a browser.

mod findings;
mod leaderboard;
pub(crate) mod page;
pub(crate) mod sheet;
mod table;

pub use findings::{Finding, findings};
pub use leaderboard::leaderboard;
pub use page::write_page;
pub use sheet::{Cell, Sheet};
pub use table::{grouped, render, rounded};
