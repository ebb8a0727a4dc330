# One image for cron jobs and for Dask Gateway's schedulers and workers. From the project's root:
#   docker build -f deploy/Dockerfile -t lsscloud:0.3.0 .
FROM python:3.12-slim AS base
# Rasterio's wheel needs this one library from the system.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
COPY . /source
RUN sh /source/deploy/install.sh /source /opt/lsscloud

FROM base
COPY --from=build /opt/lsscloud /opt/lsscloud
RUN useradd --uid 1000 --no-create-home --home-dir /tmp lsscloud
ENV PATH=/opt/lsscloud/bin:$PATH
USER 1000
WORKDIR /tmp
ENTRYPOINT ["/opt/lsscloud/bin/start"]
CMD ["lsscloud", "--help"]
