//! The picture of a panel: a small panel for each unit.

use super::panels::grid;
use super::{Picture, room_for};

pub const MOST_UNITS: usize = 40;
/// Of each unit's own picture, this many panels are drawn: its data, and what is next shown.
const KINDS: usize = 2;

/// From the first of `count` units, each with its name and the picture that it would have by itself.
pub fn small_multiples<'a, 'n>(
    units: impl Iterator<Item = (&'n str, Picture<'a>)>,
    count: usize,
) -> Picture<'a> {
    let (mut kinds, mut omissions) = ([(); KINDS].map(|()| Vec::new()), Vec::new());
    room_for(count, MOST_UNITS, "units", &mut omissions);
    for (name, picture) in units {
        // The low rows are diagnostics.
        let panels = picture
            .rows
            .into_iter()
            .filter(|row| row.height >= 150.0)
            .flat_map(|row| row.panels);
        for (kind, mut panel) in kinds.iter_mut().zip(panels) {
            // A small panel has room for few words.
            panel.title = format!("{name}: {}", panel.title.trim_start_matches("estimate of "));
            panel.x.name = "";
            panel
                .layers
                .iter_mut()
                .for_each(|layer| layer.label.clear());
            kind.push(panel);
        }
    }
    let rows = kinds
        .into_iter()
        .flat_map(|panels| grid(panels.into_iter(), 130.0));
    Picture {
        rows: rows.collect(),
        omissions,
    }
}
