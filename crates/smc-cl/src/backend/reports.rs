//! Keeps passes' reports on the device until the host asks for them.

use smc_core::backend::{Float, Moments, Pass, Record, Report};
use smc_core::{Backend, Result};

use super::OpenCl;
use super::launch::RECORD_LENGTH;
use super::numbers::{Numbers, with_buffer};

/// The fewest numbers on a page, so that small runs share one transfer.
const PAGE_LENGTH: usize = 1 << 16;

/// How to read some reports in a row.
struct ReportLayout {
    steps: usize,
    summaries: usize,
    weighs: bool,
    /// How many sums for statistics follow the reports. On the page, they need no transfer of their own.
    sums: usize,
}

impl ReportLayout {
    fn filter_length(&self) -> usize {
        RECORD_LENGTH + 3 * self.summaries
    }
}

struct Page {
    numbers: Numbers,
    /// The numbers before this have been read.
    start: usize,
    used: usize,
    layouts: Vec<ReportLayout>,
}

pub(super) struct Reports {
    filters: usize,
    pages: Vec<Page>,
    /// How many reports the pages hold.
    pub unread: usize,
    /// Pages that have been read, and hold zeros again.
    spare: Vec<Numbers>,
}

impl Reports {
    pub fn new(filters: usize) -> Self {
        Self {
            filters,
            pages: Vec::new(),
            unread: 0,
            spare: Vec::new(),
        }
    }

    /// Room for a pass's reports on `steps` steps, which holds zeros: the buffer, and where they start in it.
    pub fn reserve(
        &mut self,
        backend: &OpenCl,
        pass: &Pass,
        steps: usize,
    ) -> Result<(&Numbers, u32)> {
        let layout = ReportLayout {
            steps,
            summaries: pass.summaries(),
            weighs: pass.weighs(),
            sums: 0,
        };
        self.append(backend, layout)
    }

    /// Room for this many sums of the last report's statistics.
    pub fn reserve_sums(&mut self, backend: &OpenCl, sums: usize) -> Result<(&Numbers, u32)> {
        self.append(
            backend,
            ReportLayout {
                steps: 0,
                summaries: 0,
                weighs: false,
                sums,
            },
        )
    }

    /// Whether the pages hold unread reports and nothing else, as `totals.cl` needs.
    pub fn are_alone(&self) -> bool {
        let has_sums = |page: &Page| page.layouts.iter().any(|layout| layout.sums > 0);
        !self
            .pages
            .iter()
            .any(|page| page.start > 0 || has_sums(page))
    }

    fn append(&mut self, backend: &OpenCl, layout: ReportLayout) -> Result<(&Numbers, u32)> {
        let length = layout.steps * self.filters * layout.filter_length() + layout.sums;
        let mut page = match self
            .pages
            .pop_if(|page| page.used + length <= page.numbers.len())
        {
            Some(page) => page,
            None => Page {
                numbers: match self.spare.pop().filter(|spare| spare.len() >= length) {
                    Some(spare) => spare,
                    None => {
                        let fresh = Numbers::new(
                            backend.manager(),
                            backend.precision(),
                            length.max(PAGE_LENGTH),
                        )?;
                        fresh.fill(0.0)?;
                        fresh
                    }
                },
                start: 0,
                used: 0,
                layouts: Vec::new(),
            },
        };
        let start = page.used as u32;
        page.used += length;
        self.unread += layout.steps;
        page.layouts.push(layout);
        Ok((&self.pages.push_mut(page).numbers, start))
    }

    /// The unread pages, each with the layout of every report as `totals.cl` takes it.
    pub fn pages(&self) -> impl Iterator<Item = (&Numbers, Vec<u32>)> {
        let each_step = |layout: &ReportLayout| {
            let entry = 2 * layout.filter_length() as u32 + u32::from(layout.weighs);
            std::iter::repeat_n(entry, layout.steps)
        };
        (self.pages.iter()).map(move |page| {
            (
                &page.numbers,
                page.layouts.iter().flat_map(each_step).collect(),
            )
        })
    }

    pub fn discard(&mut self) -> Result<()> {
        self.unread = 0;
        for page in self.pages.drain(..) {
            page.numbers.fill(0.0)?;
            self.spare.push(page.numbers);
        }
        Ok(())
    }

    /// The reports, and the sums of their statistics end to end.
    pub fn read(&mut self) -> Result<(Vec<Report>, Vec<f64>)> {
        let mut found = (Vec::new(), Vec::new());
        for page in &self.pages {
            with_buffer!(&page.numbers, buffer => decode(&buffer.read(page.start..page.used)?, &page.layouts, self.filters, &mut found));
        }
        // Zeroing a page takes a launch, for which the next pass would wait, so the last is used up first.
        let last = self.pages.pop_if(|page| 2 * page.used < page.numbers.len());
        self.discard()?;
        self.pages.extend(last.map(|page| Page {
            start: page.used,
            layouts: Vec::new(),
            ..page
        }));
        Ok(found)
    }
}

fn decode<F: Float>(
    mut numbers: &[F],
    layouts: &[ReportLayout],
    filters: usize,
    (reports, sums): &mut (Vec<Report>, Vec<f64>),
) {
    for layout in layouts {
        for _ in 0..layout.steps {
            let (step, rest) = numbers.split_at(filters * layout.filter_length());
            numbers = rest;
            let filters = step.chunks_exact(layout.filter_length());
            let record = |filter: &[F]| Record {
                resampled: filter[3].low_word() & 1 == 1,
                accepted: filter[3].low_word() >> 1,
                ..Record::new(layout.weighs, filter[0], filter[1], filter[2])
            };
            let moments = filters
                .clone()
                .flat_map(|filter| filter[RECORD_LENGTH..].as_chunks().0);
            reports.push(Report {
                records: filters.map(record).collect(),
                moments: moments.copied().map(Moments::new).collect(),
                ..Report::default()
            });
        }
        let (found, rest) = numbers.split_at(layout.sums);
        sums.extend(found.iter().copied().map(Float::widen_log_weight));
        numbers = rest;
    }
}
