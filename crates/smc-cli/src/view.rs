//! `--show` and `--long`: which quantities are printed and drawn, and the shape of tables.

use crate::failure::{Failure, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ViewOptions {
    /// Prints and draws only these; a vector's name takes all its components. Files and JSON stay whole
    #[arg(long, value_name = "NAME,..")]
    show: Vec<String>,
    /// Writes tables with a row for each quantity, as ggplot2 and pandas like them
    #[arg(long)]
    pub long: bool,
}

impl ViewOptions {
    /// The names that were given. A comma within brackets is part of one, as in `x[1,2]`.
    fn names(&self) -> impl Iterator<Item = &str> {
        let mut depth = 0;
        let is_separator = move |character: char| {
            depth += i32::from(character == '[') - i32::from(character == ']');
            character == ',' && depth == 0
        };
        self.show
            .iter()
            .flat_map(move |list| list.split(is_separator))
            .map(str::trim)
    }

    pub fn shows(&self, name: &str) -> bool {
        self.show.is_empty() || self.names().any(|wanted| is_named(name, wanted))
    }

    /// Refuses a name that is none of the `known`.
    pub fn check(&self, known: &[String]) -> Result<()> {
        match self
            .names()
            .find(|wanted| !known.iter().any(|name| is_named(name, wanted)))
        {
            Some(wanted) => Err(Failure::usage(smc::Error::unknown(
                "name to show",
                wanted,
                known,
            ))),
            None => Ok(()),
        }
    }
}

fn is_named(name: &str, wanted: &str) -> bool {
    name.strip_prefix(wanted)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}
