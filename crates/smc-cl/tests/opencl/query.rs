//! Queries, against `clinfo --raw`.

use std::{collections::HashMap, process::Command};

use serde_json::Value;
use smc_cl::{Device, ParameterKind};

use crate::kernels::{SOURCE, kernel};
use crate::support::{RUSTICL, device_of, in_child, manager, skip};

type Properties = HashMap<String, String>;

/// The blocks of clinfo's output that start with the property `first`.
fn blocks(output: &str, first: &str) -> Vec<Properties> {
    let mut blocks: Vec<Properties> = Vec::new();
    for line in output.lines() {
        let untagged = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let line = untagged.map_or(line, |(_, rest)| rest).trim();
        let (name, value) = line.split_once(' ').unwrap_or((line, ""));
        if name == first {
            blocks.push(Properties::new());
        }
        if let Some(block) = blocks.last_mut() {
            block.insert(name.to_owned(), value.trim().to_owned());
        }
    }
    blocks
}

fn agrees(ours: &Value, theirs: &str) -> bool {
    match ours {
        Value::Null => false,
        Value::Bool(flag) => theirs == if *flag { "CL_TRUE" } else { "CL_FALSE" },
        Value::Number(number) => {
            theirs == number.to_string() || theirs == format!("{:#x}", number.as_u64().unwrap())
        }
        Value::String(text) if theirs.starts_with("CL_") => theirs.ends_with(&text.to_uppercase()),
        Value::String(text) => text == theirs,
        Value::Array(items) => {
            let words: Vec<_> = theirs.split_whitespace().collect();
            items.len() == words.len()
                && items
                    .iter()
                    .zip(words)
                    .all(|(item, word)| agrees(item, word))
        }
        Value::Object(flags) => {
            let set: Vec<_> = flags
                .iter()
                .filter(|(_, is_set)| **is_set == true)
                .collect();
            set.len() == theirs.matches("CL_").count()
                && set
                    .iter()
                    .all(|(name, _)| theirs.contains(&name.to_uppercase()))
        }
    }
}

/// Returns how many fields clinfo has too. It leaves out those of a feature that is absent.
fn compare(ours: Value, prefix: &str, theirs: &Properties) -> usize {
    let fields = ours.as_object().unwrap().iter();
    let compared = fields.filter_map(|(field, value)| {
        let answer = match field.as_str() {
            "driver_version" => theirs.get("CL_DRIVER_VERSION"),
            "queue_properties" => theirs.get("CL_DEVICE_QUEUE_ON_HOST_PROPERTIES"),
            _ => theirs.get(&format!("{prefix}{}", field.to_uppercase())),
        }?;
        assert!(
            agrees(value, answer),
            "{field}: we say {value}, clinfo {answer}"
        );
        Some(())
    });
    compared.count()
}

#[test]
fn platforms_and_devices_agree_with_clinfo() {
    in_child(&[RUSTICL], || {
        let Some(pocl) = device_of("pocl") else {
            return;
        };
        let Ok(output) = Command::new("clinfo").arg("--raw").output() else {
            return skip("clinfo is not installed");
        };
        let output = String::from_utf8(output.stdout).unwrap();
        let platforms = blocks(&output, "CL_PLATFORM_NAME");
        let (devices, mut theirs) = (Device::all().unwrap(), blocks(&output, "CL_DEVICE_NAME"));
        assert_eq!(devices.len(), theirs.len());
        for (device, theirs) in devices.iter().zip(&mut theirs) {
            let mut info = device.info().unwrap();
            // clinfo prints this flag for single precision alone.
            for flags in [&mut info.half_fp_config, &mut info.double_fp_config]
                .into_iter()
                .flatten()
            {
                flags.correctly_rounded_divide_sqrt = false;
            }
            let sizes = [
                info.global_mem_size,
                info.max_mem_alloc_size,
                info.max_constant_buffer_size,
                info.local_mem_size,
            ];
            let short_cuts = [
                device.global_memory(),
                device.largest_allocation(),
                device.constant_memory(),
                device.local_memory(),
            ];
            assert_eq!(short_cuts, sizes);
            // PoCL works this out from the memory that the system has as it starts.
            let memory: f64 = theirs["CL_DEVICE_GLOBAL_MEM_SIZE"].parse().unwrap();
            assert!((info.global_mem_size as f64 / memory - 1.0).abs() < 0.05);
            theirs.remove("CL_DEVICE_GLOBAL_MEM_SIZE");

            let info = serde_json::to_value(info).unwrap();
            let fields = info.as_object().unwrap().len();
            let not_compared = fields - compare(info, "CL_DEVICE_", theirs);
            // The memory, halves and, away from PoCL, doubles and a cache's size and line.
            assert!(
                not_compared <= if *device == pocl { 2 } else { 5 },
                "{device}"
            );

            let named = |block: &&Properties| block["CL_PLATFORM_NAME"] == device.platform_name();
            let platform = serde_json::to_value(device.platform_info().unwrap()).unwrap();
            assert_eq!(
                compare(
                    platform,
                    "CL_PLATFORM_",
                    platforms.iter().find(named).unwrap()
                ),
                5
            );
        }
    });
}

#[test]
fn contexts_programs_and_kernels_describe_themselves() {
    let Some(manager) = manager() else { return };
    assert!(
        manager
            .context_info()
            .unwrap()
            .to_string()
            .starts_with("num_devices      1\n")
    );
    let device = manager.device().info().unwrap().to_string();
    assert!(device.contains("inf_nan round_to_nearest"), "{device}");

    manager.unload_compiler().unwrap();
    let program = manager
        .build(SOURCE, "-D UNUSED=1")
        .unwrap()
        .info()
        .unwrap();
    assert_eq!(program.kernel_names, ["add", "fixed", "reverse"]);
    assert!(program.build_options.contains("UNUSED=1") && !program.from_cache);
    assert!(program.to_string().contains("add fixed reverse"));

    assert_eq!(
        kernel(&manager, "fixed").info().compile_work_group_size,
        [4, 1, 1]
    );
    let reverse = kernel(&manager, "reverse");
    let parameters = reverse.parameters().iter().take(3);
    let seen: Vec<_> = parameters
        .map(|parameter| (parameter.name.as_str(), parameter.kind))
        .collect();
    let expected = [
        ("x", ParameterKind::Buffer),
        ("tile", ParameterKind::Local),
        ("map", ParameterKind::Value),
    ];
    assert_eq!(seen, expected);
}
