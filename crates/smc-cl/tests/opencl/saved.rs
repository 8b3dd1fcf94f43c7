//! The saved list of devices.

use std::fs;

use smc_cl::{Device, SavedDevices};

use crate::support::{TWO_POCL_DEVICES, assert_refused, device_of, in_child};

#[test]
fn version_1_is_read_and_its_devices_have_gone() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/devices-v1.json"
    );
    let saved = SavedDevices::at(path).load().unwrap();
    let names: Vec<_> = saved.iter().map(ToString::to_string).collect();
    let expected = [
        "GeForce \"8800\" GTX #2 (NVIDIA CUDA)",
        "basic-pentium4 (Portable Computing Language)",
    ];
    assert_eq!(names, expected);
    assert_refused(
        saved[1].find(),
        &["basic-pentium4", "has gone", "smc devices forget"],
    );
}

#[test]
fn the_order_is_kept_and_namesakes_are_told_apart() {
    in_child(&[TWO_POCL_DEVICES], || {
        let Some(first) = device_of("pocl") else {
            return;
        };
        let second = Device::all().unwrap()[first.index() + 1].clone();
        let folder = tempfile::tempdir().unwrap();
        let list = SavedDevices::at(folder.path().join("new/devices.json"));
        assert_eq!(list.load().unwrap(), []);
        list.save(&[second.clone(), first.clone(), second.clone()])
            .unwrap();
        let found: Vec<_> = list
            .load()
            .unwrap()
            .iter()
            .map(|saved| saved.find().unwrap())
            .collect();
        assert_eq!(found, [second, first]);
        assert_eq!([(); 2].map(|()| list.forget().unwrap()), [true, false]);
        assert_eq!(list.load().unwrap(), []);
    });
}

#[test]
fn a_damaged_or_newer_list_is_refused_and_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, cause) in [
        ("", "no list of devices"),
        (r#"{"version": 1, "devices": [{"name": "x"}]}"#, "platform"),
        (r#"{"version": 2, "cards": {}}"#, "version 2"),
    ] {
        fs::write(&file, text).unwrap();
        let path = file.path().to_str().unwrap();
        assert_refused(
            SavedDevices::at(path).load(),
            &[path, cause, "smc devices forget"],
        );
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
}
