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
from steps import SetupError, together


def main(purpose: str, *arguments: str) -> None:
    testing = purpose == "test"

    def with_pip() -> None:
        environment.install_for_serving()
        browser_files.fetch_wheels(environment.PYTHON)
        if testing:
            environment.install_for_testing()
            if "--long" in arguments:
                environment.install_for_long_tests()
        environment.compile_packages()

    def with_npm_and_apt() -> None:
        browser_files.build_page()
        if testing:
            browser_files.install_node_packages()
            for tool in (fashion_mnist, postgresql, nginx, chromium):
                tool.install_if_possible()

    together(with_pip, with_npm_and_apt)
    browser_files.compile_python(environment.PYTHON)
    if testing:
        print(chromium.find_or_install())


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except SetupError as error:
        sys.exit(f"torchyard: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
