//! Tells the causes of failures apart, with nothing to go by but plans and symptoms.

use std::collections::BTreeSet;

use codex_projection::fuzzing::{Plan, Theme};

pub use crate::runner::findings::Symptom;

/// A symptom, and the themes without which it does not show.
pub struct Group {
    symptom: Symptom,
    pub themes: BTreeSet<Theme>,
}

impl Group {
    /// `plan` must have been shrunk.
    pub fn new(symptom: Symptom, plan: &Plan) -> Self {
        Self { symptom, themes: plan.themes() }
    }

    pub fn explains(&self, symptom: Symptom, plan: &Plan) -> bool {
        self.symptom.resembles(symptom) && self.themes.is_subset(&plan.themes())
    }

    pub fn looks_like(&self, other: &Self) -> bool {
        self.symptom.resembles(other.symptom)
    }

    pub fn is_one_with(&self, other: &Self) -> bool {
        let own = &self.themes;
        let others = &other.themes;
        let is_hidden = own.intersection(others).any(|theme| theme.hides_its_cause());
        (is_hidden || self.looks_like(other)) && (own.is_subset(others) || others.is_subset(own))
    }
}
