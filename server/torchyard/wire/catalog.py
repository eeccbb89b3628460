"""The traits of an operation that the client needs in order to key and route a call."""

LOOSE_INTS = 1  # an int outside a list is a value: it cannot change the answer
EXACT_FLOATS = 2  # a float can change the answer
FACTORY = 4  # makes a tensor on the default device
ANY_DEVICES = 8  # accepts arguments with different device labels
SYNCHRONOUS = 16  # always asked, because people catch its errors

DRAWS = frozenset({
    "rand", "randn", "randint", "randperm", "rand_like", "randn_like", "randint_like", "normal", "uniform", "random",
    "cauchy", "exponential", "geometric", "log_normal", "bernoulli", "multinomial", "poisson", "binomial",
    "_sample_dirichlet", "_standard_gamma",
})  # fmt: skip
"""The factories, fills and samplers that always draw random numbers, with no namespace or trailing underscore."""

DTYPES = {
    "float32": 4, "float64": 8, "float16": 2, "bfloat16": 2,
    "complex32": 4, "complex64": 8, "complex128": 16,
    "int8": 1, "int16": 2, "int32": 4, "int64": 8,
    "uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8, "bool": 1,
    "float8_e4m3fn": 1, "float8_e4m3fnuz": 1, "float8_e5m2": 1, "float8_e5m2fnuz": 1,
}  # fmt: skip
"""Every dtype that may cross the wire, with its size in bytes."""
LAYOUTS = ("strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc")
MEMORY_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")

OPTIMIZERS = {
    "Adadelta": "adadelta", "Adafactor": "_adafactor", "Adagrad": "adagrad", "Adam": "adam",
    "AdamW": "adamw", "Adamax": "adamax", "ASGD": "asgd", "Muon": "_muon", "NAdam": "nadam",
    "RAdam": "radam", "RMSprop": "rmsprop", "Rprop": "rprop", "SGD": "sgd",
}  # fmt: skip
"""The optimizers whose update runs on the engine, with their modules under `torch.optim`."""

NOT_OPTIMIZER_SETTINGS = ("params", "foreach", "fused", "capturable", "differentiable")
"""Keys of a parameter group that a program leaves out. How the update is computed is the engine's choice."""
