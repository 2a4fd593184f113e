//! A row that sets us beside the peers and the floor.

use super::{Samples, Unit, digits, table, verdict};

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// The row is for information.
    None,
    /// So many times as good as the best peer.
    Times(f64),
    /// The same, or within a tenth of the floor.
    TimesOrFloor(f64),
    /// The same, and under so many bytes.
    TimesAndUnder(f64, f64),
}

pub(crate) struct Comparison {
    pub name: String,
    pub unit: Unit,
    pub target: Target,
    pub ours: Samples,
    pub peers: Vec<(&'static str, Samples)>,
    pub floor: Option<Samples>,
}

impl Comparison {
    /// How many times as good as the best peer we are.
    pub(super) fn ratio(&self) -> f64 {
        let ratios = self.peers.iter().map(|(_, peer)| peer.median() / self.ours.median());
        let ratios = ratios.map(|it| if self.unit == Unit::PerSecond { it.recip() } else { it });
        ratios.fold(f64::INFINITY, f64::min)
    }

    pub(super) fn wanted_ratio(&self) -> Option<f64> {
        match self.target {
            Target::None => None,
            Target::Times(it) | Target::TimesOrFloor(it) | Target::TimesAndUnder(it, _) => Some(it),
        }
    }

    pub(super) fn is_met(&self) -> bool {
        let reaches = self.wanted_ratio().is_none_or(|wanted| self.ratio() >= wanted);
        let ours = self.ours.median();
        match self.target {
            Target::TimesOrFloor(_) => {
                reaches || self.floor.as_ref().is_some_and(|floor| ours <= floor.median() * 1.1)
            }
            Target::TimesAndUnder(_, limit) => reaches && ours < limit,
            _ => reaches,
        }
    }

    fn cells(&self) -> Vec<String> {
        let peers = self.peers.iter().map(|(name, it)| format!("{name} {}", it.show(self.unit)));
        let target = match self.target {
            Target::None => String::new(),
            Target::Times(times) => format!("{times}×"),
            Target::TimesOrFloor(times) => format!("{times}×, or floor + 10%"),
            Target::TimesAndUnder(times, limit) => {
                format!("{times}×, and under {}", self.unit.show(limit))
            }
        };
        let met = if target.is_empty() { String::new() } else { verdict(self.is_met()) };
        vec![
            self.name.clone(),
            self.ours.show(self.unit),
            peers.collect::<Vec<_>>().join("; "),
            self.floor.as_ref().map(|floor| floor.show(self.unit)).unwrap_or_default(),
            format!("{}×", digits(self.ratio())),
            target,
            met,
        ]
    }

    pub(crate) fn table(rows: &[Self]) -> String {
        let header = ["Measure", "acp-llm", "Peers", "Floor", "Ratio", "Target", "Met"];
        table(&header, rows.iter().map(Self::cells))
    }
}
