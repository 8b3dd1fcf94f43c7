//! What the members of a split population say to each other.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec, pod_read_unaligned};

use crate::backend::{Communicator, Pass};
use crate::{Error, Precision, Result, memory};

/// Words and numbers for one member.
pub(super) struct Message {
    pub member: usize,
    pub words: Vec<u32>,
    /// The numbers travel in the run's precision.
    pub numbers: Vec<f64>,
}

pub(super) struct Link {
    pub communicator: Arc<dyn Communicator>,
    precision: Precision,
    /// Each rank's first member, then the number of members.
    firsts: Vec<usize>,
    /// A hash of all the calls that this rank has had, which must equal every other rank's.
    calls: DefaultHasher,
}

impl Link {
    pub fn new(
        communicator: Arc<dyn Communicator>,
        precision: Precision,
        local_members: usize,
    ) -> Result<Self> {
        let mut link = Self {
            communicator,
            precision,
            firsts: vec![0],
            calls: DefaultHasher::new(),
        };
        link.note(precision);
        for count in link.gather(&[local_members])? {
            link.firsts.push(link.members() + count);
        }
        Ok(link)
    }

    /// The number of members on all ranks together.
    pub fn members(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    pub fn first_local_member(&self) -> usize {
        self.firsts[self.communicator.rank()]
    }

    pub fn note(&mut self, call: impl Hash) {
        if self.communicator.size() > 1 {
            call.hash(&mut self.calls);
        }
    }

    pub fn note_numbers<'a>(&mut self, numbers: impl IntoIterator<Item = &'a f64>) {
        if self.communicator.size() > 1 {
            (numbers.into_iter()).for_each(|number| self.calls.write_u64(number.to_bits()));
        }
    }

    pub fn note_pass(&mut self, pass: &Pass) {
        if self.communicator.size() > 1 {
            self.note((pass.resample).map(|resample| {
                (
                    resample.scheme,
                    resample.children,
                    resample.threshold.to_bits(),
                )
            }));
            self.note(format!("{:?}", pass.statistics));
            pass.programs()
                .for_each(|program| self.note(program.digest()));
        }
    }

    /// Refuses `bytes` of the host's memory unless they fit beside what this machine's other ranks
    /// ask for. A member's own check cannot tell, as untouched memory still counts as free.
    pub fn check_host(&self, bytes: u128) -> Result<()> {
        let machine = self.communicator.machine() as u128;
        let claims = self.gather(&[[machine, bytes]])?;
        let here = claims.iter().filter(|claim| claim[0] == machine);
        memory::check_machine(here.map(|claim| claim[1]).sum())
    }

    /// Each rank's entries, in turn.
    pub fn gather<T: Pod>(&self, entries: &[T]) -> Result<Vec<T>> {
        Ok(pod_collect_to_vec(
            &self.gather_each(cast_slice(entries))?.concat(),
        ))
    }

    pub fn gather_each(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut all =
            (self.communicator).gather([bytes, &self.calls.finish().to_le_bytes()].concat())?;
        let mut hashes =
            (all.iter_mut()).map(|bytes| bytes.split_off(bytes.len().saturating_sub(8)));
        let first = hashes.next();
        match hashes.position(|other| Some(other) != first) {
            None => Ok(all),
            Some(later) => Err(Error::rank(
                later + 1,
                "it has other data, parameters or settings than rank 0, or another model or seed",
            )),
        }
    }

    /// Fails on all ranks if a call failed on any. A lack of memory stays one, since an algorithm may answer
    /// it with a smaller request.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let (sizes, text) = match &outcome {
            Ok(_) => ([0, 0], String::new()),
            Err(Error::Memory {
                place,
                needed,
                available,
            }) => ([*needed, *available], place.clone()),
            Err(error) => ([0, 0], error.to_string()),
        };
        let all = self.gather_each(&[cast_slice(&sizes), text.as_bytes()].concat())?;
        let failed = all.iter().position(|one| one.len() > size_of_val(&sizes));
        let Some(rank) = failed.filter(|&rank| rank != self.communicator.rank()) else {
            return outcome;
        };
        let (sizes, text) = all[rank].split_at(size_of_val(&sizes));
        let text = String::from_utf8_lossy(text);
        Err(match pod_read_unaligned::<[u128; 2]>(sizes) {
            [0, _] => Error::rank(rank, text),
            [needed, available] => Error::Memory {
                place: format!("{text} of rank {rank}"),
                needed,
                available,
            },
        })
    }

    /// Delivers the messages, and gives those for this rank's members.
    pub fn post(&self, messages: Vec<Message>) -> Result<Vec<Message>> {
        let (mut outgoing, mut received) = (vec![Vec::new(); self.communicator.size()], Vec::new());
        for message in messages {
            let rank = self
                .firsts
                .partition_point(|&first| first <= message.member)
                - 1;
            match rank == self.communicator.rank() {
                true => received.push(message),
                false => self.encode(&message, &mut outgoing[rank]),
            }
        }
        for bytes in self.communicator.exchange(outgoing)? {
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                let message = self.decode(&mut rest);
                received.push(
                    message.ok_or_else(|| Error::Backend("the ranks are out of step".into()))?,
                );
            }
        }
        Ok(received)
    }

    fn encode(&self, message: &Message, out: &mut Vec<u8>) {
        let sizes = [message.member, message.words.len(), message.numbers.len()];
        out.extend_from_slice(cast_slice(&sizes));
        out.extend_from_slice(cast_slice(&message.words));
        match self.precision {
            Precision::F32 => out.extend(
                message
                    .numbers
                    .iter()
                    .flat_map(|&x| (x as f32).to_ne_bytes()),
            ),
            Precision::F64 => out.extend_from_slice(cast_slice(&message.numbers)),
        }
    }

    fn decode(&self, rest: &mut &[u8]) -> Option<Message> {
        fn take<T: Pod>(rest: &mut &[u8], count: usize) -> Option<Vec<T>> {
            (rest.split_off(..count.checked_mul(size_of::<T>())?)).map(pod_collect_to_vec)
        }
        let [member, words, numbers] = take::<[usize; 3]>(rest, 1)?[0];
        Some(Message {
            member,
            words: take(rest, words)?,
            numbers: match self.precision {
                Precision::F32 => take::<f32>(rest, numbers)?
                    .into_iter()
                    .map(f64::from)
                    .collect(),
                Precision::F64 => take(rest, numbers)?,
            },
        })
    }
}
