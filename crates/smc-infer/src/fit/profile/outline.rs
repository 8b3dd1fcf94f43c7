//! The profile as far as it is known, on the unconstrained scale, and where to look next.

/// Half the 95% quantile of χ² with one degree of freedom.
pub(super) const CUTOFF: f64 = 1.920_729_410_347_062;
/// The grid reaches to where the profile has fallen this far.
pub(super) const REACH: f64 = 4.5;
/// The sign of each side's direction.
pub(super) const OUTWARDS: [f64; 2] = [-1.0, 1.0];
/// A point that has fallen further than this says little about where the profile falls by `REACH`.
const OVERSHOOT: f64 = 5.0 * REACH;
/// The scouts on one side in one wave.
const SCOUTS: usize = 4;
/// An exact crossing is found when the profile is this near to the cut-off, or is bracketed within this
/// share of a width.
const TOLERANCES: [f64; 2] = [1e-6, 1e-7];

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub coordinate: f64,
    pub height: f64,
    /// How many searches have been held there.
    pub tries: usize,
}

pub(super) struct Outline {
    /// In rising order of their coordinates.
    pub nodes: Vec<Node>,
    pub top: Node,
    /// The peak's sd while the other parameters stay, which the profile's is no less than.
    pub width: f64,
    /// The coordinates beyond which it does not look.
    pub limits: [f64; 2],
}

impl Outline {
    /// There must be a node.
    pub fn new(mut nodes: Vec<Node>, width: f64, limits: [f64; 2]) -> Self {
        nodes.sort_by(|a, b| a.coordinate.total_cmp(&b.coordinate));
        let higher = |best: Node, &node: &Node| {
            if node.height > best.height {
                node
            } else {
                best
            }
        };
        Self {
            top: nodes.iter().fold(nodes[0], higher),
            nodes,
            width,
            limits,
        }
    }

    /// The outermost node on this side that has fallen by no more than `fall`, and any next one.
    pub fn bracket(&self, side: usize, fall: f64) -> (Node, Option<Node>) {
        let mut inwards = self.nodes.clone();
        if side == 1 {
            inwards.reverse();
        }
        let inner = inwards
            .iter()
            .position(|node| self.top.height - node.height <= fall);
        let inner = inner.expect("the top has not fallen");
        (
            inwards[inner],
            inner.checked_sub(1).map(|outer| inwards[outer]),
        )
    }

    /// Where the profile last falls by this much. The fall's square root is interpolated, since that is
    /// straight for a quadratic.
    pub fn crossing(&self, side: usize, fall: f64) -> Option<f64> {
        let (inner, outer) = self.bracket(side, fall);
        let [near, far] = [inner, outer?].map(|node| (self.top.height - node.height).sqrt());
        let share = (fall.sqrt() - near) / (far - near);
        Some(inner.coordinate + share * (outer?.coordinate - inner.coordinate))
    }

    /// The coordinates that would show where the profile falls by `REACH`. There are none once it is known
    /// on both sides, or known not to fall so far.
    pub fn scouts(&self) -> Vec<f64> {
        let mut scouts = Vec::new();
        for (side, outwards) in OUTWARDS.into_iter().enumerate() {
            match self.bracket(side, REACH) {
                (inner, None) if outwards * (self.limits[side] - inner.coordinate) > 0.0 => {
                    let gone = (inner.coordinate - self.top.coordinate).abs();
                    let (first, ratio) = match gone < self.width {
                        true => (1.5 * self.width, 2.0),
                        false => (3.0 * gone, 3.0),
                    };
                    let distances =
                        std::iter::successors(Some(first), |distance| Some(ratio * distance));
                    let scout =
                        |distance| self.within_limits(self.top.coordinate + outwards * distance);
                    scouts.extend(distances.take(SCOUTS).map(scout));
                }
                (inner, Some(outer)) if self.top.height - outer.height > OVERSHOOT => {
                    let step = (outer.coordinate - inner.coordinate) / (SCOUTS + 1) as f64;
                    if step.abs() > self.width / 50.0 {
                        scouts.extend((1..=SCOUTS).map(|k| inner.coordinate + k as f64 * step));
                    }
                }
                _ => {}
            }
        }
        scouts.dedup();
        scouts
    }

    /// The coordinates that would narrow down where an exact profile crosses the cut-off.
    pub fn refinements(&self) -> Vec<f64> {
        let mut wanted = Vec::new();
        for side in 0..2 {
            let (inner, Some(outer)) = self.bracket(side, CUTOFF) else {
                continue;
            };
            let is_on_it =
                |node: Node| (self.top.height - node.height - CUTOFF).abs() < TOLERANCES[0];
            if is_on_it(inner) || is_on_it(outer) {
                continue;
            } else if (outer.coordinate - inner.coordinate).abs() > TOLERANCES[1] * self.width {
                wanted.push(0.5 * (inner.coordinate + outer.coordinate));
                wanted.extend(
                    self.crossing(side, CUTOFF)
                        .filter(|_| outer.height.is_finite()),
                );
            } else if outer.tries == 1 {
                // The profile jumps, perhaps only because that search began too far from its peak.
                wanted.push(outer.coordinate);
            }
        }
        wanted
    }

    pub fn within_limits(&self, coordinate: f64) -> f64 {
        coordinate.max(self.limits[0]).min(self.limits[1])
    }
}
