//! What a column's name says of time.

use smc_model::TimeStep;

/// What a column may count, from the best label of a row to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Date,
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Count,
}

/// Each role's names. After the bar come names that only a column's values can confirm.
const NAMES: [(Role, &str); 9] = [
    (
        Role::Date,
        "date datetime timestamp time | datum fecha zeit",
    ),
    (
        Role::Year,
        "year yr | yyyy yy season jahr année annee año ano anno jaar",
    ),
    (Role::Quarter, "quarter qtr | quartal trimestre"),
    (Role::Month, "month | mon mo mm monat mois mes mese maand"),
    (
        Role::Week,
        "week epiweek | wk woche kw semaine semana settimana",
    ),
    (Role::Day, "day | dy dd doy tag jour día dia giorno dag"),
    (Role::Hour, "hour | hr hh stunde heure hora"),
    (Role::Minute, "minute | min mn"),
    (Role::Count, "period step t |"),
];

impl Role {
    /// The role of a name that means a time whatever the column holds, such as `year`.
    pub fn of(name: &str) -> Option<Self> {
        let (name, mut all) = (name.to_lowercase(), NAMES.iter());
        let is_sure = |names: &str| {
            names
                .split(' ')
                .take_while(|&n| n != "|")
                .any(|n| n == name)
        };
        Some(all.find(|(_, names)| is_sure(names))?.0)
    }

    /// The role of a name that may mean a time, such as `ISO_YEAR`, `time (s)` or `Jahr`. The name's
    /// last word counts before its first.
    pub fn suggested_by(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let mut words = name
            .split(|c: char| !c.is_alphanumeric())
            .filter(|w| !w.is_empty());
        let role = |word| {
            Some(
                NAMES
                    .iter()
                    .find(|(_, all)| all.split(' ').any(|n| n == word))?
                    .0,
            )
        };
        let is_rate = words.clone().any(|word| word == "per") || name.contains('/');
        let found = words
            .clone()
            .next_back()
            .and_then(role)
            .or_else(|| role(words.next()?));
        found.filter(|_| !is_rate)
    }
}

/// The one unit that a header such as `day` or `time (weeks)` plainly names.
pub fn unit_named(name: &str) -> Option<TimeStep> {
    let unit = |word: &str| match Role::of(word.trim_end_matches(['s', 'S']))? {
        Role::Year => Some(TimeStep::Year),
        Role::Quarter => Some(TimeStep::Quarter),
        Role::Month => Some(TimeStep::Month),
        Role::Week => Some(TimeStep::Week),
        Role::Day => Some(TimeStep::Day),
        Role::Hour => Some(TimeStep::Hour),
        Role::Minute => Some(TimeStep::Minute),
        Role::Date | Role::Count => None,
    };
    let mut units = name.split(|c: char| !c.is_alphabetic()).filter_map(unit);
    units.next().filter(|_| units.next().is_none())
}
