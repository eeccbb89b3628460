# CPU:   docker build -t torchyard .
# CUDA:  docker build -t torchyard --build-arg DEVICE=cuda .     (then `docker run --gpus all`)

FROM node:22-bookworm-slim AS node

FROM python:3.12-slim-bookworm AS build
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm && python -m venv /opt/torchyard
ENV PATH=/opt/torchyard/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source

# The dependencies come first, so that a change to our sources does not download PyTorch again.
ARG DEVICE=cpu
COPY requirements/serve.txt requirements/test.txt requirements/
RUN case "$DEVICE" in \
        cpu) pip install --no-deps --index-url https://download.pytorch.org/whl/cpu \
            "$(grep '^torch==' requirements/serve.txt)" ;; \
        cuda) ;; \
        *) echo "DEVICE is cpu or cuda, not $DEVICE" >&2; exit 1 ;; \
    esac \
    && pip install --requirement requirements/serve.txt --constraint requirements/test.txt 'psycopg[binary]'

COPY . .
RUN pip install --no-deps --no-build-isolation .

# PyTorch's CUDA build carries its own libraries, and the container runtime supplies the driver.
FROM python:3.12-slim-bookworm
RUN useradd --create-home --uid 1000 torchyard && install --directory --owner torchyard /data
COPY --from=build /opt/torchyard /opt/torchyard
ENV PATH=/opt/torchyard/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    TORCHYARD_HOST=0.0.0.0 \
    TORCHYARD_PORT=8765 \
    TORCHYARD_DATA_DIR=/data \
    TORCHYARD_NO_OPEN=1
USER torchyard
VOLUME /data
EXPOSE 8765
HEALTHCHECK --interval=30s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import os, urllib.request as u; u.urlopen(f'http://127.0.0.1:{os.environ[\"TORCHYARD_PORT\"]}/api/v1/health')"]
ENTRYPOINT ["torchyard"]
CMD ["serve"]
