"""A script with every way to put a `try` round a step, for each version of Python that reads its bytecode.

It prints, for each way, what was caught at the fourth batch and the weights at the end.
"""

_SETUP = """
import contextlib, sys, traceback, types
import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)
model = nn.Linear(4, 3)
optimizer = torch.optim.Adam(model.parameters(), 0.1)
x = torch.randn(2, 4)

def step(y):
    optimizer.zero_grad()
    F.cross_entropy(model(x), y).backward()
    optimizer.step()
"""

CATCHING = (
    _SETUP
    + """
def told():
    print(traceback.extract_tb(sys.exception().__traceback__)[1].name, type(sys.exception()).__name__)

def by_name(y):
    try: step(y)
    except IndexError: told()

def by_base(y):
    try: step(y)
    except LookupError as error: told()

def bare(y):
    try: step(y)
    except: told()

def in_a_tuple(y):
    try: step(y)
    except (ValueError, torch.cuda.OutOfMemoryError, IndexError): told()

def second_clause(y):
    try: step(y)
    except KeyboardInterrupt: raise
    except Exception: told()

def by_variable(y, kinds=(IndexError,)):
    try: step(y)
    except kinds: told()

def by_expression(y):
    try: step(y)
    except [KeyError, IndexError][len(y) - 1]: told()

def outer(y):
    try:
        try:
            with torch.enable_grad():
                try: step(y)
                finally: y = None
        except KeyError: pass
    except IndexError: told()

def in_a_handler(y):
    try:
        try: {}[0]
        except KeyError: step(y)
    except IndexError: told()

def in_a_comprehension(y):
    try: list(step(each) for each in [y])
    except IndexError: print("caught")

def grouped(y):
    try: step(y)
    except* IndexError: print("caught")

def suppressed(y):
    with contextlib.suppress(IndexError):
        step(y)

@contextlib.contextmanager
def skipping():
    try: yield
    except IndexError: print("caught")

def by_generator(y):
    with (
        torch.enable_grad(),
        skipping(),
    ):
        step(y)

class Skipping:
    def __enter__(self): pass
    def __exit__(self, kind, *_): return kind is IndexError

def by_class(y):
    with Skipping(), torch.enable_grad():
        step(y)

def by_instance(y, holder=types.SimpleNamespace(manager=Skipping())):
    with holder.manager:
        for _ in [0]:
            with torch.enable_grad():
                step(y)

for way in (by_name, by_base, bare, in_a_tuple, second_clause, by_variable, by_expression, outer, in_a_handler,
            in_a_comprehension, grouped, suppressed, by_generator, by_class, by_instance):
    for batch in range(6):
        way(torch.tensor([0, 3 if batch == 3 else 1]))
    print(way.__name__, f"{model.weight.square().sum().item():.2f}", optimizer.state[model.bias]["step"].item())
"""
)

NOT_CATCHING = (
    _SETUP
    + """
def plain(y):
    step(y)

def interruptible(y):
    try: step(y)
    except KeyboardInterrupt: print("stopped")

def other_kinds(y):
    try: step(y)
    except (StopIteration, OSError): pass
    except KeyError: pass

def cleaning(y):
    try: step(y)
    finally: y = None

def managed(y):
    with torch.enable_grad(), contextlib.nullcontext():
        step(y)

class Timer:
    def __enter__(self): pass
    def __exit__(self, *_):
        self.done = True
        return False

@contextlib.contextmanager
def tidying():
    try: yield
    finally: pass

def managed_by_its_own(y):
    with Timer(), tidying():
        step(y)

def after(y):
    try: y = y + 0
    except Exception: pass
    else: step(y)

y = torch.tensor([0, 1])
for way in (plain, interruptible, other_kinds, cleaning, managed, managed_by_its_own, after):
    for batch in range(23):
        if batch == 3:
            before = torch.yard.stats()["round_trips"]
        way(y)
    print(way.__name__, torch.yard.stats()["round_trips"] - before)
"""
)
"""Prints the round trips of twenty steps, for each way that could not catch their errors."""
