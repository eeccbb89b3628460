# docker build -t torchyard .
#
#   --build-arg DEVICE=cuda              PyTorch's CUDA build; then `docker run --gpus all`
#   --build-arg DEVICE=cu126             or cu129: its build for an older driver or card
#   --build-arg EXTRAS=postgresql,ray    either, both or none; postgresql by default
#
# docs/host/deployment.md says how to run it.

FROM node:22-bookworm-slim AS node

FROM python:3.12-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1


# The dependencies come first, so that a change to our sources does not download PyTorch again.
FROM base AS dependencies
RUN python -m venv /opt/torchyard
ENV PATH=/opt/torchyard/bin:$PATH
WORKDIR /pins
COPY requirements/serve.txt .
ARG DEVICE=cpu
RUN case "$DEVICE" in \
        cpu | cu126 | cu129) pip install --no-deps --index-url "https://download.pytorch.org/whl/$DEVICE" \
            "$(grep '^torch==' serve.txt)" ;; \
        cuda) ;; \
        *) echo "DEVICE is cpu, cuda, cu126 or cu129, not $DEVICE" >&2; exit 1 ;; \
    esac \
    && pip install --requirement serve.txt


# The wheel carries the built page, so Node stays behind in this stage. With PyTorch installed, it also
# carries the bytecode that a browser would otherwise compile on a first visit.
FROM dependencies AS wheel
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
WORKDIR /source
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheel .


FROM dependencies AS environment
COPY requirements/test.txt requirements/ray.txt ./
COPY --from=wheel /wheel /wheel
ARG EXTRAS=postgresql
# pip would only warn of a misspelt extra.
RUN for extra in $(echo "$EXTRAS" | tr , ' '); do \
        case "$extra" in \
            postgresql | ray) ;; \
            *) echo "EXTRAS may hold postgresql and ray, not $extra" >&2; exit 1 ;; \
        esac; \
    done \
    && pip install --constraint serve.txt --constraint test.txt --constraint ray.txt \
        "$(echo /wheel/*.whl)${EXTRAS:+[$EXTRAS]}"


# PyTorch's CUDA build carries its own libraries, and the container runtime supplies the driver.
FROM base
# Inductor builds each compiled step with it.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 torchyard && install --directory --mode 700 --owner torchyard /data
COPY --from=environment /opt/torchyard /opt/torchyard
ENV PATH=/opt/torchyard/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_USAGE_STATS_ENABLED=0 \
    TORCHYARD_HOST=0.0.0.0 \
    TORCHYARD_PORT=8765 \
    TORCHYARD_DATA_DIR=/data \
    TORCHYARD_CACHE_DIR=/data/cache \
    TORCHYARD_NO_OPEN=1
USER 1000:1000
WORKDIR /home/torchyard
VOLUME /data
EXPOSE 8765
# Not urllib, which would send this through a proxy that the environment names.
HEALTHCHECK --interval=30s --timeout=5s --start-period=120s CMD ["python", "-I", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['TORCHYARD_PORT'])); c.request('GET', '/api/v1/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["torchyard"]
CMD ["serve"]
