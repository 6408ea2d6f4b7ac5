# The peer's side of each benchmark: Rscript rtdists.R TASK TABLE.csv. Times leave out R's start-up.
suppressMessages(library(rtdists))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[2])
seconds <- function(work) system.time(work)[["elapsed"]]

# n1PDF is rtdists' quickest route: the density of the first accumulator winning.
density <- function(rt, winner, loser, B, A, t0) {
  n1PDF(rt, A = A, b = A + B, t0 = t0, mean_v = c(winner, loser), sd_v = 1, silent = TRUE)
}

likelihood <- function() {
  p <- table[1, ]
  first <- table$rt[table$response == 0]
  second <- table$rt[table$response == 1]
  total <- function() {
    sum(log(density(first, p$v0, p$v1, p$B, p$A, p$t0)),
        log(density(second, p$v1, p$v0, p$B, p$A, p$t0)))
  }
  c(median(replicate(7, seconds(total()))), total())
}

simulation <- function() {
  p <- table[1, ]
  seconds(rLBA(p$trials, A = p$A, b = p$A + p$B, t0 = p$t0, mean_v = c(p$v0, p$v1), sd_v = 1,
               silent = TRUE))
}

accuracy <- function() {
  sapply(seq_len(nrow(table)), function(i) {
    p <- table[i, ]
    v <- as.numeric(strsplit(p$v, " ")[[1]])
    winner <- p$response + 1
    log(n1PDF(p$rt, A = p$A, b = p$A + p$B, t0 = p$t0, mean_v = c(v[winner], v[-winner]),
              sd_v = p$sv, args.dist = list(posdrift = p$drift != "normal"), silent = TRUE))
  })
}

# One start of nlminb for each subject: v ~ match, B ~ instruction.
fits <- function() {
  fit_subject <- function(trials) {
    level <- as.integer(factor(trials$instruction))
    cells <- split(data.frame(rt = trials$rt, level, right = trials$response == trials$stimulus),
                   list(level, trials$response == trials$stimulus), drop = TRUE)
    loss <- function(p) {
      total <- sum(sapply(cells, function(cell) {
        v <- if (cell$right[1]) p[1:2] else p[2:1]
        sum(log(density(cell$rt, v[1], v[2], p[4 + cell$level[1]], p[3], p[4])))
      }))
      if (is.finite(total)) -total else 1e10
    }
    fastest <- min(trials$rt)
    -nlminb(c(3, 1, 0.6, fastest / 2, rep(0.6, max(level))), loss,
            lower = c(-Inf, -Inf, 1e-4, 0, rep(1e-4, max(level))),
            upper = c(Inf, Inf, Inf, fastest, rep(Inf, max(level))))$objective
  }
  elapsed <- seconds(optima <- sapply(split(table, table$subject), fit_subject))
  c(elapsed, optima)
}

diffusion <- function(f, first, p, ...) {
  f(first, a = p$a, v = p$v, t0 = p$t0, z = p$z, sz = p$sz, sv = p$sv, st0 = p$st0, ...)
}

# A call for each response, with one set of parameters, is its quickest route.
diffusion_density <- function() {
  upper <- table$response == 1
  times <- split(table$rt, upper)
  both <- function() {
    list(log(diffusion(ddiffusion, times[["FALSE"]], table[1, ], response = "lower")),
         log(diffusion(ddiffusion, times[["TRUE"]], table[1, ], response = "upper")))
  }
  c(median(replicate(5, seconds(for (i in 1:5) both()))) / 5, unsplit(both(), upper))
}

diffusion_cdf <- function() {
  c(seconds(probs <- diffusion(pdiffusion, table$rt, table, response = "upper")), probs)
}

diffusion_simulation <- function() {
  median(replicate(3, seconds(diffusion(rdiffusion, table$trials, table))))
}

# One simplex, on QMP. The table has a row a bin, and the starts as start_1, ...
qmp_fit <- function() {
  lba_cdf <- function(p, cell, rt) {
    v <- p[cell$difficulty[1]]
    B <- p[6 + cell$emphasis[1]]
    pLBA(rt, cell$response[1], A = p[4], b = p[4] + B, t0 = p[5], mean_v = c(v, 1 - v), sd_v = p[6],
         args.dist = list(posdrift = FALSE), silent = TRUE)
  }
  diffusion_cdf <- function(p, cell, rt) {
    pdiffusion(rt, c("upper", "lower")[cell$response[1]], v = p[cell$difficulty[1]], sv = p[4],
               t0 = p[5], sz = p[6], a = p[6 + cell$emphasis[1]],
               st0 = if (cell$st0[1]) p[length(p)] else 0)
  }
  cdf <- if (table$model[1] == "LBA") lba_cdf else diffusion_cdf
  cells <- split(table, table[c("difficulty", "emphasis", "response")], drop = TRUE)
  loss <- function(p) {
    of_cell <- function(cell) sum(cell$count * log(pmax(diff(c(0, cdf(p, cell, cell$end))), 1e-10)))
    total <- if (any(p[-(1:3)] < 0)) NA else tryCatch(sum(sapply(cells, of_cell)), error = function(e) NA)
    if (is.finite(total)) -total else 1e10
  }
  start <- unname(unlist(table[1, startsWith(names(table), "start_")]))
  elapsed <- seconds(found <- suppressWarnings(optim(start, loss, method = "Nelder-Mead")))
  c(elapsed, -found$value)
}

diffusion_accuracy <- function() {
  log(diffusion(ddiffusion, table$rt, table, response = table$response + 1))
}

cat(sprintf("%.17g", get(arguments[1])()))
