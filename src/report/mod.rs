//! Results as text for people.

mod leaderboard;
mod table;

pub use leaderboard::leaderboard;
pub use table::{grouped, render, rounded};
