//! Doubts about a file that was read.

/// Something in a file that may not have been read as its author meant. Lines count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DataWarning {
    /// The times go back, but the step is `row`, so the rows keep the file's order.
    #[non_exhaustive]
    #[error("line {line}: the rows go back, from {from} to {to}, and keep that order")]
    Backwards {
        /// The first line that is earlier than the one before.
        line: usize,
        /// The label of the row before that line.
        from: String,
        /// That line's label.
        to: String,
    },
    /// Blank rows were not taken as time steps.
    #[non_exhaustive]
    #[error("line {line}: blank rows are not time steps; write NA for a missing observation")]
    BlankRow {
        /// The first such row's line.
        line: usize,
    },
    /// Rows of bare separators were taken as steps whose observations are missing.
    #[non_exhaustive]
    #[error("line {line}: an empty row is a step with nothing observed; write NA, or remove it")]
    EmptyStep {
        /// The first such row's line.
        line: usize,
    },
    /// A line beside the header was taken as a title or units, though it is as wide as the table.
    #[non_exhaustive]
    #[error(
        "line {line}: `{text}` is taken as a title or units, and line {header_line} as the header"
    )]
    Unread {
        /// That line.
        line: usize,
        /// How that line starts.
        text: String,
        /// The line that was taken as the header.
        header_line: usize,
    },
    /// The step is `row`, so the last row was taken as data, though it is the sum of the others.
    #[non_exhaustive]
    #[error("line {line}: the last row is the sum of the others; remove it if it is a total")]
    Total {
        /// That row's line.
        line: usize,
    },
    /// A column that seems to name the rows was not made a covariate.
    #[non_exhaustive]
    #[error("the column `{column}` seems to name the rows, so it is not a covariate")]
    RowNames {
        /// The column's header.
        column: String,
    },
    /// A fit's draws were read as parameters, and they lack those that the fit held fixed.
    #[non_exhaustive]
    #[error("draws lack the values that their fit held fixed, so the defaults stand for {names}")]
    HeldParameters {
        /// Those parameters, as a list.
        names: String,
    },
    /// No row has an observation.
    #[error("every observation is missing")]
    AllMissing,
}

impl DataWarning {
    /// The line that the warning is about, if there is one.
    pub fn line(&self) -> Option<usize> {
        match *self {
            Self::Backwards { line, .. }
            | Self::BlankRow { line }
            | Self::EmptyStep { line }
            | Self::Unread { line, .. }
            | Self::Total { line } => Some(line),
            Self::RowNames { .. } | Self::HeldParameters { .. } | Self::AllMissing => None,
        }
    }
}
