"""`prepare.py serve` sets a checkout up for serving. `prepare.py test` also prints a browser's path.

Further arguments are pytest's, of which `--long` needs more packages.
"""

import sys

import browser_files
import chromium
import environment
import fashion_mnist
import nginx
import postgresql
from steps import SetupError


def main(purpose: str, *arguments: str) -> None:
    environment.install_for_serving()
    browser_files.build(environment.PYTHON)
    if purpose == "test":
        environment.install_for_testing()
        if "--long" in arguments:
            environment.install_for_long_tests()
        browser_files.install_node_packages()
        fashion_mnist.install_if_possible()
        postgresql.install_if_possible()
        nginx.install_if_possible()
        print(chromium.find_or_install())


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except SetupError as error:
        sys.exit(f"torchyard: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
