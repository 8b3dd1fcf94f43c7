//! With default settings, the error bars of filters and smoothers cover the exact answers.
//!
//! `cargo test --release --test coverage -- --ignored --nocapture` runs 100 seeds, and prints the table.
//! `SMC_SEEDS` sets their number, and `SMC_CASE` picks one model by its index.

mod cases;
mod exact;

use std::ops::Range;

use smc::Estimates;
use smc::prelude::*;

use cases::{CASES, Case};
use exact::{Law, PROBABILITY};

/// The 0.975 quantile of Student's t for the default 16 replicates.
const T: f64 = 2.1314;
/// The exact answers come from grids, and are right to about this many sds.
const GRID_ERROR: f64 = 1e-3;

#[derive(Clone, Copy, Default)]
struct Tally {
    covered: usize,
    reported: usize,
    withheld: usize,
}

impl Tally {
    fn add(&mut self, gap: f64, half_width: f64) {
        self.withheld += usize::from(gap.is_nan());
        self.reported += usize::from(!gap.is_nan());
        self.covered += usize::from(gap.abs() <= half_width);
    }

    fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::default(), |sum, part| Self {
            covered: sum.covered + part.covered,
            reported: sum.reported + part.reported,
            withheld: sum.withheld + part.withheld,
        })
    }

    fn coverage(self) -> f64 {
        self.covered as f64 / self.reported.max(1) as f64
    }
}

#[derive(Default)]
struct Record {
    likelihoods: Tally,
    filtered: Tally,
    smoothed: Tally,
    quantiles: Tally,
    /// The largest error of a reported mean, in sds.
    worst: f64,
    methods: Vec<FilterMethod>,
}

impl Record {
    fn of(case: &Case, seeds: Range<u64>) -> Self {
        let mut record = Self::default();
        for seed in seeds {
            let filter = ParticleFilter::new(&case.model)
                .quantiles(&[PROBABILITY])
                .partial(true)
                .seed(seed);
            let found = Smoother::new(&filter)
                .run(&Engine::cpu(), &case.data)
                .unwrap();
            // A smoother grows its filter further than a filter alone would.
            let run = filter.run(&Engine::cpu(), &case.data).unwrap();
            let gap = run.log_likelihood() - case.exact.log_likelihood;
            (record.likelihoods).add(gap, T * run.log_likelihood_se().unwrap_or(0.0) + 1e-6);
            record.add(run.filtered(), &case.exact.filtered, |record| {
                &mut record.filtered
            });
            record.add(found.smoothed(), &case.exact.smoothed, |record| {
                &mut record.smoothed
            });
            if !record.methods.contains(&run.method()) {
                record.methods.push(run.method());
            }
        }
        record
    }

    fn add(&mut self, table: &Estimates, exact: &[Law], tally: fn(&mut Self) -> &mut Tally) {
        for (row, law) in exact.iter().enumerate() {
            let (gap, slack) = (
                table.mean()[[row, 0]] - law.mean,
                GRID_ERROR * law.sd + 1e-9,
            );
            tally(self).add(gap, T * table.mean_se().unwrap()[[row, 0]] + slack);
            self.worst = self.worst.max(gap.abs() / (law.sd + 1e-6));
            if let Some(quantile) = law.quantile {
                let error = table.quantile_se().unwrap()[[row, 0, 0]];
                (self.quantiles).add(table.quantiles()[[row, 0, 0]] - quantile, T * error + slack);
            }
        }
    }

    fn tallies(&self) -> [Tally; 4] {
        [
            self.likelihoods,
            self.filtered,
            self.smoothed,
            self.quantiles,
        ]
    }
}

/// Prints a line for each of these cases.
fn records(cases: impl Iterator<Item = usize>, seeds: Range<u64>) -> Vec<(&'static str, Record)> {
    println!(
        "model | method | coverage of likelihoods, filtered, smoothed, quantiles | worst | withheld"
    );
    let run = |index: usize| {
        let (name, case) = CASES[index];
        let (started, record) = (
            std::time::Instant::now(),
            Record::of(&case(), seeds.clone()),
        );
        let shares = record.tallies().map(|tally| match tally.reported {
            0 => "-".to_owned(),
            _ => format!("{:.3}", tally.coverage()),
        });
        let all = Tally::sum(record.tallies());
        let (methods, worst, seconds) = (
            &record.methods,
            record.worst,
            started.elapsed().as_secs_f64(),
        );
        println!(
            "{name} | {methods:?} | {} | {worst:.3} | {} of {} | {seconds:.1} s",
            shares.join(" "),
            all.withheld,
            all.withheld + all.reported
        );
        (name, record)
    };
    cases.map(run).collect()
}

fn assert_right_and_seldom_withheld(records: &[(&str, Record)]) {
    for (name, record) in records {
        let all = Tally::sum(record.tallies());
        assert!(
            record.worst <= 0.25,
            "{name}: a mean is {} sds off",
            record.worst
        );
        assert!(
            20 * all.withheld <= all.reported,
            "{name}: {} are withheld",
            all.withheld
        );
    }
}

/// One run's rows are far from independent, so a few seeds can tell only the coverage of all together.
fn check_slice(first: usize) {
    let records = records((first..CASES.len()).step_by(2), 0..3);
    assert_right_and_seldom_withheld(&records);
    let all = Tally::sum(records.iter().flat_map(|record| record.1.tallies()));
    assert!(all.coverage() >= 0.9, "the coverage is {}", all.coverage());
}

#[test]
fn costly_the_intervals_of_half_the_models_cover() {
    check_slice(0);
}

#[test]
fn costly_the_intervals_of_the_others_cover() {
    check_slice(1);
}

#[test]
#[ignore = "it takes about 15 minutes on one core"]
fn every_model_covers_over_many_seeds() {
    let seeds = std::env::var("SMC_SEEDS").map_or(100, |count| count.parse().unwrap());
    let only = std::env::var("SMC_CASE").map_or(0..CASES.len(), |case| {
        case.parse().map(|case: usize| case..case + 1).unwrap()
    });
    let records = records(only, 0..seeds);
    assert_right_and_seldom_withheld(&records);
    for (name, record) in records {
        let [likelihoods, others @ ..] = record.tallies();
        // Of 100 intervals that each cover 95% of the time, fewer than 86 do once in 7000 tries.
        assert!(
            likelihoods.coverage() >= 0.86,
            "{name}: {}",
            likelihoods.coverage()
        );
        for tally in others.into_iter().filter(|tally| tally.reported > 0) {
            assert!(tally.coverage() >= 0.9, "{name}: {}", tally.coverage());
        }
    }
}
