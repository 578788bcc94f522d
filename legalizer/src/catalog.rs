//! An architecture's CPUs and features, under llc's names. Every list is a string of words.

/// One bit for each entry of [`Catalog::features`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(u64);

impl Features {
    #[inline]
    pub const fn contains(self, other: Features) -> bool {
        self.0 & other.0 == other.0
    }

    pub const fn with(self, other: Features) -> Features {
        Features(self.0 | other.0)
    }

    pub const fn without(self, other: Features) -> Features {
        Features(self.0 & !other.0)
    }
}

pub struct Catalog {
    /// The features that tables and rules can test, at most 64, each with those that it implies.
    pub features: &'static [(&'static str, &'static str)],
    /// Names that matter only for the features that they imply.
    pub bundles: &'static [(&'static str, &'static str)],
    /// The rest of the features that llc knows.
    pub ignored: &'static str,
    /// CPUs, and their features or bundles.
    pub cpus: &'static [(&'static str, &'static str)],
}

fn row(rows: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    rows.iter().find(|(names, _)| names.split_ascii_whitespace().any(|word| word == name)).map(|(_, value)| *value)
}

fn unknown<'a>(what: &str, name: &str, lists: impl Iterator<Item = &'a str>) -> String {
    let (typed, known) = (name.to_lowercase(), lists.flat_map(str::split_ascii_whitespace));
    let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(&typed, known)).unwrap_or_default();
    format!("unknown {what} `{name}`; the nearest is `{nearest}`")
}

impl Catalog {
    /// The bit of a feature, for a `const`. A misspelling does not compile.
    pub const fn feature(&self, name: &str) -> Features {
        self.find(name).expect("the catalog has this feature")
    }

    pub const fn find(&self, name: &str) -> Option<Features> {
        let mut index = 0;
        while index < self.features.len() {
            if self.features[index].0.eq_ignore_ascii_case(name) {
                return Some(Features(1 << index));
            }
            index += 1;
        }
        None
    }

    /// These features and bundles, with all that they imply.
    fn closure(&self, names: &str) -> Features {
        names.split_ascii_whitespace().fold(Features::default(), |all, name| {
            let implied = row(self.features, name).or_else(|| row(self.bundles, name)).unwrap_or("");
            all.with(self.find(name).unwrap_or_default()).with(self.closure(implied))
        })
    }

    /// A CPU's name, kept for good, and its features.
    pub fn cpu(&self, name: &str) -> Result<(&'static str, Features), String> {
        let find = |(names, features): &(&'static str, &str)| {
            Some((names.split_ascii_whitespace().find(|word| *word == name)?, self.closure(features)))
        };
        self.cpus.iter().find_map(find).ok_or_else(|| unknown("CPU", name, self.cpus.iter().map(|row| row.0)))
    }

    /// Applies a list such as `+a,-b` as llc does: turning a feature off turns off those that imply it.
    pub fn apply(&self, mut features: Features, list: &str) -> Features {
        for (is_on, name) in switches(list) {
            if is_on {
                features = features.with(self.closure(name));
            } else if let Some(bit) = self.find(name) {
                let dependents = self.features.iter().filter(|(name, _)| self.closure(name).contains(bit));
                features = dependents.fold(features, |features, (name, _)| features.without(self.feature(name)));
            }
        }
        features
    }

    /// Refuses a list with a name that llc does not know.
    pub fn check(&self, list: &str) -> Result<(), String> {
        let lists = || self.features.iter().chain(self.bundles).map(|row| row.0).chain([self.ignored]);
        let is_known = |name| lists().flat_map(str::split_ascii_whitespace).any(|word| word.eq_ignore_ascii_case(name));
        switches(list)
            .find(|(_, name)| !is_known(name))
            .map_or(Ok(()), |(_, name)| Err(unknown("feature", name, lists())))
    }
}

fn switches(list: &str) -> impl Iterator<Item = (bool, &str)> {
    let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
    items.map(|item| (!item.starts_with('-'), item.trim_start_matches(['+', '-'])))
}
