# Defines `smc`, the package smckit as R sees it. Load it with
#   source(file.path(reticulate::import("smckit")$`__path__`, "smckit.R"))
#
# Only plain lists and bytes go through reticulate. Its own conversions vary with its version, NumPy's
# and pandas's, turn an integer NA into -2147483648, and index from 0.

smc <- local(envir = new.env(parent = baseenv()), {
  bridge <- reticulate::import("smckit.r_bridge")$run

  # Crossing between the languages ---------------------------------------------------------------

  refuse <- function(...) stop(..., call. = FALSE)

  # The warnings and any error of the R functions that Python has called.
  waiting <- list()

  # Evaluates Python `code`, in which `x` is the owner, `a` has the arguments and `k` the named ones.
  python <- function(code, owner = NULL, ..., .arguments = list(...), .call = NULL) {
    keys <- names(.arguments)
    is_named <- if (is.null(keys)) logical(length(.arguments)) else nzchar(keys)
    keywords <- .arguments[is_named]
    names(keywords) <- as.character(keys[is_named])
    for (key in intersect(keys, c("parameters", "priors", "hold", "where"))) {
      if (is.atomic(keywords[[key]]) && !is.null(names(keywords[[key]]))) {
        keywords[[key]] <- as.list(keywords[[key]])
      }
    }
    zone <- if (is.null(attr(owner, "zone"))) zone_of(.arguments) else attr(owner, "zone")
    outer <- waiting
    waiting <<- list()
    on.exit(waiting <<- outer)
    reply <- bridge(list(
      code = code, place = paste0("in ", deparse(.call, 100L, nlines = 1L)), owner = to_python(owner),
      arguments = to_python(unname(.arguments[!is_named]), zone), keywords = to_python(keywords, zone)
    ))
    condition <- function(make, found) {
      text <- sub(" \\(in NULL, line 1\\)$|, line 1(?=\\)$)", "", found$message, perl = TRUE)
      make(text, class = paste0("smc_", setdiff(found$classes, "object")), call = .call)
    }
    for (each in reply$warnings) warning(condition(warningCondition, each))
    for (each in waiting) if (inherits(each, "error")) stop(each) else warning(each)
    if (!is.null(reply$error)) stop(condition(errorCondition, reply$error))
    value <- from_python(reply$value, zone)
    if (is.null(value)) invisible() else value
  }

  to_python <- function(x, zone = NULL, is_column = FALSE) {
    if (inherits(x, "smc_object")) return(list(kind = "held", value = attr(x, "held")))
    if (is.null(x)) return(list(kind = "plain"))
    if (is.function(x)) return(list(kind = "function", value = callback(x)))
    if (inherits(x, "ts") && !is_column && !is_tracing()) {
      x <- data.frame(time = as.vector(stats::time(x)), if (is.matrix(x)) unclass(x) else list(value = as.vector(x)))
    }
    # An array's columns go by their order, so data with names must go as a frame.
    if (is.matrix(x) && !is.null(colnames(x)) && !is_column && !is_tracing() && !inherits(x, "zoo")) {
      x <- as.data.frame(x)
    }
    if (inherits(x, "POSIXt")) x <- clock_text(as.POSIXct(x), zone)
    if (inherits(x, "Date") || is.factor(x)) x <- as.character(x)
    if (inherits(x, "difftime")) x <- as.double(x, units = "days")
    if (is.list(x)) return(list_to_python(x, zone))
    is_scalar <- length(x) == 1 && !is_column && is.null(dim(x))
    if (is.character(x) || is.logical(x) && is_scalar && !is.na(x)) {
      items <- lapply(unname(x), function(item) if (!is.na(item)) as.vector(item))
      return(list(kind = "plain", value = if (is_scalar) items[[1]] else items))
    }
    if (!(is.numeric(x) || is.logical(x)) || inherits(x, "zoo")) {
      refuse("smc cannot take an object of class ", class(x)[1], "; give it numbers, text or a data frame")
    }
    shape <- if (is_scalar) NULL else if (is_column || is.null(dim(x))) length(x) else dim(x)
    list(kind = "numbers", value = writeBin(as.double(x), raw()), shape = as.list(unname(shape)))
  }

  list_to_python <- function(x, zone) {
    keys <- names(x)
    if (anyDuplicated(keys) || !all(nzchar(keys))) {
      refuse("each item needs a name of its own, but the names are ", toString(sQuote(keys, FALSE)))
    }
    is_frame <- is.data.frame(x)
    for (key in if (is_frame) keys) {
      if (is.list(x[[key]]) && !inherits(x[[key]], "POSIXlt") || length(x[[key]]) != nrow(x)) {
        refuse("the column `", key, "` needs one number, date or label in each row")
      }
    }
    items <- list(kind = "list", value = unname(lapply(x, to_python, zone, is_frame)))
    if (is.null(keys)) items else c(items, list(names = as.list(keys)))
  }

  # smc's times are a clock's, so results carry their data's zone. Rows at one time of day follow the
  # local clock. Others keep the last row's offset from UTC, so a change of the clocks leaves no gap.
  zone_of <- function(arguments) {
    for (column in unlist(Filter(is.list, unname(arguments)), recursive = FALSE)) {
      if (!inherits(column, "POSIXt") || all(is.na(column))) next
      times <- as.POSIXct(column)[!is.na(column)]
      clocks <- unique(format(times, "%T"))
      if (identical(clocks, "00:00:00")) next
      last <- max(times)
      offset <- as.double(as.POSIXct(format(last, "%F %T"), "UTC")) - floor(as.double(last))
      return(list(name = c(attr(times, "tzone"), "")[1], offset = if (length(clocks) > 1) offset))
    }
  }

  clock_text <- function(times, zone) {
    has_offset <- !is.null(zone$offset)
    if (!has_offset && all(format(times, "%T") == "00:00:00", na.rm = TRUE)) return(format(times, "%F"))
    if (has_offset) times <- .POSIXct(as.double(times) + zone$offset, "UTC")
    # %OS6 rounds down.
    sub("[.]?0*$", "", format(times + 5e-7, "%F %H:%M:%OS6"))
  }

  from_clock <- function(seconds, zone) {
    if (!is.null(zone$offset)) return(.POSIXct(seconds - zone$offset, zone$name))
    as.POSIXct(format(.POSIXct(seconds, "UTC"), "%F %T"), c(zone$name, "UTC")[1])
  }

  # R must not jump over Python's frames, so conditions wait until those have ended.
  callback <- function(f) {
    force(f)
    keep <- function(condition) waiting <<- c(waiting, list(condition))
    on_warning <- function(warning) {
      keep(warning)
      tryInvokeRestart("muffleWarning")
    }
    on_error <- function(error) {
      if (deparse(conditionCall(error)[[1]], backtick = FALSE)[1] %in% c("if", "while", "&&", "||")) {
        error$message <- paste0(error$message, "\n", no_branch)
      }
      keep(error)
      list(kind = "failure")
    }
    function(arguments) {
      run <- function() {
        before <- globalenv()$.Random.seed
        value <- with_masks(do.call(f, lapply(arguments, from_python)))
        if (!identical(before, globalenv()$.Random.seed)) {
          refuse("a number from R's generator would be one constant for all particles; write m$draw(smc$Normal(0, 1)) or the like")
        }
        to_python(value)
      }
      tryCatch(withCallingHandlers(run(), warning = on_warning), error = on_error)
    }
  }
  no_branch <- "R cannot branch on a traced value. Write ifelse(test, a, b) for `if`, & for && and | for ||."

  from_python <- function(x, zone = NULL) {
    shape <- as.integer(unlist(x$shape))
    switch(x$kind,
      plain = x$value,
      text = as.character(unlist(x$value)),
      numbers = {
        numbers <- readBin(x$value, "double", prod(shape))
        if (length(shape) > 1) dim(numbers) <- shape
        switch(x$unit, D = .Date(numbers), s = from_clock(numbers, zone), numbers)
      },
      list = {
        items <- stats::setNames(lapply(x$value, from_python, zone), unlist(x$names))
        is_scalar <- function(item) is.atomic(item) && length(item) == 1 && !is.object(item)
        is_vector <- all(vapply(items, is_scalar, NA)) && length(unique(lapply(items, typeof))) == 1
        if (is_vector) unlist(items) else items
      },
      held = {
        # R cannot take an environment for a number or a condition, as it can a list.
        object <- if (x$is_callable) {
          function(...) python("checked(x, a, k)(*a, **k)", object, .arguments = list(...), .call = sys.call())
        } else {
          new.env(parent = emptyenv())
        }
        if (!x$is_callable) lockEnvironment(object)
        object <- structure(object, held = x$value, shape = shape, zone = zone, class = paste0("smc_", x$classes))
        object
      }
    )
  }

  # Traced values, by R's rules ------------------------------------------------------------------

  is_traced <- function(x) {
    inherits(x, c("smc_Real", "smc_Handle", "smc_Distribution")) ||
      is.list(x) && !is.object(x) && any(vapply(x, is_traced, NA))
  }

  # The places of a value's numbers, in its shape.
  places <- function(x) structure(seq_along(x), dim = dim(x))

  # The values' numbers, counted end to end, at these places. A `scalar` has no shape.
  gather <- function(values, at, scalar = TRUE) {
    if (anyNA(at) || any(at == 0)) refuse("subscript out of bounds")
    if (!scalar && is.null(dim(at))) dim(at) <- length(at)
    python("smc.Real([v for part in x for v in smc.Real(part).T.ravel()])[a[0]]", unname(values), unname(at) - 1)
  }

  # R's own function moves the places of the numbers, so its rules hold.
  rearranged <- function(f, values, ..., scalar = TRUE) {
    values <- lapply(Filter(Negate(is.null), values), function(x) if (is.list(x)) do.call(masks$c, x) else x)
    firsts <- cumsum(c(0, vapply(values, length, 0)))
    at <- Map(function(x, first) places(x) + first, unname(values), firsts[seq_along(values)])
    gather(values, do.call(f, c(at, list(...))), scalar)
  }

  # `code` calls the values a, b and c. R recycles down columns, where NumPy broadcasts along rows.
  elementwise <- function(code, values, call = NULL) {
    values <- lapply(unname(values), function(x) if (is.list(x)) do.call(masks$c, x) else x)
    long <- vapply(values, length, 0) > 1
    zeros <- Reduce(`+`, lapply(values[long], function(x) 0 * places(x)))
    values[long] <- lapply(values[long], function(x) {
      gather(list(x), zeros + rep_len(seq_along(x), length(zeros)))
    })
    python(paste0("(lambda a, b=None, c=None: ", code, ")(*map(smc.Real, x))"), values, .call = call)
  }

  formulas <- c(
    `+` = "a + b", `-` = "a - b", `*` = "a * b", `/` = "a / b", `^` = "a ** b", `%%` = "a % b",
    `%/%` = "a // b", `<` = "a < b", `<=` = "a <= b", `>` = "a > b", `>=` = "a >= b", `==` = "a == b",
    `!=` = "a != b", `&` = "(a != 0) & (b != 0)", `|` = "(a != 0) | (b != 0)", `!` = "a == 0",
    sign = "np.sign(a)", ceiling = "a.ceil()", round = "round(a)", log = "a.ln()", log1p = "a.ln_1p()",
    expm1 = "a.exp_m1()", lgamma = "a.ln_gamma()", cumsum = "np.add.accumulate(a.T.ravel())",
    cumprod = "np.multiply.accumulate(a.T.ravel())", cummax = "np.maximum.accumulate(a.T.ravel())",
    cummin = "np.minimum.accumulate(a.T.ravel())"
  )
  for (name in c("abs", "sqrt", "floor", "trunc", "exp", "log2", "log10", "sin", "cos", "tan", "asin",
                 "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")) {
    formulas[name] <- paste0("a.", name, "()")
  }

  # Those of R's functions that are not generic, or that look only at their first argument.
  reduction <- function(code) function(..., na.rm = FALSE) {
    if (na.rm) refuse("na.rm cannot be traced; write ifelse(is.na(x), 0, x) or the like")
    if (...length() == 1 && inherits(..1, "smc_Real") && !length(attr(..1, "shape"))) {
      refuse("this is one number, such as one row's; compute a summary of the data outside the model")
    }
    elementwise(code, list(masks$c(...)))
  }
  pairwise <- function(code) function(...) Reduce(function(a, b) elementwise(code, list(a, b)), list(...))
  masks <- list(
    c = function(...) {
      if (!is.null(names(list(...)))) refuse("traced values go by their order, so c() takes no names")
      rearranged(c, list(...), scalar = FALSE)
    },
    cbind = function(...) rearranged(cbind, list(...)),
    rbind = function(...) rearranged(rbind, list(...)),
    matrix = function(data, ...) rearranged(matrix, list(data), ...),
    sum = reduction("a.sum()"), prod = reduction("a.prod()"), max = reduction("a.max()"),
    min = reduction("a.min()"), any = reduction("np.any(a)"), all = reduction("np.all(a)"),
    pmax = pairwise("np.maximum(a, b)"), pmin = pairwise("np.minimum(a, b)"),
    ifelse = function(test, yes, no) {
      if (max(length(yes), length(no)) > length(test)) refuse("ifelse needs a test for each value")
      elementwise("(a != 0).select(b, c)", list(test, yes, no))
    },
    atan2 = function(y, x) elementwise("a.atan2(b)", list(y, x)),
    plogis = function(q) elementwise("1 / (1 + (-a).exp())", list(q)),
    qlogis = function(p) elementwise("a.ln() - (-a).ln_1p()", list(p)),
    `%*%` = function(x, y) python("smc.Real(x) @ a[0]", x, y, .call = sys.call()),
    isTRUE = function(x) refuse(no_branch)
  )
  masks$isFALSE <- masks$isTRUE
  masking <- list2env(Map(function(traced, name) {
    plain <- get(name, asNamespace("stats"))
    function(...) if (is_traced(list(...))) traced(...) else plain(...)
  }, masks, names(masks)))

  # They are on the search path only while a model's function runs, so its helpers see them too.
  is_tracing <- function() "smckit:tracing" %in% search()
  with_masks <- function(code) {
    if (!is_tracing()) {
      attach(masking, name = "smckit:tracing", warn.conflicts = FALSE)
      on.exit(detach("smckit:tracing"))
    }
    code
  }

  # Methods ---------------------------------------------------------------------------------------

  method <- function(generic, class, f) registerS3method(generic, paste0("smc_", class), f, asNamespace("utils"))

  attribute <- function(x, name) {
    if (!is.character(name)) refuse("this has no items by number; its parts have names")
    python("getattr(x, a[0])", x, name)
  }
  method("$", "object", attribute)
  method("[[", "object", attribute)
  method("names", "object", function(x) python("[name for name in dir(x) if name[0] != '_']", x))
  method(".DollarNames", "object", function(x, pattern = "") grep(pattern, names(x), value = TRUE))
  method("length", "object", function(x) as.integer(prod(attr(x, "shape"))))
  method("print", "object", function(x, ...) {
    writeLines(python("(x.__doc__ if callable(x) else None) or repr(x)", x))
    invisible(x)
  })

  method("Ops", "object", function(e1, e2) {
    if (nargs() == 2) return(elementwise(formulas[[.Generic]], list(e1, e2), sys.call()))
    elementwise(if (.Generic == "!") formulas[["!"]] else paste0(.Generic, "a"), list(e1), sys.call())
  })
  method("Math", "object", function(x, ...) {
    if (!.Generic %in% names(formulas)) refuse("`", .Generic, "` cannot be traced; write it with simpler functions")
    if (...length() && .Generic == "log") return(log(x) / log(..1))
    if (...length() && .Generic == "round") return(round(x * 10^..1) / 10^..1)
    elementwise(formulas[[.Generic]], list(x), sys.call())
  })
  method("is.na", "Real", function(x) x$is_nan())
  method("is.nan", "Real", function(x) x$is_nan())
  method("is.finite", "Real", function(x) x$is_finite())
  method("mean", "Real", function(x) sum(x) / length(x))
  method("Summary", "Real", function(..., na.rm) {
    if (.Generic == "range") return(c(masks$min(..., na.rm = na.rm), masks$max(...)))
    masks[[.Generic]](..., na.rm = na.rm)
  })
  method("c", "Real", masks$c)
  method("%*%", "Real", masks$`%*%`)
  method("dim", "Real", function(x) if (length(attr(x, "shape")) > 1) attr(x, "shape"))
  method("names", "Real", function(x) NULL)
  method("t", "Real", function(x) rearranged(t, list(x)))
  method("rep", "Real", function(x, ...) rearranged(rep, list(x), ...))
  method("as.list", "Real", function(x, ...) lapply(seq_along(x), function(k) x[[k]]))

  # smc's own indices, such as a Categorical's, count from 0, so x[index] would be off by one.
  subscript <- function(code) {
    withCallingHandlers(code, error = function(error) {
      if (grepl("'environment'", conditionMessage(error))) {
        refuse("a subscript cannot be traced. Write index$choose(options), which counts from 0.")
      }
    })
  }
  method("[", "Real", function(x, ...) gather(list(x), subscript(places(x)[...])))
  method("[[", "Real", function(x, ...) gather(list(x), subscript(places(x)[[...]])))
  for (name in c("[<-", "[[<-")) {
    method(name, "Real", function(x, ..., value) {
      at <- places(x)
      subscript(at[...] <- length(x) + seq_along(value))
      gather(list(x, value), at, scalar = !length(attr(x, "shape")) && length(at) == 1)
    })
  }

  method("as.data.frame", "Tabular", function(x, ...) {
    # The extra item keeps a table of one row from becoming a vector.
    list2DF(utils::head(python("{**x.to_dict(), None: None}", x), -1))
  })

  method("summary", "object", function(object, ...) if ("summary" %in% names(object)) as.data.frame(object$summary()) else object)
  method("plot", "object", function(x, ...) refuse("draw as.data.frame(x) with R's own graphics"))

  draws <- function(x, ...) {
    if (inherits(x, "smc_Fit") && !is.null(x$maximum)) {
      refuse("a maximum has no posterior draws; as.data.frame(fit) gives its searches")
    }
    values <- python("x.draws.reshape(-1, *x.draws.shape[-2:]).swapaxes(0, 1)", x)
    posterior::as_draws_array(structure(values, dimnames = list(NULL, NULL, x$names)))
  }
  register_draws <- function(...) {
    for (class in c("smc_Fit", "smc_Draws")) registerS3method("as_draws", class, draws, asNamespace("posterior"))
  }
  setHook(packageEvent("posterior", "onLoad"), register_draws)
  if (isNamespaceLoaded("posterior")) register_draws()

  python("smc")
})
