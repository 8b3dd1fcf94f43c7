//! Files of parameters, and covariate tables.

use smc_model::{Bounds, Normal, StateSpaceModel};

use super::{DataProblem, Reader, assert_refused, file, shown};

fn model(is_in_years: bool) -> StateSpaceModel {
    StateSpaceModel::build(|m| {
        let time = if is_in_years {
            m.time("time").in_years()
        } else {
            m.time("time")
        };
        let level = m.interpolated(time, "pop").now() + m.interpolated(time, "births").now();
        let x = m.state("x", m.parameter("R0", 1.0) + m.parameter("R_0", 2.0));
        let x = m.transition(
            x,
            x.previous() + m.parameter_in("mean", 3.0, Bounds::POSITIVE),
        );
        m.observe("y", Normal::new(x + level, 1.0));
    })
    .unwrap()
}

fn parameters(reader: Reader) -> String {
    match reader.read_parameters(&model(true)) {
        Ok(read) => {
            let values = read
                .values()
                .iter()
                .map(|(name, value)| format!("{name}={value}"));
            Vec::from_iter(values.chain(read.notes().iter().cloned())).join(" ")
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn parameters_come_in_a_row_or_in_a_list() {
    for text in [
        "R0,R_0,mean\n4.5,-999,6\n",
        "town,mean,r_0,R0\nMold,6,-999,4.5\n",
        "town,R0,R_0,mean\nLeeds,1,1,1\nMold,4.5,-999,6\n",
        "\"\",\"R0\",\"R_0\",\"mean\"\n\"1\",4.5,-999,6\n",
        "name,value\nR0,4.5\nR_0,-999\nmean,6\n",
        "Parameter;Estimate\r\nR0;4,5\r\nmean;6\r\nR_0;-999\r\n",
        "\"\",\"x\"\n\"R0\",4.5\n\"R_0\",-999\n\"mean\",6\n",
        ",0\nR0,4.5\nR_0,-999.0\nmean,6.0\n",
        "R0,4.5\nR_0,-999\nmean,6\n",
        "town,name,value,se\nLeeds,R0,1,0\nMold,R0,4.5,1\nMold,R_0,-999,1\nMold,mean,6,2\n",
    ] {
        assert_eq!(
            parameters(file(text).rows_where_present("town", "Mold")),
            "R0=4.5 R_0=-999 mean=6",
            "{text}"
        );
    }
    let fits = file("search,log_likelihood,R0\n1,-20.5,4\n2,-21.5,5\n").rows_where("search", "2");
    let expected = "R0=5 `log_likelihood` is no parameter, and is left out the defaults stand for `R_0`, `mean`, which it lacks";
    assert_eq!(parameters(fits), expected);
}

#[test]
fn doubtful_parameters_are_refused() {
    for (text, parts) in [
        ("R0,meen\n1,2\n", ["line 1", "`meen` is not a parameter"]),
        (
            "name,value\nR0,1\nmeen,2\n",
            ["line 3", "`meen` is not a parameter"],
        ),
        (
            "name,value\nR0,1\nR0,2\n",
            ["line 3", "`R0` is given twice"],
        ),
        (
            "town,R0\nLeeds,1\nMold,2\n",
            ["each `town`", "`Leeds`, `Mold`"],
        ),
        (
            "town,name,value\nLeeds,R0,1\nMold,R0,2\n",
            ["each `town`", "`Leeds`, `Mold`"],
        ),
        ("R0,mean\n1,2\n3,4\n", ["2 rows", "keep one"]),
        ("R0,mean\n1,-2\n", ["line 2", "no value for `mean`"]),
        (
            "name,value\nR0,2\nmean,20%\n",
            ["line 3", "percentage or a share"],
        ),
        ("R0,mean\n1,NA\n", ["line 2", "no value for `mean`"]),
        ("town,county\nLeeds,Yorks\n", ["none of", "`R0`"]),
    ] {
        let message = parameters(file(text));
        assert!(
            parts.iter().all(|part| message.contains(part)),
            "{text}: {message}"
        );
    }
}

#[test]
fn a_table_has_its_own_times() {
    let read = |text| file(text).read_covariate_table(&model(true));
    let table = read("births,pop,time\n3,30,1957.5\n1,10,1950\nNA,20,1950.75\n").unwrap();
    assert_eq!(table.names(), ["time", "pop", "births"]);
    assert!(
        table
            .notes()
            .concat()
            .contains("`births` is missing in 1 of 3 rows")
    );
    assert_eq!(shown(Ok(table)), "1950 10 1 1950.75 20 NaN 1957.5 30 3");
    assert_eq!(
        shown(read("year,pop,births\n1950,10,1\n1951,20,2\n1961,30,3\n")),
        "1950 10 1 1951 20 2 1961 30 3"
    );
    let dated = "date,pop,births\n1970-01-03,10,1\n1970-02-01,20,2\n";
    assert_eq!(
        shown(file(dated).read_covariate_table(&model(false))),
        "2 10 1 31 20 2"
    );

    assert_refused(read(dated), DataProblem::Value, &["is a date"]);
    assert_refused(read("time,pop\n1,2\n"), DataProblem::Column, &["`births`"]);
    assert_refused(
        read("time,pop,births\n1,2,NA\n2,2,NA\n"),
        DataProblem::Value,
        &["births", "no value"],
    );
    assert_refused(
        read("time,pop,births\n1,2,3\nNA,2,3\n"),
        DataProblem::Value,
        &["line 3"],
    );
    assert_refused(
        read("time,pop,births\n1,2,3\n2,2,3\n1,4,5\n"),
        DataProblem::Row,
        &["line 4", "line 2"],
    );
    assert_refused(
        read("town,time,pop,births\nA,1,2,3\nB,1,4,5\n"),
        DataProblem::Units,
        &["`town`"],
    );
}
