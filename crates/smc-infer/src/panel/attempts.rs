//! Each unit of a panel makes its own attempts, as a single series does. Those that want the same attempt make it
//! side by side.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::{Duration, Instant};

use smc_core::backend::Request;
use smc_core::{BackendInfo, Error, Particle, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, CompiledStep, Progress, Provenance, RowResults,
};

use super::forecast::CoupledForecast;
use super::wave::{Setting, Wave};
use crate::auto::{Attempt, Course, Evidence, Plan};
use crate::filter::{FilterMethod, FilterResult};

/// One unit's attempts.
struct Standing {
    course: Course,
    /// That of its last attempt, once it wants no other.
    result: Option<FilterResult>,
}

pub(super) struct Attempts<'a> {
    setting: Setting<'a>,
    plans: &'a [Plan],
    forecast: Option<&'a CoupledForecast>,
    steps: HashMap<FilterMethod, Arc<CompiledStep>>,
    standings: Vec<Standing>,
    /// The wave under way, or the last. None only while one gives its memory to the next.
    wave: Option<Wave>,
    /// The units' rows in the waves that are over, and their time.
    earlier: (usize, Duration),
}

const HAS_WAVE: &str = "a run ends if its next wave cannot begin";

impl<'a> Attempts<'a> {
    pub fn new(
        setting: Setting<'a>,
        plans: &'a [Plan],
        forecast: Option<&'a CoupledForecast>,
    ) -> Self {
        let mut efforts = HashMap::new();
        let standing = |plan: &Plan| Standing {
            course: Course::new(plan, &mut efforts),
            result: None,
        };
        Self {
            standings: plans.iter().map(standing).collect(),
            steps: HashMap::new(),
            wave: None,
            earlier: Default::default(),
            setting,
            plans,
            forecast,
        }
    }

    fn wave(&self) -> &Wave {
        self.wave.as_ref().expect(HAS_WAVE)
    }

    fn waiting(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.standings.len()).filter(|&unit| self.standings[unit].result.is_none())
    }

    /// Begins the next attempt of the first unit that wants one, with the others that want the same.
    fn begin_wave(&mut self) -> Result<()> {
        while let Some(first) = { self.waiting().next() } {
            let attempt = self.standings[first].course.attempt;
            let units = Vec::from_iter(
                self.waiting()
                    .filter(|&unit| self.standings[unit].course.attempt == attempt),
            );
            let Err(Error::Model(mistake)) = self.step(attempt.method) else {
                return self.open(units, attempt);
            };
            // A model too large for one method's programs may still suit the next.
            for unit in units {
                (self.standings[unit].course)
                    .recover(&self.plans[unit], Error::Model(mistake.clone()))?;
            }
        }
        Ok(())
    }

    /// It is traced once for all the units. A coupled forecast takes its own quantiles.
    fn step(&mut self, method: FilterMethod) -> Result<Arc<CompiledStep>> {
        if let Entry::Vacant(entry) = self.steps.entry(method) {
            entry.insert(
                self.plans[0]
                    .filter
                    .clone()
                    .method(method)
                    .quantiles(&[])
                    .compiled_step()?,
            );
        }
        Ok(Arc::clone(&self.steps[&method]))
    }

    fn open(
        &mut self,
        units: Vec<usize>,
        Attempt {
            method, particles, ..
        }: Attempt,
    ) -> Result<()> {
        let (step, streams) = (
            self.step(method)?,
            Vec::from_iter(0..self.plans[0].replicates() as u64),
        );
        // An automatic engine chooses once, for all the waves.
        let chosen = self.wave.take().map(|last| last.system.ensemble.backend());
        let setting = Setting {
            backend: chosen.as_deref().unwrap_or(self.setting.backend),
            ..self.setting
        };
        self.wave = Some(Wave::new(setting, &step, units, particles, &streams)?);
        Ok(())
    }

    /// Judges each unit of the wave that has just ended.
    fn end_wave(&mut self) -> Result<()> {
        let (
            Setting {
                members,
                series,
                seed,
                ..
            },
            wave,
        ) = (self.setting, self.wave.as_mut().expect(HAS_WAVE));
        self.earlier.1 += wave.elapsed();
        for (&unit, results) in wave.units.iter().zip(std::mem::take(&mut wave.results)) {
            let (plan, Standing { course, result }) =
                (&self.plans[unit], &mut self.standings[unit]);
            self.earlier.0 += series[unit].nrows();
            course.time += results.rows.elapsed;
            if let Some(collapse) = results.failure {
                course
                    .recover(plan, collapse)
                    .map_err(|error| error.in_unit(members.name(unit)))?;
                continue;
            }
            let (
                Attempt {
                    method, particles, ..
                },
                seed,
            ) = (course.attempt, members.panel.units[unit].seed(seed));
            let evidence = Evidence {
                filter: FilterResult::of_rows(
                    method,
                    particles,
                    seed,
                    results.rows,
                    wave.system.backend().clone(),
                ),
                smoothed: None,
            };
            *result = (!course.goes_on(plan, &evidence)).then_some(evidence.filter);
        }
        // Coupled units cannot part, so all make the largest attempt that any wants.
        let wanted = self
            .waiting()
            .map(|unit| self.standings[unit].course.attempt);
        if let Some(largest) = wanted
            .max_by_key(|attempt| attempt.particles)
            .filter(|_| members.links.is_some())
        {
            (self.standings.iter_mut())
                .for_each(|standing| (standing.course.attempt, standing.result) = (largest, None));
        }
        self.begin_wave()
    }
}

impl Algorithm for Attempts<'_> {
    type Output = (Vec<FilterResult>, u64);

    fn start(&mut self) -> Result<()> {
        self.begin_wave()
    }

    fn advance(&mut self, steps: usize) -> Result<()> {
        let wave = self.wave.as_mut().expect(HAS_WAVE);
        wave.advance(self.setting, steps.div_ceil(wave.units.len()))?;
        match wave.rows_done == wave.rows(self.setting.series) {
            true => self.end_wave(),
            false => Ok(()),
        }
    }

    fn progress(&self) -> Progress {
        let (wave, series) = (self.wave(), self.setting.series);
        let running = wave.units.iter().take(wave.results.len());
        let done: usize = running
            .map(|&unit| series[unit].nrows().min(wave.rows_done))
            .sum();
        let waiting: usize = self.waiting().map(|unit| series[unit].nrows()).sum();
        Progress::new(
            self.earlier.0 + done,
            self.earlier.0 + waiting,
            self.earlier.1 + wave.elapsed(),
        )
    }

    fn backend(&self) -> &BackendInfo {
        self.wave().system.backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        let wave = self.wave.as_mut().expect(HAS_WAVE);
        let saved = |standing: &Standing| {
            (
                standing.course.saved(0),
                standing.result.as_ref().map(|result| result.rows.saved()),
            )
        };
        file.item(&schema::Panel {
            units: self.standings.iter().map(saved).collect(),
            wave: wave.units.clone(),
            rows: self.earlier.0,
            elapsed: self.earlier.1,
        })?;
        wave.save(file)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let saved: schema::Panel = file.item()?;
        let (courses, passes): (Vec<_>, Vec<_>) = saved.units.into_iter().unzip();
        (self.standings.iter_mut().zip(courses))
            .for_each(|(standing, course)| standing.course.restore(course));
        self.earlier = (saved.rows, saved.elapsed);
        self.open(
            saved.wave.clone(),
            self.standings[saved.wave[0]].course.attempt,
        )?;
        if self.wave().units != saved.wave {
            let [saved, given] =
                [&saved.wave, &self.wave().units].map(|units| units.len().to_string());
            return Err(file.mismatch("number of units that fit side by side", saved, given));
        }
        let (info, replicates) = (self.backend().clone(), self.plans[0].replicates());
        for (unit, pass) in passes
            .into_iter()
            .enumerate()
            .filter_map(|(unit, pass)| Some((unit, pass?)))
        {
            let Attempt {
                method, particles, ..
            } = self.standings[unit].course.attempt;
            let mut rows = RowResults::new(
                &*self.step(method)?,
                &Request::new(replicates, particles, 0),
            );
            rows.restore(pass);
            let seed = self.setting.members.panel.units[unit].seed(self.setting.seed);
            self.standings[unit].result = Some(FilterResult::of_rows(
                method,
                particles,
                seed,
                rows,
                info.clone(),
            ));
        }
        let is_over = self.waiting().next().is_none();
        let wave = self.wave.as_mut().expect(HAS_WAVE);
        wave.restore(file)?;
        wave.results.truncate(if is_over { 0 } else { usize::MAX });
        Ok(())
    }

    fn finish(mut self, provenance: Provenance) -> Result<Self::Output> {
        let started = Instant::now();
        let wave = self.wave.as_mut().expect(HAS_WAVE);
        let forecasts = self
            .forecast
            .map(|forecast| forecast.run(self.setting, &mut wave.system))
            .transpose()?;
        let (mut forecasts, time) = (
            forecasts.into_iter().flatten(),
            started.elapsed() / self.plans.len() as u32,
        );
        let complete = |(Standing { course, result }, plan): (Standing, &Plan)| {
            let mut result = result
                .expect("every unit has finished")
                .with_provenance(provenance.clone());
            (result.forecast, result.rows.elapsed) = (forecasts.next(), time);
            result.amend(course.hindsight(plan));
            result
        };
        Ok((
            self.standings
                .into_iter()
                .zip(self.plans)
                .map(complete)
                .collect(),
            self.setting.seed,
        ))
    }
}
