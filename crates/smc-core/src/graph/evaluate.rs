//! Runs a program for one point on the host, for the small sequential parts of an algorithm.

use std::collections::HashMap;

use super::{LoopId, Node, Op, Program, Value, index_below};
use crate::backend::Float;

type Nodes = Vec<(Value, Op)>;

/// A program, with the value that each node last had.
pub struct Evaluator<'a, F> {
    program: &'a Program,
    top_level: Nodes,
    /// Those that depend on more than constants and parameters.
    changing: Nodes,
    bodies: HashMap<LoopId, Nodes>,
    state: EvaluatorState<F>,
}

struct EvaluatorState<F> {
    values: Vec<F>,
    /// Each loop's index and carried values.
    loops: HashMap<LoopId, (u32, Vec<F>)>,
}

impl<'a, F: Float> Evaluator<'a, F> {
    /// Prepares to compute `roots`.
    pub fn new(program: &'a Program, roots: impl IntoIterator<Item = Value>) -> Self {
        let needed = program.needed(roots);
        let (mut top_level, mut bodies) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        let mut changes = vec![false; needed.last().map_or(0, |last| last.index() + 1)];
        for &value in &needed {
            let Node { op, scope, .. } = *program.node(value);
            match scope {
                None => top_level.push((value, op)),
                Some(id) => bodies.entry(id).or_default().push((value, op)),
            }
            changes[value.index()] = match op {
                Op::Constant(_) | Op::Epsilon | Op::Parameter(_) => false,
                Op::SeriesAt(..) | Op::Fetch(..) | Op::Repeat(_) => true,
                _ => {
                    let items = op.list().map_or(&[][..], |list| program.items(list));
                    let mut operands = items.iter().copied().chain(op.operands()).peekable();
                    operands.peek().is_none() || operands.any(|operand| changes[operand.index()])
                }
            };
        }
        let state = EvaluatorState {
            values: vec![F::default(); changes.len()],
            loops: HashMap::new(),
        };
        Self {
            program,
            changing: Vec::from_iter(
                top_level
                    .iter()
                    .copied()
                    .filter(|node| changes[node.0.index()]),
            ),
            top_level,
            bodies,
            state,
        }
    }

    /// `input` gives the value of each column, parameter, draw and other input.
    pub fn run(&mut self, input: impl Fn(Op) -> f64) {
        self.state
            .run(self.program, &self.top_level, &self.bodies, &input);
    }

    /// As [`run`](Self::run), with the parameters of the last call of that.
    pub fn run_again(&mut self, input: impl Fn(Op) -> f64) {
        self.state
            .run(self.program, &self.changing, &self.bodies, &input);
    }

    /// Whether [`run_again`](Self::run_again) can change this root.
    pub fn changes(&self, root: Value) -> bool {
        (self.changing.binary_search_by_key(&root, |node| node.0)).is_ok()
    }

    #[inline]
    pub fn get(&self, root: Value) -> f64 {
        self.state.values[root.index()].into()
    }
}

impl<F: Float> EvaluatorState<F> {
    fn run(
        &mut self,
        program: &Program,
        nodes: &[(Value, Op)],
        bodies: &HashMap<LoopId, Nodes>,
        input: &impl Fn(Op) -> f64,
    ) {
        for &(node, op) in nodes {
            let Op::Repeat(id) = op else {
                self.values[node.index()] = self.compute(program, op, input);
                continue;
            };
            let body = program.body(id);
            let (mut carried, mut go) = (&body.initial, body.enter);
            for index in 0..=body.limit {
                let numbers = carried.iter().map(|x| self.values[x.index()]).collect();
                self.loops.insert(id, (index, numbers));
                if index == body.limit || self.values[go.index()] == F::default() {
                    break;
                }
                self.run(
                    program,
                    bodies.get(&id).map_or(&[], Vec::as_slice),
                    bodies,
                    input,
                );
                (carried, go) = (&body.next, body.again);
            }
        }
    }

    #[inline(always)]
    fn compute(&self, program: &Program, op: Op, input: &impl Fn(Op) -> f64) -> F {
        let get = |value: Value| self.values[value.index()];
        match op {
            Op::Constant(bits) => F::constant(f64::from_bits(bits)),
            Op::Epsilon => F::constant(F::PRECISION.epsilon()),
            Op::Alias(x) => get(x),
            Op::Unary(function, x) => function.apply(get(x)),
            Op::Binary(function, x, y) => function.apply(get(x), get(y)),
            Op::MulAdd(x, y, z) => get(x).mul_add(get(y), get(z)),
            Op::Select(holds, yes, no) => get(if get(holds) == F::default() { no } else { yes }),
            Op::Lookup(table, index) => {
                let entry = index_below(get(index), table.length);
                F::constant(entry.map_or(f64::NAN, |k| program.tables()[table.offset as usize + k]))
            }
            Op::SeriesAt(index, offset) => {
                let entry = index_below(get(index), u32::MAX - offset);
                F::constant(entry.map_or(f64::NAN, |k| input(Op::Series(k as u32 + offset))))
            }
            Op::Element(list, index) => {
                let items = program.items(list);
                let item = index_below(get(index), items.len() as u32);
                item.map_or(F::constant(f64::NAN), |k| get(items[k]))
            }
            Op::Dot(list, table) => {
                let terms = program
                    .items(list)
                    .iter()
                    .zip(&program.tables()[table.offset as usize..]);
                terms.fold(F::default(), |sum, (&item, &entry)| {
                    get(item).mul_add(F::constant(entry), sum)
                })
            }
            Op::Quantile(count, u, size, p) => count.quantile(get(u), get(size), get(p)),
            Op::Index(id) => F::constant(self.loops[&id].0.into()),
            Op::Carried(id, k) => self.loops[&id].1[k as usize],
            Op::Result(repeat, k) => match program.node(repeat).op {
                Op::Repeat(id) => self.loops[&id].1[k as usize],
                other => unreachable!("{other:?} has no results"),
            },
            other => F::constant(input(other)),
        }
    }
}
