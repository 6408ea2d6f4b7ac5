"""`alba fit` and `alba sample`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import alba_jax as alba
from alba_jax.cli import arguments as args
from alba_jax.cli import values
from alba_jax.cli.arguments import option
from alba_jax.cli.groups import Shared, computing_options, model_options, reading_options, sharing
from alba_jax.cli.judging import emit_summary
from alba_jax.cli.output import check_out, is_netcdf, say
from alba_jax.cli.running import computing, resumable
from alba_jax.errors import InputError

NOT_CONVERGED = 3  # exit status


@sharing(model_options, reading_options, computing_options)
def fit(
    files: args.TrialsFiles = None,
    *,
    shared: Shared,
    bound: args.Bounds = None,
    seed: args.Seed = 0,
    objective: args.Objective = "likelihood",
    by: args.By = None,
    starts: args.Starts = None,
    out: Annotated[
        Path | None,
        option(
            "--out", "-o", about="Write CSV here; or, to plot later, a .nc file.", metavar="FILE"
        ),
    ] = None,
) -> None:
    """Fit every subject by maximum likelihood, or by its quantiles.

    With --out, the same command resumes it if it is interrupted.
    """
    chosen = locals() | shared
    check_out(out, *(files or ()))
    fitted, trials = values.make_model(chosen), values.read_chosen_trials(chosen)
    say(f"Fitting {fitted!r}.")
    settings = values.given(objective=objective, by=values.column_names(by), starts=starts)
    with resumable(out) as checkpoint:
        with computing(shared) as how:
            fits = alba.fit(fitted, trials, seed=seed, checkpoint=checkpoint, **settings, **how)
        if out is not None and is_netcdf(out):
            alba.save(fits, out)
            say(f"Wrote {out}.")
            out = None
        emit_summary(fits, out)


@sharing(model_options, reading_options, computing_options)
def sample(
    files: args.TrialsFiles = None,
    *,
    shared: Shared,
    bound: args.Bounds = None,
    seed: args.Seed = 0,
    group: args.Group = "independent",
    prior: args.Priors = None,
    method: Annotated[Literal["nuts", "de"], typer.Option(help="The sampler.")] = "nuts",
    chains: Annotated[int | None, option(about="Default: 4 or more; for de, 32 or more.")] = None,
    max_draws: Annotated[
        int | None, option(about="Cap on each chain's draws. Default: 5000; for de, 2500.")
    ] = None,
    target_r_hat: Annotated[float | None, option(about="Default: 1.01.")] = None,
    target_ess: Annotated[float | None, option(about="Default: 400.")] = None,
    out: Annotated[
        Path, option("--out", "-o", about="The .nc file for the posterior.", metavar="FILE")
    ] = ...,  # type: ignore[assignment]
) -> None:
    """Sample the hierarchical posterior until it has converged.

    If it is interrupted, the same command resumes it.
    """
    chosen = locals() | shared
    check_out(out, *(files or ()))
    if not is_netcdf(out):
        raise InputError(f"A posterior is saved as netCDF, so end --out in .nc, not {out.name}.")
    sampled, trials = values.make_model(chosen), values.read_chosen_trials(chosen)
    say(f"Sampling {sampled!r}.")
    names = ("seed", "method", "chains", "max_draws", "target_r_hat", "target_ess")
    settings = values.given(**{name: chosen[name] for name in names})
    with resumable(out) as checkpoint:
        with computing(shared) as how:
            posterior = alba.sample(sampled, trials, checkpoint=checkpoint, **settings, **how)
        alba.save(posterior, out)
        say(f"Wrote {out}.")
        emit_summary(posterior, None)
        if not posterior.attrs["converged"]:
            say(f"Kept {checkpoint}, so the same command with a higher --max-draws goes on.")
            raise typer.Exit(NOT_CONVERGED)
