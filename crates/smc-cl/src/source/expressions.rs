//! Writes one node of a program as a C expression.

use smc_core::graph::{List, Node, Op, Value};
use smc_core::math::{Binary, Unary};
use smc_core::random::{loop_normal_site, numbers_per_call};

use super::program::{ProgramWriter, scratch};
use super::trace::literal;

/// A list of no more items than this is read by choices, which leave it in registers.
const SHORT_LIST: usize = 8;

impl ProgramWriter<'_> {
    pub(super) fn needs_array(&self, op: Op) -> bool {
        !matches!(op, Op::Element(list, _) if self.program.items(list).len() <= SHORT_LIST)
    }

    pub(super) fn names_of(&self, list: List) -> Vec<String> {
        let items = self.program.items(list).iter();
        items.map(|&item| self.name(item)).collect()
    }

    /// None for a literal, and for a draw that is passed in.
    pub(super) fn expression(&self, value: Value) -> Option<String> {
        let (name, Node { op, scope, .. }) = (|value| self.name(value), *self.program.node(value));
        Some(match op {
            Op::Uniform(_) | Op::LoopUniform(_) if self.is_library => {
                "smc_standard_uniform(particle)".to_owned()
            }
            Op::Normal(_) | Op::LoopNormal(_) if self.is_library => {
                "smc_standard_normal(particle)".to_owned()
            }
            Op::Constant(_)
            | Op::Epsilon
            | Op::Uniform(_)
            | Op::Normal(_)
            | Op::Repeat(_)
            | Op::Coupled(_) => {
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

    fn is_number(&self, value: Value) -> bool {
        matches!(self.program.node(value).op, Op::Constant(bits) if !f64::from_bits(bits).is_nan())
    }
}
