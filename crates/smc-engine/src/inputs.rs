//! Named inputs: one handle both traces an input and fills it.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis, s};
use smc_core::backend::{self, Pass, Stage};
use smc_core::graph::Op;
use smc_core::{Error, Precision, Result};
use smc_model::{Real, StateSpaceModel, derive};

use crate::series::{Series, model_series};
use crate::traced::{self, Signature};

/// The kind of an input that has a value for each filter, as a parameter has.
#[derive(Clone, Copy, Debug)]
pub struct PerFilter;

/// The kind of an input that has a value for each row, as an observation has.
#[derive(Clone, Copy, Debug)]
pub struct PerRow;

/// The kind of a column of the particles, as a state is.
#[derive(Clone, Copy, Debug)]
pub struct PerParticle;

/// [`PerFilter`], [`PerRow`] or [`PerParticle`].
pub trait InputKind: Copy {
    #[doc(hidden)]
    const TRACE: fn(usize) -> Real;
    #[doc(hidden)]
    const OP: fn(u32) -> Op;
}

impl InputKind for PerFilter {
    const TRACE: fn(usize) -> Real = derive::parameter;
    const OP: fn(u32) -> Op = Op::Parameter;
}

impl InputKind for PerRow {
    const TRACE: fn(usize) -> Real = derive::series;
    const OP: fn(u32) -> Op = Op::Series;
}

impl InputKind for PerParticle {
    const TRACE: fn(usize) -> Real = derive::column;
    const OP: fn(u32) -> Op = Op::Column;
}

/// The handle of a vector that programs read. [`Inputs`] gives it out.
#[derive(Clone, Copy, Debug)]
pub struct Input<K> {
    name: &'static str,
    start: usize,
    length: usize,
    kind: PhantomData<K>,
}

impl<K: InputKind> Input<K> {
    /// Its numbers, for a program that is being traced.
    pub fn reals(self) -> Vec<Real> {
        traced::note(self.signature());
        self.range().map(K::TRACE).collect()
    }

    /// Its only number.
    pub fn real(self) -> Real {
        if let [only] = self.reals()[..] {
            return only;
        }
        let Self { name, length, .. } = self;
        derive::reject(format!(
            "`{name}` has {length} numbers, so trace it with `reals`"
        ));
        f64::NAN.into()
    }

    fn signature(self) -> Signature {
        Signature {
            name: self.name,
            first: K::OP(self.start as u32),
            length: self.length,
        }
    }

    /// Its place among the inputs of its kind.
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.length
    }
}

/// The inputs of one kind, in the order declared. The model's is the first.
#[derive(Clone, Debug)]
struct Declared<K>(Vec<Input<K>>);

impl<K: InputKind> Declared<K> {
    fn new(name: &'static str, length: usize) -> Self {
        let mut declared = Self(Vec::new());
        declared.add(name, length);
        declared
    }

    fn signatures(&self) -> Vec<Signature> {
        self.0.iter().map(|input| input.signature()).collect()
    }

    fn width(&self) -> usize {
        self.0.last().map_or(0, |last| last.range().end)
    }

    fn add(&mut self, name: &'static str, length: usize) -> Input<K> {
        let input = Input {
            name,
            start: self.width(),
            length,
            kind: PhantomData,
        };
        self.0.push(input);
        input
    }

    fn values(&self, rows: usize) -> Values<K> {
        Values {
            table: Array2::zeros((rows, self.width())),
            declared: self.0.clone(),
            unfilled: Vec::from_iter(self.0.iter().copied().filter(|input| input.length > 0)),
        }
    }
}

/// What an algorithm's programs read: the model's parameters, series and states, then whatever the
/// algorithm declares.
#[derive(Clone, Debug)]
pub struct Inputs {
    model: Option<StateSpaceModel>,
    parameters: Declared<PerFilter>,
    series: Declared<PerRow>,
    columns: Declared<PerParticle>,
}

impl Default for Inputs {
    /// For programs that read nothing of a model.
    fn default() -> Self {
        Self::after(0, 0, 0)
    }
}

impl Inputs {
    /// The inputs of the model alone, which a run takes at its present parameters.
    pub fn of(model: &StateSpaceModel) -> Self {
        let (parameters, states) = (model.parameters().len(), model.state_names().len());
        Self {
            model: Some(model.clone()),
            ..Self::after(parameters, model.layout().width(), states)
        }
    }

    #[doc(hidden)]
    pub fn after(parameters: usize, series: usize, states: usize) -> Self {
        Self {
            model: None,
            parameters: Declared::new("the model's parameters", parameters),
            series: Declared::new("the model's series", series),
            columns: Declared::new("the model's states", states),
        }
    }

    /// Declares `length` numbers for each filter.
    pub fn parameter(&mut self, name: &'static str, length: usize) -> Input<PerFilter> {
        self.parameters.add(name, length)
    }

    /// Declares `length` numbers for each row.
    pub fn series(&mut self, name: &'static str, length: usize) -> Input<PerRow> {
        self.series.add(name, length)
    }

    /// Declares `length` columns of the particles, which a mutation gives after the earlier ones.
    pub fn column(&mut self, name: &'static str, length: usize) -> Input<PerParticle> {
        self.columns.add(name, length)
    }

    /// How many columns a particle has.
    pub fn columns(&self) -> usize {
        self.columns.width()
    }

    pub(crate) fn name_of_column(&self, column: usize) -> &'static str {
        let found = self
            .columns
            .0
            .iter()
            .find(|input| input.range().contains(&column));
        found.map_or("a column that is not declared", |input| input.name)
    }

    /// Room for the parameters of this many filters. One row serves any number.
    #[doc(hidden)]
    pub fn parameter_values(&self, filters: usize) -> Values<PerFilter> {
        self.parameters.values(filters)
    }

    /// The same, with a row of the model's parameters filled in for each filter.
    #[doc(hidden)]
    pub fn parameters_from(&self, model_parameters: ArrayView2<f64>) -> Result<Values<PerFilter>> {
        let mut values = self.parameter_values(model_parameters.nrows());
        values.set_rows(values.model(), model_parameters)?;
        Ok(values)
    }

    /// Room for the series of this many rows.
    #[doc(hidden)]
    pub fn series_values(&self, rows: usize) -> Values<PerRow> {
        self.series.values(rows)
    }

    /// The series for some data, in which only the algorithm's own inputs are left to set.
    ///
    /// # Errors
    /// If the model cannot take a row of the data at this precision.
    pub fn series_for(
        &self,
        data: &(impl Series + ?Sized),
        precision: Precision,
    ) -> Result<Values<PerRow>> {
        match &self.model {
            Some(model) => self.series_from(model_series(model, data, precision)?.view()),
            None => Ok(self.series_values(data.as_rows().nrows())),
        }
    }

    pub(crate) fn model(&self) -> Option<&StateSpaceModel> {
        self.model.as_ref()
    }

    /// Refuses programs that may read a handle of other inputs, which would stand for one of these.
    pub(crate) fn check_traced(&self, is_read: impl Fn(Op) -> bool) -> Result<()> {
        let declared = [
            self.parameters.signatures(),
            self.series.signatures(),
            self.columns.signatures(),
        ]
        .concat();
        let reason = match traced::find(|input| !declared.contains(input) && is_read(input.first)) {
            _ if self.model.as_ref().is_some_and(|model| !model.is_open()) => {
                "they are of another model than the one being traced".to_owned()
            }
            Some(name) => format!(
                "`{name}` is traced in this `derive`, but belongs to other inputs than the step's"
            ),
            None => return Ok(()),
        };
        Err(Error::setting("inputs", reason))
    }

    /// All the numbers of a series, if it was made for these inputs and is filled.
    pub(crate) fn check_series<'a>(
        &self,
        series: &'a Values<PerRow>,
    ) -> Result<ArrayView2<'a, f64>> {
        if Declared(series.declared.clone()).signatures() != self.series.signatures() {
            return Err(Error::setting(
                "inputs",
                "the series was made for other inputs than the step's",
            ));
        }
        series.filled()
    }

    /// With the rows of the model's series filled in. Their tails go after all the inputs.
    #[doc(hidden)]
    pub fn series_from(&self, model_series: ArrayView2<f64>) -> Result<Values<PerRow>> {
        self.series_after(1, model_series)
    }

    /// The same from the series of a step that this one wraps, which has the `inner` inputs.
    #[doc(hidden)]
    pub fn series_wrapping(&self, inner: &Self, series: ArrayView2<f64>) -> Result<Values<PerRow>> {
        self.series_after(inner.series.0.len(), series)
    }

    /// `series` has this many of the inputs, the model's first, and then the tails.
    fn series_after(&self, inputs: usize, series: ArrayView2<f64>) -> Result<Values<PerRow>> {
        let (mut values, width) = (self.series_values(0), self.series.width());
        let given = &self.series.0[..inputs];
        let (slots, tails) =
            series.split_at(Axis(1), given[inputs - 1].range().end.min(series.ncols()));
        values.table = Array2::zeros((slots.nrows(), width + tails.ncols()));
        for &input in given {
            let Range { start, end } = input.range();
            values.set_rows(input, slots.slice(s![.., start..end.min(slots.ncols())]))?;
        }
        values.table.slice_mut(s![.., width..]).assign(&tails);
        let shift = (width - slots.ncols()) as f64;
        for slot in self
            .model
            .iter()
            .flat_map(|model| model.layout().tail_starts())
        {
            values
                .table
                .column_mut(slot)
                .mapv_inplace(|start| start + shift);
        }
        Ok(values)
    }
}

/// The values of the inputs of one kind, with a row for each filter or for each row of the data.
///
/// Each setter fails unless it is given as many numbers as the input has. A run fails, with the
/// input's name, if it reads one that was never set.
#[derive(Clone, Debug)]
pub struct Values<K> {
    table: Array2<f64>,
    /// The model's is the first.
    declared: Vec<Input<K>>,
    unfilled: Vec<Input<K>>,
}

impl<K: InputKind> Values<K> {
    /// The handle of the model's parameters, or of its series.
    #[doc(hidden)]
    pub fn model(&self) -> Input<K> {
        self.declared[0]
    }

    /// Gives every row the same numbers.
    pub fn set(&mut self, input: Input<K>, numbers: &[f64]) -> Result<()> {
        self.set_each(input, |_| numbers)
    }

    /// As [`set`](Self::set), for a chain of calls.
    pub fn with(mut self, input: Input<K>, numbers: &[f64]) -> Result<Self> {
        self.set(input, numbers).map(|()| self)
    }

    /// Gives each row the numbers for its index.
    pub fn set_each<N: AsRef<[f64]>>(
        &mut self,
        input: Input<K>,
        mut numbers: impl FnMut(usize) -> N,
    ) -> Result<()> {
        self.check(input, input.length)?;
        let is_parameter = matches!(K::OP(0), Op::Parameter(_));
        for (index, mut row) in self.table.rows_mut().into_iter().enumerate() {
            let numbers = numbers(index);
            check_length(input, numbers.as_ref().len())?;
            if is_parameter && numbers.as_ref().iter().any(|number| number.is_nan()) {
                return Err(Error::setting(
                    "inputs",
                    format!("`{}` is given NaN", input.name),
                ));
            }
            (input.range().zip(numbers.as_ref())).for_each(|(k, &number)| row[k] = number);
        }
        self.note_filled(input);
        Ok(())
    }

    /// Takes a matrix with a row for each of its own.
    pub fn set_rows(&mut self, input: Input<K>, rows: ArrayView2<f64>) -> Result<()> {
        self.check(input, rows.ncols())?;
        let (found, expected) = (rows.nrows(), self.table.nrows());
        if found != expected {
            let reason = format!("`{}` is given {found} rows, not {expected}", input.name);
            return Err(Error::setting("inputs", reason));
        }
        self.table.slice_mut(s![.., input.range()]).assign(&rows);
        self.note_filled(input);
        Ok(())
    }

    /// The numbers that the filter or row of this index was given.
    pub fn get(&self, input: Input<K>, row: usize) -> Result<Vec<f64>> {
        self.check(input, input.length)?;
        if row >= self.table.nrows() {
            let reason = format!("`{}` has no values at index {row}", input.name);
            return Err(Error::setting("inputs", reason));
        }
        match self
            .unfilled
            .iter()
            .find(|other| other.range() == input.range())
        {
            Some(input) => Err(never_set(input)),
            None => Ok(self.table.slice(s![row, input.range()]).to_vec()),
        }
    }

    /// All the numbers, once every input has been set.
    pub fn filled(&self) -> Result<ArrayView2<'_, f64>> {
        let error = self.unfilled.first().map(never_set);
        error.map_or(Ok(self.table.view()), Err)
    }

    /// As [`filled`](Self::filled), but owned.
    pub fn into_filled(self) -> Result<Array2<f64>> {
        self.filled()?;
        Ok(self.table)
    }

    /// How many numbers each filter or row has.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        self.table.ncols()
    }

    pub(crate) fn table(&self) -> &Array2<f64> {
        &self.table
    }

    /// Takes the numbers that a checkpoint holds of every input.
    pub(crate) fn restore(&mut self, numbers: Vec<f64>) -> Result<()> {
        self.table = Array2::from_shape_vec(self.table.dim(), numbers)
            .map_err(|_| Error::setting("inputs", "they are not those of the saved run"))?;
        self.unfilled.clear();
        Ok(())
    }

    fn check(&self, input: Input<K>, found: usize) -> Result<()> {
        let is_it = |other: &Input<K>| other.signature() == input.signature();
        if !self.declared.iter().any(is_it) {
            return Err(Error::setting(
                "inputs",
                format!("`{}` belongs to other inputs", input.name),
            ));
        }
        check_length(input, found)
    }

    fn note_filled(&mut self, input: Input<K>) {
        self.unfilled.retain(|other| other.range() != input.range());
    }
}

impl Values<PerFilter> {
    /// What the backend needs to run these stages, but for any series and store.
    #[doc(hidden)]
    pub fn for_stages(&self, stages: &[Stage]) -> Result<backend::PassInputs<'_>> {
        let is_read = |input: &&Input<PerFilter>| {
            let reads =
                |op: &Op| matches!(*op, Op::Parameter(k) if input.range().contains(&(k as usize)));
            let passes = Pass::fuse(stages);
            let mut programs = passes.iter().flat_map(Pass::programs);
            programs.any(|program| program.accesses().iter().any(reads))
        };
        match self.unfilled.iter().find(is_read) {
            Some(input) => Err(never_set(input)),
            None => Ok(backend::PassInputs {
                parameters: self.table.view(),
                ..backend::PassInputs::default()
            }),
        }
    }
}

fn check_length<K>(Input { name, length, .. }: Input<K>, found: usize) -> Result<()> {
    match found == length {
        true => Ok(()),
        false => Err(Error::setting(
            "inputs",
            format!("`{name}` is given {found} numbers, but has {length}"),
        )),
    }
}

fn never_set<K>(input: &Input<K>) -> Error {
    Error::setting("inputs", format!("`{}` has not been set", input.name))
}
