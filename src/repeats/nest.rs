//! The repeats taken so far, as a forest of instances that nest or are disjoint.
//!
//! Seen from outside, an instance is one call. The inside of a body's model is still there to be
//! searched; the inside of its other instances is gone.

use std::ops::Range;

use super::{Repeat, Sequence};
use crate::base::{Arena, Id, define_id};

define_id!(pub(super) BodyId);
define_id!(InstanceId);

pub(super) struct Body {
    length: u32,
    model: u32,
    /// Without the bodies nested in it.
    pub worth: u64,
    pub calls: usize,
}

struct Instance {
    window: Range<u32>,
    body: BodyId,
    is_model: bool,
    parent: Option<InstanceId>,
}

/// What a window holds, now that parts of it may be calls.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    pub start: u32,
    /// Tokens that are not closers, and calls.
    pub size: u32,
    pub calls: u32,
    pub worth: u64,
    host: Option<InstanceId>,
}

/// Why a window cannot be an instance.
pub(super) enum Obstacle {
    /// It is inside an instance that is gone.
    Gone,
    /// It crosses the edge of an instance after this many tokens.
    Edge(u32),
}

enum Entry {
    Token(u32),
    Call(InstanceId),
}

pub(super) struct Nest<'a> {
    sequence: &'a Sequence,
    pub bodies: Arena<BodyId, Body>,
    instances: Arena<InstanceId, Instance>,
    /// The innermost instance around each token.
    around: Vec<Option<InstanceId>>,
}

impl<'a> Nest<'a> {
    pub fn new(sequence: &'a Sequence) -> Self {
        let around = vec![None; sequence.tokens.len()];
        Self { sequence, bodies: Arena::default(), instances: Arena::default(), around }
    }

    /// Whether no window that starts here can ever be an instance again.
    pub fn is_gone(&self, start: u32) -> bool {
        let innermost = self.around[start as usize].map(|id| &self.instances[id]);
        innermost.is_some_and(|instance| !instance.is_model && instance.window.start < start)
    }

    /// The body that the window would be called from, if any.
    pub fn host(&self, contents: &Contents) -> Option<BodyId> {
        contents.host.map(|host| self.instances[host].body)
    }

    fn instances_around(&self, position: u32) -> impl Iterator<Item = InstanceId> {
        std::iter::successors(self.around[position as usize], |&id| self.instances[id].parent)
    }

    /// What starts at `position` directly inside `host`, and where it ends.
    fn item(&self, position: u32, host: Option<InstanceId>) -> (Entry, u32) {
        match self.instances_around(position).take_while(|&id| Some(id) != host).last() {
            Some(call) => (Entry::Call(call), self.instances[call].window.end),
            None => (Entry::Token(position), position + 1),
        }
    }

    /// Adds to `steps` the time taken, which is linear in the size.
    pub fn contents(&self, window: Range<u32>, steps: &mut usize) -> Result<Contents, Obstacle> {
        let Range { start, end } = window;
        let host = self.instances_around(start).find(|&id| {
            let other = &self.instances[id].window;
            other.start < start || other.end > end
        });
        match host.map(|id| &self.instances[id]) {
            Some(host) if !host.is_model => return Err(Obstacle::Gone),
            Some(host) if host.window.end < end => {
                return Err(Obstacle::Edge(host.window.end - start));
            }
            _ => {}
        }
        let mut contents = Contents { start, size: 0, calls: 0, worth: 0, host };
        let mut position = start;
        while position < end {
            *steps += 1;
            let (item, next) = self.item(position, host);
            match item {
                _ if next > end => return Err(Obstacle::Edge(position - start)),
                Entry::Call(_) => contents.calls += 1,
                Entry::Token(token) => {
                    contents.size += u32::from(!self.sequence.is_closer(token));
                    contents.worth += u64::from(self.sequence.token(token).worth);
                }
            }
            position = next;
        }
        Ok(Contents { size: contents.size + contents.calls, ..contents })
    }

    /// The body of each call in a window.
    pub fn callees(&self, contents: &Contents) -> Vec<BodyId> {
        let mut callees = Vec::new();
        let mut position = contents.start;
        while callees.len() < contents.calls as usize {
            let (item, next) = self.item(position, contents.host);
            if let Entry::Call(call) = item {
                callees.push(self.instances[call].body);
            }
            position = next;
        }
        callees
    }

    /// Makes a body of the first window, and a call of each.
    pub fn add(&mut self, windows: &[Contents], length: u32) {
        let Contents { start: model, worth, .. } = windows[0];
        let body = self.bodies.push(Body { length, model, worth, calls: windows.len() });
        for contents in windows {
            let (window, is_model) =
                (contents.start..contents.start + length, contents.start == model);
            if let Some(host) = self.host(contents) {
                self.bodies[host].worth -= contents.worth;
            }
            let parent = contents.host;
            let new = self.instances.push(Instance { window, body, is_model, parent });
            self.adopt_contents(new);
        }
    }

    fn adopt_contents(&mut self, new: InstanceId) {
        let Instance { ref window, is_model, parent, .. } = self.instances[new];
        let (mut position, end) = (window.start, window.end);
        while position < end {
            let (item, next) = self.item(position, parent);
            match item {
                Entry::Token(token) => self.around[token as usize] = Some(new),
                Entry::Call(call) => {
                    self.instances[call].parent = Some(new);
                    self.bodies[self.instances[call].body].calls -= usize::from(!is_model);
                }
            }
            position = next;
        }
    }

    /// Shortest first.
    pub fn into_repeats(self) -> Vec<Repeat> {
        let empty = |id| {
            let Body { length, model, calls, .. } = self.bodies[id];
            Repeat { length, model, instances: Vec::with_capacity(calls) }
        };
        let mut repeats: Vec<Repeat> = self.bodies.ids().map(empty).collect();
        for instance in self.instances.ids().map(|id| &self.instances[id]) {
            if instance.parent.is_none_or(|parent| self.instances[parent].is_model) {
                repeats[instance.body.index()].instances.push(instance.window.start);
            }
        }
        repeats.sort_by_key(|repeat| (repeat.length, repeat.model));
        repeats
    }
}
