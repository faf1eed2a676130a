//! Tells the causes of a run's failures apart.
//!
//! Some symptoms name their cause, as an error does. The others are alike for many bugs: a spinner
//! may stay after a failed turn, or after a stop. Those failures are put together only if one
//! *trigger* has set them all off, and the client has hardly ever got past that trigger in this run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::circumstances::RESTART;
use super::event::{Kind, Property, Shape};
use super::evidence::{Evidence, Fault};
use crate::runner::{CaseResult, Outcome, first_case};

/// A trigger must have this many failures for each case that got past it. A bug does not show at every look.
const FAILURES_PER_SURVIVAL: usize = 3;

/// So few failures may share a trigger by chance.
const SMALL_GROUP: usize = 4;

/// A failed case, and the fault that it counts for.
#[derive(Clone)]
pub struct Member {
    /// Its index in the report.
    pub case: usize,
    pub fault: Fault,
}

/// The events of one kind that have certain properties.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Trigger<'a> {
    /// None for any.
    kind: Option<Kind>,
    properties: Vec<&'a Property>,
}

/// What may be the cause of several failures.
struct Hypothesis<'a> {
    trigger: Trigger<'a>,
    /// The cases that it would explain.
    failed: BTreeSet<usize>,
    /// How many others got past its trigger.
    survivals: usize,
}

pub fn groups(cases: &[CaseResult], baselines: &[CaseResult]) -> Vec<Vec<Member>> {
    let is_reported = |one: &&CaseResult| {
        cases.iter().any(|case| case.name == one.name && case.codex == one.codex)
    };
    let all = cases.iter().chain(baselines.iter().filter(|one| !is_reported(one)));
    let all = Vec::from_iter(all);
    let evidence = Vec::from_iter(all.iter().map(|case| &case.outcome.evidence));
    let plain = Vec::from_iter((0..all.len()).filter(|case| all[*case].name == first_case::NAME));

    let mut members = Vec::new();
    for (case, CaseResult { outcome, .. }) in cases.iter().enumerate() {
        if outcome.verdict.is_failure() {
            members.push(Member { case, fault: first_fault(outcome, &evidence) });
        }
    }
    uncover_hidden_members(&mut members, &evidence);
    let (telling, others): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|member| member.fault.is_telling);
    let mut by_symptom: BTreeMap<String, Vec<Member>> = BTreeMap::new();
    for member in telling {
        by_symptom.entry(member.fault.symptom.clone()).or_default().push(member);
    }
    let ordinary = plain.iter().flat_map(|case| &evidence[*case].survived);
    let ordinary = BTreeSet::from_iter(ordinary.map(Shape::present));
    let by_trigger = join_lookalikes(by_trigger(&others, &evidence, &plain), &ordinary);
    by_symptom.into_values().chain(join_namesakes(by_trigger, cases)).collect()
}

/// A bug that fails most cases has no trigger, or several. So groups are one if a report would
/// tell of them in the same words: the same symptom and rule, after the same kind of frame.
fn join_namesakes(groups: Vec<Vec<Member>>, cases: &[CaseResult]) -> Vec<Vec<Member>> {
    let words_of = |member: &Member| {
        let properties = member.fault.suspects.iter().take(1).flat_map(|one| &one.shape.properties);
        let of_bytes = |one: &&Property| matches!(one, Property::Bytes(_) | Property::Delivery(_));
        let bytes = Vec::from_iter(properties.filter(of_bytes).cloned());
        (member.fault.identity(), cases[member.case].outcome.rule_id(), bytes)
    };
    let mut joined: BTreeMap<_, Vec<Member>> = BTreeMap::new();
    for group in groups {
        let all = Vec::from_iter(group.iter().map(words_of));
        let commonest =
            all.iter().max_by_key(|one| all.iter().filter(|other| other == one).count());
        joined.entry(commonest.cloned()).or_default().extend(group);
    }
    joined.into_values().collect()
}

/// What went wrong first in a failed case. An error that a passing case has too did no harm.
pub fn first_fault(outcome: &Outcome, evidence: &[&Evidence]) -> Fault {
    let is_harmless = |fault: &Fault| {
        let template = fault.template.as_ref();
        template.is_some_and(|text| evidence.iter().any(|one| one.harmless_errors.contains(text)))
    };
    let Evidence { earlier, faults, .. } = &outcome.evidence;
    let first = earlier.iter().chain(faults).find(|fault| !is_harmless(fault)).cloned();
    first.unwrap_or_else(|| Fault::of_outcome(outcome))
}

/// A second bug may show only in cases that a first one fails at the same look. Such a case counts
/// for the second, as long as another is left to show the first.
fn uncover_hidden_members(members: &mut [Member], evidence: &[&Evidence]) {
    let shown = BTreeSet::from_iter(members.iter().map(|member| member.fault.symptom.clone()));
    let is_hidden = |first: &Fault, fault: &Fault| {
        !shown.contains(&fault.symptom) && !may_follow_from(fault.member, first.member)
    };
    for index in 0..members.len() {
        let Member { case, fault: first } = &members[index];
        let is_shown_elsewhere =
            members.iter().any(|other| other.case != *case && other.fault.symptom == first.symptom);
        let hidden = evidence[*case].faults.iter().find(|fault| is_hidden(first, fault));
        if let Some(hidden) = hidden
            && is_shown_elsewhere
        {
            members[index].fault = hidden.clone();
        }
    }
}

/// Whether a member of a view is apt to be wrong just because another is.
fn may_follow_from(member: &str, first: &str) -> bool {
    match first {
        "" => true,
        "busy" | "outcome" | "status" => member != "tokens" && member != "messages",
        "messages" | "reply" => matches!(member, "reply" | "children"),
        "cards" => member == "asks",
        _ => false,
    }
}

/// Takes the hypothesis that explains the most, again and again. What none explains stays alone.
/// `plain` has the indexes of the plain turn's evidence.
fn by_trigger(members: &[Member], evidence: &[&Evidence], plain: &[usize]) -> Vec<Vec<Member>> {
    let mut hypotheses = hypotheses(members, evidence, plain);
    let mut left = BTreeMap::from_iter(members.iter().map(|member| (member.case, member)));
    let mut groups = Vec::new();
    while let Some(best) = hypotheses.iter().filter(|one| one.holds()).max_by_key(|one| one.rank())
    {
        let mut explained = Vec::from_iter(best.failed.iter().filter_map(|case| left.remove(case)));
        if best.survivals == 0 && explained.len() > left.len() {
            let is_doomed = |one: &&Member| one.fails_anyway(explained[0], &best.trigger, evidence);
            let doomed = Vec::from_iter(left.values().copied().filter(is_doomed));
            explained.extend(doomed.iter().filter_map(|member| left.remove(&member.case)));
        }
        groups
            .push(Vec::from_iter(explained.iter().map(|member| member.set_off_by(&best.trigger))));
        for hypothesis in &mut hypotheses {
            hypothesis.failed.retain(|case| left.contains_key(case));
        }
    }
    groups.extend(left.into_values().map(|member| vec![member.clone()]));
    groups
}

/// A trigger may have a condition that no property names. So a small group joins a larger one in
/// which an event just like its own had the same effect, unless every turn has such an event.
/// For a specific symptom, any event of the same kind will do.
fn join_lookalikes(mut groups: Vec<Vec<Member>>, ordinary: &BTreeSet<Shape>) -> Vec<Vec<Member>> {
    let look_of = |member: &Member| {
        let mut shape = member.fault.suspects.first()?.shape.present();
        if member.fault.is_specific {
            shape.properties.retain(|one| *one == Property::Content(RESTART.into()));
        }
        if ordinary.contains(&shape) { None } else { Some((member.fault.symptom.clone(), shape)) }
    };
    groups.sort_by_key(|group| Reverse(group.len()));
    let mut joined: Vec<Vec<Member>> = Vec::new();
    for group in groups {
        let looks = Vec::from_iter(group.iter().filter_map(look_of));
        let is_alike = |other: &&mut Vec<Member>| {
            other.iter().filter_map(look_of).any(|look| looks.contains(&look))
        };
        match joined.iter_mut().find(is_alike) {
            Some(other) if group.len() <= SMALL_GROUP => other.extend(group),
            _ => joined.push(group),
        }
    }
    joined
}

fn hypotheses<'a>(
    members: &'a [Member],
    evidence: &[&Evidence],
    plain: &[usize],
) -> Vec<Hypothesis<'a>> {
    let mut explained: BTreeMap<(&str, Trigger<'_>), BTreeSet<usize>> = BTreeMap::new();
    for Member { case, fault } in members {
        for trigger in fault.suspects.iter().flat_map(|suspect| Trigger::all_of(&suspect.shape)) {
            let symptom = if trigger.kind.is_some() { &fault.symptom } else { "" };
            explained.entry((symptom, trigger)).or_default().insert(*case);
        }
    }
    explained.retain(|_, failed| failed.len() > 1);
    let mut hypotheses = Vec::new();
    for ((symptom, trigger), failed) in explained {
        let like = members.iter().find(|one| failed.contains(&one.case) && !symptom.is_empty());
        let member = like.map_or("", |one| one.fault.member);
        let has_survived =
            |case: &usize| !failed.contains(case) && evidence[*case].has_survived(&trigger, member);
        // What every turn has is no trigger, however few cases were run beside the plain one.
        if plain.iter().any(has_survived) {
            continue;
        }
        let enough = failed.len() / FAILURES_PER_SURVIVAL + 1;
        let survivals = (0..evidence.len()).filter(has_survived).take(enough).count();
        hypotheses.push(Hypothesis { trigger, failed, survivals });
    }
    hypotheses
}

impl Evidence {
    /// Whether a member of the view was right after the trigger, even if another was not.
    fn has_survived(&self, trigger: &Trigger<'_>, member: &str) -> bool {
        let is_unaffected =
            |fault: &Fault| fault.member != member && !may_follow_from(member, fault.member);
        let was_right = !member.is_empty() && self.faults.iter().all(is_unaffected);
        self.survived.iter().any(|one| trigger.fits(one))
            || (was_right && self.recent.iter().any(|one| trigger.fits(one)))
    }
}

impl Member {
    /// Whether it is wrong about a turn's end just after the trigger of `other`, which no case gets past.
    fn fails_anyway(&self, other: &Self, trigger: &Trigger<'_>, evidence: &[&Evidence]) -> bool {
        let is_about_the_end = |member: &Self| matches!(member.fault.member, "busy" | "outcome");
        is_about_the_end(self)
            && is_about_the_end(other)
            && evidence[self.case].recent.iter().any(|shape| trigger.fits(shape))
    }

    /// With the suspect that fits the trigger as the likeliest.
    fn set_off_by(&self, trigger: &Trigger<'_>) -> Self {
        let mut member = self.clone();
        member.fault.suspects.sort_by_key(|suspect| !trigger.fits(&suspect.shape));
        member
    }
}

impl<'a> Trigger<'a> {
    /// Those with up to three properties of the event itself, or with one and one about the past.
    /// With more, any two failures would have a trigger that nothing else has.
    fn all_of(shape: &'a Shape) -> Vec<Self> {
        let is_past = |property: &&Property| matches!(property, Property::After(_));
        let (past, own): (Vec<_>, Vec<_>) = shape.properties.iter().partition(is_past);
        let mut sets = vec![Vec::new()];
        for property in &own {
            let smaller = sets.iter().filter(|set| set.len() < 3);
            sets.extend(Vec::from_iter(smaller.map(|set| [set, &[*property][..]].concat())));
        }
        for earlier in past {
            sets.push(vec![earlier]);
            sets.extend(own.iter().map(|property| vec![*property, earlier]));
        }
        let kind = Some(shape.kind);
        let mut all = Vec::from_iter(sets.into_iter().map(|properties| Self { kind, properties }));
        for property in own {
            if matches!(property, Property::Bytes(_) | Property::Delivery(_)) {
                all.push(Self { kind: None, properties: vec![property] });
            }
        }
        all
    }

    fn fits(&self, shape: &Shape) -> bool {
        self.kind.is_none_or(|kind| kind == shape.kind)
            && self.properties.iter().all(|property| shape.properties.contains(property))
    }
}

impl Hypothesis<'_> {
    fn holds(&self) -> bool {
        self.failed.len() > 1 && self.failed.len() >= self.survivals * FAILURES_PER_SURVIVAL
    }

    /// The greatest explains the most, with the fewest exceptions and the fewest conditions.
    fn rank(&self) -> impl Ord {
        let conditions = self.trigger.properties.len();
        (self.failed.len() - self.survivals, Reverse(self.survivals), Reverse(conditions))
    }
}
