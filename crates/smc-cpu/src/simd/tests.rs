//! Pins each hand-written routine, at every level, to its plain definition.

use smc_core::backend::{Float, TILE};
use smc_core::random::Key;

use super::{Aligned, ENDS, MARKS, RUN, Simd, SimdLevel};

fn levels() -> impl Iterator<Item = Simd> {
    SimdLevel::available().into_iter().filter_map(Simd::at)
}

fn word(case: usize, index: usize) -> u32 {
    Key::new(1, 0).philox([index as u32, case as u32, 0, 0])[0]
}

#[test]
fn philox_is_the_single_call_even_where_the_counter_wraps() {
    let key = Key::new(7, 3);
    for (simd, first) in levels().flat_map(|simd| [(simd, 5), (simd, u32::MAX - 20)]) {
        let mut calls = [[0; 2]; 100];
        simd.philox(&mut calls, key, [first, 1, u32::MAX, 3]);
        for (call, later) in calls.into_iter().zip(0..) {
            assert_eq!(
                call,
                key.philox_pair([first.wrapping_add(later), 1, u32::MAX, 3])
            );
        }
    }
}

fn by_halves<F: Float>(terms: &[F]) -> F {
    match terms {
        [only] => *only,
        _ => {
            let (left, right) = terms.split_at(terms.len().next_power_of_two() / 2);
            by_halves(left) + by_halves(right)
        }
    }
}

fn check_sums_and_gathers<F: Float>(simd: Simd) {
    let numbers =
        |case| std::array::from_fn(|index| F::constant(1e6 / f64::from(word(case, index) as i32)));
    for count in (1..70).chain([128, 129, 511, 513, TILE]) {
        let (mut terms, mut spare) = (
            Aligned::<F, TILE>(numbers(count)),
            Aligned::<F, { TILE / 2 }>::default(),
        );
        let squares = terms.0.map(|term| term * term);
        let expected = [by_halves(&terms.0[..count]), by_halves(&squares[..count])];
        assert!(
            simd.pairwise_sums(&mut terms.0, count, &mut spare.0) == expected,
            "{simd:?}, {count}"
        );
    }
    let old: [F; TILE] = numbers(0);
    for longest_gap in 1..9 {
        let mut parent = 0;
        let parents: [u32; TILE] = std::array::from_fn(|child| {
            parent += word(longest_gap, child) % (longest_gap as u32 + 1);
            parent % TILE as u32
        });
        let mut children = [F::default(); TILE];
        simd.gather(&mut children, &old, &parents);
        assert!(
            children == parents.map(|parent| old[parent as usize]),
            "{simd:?}, {longest_gap}"
        );
    }
}

#[test]
fn sums_add_neighbours_pairwise_and_gathers_follow_their_indices() {
    levels().for_each(check_sums_and_gathers::<f32>);
    levels().for_each(check_sums_and_gathers::<f64>);
}

fn check_rounding<F: Float>(simd: Simd) {
    // Halves of every size, so that many are ties.
    let values: [F; TILE] =
        std::array::from_fn(|index| F::constant(f64::from(word(0, index) >> (index % 32))));
    let mut integers = [0; TILE];
    simd.round(&mut integers, &values, F::constant(0.5));
    let expected = values.map(|value| (0.5 * value.into()).round_ties_even() as u32);
    assert_eq!(integers, expected, "{simd:?}");
}

#[test]
fn rounding_takes_ties_to_even() {
    levels().for_each(check_rounding::<f32>);
    levels().for_each(check_rounding::<f64>);
}

#[test]
fn a_childs_parent_is_the_number_of_ends_that_it_has_reached() {
    for (simd, case) in levels().flat_map(|simd| (0..400).map(move |case| (simd, case))) {
        let below = |limit: usize, index| word(case, index) as usize % limit;
        let (count, first) = (
            RUN * (1 + below(TILE / RUN, 0)),
            below(TILE, 1) * (case % 2),
        );
        let children = first..first + 1 + below(TILE - first, 2);
        // Few distinct ends leave long stretches of parents without children.
        let distinct = 1 + below(count, 3) / (1 + below(3, 4) * 50);
        let mut ends: [u16; ENDS] = std::array::from_fn(|parent| {
            (first + below(children.len() + 1, 5 + parent % distinct)) as u16
        });
        ends[0] = children.end as u16;
        ends[..count].sort_unstable();
        let mut expected = vec![u32::MAX; first];
        expected.extend(children.clone().map(|child| {
            7 + ends[..count].partition_point(|&end| usize::from(end) <= child) as u32
        }));
        let mut parents = [u32::MAX; MARKS];
        simd.spread(&mut ends, count, 7, children.clone(), &mut parents);
        assert_eq!(parents[..children.end], expected, "{simd:?}, {case}");
    }
}
