"""Prints the value and the type of many expressions. A browser must print what a 64-bit machine prints."""

import io
import pickle
import warnings

import numpy as np

warnings.simplefilter("ignore")
a = np.array([3, 1, 2, 1, 0, 2])
grid = np.arange(12).reshape(3, 4) % 5
mask = a > 1
small = a.astype(np.int32)
pixels = np.full((3000, 6000), 250, np.uint8)
x = np.array([0.5, 2.5, 1.5, 3.5])

DEFAULTS = """
np.array([1, 2]); np.array(-1); np.array([2**31, 1]); np.array([2**63]); np.array([True, 2]); np.asarray(range(3))
np.arange(3); np.arange(np.int8(3)); np.arange(2**31 - 1, 2**31 + 2); np.arange(0, 10**10, 4 * 10**9); np.full(2, 7)
np.zeros(2, int); np.ones(2, "int"); np.ones(2, np.int_); np.ones(2, np.uint); np.ones(2, "uint"); np.eye(2, dtype=int)
x.astype(int); (x * 1e10).astype(int); x.astype(np.long); x.astype(np.ulong); x.astype(np.int32); np.int_(2**40)
np.dtype(int); np.result_type(1); np.result_type(int, np.int8); np.result_type(True, 1); np.iinfo(int).max
np.dtype([("n", int)]); np.fromiter(range(3), int); np.frombuffer(bytes(16), int); np.array(["12"]).astype(int)
np.loadtxt(io.StringIO("1 5000000000"), int); np.genfromtxt(io.StringIO("1 2"), None); np.linspace(0, 9, 2, dtype=int)
np.r_[1, 2:4]; np.c_[[1], [2]]; np.mgrid[:2, :2]; np.ogrid[:3]; np.indices((1, 2)); np.meshgrid([1], [2])[0]
np.concatenate([[1], [2]]); np.stack([[1], [2]]); np.append(small, 1); np.tile([1], 2); np.zeros_like([1])
np.vectorize(lambda n: int(n) * 10**6)(a) ** 2; np.apply_along_axis(len, 0, grid); np.select([mask], [1]); np.diag([1])
pickle.loads(pickle.dumps(a)); a.tobytes(); a.itemsize; np.ma.array([1, 2], mask=[0, 1]).sum(); np.int_ is np.int64
"""
ARITHMETIC = """
a * 10**9; a**30; 2 ** np.arange(30, 34); 1 << np.arange(31, 33); mask * 10**10; mask + 1; np.True_ * 2**40; -a
np.multiply(10**5, 10**5); np.power(2, 40); np.square(10**5); np.abs(-3); np.negative(-(2**31)); np.add(1, 2)
np.left_shift(1, 40); np.where(mask, 1, 0); np.where(mask, small, 0); np.maximum(1, 2); np.clip(mask, 0, 1); np.sign(-4)
small * [10**9]; small + 1; small * np.int32(10**9); small * 2**40; pixels[0, :2] + 10; pixels[0, :2] * np.array(10)
np.dot([10**5], [10**5]); np.outer([10**5], [10**5]); np.convolve([10**5], [10**5]); np.einsum("i,i", [10**5], [10**5])
np.linalg.matrix_power([[1, 1], [1, 0]], 80); np.lcm(10**6 + 1, 10**6); np.polyval([1, 0, 0], 10**6); np.round(7)
np.ldexp(1.0, a); np.ldexp(x, 2); np.divmod(7, 2); np.kron([10**5], [10**5]); np.vander([10**4], 4); np.invert(5)
np.timedelta64(1, "s") * 2**40; np.datetime64("2100-01-01", "s").astype(int); np.floor(3); np.diff([0, 2**31, 0])
"""
SUMS = """
np.arange(1, 100_001).sum(); pixels.sum(); pixels.sum() / pixels.size; pixels.sum(0)[:2]; np.sum(pixels); pixels.mean()
np.prod([64, 512, 512, 512]); np.prod(pixels.shape) * 1000; np.arange(1, 21).prod(); np.prod(()); mask.sum() * 10**10
[np.ones(2, name).sum().dtype.name for name in "?bBhHiIqQefd"]; [np.ones(2, name).prod().dtype.name for name in "?bBhHiIqQ"]
np.full(3, 2**30, np.int32).sum(); np.full(3, 2**31, np.uint32).sum(); np.full(3, 2**30, np.int32).cumsum()
np.cumprod(np.full(3, 10**4, np.int16)); np.add.reduce(small); np.multiply.accumulate(small); np.nansum(small)
np.add.reduceat(small, a[1:3]); np.trace(grid.astype(np.int8)); small.sum(dtype=np.int32); small.max(); mask.cumsum()
np.cumulative_sum(small); sum(a * 10**9); np.average(a * 10**9, weights=a); np.sum([2**31 - 1, 1]); np.var(a * 10**6)
"""
INDICES = """
a.argmax(); np.argmax(grid, 1); grid.argmin(axis=0); np.argmin(x); np.nanargmax(x); np.argsort(x); x.argsort() * 10**10
np.argpartition(x, a[1:2])[1]; a.nonzero(); np.nonzero(grid); np.where(mask); np.argwhere(mask); np.flatnonzero(a)
np.searchsorted([1, 2], x); np.searchsorted(x, 2, sorter=x.argsort()); np.digitize(x, [1, 2]); np.lexsort([a, -a])
np.bincount(a); np.bincount(a, a); np.count_nonzero(a) * 10**10; np.count_nonzero(grid, axis=0); np.histogram(a, 2)
np.unique(small, True, True, True); np.unique_counts(a).counts; np.unique(grid, axis=0, return_inverse=True)
np.histogram(np.array([-(2**31), 2**31 - 1], np.int32), 2); np.histogram2d(x, x, 2)[0]; np.histogram(x, [0, 1, 4])
np.unravel_index(a, (2, 2)); np.ravel_multi_index((a, a), (4, 4)); np.triu_indices(2); np.diag_indices(2); np.ix_(a)
np.intersect1d(a, [1, 2], return_indices=True); np.isin(a, [1, 2]); np.linalg.matrix_rank(grid); np.ma.array(grid).count(0)
grid.argmax(0, out=np.zeros(4, np.intp)).tolist(); np.argmax(grid, 0, np.zeros(4, np.int32))
np.argmax(grid, 0, keepdims=True)
x[a]; x.take(a); np.take_along_axis(x, a, 0); np.repeat(a, a); a.repeat(repeats=a[0]); np.choose(a, x); a.choose(x)
np.delete(x, a[:2]); np.insert(x, a[:2], 9); np.split(x, a[1:3]); np.roll(x, a[0]); np.pad(x, a[1:3]); np.tile(x, a[1:3])
(y := x.copy(), y.put(a[:2], 9), np.put(y, a[2], 8), np.add.at(y, a, 1))[0]; np.zeros(a[:2]); np.percentile(a, [25, 50])
np.median(a); np.partition(x, a[1:3])[1]; np.compress(a[:4], x); np.transpose(grid, a[3:5]); np.interp(x, a[:1], a[:1])
np.strings.multiply("ab", a); np.strings.zfill("1", a); np.busday_offset("2024-01-01", a); np.array_split(a, 4)
"""
DRAWS = """
R.randint(2**32 - 1); R.randint(0, 2**31); R.randint(10); R.randint(-5, 5, 3); R.randint(2**62, size=2); R.randint(a + 1)
R.randint(9, size=2, dtype=np.uint8); R.randint(9, dtype=np.int32); R.randint(9, size=()); R.randint(2, size=2, dtype=bool)
R.permutation(5); R.permutation(small); R.permutation([1, 2]); R.choice(5); R.choice(5, 3); R.choice(2**40, 2)
R.choice(5, 3, replace=False); R.choice(4, 3, p=x / 8); R.choice(4, 3, False, x / 8); R.choice(small, 2); R.choice([4, 5])
R.binomial(9, 0.5); R.binomial(a, 0.5); R.binomial(10**6, 0.3, 3); R.binomial(a[0], 0.5, 2); R.poisson(3, 3); R.poisson(1e8)
R.multinomial(9, x / 8); R.geometric(0.1, 3); R.hypergeometric(9, 9, a + 1); R.negative_binomial(3, 0.5, 3)
R.zipf(2); R.zipf(x + 1); R.zipf(1.2, 500).clip(0, 10**12).sum(); R.zipf(1); R.rand(2); R.bytes(4)
R.logseries(0.5, 2); (y := a.copy(), R.shuffle(y))
"""
SEEDS = """
(np.random.seed(2**32 - 1), np.random.randint(2**32)); np.random.RandomState([2**31, 1]).rand(); np.random.seed(2**32)
np.random.RandomState(np.random.randint(2**32 - 1)).tomaxint(2); np.random.RandomState(1).tomaxint()
np.random.default_rng(2**70).integers(2**40, size=2); np.random.SeedSequence(5).generate_state(2)
G.permutation(5); G.choice(9, 3, False); G.choice(4, 2, p=x / 8); G.choice(4, 2, False, x / 8)
G.binomial(a, 0.5); G.multinomial(9, x / 8); G.poisson(3, 2); G.permuted(a); G.integers(5); G.choice(a, 2); G.zipf(1.5, 3)
"""


def described(value):
    if isinstance(value, (tuple, list)):
        return [described(each) for each in value]
    return f"{type(value).__name__} {getattr(value, 'dtype', '')} {' '.join(repr(value).split())}"


def show(expressions, **names):
    for expression in expressions.strip().replace("\n", "; ").split("; "):
        try:
            print(
                expression,
                "=",
                described(eval(expression, {"io": io, "pickle": pickle, **globals(), **names})),
            )
        except Exception as error:
            print(expression, "raises", type(error).__name__)


np.random.seed(0)
for group in (DEFAULTS, ARITHMETIC, SUMS, INDICES):
    show(group)
for source in (np.random, np.random.RandomState(7)):
    show(DRAWS, R=source)
show(SEEDS, G=np.random.default_rng(0))
