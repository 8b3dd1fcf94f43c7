//! Finds the first bit that differs between two runs of a filter.

use std::ops::Range;

use smc_core::backend::Column;
use smc_core::{History, Result, Sampler};

use super::Difference;
use crate::filter::FilterRun;

type Runs<'a> = [FilterRun<'a>; 2];

pub(super) fn first_difference(runs: &mut Runs, steps: usize) -> Result<Option<Difference>> {
    for step in 0..steps {
        for run in runs.iter_mut() {
            if step == 0 {
                run.initialize()?
            } else {
                run.iterate(1)?
            }
        }
        let found = in_particles(runs, step)?.or_else(|| in_estimates(runs, step..step + 1));
        if found.is_some() {
            return Ok(found);
        }
    }
    // A backend schedules a run that nobody looks into differently, so that is compared too.
    for run in runs.iter_mut() {
        run.initialize()?;
        run.iterate(steps - 1)?;
    }
    match in_estimates(runs, 0..steps) {
        None => in_particles(runs, steps - 1),
        found => Ok(found),
    }
}

/// A particle of weight zero may hold a NaN, whose payload is up to the hardware.
fn differ(a: f64, b: f64) -> bool {
    a.to_bits() != b.to_bits() && !(a.is_nan() && b.is_nan())
}

fn in_particles([ours, theirs]: &mut Runs, step: usize) -> Result<Option<Difference>> {
    let states = ours.filter.model.state_names().iter().cloned().enumerate();
    let states = states.map(|(k, name)| (Column::State(k), name));
    let columns: Vec<_> = states
        .chain([(Column::LogWeight, "log-weight".to_owned())])
        .collect();
    for replicate in 0..ours.filter.settings.replicate_count() {
        let mut first: Option<Difference> = None;
        for (column, name) in &columns {
            let reference = ours.read(*column, replicate)?;
            let candidate = theirs.read(*column, replicate)?;
            let earlier = first.as_ref().and_then(|first| first.particle);
            let mut particles = 0..earlier.unwrap_or(reference.len());
            if let Some(at) = particles.find(|&at| differ(reference[at], candidate[at])) {
                first = Some(Difference {
                    step,
                    replicate: Some(replicate),
                    particle: Some(at),
                    component: name.clone(),
                    reference: reference[at],
                    candidate: candidate[at],
                });
            }
        }
        if first.is_some() {
            return Ok(first);
        }
    }
    Ok(None)
}

fn estimates(history: &History) -> Vec<(String, &[f64])> {
    let mut all = vec![
        (
            "log-likelihood".to_owned(),
            &history.log_normalizing_constant[..],
        ),
        ("ESS".to_owned(), &history.ess),
    ];
    for trace in &history.monitors {
        all.push((format!("mean of {}", trace.name), &trace.mean));
        all.push((format!("sd of {}", trace.name), &trace.sd));
    }
    all
}

fn in_estimates(runs: &Runs, mut steps: Range<usize>) -> Option<Difference> {
    let [ours, theirs] = runs.each_ref().map(|run| estimates(run.history()));
    steps.find_map(|step| {
        let mut pairs = ours.iter().zip(&theirs);
        let ((name, reference), (_, candidate)) =
            pairs.find(|(a, b)| differ(a.1[step], b.1[step]))?;
        Some(Difference {
            step,
            replicate: None,
            particle: None,
            component: name.clone(),
            reference: reference[step],
            candidate: candidate[step],
        })
    })
}
