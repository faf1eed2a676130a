//! Until their first prompts, fresh threads are all alike. Then two may have to change places.

use codex_projection::Record;
use serde_json::{Value, json};

use super::Player;
use crate::{
    payload::input_text,
    replay::{
        lane::{Lane, Request},
        script::Role,
    },
};

impl Player {
    /// Gives a thread's first input to the lane that it is meant for.
    pub(super) fn hand_over(&mut self, request: &mut Request) {
        let is_own = |lane: &Lane| request.params["threadId"] == *lane.track.threads[0];
        let Some(own) = self.lanes.iter().position(is_own) else { return };
        let Some(other) = self.better_lane(own, &request.params) else { return };
        let [own, other] = self.lanes.get_disjoint_mut([own, other]).expect("they differ");
        std::mem::swap(&mut own.is_ephemeral, &mut other.is_ephemeral);
        request.params["threadId"] = json!(other.track.threads[0]);
        self.swaps.push((own.track.threads[0].clone(), other.track.threads[0].clone()));
    }

    fn better_lane(&mut self, own: usize, input: &Value) -> Option<usize> {
        let prompt = input_text(&input["input"]);
        let expects = |lane: &Lane| {
            first_input(lane).is_some_and(|first| input_text(&first["input"]) == prompt)
        };
        let is_fresh = |lane: &Lane| lane.is_open && !lane.has_input;
        let find = |fits: &dyn Fn(&Lane) -> bool| {
            self.lanes.iter().position(|lane| is_fresh(lane) && fits(lane))
        };
        let lane = Some(&self.lanes[own]).filter(|lane| is_fresh(lane) && !expects(lane))?;
        if let Some(other) = find(&expects) {
            return Some(other);
        } else if lane.is_side {
            // A thread that is to be kept is the client's real one.
            return find(&|other| !other.is_side && other.is_ephemeral && !lane.is_ephemeral);
        } else if !lane.is_ephemeral
            || !asks_for_title(input)
            || first_input(lane).is_some_and(asks_for_title)
        {
            return None;
        }
        find(&|other| other.is_side).or_else(|| {
            let side = self.add_side_lane()?;
            self.lanes[own] = Lane::new(self.lanes[own].track.clone(), false);
            let lane = &mut self.lanes[side];
            let input = lane.calls_from(0).find(|(_, call)| call.role == Role::Input)?.0;
            (lane.cursor, lane.is_open) = (input, true);
            Some(side)
        })
    }

    /// Turns the thread ids that the client knows into those of the recording.
    pub(super) fn swap_in(&self, frame: &mut Record<'_>) {
        self.swaps.iter().for_each(|pair| swap(frame, pair));
    }

    pub(super) fn swap_out(&self, frame: &mut Record<'_>) {
        self.swaps.iter().rev().for_each(|pair| swap(frame, pair));
    }
}

/// The params of the next input of a recorded lane.
fn first_input(lane: &Lane) -> Option<&Value> {
    let first = lane.calls_from(lane.cursor).find(|(_, call)| call.role == Role::Input);
    first.filter(|_| !lane.is_side).map(|(_, call)| &call.params)
}

fn asks_for_title(input: &Value) -> bool {
    input["outputSchema"].is_object()
        || input_text(&input["input"]).to_lowercase().contains("title")
}

fn swap(frame: &mut Record<'_>, (a, b): &(String, String)) {
    frame.rewrite(|token| {
        [(a, b), (b, a)].into_iter().find(|(from, _)| token.text == *from).map(|(_, to)| to.clone())
    });
}
