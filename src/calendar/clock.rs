//! A time of day, such as `9:30 PM` or `21:30:00.5+01:00`.

#[derive(Default)]
pub struct TimeOfDay {
    /// The seconds since midnight.
    pub seconds: f64,
    /// How many seconds the time is ahead of UTC. A zone's name counts for none.
    pub offset: i32,
    /// The text's `strftime` format.
    pub format: String,
}

impl TimeOfDay {
    /// An empty text is midnight, and `24:00` is the next midnight.
    pub fn parse(text: &str) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::default());
        }
        let end = text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.');
        let (digits, rest) = text.split_at(end.unwrap_or(text.len()));
        let fields: Option<Vec<f64>> = digits.split(':').map(|n| n.parse().ok()).collect();
        let (mut hour, minute, second, format) = match fields?[..] {
            [h @ ..=24.0, m @ ..60.0] => (h, m, 0.0, "%M"),
            [h @ ..=24.0, m @ ..60.0, s @ ..61.0] => (h, m, s, "%M:%S%.f"),
            _ => return None,
        };
        let (words, offset) = rest.split_at(rest.find(['+', '-']).unwrap_or(rest.len()));
        if words.len() > 8 || words.contains(|c: char| !c.is_ascii_alphabetic() && c != ' ') {
            return None;
        }
        let half = words.split_whitespace().next().unwrap_or_default();
        let format = match ["am", "pm"].map(|word| half.eq_ignore_ascii_case(word)) {
            [false, false] => format!("%H:{format}{rest}"),
            [_, is_pm] => {
                hour = hour % 12.0 + 12.0 * f64::from(is_pm);
                format!("%I:{format}{}", rest.replacen(half, "%p", 1))
            }
        };
        Some(Self {
            seconds: 3600.0 * hour + 60.0 * minute + second,
            offset: 60 * minutes_ahead(&offset.replace(':', ""))?,
            format,
        })
    }
}

/// The minutes ahead of UTC of an offset such as `+01` or `-0530`.
fn minutes_ahead(offset: &str) -> Option<i32> {
    let number = || offset.parse::<i16>().ok().map(i32::from);
    match offset.len() {
        0 => Some(0),
        1..=3 => Some(60 * number()?),
        _ => Some(number()? / 100 * 60 + number()? % 100),
    }
}
