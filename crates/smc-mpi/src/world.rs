//! The ranks as a [`Communicator`].
//!
//! Every call, leaving included, opens with the same collective: each rank tells each what it is doing
//! and how much it will send. So whatever the others are waiting in, a rank that fails can answer it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::Count;
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Root, Source};
use smc_core::backend::Communicator;
use smc_core::{Error, Result};

/// MPI counts bytes in 32 bits.
const LONGEST_MESSAGE: usize = 1 << 30;
/// A call's kind sits above its length in one word.
const LENGTH_BITS: u32 = 56;

#[derive(Clone, Copy)]
enum Collective {
    Gather,
    Exchange,
    Finish,
    Fail,
}

#[derive(Debug)]
pub(crate) struct World {
    rank: usize,
    size: usize,
    /// The lowest rank on this machine.
    machine: usize,
    /// Holding it also keeps other threads out of MPI.
    state: Mutex<WorldState>,
}

#[derive(Debug, Default)]
struct WorldState {
    bytes_sent: u64,
    /// The rank that ended the calls, and why. All ranks learn it at once.
    ended: Option<(usize, String)>,
}

impl World {
    pub fn new(world: &SimpleCommunicator, node: &SimpleCommunicator) -> Self {
        let mut machine = world.rank();
        node.process_at_rank(0).broadcast_into(&mut machine);
        Self {
            machine: machine as usize,
            rank: world.rank() as usize,
            size: world.size() as usize,
            state: Mutex::default(),
        }
    }

    pub fn bytes_sent(&self) -> u64 {
        self.state().bytes_sent
    }

    /// Fails unless all ranks leave together, and none with a `failure`.
    pub fn leave(&self, failure: Option<String>) -> Result<()> {
        let (mut state, call) = (
            self.state(),
            failure
                .as_ref()
                .map_or(Collective::Finish, |_| Collective::Fail),
        );
        let message = failure.unwrap_or_default();
        self.open(&mut state, call, |_| message.as_bytes())?;
        state.ended = Some((self.rank, "MPI has ended".to_owned()));
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, WorldState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives how much each rank will send, if they are all making this call.
    fn open<'a>(
        &self,
        state: &mut WorldState,
        call: Collective,
        message_to: impl Fn(usize) -> &'a [u8],
    ) -> Result<Vec<usize>> {
        if let Some((rank, reason)) = &state.ended {
            return Err(Error::rank(*rank, reason));
        }
        let lengths = Vec::from_iter((0..self.size).map(|rank| message_to(rank).len() as u64));
        let announced = Vec::from_iter(
            lengths
                .iter()
                .map(|length| (call as u64) << LENGTH_BITS | length),
        );
        let (world, mut heard) = (SimpleCommunicator::world(), vec![0u64; self.size]);
        world.all_to_all_into(&announced[..], &mut heard[..]);
        let to_others = lengths.iter().sum::<u64>() - lengths[self.rank];
        state.bytes_sent += to_others + size_of_val(&announced[1..]) as u64;

        let length = |word: u64| (word % (1 << LENGTH_BITS)) as usize;
        let first_in = |call: Collective| {
            heard
                .iter()
                .position(|word| word >> LENGTH_BITS == call as u64)
        };
        let odd = heard
            .iter()
            .position(|word| (word ^ heard[0]) >> LENGTH_BITS != 0);
        let (rank, reason) = match (
            first_in(Collective::Fail),
            first_in(Collective::Finish),
            odd,
        ) {
            (Some(rank), ..) => {
                let mut reason = vec![0; length(heard[rank])];
                if rank == self.rank {
                    reason.copy_from_slice(message_to(rank));
                }
                // Open MPI takes the address of an empty vector for `MPI_IN_PLACE`, and aborts.
                if !reason.is_empty() {
                    (world.process_at_rank(rank as i32)).broadcast_into(&mut reason[..]);
                }
                (rank, String::from_utf8_lossy(&reason).into_owned())
            }
            (None, _, None) => return Ok(heard.into_iter().map(length).collect()),
            (None, Some(rank), _) => (rank, "it finished while others had work left".to_owned()),
            (None, None, Some(rank)) => {
                (rank, "it is not making the run that rank 0 is".to_owned())
            }
        };
        state.ended = Some((rank, reason.clone()));
        Err(Error::rank(rank, reason))
    }
}

impl Communicator for World {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn machine(&self) -> usize {
        self.machine
    }

    fn exchange(&self, outgoing: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let mut state = self.state();
        let lengths = self.open(&mut state, Collective::Exchange, |rank| &outgoing[rank])?;
        Ok(send_to_each(|rank| &outgoing[rank], &lengths))
    }

    fn gather(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let mut state = self.state();
        let lengths = self.open(&mut state, Collective::Gather, |_| &message)?;
        let total = lengths.iter().sum();
        if total == 0 || total > LONGEST_MESSAGE {
            return Ok(send_to_each(|_| &message, &lengths));
        }
        let counts = Vec::from_iter(lengths.iter().map(|&length| length as Count));
        let starts = (counts.iter()).scan(0, |next, count| {
            Some(std::mem::replace(next, *next + count))
        });
        let (starts, mut all) = (Vec::from_iter(starts), vec![0u8; total]);
        let mut partition = PartitionMut::new(&mut all[..], &counts[..], &starts[..]);
        SimpleCommunicator::world().all_gather_varcount_into(&message[..], &mut partition);
        let of_rank = |(&start, length): (&Count, usize)| all[start as usize..][..length].to_vec();
        Ok(starts.iter().zip(lengths).map(of_rank).collect())
    }
}

/// Gives the messages that arrive, which have these `lengths`.
fn send_to_each<'a>(message_to: impl Fn(usize) -> &'a [u8], lengths: &[usize]) -> Vec<Vec<u8>> {
    let world = SimpleCommunicator::world();
    let mut incoming = Vec::from_iter(lengths.iter().map(|&length| vec![0u8; length]));
    mpi::request::scope(|scope| {
        let mut requests = Vec::new();
        for (rank, message) in incoming.iter_mut().enumerate() {
            let process = world.process_at_rank(rank as i32);
            for piece in message.chunks_mut(LONGEST_MESSAGE) {
                requests.push(process.immediate_receive_into(scope, piece));
            }
            for piece in message_to(rank).chunks(LONGEST_MESSAGE) {
                requests.push(process.immediate_send(scope, piece));
            }
        }
        requests
            .into_iter()
            .for_each(|request| request.wait_without_status());
    });
    incoming
}
