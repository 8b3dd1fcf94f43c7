//! `smc check`, `--math` and `--dump-source`.

use crate::support::{User, assert_has};

const NILE: &str = "local-level nile.csv --particles 1000 --method bootstrap --seed 1";

#[test]
fn costly_an_exact_device_is_identical_and_fast_maths_is_consistent() {
    let Some(user) = User::with_platform("Portable") else {
        return;
    };
    assert_has(
        &user.text(&format!("check {NILE} --backend opencl:portable")),
        &["identical", "100 steps"],
    );

    let fast = format!("{NILE} --backend opencl:portable --math native,mad");
    let check = user.json(&format!("check {fast}"));
    assert_eq!(
        (&check["result"], &check["agree"]),
        (&"consistent".into(), &true.into())
    );
    assert_eq!(check["test"]["error_rate"], 0.001);
    assert_eq!(
        user.json(&format!("filter {fast} --dump-source built"))["bit_identical"],
        false
    );
    assert_has(
        &user.read("built/smc-program-1.cl"),
        &["pass_whole", "_obs_sd"],
    );

    // At this rate half of all seeds raise a false alarm, which shows what a real one does.
    let codes = (0..16).map(|seed| {
        let call = format!("check {fast} --replicates 16 --error-rate 0.5")
            .replace("--seed 1", &format!("--seed {seed}00"));
        let output = user.command(&call).output().unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stdout).unwrap(),
        )
    });
    let (code, text) = codes
        .into_iter()
        .find(|(code, _)| *code != Some(0))
        .unwrap();
    assert_eq!(code, Some(1));
    assert_has(&text, &["inconsistent"]);
}

#[test]
fn options_that_need_a_device_say_so() {
    let user = User::new();
    user.fails(
        &format!("check {NILE} --backend cpu"),
        2,
        &["OpenCL device"],
    );
    user.fails(
        &format!("filter {NILE} --dump-source built"),
        2,
        &["--backend opencl"],
    );
    user.fails(&format!("filter {NILE} --math quick"), 2, &["fast-relaxed"]);
    assert_has(
        &user.remarks(&format!("filter {NILE} --math mad")),
        &["no effect"],
    );
    let user = user
        .with("POCL_DEVICES", "none")
        .with("OCL_ICD_VENDORS", "/nonexistent");
    user.fails(&format!("check {NILE}"), 1, &["OpenCL"]);
}
