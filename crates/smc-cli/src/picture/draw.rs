//! Lays a picture's panels out, and draws them as SVG.

use std::io;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::scale::{Scale, Ticks};
use super::{GREY, Layer, Mark, ORANGE, Panel, PlotPoint, Row};

const WIDTH: f64 = 900.0;
const MARGIN: f64 = 20.0;
const HEADING: f64 = 62.0;
/// The room above a panel for its title, and below it for its ticks' labels.
const ABOVE: f64 = 28.0;
const BELOW: f64 = 24.0;
const LINE: f64 = 17.0;
/// The size of labels, and a generous width of one of their characters.
const SMALL: f64 = 11.5;
const CHARACTER: f64 = 6.8;
const LONGEST_DATE: usize = 25;
/// Plotters takes whole coordinates, so curves are drawn this much larger to be smooth.
const ZOOM: f64 = 4.0;

const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
const GRID: RGBColor = RGBColor(0xe6, 0xe8, 0xeb);

pub fn svg(title: &str, caption: &str, rows: &[Row], notes: &[String]) -> io::Result<String> {
    let height = HEADING + rows.iter().map(full_height).sum::<f64>();
    let height = (height + LINE * notes.len() as f64 + MARGIN / 2.0).ceil();
    let (mut svg, (wide, high)) = (String::new(), zoomed([WIDTH, height]));
    {
        let backend = SVGBackend::with_string(&mut svg, (wide as u32, high as u32));
        let canvas = Canvas(backend.into_drawing_area());
        canvas.0.fill(&WHITE).map_err(io::Error::other)?;
        let (left, room) = (HPos::Left, WIDTH - 2.0 * MARGIN);
        canvas.text(&fitted(title, room / 1.6), [MARGIN, 24.0], left, 17.0, INK)?;
        canvas.text(
            &fitted(caption, room * 1.1),
            [MARGIN, 46.0],
            left,
            SMALL,
            GREY,
        )?;
        // Panels that lie above one another line up, however long their labels are.
        let gutter = rows.iter().map(gutter).fold(0.0, f64::max);
        let mut top = HEADING;
        for row in rows {
            let width = (room + MARGIN) / row.places as f64;
            for (place, panel) in row.panels.iter().enumerate() {
                let start = MARGIN + place as f64 * width;
                let indent = match panel.y.ticks {
                    Ticks::Hidden => 0.0,
                    _ => gutter.min(width / 2.0),
                };
                let across = [start + indent, start + width - MARGIN];
                canvas.panel(panel, across, [top + ABOVE, top + ABOVE + row.height])?;
            }
            top += full_height(row);
        }
        for (line, note) in notes.iter().enumerate() {
            let at = [MARGIN, top + LINE * (line as f64 + 0.5)];
            canvas.text(&format!("Note: {note}."), at, left, SMALL, ORANGE)?;
        }
        canvas.0.present().map_err(io::Error::other)?;
    }
    let drawn = format!(r#"width="{wide}" height="{high}""#);
    let shown = format!(r#"width="{WIDTH}" height="{height}" stroke-linejoin="round""#);
    Ok(svg.replacen(&drawn, &shown, 1))
}

fn full_height(row: &Row) -> f64 {
    let is_named = row.panels.iter().any(|panel| !panel.x.name.is_empty());
    ABOVE + row.height + BELOW + if is_named { LINE } else { 0.0 }
}

fn scales(panel: &Panel) -> [Scale; 2] {
    let points = Vec::from_iter(panel.layers.iter().flat_map(|layer| layer.mark.extent()));
    // A density, whose height has no ticks, stands on its axis.
    let lift = match panel.y.ticks {
        Ticks::Hidden => 0.0,
        _ => 0.04,
    };
    [(0, &panel.x, 0.02), (1, &panel.y, lift)].map(|(k, axis, margin)| {
        let values = points.iter().map(|point| point[k]);
        Scale::around(values.chain(axis.covers.iter().copied()), margin)
    })
}

fn y_ticks(panel: &Panel, scale: Scale, height: f64) -> Vec<(f64, String)> {
    scale.ticks(panel.y.ticks, ((height / 21.0).round() as usize).min(8))
}

/// The room that the labels of a row's vertical axes need.
fn gutter(row: &Row) -> f64 {
    let ticks = |panel| y_ticks(panel, scales(panel)[1], row.height);
    widest(&Vec::from_iter(row.panels.iter().flat_map(ticks))) + 8.0
}

fn widest(ticks: &[(f64, String)]) -> f64 {
    let lengths = ticks.iter().map(|(_, label)| label.chars().count());
    CHARACTER * lengths.max().unwrap_or(0).min(LONGEST_DATE) as f64
}

fn width_of(text: &str) -> f64 {
    CHARACTER * text.chars().count() as f64
}

/// As much of a text as fits in `room` at the size of labels.
fn fitted(text: &str, room: f64) -> String {
    match (room / CHARACTER).round().max(2.0) as usize {
        most if text.chars().count() > most => format!("{text:.*}…", most - 1),
        _ => text.to_owned(),
    }
}

fn zoomed([x, y]: PlotPoint) -> (i32, i32) {
    ((x * ZOOM).round() as i32, (y * ZOOM).round() as i32)
}

struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

impl Canvas<'_> {
    fn panel(
        &self,
        panel: &Panel,
        [left, right]: PlotPoint,
        [top, bottom]: PlotPoint,
    ) -> io::Result<()> {
        let [across, up] = scales(panel);
        let x = |value| left + (right - left) * across.share(value);
        let y = |value| bottom - (bottom - top) * up.share(value);
        for (value, label) in y_ticks(panel, up, bottom - top) {
            self.line(&[[left, y(value)], [right, y(value)]], GRID.into(), 1.0)?;
            self.text(&label, [left - 6.0, y(value)], HPos::Right, SMALL, GREY)?;
        }
        let room = widest(&across.ticks(panel.x.ticks, 10)) + 10.0;
        let ticks = across.ticks(panel.x.ticks, (((right - left) / room) as usize).min(12));
        let mut free = 0.0;
        for (value, label) in ticks {
            let (x, label) = (x(value), fitted(&label, CHARACTER * LONGEST_DATE as f64));
            self.line(&[[x, bottom], [x, bottom + 4.0]], GREY.into(), 0.75)?;
            let reach = width_of(&label) / 2.0;
            if x - reach >= free && x + reach <= WIDTH {
                self.text(&label, [x, bottom + 14.0], HPos::Center, SMALL, GREY)?;
                free = x + reach;
            }
        }
        self.line(&[[left, bottom], [right, bottom]], GREY.into(), 0.75)?;
        let (name, middle) = (fitted(panel.x.name, right - left), (left + right) / 2.0);
        self.text(&name, [middle, bottom + 31.0], HPos::Center, SMALL, GREY)?;

        let end = self.legend(&panel.layers, [right, top - 11.0])?;
        let title = fitted(&panel.title, end - left);
        self.text(&title, [left, top - 11.0], HPos::Left, 13.0, INK)?;
        let mut layers = Vec::from_iter(&panel.layers);
        layers.sort_by_key(|layer| match layer.mark {
            Mark::Trace(_) => 0,
            Mark::Band(_) => 1,
            _ => 2,
        });
        (layers.iter()).try_for_each(|Layer { mark, colour, .. }| {
            self.mark(mark, *colour, |[a, b]| [x(a), y(b)], [top, bottom])
        })
    }

    /// Draws leftwards from `end`, and gives where it stopped.
    fn legend(&self, layers: &[Layer], [mut end, y]: PlotPoint) -> io::Result<f64> {
        for layer in layers.iter().rev().filter(|layer| !layer.label.is_empty()) {
            let start = end - 0.96 * width_of(&layer.label) - 6.0;
            self.text(&layer.label, [start, y], HPos::Left, SMALL, GREY)?;
            let ends = vec![[-19.0, 0.0], [-5.0, 0.0]];
            let sample = match layer.mark {
                Mark::Dots(_) => Mark::Dots(vec![[-8.0, 0.0]]),
                Mark::Band(_) => Mark::Band(vec![[-19.0, -5.0, 5.0], [-5.0, -5.0, 5.0]]),
                Mark::Trace(_) => Mark::Trace(ends),
                Mark::Line(_) | Mark::Rule(_) => Mark::Line(ends),
            };
            self.mark(&sample, layer.colour, |[a, b]| [start + a, y + b], [y, y])?;
            end = start - 26.0;
        }
        Ok(end)
    }

    fn mark(
        &self,
        mark: &Mark,
        colour: RGBColor,
        place: impl Fn(PlotPoint) -> PlotPoint,
        [top, bottom]: PlotPoint,
    ) -> io::Result<()> {
        let is_gap = |point: &PlotPoint| !point.iter().all(|value| value.is_finite());
        let curve = |points: &[PlotPoint], opacity, width: f64| {
            points.split(is_gap).try_for_each(|piece| match piece {
                [] => Ok(()),
                [alone] => self.dot(place(*alone), colour, width + 0.75),
                _ => {
                    let placed = Vec::from_iter(piece.iter().copied().map(&place));
                    self.line(&placed, colour.mix(opacity), width)
                }
            })
        };
        match mark {
            Mark::Dots(points) => (points.iter().filter(|point| !is_gap(point)))
                .try_for_each(|&point| self.dot(place(point), colour, 2.25)),
            Mark::Line(points) => curve(points, 1.0, if points.len() > 400 { 1.0 } else { 1.75 }),
            Mark::Trace(points) if points.len() < 300 => curve(points, 0.9, 1.25),
            Mark::Trace(points) => curve(points, 0.7, 0.75),
            Mark::Rule(at) => {
                let x = place([*at, 0.0])[0];
                self.line(&[[x, top], [x, bottom]], colour.mix(0.8), 1.0)
            }
            Mark::Band(band) => band.split(|entry| entry[1].is_nan()).try_for_each(|band| {
                let lower = band.iter().map(|&[x, low, _]| place([x, low]));
                let upper = band.iter().rev().map(|&[x, _, high]| place([x, high]));
                let (outline, tint) = (Vec::from_iter(lower.chain(upper)), colour.mix(0.22));
                match outline[..] {
                    [] => Ok(()),
                    // One step has no area.
                    [_, _] => self.line(&outline, tint, 7.0),
                    _ => {
                        let corners = Vec::from_iter(outline.into_iter().map(zoomed));
                        (self.0.draw(&Polygon::new(corners, tint))).map_err(io::Error::other)
                    }
                }
            }),
        }
    }

    fn line(&self, points: &[PlotPoint], colour: RGBAColor, width: f64) -> io::Result<()> {
        let points = Vec::from_iter(points.iter().copied().map(zoomed));
        let path = PathElement::new(points, colour.stroke_width((width * ZOOM) as u32));
        self.0.draw(&path).map_err(io::Error::other)
    }

    fn dot(&self, at: PlotPoint, colour: RGBColor, radius: f64) -> io::Result<()> {
        let dot = Circle::new(zoomed(at), (radius * ZOOM) as u32, colour.filled());
        self.0.draw(&dot).map_err(io::Error::other)
    }

    fn text(
        &self,
        text: &str,
        at: PlotPoint,
        side: HPos,
        size: f64,
        ink: RGBColor,
    ) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        // Plotters escapes markup, but XML has no way at all to write most of these.
        let is_unwritable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
        let text = text.replace(is_unwritable, "\u{fffd}");
        // It divides a font's size by 1.24.
        let font = ("Helvetica, Arial, sans-serif", size * ZOOM * 1.24).into_font();
        let style = font.color(&ink).pos(Pos::new(side, VPos::Center));
        (self.0.draw_text(&text, &style, zoomed(at))).map_err(io::Error::other)
    }
}
