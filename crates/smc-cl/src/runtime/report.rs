//! Structs of a driver's answers that can be queried, printed and serialised.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// Declares a struct with one public field for each question to the driver.
macro_rules! report {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty = $question:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$meta])* pub $field: $type,)*
        }

        impl $name {
            pub(crate) fn query(
                subject: $crate::runtime::query::QuerySubject,
            ) -> Result<Self, $crate::ClError> {
                Ok(Self { $($field: subject.ask($question)?,)* })
            }
        }

        /// One line for each field.
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::runtime::report::print(self, f)
            }
        }
    };
}
pub(crate) use report;

/// Writes a struct's fields as two aligned columns.
pub(crate) fn print(report: &impl Serialize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Ok(Value::Object(fields)) = serde_json::to_value(report) else {
        return Err(fmt::Error);
    };
    let width = fields.keys().map(String::len).max().unwrap_or(0);
    for (name, value) in &fields {
        writeln!(f, "{name:width$}  {}", text(value))?;
    }
    Ok(())
}

fn text(value: &Value) -> String {
    let words: Vec<String> = match value {
        Value::Null => Vec::new(),
        Value::String(text) => text.split_whitespace().map(str::to_owned).collect(),
        Value::Array(items) => items.iter().map(text).collect(),
        Value::Object(flags) => {
            let set = flags.iter().filter(|(_, is_set)| **is_set == true);
            set.map(|(name, _)| name.clone()).collect()
        }
        Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
    };
    if words.is_empty() {
        "-".to_owned()
    } else {
        words.join(" ")
    }
}
