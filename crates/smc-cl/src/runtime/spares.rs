//! Keeps the memory of dropped buffers for new ones of the same size, since a driver can take longer
//! to allocate a run's buffers than to do the run.

use std::collections::VecDeque;

const MOST_SPARES: usize = 128;
/// They take no more than one part in this many of the device's memory.
const PARTS: u64 = 64;

/// The oldest comes first.
#[derive(Debug)]
pub(super) struct Spares<T> {
    kept: VecDeque<(u64, T)>,
    most_bytes: u64,
}

impl<T> Spares<T> {
    pub fn new(device_bytes: u64) -> Self {
        Self {
            kept: VecDeque::new(),
            most_bytes: device_bytes / PARTS,
        }
    }

    /// A buffer too large to be kept may need all the device's memory, so it frees the spares.
    pub fn take(&mut self, bytes: u64) -> Option<T> {
        if bytes > self.most_bytes {
            self.kept.clear();
        }
        let at = self.kept.iter().rposition(|spare| spare.0 == bytes)?;
        self.kept.remove(at).map(|spare| spare.1)
    }

    pub fn give(&mut self, bytes: u64, memory: T) {
        self.kept.push_back((bytes, memory));
        while self.kept.len() > MOST_SPARES
            || self.kept.iter().map(|spare| spare.0).sum::<u64>() > self.most_bytes
        {
            self.kept.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spare_serves_once_and_the_oldest_make_way() {
        let mut spares = Spares::new(100 * PARTS);
        for (bytes, name) in [(40, 'a'), (30, 'b'), (40, 'c')] {
            spares.give(bytes, name);
        }
        assert_eq!(
            [39, 40, 40].map(|bytes| spares.take(bytes)),
            [None, Some('c'), None]
        );
        assert_eq!([101, 30].map(|bytes| spares.take(bytes)), [None, None]);
        (0..1000).for_each(|_| spares.give(0, 'd'));
        assert_eq!(spares.kept.len(), MOST_SPARES);
    }
}
