//! Doubts about a file that was read.

use std::fmt;

/// Something in a file that may not have been read as its author meant. Lines count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DataWarning {
    /// The dates or indices go back. The rows are used in the file's order.
    #[non_exhaustive]
    Backwards {
        /// The first line that is earlier than the one before.
        line: usize,
        /// The label before it.
        from: String,
        /// Its own label.
        to: String,
    },
    /// Blank rows were not taken as time steps.
    #[non_exhaustive]
    BlankRow {
        /// The first of them.
        line: usize,
    },
    /// Rows of bare separators were taken as steps whose observations are missing.
    #[non_exhaustive]
    EmptyStep {
        /// The first of them.
        line: usize,
    },
    /// A line beside the header was taken as a title or units, though it is as wide as the table.
    #[non_exhaustive]
    Unread {
        /// That line.
        line: usize,
        /// How it starts.
        text: String,
        /// The line that was taken as the header.
        header_line: usize,
    },
    /// The last row was taken as data, though it is the sum of the others.
    #[non_exhaustive]
    Total {
        /// That row's line.
        line: usize,
    },
    /// A column that seems to name the rows was not made a covariate.
    #[non_exhaustive]
    RowNames {
        /// Its header.
        column: String,
    },
    /// No row has an observation.
    AllMissing,
}

impl DataWarning {
    /// The line that it is about, if there is one.
    pub fn line(&self) -> Option<usize> {
        match *self {
            Self::Backwards { line, .. }
            | Self::BlankRow { line }
            | Self::EmptyStep { line }
            | Self::Unread { line, .. }
            | Self::Total { line } => Some(line),
            Self::RowNames { .. } | Self::AllMissing => None,
        }
    }
}

impl fmt::Display for DataWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line() {
            write!(f, "line {line}: ")?;
        }
        match self {
            Self::Backwards { from, to, .. } => write!(
                f,
                "the rows run backwards, from {from} to {to}, and are used in that order"
            ),
            Self::BlankRow { .. } => {
                f.write_str("blank rows are not time steps; write NA for a missing observation")
            }
            Self::EmptyStep { .. } => f.write_str(
                "a row of empty cells is a time step with nothing observed; write NA, or remove it",
            ),
            Self::Unread {
                text, header_line, ..
            } => write!(
                f,
                "`{text}` is taken as a title or units, and line {header_line} as the header"
            ),
            Self::Total { .. } => {
                f.write_str("the last row is the sum of the others; remove it if it is a total")
            }
            Self::RowNames { column } => write!(
                f,
                "the column `{column}` seems to name the rows, so it is not a covariate"
            ),
            Self::AllMissing => f.write_str("every observation is missing"),
        }
    }
}
