//! Says what a client must show and must not send, from the session that it really had.
//!
//! Read it in this order. `model` adds the session up. `expected` turns that into the view that each
//! chat must have, and `compare` holds a client's [`View`] to it. `wire` judges what the client sent.
//! Each fault is a [`Violation`], and `attribution` names the rule for it.
//!
//! It is written from the rules and the drivers' contracts. It shares no code with the reducer, which
//! it judges like any other client.

mod attribution;
mod blindness;
mod compare;
mod compare_work;
mod due;
mod expected;
mod model;
mod table;
mod view;
mod violation;
pub mod wire;

pub use attribution::broken_rule;
pub use blindness::Blindness;
pub use compare::MemberComparison;
pub use due::Due;
pub use expected::{ExpectedView, Setting, list_violation};
pub use model::{Button, Decider, SentRequest, ServerRequests, SessionModel, Tick};
pub use view::{ChildView, MessageView, StepView, ToolStatus, ToolView, View};
pub use violation::{Cause, Verdict, Violation};
