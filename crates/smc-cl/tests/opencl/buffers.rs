//! Buffers behave as vectors do.

use bytemuck::Pod;
use smc_cl::Manager;
use smc_core::Error;

use crate::support::{assert_refused, manager};

#[test]
fn reads_writes_and_copies_count_elements() {
    let Some(manager) = manager() else { return };
    let buffer = manager.buffer_from(&[1u64, 2, 3, 4, 5]).unwrap();
    buffer.write(3, &[40, 50]).unwrap();
    assert_eq!(buffer.read(2..=3).unwrap(), [3, 40]);
    let other = manager.buffer_from(&[7, 8, 9]).unwrap();
    buffer.copy_from(1, &other, 1..).unwrap();
    assert_eq!(buffer.read(..).unwrap(), [1, 8, 9, 40, 50]);
}

#[test]
fn resizing_keeps_the_front_and_zeroes_the_rest() {
    let Some(manager) = manager() else { return };
    let mut buffer = manager.buffer_from(&[1.5f32, 2.5, 3.5]).unwrap();
    for expected in [&[1.5, 2.5][..], &[1.5, 2.5, 0.0, 0.0], &[], &[0.0]] {
        buffer.resize(expected.len()).unwrap();
        assert_eq!(buffer.read(..).unwrap(), expected);
    }
}

#[test]
fn elements_of_any_size_fill() {
    fn check<T: Pod + PartialEq + std::fmt::Debug>(manager: &Manager, value: T) {
        for len in [0, 1, 2, 37] {
            let buffer = manager.buffer(len).unwrap();
            buffer.fill(value).unwrap();
            assert_eq!(buffer.read(..).unwrap(), vec![value; len]);
        }
    }
    let Some(manager) = manager() else { return };
    check(&manager, 7u8);
    check(&manager, -2.5f64);
    check(&manager, [1u32, 2, 3]);
    check(&manager, std::array::from_fn::<u64, 32, _>(|i| i as u64));
}

#[test]
fn bad_ranges_are_refused_and_change_nothing() {
    let Some(manager) = manager() else { return };
    let buffer = manager.buffer_from(&[1u32, 2, 3]).unwrap();
    assert_refused(buffer.read(..4), &["0..4", "3 elements"]);
    assert_refused(buffer.read(4..), &["4..3"]);
    assert_refused(buffer.read(..=usize::MAX), &["3 elements"]);
    assert_refused(buffer.write(2, &[0, 0]), &["2..4"]);
    assert_refused(buffer.write(usize::MAX, &[0]), &["3 elements"]);
    assert_refused(buffer.copy_from(1, &buffer, ..2), &["overlap"]);
    let foreign = crate::support::manager().unwrap().buffer(3).unwrap();
    assert_refused(buffer.copy_from(0, &foreign, ..), &["another manager"]);
    assert_eq!(buffer.read(..).unwrap(), [1, 2, 3]);
}

#[test]
fn a_buffer_past_the_largest_allocation_is_refused() {
    let Some(manager) = manager() else { return };
    let just_over = manager.device().largest_allocation() as usize / 8 + 1;
    // The second size wraps to 8 bytes.
    for len in [just_over, usize::MAX / 8 + 2] {
        let error = manager.buffer::<f64>(len).unwrap_err();
        assert!(matches!(error, Error::Memory { needed, .. } if needed == len as u128 * 8));
    }
}
