//! What `--timing` and `--statistics` show.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::{Duration, Instant};

type Totals<T> = Vec<(String, T)>;

/// Totals over all the parts of a split input.
#[derive(Default)]
pub(super) struct Figures {
    times: Totals<Duration>,
    /// By the position of the pass in the pipeline.
    counts: BTreeMap<usize, (&'static str, Totals<usize>)>,
}

impl Figures {
    pub fn time<R>(&mut self, what: &'static str, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let outcome = work();
        add(&mut self.times, what, start.elapsed());
        outcome
    }

    pub fn count(
        &mut self,
        position: usize,
        pass: &'static str,
        counts: impl Iterator<Item = (String, usize)>,
    ) {
        let (_, totals) = self.counts.entry(position).or_insert((pass, Vec::new()));
        counts.for_each(|(what, amount)| add(totals, &what, amount));
    }

    pub fn timing(&self) -> String {
        let total: Duration = self.times.iter().map(|(_, time)| *time).sum();
        let mut table = "Timing\n".to_owned();
        for (what, time) in
            self.times.iter().map(|(what, time)| (&**what, *time)).chain([("total", total)])
        {
            let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
            let _ = writeln!(table, "{:12.3} ms {share:5.1}%  {what}", 1000.0 * time.as_secs_f64());
        }
        table
    }

    pub fn statistics(&self) -> String {
        let mut table = "Statistics\n".to_owned();
        for (pass, totals) in self.counts.values() {
            let _ = writeln!(table, "  {pass}");
            totals.iter().for_each(|(what, amount)| _ = writeln!(table, "{amount:12} {what}"));
        }
        table
    }
}

fn add<T: std::ops::AddAssign>(totals: &mut Totals<T>, what: &str, amount: T) {
    match totals.iter_mut().find(|(name, _)| name == what) {
        Some((_, total)) => *total += amount,
        None => totals.push((what.to_owned(), amount)),
    }
}
