//! Filters, smoothers and samplers that are watched, and stopped, through `run_with`.

use std::ops::ControlFlow::{self, Break, Continue};

use smc::prelude::*;
use smc::{Error, Progress};

use crate::support::bootstrap;

const ROWS: usize = 40;

fn data() -> Vec<f64> {
    Vec::from_iter((0..ROWS).map(|row| 1000.0 + 150.0 * (row as f64).sin()))
}

fn break_if(condition: bool) -> ControlFlow<()> {
    if condition { Break(()) } else { Continue(()) }
}

#[test]
fn a_watched_filter_has_the_same_bits_and_resumes_where_it_was_stopped() -> smc::Result<()> {
    let (cpu, data) = (Cpu::new(), data());
    for (method, total) in [
        (FilterMethod::Bootstrap, ROWS),
        (FilterMethod::Twisted, 2 * ROWS),
    ] {
        let filter = bootstrap(&models::local_level()?.ignoring_data());
        let filter = filter.method(method).particles(200).seed(1);
        let plain = filter.run(&cpu, &data)?;
        let watch = |filter: &ParticleFilter, stop_at| {
            let mut seen = Vec::new();
            let result = filter.run_with(&cpu, &data, |progress| {
                assert_eq!((progress.total, progress.exponent), (total, None));
                seen.push(progress.done);
                break_if(progress.done >= stop_at)
            });
            assert!(seen.is_sorted_by(|a, b| a < b));
            (result, seen)
        };
        let check = |result: smc::FilterResult| {
            assert_eq!(result.log_likelihood(), plain.log_likelihood());
            assert_eq!(result.filtered(), plain.filtered());
        };

        // A break after the last row loses nothing.
        let (result, seen) = watch(&filter, total);
        assert_eq!((seen[0], seen[seen.len() - 1]), (1, total));
        check(result?);
        assert!(matches!(watch(&filter, 1).0, Err(Error::Stopped)));

        let folder = tempfile::tempdir().unwrap();
        let kept = filter.checkpoint(Checkpoint::new(folder.path().join("run.smc")));
        let (stopped, before) = watch(&kept, total - ROWS + 2);
        assert!(matches!(stopped, Err(Error::Stopped)));
        let (result, after) = watch(&kept, usize::MAX);
        assert_eq!(after[0], before[before.len() - 1] + 1);
        check(result?);
    }
    Ok(())
}

#[test]
fn a_watched_smoother_has_the_same_bits_and_stops_in_either_pass() -> smc::Result<()> {
    let (cpu, data) = (Cpu::new(), data());
    let filter = bootstrap(&models::local_level()?.ignoring_data());
    for (method, total) in [
        (SmootherMethod::Backward, 3 * ROWS),
        (SmootherMethod::Genealogy, 3 * ROWS),
        (SmootherMethod::FixedLag(10), ROWS),
    ] {
        let smoother = Smoother::new(&filter.clone().particles(200).seed(1)).method(method);
        let watch = |stop_at| {
            let mut seen = Vec::new();
            let result = smoother.run_with(&cpu, &data, |progress| {
                assert_eq!(progress.total, total);
                seen.push(progress.done);
                break_if(progress.done >= stop_at)
            });
            (result, seen)
        };

        let (result, all) = watch(total);
        assert_eq!(result?.smoothed(), smoother.run(&cpu, &data)?.smoothed());
        assert!(all.is_sorted_by(|a, b| a < b));
        assert!(all[0] < ROWS / 4 && all.ends_with(&[total]));
        for calls in 1..all.len() {
            let (result, seen) = watch(all[calls - 1]);
            assert!(matches!(result, Err(Error::Stopped)));
            assert_eq!(seen, all[..calls]);
        }
    }
    Ok(())
}

#[test]
fn a_watched_sampler_has_the_same_bits_and_resumes_where_it_was_stopped() -> smc::Result<()> {
    let (cpu, data) = (Cpu::new(), data());
    let model = BayesModel::build(|m| {
        let mean = m.unknown("mean", Normal::new(0.0, 2000.0));
        m.observe("y", Normal::new(mean, 100.0));
    })?;
    for method in [SmcMethod::WasteFree, SmcMethod::Ibis] {
        let sampler = SmcSampler::new(&model).method(method);
        let sampler = sampler.particles(512).replicates(2).seed(1);
        let plain = sampler.run(&cpu, &data)?;
        let watch = |sampler: &SmcSampler, stages| {
            let mut seen = Vec::new();
            let result = sampler.run_with(&cpu, &data, |progress: &Progress| {
                assert_eq!(progress.total, 2);
                seen.push((progress.done, progress.exponent.unwrap()));
                break_if(seen.len() == stages)
            });
            (result, seen)
        };

        let (result, seen) = watch(&sampler, usize::MAX);
        assert_eq!(result?.particles(), plain.particles());
        let first = &seen[..plain.exponents().len() - 1];
        assert!(first.is_sorted_by(|a, b| a.1 < b.1));
        assert!(seen[..seen.len() - 1].iter().all(|&(done, _)| done < 2));
        assert_eq!(seen[seen.len() - 1], (2, 1.0));
        assert!(matches!(watch(&sampler, 1).0, Err(Error::Stopped)));

        let folder = tempfile::tempdir().unwrap();
        let kept = sampler.checkpoint(Checkpoint::new(folder.path().join("run.smc")));
        assert!(matches!(watch(&kept, 2).0, Err(Error::Stopped)));
        let (result, after) = watch(&kept, usize::MAX);
        assert_eq!(after, seen[2..]);
        assert_eq!(result?.log_evidence(), plain.log_evidence());
    }
    Ok(())
}
