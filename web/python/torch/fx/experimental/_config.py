from torch._compiler_options import accept_options

accept_options(__name__)
