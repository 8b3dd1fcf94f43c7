//! Writes a program's nodes as C statements.

use std::collections::{BTreeSet, HashMap};

use smc_core::graph::{List, LoopId, Node, Op, Program, Value};
use smc_core::math::{Binary, Unary};
use smc_core::random::{loop_normal_site, numbers_per_call};

use super::Dialect;
use super::trace::literal;

const LONGEST_NAME: usize = 32;
/// With more nodes than this, the counting costs next to nothing.
const SHORT_LOOP: usize = 128;
/// A list of no more items than this is read by choices, which leave it in registers.
const SHORT_LIST: usize = 8;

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
    program: &'a Program,
    dialect: Dialect,
    offsets: Offsets,
    /// What the outputs need, and what they and the diagnosis need.
    main: BTreeSet<Value>,
    all: Vec<Value>,
    bodies: HashMap<LoopId, Vec<Value>>,
    /// The values computed once a step that each particle reads.
    shared: Vec<Value>,
    /// For each index into the series, the largest offset from it that is read.
    reaches: HashMap<Value, u32>,
    /// Whether draws come one after another from a hand-written kernel's stream.
    is_library: bool,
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
        }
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
            "    TABLE_SPACE const fp_type *tables = context.tables;\n    const Row series = context.series;\n{}",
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

    fn is_number(&self, value: Value) -> bool {
        matches!(self.program.node(value).op, Op::Constant(bits) if !f64::from_bits(bits).is_nan())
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

    fn needs_array(&self, op: Op) -> bool {
        !matches!(op, Op::Element(list, _) if self.program.items(list).len() <= SHORT_LIST)
    }

    fn names_of(&self, list: List) -> Vec<String> {
        let items = self.program.items(list).iter();
        items.map(|&item| self.name(item)).collect()
    }

    /// None for a literal, and for a draw that is passed in.
    fn expression(&self, value: Value) -> Option<String> {
        let (name, Node { op, scope, .. }) = (|value| self.name(value), *self.program.node(value));
        Some(match op {
            Op::Uniform(_) | Op::LoopUniform(_) if self.is_library => {
                "smc_standard_uniform(particle)".to_owned()
            }
            Op::Normal(_) | Op::LoopNormal(_) if self.is_library => {
                "smc_standard_normal(particle)".to_owned()
            }
            Op::Constant(_) | Op::Epsilon | Op::Uniform(_) | Op::Normal(_) | Op::Repeat(_) => {
                return None;
            }
            Op::Step => "(fp_type)step".to_owned(),
            Op::Parameter(k) => format!("parameters[{k}]"),
            Op::Series(k) => format!("series.entries[{k}]"),
            Op::Column(k) => format!("state[{k}]"),
            Op::Scratch(k) => scratch(k),
            Op::Particle => "(fp_type)particle".to_owned(),
            Op::LogWeight => "*log_weight".to_owned(),
            Op::Fetch(field, page, position) => {
                let position = match self.program.node(position).op {
                    Op::Particle => "particle".to_owned(),
                    _ => format!("index_from({})", name(position)),
                };
                format!(
                    "fetch(context, {field}u, index_from({}), {position})",
                    name(page)
                )
            }
            Op::LoopUniform(site) => {
                let per_call = numbers_per_call(self.dialect.precision);
                format!(
                    "smc_uniform_from(smc_call_bits(call{}, {}))",
                    site / per_call,
                    site % per_call
                )
            }
            Op::LoopNormal(site) => format!(
                "loop_normal(normals{}, context.stream, {}u, particle, index{n}, attempt{n})",
                value.index(),
                loop_normal_site(site),
                n = scope?.index()
            ),
            Op::SeriesAt(index, offset) => format!(
                "series_at(series, index_from({}), {offset}u, {}u)",
                name(index),
                self.reaches[&index]
            ),
            Op::Element(list, index) if self.needs_array(op) => {
                let length = self.program.items(list).len();
                format!(
                    "element(list{}, {length}u, index_from({}))",
                    list.index(),
                    name(index)
                )
            }
            Op::Element(list, index) => {
                let choice = |(k, item)| format!("{} == {k} ? {item} : ", name(index));
                let choices: String = self
                    .names_of(list)
                    .into_iter()
                    .enumerate()
                    .map(choice)
                    .collect();
                choices + &literal(f64::NAN, self.dialect.precision)
            }
            Op::Dot(list, table) => {
                let offset = self.offsets.tables + table.offset as usize;
                format!(
                    "weighted_sum(list{}, tables + {offset}, {}u)",
                    list.index(),
                    table.length
                )
            }
            Op::Quantile(count, u, size, p) => format!(
                "smc_{}({}, {}, {})",
                count.name(),
                name(u),
                name(size),
                name(p)
            ),
            Op::Alias(a) => name(a),
            Op::Unary(Unary::Negate, a) => format!("-{}", name(a)),
            Op::Unary(function, a) => format!("smc_{}({})", function.name(), name(a)),
            Op::Binary(function, a, b) => self.binary(function, a, b),
            Op::MulAdd(a, b, c) => format!("fma({}, {}, {})", name(a), name(b), name(c)),
            Op::Select(condition, yes, no) => {
                format!("{} != 0 ? {} : {}", name(condition), name(yes), name(no))
            }
            Op::Lookup(table, index) => {
                let offset = self.offsets.tables + table.offset as usize;
                format!(
                    "look_up(tables + {offset}, {}u, {})",
                    table.length,
                    self.table_index(index)
                )
            }
            Op::Index(id) => format!("(fp_type)index{}", id.index()),
            Op::Carried(id, k) => format!("loop{}_{k}", id.index()),
            Op::Result(repeat, k) => match self.program.node(repeat).op {
                Op::Repeat(id) => format!("loop{}_{k}", id.index()),
                _ => return None,
            },
        })
    }

    fn table_index(&self, index: Value) -> String {
        let op = |value| self.program.node(value).op;
        if let Op::Binary(Binary::Add, start, offset) = op(index)
            && let (Op::Unary(Unary::Floor, _), Op::Index(id)) = (op(start), op(offset))
        {
            return format!("index_after({}, index{})", self.name(start), id.index());
        }
        format!("index_from({})", self.name(index))
    }

    fn binary(&self, function: Binary, a: Value, b: Value) -> String {
        let symbol = match function {
            // Against a number, one comparison keeps a NaN.
            Binary::Max if self.dialect.math.is_exact() && self.is_number(b) => {
                let (a, b) = (self.name(a), self.name(b));
                return format!("{a} <= {b} ? {b} : {a}");
            }
            // All the work-items take the same branch.
            Binary::Pow if !self.program.node(b).varying => {
                let (a, b) = (self.name(a), self.name(b));
                return format!("{b} == 1 ? {a} : smc_pow({a}, {b})");
            }
            Binary::Add => '+',
            Binary::Subtract => '-',
            Binary::Multiply => '*',
            Binary::Divide => '/',
            _ => {
                return format!(
                    "smc_{}({}, {})",
                    function.name(),
                    self.name(a),
                    self.name(b)
                );
            }
        };
        let factors = |value| match self.program.node(value) {
            node if node.is_shared() || !self.dialect.math.allows_fusing() => None,
            node => match node.op {
                Op::Binary(Binary::Multiply, x, y) => {
                    Some(format!("{}, {}", self.name(x), self.name(y)))
                }
                _ => None,
            },
        };
        match (symbol, factors(a), factors(b)) {
            ('+' | '-', Some(factors), _) => format!("mad({factors}, {symbol}{})", self.name(b)),
            ('+' | '-', _, Some(factors)) => format!("mad({symbol}{factors}, {})", self.name(a)),
            _ => format!("{} {symbol} {}", self.name(a), self.name(b)),
        }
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
        code += &self.statements(
            self.bodies.get(&id).into_iter().flatten().copied(),
            depth + 1,
            false,
        );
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
