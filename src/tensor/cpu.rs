//! Uses the CPU's vector instructions and its cores. Neither changes a result: the compiler never
//! reorders or fuses float operations, and a kernel's tasks do not depend on the number of threads.

use std::sync::{LazyLock, Mutex, OnceLock};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::allocation::catch_out_of_memory;

#[cfg(test)]
thread_local! {
    /// The number of cores to pretend to have. With one, there are no optional instructions either.
    static PRETENDED_CORES: std::cell::Cell<Option<usize>> = Default::default();
}

/// Runs a test as on a CPU with one core and no optional instructions, and as on larger ones. These
/// use their threads for any work, however small.
#[cfg(test)]
pub(crate) fn on_each_machine(mut test: impl FnMut()) {
    for cores in [Some(1), Some(2), Some(5), None] {
        PRETENDED_CORES.set(cores);
        test();
    }
}

/// Runs `work` with the widest vectors that this CPU has. That holds only for the code that is
/// inlined here, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[multiversion::multiversion(targets("x86_64+avx2+fma"))]
    fn dispatch<R, F: FnOnce() -> R>(work: F) -> R {
        work()
    }
    if is_plain() { work() } else { dispatch(work) }
}

/// Whether a test pretends that the CPU has no optional instructions.
#[inline(always)]
pub(super) fn is_plain() -> bool {
    #[cfg(test)]
    return PRETENDED_CORES.get() == Some(1);
    #[cfg(not(test))]
    false
}

/// The cycles of work that pay for waking a thread.
const CYCLES_A_THREAD: usize = 75_000;

/// No kernel keeps more threads busy, and each takes address space.
const MOST_THREADS: usize = 16;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS));

fn threads_for(cycles: usize) -> usize {
    #[cfg(test)]
    if let Some(cores) = PRETENDED_CORES.get() {
        return cores;
    }
    match cycles / CYCLES_A_THREAD {
        0 | 1 => 1,
        shares => shares.min(*CORES),
    }
}

/// Calls `worker` on as many threads as `cycles`, a rough total, pays for. Each takes tasks from the
/// iterator that it is given until none is left.
pub(crate) fn share<T>(
    cycles: usize,
    tasks: &mut (dyn Iterator<Item = T> + Send),
    worker: &(dyn Fn(&mut dyn Iterator<Item = T>) + Sync),
) {
    let threads = threads_for(cycles);
    if threads == 1 {
        return worker(tasks);
    }
    let tasks = Mutex::new(tasks);
    on_threads(threads, &|| worker(&mut std::iter::from_fn(|| tasks.lock().ok()?.next())));
}

fn on_threads(count: usize, work: &(dyn Fn() + Sync)) {
    thread_local! {
        /// The caller is one of its threads. So on a busy machine it takes back a job that no other
        /// has started, and does not wait for one to be scheduled.
        static POOL: Option<ThreadPool> =
            ThreadPoolBuilder::new().num_threads(CORES.max(2)).use_current_thread().build().ok();
    }
    if POOL.with(Option::is_none) {
        return work();
    }
    let failure = OnceLock::new();
    rayon_core::scope(|scope| {
        for _ in 1..count {
            scope.spawn(|_| _ = catch_out_of_memory(work).map_err(|it| failure.set(it)));
        }
        work();
    });
    if let Some(failure) = failure.get() {
        failure.raise();
    }
}
