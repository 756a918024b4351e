//! What the kernel holds a query's process to.

use std::fs;

use anyhow::{Context as _, Result};
use nix::sys::resource::{Resource, setrlimit};

/// After this it ends at its time, cannot outgrow its memory or write to a file, and gives way to
/// the server.
pub fn limit(timeout_s: u32, memory_mib: u32) -> Result<()> {
    nix::unistd::alarm::set(timeout_s);
    let limits = [
        (Resource::RLIMIT_DATA, u64::from(memory_mib) << 20),
        (Resource::RLIMIT_FSIZE, 0),
        (Resource::RLIMIT_CORE, 0),
    ];
    // These two are courtesies, which a container may not allow.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let _ = rustix::process::nice(10);
    limits
        .into_iter()
        .try_for_each(|(resource, most)| setrlimit(resource, most, most))
        .context("limiting the query's process")
}

/// After this it can use the files that it has open, and can open no other, nor reach the network
/// or another process.
#[cfg(target_os = "linux")]
pub fn seal() -> Result<()> {
    use nix::libc::*;
    use seccompiler::{
        SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };

    #[rustfmt::skip]
    const ALLOWED: &[c_long] = &[
        SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_fstat, SYS_newfstatat, SYS_close,
        SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise,
        SYS_futex, SYS_sched_yield, SYS_sched_getaffinity, SYS_getcpu, SYS_rseq, SYS_set_robust_list,
        SYS_clock_gettime, SYS_gettimeofday, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall,
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
        SYS_getpid, SYS_gettid, SYS_getrandom, SYS_getrusage, SYS_exit, SYS_exit_group,
    ];
    let only_if = |call, comparison, value| {
        let condition = SeccompCondition::new(0, SeccompCmpArgLen::Dword, comparison, value)?;
        anyhow::Ok((call, vec![SeccompRule::new(vec![condition])?]))
    };
    let new_thread =
        only_if(SYS_clone, SeccompCmpOp::MaskedEq(CLONE_THREAD as u64), CLONE_THREAD as u64)?;
    let own_signal = only_if(SYS_tgkill, SeccompCmpOp::Eq, std::process::id().into())?;
    let rules = ALLOWED.iter().map(|&call| (call, Vec::new())).chain([new_thread, own_signal]);
    // The C library falls back from clone3, whose flags a filter cannot see, only on this error.
    let refusal = SeccompAction::Errno(ENOSYS as u32);
    let filter = SeccompFilter::new(
        rules.collect(),
        refusal,
        SeccompAction::Allow,
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter_all_threads(&seccompiler::BpfProgram::try_from(filter)?)
        .context("sealing the query's process")
}

/// Only DuckDB's own switches keep a query from other files here.
#[cfg(not(target_os = "linux"))]
pub fn seal() -> Result<()> {
    Ok(())
}
