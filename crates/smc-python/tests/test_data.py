"""Every form of a table gives the file's result."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import smckit as smc

MODEL = smc.models.local_level()
DAYS = pd.date_range("2024-03-28", periods=8)
VALUES = np.array([5.1, 0.1 + 0.2, np.nan, 4.9, 5.8, 6.25, 1 / 3, 5.0])
FRAME = pd.DataFrame({"date": DAYS, "level": VALUES})

DATED = {
    "pandas": FRAME,
    "shuffled with a date left out": FRAME.dropna().sample(frac=1, random_state=1),
    "dates as the index": FRAME.set_index("date"),
    "dates as both": FRAME.set_index("date", drop=False),
    "an unnamed series": pd.Series(VALUES, DAYS),
    "periods": pd.Series(VALUES, DAYS.to_period("D")),
    "a zone whose clocks change": pd.Series(VALUES, DAYS.tz_localize("Europe/London")),
    "nullable types": FRAME.convert_dtypes(),
    "dates as text": FRAME.assign(date=DAYS.strftime("%d/%m/%Y")),
    "polars": pl.DataFrame({"date": DAYS.date.tolist(), "level": VALUES}, nan_to_null=True),
    "lazy polars": pl.LazyFrame({"date": DAYS.to_numpy(), "level": VALUES}),
    "a dict": {"date": DAYS.to_numpy(), "level": VALUES},
}
UNDATED = {
    "an array": VALUES,
    "a column": VALUES[:, None],
    "a list": [None if np.isnan(value) else value for value in VALUES],
    "a masked array": np.ma.masked_equal(np.nan_to_num(VALUES), 0),
    "numbered columns": pd.DataFrame(VALUES),
    "a polars series": pl.Series(VALUES, nan_to_null=True),
}


@pytest.mark.parametrize("form", [*DATED, *UNDATED])
def test_a_table_gives_the_files_result(form, tmp_path):
    FRAME.to_csv(tmp_path / "clean.csv", index=False)
    run = smc.filter(MODEL, (DATED | UNDATED)[form])
    assert run.log_likelihood == smc.filter(MODEL, tmp_path / "clean.csv").log_likelihood
    np.testing.assert_array_equal(run.data.values[:, 0], VALUES)
    assert run.to_pandas().index.tolist() == [*(DAYS if form in DATED else range(1, 9))]


def test_forecasts_go_on_from_the_dates():
    monthly = pd.Series(VALUES, pd.period_range("2023-05", periods=8, freq="M"))
    ahead = smc.forecast(MODEL, monthly, 2, seed=1).to_polars()
    assert ahead["date"].to_list() == [datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)]
    hourly = pd.Series(VALUES, pd.date_range("2024-01-01 20:00", periods=8, freq="h"))
    assert smc.filter(MODEL, hourly, forecast=1).forecast.to_pandas().index[0] == pd.Timestamp(
        "2024-01-02 04:00"
    )


def test_a_series_that_ends_in_the_sum_of_its_values_is_kept_whole():
    assert len(smc.filter(MODEL, [1, 2, 1, 3, 2, 4, 13]).data.values) == 7


def test_labels_stay_text():
    names = ["#1", 'say "hi", then', "=1+1", "$x$", "größer"]
    frame = pd.concat([FRAME.assign(lake=name)[["lake", "date", "level"]] for name in names])
    run = smc.filter(MODEL, frame, unit="lake")
    assert sorted(run.units) == sorted(names)
    assert run.log_likelihood == pytest.approx(5 * smc.filter(MODEL, FRAME).log_likelihood)
    assert (
        smc.filter(MODEL, frame, where={"lake": "#1"}).log_likelihood
        == run.unit("#1").log_likelihood
    )
    run.plot().canvas.draw()


@pytest.mark.parametrize(
    "data, message",
    [
        (FRAME.replace(4.9, np.inf), "row 3.*level"),
        (FRAME.replace(4.9, -999), "row 3.*missing="),
        (FRAME.assign(other=1.5), "columns="),
        (pd.concat([FRAME, FRAME]), "2024-03-28"),
        (pd.concat([FRAME, FRAME["level"]], axis=1), "two columns named 'level'"),
        (FRAME[:0], "no rows|no data|empty"),
        (np.ones((5, 2)), r"shape \(5, 2\)"),
        (VALUES + 1j, "complex"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ("absent.csv", "absent.csv: No such file"),
        (None, "not NoneType"),
    ],
)
def test_bad_data_name_the_cause(data, message):
    with pytest.raises(smc.DataError, match=message):
        smc.filter(MODEL, data)


@pytest.mark.parametrize(
    "options, error, message",
    [
        (dict(method="boot"), smc.SettingError, "method.*bootstrap"),
        (dict(particles=-5), smc.SettingError, "particles.*whole number"),
        (dict(particles=0, method="bootstrap"), smc.SettingError, "particles"),
        (
            dict(particles=2**30, replicates=2**12, method="bootstrap"),
            smc.MemoryLimitError,
            "memory",
        ),
        (dict(threads=10**6), smc.SettingError, "threads"),
        (dict(backend="cuda"), smc.SettingError, "backend"),
        (dict(backend="opencl:absent"), smc.BackendError, "absent"),
        (dict(parameters={"level": 1}), smc.SettingError, "level_sd"),
        (dict(parameters={"obs_sd": np.nan}), smc.SettingError, "finite"),
        (dict(specific="obs_sd"), smc.SettingError, "unit="),
        (dict(colums="level"), TypeError, "did you mean 'columns'"),
    ],
)
def test_bad_options_name_the_cause(options, error, message):
    with pytest.raises(error, match=message):
        smc.filter(MODEL, FRAME, **options)


def test_hours_keep_their_instants_when_the_clocks_change():
    hours = pd.date_range("2026-10-31 22:00", periods=9, freq="h", tz="America/New_York")
    run = smc.filter(MODEL, pd.Series(VALUES, hours[:8]), forecast=1)
    assert [*run.to_pandas().index, *run.forecast.to_pandas().index] == [*hours]


def test_an_index_of_years_orders_the_rows():
    years = pd.Series(VALUES, range(1990, 1998)).dropna()[::-1]
    effort = years.rename_axis("year").to_frame("y").assign(time=[3, 1, 2, 7, 5, 6, 4])
    for data in (years, effort):
        np.testing.assert_array_equal(smc.filter(MODEL, data).data.values[:, 0], VALUES)


def test_a_note_names_a_column_that_stands_in_for_another():
    assert smc.filter(MODEL, FRAME.fillna(1)).notes == [
        "the `data` table: `y` is read from the column `level`"
    ]
