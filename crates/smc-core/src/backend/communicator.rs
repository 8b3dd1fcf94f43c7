//! The processes that run one program together.

use std::fmt::Debug;

use crate::Result;
use crate::random::fresh_seed;

/// Ranks that each run the same algorithm, and so make the same calls in the same order.
///
/// Once one has failed or left, every call of the others fails with its message.
pub trait Communicator: Debug + Send + Sync {
    fn rank(&self) -> usize;

    fn size(&self) -> usize;

    /// A node id, equal for all ranks on one machine.
    fn machine(&self) -> usize {
        0
    }

    /// Sends a message to each rank, and gives the message from each. Empty ones cost next to nothing.
    fn exchange(&self, outgoing: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>>;

    /// Gives every rank's message to all.
    fn gather(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        self.exchange(vec![message; self.size()])
    }
}

impl dyn Communicator {
    /// Whether this is the rank that touches files.
    pub fn is_first(&self) -> bool {
        self.rank() == 0
    }

    /// Gives all the bytes that the first rank alone makes.
    pub fn broadcast(&self, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let message = self.is_first().then(make).transpose()?;
        Ok(self.gather(message.unwrap_or_default())?.swap_remove(0))
    }

    /// Whether a condition holds on any rank. A clock or a signal must be read through this.
    pub fn any(&self, holds: bool) -> Result<bool> {
        Ok(self.gather(vec![holds.into()])?.contains(&vec![1]))
    }

    /// The seed that was given, or a fresh one that all ranks share.
    pub fn seed(&self, given: Option<u64>) -> Result<u64> {
        if let Some(seed) = given {
            return Ok(seed);
        }
        let bytes = self.broadcast(|| Ok(fresh_seed().to_le_bytes().into()))?;
        Ok((bytes.iter().rev()).fold(0, |seed, &byte| seed << 8 | u64::from(byte)))
    }
}

/// A process by itself.
#[derive(Debug)]
pub struct SingleProcess;

impl Communicator for SingleProcess {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn exchange(&self, outgoing: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        Ok(outgoing)
    }
}
