//! The rows of a Bayesian model's data: a response, and any covariates.

use ndarray::s;

use super::sheet::Sheet;
use super::{DataOptions, Observations, columns};
use crate::failure::{Failure, Result};

impl DataOptions {
    /// One column, multiplied by `scale`.
    pub fn read_values(&self, scale: f64) -> Result<Observations> {
        let sheet = Sheet::read(&self.data)?;
        let column = match self.one_column()? {
            Some(name) => vec![columns::named(&sheet, name)?],
            None => columns::implied(&sheet, &["y".to_owned()], &[], &[])?,
        };
        let mut cases = Observations::new(sheet, column)?;
        if self.log_returns {
            cases.take_log_returns(1)?;
        }
        cases.values *= scale;
        if let Some(row) = cases.values.iter().position(|value| value.is_infinite()) {
            return Err(cases.error_in(row, 0, "the value overflows when multiplied by `scale`"));
        }
        cases.check_presence(1);
        Ok(cases)
    }

    /// A 0/1 response, then the covariates, each centred and divided by its sample sd.
    pub fn read_regression(&self, covariates: Option<&[String]>) -> Result<Observations> {
        if self.log_returns {
            return Err(Failure::usage(
                "--log-returns does not apply to a 0/1 response",
            ));
        }
        let sheet = Sheet::read(&self.data)?;
        let response = match self.one_column()? {
            Some(name) => columns::named(&sheet, name)?,
            None => columns::only_binary(&sheet)?,
        };
        let (mut chosen, mut left_out) = (vec![response], Vec::new());
        for name in covariates
            .into_iter()
            .flatten()
            .filter(|name| !name.is_empty())
        {
            let column = columns::named(&sheet, name)?;
            if chosen.contains(&column) {
                return Err(Failure::usage(format_args!(
                    "the column `{name}` is given twice"
                )));
            }
            chosen.push(column);
        }
        for column in
            (0..sheet.header.len()).filter(|&column| covariates.is_none() && column != response)
        {
            match columns::identifies_rows(&sheet, column) {
                true => left_out.push(format!("the column `{}` seems to name the rows, so it is not a covariate; list it in --covariates if it is", sheet.header[column])),
                false => chosen.push(column),
            }
        }
        let mut cases = Observations::new(sheet, chosen)?;
        cases.warnings.extend(left_out);
        cases.check_presence(1);
        (1..cases.columns.len()).try_for_each(|component| cases.standardise(component))?;
        Ok(cases)
    }

    fn one_column(&self) -> Result<Option<&str>> {
        match &self.columns[..] {
            [] | [_] => Ok(self.columns.first().map(String::as_str)),
            more => Err(Failure::usage(format_args!(
                "the model takes one --column, not {}",
                more.len()
            ))),
        }
    }
}

impl Observations {
    fn standardise(&mut self, component: usize) -> Result<()> {
        let values = self.values.slice(s![.., component]).to_vec();
        if let Some(row) = values.iter().position(|value| value.is_nan()) {
            return Err(self.error_in(row, component, "a covariate may not be missing"));
        }
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values
            .iter()
            .map(|value| (value - mean) * (value - mean))
            .sum();
        let sd = (squares / (count - 1.0)).sqrt();
        if values.iter().all(|&value| value == values[0]) || !sd.is_normal() {
            let name = self.names()[component];
            return Err(self.sheet.error(format_args!("the covariate `{name}` is constant, or too large or small to standardise; leave it out of --covariates")));
        }
        self.values
            .column_mut(component)
            .mapv_inplace(|value| (value - mean) / sd);
        Ok(())
    }
}
