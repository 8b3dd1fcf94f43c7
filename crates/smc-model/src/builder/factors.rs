//! Columns of labels, and the effects of the groups that they name.

use super::{BayesBuilder, UnknownPrior};
use crate::layout::FactorColumn;
use crate::{Real, Shape, recorder};

/// Where a model's factors get their levels.
pub(crate) enum Levels {
    /// The model cannot be built again.
    Refused,
    Pending,
    Given(Vec<Vec<String>>),
}

/// A column of labels, from [`BayesBuilder::factor`]. Its different labels are its *levels*.
#[derive(Clone, Debug)]
pub struct Factor {
    index: Real,
    levels: Vec<String>,
}

impl Factor {
    /// The place of the row's label among the levels, counted from 0.
    pub fn index(&self) -> Real {
        self.index
    }

    /// In order: whole numbers by their size, and then words.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }
}

impl BayesBuilder {
    /// Declares a covariate that names each row's group. In an array of data it numbers the groups from 0.
    ///
    /// The model must be made by [`build_grouped`](crate::BayesModel::build_grouped).
    pub fn factor(&self, name: &str) -> Factor {
        let index = self.covariate(name);
        let layout = &mut self.parts.definition().layout;
        let levels = match &self.levels {
            Levels::Pending => Some(Vec::new()),
            Levels::Given(levels) => levels.get(layout.factors.len()).cloned(),
            Levels::Refused => None,
        };
        let levels = levels.unwrap_or_else(|| {
            recorder::reject(format!("`{name}` is a factor, so make the model with `BayesModel::build_grouped`, and declare the same factors each time"));
            Vec::new()
        });
        layout.factors.push(FactorColumn {
            covariate: layout.covariate_names.len() - 1,
            levels: levels.clone(),
        });
        Factor {
            index,
            levels: if levels.is_empty() {
                vec![name.to_owned()]
            } else {
                levels
            },
        }
    }

    /// Declares an unknown `name[level]` for each level of a factor, and gives that of the row's group.
    /// Under a vector's prior, such as that of a correlated intercept and slope, they are `name[level][1]` and so on.
    pub fn effects<V: Shape>(
        &self,
        name: &str,
        factor: &Factor,
        prior: impl UnknownPrior<Value = V> + Clone,
    ) -> V {
        self.parts.definition().claim(name);
        let declare = |level| self.unknown(&format!("{name}[{level}]"), prior.clone());
        let each = Vec::from_iter(factor.levels.iter().map(declare));
        let of_row = |k: usize| {
            factor
                .index
                .choose(each.iter().map(|effect| effect.components()[k]))
        };
        each[0].with_components(&Vec::from_iter((0..each[0].components().len()).map(of_row)))
    }
}
