//! Fits an epidemic to the 1978 influenza outbreak in a boarding school, and plots the fit.
//!
//! Its optional argument is where to write the picture.

use plotters::prelude::*;
use smc::data::Reader;
use smc::prelude::*;

const BANDS: [(f64, &str); 2] = [(0.95, "95% of simulated outbreaks"), (0.5, "50%")];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let data = Reader::from_path("tests/data/boarding_school.csv").read()?;
    let in_bed = data.values().column(0).to_vec();

    let mut model = models::sir()?;
    model.set("population", 763.0)?;
    model.set_prior("beta", LogNormal::new(0.5, 1.0))?;
    model.set_prior("gamma", LogNormal::new(-1.0, 1.0))?;
    model.set_prior("rho", Beta::new(2.0, 2.0))?;
    let fit = Fitter::new(&model)
        .iterations(5000)
        .seed(1)
        .run(&Engine::auto(), &in_bed)?;
    println!("{fit}");
    fit.warnings()
        .iter()
        .for_each(|warning| eprintln!("warning: {warning}"));

    // An outbreak for every tenth draw. Some die out at once, which the real one did not.
    let mut days = vec![Vec::new(); in_bed.len()];
    for (seed, draw) in (0..).zip(fit.draws().rows()).step_by(10) {
        for (name, &value) in fit.names().iter().zip(draw) {
            model.set(name, value)?;
        }
        let outbreak = simulate(&model, &Engine::cpu(), in_bed.len(), seed)?;
        if outbreak.observations().sum() > 100.0 {
            days.iter_mut()
                .zip(outbreak.observations())
                .for_each(|(day, &count)| day.push(count));
        }
    }
    days.iter_mut().for_each(|day| day.sort_by(f64::total_cmp));
    let path = std::env::args().nth(1).unwrap_or("epidemic.svg".to_owned());
    plot(&path, &in_bed, &days)?;
    println!("wrote {path}");
    Ok(())
}

/// `days` has each day's simulated counts, sorted.
fn plot(path: &str, in_bed: &[f64], days: &[Vec<f64>]) -> Result<(), Box<dyn std::error::Error>> {
    let quantiles = |p: f64| {
        let quantile =
            |(day, counts): (i32, &Vec<f64>)| (day, counts[(p * counts.len() as f64) as usize]);
        Vec::from_iter((1..).zip(days).map(quantile))
    };
    let area = SVGBackend::new(path, (720, 420)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("Influenza in a boarding school, 1978", ("sans-serif", 20))
        .margin(15)
        .x_label_area_size(40)
        .y_label_area_size(50)
        .build_cartesian_2d(1..in_bed.len() as i32, 0.0..400.0)?;
    let mut axes = chart.configure_mesh();
    axes.disable_mesh()
        .x_desc("day")
        .y_desc("boys in bed")
        .y_label_formatter(&|y| format!("{y}"))
        .draw()?;
    for (share, label) in BANDS {
        let outline = quantiles(0.5 - share / 2.0)
            .into_iter()
            .chain(quantiles(0.5 + share / 2.0).into_iter().rev());
        let shade = BLUE.mix(0.6 - share / 2.0).filled();
        let band = chart.draw_series([Polygon::new(Vec::from_iter(outline), shade)])?;
        band.label(label)
            .legend(move |(x, y)| Rectangle::new([(x, y - 5), (x + 16, y + 5)], shade));
    }
    let dot = |point| Circle::new(point, 4, BLACK.filled());
    let observed = chart.draw_series(
        (1..)
            .zip(in_bed)
            .map(|(day, &count)| Circle::new((day, count), 4, BLACK.filled())),
    )?;
    observed
        .label("observed")
        .legend(move |(x, y)| dot((x + 8, y)));
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .draw()?;
    Ok(area.present()?)
}
