//! `--plot`, read back as XML.

use crate::support::{NILE_MODEL, User, assert_has, estimates, numbers};

const NILE: &str = "filter local-level nile.csv --particles 200 --method bootstrap --seed 1";

struct Svg {
    bytes: usize,
    texts: Vec<String>,
    /// As `[x, y]`.
    dots: Vec<[f64; 2]>,
    lines: Vec<Vec<[f64; 2]>>,
}

fn user() -> User {
    User::new().with("SMC_BACKEND", "cpu")
}

/// Reads a picture, which must be well-formed, with every mark on the page.
#[track_caller]
fn plot(user: &User, call: &str) -> Svg {
    user.succeeds(&format!("{call} --plot picture.svg"));
    let text = user.read("picture.svg");
    let document = roxmltree::Document::parse(&text).unwrap();
    let tagged = |name| (document.descendants()).filter(move |node| node.has_tag_name(name));
    let values = |node: roxmltree::Node, name| -> Vec<f64> {
        let parts = node.attribute(name).unwrap().trim().split([' ', ',']);
        parts.map(|part| part.parse().unwrap()).collect()
    };
    let points = |node| values(node, "points").as_chunks().0.to_vec();
    let svg = Svg {
        bytes: text.len(),
        texts: Vec::from_iter(tagged("text").map(|node| node.text().unwrap().trim().to_owned())),
        dots: Vec::from_iter(tagged("circle").map(|node| ["cx", "cy"].map(|k| values(node, k)[0]))),
        lines: tagged("polyline")
            .chain(tagged("polygon"))
            .map(points)
            .collect(),
    };
    let page = values(document.root_element(), "viewBox");
    let is_inside = |&[x, y]: &[f64; 2]| 0.0 < x && x < page[2] && 0.0 < y && y < page[3];
    assert!(
        svg.lines.iter().flatten().chain(&svg.dots).all(is_inside),
        "{call}"
    );
    svg
}

impl Svg {
    #[track_caller]
    fn says(&self, parts: &[&str]) {
        assert_has(&self.texts.join("\n"), parts);
    }
}

#[test]
fn the_data_and_the_mean_are_drawn_on_one_scale() {
    let user = user();
    let run = user.json(&format!("{NILE} --plot other.svg"));
    assert_eq!(estimates(&run), estimates(&user.json(NILE)));
    let svg = plot(&user, NILE);
    svg.says(&[
        "volume, with the estimate of x",
        "filtered mean",
        "1900",
        "year",
    ]);

    // The first dot is the legend's. Rows 9 and 43 are the highest and the lowest.
    let dots = &svg.dots[1..];
    let height = |value: f64| dots[42][1] + (dots[8][1] - dots[42][1]) * (value - 456.0) / 914.0;
    let mean = svg.lines.iter().find(|line| line.len() == 100).unwrap();
    assert_eq!(dots.len(), 100);
    for ((point, dot), value) in mean.iter().zip(dots).zip(numbers(&run["mean"]["x"])) {
        assert!(point[0] == dot[0] && (point[1] - height(value)).abs() <= 1.0);
    }
}

#[test]
fn a_state_on_another_scale_has_its_own_panel() {
    let call = "smooth volatility brent.csv --log-returns --particles 50 --filter bootstrap --method backward --seed 1 --quantiles 0.1,0.9";
    let svg = plot(&user(), call);
    for text in [
        "log returns of price (%)",
        "estimate of x",
        "smoothed mean",
        "10–90%",
        "1990-01",
    ] {
        assert!(svg.texts.iter().any(|found| found == text), "{text}");
    }
    svg.says(&["Note: the run gave"]);
}

#[test]
fn awkward_data_are_drawn() {
    let user = user();
    for (rows, options, dots) in [
        ("5\n", "--forecast 1", 1),
        ("7\n7\n7\n", "--monitors none", 3),
        ("NA\nNA\n", "--monitors none", 0),
        ("1\nNA\n3\nNA\n", "--forecast 5", 2),
        ("1e-300\n2e-300\n", "", 2),
        ("1e150\n-1e150\n", "--set obs_sd=1e150", 2),
    ] {
        let method = if options.contains("--method") {
            ""
        } else {
            "--method bootstrap"
        };
        user.write("odd.csv", format!("y\n{rows}"));
        let svg = plot(
            &user,
            &format!("filter {NILE_MODEL} odd.csv --particles 50 {method} --seed 1 {options}"),
        );
        // With one row, the mean, the forecast and the ESS are dots too.
        let others = if rows == "5\n" { 4 } else { 1 };
        assert_eq!(svg.dots.len(), dots + others, "{rows}");
    }
}

#[test]
fn names_stay_text() {
    let user = user();
    user.write("a&b.csv", "date,<b>&\u{1}\u{ffff}\n</text>,1\n]]>,2\n");
    let svg = plot(
        &user,
        "filter local-level a&b.csv --particles 50 --method bootstrap --seed 1",
    );
    svg.says(&["on a&b.csv", "<b>&\u{fffd}\u{fffd}", "</text>", "]]>"]);
}

#[test]
fn a_long_series_makes_a_small_file() {
    let user = user();
    user.succeeds("simulate local-level --steps 20000 --seed 1 --out long.csv");
    let svg = plot(
        &user,
        "filter local-level long.csv --particles 16 --method bootstrap --seed 1",
    );
    assert!(svg.bytes < 100_000, "{}", svg.bytes);
    svg.says(&["20000"]);
}

#[test]
fn costly_each_kind_of_posterior_is_drawn_and_omissions_are_owned() {
    let user = user();
    let fit = |options| {
        plot(
            &user,
            &format!("fit local-level nile.csv --seed 1 --particles 32 {options}"),
        )
    };
    let chains = fit("--chains 7 --iterations 50 --warmup 20");
    chains.says(&["obs_sd", "level_sd", "R-hat", "the first 6 of 7 chains"]);
    assert_eq!(
        chains.lines.iter().filter(|line| line.len() == 50).count(),
        12
    );
    chains.says(&["level_sd by obs_sd"]);
    assert_eq!(chains.dots.len(), 7 * 50);
    let searches = fit("--method if2 --filter bootstrap --chains 3 --iterations 7");
    // Each search ends in two panels and one pair, where the best is marked again.
    assert!(searches.dots.len() > 3 * 3);
    searches.says(&["pass", "ends in obs_sd", "level_sd by obs_sd"]);
    let traces = searches.lines.iter().filter(|line| line.len() == 7);
    assert!(traces.count() >= 2 * 3);
    let profile = plot(
        &user,
        "profile local-level nile.csv --parameter level_sd --seed 1",
    );
    profile.says(&["profile log-likelihood", "cut-off", "level_sd"]);
    assert!(profile.dots.len() >= 32);
    fit("--method smc2 --parameter-particles 64").says(&["level_sd", "each row", "1900"]);

    let call =
        "sample mixture galaxy.csv --set scale=0.001 --set components=9 --particles 1024 --seed 1";
    let svg = plot(&user, call);
    svg.says(&["w[6]", "tempering exponent", "the first 24 of 27"]);
    assert!(!svg.texts.contains(&"w[7]".to_owned()));
}

#[test]
fn a_picture_costs_no_other_file_and_no_result() {
    let user = user();
    for (options, code, message) in [
        ("--plot ./nile.csv", 2, "overwrite the data"),
        ("--plot a.svg --out ./a.svg", 2, "overwrite the table"),
        (
            "--plot a.svg --checkpoint a.svg",
            2,
            "overwrite the checkpoint",
        ),
        ("--plot a.png", 2, "SVG"),
        ("--plot absent/a.svg", 1, "absent/a.svg"),
        ("--plot a.svg --set obs_sd=-1", 1, "obs_sd"),
    ] {
        user.fails(&format!("{NILE} {options}"), code, &[message]);
        assert!(!user.path("a.svg").exists());
    }
    user.fails(
        "smooth local-level nile.csv --plot nile.csv",
        2,
        &["overwrite"],
    );
    if cfg!(target_os = "linux") {
        let call = format!("{NILE} --plot /dev/full --out steps.csv");
        let output = user.command(&call).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(
            &String::from_utf8_lossy(&output.stdout),
            &["log-likelihood"],
        );
        assert_eq!(user.read("steps.csv").lines().count(), 101);
    }
}
