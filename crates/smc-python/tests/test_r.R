# Tests smckit.R. test_r.py runs it among the files of tests/data.

options(warn = 2)
Sys.setenv(TZ = "America/New_York")
if (packageVersion("reticulate") <= "1.28") {
  is_old <- system2(Sys.getenv("RETICULATE_PYTHON"), c("-c", shQuote("import imp")), stderr = FALSE) == 0
  if (!is_old) stop("this reticulate cannot start Python 3.12 or later; use Python 3.11, or a newer reticulate")
}
source(file.path(reticulate::import("smckit")$`__path__`, "smckit.R"))

failures <- 0
test <- function(name, code) {
  error <- tryCatch({ eval(substitute(code), new.env(parent = globalenv())); NULL }, error = conditionMessage)
  failures <<- failures + !is.null(error)
  cat(if (is.null(error)) "ok    " else "FAILED", name, error, "\n")
}
same <- function(found, wanted, tolerance = 0) {
  verdict <- all.equal(wanted, found, tolerance = tolerance)
  if (!isTRUE(verdict)) stop(deparse1(substitute(found)), ": ", toString(verdict))
}
signals <- function(code, pattern, class = "error") {
  found <- tryCatch({ code; NULL }, condition = identity)
  if (!inherits(found, class) || !grepl(pattern, conditionMessage(found))) {
    stop(deparse1(substitute(code)), " gave ", if (is.null(found)) "nothing" else toString(found))
  }
}

# Operators --------------------------------------------------------------------------------------

values <- list(a = 2.5, b = -0.75, zero = 0, v = c(0.3, -1.5, 4), M = matrix(c(1, -2, 3, 5, 8, -13, 2, 7, 0.5), 3))

# The numbers of an expression of those values, when they are traced.
traced <- function(expression) {
  model <- smc$state_space_model(function(m) {
    one <- m$parameter("one", 1)
    x <- m$state("x", c(eval(expression, lapply(values, function(value) one * value), globalenv())))
    m$transition(x, x$previous)
    m$observe("y", smc$Normal(0, 1))
  })
  c(smc$simulate(model, 1, seed = 1)$states)
}
softplus <- function(x) ifelse(x > 3, x, log1p(exp(x)))

test("expressions give what they give on R's numbers", {
  for (each in expression(
    c(a + b, a - 1, 1 - a, a * b, 2 / a, -a, +a, a^b, b^2, 2^a, a^0.5, a^-1, a + TRUE, a * 2L, a * c(k = 2)),
    c(a %% b, b %% a, 7 %% a, -a %% 2, a %/% b, b %/% 2, 7 %/% a),
    c(a < b, a <= 2.5, 3 > a, a >= b, a == 2.5, a != 2.5),
    c(a > 0 & b > 0, a > 0 | b > 0, !(a > 0), a & b, a & zero, zero | b, !zero, !b, TRUE & a > 0, xor(a, zero)),
    c(abs(v), sign(v), sign(zero), floor(v), ceiling(v), trunc(v), round(v), round(a), round(a / 7, 2)),
    c(sqrt(a), exp(v), expm1(v), log(a), log(a, 3), log(a, base = a + 1), log2(a), log10(a), log1p(a), lgamma(a)),
    c(sin(v), cos(v), tan(v), asin(b), acos(b), atan(v), sinh(v), cosh(v), tanh(v), asinh(v), acosh(a), atanh(b)),
    c(atan2(a, b), plogis(v), qlogis(-b), softplus(v), is.na(a), is.finite(a), is.finite(a / zero)),
    c(cumsum(v), cumprod(v), cummax(v), cummin(v), cumsum(M)),
    c(sum(v), sum(1, v, a), prod(v), max(v), max(0, b), min(a, 1, v), mean(M), any(v > 3), all(v > 0), range(v)),
    c(pmax(v, 0), pmin(0, v), pmax(v, b, c(1, 0, 9)), ifelse(v > 0, v, 9), ifelse(c(TRUE, FALSE), a, b)),
    c(v[1], v[[3]], v[2:3], v[-1], v[c(TRUE, FALSE, TRUE)], v[c(0, 2)], rev(v), rep(v, 2), rep(v, each = 2), a[1]),
    c(M[2, 3], M[[3, 1]], M[1, ], M[, 2], M[4], M[-1, 2:3], M[cbind(1:3, 3:1)], t(M), length(M), nrow(M[-1, ])),
    c(M * v, v - M, M / 1:3, M + t(M), v + 1:6, ifelse(M > 0, v, 0), pmax(M, v)),
    c(M %*% v, v %*% M, v %*% v, M %*% t(M), matrix(1:6, 2) %*% v, M[1:2, ] %*% 1:3),
    c(matrix(c(a, 1, 2, b), 2), matrix(v, 2, 3, byrow = TRUE), cbind(v, 1), rbind(1:3, v)),
    { w <- v; w[2] <- a; w[[1]] <- 7; w[4] <- b; M[1, ] <- 0; c(w, v, M) },
    c(sum(sapply(v, function(x) x^2)), Reduce(`+`, v), v * sapply(1:3, function(k) a^k))
  )) {
    found <- traced(each)
    wanted <- as.double(eval(each, values, globalenv()))
    if (length(found) != length(wanted) || !all(abs(found - wanted) <= 1e-13 * pmax(1, abs(wanted)))) {
      stop(deparse1(each), " gave ", toString(found), ", not ", toString(wanted))
    }
  }
})

test("what cannot be traced is an error", {
  for (each in expression(if (a > 0) 1 else 2, while (a < 0) 1, a > 0 && b > 0, FALSE || b > 0, isTRUE(a > 0))) {
    signals(traced(each), "cannot branch on a traced value")
  }
  signals(traced(quote(v[4])), "out of bounds")
  signals(traced(quote(v[[0]])), "select less than one")
  signals(traced(quote(v[zero + 1])), "choose")
  signals(traced(quote(gamma(a))), "`gamma` cannot be traced")
  signals(traced(quote(c(S = a, I = b))), "no names")
  signals(traced(quote(sum(v, na.rm = TRUE))), "na.rm cannot be traced")
  signals(traced(quote(ifelse(a > 0, v, 0))), "a test for each")
  signals(traced(quote(M + M[-1, ])), "non-conformable")
  same(traced(quote((zero + 1)$choose(v))), -1.5)
  same(grep("smckit", search()), integer())
})

test("a distribution takes a matrix, but no vector beside it", {
  same(traced(quote(smc$Normal(M, 2)$log_density(t(M)))), c(dnorm(t(values$M), values$M, 2, log = TRUE)), 1e-13)
  signals(traced(quote(smc$Normal(M, 1:3))), "does not recycle")
  signals(traced(quote(smc$Normal(M, 1)$log_density(v))), "does not recycle")
})

# Data ---------------------------------------------------------------------------------------------

level <- smc$state_space_model(function(m) {
  sd <- m$parameter("sd", 120, smc$Bounds$POSITIVE, prior = smc$LogNormal(5, 1))
  x <- m$state("x", smc$Normal(1000, 300))
  m$observe("volume", smc$Normal(m$transition(x, smc$Normal(x$previous, 40)), sd))
})
nile <- read.csv("nile.csv")

# That model's observations at these times are jointly normal.
exact <- function(y, times = seq_along(y), sd = 120) {
  times <- times[!is.na(y)] - times[1]
  root <- chol(300^2 + 40^2 * outer(times, times, pmin) + diag(sd^2, length(times)))
  sum(dnorm(backsolve(root, na.omit(y) - 1000, transpose = TRUE), log = TRUE) - log(diag(root)))
}

test("a filter gives the exact likelihood and states", {
  result <- smc$filter(level, nile)
  same(result$log_likelihood, exact(nile$volume), 1e-12)
  states <- as.data.frame(result)
  same(states$year, as.double(nile$year))
  kalman <- KalmanRun(as.double(nile$volume), list(T = 1, Z = 1, h = 120^2, V = 40^2, a = 1000, P = 0, Pn = 300^2))
  same(states$x_mean, c(kalman$states), 1e-12)
  same(smc$filter(level, nile, parameters = c(sd = 90))$log_likelihood, exact(nile$volume, sd = 90), 1e-12)
  same(as.data.frame(smc$filter(level, nile[1, ]))$x_mean, kalman$states[1], 1e-12)
})

test("NA is missing in every kind of column", {
  y <- replace(nile$volume, c(3, 20:25), NA)
  stopifnot(is.integer(y))
  for (column in list(y, as.double(y), as.character(y), factor(y), I(y), matrix(y))) {
    frame <- nile
    frame$volume <- column
    same(smc$filter(level, frame)$log_likelihood, exact(y), 1e-12)
    same(smc$filter(level, tibble::as_tibble(frame))$log_likelihood, exact(y), 1e-12)
  }
  same(smc$filter(level, y)$log_likelihood, exact(y), 1e-12)
  same(smc$filter(level, cbind(volume = y, year = nile$year))$log_likelihood, exact(y), 1e-12)
  flags <- c(TRUE, NA, FALSE)
  same(c(smc$filter(smc$state_space_model(function(m) {
    x <- m$state("x", 0.5)
    m$observe("y", smc$Bernoulli(m$transition(x, x$previous)))
  }), data.frame(y = flags), seed = 1)$log_likelihood), 2 * log(0.5), 1e-12)
})

test("dates keep their days and gaps, and come back as dates", {
  days <- setdiff(0:29, c(4, 11))
  dates <- as.Date("2026-03-01") + days
  y <- nile$volume[seq_along(days)]
  midnights <- function(zone) as.POSIXct(format(dates), tz = zone)
  for (date in list(dates, format(dates), factor(dates), midnights(""), midnights("Asia/Tokyo"))) {
    result <- smc$filter(level, data.frame(date, volume = y))
    same(result$log_likelihood, exact(y, days), 1e-12)
    same(as.data.frame(result)$date, dates[1] + 0:29)
  }
  ahead <- smc$forecast(level, data.frame(date = dates, volume = y), 3, seed = 1)
  same(as.data.frame(ahead)$date, dates[1] + 30:32)
  same(as.data.frame(ahead$since(dates[1] + 32))$date, dates[1] + 32)
})

test("times of day keep their steps and instants when the clocks change", {
  for (by in c("hour", "DSTday")) for (zone in c("America/New_York", "", "UTC")) {
    time <- seq(as.POSIXct("2026-10-31 21:30", tz = zone), by = by, length.out = 12)
    frame <- data.frame(time = time[1:10], volume = nile$volume[1:10])
    result <- smc$filter(level, frame)
    same(result$log_likelihood, exact(frame$volume), 1e-12)
    same(as.data.frame(result)$time, frame$time)
    same(as.data.frame(smc$forecast(level, frame, 2, seed = 1)$since(time[12]))$time, time[12])
  }
})

test("a factor gives its labels, not its codes", {
  gota <- "G\u00f6ta"
  panel <- data.frame(river = factor(rep(c(gota, "Aare"), each = 50)), year = 1:50, volume = nile$volume)
  result <- smc$filter(level, panel, unit = "river")
  wanted <- setNames(c(exact(nile$volume[1:50]), exact(nile$volume[51:100])), c(gota, "Aare"))
  same(result$log_likelihood_by_unit[names(wanted)], wanted, 1e-12)
  same(c(table(as.data.frame(result)$river)), c(table(panel$river)))
  same(smc$filter(level, panel, where = c(river = "Aare"))$log_likelihood, wanted[["Aare"]], 1e-12)
})

test("errors and warnings are R's, and name their causes", {
  signals(smc$filter(level, transform(nile, volume = replace(volume, 7, "lots"))), "row 7\\b", "smc_DataError")
  signals(smc$filter(level, cbind(nile, nile)), "a name of its own")
  signals(smc$filter(level, transform(nile, volume = I(cbind(volume, 1)))), "column `volume`")
  signals(smc$filter(level, volume ~ year), "class formula")
  signals(smc$filter(level, nile, partciles = 10), "partciles")
  signals(level$sd <- 1, "cannot add")
  signals(smc$filter(level, nile, method = "bootstrap", particles = 20, seed = 1, partial = TRUE,
                     parameters = c(sd = 10)), "particles", "smc_DiagnosticWarning")
  signals(smc$state_space_model(function(m) stop(errorCondition("mine", class = "own"))), "^mine$", "own")
  signals(smc$state_space_model(function(m) warning("mine")), "^mine$", "warning")
  signals(smc$state_space_model(function(m) m$state("x", 0) + 1), "previous", "smc_TracingError")
  signals(smc$state_space_model(function(m) m$draw(smc$Normal(0, -1))), "\\(in m\\$draw\\(.*\\)\\)$", "smc_ModelError")
  same(smc$filter(level, nile)$log_likelihood, exact(nile$volume), 1e-12)
})

# Twins ------------------------------------------------------------------------------------------

# Python's log-likelihood and last means, with no R between the model, the file and the numbers.
twin <- function(name, file) {
  unlist(reticulate::py_eval(sprintf(
    "(lambda r: [r.log_likelihood, *r.filtered.mean[-1].tolist()])(__import__('smckit').filter(
       __import__('twins').%s, '%s', method='bootstrap', particles=4000, seed=5, partial=True))", name, file
  )))
}
own <- function(model, file) {
  result <- smc$filter(model, read.csv(file), method = "bootstrap", particles = 4000, seed = 5, partial = TRUE)
  c(result$log_likelihood, tail(result$filtered$mean, 1))
}

test("a model with a covariate has its Python twin's bits", {
  dam <- smc$state_space_model(function(m) {
    drop <- m$parameter("drop", 250)
    since <- m$parameter("since", 1899)
    level <- m$state("level", smc$Normal(1000, 300))
    level <- m$transition(level, smc$Normal(level$previous, 10))
    flow <- level - ifelse(m$covariate("year") >= since, drop, 0)
    m$derived("flow", flow)
    m$observe("volume", smc$Normal(flow, 125))
  })
  stopifnot(identical(own(dam, "nile.csv"), twin("dam", "nile.csv")))
})

test("a model with matrices and Euler steps has its Python twin's bits", {
  age_groups <- smc$state_space_model(function(m) {
    sizes <- 80000 - 3000 * 0:15
    gaps <- smc$Real(outer(0:15, 0:15, "-"))
    contacts <- t(t(0.25 + 3 * exp(-gaps * gaps / 2)) / sizes)
    start <- c(beta = 0.04, size = 10, sigma = 0.33, gamma = 0.25)
    p <- Map(m$parameter, names(start), start, list(smc$Bounds$POSITIVE))
    rho <- m$parameter("rho", 0.3, smc$Bounds$PROBABILITY)
    m$time_step(1)
    time <- m$time_with_lead("step", 1)
    states <- list(m$state("S", sizes - 10), m$state("E", rep(5, 16)), m$state("I", rep(5, 16)), m$accumulators("C", 16))
    ends <- m$euler_transition(time, 0.25, states, function(step, S, E, I, C) {
      leave <- function(n, rates) {
        c(lapply(1:16, function(k) m$draw(smc$EulerMultinomial(n[k], c(rates[k]), step$dt))))
      }
      infected <- leave(S, contacts %*% I * p$beta)
      onsets <- leave(E, rep(p$sigma, 16))
      recovered <- leave(I, rep(p$gamma, 16))
      list(S - infected, E + infected - onsets, I + onsets - recovered, C + onsets)
    })
    for (k in 1:16) m$observe(paste0("cases", k - 1), smc$NegativeBinomial(rho * ends[[4]][k] + 1e-6, p$size))
  })
  file <- tempfile(fileext = ".csv")
  write.csv(head(read.csv("age_cases.csv"), 4), file, row.names = FALSE)
  stopifnot(identical(own(age_groups, file), twin("age_groups", file)))
})

# Draws ------------------------------------------------------------------------------------------

test("a fit's draws keep their chains, and have the exact posterior's mean", {
  fit <- smc$fit(level, nile, chains = 3, seed = 1)
  draws <- posterior::as_draws_df(fit)
  same(posterior::nchains(draws), 3)
  same(draws$sd[draws$.chain == 2], fit$draws[2, , 1])
  same(as.data.frame(draws)[c(".chain", ".iteration", "sd")], as.data.frame(fit))
  same(posterior::rhat(posterior::extract_variable_matrix(fit, "sd")), fit$convergence$sd[["r_hat"]], 1e-9)
  grid <- seq(60, 220, 1)
  weights <- dlnorm(grid, 5, 1) * exp(640 + sapply(grid, function(sd) exact(nile$volume, sd = sd)))
  found <- posterior::summarise_draws(fit, "mean", "mcse_mean")
  stopifnot(abs(found$mean - weighted.mean(grid, weights)) < 4 * found$mcse_mean)
  signals(posterior::as_draws_df(smc$fit(level, nile, method = "if2", seed = 1)), "no posterior draws")
})

test("a Bayesian model has the conjugate posterior", {
  model <- smc$bayes_model(function(m) {
    m$observe("weight", smc$Normal(m$effects("mu", m$factor("group"), smc$Normal(0, 10)), 0.6))
  })
  # The levels are neither in the rows' order nor in the alphabet's.
  plants <- transform(PlantGrowth, group = factor(group, c("trt2", "ctrl", "trt1")))
  result <- smc$sample(model, plants, seed = 1)
  draws <- posterior::as_draws_matrix(result)
  same(posterior::ndraws(draws), 4000)
  precision <- 10 / 0.6^2 + 1 / 10^2
  for (group in levels(plants$group)) {
    name <- paste0("mu[", group, "]")
    error <- sqrt(result$marginals[[name]]$mean_se^2 + 1 / precision / 4000)
    wanted <- sum(plants$weight[plants$group == group]) / 0.6^2 / precision
    stopifnot(abs(mean(draws[, name]) - wanted) < 4 * error)
  }
  same(as.data.frame(result$summary())$name, posterior::variables(draws))
})

test("what would quietly be a constant is refused", {
  centred <- function(m) m$observe("mpg", smc$Normal(m$covariate("wt") - mean(m$covariate("wt")), 1))
  signals(smc$bayes_model(centred), "outside the model")
  signals(smc$state_space_model(function(m) m$state("x", rnorm(1))), "R's generator")
})

test("a ts keeps its times", {
  same(as.data.frame(smc$filter(smc$models$local_level(), Nile))$time, 1871:1970)
  same(as.data.frame(smc$filter(smc$models$local_level(), nottem))$time, as.vector(time(nottem)), 1e-12)
})

quit(status = failures > 0)
