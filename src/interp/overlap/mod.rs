//! The overlapped run, in which `stage` decides the order of the ops.
//!
//! A [`Plan`] lists a region's ops in that order. A [`StagedRegion`] goes through a plan once, and
//! a [`PipelinedLoop`] once for each iteration, with several under way at a time. Both only choose
//! the next op and hand it its operands: the ordinary machine runs it.
//!
//! This is the judge of what analyses and passes claim about pipelines, so it uses none of them.

mod pipeline;
mod plan;
mod progress;
mod region;
mod stages;

pub(super) use pipeline::PipelinedLoop;
pub(super) use plan::{BodyOrder, Plan, Planner};
pub(super) use region::StagedRegion;
