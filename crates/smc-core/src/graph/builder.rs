//! Records a graph: shares repeated nodes, hoists them out of loops, and numbers the draws.

use std::collections::HashMap;
use std::sync::Arc;

use super::{List, Loop, LoopId, Node, Op, Table, Value};
use crate::math::{Binary, Unary};
use crate::random::{MODEL_SITES, WORDS_PER_CALL};

/// The most operations in one graph, unless it is [enlarged](Graph::enlarge).
pub const MAX_OPERATIONS: usize = 200_000;
const MAX_ENLARGED_OPERATIONS: usize = 4_000_000;
/// The most iterations of one loop, and entries of one table: an index is exact in f32.
pub const MAX_ITERATIONS: u32 = 1 << 24;
/// The limit of a loop whose count is known only at run time.
pub const MAX_RUN_TIME_COUNT: u32 = 1 << 16;
const MAX_LOOP_DEPTH: usize = 16;
const MAX_TABLE_ENTRIES: usize = 1 << 28;

/// A graph under construction.
///
/// Recording never fails, so that it can hide behind operators. The first mistake is kept, and
/// reported when a [`Program`](super::Program) is cut.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) loops: Vec<Loop>,
    pub(super) tables: Arc<Vec<f64>>,
    pub(super) lists: Vec<Arc<[Value]>>,
    pub(super) names: HashMap<Value, String>,
    pub(super) mistake: Option<String>,
    known: HashMap<Op, Value>,
    known_lists: HashMap<Arc<[Value]>, List>,
    open_loops: Vec<LoopId>,
    /// For each of those, the site of its next uniform.
    next_loop_sites: Vec<u32>,
    shared_sites: u32,
    loop_sites: u32,
    loop_normals: u32,
    is_enlarged: bool,
}

impl Graph {
    pub fn node(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }

    pub fn body(&self, id: LoopId) -> &Loop {
        &self.loops[id.index()]
    }

    pub fn items(&self, list: List) -> &[Value] {
        &self.lists[list.index()]
    }

    /// Once there is a mistake, the graph may be malformed and must not be walked.
    pub fn mistake(&self) -> Option<&str> {
        self.mistake.as_deref()
    }

    /// Notes a mistake in the model, unless there is an earlier one.
    pub fn reject(&mut self, mistake: impl Into<String>) {
        self.mistake.get_or_insert_with(|| mistake.into());
    }

    /// Makes room for the moves of thousands of unknowns, which take many times a model's own operations.
    pub fn enlarge(&mut self) {
        self.is_enlarged = true;
    }

    /// Names a value in generated source.
    pub fn name(&mut self, value: Value, name: &str) {
        self.names.entry(value).or_insert_with(|| name.to_owned());
    }

    pub fn name_of(&self, value: Value) -> Option<&str> {
        self.names.get(&value).map(String::as_str)
    }

    pub fn constant(&mut self, value: f64) -> Value {
        self.push(Op::Constant(value.to_bits()))
    }

    pub fn unary(&mut self, function: Unary, x: Value) -> Value {
        self.push(Op::Unary(function, x))
    }

    pub fn binary(&mut self, function: Binary, x: Value, y: Value) -> Value {
        self.push(Op::Binary(function, x, y))
    }

    /// Records any operation but a draw or a part of a loop, which have their own methods.
    pub fn push(&mut self, op: Op) -> Value {
        let items = op.list().map(|list| Arc::clone(&self.lists[list.index()]));
        let operands = || {
            op.operands()
                .chain(items.iter().flat_map(|items| items.iter().copied()))
        };
        let scope = operands().filter_map(|a| self.visible_scope(a)).max();
        if let Some(simpler) = self.simplify(op) {
            return simpler;
        }
        if let Some(&value) = self.known.get(&op) {
            return value;
        }
        let varying = matches!(
            op,
            Op::Column(_)
                | Op::Scratch(_)
                | Op::Particle
                | Op::LogWeight
                | Op::Fetch(..)
                | Op::Coupled(_)
        ) || operands().any(|a| self.node(a).varying);
        let value = self.append(op, varying, scope);
        if self.mistake.is_none() {
            self.known.insert(op, value);
        }
        value
    }

    /// Records an operation again, on other operands.
    pub fn push_mapped(&mut self, op: Op, to: impl Fn(Value) -> Value) -> Value {
        let mut op = op.map(&to);
        if let Some(list) = op.list() {
            let items = Vec::from_iter(self.items(list).iter().map(|&item| to(item)));
            op = op.with_list(self.list(&items));
        }
        self.push(op)
    }

    pub fn list(&mut self, items: &[Value]) -> List {
        if let Some(&list) = self.known_lists.get(items) {
            return list;
        }
        let (list, items) = (List(self.lists.len() as u32), Arc::<[Value]>::from(items));
        self.lists.push(Arc::clone(&items));
        self.known_lists.insert(items, list);
        list
    }

    /// A new node that stands for `value`, and that no rewrite sees through.
    pub fn alias(&mut self, value: Value) -> Value {
        let scope = self.visible_scope(value);
        self.append(Op::Alias(value), self.node(value).varying, scope)
    }

    pub fn innermost_loop(&self) -> Option<LoopId> {
        self.open_loops.last().copied()
    }

    /// Whether `value` belongs to a loop that has ended.
    pub fn has_ended(&self, value: Value) -> bool {
        let scope = self.node(value).scope;
        scope.is_some_and(|id| !self.open_loops.contains(&id))
    }

    pub fn table(&mut self, entries: &[f64]) -> Table {
        let offset = self.tables.len();
        if entries.is_empty() || entries.len() > MAX_ITERATIONS as usize {
            self.reject(format!("a table needs 1 to {MAX_ITERATIONS} entries"));
        } else if offset + entries.len() > MAX_TABLE_ENTRIES {
            self.reject(format!("its tables exceed {MAX_TABLE_ENTRIES} entries"));
        } else {
            Arc::make_mut(&mut self.tables).extend(entries);
        }
        Table {
            offset: offset as u32,
            length: (self.tables.len() - offset) as u32,
        }
    }

    pub fn entries(&self, table: Table) -> &[f64] {
        &self.tables[table.offset as usize..][..table.length as usize]
    }

    /// A fresh draw from (0, 1).
    pub fn uniform(&mut self) -> Value {
        let Some(next) = self.next_loop_sites.last_mut() else {
            return self.shared_draw(Op::Uniform);
        };
        // A loop takes whole Philox calls, and uses them up whatever loops come between its draws.
        if next.is_multiple_of(WORDS_PER_CALL) {
            *next = self.loop_sites;
            self.loop_sites += WORDS_PER_CALL;
        }
        let site = std::mem::replace(next, *next + 1);
        self.check_sites();
        self.loop_draw(Op::LoopUniform(site))
    }

    /// A draw of the innermost loop. A copy of a loop keeps its sites, and so its numbers.
    pub fn loop_draw(&mut self, draw: Op) -> Value {
        let limits = self
            .open_loops
            .iter()
            .map(|id| self.loops[id.index()].limit);
        if limits.fold(1u64, |product, limit| product.saturating_mul(limit.into())) > 1 << 32 {
            self.reject("the loops around a draw allow more than 2^32 iterations in all");
        }
        self.append(draw, true, self.innermost_loop())
    }

    /// A fresh standard normal draw.
    pub fn normal(&mut self) -> Value {
        let Some(id) = self.innermost_loop() else {
            return self.shared_draw(Op::Normal);
        };
        if self.body(id).is_counted {
            self.loop_normals += 1;
            self.check_sites();
            return self.loop_draw(Op::LoopNormal(self.loop_normals - 1));
        }
        // A rejection sampler seldom has a second iteration to share with.
        let (radial, angular) = (self.uniform(), self.uniform());
        let minus_two = self.constant(-2.0);
        let logarithm = self.unary(Unary::Ln, radial);
        let square = self.binary(Binary::Multiply, minus_two, logarithm);
        let radius = self.unary(Unary::Sqrt, square);
        let cosine = self.unary(Unary::CosTurns, angular);
        self.binary(Binary::Multiply, radius, cosine)
    }

    /// Starts a [`Loop`], and gives its index.
    pub fn open_loop(&mut self, limit: u32, is_counted: bool, enter: Value) -> Value {
        if limit > MAX_ITERATIONS {
            self.reject(format!("a loop allows at most {MAX_ITERATIONS} iterations"));
        }
        if self.open_loops.len() >= MAX_LOOP_DEPTH {
            self.reject(format!("loops nest at most {MAX_LOOP_DEPTH} deep"));
        }
        self.visible_scope(enter);
        let id = LoopId(self.loops.len() as u32);
        self.loops.push(Loop {
            parent: self.open_loops.last().copied(),
            limit,
            is_counted,
            enter,
            initial: Vec::new(),
            next: Vec::new(),
            again: enter,
        });
        self.open_loops.push(id);
        self.next_loop_sites.push(0);
        self.append(Op::Index(id), false, Some(id))
    }

    /// Adds a value for the innermost loop to carry. `initial` comes from outside that loop.
    pub fn carry(&mut self, initial: Value) -> Value {
        self.visible_scope(initial);
        let id = self.innermost_loop().expect("a loop has been opened");
        let all = &mut self.loops[id.index()].initial;
        all.push(initial);
        let k = all.len() as u32 - 1;
        self.append(Op::Carried(id, k), true, Some(id))
    }

    /// Ends the innermost loop, and gives the last carried values.
    pub fn close_loop(&mut self, next: &[Value], again: Value) -> Vec<Value> {
        for &value in next.iter().chain([&again]) {
            self.visible_scope(value);
        }
        self.next_loop_sites.pop();
        let Some(id) = self.open_loops.pop() else {
            self.reject("a loop was closed twice");
            return next.to_vec();
        };
        let body = &mut self.loops[id.index()];
        (body.next, body.again) = (next.to_vec(), again);
        let (parent, count) = (body.parent, body.initial.len());
        if next.len() != count {
            let found = next.len();
            self.reject(format!(
                "a loop carries {count} values but its body gives {found}"
            ));
        }
        let repeat = self.append(Op::Repeat(id), true, parent);
        (0..count as u32)
            .map(|k| self.append(Op::Result(repeat, k), true, parent))
            .collect()
    }

    fn shared_draw(&mut self, draw: fn(u32) -> Op) -> Value {
        self.shared_sites += 1;
        self.check_sites();
        self.append(draw(self.shared_sites - 1), true, None)
    }

    fn check_sites(&mut self) {
        if self
            .shared_sites
            .max(self.loop_sites)
            .max(2 * self.loop_normals)
            > MODEL_SITES
        {
            self.reject(format!("it has more than {MODEL_SITES} draws"));
        }
    }

    /// The scope of an operand, which must not have ended.
    fn visible_scope(&mut self, value: Value) -> Option<LoopId> {
        if self.has_ended(value) {
            self.reject("a value computed inside a loop is used after it; return it instead");
        }
        self.node(value).scope
    }

    fn append(&mut self, op: Op, varying: bool, scope: Option<LoopId>) -> Value {
        let most = if self.is_enlarged {
            MAX_ENLARGED_OPERATIONS
        } else {
            MAX_OPERATIONS
        };
        if self.nodes.len() == most {
            self.reject(format!("it has more than {most} operations"));
        } else {
            self.nodes.push(Node { op, varying, scope });
        }
        Value(self.nodes.len() as u32 - 1)
    }
}
