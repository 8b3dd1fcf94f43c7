//! The items of a fit.

use std::time::Duration;

use ndarray::Array2;

maps! {
    /// The item before the method's.
    Fit {
        particles: usize,
        rounds: u32,
        faults: Option<(usize, String)>,
        elapsed: Duration,
        /// The filter that runs, and why.
        #[serde(default)]
        filter: Option<(String, String)>,
        /// The parameters at whose mode every twist starts.
        #[serde(default)]
        reference: Option<Vec<f64>>,
    }

    Point {
        free: Vec<f64>,
        values: Vec<f64>,
        parameters: Vec<f64>,
        log_prior: f64,
        log_jacobian: f64,
    }

    Site { point: Point, log_likelihood: f64 }

    Chains {
        warmup: usize,
        iterations: usize,
        count: usize,
        done: usize,
        values: Vec<f64>,
        accepted: f64,
    }

    /// Row after row.
    Matrix { rows: usize, columns: usize, entries: Vec<f64> }

    Proposal {
        walk: Matrix,
        scale: f64,
        leaps: [Option<Leap>; 3],
        shares: [f64; 3],
        scores: [Score; 3],
        recent: Score,
    }

    /// An independence proposal.
    Leap {
        centre: Matrix,
        factor: Matrix,
        #[serde(default)]
        skews: Vec<Skew>,
    }

    Skew { centre: f64, scale: f64, power: f64 }

    Score { tries: f64, accepted: f64, distance: f64 }

    Pmmh {
        sites: Vec<Site>,
        proposal: Proposal,
        chains: Chains,
        chooses_particles: bool,
        noise: f64,
        trail: Vec<Vec<Point>>,
        window_start: usize,
    }

    GibbsPath { states: Array2<f64>, is_kept: Vec<bool> }

    GibbsMoments { paths: f64, mean: Array2<f64>, squares: Array2<f64>, renewals: Vec<f64> }

    If2 {
        searches: Vec<Search>,
        widest: Vec<f64>,
        passes: usize,
        #[serde(default)]
        traces: Vec<SearchTrace>,
        #[serde(default)]
        coldest: Option<Vec<f64>>,
        /// For a panel: each unit's swarm in each search in turn.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        swarms: Vec<Swarm>,
    }

    Swarm { is_lost: bool, shifts: Vec<f64> }

    /// PMMH of a panel with specific parameters.
    UnitPmmh {
        states: Vec<PanelSite>,
        moves: Vec<Move>,
        chains: Chains,
        chooses_particles: bool,
        noise: Vec<f64>,
        trail: Vec<Vec<Vec<f64>>>,
        window_start: usize,
    }

    PanelSite { point: Point, log_likelihoods: Vec<f64>, log_priors: Vec<f64> }

    Move { axes: Vec<usize>, proposal: Proposal }

    SearchTrace { first_pass: usize, values: Array2<f64>, log_likelihoods: Vec<f64> }

    /// One search of an exact likelihood.
    Ascent { point: Point, height: f64, legs: usize, has_converged: bool, trace: SearchTrace }

    SearchEnd { point: Point, step_sd: Vec<f64>, is_settled: Vec<bool>, trace: SearchTrace }

    /// The item before a profile's searches.
    Profile {
        ends: Vec<SearchEnd>,
        summit: Option<ProfileSample>,
        step_sd: Vec<f64>,
        width: f64,
        samples: Vec<ProfileSample>,
        grid: Option<ProfileGrid>,
        waves: usize,
        restarts: usize,
        widenings: usize,
        is_held: bool,
        is_done: bool,
        steps: usize,
    }

    ProfileSample { point: Point, height: Height, tries: usize }

    Height { value: f64, error: f64, variance: f64 }

    ProfileGrid { origin: f64, length: f64, bend: f64, range: [f64; 2] }

    Search {
        centre: Point,
        reach: Vec<f64>,
        growth: Vec<f64>,
        is_lost: bool,
        #[serde(default)]
        start: Vec<f64>,
        #[serde(default)]
        anchor: Vec<f64>,
        #[serde(default)]
        average: Vec<f64>,
        #[serde(default)]
        warm_sd: Vec<f64>,
    }

    Smc2 {
        cloud: Vec<Member>,
        proposal: Proposal,
        row: usize,
        exponent: f64,
        stages: usize,
        moves: Option<Moves>,
        unmoved: Option<Vec<Member>>,
        log_evidence: f64,
        log_evidences: Vec<f64>,
        finished: Option<Vec<Member>>,
        earlier_attempt: Option<(Vec<f64>, Vec<Member>)>,
        rows: usize,
        noise: f64,
        least_particles: usize,
        acceptance: [f64; 2],
        fewest: (usize, f64),
    }

    /// A parameter particle.
    Member {
        point: Point,
        estimate: Estimate,
        log_weight: f64,
        #[serde(default)]
        lineage: Option<usize>,
    }

    Estimate { earlier: f64, latest: f64 }

    Moves { has_moved: Vec<bool>, count: usize, compared: Option<Vec<Member>> }

    /// The item before the population of SMC²'s filters.
    Filters { round: u32, totals: Vec<f64> }
}
