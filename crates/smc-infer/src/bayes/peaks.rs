//! Looks for narrow modes, by climbing from many draws of the prior.
//!
//! Tempering loses a mode that holds next to no mass until the exponent is high, though its slopes may reach far.

use ndarray::Array2;
use smc_core::backend::{Column, Request};
use smc_core::math::{LN_SQRT_TAU, ln};
use smc_core::{Error, Result};
use smc_engine::summary::replicates::log_mean;
use smc_model::Real;
use smc_model::derive::{Outputs, Purpose, jacobian, scratch, variable};

use super::cloud::{Cloud, map};
use super::density::{self, Density, SamplerParticle, Temperature};
use super::fitted_t::FittedT;
use super::programs::Cut;
use super::reference::Reference;
use super::run::SmcRun;
use crate::proposal::squared_length;

/// The operations of one density at all the climbers. With fewer climbers than the least, it does not look.
const WORK: usize = 1 << 23;
const CLIMBERS: [usize; 2] = [64, 1 << 18];
const STEPS: usize = 24;
/// In the posterior's sds, as are all lengths here.
const FIRST_STEP: f64 = 0.25;
const MOST_PEAKS: usize = 3;
/// The reference has missed a peak whose log-density is this far above its own.
const SURPRISE: f64 = 6.0;
/// A peak is passed over if its rough log mass is this far below the evidence.
const NEGLIGIBLE: f64 = 8.0;
const WEIGHT: f64 = 0.25;

/// The scratch columns, which the whitened gradient follows.
const HEIGHT: usize = 0;
const STEP: usize = 1;
const WIDTH: usize = 2;
const GRADIENT: usize = 3;

/// One step up the gradient, which is kept and doubled if it climbs. The gradient's change shows the peak's width.
fn climb(density: &Density, fitted: &FittedT) -> Outputs {
    let (here, step) = (
        SamplerParticle::current(density.dimension).free,
        scratch(STEP),
    );
    let gradient = Vec::from_iter((GRADIENT..).take(here.len()).map(scratch));
    let steepness = squared_length(&gradient).sqrt();
    let scale = steepness.gt(0.0).pick(step / steepness, 0.0);
    let there = fitted.factor.random_walk(&here, |_| scale, &gradient);
    let inputs = Vec::from_iter(there.iter().copied().map(variable));
    let particle = density.at(inputs.clone(), Purpose::Gradient);
    let (heights, slopes) = jacobian(&[particle.base + particle.likelihood], &inputs);
    let next = fitted.factor.colour_gradient(&slopes[0]);
    let climbs = heights[0].is_finite() & heights[0].gt(scratch(HEIGHT));
    let fall_in_slope =
        steepness - smc_model::dot(gradient.iter().copied(), next.iter().copied()) / steepness;
    // Near the top the gradients are lost in rounding.
    let shows_width = climbs & fall_in_slope.gt(0.0) & (heights[0] - scratch(HEIGHT)).gt(0.01);
    let kept = |new: &[Real], old: &[Real]| {
        Vec::from_iter(
            new.iter()
                .zip(old)
                .map(|(&new, &old)| climbs.pick(new, old)),
        )
    };
    let state = vec![
        climbs.pick(heights[0], scratch(HEIGHT)),
        step.eq(0.0).pick(FIRST_STEP, step * climbs.pick(2.0, 0.25)),
        shows_width.pick((step / fall_in_slope).sqrt(), scratch(WIDTH)),
    ];
    Outputs {
        columns: kept(&there, &here),
        scratch: [state, kept(&next, &gradient)].concat(),
        ..Outputs::default()
    }
}

/// Gives the `reference` a component at each peak that it has missed. The next attempt then finds the peak's mass.
pub(super) fn add_missed_peaks(
    reference: &mut Reference,
    run: &mut SmcRun,
    cost: usize,
) -> Result<()> {
    let (programs, climbers) = (&run.programs, (WORK / cost.max(1)).min(CLIMBERS[1]));
    if climbers < CLIMBERS[0] {
        return Ok(());
    }
    let (blocks, d) = (&programs.blocks, programs.blocks.dimension);
    let cut = Cut {
        sampler: &run.sampler,
        data: run.data.view(),
        blocks,
        temperature: programs.temperature,
        covariance: programs.covariance,
        sites: programs.sites,
        is_attempt: true,
        reference: None,
    };
    let begin = |density: &Density, _: &_| {
        let scratch = [
            vec![f64::NEG_INFINITY.into()],
            vec![0.0.into(); GRADIENT + d - 1],
        ]
        .concat();
        map(
            Outputs {
                scratch,
                ..density::draw(density.target, &density.sites, true)
            },
            0,
        )
    };
    let step = match cut.with_data(|density, fitted| map(climb(density, fitted), 0)) {
        // The gradient of a very large model may not fit in a program.
        Err(Error::Model(_)) => return Ok(()),
        step => step?,
    };
    let whole = Temperature {
        batch: 0..programs.rows,
        is_first: true,
        exponent: 1.0,
    };
    let parameters = programs.covariance.fill(
        programs
            .temperature
            .fill(programs.parameters_at(&reference.sites)?, &whole)?,
        &reference.whole,
    )?;
    let request = Request {
        scratch: GRADIENT + d,
        ..Request::new(1, climbers, d + 2)
    };
    let mut cloud = Cloud::new(
        &*run.replicates[0].cloud.ensemble.backend(),
        request,
        run.seed,
        u64::MAX,
    )?;
    cloud.queue(&[cut.with_data(begin)?], &parameters, None)?;
    (0..STEPS).try_for_each(|_| cloud.queue(std::slice::from_ref(&step), &parameters, None))?;
    cloud.reports()?;

    let mut read = |column| cloud.ensemble.read(column, 0);
    let (heights, widths) = (
        read(Column::Scratch(HEIGHT))?,
        read(Column::Scratch(WIDTH))?,
    );
    let places = Array2::from_shape_vec(
        (d, climbers),
        (0..d)
            .map(|k| read(Column::State(k)))
            .collect::<Result<Vec<_>>>()?
            .concat(),
    )
    .expect("each column has every climber");
    let log_volume = reference.whole.log_determinant(blocks) + d as f64 * LN_SQRT_TAU;
    let log_evidence = match programs.hurries {
        // Such a run has no evidence of its own. This is a normal posterior's.
        true => mean_log_density(&mut run.replicates[0].cloud, d)? + log_volume + 0.5 * d as f64,
        false => log_mean(&Vec::from_iter(
            run.replicates
                .iter()
                .map(|replicate| replicate.log.log_evidence),
        )),
    };
    let has_mass =
        |&k: &usize| heights[k] + log_volume + d as f64 * ln(widths[k]) > log_evidence - NEGLIGIBLE;
    let mut order = Vec::from_iter((0..climbers).filter(has_mass));
    order.sort_by(|&a, &b| heights[b].total_cmp(&heights[a]));
    for _ in 0..MOST_PEAKS {
        let laws = Vec::from_iter(
            reference
                .components
                .iter()
                .map(|(_, law)| law.normal_log_density(blocks)),
        );
        let is_missed = |&&k: &&usize| {
            laws.iter()
                .all(|law| heights[k] - log_evidence - law(&places.column(k).to_vec()) > SURPRISE)
        };
        let Some(&peak) = order.iter().find(is_missed) else {
            break;
        };
        let law = reference
            .whole
            .clone()
            .widened(widths[peak])
            .moved_to(places.column(peak).to_vec());
        reference
            .components
            .iter_mut()
            .for_each(|(weight, _)| *weight *= 1.0 - WEIGHT);
        reference.components.push((WEIGHT, law));
    }
    Ok(())
}

/// Over equally weighted particles of this dimension, at an exponent of 1.
fn mean_log_density(cloud: &mut Cloud, dimension: usize) -> Result<f64> {
    let mut sum = |column| {
        Ok::<_, Error>(
            cloud
                .ensemble
                .read(Column::State(column), 0)?
                .iter()
                .sum::<f64>(),
        )
    };
    Ok(
        (sum(dimension)? + sum(SamplerParticle::likelihood_column(dimension))?)
            / cloud.particles() as f64,
    )
}
