//! Fits the library's settings to each command. Their fields are the options.

use clap::Arg;

/// Takes these options from a command that has no use for them. clap cannot remove an option, so each
/// gets a name that no argument can hold.
pub fn without<const N: usize>(ids: [&str; N]) -> impl Fn(Arg) -> Arg {
    move |option| match ids.iter().find(|&&id| option.get_id() == id) {
        Some(id) => option.long(format!("\0{id}")).hide(true),
        None => option,
    }
}

/// Sets an option on a builder, if it was given.
pub fn given<B, T>(builder: B, value: Option<T>, set: fn(B, T) -> B) -> B {
    value.into_iter().fold(builder, set)
}
