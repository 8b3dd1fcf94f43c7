//! Choosing among two PoCL devices and one of rusticl.

use std::time::Duration;

use smc_cl::{Device, DeviceChoice, DeviceKind};
use smc_core::{Error, Precision};

use crate::support::{RUSTICL, TWO_POCL_DEVICES, assert_refused, device_of, in_child};

/// Gives `body` the two PoCL devices and rusticl's, and a choice that leaves out any real GPU.
fn with_three_devices(body: impl FnOnce([Device; 3], DeviceChoice)) {
    in_child(&[RUSTICL, TWO_POCL_DEVICES], || {
        let (Some(pocl), Some(rusticl)) = (device_of("pocl"), device_of("rusticl")) else {
            return;
        };
        let twin = Device::all().unwrap()[pocl.index() + 1].clone();
        assert_eq!(twin.name(), pocl.name());
        body(
            [pocl, twin, rusticl],
            DeviceChoice::new().kind(DeviceKind::Cpu),
        );
    });
}

#[test]
fn selectors_match_kinds_indices_and_names() {
    with_three_devices(|[pocl, twin, rusticl], _| {
        for selector in ["cpu", "CPU", "portable comp", " PoCL ", "PTHREAD"] {
            assert_eq!(Device::select(selector).unwrap(), pocl, "{selector}");
        }
        assert_eq!(Device::select("LLVMpipe").unwrap(), rusticl);
        assert_eq!(Device::select(&twin.index().to_string()).unwrap(), twin);
        // Digits are an index even where a name holds them, as in llvmpipe's "256 bits".
        assert_refused(Device::select("256"), &["index 256", "llvmpipe"]);
        assert_refused(Device::select(&"9".repeat(30)), &["index 999"]);
        assert_refused(Device::select("accelerator"), &["type accelerator"]);
        assert_refused(Device::select("abacus"), &["`abacus`", pocl.name()]);
        assert_refused(Device::select(" "), &["empty"]);
    });
}

#[test]
fn conditions_narrow_and_ranking_follows_the_estimate() {
    with_three_devices(|[pocl, twin, rusticl], cpus| {
        let all = |choice: DeviceChoice| choice.all().unwrap();
        let (both, last) = ([pocl.clone(), twin.clone()], [rusticl.clone()]);
        assert_eq!(all(cpus.clone().platform("rusticl")), last);
        assert_eq!(all(cpus.clone().ignore_platform("portable")), last);
        assert_eq!(all(cpus.clone().vendor("mesa")), last);
        assert_eq!(all(cpus.clone().ignore_vendor("MESA")), both);
        assert_eq!(all(cpus.clone().name("pthread")), both);
        assert_eq!(all(cpus.clone().precision(Precision::F64)), both);
        assert_eq!(cpus.clone().name("pthread").first().unwrap(), pocl);
        assert_refused(
            cpus.clone().name("pthread").vendor("mesa").all(),
            &["`pthread`", "`mesa`"],
        );
        assert!(pocl.estimated_flops() > rusticl.estimated_flops());
        assert_eq!(cpus.ranked().unwrap(), [pocl, twin, rusticl]);
    });
}

#[test]
fn the_fastest_is_the_quickest_that_works() {
    with_three_devices(|[pocl, twin, rusticl], cpus| {
        let broken = || Error::Model("broken".into());
        let workload = |device: &Device| match device {
            _ if *device == pocl => Err(broken()),
            _ if *device == twin => Ok(Duration::from_secs(2)),
            _ => Ok(Duration::from_secs(1)),
        };
        assert_eq!(cpus.fastest(workload).unwrap(), rusticl);
        let order: Vec<_> = cpus
            .timed(workload)
            .unwrap()
            .into_iter()
            .map(|(device, _)| device)
            .collect();
        assert_eq!(order, [rusticl, twin, pocl]);
        assert_refused(cpus.fastest(|_| Err(broken())), &["broken"]);
    });
}
