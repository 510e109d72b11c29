"""SGD chains in hand-tuned JAX: float64, one CPU device per core, and a counter hash for the random draws.

Each function gives `run(seed)`, compiled for its problem's shapes, which returns one number to compare answers by.
Where no one layout is the fastest at every shape, `form` chooses among them.
"""

import os

os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")

import jax
import jax.numpy as jnp
import numpy as np
import sympy

from boundcheck.executor import available_workers

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", available_workers())


def random_words(keys, counter, count):
    """32 random bits for each of `count` uses by each chain, from SplitMix64."""
    positions = counter * np.uint64(count) + np.arange(count, dtype=np.uint64)[:, None]
    x = keys + positions * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return (x >> np.uint64(32)).astype(jnp.uint32)


def draw_batches(keys, counter, n_data, batch):
    """Indexed [position, chain]: subsets by Floyd's algorithm."""
    bounds = np.arange(n_data - batch, n_data, dtype=np.uint64)[:, None] + np.uint64(1)
    tries = (random_words(keys, counter, batch).astype(jnp.uint64) * bounds >> np.uint64(32)).astype(jnp.int32)
    if batch == 1:
        return tries

    def settle(position, picks):
        repeated = (picks == tries[position]).any(axis=0)
        return picks.at[position].set(jnp.where(repeated, n_data - batch + position, tries[position]).astype(jnp.int32))

    return jax.lax.fori_loop(0, batch, settle, jnp.full_like(tries, -1), unroll=batch <= 4)


def on_all_cores(chains, rounds, initial, update, answer, large=()):
    """Loops `update(state, keys, counter)` from `initial(chains)`; `answer` is a mean over chains.

    `update` also gets the arrays `large`, which are put on each device once. As constants, each run would copy them.
    """
    devices = np.gcd(chains, jax.device_count())
    large = [jax.pmap(lambda x: x)(np.broadcast_to(array, (devices, *array.shape))) for array in large]

    @jax.pmap
    def simulate(keys, *arrays):
        counters = jnp.arange(rounds, dtype=jnp.uint64)
        state, _ = jax.lax.scan(lambda s, k: (update(s, keys, k, *arrays), None), initial(len(keys)), counters)
        return answer(state)

    def run(seed):
        keys = np.random.default_rng(seed).integers(2**64, size=(devices, chains // devices), dtype=np.uint64)
        return float(np.mean(np.asarray(simulate(keys, *large))))

    return run


def wells(d, tilt, *, eta, w0, chains, steps):
    """Σ (1 − w²)²/4 ± tilt·w, with a random bit for each sign. Answers the mean Lyapunov exponent of a coordinate."""
    per_log, fused, per_word = 64, 4, 32 >> (d - 1).bit_length()
    assert steps % per_log == 0 and per_word % fused == 0

    def update(state, keys, counter):
        words = random_words(keys, counter, per_log // per_word)

        def few_steps(carry, first):
            w, slope = carry
            for step in range(fused):
                bits = d * (first % per_word + step) + np.arange(d, dtype=np.uint32)[:, None]
                kick = jnp.where((words[first // per_word] >> bits) & 1 == 1, eta * tilt, -eta * tilt)
                square = w * w
                w, slope = w * (1 + eta - eta * square) + kick, slope * (1 + eta - 3 * eta * square)
            return (w, slope), None

        firsts = np.arange(0, per_log, fused, dtype=np.uint32)
        (w, slope), _ = jax.lax.scan(few_steps, (state[0], jnp.ones_like(state[0])), firsts)
        return w, state[1] + jnp.log(jnp.abs(slope))

    def initial(count):
        return np.full((d, count), w0), np.zeros((d, count))

    return on_all_cores(chains, steps // per_log, initial, update, lambda state: state[1].mean() / steps)


def quadratics(gradients, *, eta, batch, chains, steps, form):
    """Answers the mean of |w|²."""
    n_data, d = gradients.offsets.shape
    matrices = jnp.asarray((np.eye(d) - eta * gradients.hessians) / batch)
    shifts = jnp.asarray(eta * gradients.offsets / batch)

    def by_chain(w, keys, counter):
        picks = draw_batches(keys, counter, n_data, batch)
        return sum(jax.vmap(lambda j, point: matrices[j] @ point + shifts[j])(row, w) for row in picks)

    def by_column(w, keys, counter):
        picks = draw_batches(keys, counter, n_data, batch)
        return sum(sum((matrices[:, :, c][row] * w[:, c, None] for c in range(d)), shifts[row]) for row in picks)

    update = {"products": by_chain, "sums": by_column}[form]
    return on_all_cores(chains, steps, lambda count: np.zeros((count, d)), update, lambda w: (w**2).sum(axis=1).mean())


def formulas(variables, constants, partials, table, *, eta, batch, chains, steps):
    """Sample j has the gradient `partials` with table[j] for `constants`. Answers the mean of |w|²."""
    gradient, columns = sympy.lambdify([variables, constants], partials, "jax", cse=True), jnp.asarray(table.T)

    def update(w, keys, counter):
        picks = draw_batches(keys, counter, len(table), batch)
        return w - eta / batch * sum(jnp.stack(gradient(w, columns[:, row])) for row in picks)

    def initial(count):
        return np.zeros((len(variables), count))

    return on_all_cores(chains, steps, initial, update, lambda w: (w**2).sum(axis=0).mean())


def linear(features, targets, link, l2, *, eta, batch, chains, steps, form):
    """The gradient is (link(W·x) − target) ⊗ x + l2·W, with `targets` indexed [sample, output]. Answers mean |W|²."""
    (n_data, d), outputs = features.shape, targets.shape[1]
    large = (features, targets) if features.size > 2**20 else ()
    features, targets = jnp.asarray(features), jnp.asarray(targets)
    decay, rate = 1 - eta * l2, eta / batch

    def chains_first(w, keys, counter, features=features, targets=targets):
        picks = draw_batches(keys, counter, n_data, batch).T
        x = features[picks]
        residuals = link(jnp.einsum("cof,csf->cos", w, x), axis=1) - targets[picks].swapaxes(1, 2)
        return decay * w - jnp.einsum("cos,csf->cof", rate * residuals, x)

    def chains_last(w, keys, counter, features=features, targets=targets):
        picks = draw_batches(keys, counter, n_data, batch)
        x = features.T[:, picks]
        residuals = link(sum(w[:, f, None] * x[f] for f in range(d)), axis=0) - targets.T[:, picks]
        return decay * w - rate * sum(residuals[:, None, s] * x[None, :, s] for s in range(batch))

    def initial(count):
        return np.zeros((count, outputs, d) if form == "products" else (outputs, d, count))

    update = {"products": chains_first, "sums": chains_last}[form]
    return on_all_cores(chains, steps, initial, update, lambda w: (w**2).mean() * outputs * d, large)


def softmax(gradients, **options):
    targets = np.eye(gradients.classes)[gradients.labels]
    return linear(gradients.features, targets, jax.nn.softmax, gradients.l2, **options)


def ridge(gradients, **options):
    return linear(gradients.features, gradients.targets[:, None], lambda z, axis: z, gradients.l2, **options)
