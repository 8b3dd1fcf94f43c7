//! MPI ranks on this machine give the bits of one process, and end together.

#[path = "suite/split/cases.rs"]
mod cases;
#[path = "suite/cloud.rs"]
mod cloud;

use std::process::Command;

use smc::mpi::Ranks;
use smc::prelude::*;
use smc::{Error, Result};

const AS_RANK: &str = "SMC_TEST_RANK";

/// Runs the calling test again under `mpirun`, where each rank must pass it by running `body`.
fn on_ranks(counts: &[usize], body: impl FnOnce()) {
    if std::env::var_os(AS_RANK).is_some() {
        return body();
    }
    for &count in counts {
        let output = Command::new("mpirun")
            .args(["--allow-run-as-root", "--oversubscribe", "--timeout", "600"])
            .args(["--mca", "btl", "self,vader", "-n", &count.to_string()])
            // Other tests want the cores too.
            .args(["--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(AS_RANK, "1")
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{count} ranks: {text}");
        assert_eq!(text.matches("1 passed").count(), count, "{text}");
    }
}

fn one_thread() -> Engine {
    Cpu::new().with_threads(1).unwrap().into()
}

fn filter_on(ranks: &Ranks, data: &[f64]) -> Result<smc::FilterResult> {
    let filter = ParticleFilter::new(&models::volatility()?.ignoring_data())
        .method(FilterMethod::Bootstrap)
        .particles(5000)
        .seed(1);
    filter.run(&one_thread().across(ranks), data)
}

#[track_caller]
fn assert_blames<T>(outcome: Result<T>, culprit: usize, part: &str) {
    let error = outcome.err().expect("it did not fail");
    assert!(
        matches!(error, Error::Rank { rank, .. } if rank == culprit),
        "{error}"
    );
    assert!(error.to_string().contains(part), "{error}");
}

#[test]
fn costly_any_number_of_ranks_gives_the_bits_of_one_process() {
    on_ranks(&[1, 2, 3, 5], || {
        let work = |ranks: &Ranks| {
            for (index, case) in cases::ALL.into_iter().enumerate() {
                let precision = [Precision::F64, Precision::F32][(index + ranks.count()) % 2];
                let alone = one_thread().with_precision(precision);
                let found = case(&alone.clone().across(ranks));
                if index % ranks.count() == ranks.rank() {
                    cases::assert_equal(found, &case(&alone), precision);
                }
            }
            Ok::<_, Error>(())
        };
        smc::mpi::run(work).unwrap();
    });
}

#[test]
fn costly_ranks_may_have_different_backends() {
    on_ranks(&[2], || {
        let work = |ranks: &Ranks| {
            let local = match (ranks.rank(), smc::cl::Device::best(Precision::F64)) {
                (0, Ok(device)) => Engine::opencl(&device)?,
                (0, Err(error)) if std::env::var_os("SMC_REQUIRE_OPENCL").is_some() => {
                    return Err(error);
                }
                _ => Engine::split([one_thread(), one_thread()])?,
            };
            let found = cases::large_filters(&local.across(ranks));
            cases::assert_equal(found, &cases::large_filters(&one_thread()), "mixed");
            Ok(())
        };
        smc::mpi::run(work).unwrap();
    });
}

#[test]
fn ranks_share_a_fresh_seed_and_send_far_less_than_their_particles() {
    on_ranks(&[2], || {
        let (particles, data) = (2 << 20, [0.5; 10]);
        let filter = ParticleFilter::new(&models::volatility().unwrap().ignoring_data())
            .method(FilterMethod::Bootstrap)
            .particles(particles);
        let filter = filter.ess_threshold(1.0);
        let work = |ranks: &Ranks| {
            let run = filter.run(&one_thread().across(ranks), &data)?;
            Ok::<_, Error>((run, ranks.bytes_sent()))
        };
        let (run, bytes) = smc::mpi::run(work).unwrap();
        assert!(bytes < particles as u64, "{bytes} bytes in ten steps");
        assert!(run.backend().name.ends_with("× 2 on 2 ranks"));
        let again = filter.seed(run.seed()).run(&one_thread(), &data).unwrap();
        assert_eq!(run.log_likelihood(), again.log_likelihood());
    });
}

#[test]
fn an_error_on_one_rank_ends_them_all_with_its_message() {
    on_ranks(&[3], || {
        let mut rank = 0;
        let outcome = smc::mpi::run(|ranks| {
            rank = ranks.rank();
            filter_on(ranks, &[0.5, if rank == 1 { f64::INFINITY } else { 0.1 }])
        });
        match rank {
            1 => assert!(matches!(outcome, Err(Error::Observation { row: 1, .. }))),
            _ => assert_blames(outcome, 1, "row 2"),
        }
    });
}

#[test]
fn an_error_after_the_last_run_reaches_all() {
    on_ranks(&[2], || {
        let outcome = smc::mpi::run(|ranks| {
            filter_on(ranks, &[0.5])?;
            models::by_name(["volatility", "nothing"][ranks.rank()])
        });
        assert!(outcome.unwrap_err().to_string().contains("`nothing`"));
        let again = smc::mpi::run(|_| Ok::<_, Error>(()));
        assert!(again.unwrap_err().to_string().contains("only once"));
    });
}

#[test]
fn a_panic_on_one_rank_ends_them_all() {
    on_ranks(&[2], || {
        let outcome = std::panic::catch_unwind(|| {
            smc::mpi::run(|ranks| {
                assert_eq!(ranks.rank(), 0);
                filter_on(ranks, &[0.5])
            })
        });
        outcome
            .into_iter()
            .for_each(|outcome| assert_blames(outcome, 1, "panicked"));
    });
}

#[test]
fn a_rank_that_finishes_early_ends_them_all() {
    on_ranks(&[2], || {
        let work =
            |ranks: &Ranks| (0..=ranks.rank()).try_for_each(|_| filter_on(ranks, &[0.5]).map(drop));
        assert_blames(
            smc::mpi::run(work),
            0,
            "finished while others had work left",
        );
    });
}

#[test]
fn ranks_with_different_data_are_refused() {
    on_ranks(&[3], || {
        let work = |ranks: &Ranks| filter_on(ranks, &[0.5, f64::from(ranks.rank() == 2)]);
        assert_blames(smc::mpi::run(work), 2, "other data");
    });
}

/// Only the second of two ranks is given a shift of 1.
fn assert_tells_ranks_apart<T>(run: impl Fn(&Engine, f64) -> Result<T>) {
    on_ranks(&[2], || {
        let work = |ranks: &Ranks| run(&one_thread().across(ranks), ranks.rank() as f64);
        assert_blames(smc::mpi::run(work), 1, "than rank 0");
    });
}

#[test]
fn ranks_whose_models_differ_in_a_constant_are_refused() {
    assert_tells_ranks_apart(|engine, shift| {
        let model = StateSpaceModel::build(|m| {
            let x = m.state("x", Normal::new(0.0, 1.0));
            let x = m.transition(x, Normal::new(x.previous(), 1.0));
            m.observe("y", Normal::new(x, 2.5 + shift));
        })?;
        (ParticleFilter::new(&model)
            .method(FilterMethod::Bootstrap)
            .particles(5000))
        .run(engine, &[0.5, 0.1])
    });
}

#[test]
fn ranks_that_are_fed_different_rows_are_refused() {
    assert_tells_ranks_apart(|engine, shift| {
        let model = BayesModel::build(|m| {
            m.observe(
                "y",
                Normal::new(m.unknown("mean", Normal::new(0.0, 1.0)), 1.0),
            );
        })?;
        let sampler = SmcSampler::new(&model).method(SmcMethod::Ibis);
        let mut run = sampler
            .particles(5000)
            .seed(1)
            .start(engine, &[0.5, 0.1])
            .unwrap();
        run.feed(&[0.3]).unwrap();
        run.feed(&[0.2 + 0.01 * shift])
    });
}

#[test]
fn ranks_with_different_weights_are_refused() {
    assert_tells_ranks_apart(|engine, shift| {
        let weights = Vec::from_iter((0..5000).map(|k| f64::from(k % 3) + shift));
        Resampling::Systematic.ancestors(engine, &weights, 1)
    });
}

#[test]
fn ranks_with_different_quantiles_are_refused() {
    assert_tells_ranks_apart(|engine, shift| {
        let filter = ParticleFilter::new(&models::volatility()?.ignoring_data())
            .method(FilterMethod::Bootstrap)
            .particles(5000);
        filter.quantiles(&[0.1 + 0.8 * shift]).run(engine, &[0.5])
    });
}

#[test]
fn an_error_without_words_ends_them_all() {
    struct Silent(Option<Error>);
    impl From<Error> for Silent {
        fn from(error: Error) -> Self {
            Self(Some(error))
        }
    }
    impl std::fmt::Display for Silent {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            Ok(())
        }
    }
    on_ranks(&[2], || {
        let outcome = smc::mpi::run(|ranks| match ranks.rank() {
            0 => Ok(()),
            _ => Err(Silent(None)),
        });
        let heard = outcome.err().unwrap().0;
        assert!(matches!(heard, None | Some(Error::Rank { rank: 1, .. })));
    });
}

/// The memory that a refusal says was needed, when all of it is far more than any machine has.
fn bytes_needed(engine: &Engine) -> u128 {
    let filter = ParticleFilter::new(&models::volatility().unwrap().ignoring_data())
        .method(FilterMethod::Bootstrap)
        .particles(1 << 30);
    match filter.replicates(6000).run(engine, &[0.5]) {
        Err(Error::Memory { needed, .. }) => needed,
        other => panic!("{other:?}"),
    }
}

#[test]
fn ranks_on_one_machine_add_up_their_memory() {
    on_ranks(&[3], || {
        let work = |ranks: &Ranks| Ok::<_, Error>(bytes_needed(&one_thread().across(ranks)));
        let share = smc::mpi::run(work).unwrap() as f64 / bytes_needed(&one_thread()) as f64;
        assert!((0.999..1.001).contains(&share), "{share}");
    });
}
