//! The subcommands that a program offers, and the reading of its arguments.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, FromArgMatches, Subcommand};

use crate::commands::Command;
use crate::failure::Result;
use crate::ranks::remark;
use crate::resume::{Call, Resumption};
use crate::subject::{Subject, UserModel};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const MODEL: &str = "model";

pub fn parse(user_model: Option<UserModel>, mut arguments: Vec<OsString>) -> Result<Command> {
    let program = PathBuf::from(arguments.first().cloned().unwrap_or_default());
    let program = program
        .file_stem()
        .unwrap_or_default()
        .display()
        .to_string();
    let interface = match &user_model {
        None => ready_made(),
        Some(user_model) => for_user_model(&program, user_model),
    };
    let mut interface = (interface.subcommand_required(true))
        .arg_required_else_help(true)
        .max_term_width(110);
    let mut matches = interface.try_get_matches_from_mut(&arguments)?;
    let saved = call(&interface, &matches).saved()?;
    let of_fit = call(&interface, &matches).fit_options();
    for source in ["the checkpoint", "the saved fit"] {
        let left_out = match (source, &saved, &of_fit) {
            ("the checkpoint", Some(saved), _) => call(&interface, &matches).left_out(saved),
            ("the saved fit", _, Some(options)) => {
                call(&interface, &matches).left_out_of_fit(options)
            }
            _ => continue,
        };
        // They come straight after the subcommand.
        arguments.splice(2..2, left_out.iter().map(Into::into));
        // A run that a program saved may have settings that no option gives. It is refused later.
        if let Ok(fuller) = interface.try_get_matches_from_mut(&arguments)
            && !left_out.is_empty()
        {
            remark("note", format!("from {source}: {}", left_out.join(" ")));
            matches = fuller;
        }
    }
    let call = call(&interface, &matches);
    let named = call.matches.try_get_one::<String>(MODEL).ok().flatten();
    let mut command = Command::from_arg_matches(&matches)?;
    *command.subject() = Subject {
        name: named.cloned().unwrap_or(program),
        user_model,
        resumption: Resumption::new(&call, saved, of_fit),
    };
    Ok(command)
}

fn call<'a>(interface: &'a clap::Command, matches: &'a ArgMatches) -> Call<'a> {
    let (name, matches) = matches.subcommand().unwrap_or(("", matches));
    let command = interface.find_subcommand(name).unwrap_or(interface);
    Call { command, matches }
}

fn subcommands() -> Vec<clap::Command> {
    let all = Command::augment_subcommands(clap::Command::default());
    all.get_subcommands().cloned().collect()
}

fn without_covariates(simulate: clap::Command) -> clap::Command {
    let for_file = [
        "covariates",
        "decimal",
        "time",
        "step",
        "missing",
        "no_fill_check",
    ];
    let simulate = simulate.mut_arg("steps", |arg| arg.required_unless_present("from"));
    (for_file.iter()).fold(simulate, |command, id| {
        command.mut_arg(id, |arg| arg.hide(true))
    })
}

/// The option stays, so that it can say why it refuses.
fn without_table(command: clap::Command) -> clap::Command {
    command.mut_args(|arg| match arg.get_id() == "covariate_table" {
        true => arg.hide(true),
        false => arg,
    })
}

/// The option stays, so that it can say why it refuses.
fn without_future(command: clap::Command) -> clap::Command {
    command.mut_arg("future", |arg| arg.hide(true))
}

fn ready_made() -> clap::Command {
    let with_model = |command: clap::Command| {
        let help = match command.get_name() {
            "models" | "devices" => return command,
            "sample" => crate::model::BAYESIAN.join(", "),
            _ => smc::models::NAMES.join(", "),
        };
        let command = match command.get_name() {
            "simulate" => without_covariates(command),
            "filter" | "forecast" => without_future(command),
            _ => command,
        };
        let command = without_table(command);
        let model = Arg::new(MODEL).value_name("MODEL").required(true).index(1);
        let after_model = |arg: Arg| match arg.is_positional() {
            true => arg.index(2),
            false => arg,
        };
        (command.mut_args(after_model)).arg(model.help(format!("One of {help}")).help_heading(None))
    };
    clap::Command::new("smc")
        .about("Sequential Monte Carlo, with the same bits on CPUs and GPUs")
        .version(VERSION)
        .subcommands(subcommands().into_iter().map(with_model))
}

fn for_user_model(program: &str, user_model: &UserModel) -> clap::Command {
    let (is_bayesian, about) = match user_model {
        UserModel::StateSpace(_) => (false, "Sequential Monte Carlo for a state-space model"),
        UserModel::Bayesian(_) => (true, "Sequential Monte Carlo for a Bayesian model"),
    };
    let suited = |command: clap::Command| match (command.get_name(), user_model) {
        ("models", _) => Some(command.about("Lists the model's parameters, defaults and priors")),
        ("devices", _) => {
            Some(command.mut_subcommand("warm-cache", |action| action.hide(is_bayesian)))
        }
        ("sample", _) => is_bayesian.then(|| command.mut_arg("covariates", |arg| arg.hide(true))),
        (_, UserModel::Bayesian(_)) => None,
        ("simulate", UserModel::StateSpace(model)) => Some(match model.covariate_names() {
            [] => without_covariates(command),
            _ => command.mut_arg("steps", |arg| arg.hide(true)),
        }),
        ("filter" | "forecast", UserModel::StateSpace(model))
            if model.covariate_names().is_empty() =>
        {
            Some(without_future(command))
        }
        _ => Some(command),
    };
    let with_inputs = |command| match user_model {
        UserModel::StateSpace(model) if !model.interpolated_names().is_empty() => command,
        _ => without_table(command),
    };
    clap::Command::new(program.to_owned())
        .about(about)
        .version(format!("(built with smc {VERSION})"))
        .subcommands(
            subcommands()
                .into_iter()
                .filter_map(suited)
                .map(with_inputs),
        )
}
