//! The attempts that one series has made, and the one that it wants next.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use smc_core::{Error, Result};
use smc_engine::checkpoint::{Stored, schema};

use super::assessment::{Assessment, Attempt, Evidence};
use super::lag;
use super::plan::Plan;
use super::strategy::{self, Entrant};
use crate::filter::FilterMethod;

/// What the earlier attempts add to the result of the last.
#[derive(Default)]
pub(crate) struct Hindsight {
    pub time: Duration,
    /// The least standard error that the log-likelihood may claim.
    pub least_error: f64,
    /// Whether another filter has found what this one missed.
    pub is_disputed: bool,
    /// The cells of the filtered and the smoothed table, counted row after row, that must be withheld.
    pub doubted: [BTreeSet<usize>; 2],
}

pub(crate) struct Course {
    pub attempt: Attempt,
    /// Of the attempts that are over.
    pub time: Duration,
    entrants: Vec<Entrant>,
    history: Vec<Assessment>,
}

impl Course {
    /// `efforts` keeps what each method costs, for other series of the same model.
    pub fn new(plan: &Plan, efforts: &mut HashMap<FilterMethod, [usize; 2]>) -> Self {
        let entrants = plan.entrants(efforts);
        let mut attempt = entrants[0].first_attempt();
        attempt.particles = if plan.is_judged() {
            attempt.particles
        } else {
            plan.only_filter(0).settings.particle_count()
        };
        Self {
            attempt,
            time: Duration::ZERO,
            entrants,
            history: Vec::new(),
        }
    }

    /// Judges the attempt that has ended, and tells whether it now wants another.
    pub fn goes_on(&mut self, plan: &Plan, evidence: &Evidence) -> bool {
        let keeps_means = plan.twist_needs_check || plan.longest_lag > 0;
        plan.is_judged() && self.follow(plan, Assessment::of(self.attempt, evidence, keeps_means))
    }

    /// More particles may get past a collapse, and another method past a fault that only this one meets.
    pub fn recover(&mut self, plan: &Plan, error: Error) -> Result<()> {
        let is_unsuited = match error {
            Error::Collapse { .. } => false,
            Error::Setting { name: "method", .. } | Error::Model(_) => true,
            Error::Particle { .. } | Error::Summary { .. }
                if self.attempt.method == FilterMethod::Twisted =>
            {
                true
            }
            _ => return Err(error),
        };
        match plan.is_judged() && self.follow(plan, Assessment::failed(self.attempt, is_unsuited)) {
            true => Ok(()),
            false => Err(error),
        }
    }

    fn follow(&mut self, plan: &Plan, assessment: Assessment) -> bool {
        self.history.push(assessment);
        let next = lag::next(&self.entrants, &self.history, plan.longest_lag);
        self.attempt = next.unwrap_or(self.attempt);
        next.is_some()
    }

    pub fn hindsight(&self, plan: &Plan) -> Hindsight {
        if !plan.is_judged() {
            return Hindsight {
                time: self.time,
                ..Hindsight::default()
            };
        }
        let mut doubted = strategy::disputed(&self.entrants, &self.history);
        let is_disputed = doubted.iter().any(|cells| !cells.is_empty());
        doubted[1].extend(lag::unsettled(&self.history));
        Hindsight {
            time: self.time,
            least_error: strategy::least_error(&self.entrants, &self.history),
            is_disputed,
            doubted,
        }
    }

    /// The earlier attempts took this many `steps`.
    pub fn saved(&self, steps: usize) -> schema::Growth {
        schema::Growth {
            history: self.history.to_item(),
            attempt: self.attempt.to_item(),
            steps,
            elapsed: self.time,
        }
    }

    pub fn restore(&mut self, saved: schema::Growth) {
        (self.history, self.attempt) = (
            Stored::from_item(saved.history),
            Stored::from_item(saved.attempt),
        );
        self.time = saved.elapsed;
    }
}
