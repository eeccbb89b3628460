from torch._refusals import refused

enable_python_dispatcher = refused("enable_python_dispatcher", "the dispatcher is on the server")
