"""Python runs this at its start. Only the processes that compute get the second device."""

import sys

if any(word.startswith(("torchyard.engine.process.", "torchyard.pool.standalone")) for word in sys.orig_argv):
    from support.second_device import install

    install()
