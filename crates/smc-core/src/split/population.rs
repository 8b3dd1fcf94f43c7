//! A population whose shares are with several members.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, Axis};

use super::Split;
use super::link::Link;
use super::member::{SplitMember, busy, member_store};
use super::partition::{Partition, Share, overlap_within};
use super::sharded_filter::ShardedFilter;
use crate::backend::{
    Children, Column, Drawn, Moments, Pass, PassInputs, Population, Record, Report, Request, Store,
    StoreShape, Sweeps, Total,
};
use crate::random::Key;
use crate::{Backend, BackendInfo, Result, memory};

pub(super) struct SplitPopulation {
    pub partition: Partition,
    pub link: Link,
    pub members: Vec<SplitMember>,
    /// An entry for each filter, if the filters are cut into shards.
    pub sharded: Vec<ShardedFilter>,
    /// The unread reports that the members no longer hold. They come before any that members do.
    pub reports: Vec<Report>,
    /// The summaries in each unread report that the members hold.
    widths: Vec<usize>,
    info: BackendInfo,
}

impl SplitPopulation {
    pub fn new(split: &Split, request: &Request) -> Result<Self> {
        let mut link = Link::new(split.communicator(), split.precision(), split.members.len())?;
        link.note([request.filters, request.particles, request.columns]);
        let partition = Partition::new(request, link.members());
        let shares =
            (link.first_local_member()..).map(|member| (member, partition.share_of(member)));
        let local = Vec::from_iter(split.members.iter().zip(shares));
        let host_bytes = (local.iter())
            .filter_map(|&(backend, (_, share))| Some(partition.host_bytes(share?, &**backend)));
        link.agree(link.check_host(host_bytes.sum()))?;
        let allocate =
            |(backend, (member, share)): (&Arc<dyn Backend>, (usize, Option<&Share>))| {
                let request =
                    share.map_or(Request::new(1, 1, 0), |share| partition.request_for(share));
                Ok(SplitMember {
                    population: backend.allocate(&request)?,
                    share: share.cloned().unwrap_or(Share {
                        member,
                        filters: 0..0,
                        particles: 0..0,
                    }),
                    received_ancestors: Vec::new(),
                })
            };
        let members: Vec<SplitMember> = link.agree(local.into_iter().map(allocate).collect())?;
        Ok(Self {
            info: describe(&link, &members)?,
            sharded: Vec::new(),
            reports: Vec::new(),
            widths: Vec::new(),
            partition,
            link,
            members,
        })
    }

    pub fn member(&mut self, index: usize) -> &mut SplitMember {
        &mut self.members[index - self.link.first_local_member()]
    }

    /// The pass as a member runs it.
    pub fn member_pass(&self, pass: &Pass) -> Pass {
        let mut member_pass = Pass {
            exchange: pass
                .exchange
                .clone()
                .filter(|_| self.crossing(pass).is_none()),
            statistics: None,
            ..pass.clone()
        };
        if let Some(resample) = member_pass
            .resample
            .as_mut()
            .filter(|_| self.partition.branch.is_some())
        {
            resample.children = Children::Each;
            resample.scheme = self.partition.member_scheme(resample.scheme);
        }
        member_pass
    }

    /// Calls `work` on each member that holds something, with its own inputs for some `rows` of a
    /// run of `steps`.
    pub fn with_inputs(
        &mut self,
        (inputs, steps, rows): (&PassInputs, usize, Range<usize>),
        mut work: impl FnMut(&mut SplitMember, &PassInputs) -> Result<()>,
    ) -> Result<()> {
        let (filters, first) = (
            self.partition.request.filters,
            self.link.first_local_member(),
        );
        let each = inputs.rows_per_step(steps, filters);
        for member in busy(&mut self.members) {
            let held_rows = |all: usize| match all {
                1 => 0..1,
                _ => member.share.filters.clone(),
            };
            let member_rows =
                (rows.clone()).flat_map(|row| held_rows(each).map(move |k| row * each + k % each));
            let series = match inputs.series.nrows() == steps * each {
                true => inputs.series.select(Axis(0), &Vec::from_iter(member_rows)),
                false => Array2::zeros((1, 0)),
            };
            let parameters = held_rows(inputs.parameters.nrows()).into();
            let store =
                (inputs.store).map(|store| member_store(store, member.share.member - first));
            let inputs = PassInputs {
                parameters: inputs.parameters.slice_axis(Axis(0), parameters),
                series: series.view(),
                store: store.transpose()?,
            };
            work(member, &inputs)?;
        }
        Ok(())
    }

    /// Adds a pass's statistics to its report. It must be the last pass that has run.
    pub fn take_statistics(&mut self, pass: &Pass) -> Result<()> {
        let Some(statistics) = &pass.statistics else {
            return Ok(());
        };
        let (mut reports, precision) = (self.reports()?, self.info.precision);
        if let Some(report) = reports.last_mut() {
            let request = self.partition.request;
            statistics.take(&mut *self.sweeps(), &request, precision, report)?;
        }
        self.reports = reports;
        Ok(())
    }

    /// Runs passes without statistics over whole filters.
    fn run_filters(
        &mut self,
        passes: &[Pass],
        steps: Range<u32>,
        inputs: &PassInputs,
    ) -> Result<()> {
        let widths = steps.clone().flat_map(|_| passes).map(Pass::summaries);
        self.widths.extend(widths);
        self.with_inputs((inputs, steps.len(), 0..steps.len()), |member, inputs| {
            member.population.run(passes, steps.clone(), inputs)
        })?;
        for row in 0..steps.len() {
            for pass in passes {
                self.share_pages(pass, (inputs, steps.clone(), row))?;
            }
        }
        Ok(())
    }

    fn gather_reports(&mut self) -> Result<Vec<Report>> {
        let mut numbers = Vec::new();
        for member in busy(&mut self.members) {
            let reports = member.population.reports()?;
            for filter in 0..member.share.filters.len() {
                for report in &reports {
                    let record = report.records[filter];
                    let counts = f64::from(record.accepted << 1 | u32::from(record.resampled));
                    numbers.extend([record.log_increment, record.ess, counts]);
                    let moments = report.moments_of(filter).iter();
                    numbers.extend(moments.flat_map(|one| [one.mean, one.variance]));
                }
            }
        }
        let (all, widths) = (
            self.link.gather(&numbers)?,
            std::mem::take(&mut self.widths),
        );
        let (mut reports, mut rest) = (vec![Report::default(); widths.len()], &all[..]);
        while !rest.is_empty() {
            for (report, width) in reports.iter_mut().zip(&widths) {
                report.records.push(Record {
                    log_increment: rest[0],
                    ess: rest[1],
                    resampled: rest[2] as u32 & 1 == 1,
                    accepted: rest[2] as u32 >> 1,
                });
                let moments = rest[3..3 + 2 * width].as_chunks().0.iter();
                (report.moments)
                    .extend(moments.map(|&[mean, variance]| Moments { mean, variance }));
                rest = &rest[3 + 2 * width..];
            }
        }
        Ok(reports)
    }
}

fn describe(link: &Link, members: &[SplitMember]) -> Result<BackendInfo> {
    let infos = Vec::from_iter(members.iter().map(|member| member.population.info()));
    let names = String::from_iter(infos.iter().map(|info| format!("{}\n", info.name)));
    let all = link.gather(names.as_bytes())?;
    let all = String::from_utf8_lossy(&all);
    let mut kinds = Vec::<(&str, usize)>::new();
    for name in all.lines() {
        match kinds.iter_mut().find(|kind| kind.0 == name) {
            Some(kind) => kind.1 += 1,
            None => kinds.push((name, 1)),
        }
    }
    let counted = |&(name, count): &(&str, usize)| match count {
        1 => name.to_owned(),
        _ => format!("{name} × {count}"),
    };
    let mut name = Vec::from_iter(kinds.iter().map(counted)).join(" + ");
    if link.communicator.size() > 1 {
        name += &format!(" on {} ranks", link.communicator.size());
    }
    let is_inexact = link
        .communicator
        .any(infos.iter().any(|info| !info.bit_identical))?;
    Ok(BackendInfo::new(name, infos[0].precision, !is_inexact))
}

impl Population for SplitPopulation {
    fn info(&self) -> &BackendInfo {
        &self.info
    }

    fn backend(&self) -> Box<dyn Backend> {
        let members = (self.members.iter()).map(|member| member.population.backend().into());
        Box::new(Split::new(
            members.collect(),
            Arc::clone(&self.link.communicator),
        ))
    }

    fn new_store(&self, shape: StoreShape) -> Result<Store> {
        self.split_store(shape)
    }

    fn bring_pages(&mut self, store: &Store, pages: &[usize]) -> Result<()> {
        self.send_pages(store, pages)
    }

    fn restart(&mut self, keys: &[Key]) -> Result<()> {
        self.link.note(bytemuck::cast_slice::<Key, u8>(keys));
        self.reports.clear();
        self.widths.clear();
        let sharded_keys = keys.iter().filter(|_| self.partition.branch.is_some());
        self.sharded = sharded_keys
            .map(|&key| ShardedFilter::new(key, &self.partition))
            .collect();
        busy(&mut self.members).try_for_each(|member| {
            member
                .population
                .restart(&keys[member.share.filters.clone()])
        })
    }

    fn set_keys(&mut self, keys: &[Key]) -> Result<()> {
        (self.sharded.iter_mut().zip(keys)).for_each(|(filter, &key)| filter.key = key);
        busy(&mut self.members).try_for_each(|member| {
            member
                .population
                .set_keys(&keys[member.share.filters.clone()])
        })
    }

    fn compile(&mut self, passes: &[Pass]) -> Result<()> {
        let passes = Vec::from_iter(passes.iter().map(|pass| self.member_pass(pass)));
        let outcome =
            busy(&mut self.members).try_for_each(|member| member.population.compile(&passes));
        self.link.agree(outcome)
    }

    fn run(&mut self, passes: &[Pass], steps: Range<u32>, inputs: &PassInputs) -> Result<()> {
        self.link.note(&steps);
        passes.iter().for_each(|pass| self.link.note_pass(pass));
        self.link
            .note_numbers(inputs.parameters.iter().chain(&inputs.series));
        if self.partition.branch.is_some() {
            return self.run_shards(passes, steps, inputs);
        }
        if passes
            .iter()
            .all(|pass| pass.statistics.is_none() && self.crossing(pass).is_none())
        {
            return self.run_filters(passes, steps, inputs);
        }
        for (row, step) in steps.clone().enumerate() {
            let inputs = inputs.at_step(row, steps.len(), self.partition.request.filters);
            for pass in passes {
                self.exchange_across(pass)?;
                self.run_filters(&[self.member_pass(pass)], step..step + 1, &inputs)?;
                self.take_statistics(pass)?;
            }
        }
        Ok(())
    }

    fn reports(&mut self) -> Result<Vec<Report>> {
        let mut reports = std::mem::take(&mut self.reports);
        if !self.widths.is_empty() {
            reports.extend(self.gather_reports()?);
        }
        Ok(reports)
    }

    fn add_reports(&mut self, totals: &mut [Total]) -> Result<()> {
        Total::add(totals, &std::mem::take(&mut self.reports));
        if std::mem::take(&mut self.widths).is_empty() {
            return Ok(());
        }
        let mut local_totals = Vec::new();
        for member in busy(&mut self.members) {
            let totals = &mut totals[member.share.filters.clone()];
            member.population.add_reports(totals)?;
            local_totals.extend_from_slice(totals);
        }
        totals.copy_from_slice(&self.link.gather(&local_totals)?);
        Ok(())
    }

    fn reserve_scratch(&mut self, count: usize) -> Result<()> {
        if count <= self.partition.request.scratch {
            return Ok(());
        }
        let outcome =
            busy(&mut self.members).try_for_each(|one| one.population.reserve_scratch(count));
        self.link.agree(outcome)?;
        self.partition.request.scratch = count;
        Ok(())
    }

    fn read(&mut self, column: Column, filter: usize, range: Range<usize>) -> Result<Vec<f64>> {
        memory::check_host(range.len() as u128 * 32)?;
        self.link.note((filter, &range));
        let mut local_values = Vec::new();
        for member in busy(&mut self.members) {
            let (share, population) = (&member.share, &mut member.population);
            let held = overlap_within(&range, &share.particles);
            if !share.filters.contains(&filter) || held.is_empty() {
                continue;
            }
            let mut values = population.read(column, filter - share.filters.start, held.clone())?;
            if column == Column::Ancestor {
                (values.iter_mut()).for_each(|parent| *parent += share.particles.start as f64);
                for (first, parents) in &member.received_ancestors {
                    for child in super::partition::overlap(&(*first..first + parents.len()), &held)
                    {
                        values[child - held.start] = parents[child - first].into();
                    }
                }
            }
            local_values.extend(values);
        }
        self.link.gather(&local_values)
    }

    fn read_all(&mut self, column: Column, [filters, particles]: [usize; 2]) -> Result<Vec<f64>> {
        memory::check_host(filters as u128 * particles as u128 * 32)?;
        self.link.note((column, filters, particles));
        let mut local_values = Vec::new();
        for member in busy(&mut self.members) {
            let size = [member.share.filters.len(), member.share.particles.len()];
            local_values.extend(member.population.read_all(column, size)?);
        }
        self.link.gather(&local_values)
    }

    fn draw(&mut self, filter: usize, points: &[u64], columns: usize) -> Result<Drawn> {
        self.link.note((filter, points, columns));
        let mut here = Drawn::default();
        for member in busy(&mut self.members) {
            let share = &member.share;
            if !share.filters.contains(&filter) {
                continue;
            }
            let held = self.sharded.get(filter).map_or(points, |whole| {
                let branches = self.partition.branches_of(share);
                let before =
                    |branch: usize| points.partition_point(|&point| point < whole.starts[branch]);
                &points[before(branches.start)..before(branches.end)]
            });
            let drawn = member
                .population
                .draw(filter - share.filters.start, held, columns)?;
            let origin = share.particles.start as u32;
            here.parents
                .extend(drawn.parents.iter().map(|parent| origin + parent));
            here.states.extend(drawn.states);
        }
        Ok(Drawn {
            parents: self.link.gather(&here.parents)?,
            states: self.link.gather(&here.states)?,
        })
    }

    fn sweeps(&mut self) -> Box<dyn Sweeps + '_> {
        Box::new(self)
    }

    fn write(&mut self, column: Column, filter: usize, first: usize, values: &[f64]) -> Result<()> {
        self.link.note_numbers(values);
        let range = first..first + values.len();
        for SplitMember {
            share, population, ..
        } in busy(&mut self.members)
        {
            let held = &values[overlap_within(&share.particles, &range)];
            if share.filters.contains(&filter) && !held.is_empty() {
                let first = first.saturating_sub(share.particles.start);
                population.write(column, filter - share.filters.start, first, held)?;
            }
        }
        Ok(())
    }
}
