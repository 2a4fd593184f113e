//! Turns grants into a Landlock ruleset.

use std::io;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::Grants;

/// Before this one, from Linux 6.2, a confined program can empty any file by truncating it.
const OLDEST: ABI = ABI::V3;
/// What it adds is used where the kernel has it: devices' ioctls, signals and Unix sockets.
const NEWEST: ABI = ABI::V9;

/// Agents run commands on pseudo-terminals.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx", "/dev/pts"];
/// The sockets through which the C library looks up hosts and users.
const NAME_SERVICES: [&str; 5] = [
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/nscd",
    "/run/avahi-daemon",
    "/var/lib/sss/pipes",
];

/// Says what this system lacks, if it cannot confine a program.
pub(in crate::agent) fn check() -> Result<(), &'static str> {
    empty_ruleset()
        .map(drop)
        .map_err(|_| "this system has no Landlock, or one from before Linux 6.2")
}

/// A ruleset binds the thread that takes it on, and what that thread starts, for good. So `start`
/// runs on a thread of its own, which ends with it.
pub(in crate::agent) fn within<T: Send>(
    grants: &Grants,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let (ruleset, runtime) = (ruleset(grants), tokio::runtime::Handle::current());
    let confined = || {
        let status = ruleset.and_then(RulesetCreated::restrict_self).map_err(io::Error::other)?;
        if status.ruleset == RulesetStatus::NotEnforced {
            return Err(io::Error::other("Landlock did not take the rules"));
        }
        drop_root_powers()?;
        let _runtime = runtime.enter();
        start()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, confined)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// With these, root could read other processes' variables in spite of the ruleset, or change the
/// kernel. The ruleset comes with a ban on new privileges, so the program does not get them back.
fn drop_root_powers() -> io::Result<()> {
    use CapabilitySet as Can;
    let powers = Can::SYS_ADMIN | Can::PERFMON | Can::BPF | Can::SYS_MODULE | Can::SYS_RAWIO;
    let mut sets = capabilities(None)?;
    if sets.permitted.intersects(powers) {
        for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
            set.remove(powers);
        }
        set_capabilities(None, sets)?;
    }
    Ok(())
}

fn empty_ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()
}

/// A path that does not exist is left out.
fn ruleset(grants: &Grants) -> Result<RulesetCreated, RulesetError> {
    let read = AccessFs::from_read(NEWEST);
    // A device of its own making would let root write to a whole disk.
    let write = AccessFs::from_all(NEWEST) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let use_device = read | AccessFs::WriteFile | AccessFs::IoctlDev;
    let ruleset = empty_ruleset()?
        .add_rules(path_beneath_rules(&grants.writable, write))?
        .add_rules(path_beneath_rules(DEVICES, use_device))?
        .add_rules(path_beneath_rules(NAME_SERVICES, read | AccessFs::ResolveUnix))?;
    match &grants.readable {
        Some(paths) => ruleset.add_rules(path_beneath_rules(paths, read)),
        None => ruleset.add_rules(path_beneath_rules(["/"], read)),
    }
}
