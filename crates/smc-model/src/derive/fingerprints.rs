//! Fingerprints of the parts of a model that its likelihood depends on, by which a saved fit knows it.

use super::Derivation;
use crate::{Real, recorder};

impl Derivation<'_> {
    /// Each part's description and fingerprint. A part comes after those that it uses. Derived quantities,
    /// priors and guidance have none, since the likelihood is the same without them.
    #[doc(hidden)]
    pub fn fingerprints(&self) -> Vec<(String, String)> {
        let definition = self.definition;
        let of = |reals: &[Real]| {
            recorder::with_open(|recording| {
                let roots = recording.values(reals);
                recording.graph.fingerprint(&roots)
            })
        };
        let timing = format!(
            "{}{}",
            definition.transition_first,
            definition.layout.sources()
        );
        let mut parts = vec![(
            "its handling of time and covariates".to_owned(),
            smc_core::graph::Graph::default().digest(&timing),
        )];
        for (role, outcomes) in [
            ("start", &definition.starts),
            ("transition", &definition.transitions),
        ] {
            parts.extend(outcomes.iter().map(|outcome| {
                let state = &definition.state_names[outcome.first];
                (format!("the {role} of `{state}`"), of(&outcome.values))
            }));
        }
        parts.extend(definition.observations.iter().map(|observation| {
            let density = definition.log_weights[observation.term];
            (
                format!("the distribution of {}", observation.subject),
                of(&[density]),
            )
        }));
        parts.push(("its log-weights".to_owned(), of(&definition.log_weights)));
        parts
    }
}
