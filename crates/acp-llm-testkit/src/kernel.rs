//! For tests of confinement: whether this kernel has Landlock, and a way to take it away.

use std::io::Write;

use landlock::{ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

/// Whether the kernel has the Landlock of Linux 6.2 or later, which acp-llm's sandbox needs.
/// If not, it says so on the real stderr, which the test harness does not capture.
pub fn has_landlock() -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let has = ruleset.handle_access(AccessFs::from_all(ABI::V3)).and_then(Ruleset::create).is_ok();
    if !has {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        _ = writeln!(
            std::io::stderr(),
            "warning: no Landlock, so {test} can test only the refusal"
        );
    }
    has
}

/// Runs `test` on a thread for which, as for all that it starts, Landlock's system calls do not exist.
///
/// # Panics
/// If `test` does, or the kernel takes no seccomp filter.
pub fn without_landlock<T: Send>(test: impl FnOnce() -> T + Send) -> T {
    // These numbers are the same on every architecture that the filter can be built for.
    const LANDLOCK_CALLS: [i64; 3] = [444, 445, 446];
    const ENOSYS: u32 = 38;
    let architecture = std::env::consts::ARCH.try_into().expect("an architecture with seccomp");
    let rules = LANDLOCK_CALLS.map(|call| (call, Vec::new())).into();
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(ENOSYS), architecture);
    let program: BpfProgram = filter.and_then(TryInto::try_into).expect("a valid filter");
    let filtered = || {
        seccompiler::apply_filter(&program).expect("a kernel with seccomp");
        test()
    };
    let outcome = std::thread::scope(|scope| scope.spawn(filtered).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
