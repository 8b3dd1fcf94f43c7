//! What a fit is of: its model, data and settings.

use ndarray::{Array2, ArrayView2};
use smc_model::StateSpaceModel;

use super::pooling::FittedPanel;
use super::settings::FitSettings;

#[derive(Clone, Debug)]
pub(super) struct Basis {
    /// With its priors, and its defaults from the data.
    pub model: StateSpaceModel,
    pub data: Array2<f64>,
    /// Of a panel, whose first unit the model and the data are of.
    pub panel: Option<FittedPanel>,
    pub settings: FitSettings,
    /// The covariate table that was fitted with. The model of a loaded fit may have another.
    pub table: Option<Array2<f64>>,
    /// Any other release that fitted it, if the model's fingerprints were different there.
    pub other_release: Option<String>,
    /// Text that the command saves with it.
    pub note: Option<String>,
    /// The header of the data's dates, and one for each row.
    pub labels: Option<(String, Vec<String>)>,
}

pub(super) fn table_of(model: &StateSpaceModel) -> Option<Array2<f64>> {
    model
        .layout()
        .table
        .as_ref()
        .map(|table| table.rows.clone())
}

impl Basis {
    pub fn new(model: &StateSpaceModel, data: ArrayView2<f64>, settings: &FitSettings) -> Self {
        Self {
            model: model.clone(),
            data: data.to_owned(),
            settings: settings.clone(),
            table: table_of(model),
            panel: None,
            other_release: None,
            note: None,
            labels: None,
        }
    }
}
