//! A model of monthly counts, which the tests and a benchmark share.

use smc::prelude::*;

/// A local linear trend and a monthly season behind Poisson counts. The start's sds are multiplied by
/// `width`. It comes with its data.
pub fn seasonal(width: f64) -> (StateSpaceModel, Vec<f64>) {
    let model = StateSpaceModel::build(|m| {
        let [level_sd, slope_sd, season_sd] =
            [("level_sd", 0.04), ("slope_sd", 0.001), ("season_sd", 0.02)]
                .map(|(name, sd)| m.parameter_in(name, sd, Bounds::POSITIVE));
        let level = m.state("level", Normal::new(2.0, width));
        let slope = m.state("slope", Normal::new(0.0, 0.1 * width));
        let seasons = Vec::from_iter(
            (0..11).map(|k| m.state(&format!("season{k}"), Normal::new(0.0, width))),
        );
        let level = m.transition(
            level,
            Normal::new(level.previous() + slope.previous(), level_sd),
        );
        m.transition(slope, Normal::new(slope.previous(), slope_sd));
        let sum: Real = seasons.iter().map(|season| season.previous()).sum();
        let season = m.transition(seasons[0], Normal::new(-sum, season_sd));
        for pair in seasons.windows(2) {
            m.transition(pair[1], pair[0].previous());
        }
        m.observe("y", Poisson::new((level + season).exp()));
    });
    let mut model = model.unwrap();
    for (name, scale) in [("level_sd", 0.1), ("slope_sd", 0.01), ("season_sd", 0.1)] {
        model.set_prior(name, HalfNormal::new(scale)).unwrap();
    }
    let counts = include_str!("../data/cases/seasonal_counts.csv")
        .lines()
        .skip(1);
    (model, counts.map(|count| count.parse().unwrap()).collect())
}
