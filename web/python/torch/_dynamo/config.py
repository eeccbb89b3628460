from torch._compiler_options import accept_options

suppress_errors = verbose = disable = False
cache_size_limit = recompile_limit = 8
accumulated_cache_size_limit = accumulated_recompile_limit = 256

accept_options(__name__)
