//! What `--plot` shows, as panels of marks. Nothing here is measured in pixels.

mod checks;
mod density;
mod draw;
mod panels;
pub mod posterior;
pub mod profile;
mod scale;
pub mod searches;
pub mod series;
mod thin;
pub mod units;

use std::io::{self, Write};
use std::path::Path;

use plotters::style::RGBColor;

use scale::Ticks;

const GREY: RGBColor = RGBColor(0x55, 0x5b, 0x63);
const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const ORANGE: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const GREEN: RGBColor = RGBColor(0x00, 0x9e, 0x73);

/// `[x, y]`. A `y` that is not finite is a gap.
type PlotPoint = [f64; 2];

pub struct Picture<'a> {
    rows: Vec<Row<'a>>,
    /// What it had no room for.
    pub omissions: Vec<String>,
}

struct Row<'a> {
    height: f64,
    /// The row is divided into this many places, of which the last may be empty.
    places: usize,
    panels: Vec<Panel<'a>>,
}

struct Panel<'a> {
    title: String,
    x: Axis<'a>,
    y: Axis<'a>,
    layers: Vec<Layer>,
}

#[derive(Clone, Default)]
struct Axis<'a> {
    name: &'a str,
    ticks: Ticks<'a>,
    /// Values that it reaches, whether or not a mark does.
    covers: Vec<f64>,
}

struct Layer {
    mark: Mark,
    colour: RGBColor,
    /// Its entry in the legend, unless this is empty.
    label: String,
}

enum Mark {
    Dots(Vec<PlotPoint>),
    Line(Vec<PlotPoint>),
    /// A thin line, through which others show.
    Trace(Vec<PlotPoint>),
    /// `[x, low, high]`, where a `low` that is NaN is a gap.
    Band(Vec<[f64; 3]>),
    /// A vertical line at this `x`.
    Rule(f64),
}

pub fn title(model: &str, data: &Path) -> String {
    match data.file_name().filter(|name| *name != "-") {
        Some(file) => format!("{model} on {}", file.display()),
        None => model.to_owned(),
    }
}

impl Picture<'_> {
    /// `caption` says what was run. A picture travels without the terminal's text, so it owns up to
    /// any `warnings`.
    pub fn write(
        &self,
        file: &mut dyn Write,
        [title, caption]: [&str; 2],
        warnings: usize,
    ) -> io::Result<()> {
        let mut notes = self.omissions.clone();
        notes.extend(match warnings {
            0 => None,
            1 => Some("the run gave a warning".to_owned()),
            _ => Some(format!("the run gave {warnings} warnings")),
        });
        file.write_all(draw::svg(title, caption, &self.rows, &notes)?.as_bytes())
    }
}

impl<'a> Panel<'a> {
    fn new(title: impl Into<String>, x: Axis<'a>, layers: Vec<Layer>) -> Self {
        Self {
            title: title.into(),
            x,
            y: Axis::default(),
            layers,
        }
    }

    fn covering(mut self, values: &[f64]) -> Self {
        self.y.covers.extend(values);
        self
    }
}

impl Mark {
    fn layer(self, colour: RGBColor, label: impl Into<String>) -> Layer {
        Layer {
            mark: self,
            colour,
            label: label.into(),
        }
    }

    /// The points that the axes must reach.
    fn extent(&self) -> Vec<PlotPoint> {
        match self {
            Self::Dots(points) | Self::Line(points) | Self::Trace(points) => points.clone(),
            Self::Band(band) => (band.iter())
                .flat_map(|&[x, low, high]| [[x, low], [x, high]])
                .collect(),
            Self::Rule(x) => vec![[*x, f64::NAN]],
        }
    }
}

/// How many of `count` things fit. It notes any that do not.
fn room_for(count: usize, most: usize, things: &str, omissions: &mut Vec<String>) -> usize {
    if count > most {
        omissions.push(format!(
            "the picture shows the first {most} of {count} {things}"
        ));
    }
    count.min(most)
}
