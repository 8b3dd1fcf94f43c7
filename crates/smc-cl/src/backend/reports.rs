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
}

impl ReportLayout {
    fn filter_length(&self) -> usize {
        RECORD_LENGTH + 3 * self.summaries
    }
}

struct Page {
    numbers: Numbers,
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
        };
        let length = steps * self.filters * layout.filter_length();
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
                used: 0,
                layouts: Vec::new(),
            },
        };
        let start = page.used as u32;
        page.used += length;
        self.unread += steps;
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

    pub fn read(&mut self) -> Result<Vec<Report>> {
        let mut reports = Vec::new();
        for page in &self.pages {
            with_buffer!(&page.numbers, buffer => decode(&buffer.read(..page.used)?, &page.layouts, self.filters, &mut reports));
        }
        self.discard()?;
        Ok(reports)
    }
}

fn decode<F: Float>(
    mut numbers: &[F],
    layouts: &[ReportLayout],
    filters: usize,
    reports: &mut Vec<Report>,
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
    }
}
