//! Two threads as the ranks of one run, of which only the first can reach the file.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use smc::prelude::*;
use smc::{Error, Result};
use smc_core::backend::{Communicator, Population, Request};

use super::{fresh_path, runs, stopping};

#[derive(Debug)]
struct Pair {
    rank: usize,
    outgoing: Sender<Vec<u8>>,
    incoming: Mutex<Receiver<Vec<u8>>>,
}

impl Communicator for Pair {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        2
    }

    fn exchange(&self, mut messages: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let other = &mut messages[1 - self.rank];
        self.outgoing.send(std::mem::take(other)).unwrap();
        *other = self.incoming.lock().unwrap().recv().unwrap();
        Ok(messages)
    }
}

/// Each rank has a whole copy of every population.
struct Rank(Arc<Pair>);

impl Backend for Rank {
    fn precision(&self) -> Precision {
        Precision::F64
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        Cpu::new().allocate(request)
    }

    fn communicator(&self) -> Arc<dyn Communicator> {
        self.0.clone()
    }
}

fn together(run: &runs::Run, [first, second]: [Checkpoint; 2]) -> [Result<String>; 2] {
    let [(to_first, for_first), (to_second, for_second)] = [channel(), channel()];
    let ranks = [
        (0, to_second, for_first, first),
        (1, to_first, for_second, second),
    ];
    std::thread::scope(|scope| {
        let threads = ranks.map(|(rank, outgoing, incoming, checkpoint)| {
            let incoming = Mutex::new(incoming);
            let backend = Rank(Arc::new(Pair {
                rank,
                outgoing,
                incoming,
            }));
            scope.spawn(move || run.on(&backend, Some(checkpoint)))
        });
        threads.map(|thread| thread.join().unwrap())
    })
}

#[test]
fn ranks_stop_save_and_resume_as_one() {
    for (name, run) in runs::each_kind() {
        let (folder, path) = fresh_path();
        let unreachable = folder.path().join("missing/run.smc");
        for outcome in together(&run, [Checkpoint::new(&path), stopping(&unreachable)]) {
            assert!(matches!(outcome, Err(Error::Interrupted { .. })), "{name}");
        }
        let impatient = Checkpoint::new(unreachable).every(Duration::ZERO);
        for outcome in together(&run, [Checkpoint::new(&path), impatient]) {
            assert_eq!(
                outcome.unwrap(),
                run.on(&Engine::cpu(), None).unwrap(),
                "{name}"
            );
        }
    }
}
