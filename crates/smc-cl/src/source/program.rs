//! Writes a program's nodes as C statements.

use std::collections::{BTreeSet, HashMap};

use smc_core::graph::{LoopId, Op, Program, Value};
use smc_core::math::Binary;
use smc_core::random::numbers_per_call;

use super::Dialect;
use super::spread::SpreadLoop;
use super::trace::literal;

const LONGEST_NAME: usize = 32;
/// With more nodes than this, the counting costs next to nothing.
const SHORT_LOOP: usize = 128;
const READ_INPUTS: &str = "    TABLE_SPACE const fp_type *tables = context.tables;\n    const Row series = context.series;\n";

/// Where a program's part of a pass's common arrays starts.
#[derive(Clone, Copy, Default)]
pub(super) struct Offsets {
    pub shared: usize,
    pub tables: usize,
}

/// The particle's entry in a scratch column.
pub(super) fn scratch(column: u32) -> String {
    format!("context.scratch[{column} * context.column_pitch + (particle - ORIGIN(context))]")
}

pub(super) struct ProgramWriter<'a> {
    pub program: &'a Program,
    pub dialect: Dialect,
    pub offsets: Offsets,
    /// What the outputs need, and what they and the diagnosis need.
    main: BTreeSet<Value>,
    all: Vec<Value>,
    bodies: HashMap<LoopId, Vec<Value>>,
    /// The values computed once a step that each particle reads.
    shared: Vec<Value>,
    /// For each index into the series, the largest offset from it that is read.
    pub reaches: HashMap<Value, u32>,
    /// Whether draws come one after another from a hand-written kernel's stream.
    pub is_library: bool,
    pub spread: Option<SpreadLoop>,
}

impl<'a> ProgramWriter<'a> {
    pub fn new(program: &'a Program, dialect: Dialect, offsets: Offsets) -> Self {
        let diagnosis = program.outputs().log_weight.map(|_| program.diagnosis());
        let all = program.needed(program.roots().chain(diagnosis));
        let mut bodies: HashMap<LoopId, Vec<Value>> = HashMap::new();
        let mut read: BTreeSet<Value> = program.roots().chain(diagnosis).collect();
        for &value in all
            .iter()
            .filter(|&&value| !program.node(value).is_shared())
        {
            read.extend(program.operands(value));
            if let Some(scope) = program.node(value).scope {
                bodies.entry(scope).or_default().push(value);
            }
        }
        let mut reaches = HashMap::new();
        for &value in &all {
            if let Op::SeriesAt(index, offset) = program.node(value).op {
                let reach = reaches.entry(index).or_default();
                *reach = offset.max(*reach);
            }
        }
        let is_stored = |&value: &Value| {
            let node = program.node(value);
            node.is_shared() && !matches!(node.op, Op::Constant(_) | Op::Epsilon)
        };
        Self {
            program,
            dialect,
            offsets,
            main: program.needed(program.roots()).into_iter().collect(),
            all,
            bodies,
            shared: read.into_iter().filter(is_stored).collect(),
            reaches,
            is_library: false,
            spread: None,
        }
    }

    /// Leaves a loop's terms to [`Self::terms`], if there is one that suits.
    pub fn spreading(self, most_terms: usize) -> Self {
        Self {
            spread: SpreadLoop::of(self.program, &self.all, most_terms),
            ..self
        }
    }

    /// Computes and stores one iteration's terms.
    pub fn terms(&self, spread: &SpreadLoop) -> String {
        let (needed, n) = (
            self.program.needed(spread.terms.iter().copied()),
            spread.id.index(),
        );
        let before = needed
            .iter()
            .copied()
            .filter(|&value| self.is_top_level(value));
        let before = self.with_shared(before, self.program.inputs(spread.repeat));
        let inside = needed
            .into_iter()
            .filter(|&value| self.program.node(value).scope == Some(spread.id));
        let store = |(k, &term)| format!("    {} = {};\n", spread.place(k), self.name(term));
        format!(
            "{READ_INPUTS}{}    const uint index{n} = iteration, attempt{n} = iteration;\n{}{}",
            self.statements(before.into_iter(), 1, true),
            self.statements(inside, 1, false),
            spread
                .terms
                .iter()
                .enumerate()
                .map(store)
                .collect::<String>()
        )
    }

    pub fn for_library(program: &'a Program, dialect: Dialect) -> Self {
        Self {
            is_library: true,
            ..Self::new(program, dialect, Offsets::default())
        }
    }

    pub fn draws(&self) -> bool {
        let mut ops = self.main.iter().map(|&value| self.program.node(value).op);
        ops.any(Op::is_draw)
    }

    /// Computes the outputs with nothing done beforehand.
    pub fn whole_body(&self) -> String {
        let outside_loops = |value: &Value| self.program.node(*value).scope.is_none();
        self.statements(self.main.iter().copied().filter(outside_loops), 1, false)
    }

    /// The offsets for a program that comes after this one.
    pub fn end(&self) -> Offsets {
        Offsets {
            shared: self.offsets.shared + self.shared.len(),
            tables: self.offsets.tables + self.program.tables().len(),
        }
    }

    /// The draws outside loops, which neighbours make together.
    pub fn shared_draws(&self) -> Vec<(String, Op)> {
        let ops = self
            .all
            .iter()
            .map(|&value| (self.name(value), self.program.node(value).op));
        ops.filter(|(_, op)| matches!(op, Op::Uniform(_) | Op::Normal(_)))
            .collect()
    }

    /// Computes and stores the values that do not depend on the particle.
    pub fn share(&self) -> String {
        let values = self
            .all
            .iter()
            .copied()
            .filter(|&value| self.program.node(value).is_shared());
        let mut code = self.statements(values, 2, false);
        for (index, &value) in (self.offsets.shared..).zip(&self.shared) {
            code += &format!("        shared[{index}] = {};\n", self.name(value));
        }
        format!("    {{\n{code}    }}\n")
    }

    /// Computes the outputs for one particle.
    pub fn body(&self) -> String {
        let values = self
            .main
            .iter()
            .copied()
            .filter(|&value| self.is_top_level(value));
        let order = self.with_shared(values, self.program.roots());
        format!(
            "{READ_INPUTS}{}",
            self.statements(order.into_iter(), 1, true)
        )
    }

    /// Computes the diagnosis, after the body.
    pub fn diagnosis(&self) -> String {
        let rest = (self.all.iter().copied())
            .filter(|&value| !self.main.contains(&value) && self.is_top_level(value));
        let order = self.with_shared(rest, [self.program.diagnosis()]);
        self.statements(order.into_iter(), 2, true)
    }

    /// Puts each shared value just before its first reader, so that it takes no register until then.
    fn with_shared(
        &self,
        values: impl Iterator<Item = Value>,
        roots: impl IntoIterator<Item = Value>,
    ) -> Vec<Value> {
        let mut unread = BTreeSet::from_iter(self.shared.iter().copied());
        let mut order = Vec::new();
        for value in values {
            let inputs = self.program.inputs(value).into_iter();
            order.extend(inputs.filter(|input| unread.remove(input)).chain([value]));
        }
        order.extend(roots.into_iter().filter(|root| unread.remove(root)));
        order
    }

    /// A literal, or a variable that keeps the ASCII letters and digits of the user's name.
    pub fn name(&self, value: Value) -> String {
        let precision = self.dialect.precision;
        match (self.program.node(value).op, self.program.name(value)) {
            (Op::Constant(bits), _) => literal(f64::from_bits(bits), precision),
            (Op::Epsilon, _) => literal(precision.epsilon(), precision),
            (_, None) => format!("v{}", value.index()),
            (_, Some(name)) => {
                let safe = name
                    .chars()
                    .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
                format!(
                    "v{}_{}",
                    value.index(),
                    safe.take(LONGEST_NAME).collect::<String>()
                )
            }
        }
    }

    fn is_top_level(&self, value: Value) -> bool {
        let node = self.program.node(value);
        node.varying && node.scope.is_none()
    }

    /// The shared values among them are computed, unless it `loads_shared`.
    fn statements(
        &self,
        values: impl Iterator<Item = Value>,
        depth: usize,
        loads_shared: bool,
    ) -> String {
        let (mut code, indent) = (String::new(), "    ".repeat(depth));
        let (mut calls, mut lists) = (BTreeSet::new(), BTreeSet::new());
        for value in values {
            let node = self.program.node(value);
            if loads_shared && let Ok(index) = self.shared.binary_search(&value) {
                let (name, index) = (self.name(value), self.offsets.shared + index);
                code += &format!("{indent}const fp_type {name} = context.shared[{index}];\n");
                continue;
            }
            if let (Op::LoopUniform(site), Some(scope)) = (node.op, node.scope)
                && !self.is_library
            {
                let call = site / numbers_per_call(self.dialect.precision);
                if calls.insert(call) {
                    let attempt = scope.index();
                    code += &format!(
                        "{indent}const uint4 call{call} = smc_call(context.stream, SMC_PURPOSE_LOOP, {call}u, particle, attempt{attempt});\n"
                    );
                }
            }
            if let Some(list) = node.op.list().filter(|_| self.needs_array(node.op))
                && lists.insert(list)
            {
                let items = self.names_of(list).join(", ");
                code += &format!(
                    "{indent}const fp_type {}[] = {{{items}}};\n",
                    format_args!("list{}", list.index())
                );
            }
            if let Op::Repeat(id) = node.op {
                code += &self.repeat(id, depth);
            } else if let Some(expression) = self.expression(value) {
                code += &format!(
                    "{indent}const fp_type {} = {expression};\n",
                    self.name(value)
                );
            }
        }
        code
    }

    fn repeat(&self, id: LoopId, depth: usize) -> String {
        let (body, indent, n) = (self.program.body(id), "    ".repeat(depth), id.index());
        let mut code = String::new();
        for (k, &initial) in body.initial.iter().enumerate() {
            code += &format!("{indent}fp_type loop{n}_{k} = {};\n", self.name(initial));
        }
        for &value in self.bodies.get(&id).into_iter().flatten() {
            if let Op::LoopNormal(_) = self.program.node(value).op {
                code += &format!(
                    "{indent}fp_type normals{}[SMC_NUMBERS_PER_CALL] = {{0}};\n",
                    value.index()
                );
            }
        }
        let (enter, limit) = (self.name(body.enter), body.limit);
        let outer = body.parent.map_or(String::new(), |parent| {
            format!("attempt{} * {limit}u + ", parent.index())
        });
        let last = self.last_index(id);
        code += &match last {
            Some(last) => format!(
                "{indent}const uint count{n} = {enter} != 0 ? count_up_to({}, {limit}u) : 0;\n\
                 {indent}UNROLL_A_LITTLE\n\
                 {indent}for (uint index{n} = 0; index{n} < count{n}; ++index{n}) {{\n",
                self.name(last)
            ),
            None => format!(
                "{indent}bool going{n} = {enter} != 0;\n\
                 {indent}#pragma unroll 1\n\
                 {indent}for (uint index{n} = 0; going{n} && index{n} < {limit}u; ++index{n}) {{\n"
            ),
        };
        if !self.is_library {
            code += &format!("{indent}    const uint attempt{n} = {outer}index{n};\n");
        }
        let mut members = self.bodies.get(&id).cloned().unwrap_or_default();
        if let Some(spread) = self.spread.as_ref().filter(|spread| spread.id == id) {
            for (k, &term) in spread.terms.iter().enumerate() {
                code += &format!(
                    "{indent}    const fp_type {} = {};\n",
                    self.name(term),
                    spread.place(k)
                );
            }
            members.retain(|&value| {
                spread.dependent.contains(&value) || !self.program.node(value).varying
            });
        }
        code += &self.statements(members.into_iter(), depth + 1, false);
        for (k, &next) in body.next.iter().enumerate() {
            code += &format!("{indent}    loop{n}_{k} = {};\n", self.name(next));
        }
        if last.is_none() {
            code += &format!("{indent}    going{n} = {} != 0;\n", self.name(body.again));
        }
        code + &format!("{indent}}}\n")
    }

    /// For a short innermost loop that goes on while its index is below a fixed number, that number.
    fn last_index(&self, id: LoopId) -> Option<Value> {
        let node = |value| self.program.node(value);
        let Op::Binary(Binary::Less, index, last) = node(self.program.body(id).again).op else {
            return None;
        };
        let body = self.bodies.get(&id).filter(|_| !self.is_library)?;
        let is_short = body.len() <= SHORT_LOOP
            && !body
                .iter()
                .any(|&value| matches!(node(value).op, Op::Repeat(_)));
        (is_short && node(index).op == Op::Index(id) && node(last).scope != Some(id))
            .then_some(last)
    }
}
