//! Machines without OpenCL, and runtimes other than the everyday one.
#![cfg(target_os = "linux")]

use std::{fs, path::Path};

use smc_cl::{ClError, Device, DeviceChoice, DeviceKind};
use smc_core::Precision::{F32, F64};

use crate::cache::run_cached;
use crate::support::{RUSTICL, assert_refused, device_of, in_child, is_child, skip};

fn failure() -> ClError {
    assert!(Device::best_gpu(F32).is_none());
    assert_refused(Device::best(F32), &["use the cpu backend"]);
    ClError::find(&Device::all().unwrap_err()).unwrap().clone()
}

#[test]
fn no_library() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libOpenCL.so.1"), "").unwrap();
    in_child(&[("LD_LIBRARY_PATH", folder.path())], || {
        assert_eq!(failure(), ClError::NoLibrary);
    });
}

#[test]
fn no_platform() {
    if !is_child() && device_of("pocl").is_none() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    in_child(&[("OCL_ICD_VENDORS", folder.path())], || {
        assert_eq!(failure(), ClError::NoPlatform);
    });
}

#[test]
fn no_device() {
    if !is_child() && device_of("pocl").is_none() {
        return;
    }
    let variables = [
        ("OCL_ICD_VENDORS", "libpocl.so.2"),
        ("POCL_DEVICES", "none"),
    ];
    in_child(&variables, || {
        let error = failure();
        assert!(matches!(error, ClError::NoDevice { .. }), "{error}");
        assert!(error.to_string().contains("Portable Computing Language"));
    });
}

#[test]
fn threads_that_enumerate_together_agree() {
    in_child(&[crate::support::TWO_POCL_DEVICES], || {
        let pocl = || DeviceChoice::new().vendor("pocl").all();
        let threads = [(); 8].map(|()| std::thread::spawn(pocl));
        for thread in threads {
            match thread.join().unwrap() {
                Ok(devices) => assert_eq!(devices.len(), 2),
                Err(error) => return skip(error),
            }
        }
    });
}

#[test]
fn pocl_is_exact() {
    let Some(device) = device_of("pocl") else {
        return;
    };
    device.require(F64).unwrap();
    assert!(device.is_exact(F32) && device.is_exact(F64));
}

#[test]
fn rusticl_refuses_f64_and_runs_f32() {
    in_child(&[RUSTICL], || {
        let Some(device) = device_of("llvmpipe") else {
            return;
        };
        assert!(device.supports(F32) && !device.supports(F64));
        assert!(!device.is_exact(F32) && !device.is_exact(F64));
        let way_out = ["llvmpipe", "no double precision", "f32"];
        assert_refused(device.require(F64), &way_out);
        assert_refused(
            DeviceChoice::new().name("llvmpipe").precision(F64).best(),
            &way_out,
        );
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(
            [(); 2].map(|()| run_cached(&device, folder.path())),
            [false, true]
        );
    });
}

#[test]
fn oclgrind_is_a_gpu_and_runs_cached_programs() {
    const LIBRARY: &str = "/usr/lib/oclgrind/liboclgrind-rt.so";
    if !Path::new(LIBRARY).exists() {
        return skip("Oclgrind is not installed");
    }
    in_child(&[("OPENCL_DYLIB_PATH", LIBRARY)], || {
        let device = Device::best_gpu(F64).unwrap();
        assert_eq!(
            (device.name(), device.kind()),
            ("Oclgrind Simulator", DeviceKind::Gpu)
        );
        device.info().unwrap();
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(
            [(); 2].map(|()| run_cached(&device, folder.path())),
            [false, true]
        );
    });
}
