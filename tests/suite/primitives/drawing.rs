//! Drawing one parent, pinning one, and resampling to another count.

use proptest::prelude::*;
use smc::prelude::*;
use smc_core::Ensemble;
use smc_core::backend::{Column, PassInputs, Request, Resample, Stage};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::{assert_same_everywhere, for_all};
use crate::cloud::{self, assert_labels, ensemble, label, parents_after, rough_weight};
use crate::support::{assert_refused, engines};

const WEIGHTS: [f64; 4] = [0.1, 0.0, 0.3, 0.6];

/// Pearson's test, which sound draws fail once in 150,000 tries.
#[track_caller]
fn assert_frequencies(draws: impl Iterator<Item = usize>, probabilities: &[f64]) {
    let mut counts = vec![0.0; probabilities.len()];
    draws.for_each(|draw| counts[draw] += 1.0);
    let (total, mut statistic, mut cells) = (counts.iter().sum::<f64>(), 0.0, 0.0);
    for (&count, &probability) in counts.iter().zip(probabilities) {
        if probability == 0.0 {
            assert_eq!(count, 0.0, "an impossible draw was made");
        } else {
            statistic += (count - total * probability).powi(2) / (total * probability);
            cells += 1.0;
        }
    }
    let p_value = ChiSquared::new(cells - 1.0).unwrap().sf(statistic);
    assert!(
        p_value > 1.0 / 150_000.0,
        "{counts:?} against {probabilities:?}"
    );
}

/// Filters in which only every `gap`-th particle has one of the weights.
fn spread_out(engine: &Engine, filters: usize, gap: usize) -> Ensemble {
    let weight = |_, i: usize| f64::from(i.is_multiple_of(gap)) * WEIGHTS[i / gap];
    ensemble(engine, (filters, 4 * gap, 0), label, weight)
}

#[test]
fn one_parent_is_drawn_by_weight_and_has_all_the_children() {
    for engine in engines() {
        for (filters, gap) in [(20_000, 1), (500, 700)] {
            let all = parents_after(&mut spread_out(&engine, filters, gap), Resample::ONE_PARENT);
            for parents in &all {
                assert!(
                    parents
                        .iter()
                        .all(|&parent| parent == parents[0] && parent % gap == 0)
                );
            }
            assert_frequencies(all.iter().map(|parents| parents[0] / gap), &WEIGHTS);
        }
    }
}

#[test]
fn beside_a_pinned_child_the_others_are_independent_draws() {
    // Each set of three parents, as a number in base 4.
    let code = |parents: &[usize]| parents.iter().fold(0, |code, parent| 4 * code + parent);
    let mut multinomial = [0.0; 64];
    for draws in 0..64 {
        let mut parents = [draws / 16, draws / 4 % 4, draws % 4];
        parents.sort_unstable();
        multinomial[code(&parents)] += parents.map(|k| WEIGHTS[k]).iter().product::<f64>();
    }
    for engine in engines() {
        let small = parents_after(&mut spread_out(&engine, 20_000, 1), Resample::PINNED);
        assert_frequencies(
            small.iter().map(|parents| code(&parents[1..])),
            &multinomial,
        );
        let large = parents_after(&mut spread_out(&engine, 50, 700), Resample::PINNED);
        let others = large.iter().flat_map(|parents| &parents[1..]);
        assert_frequencies(others.map(|parent| parent / 700), &WEIGHTS);
        assert!(small.iter().chain(&large).all(|parents| parents[0] == 0));
    }
}

#[test]
fn a_parent_of_no_weight_has_only_its_pinned_child() {
    for engine in engines() {
        for particles in [2, 1500] {
            let mut ensemble =
                ensemble(&engine, (1, particles, 2), label, |_, i| f64::from(i == 1));
            let parents = parents_after(&mut ensemble, Resample::PINNED).remove(0);
            assert!(parents[0] == 0 && parents[1..].iter().all(|&parent| parent == 1));
        }
    }
}

#[test]
fn draws_of_another_count_are_unbiased() {
    let mut source = spread_out(&Engine::cpu(), 1, 700);
    let draw = |step| source.draw_indices(1, step).unwrap()[0].as_ref().unwrap()[0] / 700;
    assert_frequencies((0..20_000).map(draw), &WEIGHTS);
}

#[test]
fn any_count_of_children_gives_each_parent_its_share_to_within_one() {
    let weights = prop::collection::vec(prop_oneof![Just(0.0), 0.01..1.0], 0..3000);
    for_all(16, (weights, 1..9000usize), |(mut weights, count)| {
        weights.push(0.5);
        let (engine, total) = (Engine::cpu(), weights.iter().sum::<f64>());
        let mut source = ensemble(&engine, (1, weights.len(), 2), label, |_, i| weights[i]);
        let before = source.read(Column::LogWeight, 0).unwrap();
        let mut target = ensemble(&engine, (1, count, 3), |_, _, _| -1.0, rough_weight);
        source.resample_into(&mut target, 2).unwrap();
        let parents = source.draw_indices(count, 2).unwrap().remove(0).unwrap();

        let mut surplus =
            Vec::from_iter(weights.iter().map(|weight| -weight / total * count as f64));
        parents.iter().for_each(|&parent| surplus[parent] += 1.0);
        assert!(surplus.iter().all(|surplus| surplus.abs() < 1.0));
        assert_labels(&mut target, 0, &parents, 2);
        assert_eq!(target.read(Column::State(2), 0).unwrap(), vec![-1.0; count]);
        target.add_log_weights(&vec![0.0; count]).unwrap();
        assert_eq!(target.settle().unwrap()[0].ess, count as f64);
        assert_labels(&mut source, 0, &Vec::from_iter(0..weights.len()), 2);
        assert_eq!(source.read(Column::LogWeight, 0).unwrap(), before);
    });
}

#[test]
fn draws_give_the_same_bits_everywhere() {
    assert_same_everywhere(|engine| cloud::draws(engine, &[(1, 1), (4, 32), (1, 5003), (3, 2100)]));
}

#[test]
#[ignore = "slow: `scripts/test.sh --thorough` runs it"]
fn draws_from_millions_give_the_same_bits_everywhere() {
    assert_same_everywhere(|engine| cloud::draws(engine, &[(1, (3 << 20) - 5)]));
}

#[test]
fn draws_that_make_no_sense_are_refused() {
    let mut source = spread_out(&Engine::cpu(), 2, 1);
    let mut target = Ensemble::new(&Engine::cpu(), Request::new(3, 4, 0), 1).unwrap();
    assert_refused(
        source.resample_into(&mut target, 0),
        &["2 cannot be resampled into 3"],
    );
    assert_refused(source.draw_indices(0, 0), &["number of draws"]);
    let pinned = Resample {
        scheme: Resampling::Systematic,
        ..Resample::PINNED
    };
    assert_refused(
        source.run_now(Stage::Resample(pinned), &PassInputs::default()),
        &["multinomial"],
    );
}
