"""The models in high-precision arithmetic, sharing no code or regime with the package."""

import itertools

import mpmath as mp
import numpy as np

mp.mp.dps = 120
STEP = mp.mpf(10) ** -25


def _loss(x):
    return mp.npdf(x) - x * mp.ncdf(-x)


def accumulator(t, v, B, A, sv, drift="truncated_normal"):
    """Density, CDF and survivor."""
    t, v, B, A, sv = map(mp.mpf, (t, v, B, A, sv))
    lo, hi, zero = (B / t - v) / sv, ((A + B) / t - v) / sv, -v / sv
    if A == 0:
        pdf, cdf, sf = B / (t * t * sv) * mp.npdf(lo), mp.ncdf(-lo), mp.ncdf(lo)
    else:
        between = mp.ncdf(-lo) - mp.ncdf(-hi) if lo > 0 else mp.ncdf(hi) - mp.ncdf(lo)
        pdf = (v * between + sv * (mp.npdf(lo) - mp.npdf(hi))) / A
        cdf, sf = (_loss(lo) - _loss(hi)) / (hi - lo), (_loss(-hi) - _loss(-lo)) / (hi - lo)
    if drift == "normal":
        return pdf, cdf, sf
    positive = mp.ncdf(-zero)
    sf = positive - cdf if zero > 0 else sf - mp.ncdf(zero)
    return pdf / positive, cdf / positive, sf / positive


def _product_of(members, factor, rest):
    """Density, product of `factor`s, and one minus that product as a sum that cannot cancel."""
    factors = [member[factor] for member in members]
    pdf = mp.fsum(m[0] * mp.fprod(factors[:i] + factors[i + 1 :]) for i, m in enumerate(members))
    complement = mp.fsum(m[rest] * mp.fprod(factors[:i]) for i, m in enumerate(members))
    return pdf, mp.fprod(factors), complement


def all_of(members):
    return _product_of(members, 1, 2)


def any_of(members):
    pdf, sf, cdf = _product_of(members, 2, 1)
    return pdf, cdf, sf


def k_of(k, members):
    """By listing every pattern of finished and unfinished members."""

    def exactly(count, group):
        patterns = itertools.combinations(range(len(group)), count)
        return mp.fsum(
            mp.fprod(m[1] if i in done else m[2] for i, m in enumerate(group)) for done in patterns
        )

    others = (members[:i] + members[i + 1 :] for i in range(len(members)))
    pdf = mp.fsum(m[0] * exactly(k - 1, rest) for m, rest in zip(members, others, strict=True))
    counts = [exactly(count, members) for count in range(len(members) + 1)]
    return pdf, mp.fsum(counts[k:]), mp.fsum(counts[:k])


def log_prob(rt, response, v, B, A, sv, t0, drift="truncated_normal", rule=None):
    def one(mean):
        return accumulator(mp.mpf(rt) - t0, mean, B, A, sv, drift)

    indices = range(len(v))
    if rule is None:
        options = [one(mean) for mean in v]
    elif rule == "win_all":
        options = [all_of([one(v[i][j]) for j in indices if j != i]) for i in indices]
    else:
        group = all_of if rule == "lose_all" else any_of
        options = [group([one(v[j][i]) for j in indices if j != i]) for i in indices]
    chosen = options.pop(int(response))
    if rule in (None, "win_all"):
        return mp.log(chosen[0] * mp.fprod(option[2] for option in options))
    return mp.log(chosen[2] * all_of(options)[0])


def nudged(x, direction=1.0):
    """`x` moved by STEP times `direction`, elementwise, at high precision."""
    return np.frompyfunc(lambda a, d: mp.mpf(a) + STEP * d, 2, 1)(x, direction)
