//! Turns the stages of one unit into those of coupled units, which exchange values and resample by blocks.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayView1;
use smc_core::backend::{Exchange, Stage, Task};
use smc_core::graph::{Graph, Op, Outputs, Program};
use smc_core::math::Binary;
use smc_core::{Coupling, Ensemble, Error, Result};
use smc_model::derive::{Iterations, Piece, cut_at_exchanges};

use crate::rows::Phase;

/// Each exchanging sub-step of a row draws from a slot of its own, after those of the row's mutations.
const FIRST_SLOT: u32 = 64;

/// How the units of a panel are tied together.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Links {
    pub coupling: Arc<Coupling>,
    /// For each unit, the first unit of its block.
    pub leaders: Arc<[usize]>,
}

/// What takes the place of one map.
struct Replacement {
    pieces: Vec<Piece>,
    /// If it weighs blocks of several units: the column of each unit's log-weight, and the map that takes up
    /// the block's.
    weighing: Option<(usize, Arc<Program>)>,
}

pub(crate) struct CoupledStages {
    pub links: Links,
    /// 1 between the units of a block, if any block has several.
    blocks: Option<Arc<Coupling>>,
    /// By the id of the map's program.
    replacements: HashMap<u64, Replacement>,
    /// It keeps a resampling apart from the draws that follow.
    nothing: Arc<Program>,
}

impl CoupledStages {
    pub fn new<'a>(links: &Links, maps: impl Iterator<Item = &'a Arc<Program>>) -> Result<Self> {
        let (leaders, mut members) = (&links.leaders, HashMap::<_, Vec<_>>::new());
        (0..leaders.len()).for_each(|unit| members.entry(leaders[unit]).or_default().push(unit));
        let entries = (0..leaders.len()).flat_map(|to| {
            members[&leaders[to]]
                .iter()
                .map(move |&from| (to, from, 1.0))
        });
        let blocks = (members.len() < leaders.len())
            .then(|| Coupling::sparse(leaders.len(), entries))
            .transpose()?;
        let mut replacements = HashMap::new();
        for program in maps {
            let mut pieces = cut_at_exchanges(program)?;
            let scratch = programs(&pieces)
                .map(|piece| piece.scratch())
                .max()
                .unwrap_or(0);
            let weighing = match (pieces.last_mut(), &blocks) {
                (Some(Piece::Map(last)), Some(_)) => {
                    defer_weighing(last, scratch)?.map(|map| (scratch, map))
                }
                _ => None,
            };
            replacements.insert(program.id(), Replacement { pieces, weighing });
        }
        Ok(Self {
            links: links.clone(),
            blocks: blocks.map(Arc::new),
            replacements,
            nothing: Program::new(Graph::default(), Outputs::default())?.into(),
        })
    }

    pub fn scratch(&self) -> usize {
        let each = self.replacements.values().flat_map(|replacement| {
            programs(&replacement.pieces)
                .chain(replacement.weighing.iter().map(|weighing| &weighing.1))
        });
        each.map(|program| program.scratch()).max().unwrap_or(0)
    }

    /// The leaders, if any unit follows another's resampling.
    pub fn leaders(&self) -> Option<Arc<[usize]>> {
        self.blocks
            .as_ref()
            .map(|_| Arc::clone(&self.links.leaders))
    }

    /// The entries of a row that count its exchanging sub-steps.
    pub fn counts(&self) -> impl Iterator<Item = usize> {
        let pieces = self
            .replacements
            .values()
            .flat_map(|replacement| &replacement.pieces);
        pieces.filter_map(|piece| match piece {
            Piece::Loop(_, _, Iterations::Series(entry)) => Some(*entry),
            _ => None,
        })
    }

    /// The phase as it runs at this row. Without a row it has each program once.
    pub fn phase(&self, phase: &Phase, row: Option<ArrayView1<f64>>) -> Result<Phase> {
        let mut slots = FIRST_SLOT..Ensemble::MONITOR_SLOT;
        let map = |program: &Arc<Program>, slot| {
            Stage::Map(Task {
                program: Arc::clone(program),
                slot,
            })
        };
        let exchange = |coupling: &Arc<Coupling>, columns: Range<usize>| {
            Stage::Exchange(Exchange {
                coupling: Arc::clone(coupling),
                columns,
            })
        };
        phase.expanded(|stage, stages| {
            let Stage::Map(Task { program, slot }) = stage else {
                let is_joint = matches!(stage, Stage::Resample(_)) && self.blocks.is_some();
                stages.extend(
                    [stage.clone()]
                        .into_iter()
                        .chain(is_joint.then(|| map(&self.nothing, 0))),
                );
                return Ok(());
            };
            let (Replacement { pieces, weighing }, coupling) =
                (&self.replacements[&program.id()], &self.links.coupling);
            for piece in pieces {
                match piece {
                    Piece::Map(program) => stages.push(map(program, *slot)),
                    Piece::Exchange(columns) => stages.push(exchange(coupling, columns.clone())),
                    Piece::Loop(columns, body, iterations) => {
                        let count = match *iterations {
                            Iterations::Fixed(count) => count,
                            Iterations::Series(entry) => row.map_or(1, |row| row[entry] as usize),
                        };
                        for _ in 0..count {
                            let slot = slots.next().ok_or_else(too_many_sub_steps)?;
                            stages.extend([exchange(coupling, columns.clone()), map(body, slot)]);
                        }
                    }
                }
            }
            if let (Some((column, weighing)), Some(blocks)) = (weighing, &self.blocks) {
                stages.extend([exchange(blocks, *column..column + 1), map(weighing, *slot)]);
            }
            Ok(())
        })
    }
}

fn programs(pieces: &[Piece]) -> impl Iterator<Item = &Arc<Program>> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Map(program) | Piece::Loop(_, program, _) => Some(program),
        Piece::Exchange(_) => None,
    })
}

/// Has a map leave its log-weight in this scratch `column`, and gives the map that weighs by the next column. A
/// fault still shows in the first, where its cause is known.
fn defer_weighing(program: &mut Arc<Program>, column: usize) -> Result<Option<Arc<Program>>> {
    let (mut graph, mut outputs) = (program.graph().clone(), program.outputs().clone());
    let Some(log_weight) = outputs.log_weight else {
        return Ok(None);
    };
    let [zero, infinity] = [0.0, f64::INFINITY].map(|number| graph.constant(number));
    let is_valid = graph.binary(Binary::Less, log_weight, infinity);
    outputs.log_weight = Some(graph.push(Op::Select(is_valid, zero, log_weight)));
    outputs.scratch.push((
        column as u32,
        graph.push(Op::Select(is_valid, log_weight, zero)),
    ));
    *program = Program::new(graph, outputs)?.into();

    let mut graph = Graph::default();
    let log_weight = Some(graph.push(Op::Scratch(column as u32 + 1)));
    Ok(Some(
        Program::new(
            graph,
            Outputs {
                log_weight,
                ..Outputs::default()
            },
        )?
        .into(),
    ))
}

fn too_many_sub_steps() -> Error {
    let most = Ensemble::MONITOR_SLOT - FIRST_SLOT;
    Error::setting(
        "number of sub-steps",
        format!("a row of coupled units may take at most {most}"),
    )
}
