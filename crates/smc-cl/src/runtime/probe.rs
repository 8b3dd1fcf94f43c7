//! Asks the device what the `typedef`s and structs that kernels take by value stand for.
//!
//! Drivers report only such a type's name, and PoCL accepts a value of any size for it. Finding
//! out costs a second compilation, for programs with such parameters alone.

use std::sync::Arc;

use smc_core::Result;

use super::signature::{NUMBERS, ScalarType, Signatures, TypeLayout};
use super::{Buffer, ParameterKind, driver_program::DriverProgram, queue::Queue};

const KERNEL: &str = "smc_measure_types";

pub(super) fn measure_named_types(
    queue: &Arc<Queue>,
    source: &str,
    options: &str,
    signatures: &mut Signatures,
) -> Result<()> {
    let unknown: Vec<_> = (signatures.values_mut().flatten())
        .filter(|parameter| parameter.kind == ParameterKind::Value && parameter.layout.is_none())
        // Only smc passes its own types.
        .filter(|parameter| !parameter.type_name.starts_with("smc_"))
        .collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let names = unknown.iter().map(|parameter| parameter.type_name.as_str());
    let program =
        DriverProgram::from_source(queue, &format!("{source}\n{}", kernel(names)), options)?;
    let answers = Buffer::from_slice(queue, &vec![[u32::MAX; 2]; unknown.len()])?;
    let mut kernel = program.kernel(KERNEL, &program.parameters(KERNEL)?, queue)?;
    kernel.set_arg(0, &answers)?;
    kernel.enqueue_trusted(1, 1)?;
    for (parameter, [bytes, number]) in unknown.into_iter().zip(answers.read(..)?) {
        parameter.layout = Some(TypeLayout {
            number: NUMBERS.get(number as usize).map(|entry| entry.0),
            bytes: bytes as usize,
        });
    }
    Ok(())
}

/// Writes each type's size and, where the compiler can tell, its position in [`NUMBERS`].
fn kernel<'a>(type_names: impl Iterator<Item = &'a str>) -> String {
    let mut body = String::new();
    for (index, name) in type_names.enumerate() {
        let (size_slot, number_slot) = (2 * index, 2 * index + 1);
        body += &format!("smc_answers[{size_slot}] = sizeof({name});\n");
        for (position, &(number, scalar, ..)) in NUMBERS.iter().enumerate() {
            let guard = match number {
                ScalarType::Double => "defined(__clang__) && defined(cl_khr_fp64)",
                _ => "defined(__clang__)",
            };
            body += &format!(
                "#if {guard}\nif (__builtin_types_compatible_p({name}, {scalar})) \
                 smc_answers[{number_slot}] = {position};\n#endif\n"
            );
        }
    }
    format!("__kernel void {KERNEL}(__global uint *smc_answers) {{\n{body}}}")
}
